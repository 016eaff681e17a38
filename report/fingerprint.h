/* When two findings are the same: within one build (identity), and across builds and edits (fingerprint). */
#ifndef REPORT_FINGERPRINT_H
#define REPORT_FINGERPRINT_H
#include "report/model.h"

uint64_t backtrace_identity(const struct backtrace *trace);
uint64_t finding_identity(const struct finding *finding);

/* Coarser, but equal for a finding that release 0.1.0 saved and the same one today. */
uint64_t identity_across_versions(const struct finding *finding);

/* Users keep these in baselines: a change to what goes in needs a new version, and the old one kept beside it. */
const char *finding_fingerprint(const struct finding *finding);
struct former_view former_view_of(const struct finding *finding);

/* `shortened` has a bit for each party whose stack has more to it than its innermost address. */
const char *former_fingerprint(const struct former_view *view, enum severity severity, unsigned shortened);

#endif
