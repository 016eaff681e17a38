/* The lines of a file that a user wrote, the same however it was saved. Results are interned. */
#ifndef REPORT_BASE_LINES_H
#define REPORT_BASE_LINES_H
#include <stddef.h>

struct lines {
    const char *rest;
    int number; /* of the line last given */
};

/* The next line that has more than blanks and a comment, without those. NULL at the end. */
const char *next_line(struct lines *lines);

const char *trimmed(const char *text, size_t length) __attribute__((returns_nonnull));

/* With each run of blanks as one space. */
const char *with_plain_spaces(const char *text) __attribute__((returns_nonnull));

#endif
