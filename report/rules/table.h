/* The words of findings: one row for each rule, in one file for each family of checks. For this folder only.
 *
 * A text is a template:
 *   {key}             the fact with that key. A part or an item looks at its own facts first, then at the finding's
 *   {key?a|b}         a if the fact is there and is neither empty nor 0, or if that list has items. Else b, if given
 *   {key=value?a|b}   a if the fact has that value
 *   {*list?a|b}       a for each item of the list, with b between them
 *   {@name}           the phrase of that name
 * Every finding has the fact "severity", and every part has "role". */
#ifndef REPORT_RULES_TABLE_H
#define REPORT_RULES_TABLE_H

enum { MOST_RULE_HEADINGS = 4 };

struct phrase {
    const char *name, *text;
};

struct rule {
    const char *name;
    /* The keys of the facts that name what it is about: functions, parameters, kernels, objects. They go into its
     * fingerprint, so a change to this list makes users' old findings new. The other fields may change freely. */
    const char *about;
    const char *message; /* what happened */
    const char *help;    /* what to do, in one sentence or two */
    /* A part's heading is looked for here, then among the phrases. Failing that it is the part's role. If the part has
     * a place, " by thread T1 at" follows. */
    struct phrase headings[MOST_RULE_HEADINGS];
};

/* Each table ends in a row with no name. rules.c lists the families. */
extern const struct rule lifetime_rules[], command_rules[], lock_rules[], annotation_rules[], deep_rules[],
    launch_rules[], kernel_rules[];
extern const struct phrase shared_phrases[], lifetime_phrases[], command_phrases[], lock_phrases[],
    annotation_phrases[], deep_phrases[], launch_phrases[], cuda_phrases[], kernel_phrases[];

#endif
