/* How a check says what it found. Any thread may call this.
 *
 *     struct finding *finding = finding_begin(KIND_MAP_MISUSE, SEVERITY_ERROR, "opencl", here, NOWHERE);
 *     if (!finding)
 *         return;
 *     finding_rule(finding, "not-mapped", FACT("function", function), FACT("pointer", pointer));
 *     finding_part(finding, "unmapped", here, thread);
 *     finding_end(finding);
 *
 * A finding is data. Its words are the row of that rule in report/rules/, which names the facts by their keys.
 * One finding is built at a time, so between begin and end a check takes no lock and calls no driver. */
#ifndef TRACER_LOG_FINDING_H
#define TRACER_LOG_FINDING_H
#include "tracer/log/stack.h"
#include "tracer/os/process.h"

struct finding;

struct fact {
    const char *key, *text;
    enum fact_type type;
    uint64_t number;
};

/* The value is a string, an integer, a bool, or a void pointer for an address. A string may be NULL. */
/* clang-format off */
#define FACT(key, value)                                                                                     \
    {key, _Generic((value), char *: (value), const char *: (value), default: NULL),                          \
     _Generic((value), char *: FACT_TEXT, const char *: FACT_TEXT, void *: FACT_ADDRESS,                     \
              const void *: FACT_ADDRESS, int: FACT_SIGNED, int64_t: FACT_SIGNED, default: FACT_UNSIGNED),   \
     (uint64_t)_Generic((value), char *: 0, const char *: 0, default: (value))}
/* clang-format on */
#define FACTS(...) ((const struct fact[]){__VA_ARGS__ __VA_OPT__(, ){0}})

static inline bool kind_is_enabled(enum finding_kind kind)
{
    return process.options.enabled_kinds >> kind & 1;
}

/* NULL if the kind is off, or if it was already found for these two places: then that one's count goes up. */
struct finding *finding_begin(enum finding_kind kind, enum severity severity, const char *api, struct place first,
                              struct place second);

/* The same for a check that an option of its own asks for, so that a kind which is off by default counts as on. */
struct finding *finding_begin_asked_for(enum finding_kind kind, enum severity severity, const char *api,
                                        struct place first, struct place second);

/* Names the rule that was broken, once. This and the next three take any number of FACTs. */
#define finding_rule(finding, rule, ...) finding_facts(finding, FACT("rule", rule) __VA_OPT__(, ) __VA_ARGS__)
#define finding_facts(finding, ...) finding_add_facts(finding, FACTS(__VA_ARGS__))

/* Adds a stack; the first is the finding's own place. `role` is one word for the JSON, and names the heading too,
 * unless it is written "role/heading". `thread` may be RECORD_NO_THREAD. A part with no place is a line of text.
 * Drawings use the facts "actor", "subject" and "out_of_order". */
#define finding_part(finding, role, place, thread, ...) \
    finding_add_group(finding, FACT_PART, role, place, thread, FACTS(__VA_ARGS__))

/* Adds one item to a list that the message goes through. */
#define finding_item(finding, list, ...) \
    finding_add_group(finding, FACT_ITEM, list, NOWHERE, RECORD_NO_THREAD, FACTS(__VA_ARGS__))

void finding_add_facts(struct finding *finding, const struct fact *facts);
void finding_add_group(struct finding *finding, enum fact_type type, const char *key, struct place place, int thread,
                       const struct fact *facts);

void finding_set_amount(struct finding *finding, uint64_t count, uint64_t bytes);

/* Saves the finding. It is safe from any crash once this returns. With --halt-on-error it may not return. */
void finding_end(struct finding *finding);

/* The same for findings at exit, which the closing report deals with together. */
void finding_end_quietly(struct finding *finding);

/* After reporting a certain hang: ends the process with the status of a failed run. */
__attribute__((noreturn)) void finding_end_process(void);

/* Says what could not be checked. Repeats of one text and places are counted. The places may be NOWHERE.
 * Returns the live count: taking one off withdraws what was said. */
uint64_t *note_unchecked(struct place first, struct place second, const char *format, ...) PRINTF_LIKE(3);

/* An error that is reported only if the program crashes while its count is not 0. The caller takes one off that when
 * the doubt is over. The first gives NULL and the count for a repeat, and the second gives the count otherwise. */
struct finding *suspicion_begin(enum finding_kind kind, const char *api, struct place first, struct place second,
                                uint64_t **count);
uint64_t *suspicion_end(struct finding *finding);

#endif
