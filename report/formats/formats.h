/* The report files: docs/reports.md. Each writer leaves errors in its stream. */
#ifndef REPORT_FORMATS_FORMATS_H
#define REPORT_FORMATS_FORMATS_H
#include "report/model.h"

#include <stdio.h>

void write_json(FILE *out, const struct report *report);
void write_sarif(FILE *out, const struct report *report);
void write_junit(FILE *out, const struct report *report);
void write_html(FILE *out, const struct report *report);
void write_trace(FILE *out, const struct report *report);

#endif
