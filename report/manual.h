/* What docs/findings.md says of each kind. Results are interned. */
#ifndef REPORT_MANUAL_H
#define REPORT_MANUAL_H
#include "tracer/options/kinds.h"

/* The kind's section in Markdown, without its heading. */
const char *kind_section(enum finding_kind kind);

/* The section's first line. */
const char *kind_summary(enum finding_kind kind);

#endif
