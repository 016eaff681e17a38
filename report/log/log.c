#include "report/log/log.h"

#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/filters/kept.h"
#include "report/log/ctest.h"
#include "report/rules/rules.h"
#include "report/symbols/cudart.h"
#include "report/symbols/names.h"
#include "report/symbols/ownership.h"
#include "report/symbols/python.h"
#include "report/symbols/source.h"
#include "report/symbols/symbolizer.h"
#include "tracer/log/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FRAMES = 1024, MOST_FACTS = 4096, MOST_WORDS = 64 };

struct log_stack {
    size_t offset; /* of its frames */
    uint32_t depth;
    const char *test; /* or NULL */
    const struct backtrace *trace;
};

struct log_line {
    enum record_language language;
    int number;
    const char *function, *file;
};

/* Reads one record. Whatever would pass its end reads as zeros, and sets `overrun`. */
struct cursor {
    const char *at, *end;
    bool overrun;
};

static void take(struct cursor *cursor, void *into, size_t size)
{
    cursor->overrun |= size > (size_t)(cursor->end - cursor->at);
    if (cursor->overrun) {
        memset(into, 0, size);
        return;
    }
    memcpy(into, cursor->at, size);
    cursor->at += size;
}

/* Splits an array off, and moves on to what follows it. */
static struct cursor take_array(struct cursor *cursor, uint32_t count, size_t item_size)
{
    struct cursor array = *cursor;
    cursor->overrun |= (uint64_t)count * item_size > (size_t)(cursor->end - cursor->at);
    array.end = cursor->at += cursor->overrun ? 0 : count * item_size;
    return array;
}

static const char *take_text(struct cursor *cursor)
{
    const char *text = cursor->at, *end = memchr(text, '\0', cursor->end - text);
    cursor->overrun |= !end;
    cursor->at = end ? end + 1 : cursor->end;
    return intern_part(text, end ? end - text : 0);
}

static uint64_t live_number(const struct log *log, size_t offset)
{
    return __atomic_load_n((const uint64_t *)(log->data + offset), __ATOMIC_ACQUIRE);
}

/* In a stripped program, the entry point would pass for the user's code. */
void name_entry_point(struct backtrace *trace)
{
    struct frame *last = trace->frames.count > 1 ? &trace->frames.items[trace->frames.count - 1] : NULL;
    if (last && !last->function && last[-1].function && strcmp(last[-1].function, "__libc_start_main") == 0) {
        last->function = intern("_start");
        last->system = true;
    }
}

static const struct log_line *line_of(const struct log *log, struct record_frame frame)
{
    return frame.module == SOURCE_LINE_MODULE ? table_get(&log->lines, frame.offset) : NULL;
}

static uint64_t hash_frame(uint64_t hash, const struct log *log, struct record_frame frame)
{
    const struct log_line *line = line_of(log, frame);
    if (!line)
        return hash_number(hash_number(hash, (uintptr_t)table_get(&log->modules, frame.module)), frame.offset);
    hash = hash_number(hash_number(hash, (uintptr_t)line->function), (uintptr_t)line->file);
    return hash_number(hash_number(hash, line->number), *line->file == '/' ? 0 : (uintptr_t)log->folder);
}

static struct frame frame_of_line(const struct log *log, const struct log_line *line)
{
    if (line->language == LANGUAGE_PYTHON)
        return python_frame(line->function, line->file, line->number, log->folder);
    struct frame frame = {
        .function = line->function, .file = line->file, .line = line->number, .language = line->language};
    if (*frame.file == '/')
        classify_frame(&frame, false);
    frame.system = false; /* a library's kernel is the place of its own fault */
    return frame;
}

static const struct backtrace *symbolize_stack(struct log *log, const struct log_stack *stack)
{
    /* The processes of a test suite or a pool record the same stacks over and over. */
    static struct table traces;
    struct record_frame frames[MOST_FRAMES];
    memcpy(frames, log->data + stack->offset, stack->depth * sizeof *frames);
    uint64_t key = 0;
    for (uint32_t i = 0; i < stack->depth; i++)
        key = hash_frame(key, log, frames[i]);
    struct backtrace *trace = table_get(&traces, key);
    if (trace)
        return trace;
    trace = allocate(sizeof *trace);
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (line_of(log, frames[i])) {
            *list_add(&trace->frames) = frame_of_line(log, line_of(log, frames[i]));
            continue;
        }
        struct module *module = table_get(&log->modules, frames[i].module);
        symbolize(module, frames[i].offset, trace);
        if (module_fault(module))
            report_note(log->report, NOTE_UNCHECKED, &(struct note){.message = module_fault(module)})->count = 1;
    }
    fold_cudart_frames(trace);
    name_entry_point(trace);
    classify_python_stack(trace);
    attach_excerpt(trace);
    table_put(&traces, key, trace);
    return trace;
}

/* The innermost runner names the test. CTest is asked only now, as most tests have nothing to report. */
static const struct backtrace *in_its_test(struct log *log, const struct backtrace *trace, const char *test)
{
    if (!test && !log->inherited_test && log->ctest) {
        log->inherited_test = ctest_name(log->ctest);
        log->ctest = NULL;
    }
    if (!test && !log->inherited_test)
        return trace;
    struct backtrace *copy = memcpy(allocate(sizeof *copy), trace, sizeof *copy);
    copy->test = test ? test : log->inherited_test;
    return copy;
}

struct stack log_stack(struct log *log, uint32_t id, const char *role, const char *heading)
{
    static const struct backtrace no_frames;
    struct log_stack *stack = table_get(&log->stacks, id);
    if (stack && !stack->trace)
        stack->trace = in_its_test(log, symbolize_stack(log, stack), stack->test);
    return (struct stack){role, heading, "", "", stack ? stack->trace : &no_frames, false};
}

const char *log_process_name(const struct log *log)
{
    return origin_name(&log->origin);
}

static void add_event(struct log *log, struct event event)
{
    if (!log->tracing)
        return;
    event.process = log->process;
    *list_add(&log->report->events) = event;
}

static void read_process(struct log *log, struct cursor *cursor)
{
    struct record_process record;
    take(cursor, &record, sizeof record);
    log->folder = take_text(cursor);
    log->start_time = record.time;
    const char *words[MOST_WORDS + 1] = {0};
    for (uint32_t i = 0; i < record.words && i < MOST_WORDS && !cursor->overrun; i++)
        words[i] = take_text(cursor);
    log->origin.command = as_command(words);
    add_event(log, (struct event){.type = EVENT_PROCESS, .name = log_process_name(log), .begin = record.time});
}

static void read_module(struct log *log, struct cursor *cursor)
{
    struct record_module record;
    take(cursor, &record, sizeof record);
    const char *path = take_text(cursor), *build_id = take_text(cursor);
    if (!cursor->overrun)
        table_put(&log->modules, record.id, symbolizer_module(path, build_id));
}

static void read_stack(struct log *log, struct cursor *cursor)
{
    struct record_stack record;
    take(cursor, &record, sizeof record);
    struct cursor frames = take_array(cursor, record.depth, sizeof(struct record_frame));
    if (cursor->overrun || !record.id)
        return;
    struct log_stack *stack = *list_add(&log->all_stacks) = allocate(sizeof *stack);
    stack->offset = frames.at - log->data;
    stack->depth = record.depth < MOST_FRAMES ? record.depth : MOST_FRAMES;
    table_put(&log->stacks, record.id, stack);
}

static void read_source_line(struct log *log, struct cursor *cursor)
{
    struct record_source_line record;
    take(cursor, &record, sizeof record);
    const char *function = take_text(cursor), *file = take_text(cursor);
    cursor->overrun |= record.language == LANGUAGE_NATIVE || record.language >= LANGUAGES;
    if (cursor->overrun)
        return;
    struct log_line *line = *list_add(&log->all_lines) = allocate(sizeof *line);
    *line = (struct log_line){record.language, record.line < INT_MAX / 2 ? (int)record.line : 0, function, file};
    table_put(&log->lines, record.id, line);
}

static void read_test(struct log *log, struct cursor *cursor)
{
    struct record_test record;
    take(cursor, &record, sizeof record);
    const char *test = take_text(cursor), *ctest = take_text(cursor);
    const struct log_stack *plain = table_get(&log->stacks, record.stack);
    if (!record.id) {
        log->inherited_test = *test ? test : NULL;
        log->ctest = ctest;
    } else if (plain) {
        struct log_stack *stack = *list_add(&log->all_stacks) = allocate(sizeof *stack);
        *stack = (struct log_stack){.offset = plain->offset, .depth = plain->depth, .test = *test ? test : NULL};
        table_put(&log->stacks, record.id, stack);
    }
}

static const char *fact_value(const struct record_fact *fact, const char *text)
{
    switch (fact->type) {
    case FACT_UNSIGNED:
        return format("%" PRIu64, fact->number);
    case FACT_SIGNED:
        return format("%" PRId64, (int64_t)fact->number);
    case FACT_ADDRESS:
        return format("%#" PRIx64, fact->number);
    default:
        return text;
    }
}

static void read_fact(struct log *log, struct cursor *cursor, struct facts *facts)
{
    struct record_fact fact;
    take(cursor, &fact, sizeof fact);
    const char *key = take_text(cursor), *value = fact_value(&fact, take_text(cursor));
    if (fact.type == FACT_PART || fact.type == FACT_ITEM) {
        const struct backtrace *trace = fact.type == FACT_PART ? log_stack(log, fact.number, "", "").trace : NULL;
        *list_add(&facts->groups) = (struct fact_group){key, trace, fact.number != 0, fact.thread, {0}};
        return;
    }
    bool is_in_group = fact.is_in_group && facts->groups.count;
    fact_list *list = is_in_group ? &facts->groups.items[facts->groups.count - 1].facts : &facts->own;
    *list_add(list) = (struct fact){key, value};
}

static int first_thread(const struct facts *facts)
{
    foreach (group, &facts->groups)
        if (group->thread != RECORD_NO_THREAD)
            return group->thread;
    return RECORD_NO_THREAD;
}

static void follow_count(struct log *log, size_t field, uint64_t *total)
{
    *list_add(&log->counters) = (struct log_counter){.offset = log->digested + field, .total = total};
}

static void read_finding(struct log *log, struct cursor *cursor)
{
    struct record_finding record;
    take(cursor, &record, sizeof record);
    struct facts facts = {0};
    for (uint32_t i = 0; i < record.fact_count && i < MOST_FACTS && !cursor->overrun; i++)
        read_fact(log, cursor, &facts);
    cursor->overrun |= record.kind >= KIND_COUNT || record.severity > SEVERITY_ERROR;
    struct finding draft = {.kind = record.kind, .severity = record.severity, .stated_count = record.count};
    int thread = first_thread(&facts);
    if (!cursor->overrun)
        word_finding(&draft, &facts);
    if (draft.check == intern("leak") && draft.about.items &&
        (draft.keeper = keeper_of(&draft, record.bytes, fact_holds(&facts, "grows")))) {
        draft.severity = SEVERITY_WARNING;
        draft.kept_type = *draft.about.items;
    }
    facts_free(&facts);
    if (cursor->overrun)
        return;
    draft.test = draft.stacks.count ? draft.stacks.items->trace->test : NULL;
    struct finding *finding = report_finding(log->report, &draft);
    finding->bytes += record.bytes;
    follow_count(log, offsetof(struct record_finding, count), &finding->count);
    if (!table_get(&log->origin_of, finding->identity))
        *list_add(&finding->origins) = log->origin;
    table_put(&log->origin_of, finding->identity, finding);
    log->findings++;
    add_event(log, (struct event){.type = EVENT_FINDING,
                                  .thread = thread,
                                  .name = kind_name(finding->kind),
                                  .id = finding->identity,
                                  .begin = record.time});
}

static void read_suspicion(struct log *log, struct cursor *cursor)
{
    take_array(cursor, 1, sizeof(struct record_finding));
    if (!cursor->overrun)
        *list_add(&log->suspicions) = (struct log_suspicion){log->digested, cursor->end - log->data};
}

static void read_site(struct log *log, struct cursor *cursor)
{
    struct record_site record;
    take(cursor, &record, sizeof record);
    struct balance_row draft = {0};
    draft.api = take_text(cursor);
    draft.type = take_text(cursor);
    draft.creator = take_text(cursor);
    draft.destroyer = take_text(cursor);
    if (cursor->overrun)
        return;
    struct log_site *site = *list_add(&log->sites) = allocate(sizeof *site);
    *site = (struct log_site){
        .offset = log->digested, .stack = record.stack, .row = report_balance_row(log->report, &draft)};
    table_put(&log->sites_by_id, record.id, site);
}

static void read_unchecked(struct log *log, struct cursor *cursor)
{
    struct record_unchecked record;
    take(cursor, &record, sizeof record);
    struct note draft = {.message = with_names_demangled(take_text(cursor))};
    if (cursor->overrun)
        return;
    for (size_t i = 0; i < LENGTH_OF(record.stacks); i++)
        if (record.stacks[i])
            *list_add(&draft.stacks) =
                log_stack(log, record.stacks[i], "unchecked", i && record.stacks[0] ? "and at" : "at");
    follow_count(log, offsetof(struct record_unchecked, count),
                 &report_note(log->report, NOTE_UNCHECKED, &draft)->count);
}

static void set_live(struct log_site *site, uint64_t live, uint64_t bytes)
{
    site->row->live += live - site->live;
    site->live = live;
    site->bytes = bytes;
}

/* The sites are wound back to the moment of the check. read_live_fields brings them up to date again. */
static void read_checkpoint(struct log *log, struct cursor *cursor)
{
    struct record_checkpoint record;
    take(cursor, &record, sizeof record);
    struct cursor counts = take_array(cursor, record.site_count, sizeof(struct record_site_count));
    if (cursor->overrun)
        return;
    foreach (site, &log->sites)
        set_live(*site, 0, 0);
    for (uint32_t i = 0; i < record.site_count; i++) {
        struct record_site_count count;
        take(&counts, &count, sizeof count);
        struct log_site *site = table_get(&log->sites_by_id, count.site);
        if (site)
            set_live(site, site->live + count.live, site->bytes + count.bytes);
    }
    log_note_growth(log, record.stack);
}

static void read_wait(struct log *log, struct cursor *cursor)
{
    take_array(cursor, 1, sizeof(struct record_wait));
    if (!cursor->overrun)
        *list_add(&log->waits) = log->digested;
}

static void read_call(struct log *log, struct cursor *cursor)
{
    struct record_trace_call record;
    take(cursor, &record, sizeof record);
    add_event(log, (struct event){.type = EVENT_CALL,
                                  .thread = record.thread,
                                  .name = take_text(cursor),
                                  .begin = record.begin,
                                  .end = record.end});
}

static void read_command(struct log *log, struct cursor *cursor)
{
    struct record_trace_command record;
    take(cursor, &record, sizeof record);
    const char *queue = take_text(cursor), *name = with_names_demangled(take_text(cursor));
    if (cursor->overrun || !log->tracing)
        return;
    *list_add(&log->commands) = (struct log_command){log->digested, log->report->events.count};
    add_event(log, (struct event){.type = EVENT_COMMAND,
                                  .thread = record.thread,
                                  .name = name,
                                  .queue = queue,
                                  .id = record.id,
                                  .begin = record.submitted});
}

static void read_edge(struct log *log, struct cursor *cursor)
{
    struct record_trace_edge record;
    take(cursor, &record, sizeof record);
    add_event(log, (struct event){.type = EVENT_EDGE, .name = "event", .begin = record.from, .end = record.to});
}

static void skip_padding(struct log *log, struct cursor *cursor)
{
    (void)log;
    cursor->at = cursor->end;
}

static void (*const readers[])(struct log *, struct cursor *) = {
    [RECORD_PADDING] = skip_padding,     [RECORD_PROCESS] = read_process,         [RECORD_MODULE] = read_module,
    [RECORD_STACK] = read_stack,         [RECORD_FINDING] = read_finding,         [RECORD_SITE] = read_site,
    [RECORD_UNCHECKED] = read_unchecked, [RECORD_CHECKPOINT] = read_checkpoint,   [RECORD_WAIT] = read_wait,
    [RECORD_TRACE_CALL] = read_call,     [RECORD_TRACE_COMMAND] = read_command,   [RECORD_TRACE_EDGE] = read_edge,
    [RECORD_SUSPICION] = read_suspicion, [RECORD_SOURCE_LINE] = read_source_line, [RECORD_TEST] = read_test,
};

static void read_records(struct log *log, size_t used)
{
    while (log->digested < used && used - log->digested >= sizeof(struct record)) {
        struct record record;
        memcpy(&record, log->data + log->digested, sizeof record);
        if (record.size < sizeof record || record.size % 8 || record.size > used - log->digested)
            return; /* log_finish tells a log that is cut off from one that had only grown */
        if (record.type == RECORD_FINDING && log->findings == log->finding_limit)
            return;
        struct cursor cursor = {log->data + log->digested, log->data + log->digested + record.size, false};
        if (record.type < LENGTH_OF(readers))
            readers[record.type](log, &cursor);
        log->damaged |= record.type >= LENGTH_OF(readers) || cursor.overrun;
        log->digested += record.size;
    }
}

static void read_live_fields(struct log *log)
{
    foreach (counter, &log->counters) {
        uint64_t count = live_number(log, counter->offset);
        *counter->total += count - counter->seen;
        counter->seen = count;
    }
    foreach (entry, &log->sites) {
        struct log_site *site = *entry;
        /* In this order, so that a handle that comes and goes in between is not counted as less than none. */
        uint64_t released = live_number(log, site->offset + offsetof(struct record_site, released));
        uint64_t created = live_number(log, site->offset + offsetof(struct record_site, created));
        site->row->created += created - site->created;
        site->created = created;
        set_live(site, created - released, live_number(log, site->offset + offsetof(struct record_site, bytes)));
    }
}

/* A process that dies as it creates its log leaves zeros. It had nothing in it yet. */
static bool is_blank(const struct log *log)
{
    static const struct record_header blank;
    return log->size == 0 || (log->size >= sizeof blank && memcmp(log->data, blank.magic, sizeof blank.magic) == 0 &&
                              live_number(log, offsetof(struct record_header, used)) <= sizeof blank);
}

static bool has_header(const struct log *log)
{
    return log->size >= sizeof(struct record_header) && memcmp(log->data, RECORD_MAGIC, sizeof RECORD_MAGIC - 1) == 0;
}

void log_digest(struct log *log)
{
    if (!has_header(log))
        return;
    const struct record_header *header = (const void *)log->data;
    log->exited = __atomic_load_n(&header->state, __ATOMIC_ACQUIRE) == RECORD_EXITED;
    log->report->incomplete |= __atomic_load_n(&header->is_incomplete, __ATOMIC_ACQUIRE) != 0;
    log->used = live_number(log, offsetof(struct record_header, used));
    if (log->used < sizeof *header)
        return;
    if (!log->digested) {
        log->digested = sizeof *header;
        log->origin.pid = (int)header->pid;
        log->process = ++log->report->processes;
    }
    read_records(log, log->used < log->size ? log->used : log->size);
    read_live_fields(log);
}

void log_note_crash(struct log *log)
{
    size_t digested = log->digested;
    foreach (suspicion, &log->suspicions) {
        log->digested = suspicion->offset; /* the record that is being read */
        if (live_number(log, suspicion->offset + offsetof(struct record_finding, count)))
            read_finding(log, &(struct cursor){log->data + suspicion->offset, log->data + suspicion->end, false});
    }
    log->digested = digested;
    log->suspicions.count = 0;
    read_live_fields(log);
}

static void read_completions(struct log *log)
{
    foreach (command, &log->commands)
        log->report->events.items[command->event].end =
            live_number(log, command->offset + offsetof(struct record_trace_command, seen_complete));
}

void log_finish(struct log *log)
{
    bool whole = log->digested ? has_header(log) && log->digested == log->used
                               : is_blank(log) || (has_header(log) && !log->used);
    if (log->damaged || !whole) {
        report_unchecked(log->report, format("the log of %s is damaged or cut off, so findings may be missing",
                                             log_process_name(log)));
        log->report->incomplete = true;
    }
    read_completions(log);
    log_note_peaks(log);
    foreach (stack, &log->all_stacks)
        free(*stack);
    foreach (line, &log->all_lines)
        free(*line);
    foreach (site, &log->sites)
        free(*site);
    void *lists[] = {log->all_stacks.items, log->sites.items,      log->counters.items, log->waits.items,
                     log->commands.items,   log->suspicions.items, log->all_lines.items};
    for (size_t i = 0; i < LENGTH_OF(lists); i++)
        free(lists[i]);
    struct table *tables[] = {&log->modules, &log->lines, &log->stacks, &log->sites_by_id, &log->origin_of};
    for (size_t i = 0; i < LENGTH_OF(tables); i++)
        table_free(tables[i]);
}

struct log log_start(struct report *report, int rank, bool tracing)
{
    return (struct log){.report = report,
                        .origin = {.command = intern("?"), .rank = rank},
                        .tracing = tracing,
                        .finding_limit = SIZE_MAX};
}
