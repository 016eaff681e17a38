/* Reads the user's source files, each once. A file that is not at hand has no lines. */
#ifndef REPORT_SYMBOLS_SOURCE_H
#define REPORT_SYMBOLS_SOURCE_H
#include "report/model.h"

typedef LIST(const char *) line_list;

/* `file` is interned. */
const line_list *source_lines(const char *file);

/* Quotes the lines around the user's frame. */
void attach_excerpt(struct backtrace *trace);

#endif
