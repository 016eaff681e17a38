/* Keeps the user's bytes text in every output. What a format cannot hold is spelled \xNN.
 * Results are the argument itself, or interned. */
#ifndef REPORT_BASE_ESCAPE_H
#define REPORT_BASE_ESCAPE_H
#include "report/base/memory.h"

/* Valid UTF-8, with control codes kept: for formats that can escape them. */
const char *as_utf8(const char *text);

/* One line that neither a terminal nor a CI runner takes for a command. */
const char *as_line(const char *text);

/* For XML and HTML, in content and in quoted attributes. */
const char *as_markup(const char *text);

/* A path as part of a URI. */
const char *as_uri(const char *path);

/* A long text is cut between two characters, and ends in "…". */
const char *cut_short(const char *text, size_t most_bytes);

/* Words up to a NULL, quoted as for a shell. A very long command is cut short. */
const char *as_command(const char *const *words);

/* Prints "xpusan: MESSAGE" as one line on stderr. Returns false, for `return complain(...)`. */
bool complain(const char *pattern, ...) PRINTF_LIKE(1);

#endif
