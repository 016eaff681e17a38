/* What rules.c asks about a finding of the CUDA API. */
#ifndef REPORT_RULES_CUDA_H
#define REPORT_RULES_CUDA_H
#include "report/rules/rules.h"

/* A fact that follows from the stacks, or NULL for any other key. */
const char *cuda_fact(const struct facts *facts, const char *key);

/* A fact's value, with the runtime's function in place of the driver's if that is what the program called. `part` may
 * be NULL. */
const char *in_cuda_users_terms(const struct facts *facts, const struct fact_group *part, const char *key,
                                const char *value);

#endif
