#include "tracer/log/finding.h"

#include "tracer/log/log.h"
#include "tracer/log/self_report.h"
#include "tracer/model/threads/callback.h"
#include "tracer/os/system.h"
#include "tracer/os/thread.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_PARTS = 32, TEXT_BYTES = 1024, HEADING_BYTES = 320, NAME_BYTES = 96, BUCKETS = 1 << 10 };
enum { MOST_NOTES = 1000 };

/* Something already in the log, whose repeats only raise its count. */
struct seen {
    struct seen *next;
    uint64_t what;
    struct place first, second;
    uint64_t *count;
};

struct part_texts {
    const char *role;
    char heading[HEADING_BYTES], actor[NAME_BYTES], subject[NAME_BYTES];
};

struct finding {
    struct seen *seen;
    const char *api;
    int saved_errno;
    char message[TEXT_BYTES], help[TEXT_BYTES];
    struct part_texts texts[MOST_PARTS];
    const char *strings[3 + 4 * MOST_PARTS + 1];
    union {
        struct record_finding head;
        char room[sizeof(struct record_finding) + MOST_PARTS * sizeof(struct record_part)];
    } record;
};

static FORK_RESET struct {
    struct lock lock;
    struct seen **buckets;
    unsigned notes;
} findings;

static struct finding draft; /* guarded by findings.lock; too large for a small thread stack */

/* Its count is NULL at the first sight, and goes up at each later one. */
static struct seen *sight(uint64_t what, struct place first, struct place second)
{
    if (!findings.buckets)
        findings.buckets = arena_alloc(BUCKETS * sizeof *findings.buckets);
    struct seen **bucket = &findings.buckets[hash_word(what + first.bits + hash_word(second.bits)) % BUCKETS];
    for (struct seen *seen = *bucket; seen; seen = seen->next) {
        if (seen->what == what && seen->first.bits == first.bits && seen->second.bits == second.bits) {
            ADD(*seen->count, 1);
            return seen;
        }
    }
    struct seen *seen = arena_alloc(sizeof *seen);
    *seen = (struct seen){.next = *bucket, .what = what, .first = first, .second = second};
    return *bucket = seen;
}

/* `count` is set for a repeat. */
static struct finding *begin(enum record_type type, enum finding_kind kind, enum severity severity, const char *api,
                             struct place first, struct place second, uint64_t **count)
{
    if (!kind_is_enabled(kind) || !LOAD(process.checking)) /* once calls pass unseen, the model is no evidence */
        return NULL;
    lock_take(&findings.lock);
    struct seen *seen = sight(2 * (type * KIND_COUNT + kind) + severity, first, second);
    if (seen->count) {
        *count = seen->count;
        lock_drop(&findings.lock);
        return NULL;
    }
    draft.record.head = (struct record_finding){
        .record.type = type, .count = 1, .time = system_time(), .kind = kind, .severity = severity};
    draft.seen = seen;
    draft.api = api;
    draft.saved_errno = errno;
    draft.message[0] = draft.help[0] = '\0';
    return &draft;
}

struct finding *finding_begin(enum finding_kind kind, enum severity severity, const char *api, struct place first,
                              struct place second)
{
    return begin(RECORD_FINDING, kind, severity, api, first, second, &(uint64_t *){NULL});
}

struct finding *suspicion_begin(enum finding_kind kind, const char *api, struct place first, struct place second,
                                uint64_t **count)
{
    return begin(RECORD_SUSPICION, kind, SEVERITY_ERROR, api, first, second, count);
}

#define APPEND_FORMATTED(buffer, format)                                          \
    do {                                                                          \
        va_list arguments;                                                        \
        va_start(arguments, format);                                              \
        size_t length = strlen(buffer);                                           \
        vsnprintf((buffer) + length, sizeof(buffer) - length, format, arguments); \
        va_end(arguments);                                                        \
    } while (0)

void finding_message(struct finding *finding, const char *format, ...)
{
    APPEND_FORMATTED(finding->message, format);
}

void finding_help(struct finding *finding, const char *format, ...)
{
    APPEND_FORMATTED(finding->help, format);
}

void finding_part(struct finding *finding, const char *role, struct place place, int thread, const char *heading, ...)
{
    if (finding->record.head.part_count == MOST_PARTS)
        return;
    unsigned index = finding->record.head.part_count++;
    struct part_texts *texts = &finding->texts[index];
    finding->record.head.parts[index] = (struct record_part){place_record(place), thread};
    *texts = (struct part_texts){.role = role};
    APPEND_FORMATTED(texts->heading, heading);
    if (!place.bits)
        return;
    size_t length = strlen(texts->heading);
    if (thread == RECORD_NO_THREAD)
        snprintf(texts->heading + length, HEADING_BYTES - length, " at");
    else
        snprintf(texts->heading + length, HEADING_BYTES - length, " by thread T%d at", thread);
}

void finding_part_actors(struct finding *finding, const char *actor, const char *subject)
{
    struct part_texts *texts = &finding->texts[finding->record.head.part_count - 1];
    snprintf(texts->actor, NAME_BYTES, "%s", actor);
    snprintf(texts->subject, NAME_BYTES, "%s", subject);
}

void finding_add_callbacks(struct finding *finding)
{
    struct thread *thread = thread_self();
    for (unsigned depth = callback_depth(thread); depth-- > 0;) {
        const struct callback_frame *frame = &thread->callbacks[depth];
        const struct callback *callback = frame->callback;
        finding_part(finding, "registered", callback->registered, callback->thread,
                     "inside %s, run by %s, and registered with %s", callback->kind->description,
                     frame->run_by ? frame->run_by : "a thread of the driver", callback->registered_with);
    }
}

void finding_set_amount(struct finding *finding, uint64_t count, uint64_t bytes)
{
    finding->record.head.count = count;
    finding->record.head.bytes = bytes;
}

void finding_end_quietly(struct finding *finding)
{
    unsigned part_count = finding->record.head.part_count;
    const char **string = finding->strings;
    *string++ = finding->api;
    *string++ = finding->message;
    *string++ = finding->help;
    for (const struct part_texts *texts = finding->texts; texts < finding->texts + part_count; texts++) {
        *string++ = texts->role;
        *string++ = texts->heading;
        *string++ = texts->actor;
        *string++ = texts->subject;
    }
    *string = NULL;
    size_t bytes = sizeof finding->record.head + part_count * sizeof(struct record_part);
    struct record_finding *saved = log_append(&finding->record, bytes, finding->strings);
    finding->seen->count = &saved->count;
    errno = finding->saved_errno;
    lock_drop(&findings.lock);
}

uint64_t *suspicion_end(struct finding *finding)
{
    const struct seen *seen = finding->seen;
    finding_end_quietly(finding);
    return seen->count;
}

static bool under_debugger(void)
{
    char status[512];
    system_read_file("/proc/self/status", status, sizeof status);
    const char *field = strstr(status, "TracerPid:\t");
    return field && field[strlen("TracerPid:\t")] != '0';
}

void finding_end(struct finding *finding)
{
    bool may_halt = process.options.halt_on_error && finding->record.head.severity >= process.options.fail_on;
    finding_end_quietly(finding);
    if (!self_report_new_findings(may_halt) || !may_halt)
        return;
    if (under_debugger())
        SYSTEM(tkill, thread_self()->system_id, SIGTRAP);
    finding_end_process();
}

void finding_end_process(void)
{
    thread_self()->in_driver = true;
    open_sections = 0;             /* a check may hold locks of the model, which the closing report does not need */
    if (ftrylockfile(stdout) == 0) /* what the program printed helps to place the fault */
        fflush_unlocked(stdout);
    process_end_now(self_report_at_early_end(process.options.exitcode));
}

uint64_t *note_unchecked(struct place first, struct place second, const char *format, ...)
{
    int saved_errno = errno;
    char message[2 * HEADING_BYTES] = "";
    APPEND_FORMATTED(message, format);
    lock_take(&findings.lock);
    if (findings.notes >= MOST_NOTES) {
        first = second = NOWHERE;
        snprintf(message, sizeof message, "more went unchecked than the %d notes before this one say", MOST_NOTES);
    }
    struct seen *seen = sight(hash_bytes(0, message, strlen(message)), first, second);
    if (!seen->count) {
        struct record_unchecked record = {
            .record.type = RECORD_UNCHECKED, .count = 1, .stacks = {place_record(first), place_record(second)}};
        struct record_unchecked *saved = log_append(&record, sizeof record, LOG_STRINGS(message));
        seen->count = &saved->count;
        findings.notes++;
    }
    lock_drop(&findings.lock);
    errno = saved_errno;
    return seen->count;
}
