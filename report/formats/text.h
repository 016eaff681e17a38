/* The report for terminals and logs. */
#ifndef REPORT_FORMATS_TEXT_H
#define REPORT_FORMATS_TEXT_H
#include "report/formats/families.h"

#include <stdio.h>

struct printer {
    FILE *out;
    const struct report *report;
    bool color;
    bool final; /* counts no longer change, so they go with each finding and not with the totals */
};

void print_finding(const struct printer *printer, const struct finding *finding);

/* One line for a member of a family other than the first. */
void print_folded(const struct printer *printer, const struct family *family, size_t index);

void print_note(const struct printer *printer, enum note_topic topic, const struct note *note);

/* How often findings came back after they were printed, and the totals. Nothing for a run with no finding. */
void print_totals(const struct printer *printer);

/* A line that starts with "xpusan: ". */
void print_remark(const struct printer *printer, const char *text);

/* The table of UR_L0_LEAKS_DEBUG, which test suites parse. */
void print_balance(FILE *out, const struct report *report);

/* The workflow command that makes GitHub Actions annotate the finding's line. */
void print_annotation(FILE *out, const struct finding *finding);

#endif
