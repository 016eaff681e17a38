/* How the launcher passes its options on to the processes of a run. */
#ifndef REPORT_OPTION_TEXT_H
#define REPORT_OPTION_TEXT_H
#include "tracer/options/options.h"

/* Puts `folder` in front of each relative path, so that the options mean the same after a chdir. */
bool options_anchor_paths(struct options *options, const char *folder, char *error, size_t error_size);

/* What differs from the defaults, for options_parse. */
const char *options_as_text(const struct options *options);

#endif
