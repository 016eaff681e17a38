/* Rules that hide findings, in the other sanitizers' syntax: docs/ci.md. */
#ifndef REPORT_FILTERS_SUPPRESSIONS_H
#define REPORT_FILTERS_SUPPRESSIONS_H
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

typedef LIST(struct suppression) suppression_list;

/* These add to the list, or complain and return false. */
bool suppressions_load(suppression_list *rules, const char *path);
bool suppressions_parse(suppression_list *rules, const char *text, const char *file);

/* The first rule that matches, or NULL. Every rule that matches counts as used. */
const struct suppression *suppressions_match(suppression_list *rules, const struct finding *finding);

/* A narrow rule that matches the finding. */
const char *suppression_for(const struct finding *finding);

#endif
