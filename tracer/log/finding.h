/* How a check says what it found. Any thread may call this.
 *
 *     struct finding *finding = finding_begin(KIND_..., SEVERITY_ERROR, "opencl", here, NOWHERE);
 *     if (!finding)
 *         return;
 *     finding_message(finding, ...); finding_part(finding, ...); finding_help(finding, ...);
 *     finding_end(finding);
 *
 * One finding is built at a time, so between begin and end a check takes no lock and calls no driver. */
#ifndef TRACER_LOG_FINDING_H
#define TRACER_LOG_FINDING_H
#include "tracer/log/stack.h"
#include "tracer/os/process.h"

struct finding;

static inline bool kind_is_enabled(enum finding_kind kind)
{
    return process.options.enabled_kinds >> kind & 1;
}

/* NULL if the kind is off, or if it was already found for these two places: then that one's count goes up. */
struct finding *finding_begin(enum finding_kind kind, enum severity severity, const char *api, struct place first,
                              struct place second);

/* What happened. Further calls add to it. */
void finding_message(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);

/* What to do, in one sentence or two. */
void finding_help(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);

/* Adds a stack; the first is the finding's own place. `role` is one word for the JSON, and `thread` may be
 * RECORD_NO_THREAD. The heading gets " by thread T1 at" added. A part with no place is a line of text. */
void finding_part(struct finding *finding, const char *role, struct place place, int thread, const char *heading, ...)
    PRINTF_LIKE(5);

/* For drawings: who acts on what in the part just added. */
void finding_part_actors(struct finding *finding, const char *actor, const char *subject);

/* Adds where the callbacks that the calling thread is inside were registered, and which calls ran them. */
void finding_add_callbacks(struct finding *finding);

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
