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

/* Says whose leak it is, or NULL if it is plainly the user's. */
const char *finding_blame(const struct finding *finding);

/* "2 errors, 1 warning, 3 suppressed". */
const char *report_totals(const struct report *report);

/* A run of system frames that people need not read. `count` is 0 if frame `first` should be shown. */
struct fold {
    size_t count;
    const char *label; /* "7 frames in system headers", or NULL for the start-up code under every stack */
};

struct fold fold_at(const struct backtrace *trace, size_t first);

#endif
