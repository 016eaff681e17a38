/* Turns the facts that a check has recorded (tracer/log/finding.h) into the words of a finding. The log's reader calls
 * this. The words themselves are the tables that table.h describes. */
#ifndef REPORT_RULES_RULES_H
#define REPORT_RULES_RULES_H
#include "report/model.h"

struct fact {
    const char *key, *value;
};

typedef LIST(struct fact) fact_list;

/* A part, which is a stack with a heading, or one item of a list. */
struct fact_group {
    const char *key;
    const struct backtrace *trace; /* NULL for an item */
    bool has_place;
    int thread;
    fact_list facts;
};

struct facts {
    fact_list own;
    LIST(struct fact_group) groups;
};

/* Fills in all that follows from the facts. The finding has its kind and severity already. */
void word_finding(struct finding *finding, const struct facts *facts);

/* Whether the finding has this fact, and it is neither empty nor 0. */
bool fact_holds(const struct facts *facts, const char *key);

void facts_free(struct facts *facts);

#endif
