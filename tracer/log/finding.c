#include "tracer/log/finding.h"

#include "tracer/limits.h"
#include "tracer/log/log.h"
#include "tracer/log/self_report.h"
#include "tracer/os/map.h"
#include "tracer/os/system.h"
#include "tracer/os/thread.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Something already in the log, whose repeats only raise its count. */
struct seen {
    uint64_t what;
    struct place first, second;
    uint64_t *count;
};

struct finding {
    struct seen *seen;
    int saved_errno;
    unsigned parts;
    size_t bytes;
    union {
        struct record_finding head;
        char room[MOST_FINDING_BYTES];
    } record;
};

static FORK_RESET struct {
    struct lock lock;
    struct map seen;
    unsigned notes;
} findings;

static struct finding draft; /* guarded by findings.lock; too large for a small thread stack */

/* Its count is NULL at the first sight, and goes up at each later one. */
static struct seen *sight(uint64_t what, struct place first, struct place second)
{
    uint64_t key = what + first.bits + hash_word(second.bits);
    struct seen *seen;
    MAP_EACH_WITH (seen, findings.seen, key) {
        if (seen->what == what && seen->first.bits == first.bits && seen->second.bits == second.bits) {
            ADD(*seen->count, 1);
            return seen;
        }
    }
    seen = arena_alloc(sizeof *seen);
    *seen = (struct seen){what, first, second, NULL};
    map_add(&findings.seen, key, seen);
    return seen;
}

/* `count` is set for a repeat. */
static struct finding *begin(enum record_type type, enum finding_kind kind, enum severity severity, const char *api,
                             struct place first, struct place second, uint64_t **count)
{
    if (!LOAD(process.checking)) /* once calls pass unseen, the model is no evidence */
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
    draft.saved_errno = errno;
    draft.parts = 0;
    draft.bytes = sizeof draft.record.head;
    finding_facts(&draft, FACT("api", api));
    return &draft;
}

struct finding *finding_begin(enum finding_kind kind, enum severity severity, const char *api, struct place first,
                              struct place second)
{
    return kind_is_enabled(kind) ? finding_begin_asked_for(kind, severity, api, first, second) : NULL;
}

struct finding *finding_begin_asked_for(enum finding_kind kind, enum severity severity, const char *api,
                                        struct place first, struct place second)
{
    if (process.options.refused_kinds >> kind & 1)
        return NULL;
    return begin(RECORD_FINDING, kind, severity, api, first, second, &(uint64_t *){NULL});
}

struct finding *suspicion_begin(enum finding_kind kind, const char *api, struct place first, struct place second,
                                uint64_t **count)
{
    return kind_is_enabled(kind) ? begin(RECORD_SUSPICION, kind, SEVERITY_ERROR, api, first, second, count) : NULL;
}

/* Once one does not fit, none is added: it would land in the wrong group. */
static void add(struct finding *finding, struct record_fact fact, const char *key, const char *text)
{
    char *end = finding->record.room + finding->bytes;
    finding->bytes += sizeof fact + strlen(key) + strlen(text) + 2;
    if (finding->bytes > MOST_FINDING_BYTES)
        return;
    stpcpy(stpcpy(mempcpy(end, &fact, sizeof fact), key) + 1, text);
    finding->record.head.fact_count++;
}

static void add_each(struct finding *finding, const struct fact *facts, bool is_in_group)
{
    for (const struct fact *fact = facts; fact->key; fact++)
        add(finding, (struct record_fact){fact->number, 0, fact->type, is_in_group}, fact->key,
            fact->text ? fact->text : "");
}

void finding_add_facts(struct finding *finding, const struct fact *facts)
{
    add_each(finding, facts, false);
}

void finding_add_group(struct finding *finding, enum fact_type type, const char *key, struct place place, int thread,
                       const struct fact *facts)
{
    if (type == FACT_PART && finding->parts++ >= MOST_FINDING_PARTS)
        return;
    add(finding, (struct record_fact){place_record(place), thread, type, false}, key, "");
    add_each(finding, facts, true);
}

void finding_set_amount(struct finding *finding, uint64_t count, uint64_t bytes)
{
    finding->record.head.count = count;
    finding->record.head.bytes = bytes;
}

void finding_end_quietly(struct finding *finding)
{
    struct record_finding *saved = log_append(&finding->record, smaller(finding->bytes, MOST_FINDING_BYTES), NULL);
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
    char message[MOST_NOTE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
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
