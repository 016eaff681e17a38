/* The descriptions of --describe: reading them, and handing them to a run's processes. Failures are complained of. */
#ifndef REPORT_DESCRIPTIONS_DESCRIPTIONS_H
#define REPORT_DESCRIPTIONS_DESCRIPTIONS_H
#include "report/model.h"
#include "tracer/options/descriptions.h"
#include "tracer/options/options.h"

/* Adds one file's text to `all`, which starts zeroed. */
bool descriptions_parse(struct descriptions *all, const char *text, const char *file);

/* The text of one that ships, or NULL. */
const char *shipped_description(const char *name);

/* Adds each file or shipped description of the option's value. */
bool descriptions_load(struct descriptions *all, const char *sources);

/* For the launcher, in this order. The first makes the option's paths absolute. `outer_folder` may be NULL. */
bool descriptions_load_for_run(struct options *options);
bool descriptions_leave_in(const char *folder);
void descriptions_note_unloaded(struct report *report, const char *folder, const char *outer_folder);

/* Prints a draft for the shared library in this file. */
bool description_draft(const char *path);

#endif
