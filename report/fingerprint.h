/* When two findings are the same: within one build (identity), and across builds and edits (fingerprint). */
#ifndef REPORT_FINGERPRINT_H
#define REPORT_FINGERPRINT_H
#include "report/model.h"

uint64_t backtrace_identity(const struct backtrace *trace);
uint64_t finding_identity(const struct finding *finding);

/* Users keep these in baselines: a change to what goes in makes their old findings new. */
const char *finding_fingerprint(const struct finding *finding);

#endif
