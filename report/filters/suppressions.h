/* Rules that hide findings, in the other sanitizers' syntax: docs/ci.md. */
#ifndef REPORT_FILTERS_SUPPRESSIONS_H
#define REPORT_FILTERS_SUPPRESSIONS_H
#include "report/filters/patterns.h"
#include "report/model.h"

enum { ANY_KIND = -1 };

struct suppression {
    int kind;
    const char *pattern;
    const char *text; /* "kind:pattern" */
    const char *file; /* NULL for a rule that xpusan ships */
    int line;
    bool used;
};

/* Zeroed, it has no rules. A rule that is given twice is kept once. */
struct suppressions {
    LIST(struct suppression) rules;
    struct pattern_index index;
    struct table texts, first_by_name;
};

/* These add rules, or complain and return false. All rules come before the first match. */
bool suppressions_load(struct suppressions *all, const char *path);
bool suppressions_parse(struct suppressions *all, const char *text, const char *file);
void suppressions_free(struct suppressions *all);

/* The first rule that matches, or NULL. Every rule that matches counts as used. */
const struct suppression *suppressions_match(struct suppressions *all, const struct finding *finding);

/* A narrow rule that matches the finding. */
const char *suppression_for(const struct finding *finding);

#endif
