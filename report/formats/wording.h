/* Phrases that several formats share. Results are interned, and not yet escaped. */
#ifndef REPORT_FORMATS_WORDING_H
#define REPORT_FORMATS_WORDING_H
#include "report/model.h"

/* "src/a.c:7", or "libfoo.so+0x1234". */
const char *frame_location(const struct frame *frame);

/* "handle-leak src/a.c:7 in load". */
const char *finding_summary(const struct finding *finding);

/* "53 times, in 2 processes", or NULL if the message says it all. */
const char *finding_amount(const struct finding *finding);

/* "ranks 0-3: ./app", and at most a few more like it. */
const char *finding_origins(const struct finding *finding);

/* "in the baseline", or NULL for a finding that no filter hides. */
const char *why_hidden(const struct finding *finding);

/* The lines under a finding's stacks. A text is NULL where there is nothing to say. */
enum { REMARK_TEST, REMARK_AMOUNT, REMARK_ORIGINS, REMARK_HIDDEN, REMARK_BLAME, REMARK_HELP, REMARKS };

struct remark {
    const char *label, *text;
};

/* An array of REMARKS, which the next call overwrites. */
struct remark *finding_remarks(const struct finding *finding);

/* Why the run fails whatever it found, or NULL. */
const char *run_fault(const struct report *report);

/* "2 errors, 1 warning, 3 suppressed". */
const char *report_totals(const struct report *report);

/* A run of system frames that people need not read. `count` is 0 if frame `first` should be shown. */
struct fold {
    size_t count;
    const char *label; /* "7 frames in system headers", or NULL for start-up code and an interpreter's own */
};

struct fold fold_at(const struct backtrace *trace, size_t first);

#endif
