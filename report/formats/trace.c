/* Chrome trace JSON. A trace may have millions of events, so they are printed one at a time.
 *
 * The host cannot see when a command runs, only when it was submitted and when it was seen complete. Those spans
 * overlap, and slices on a track must nest. So each span is an async event, and the queue's own track has a slice
 * from each submission to the next, which is also where the arrows attach. */
#include "report/base/escape.h"
#include "report/formats/formats.h"
#include "report/formats/json.h"
#include "report/formats/wording.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FIRST_QUEUE_TRACK = 1000000 };

struct queue_track {
    int64_t number;
    uint64_t next_submission;
};

struct tracer {
    FILE *out;
    const struct report *report;
    uint64_t start, end, written;
    struct table quoted, threads, queues, commands;
};

static const char *quoted(struct tracer *tracer, const char *text)
{
    const char *known = table_get(&tracer->quoted, (uintptr_t)text);
    if (known)
        return known;
    json_t *string = json_string_nocheck(as_utf8(text));
    char *dumped = json_dumps(string, JSON_ENCODE_ANY);
    if (!dumped)
        out_of_memory();
    known = intern(dumped);
    table_put(&tracer->quoted, (uintptr_t)text, (void *)known);
    free(dumped);
    json_decref(string);
    return known;
}

static void print_microseconds(FILE *out, const char *key, uint64_t nanoseconds)
{
    fprintf(out, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, nanoseconds / 1000, nanoseconds % 1000);
}

/* Leaves the object open. */
static void begin_event(struct tracer *tracer, char phase, const char *name, int process, int64_t track, uint64_t time)
{
    fprintf(tracer->out, "%s\n{\"ph\":\"%c\",\"name\":%s,\"pid\":%d,\"tid\":%" PRId64, tracer->written++ ? "," : "",
            phase, quoted(tracer, name), process, track);
    print_microseconds(tracer->out, "ts", time > tracer->start ? time - tracer->start : 0);
}

static void write_name(struct tracer *tracer, const char *what, int process, int64_t track, const char *name)
{
    begin_event(tracer, 'M', what, process, track, 0);
    fprintf(tracer->out, ",\"args\":{\"name\":%s}}", quoted(tracer, name));
}

static uint64_t key_in(int process, uint64_t id)
{
    return hash_number(hash_number(0, process), id);
}

/* Viewers treat track 0 specially. */
static int64_t thread_track(struct tracer *tracer, const struct event *event)
{
    int64_t thread = event->thread < 0 ? 0 : event->thread;
    if (table_count_up(&tracer->threads, key_in(event->process, thread)) == 1)
        write_name(tracer, "thread_name", event->process, thread + 1, format("T%" PRId64, thread));
    return thread + 1;
}

static struct queue_track *queue_track(struct tracer *tracer, const struct event *command)
{
    uint64_t key = hash_text(hash_number(0, command->process), command->queue);
    struct queue_track *track = table_get(&tracer->queues, key);
    if (!track) {
        track = allocate(sizeof *track);
        *track = (struct queue_track){FIRST_QUEUE_TRACK + (int64_t)tracer->queues.count, UINT64_MAX};
        table_put(&tracer->queues, key, track);
        write_name(tracer, "thread_name", command->process, track->number, format("queue %s", command->queue));
    }
    return track;
}

static void write_slice(struct tracer *tracer, const struct event *event, int64_t track, const char *category,
                        uint64_t end)
{
    begin_event(tracer, 'X', event->name, event->process, track, event->begin);
    print_microseconds(tracer->out, "dur", end > event->begin ? end - event->begin : 0);
    fprintf(tracer->out, ",\"cat\":\"%s\"}", category);
}

static void write_command(struct tracer *tracer, const struct event *command)
{
    struct queue_track *track = queue_track(tracer, command);
    uint64_t end = command->end >= command->begin ? command->end : tracer->end;
    write_slice(tracer, command, track->number, "command", end < track->next_submission ? end : track->next_submission);
    track->next_submission = command->begin;
    const char *name = format("%s pending: %s", command->queue, command->name);
    uint64_t id = tracer->written;
    for (const char *phase = "be"; *phase; phase++) {
        begin_event(tracer, *phase, name, command->process, track->number, *phase == 'b' ? command->begin : end);
        fprintf(tracer->out, ",\"cat\":\"pending\",\"id\":%" PRIu64 ",\"args\":{\"seen_complete\":%s}}", id,
                command->end ? "true" : "false");
    }
    table_put(&tracer->commands, key_in(command->process, command->id), (void *)command);
}

static int by_submission(const void *a, const void *b)
{
    const struct event *left = *(const struct event *const *)a, *right = *(const struct event *const *)b;
    return (left->begin > right->begin) - (left->begin < right->begin);
}

/* Latest first, so that each knows when the next was submitted. */
static void write_commands(struct tracer *tracer)
{
    LIST(const struct event *) commands = {0};
    foreach (event, &tracer->report->events)
        if (event->type == EVENT_COMMAND)
            *list_add(&commands) = event;
    list_sort(&commands, by_submission);
    for (size_t i = commands.count; i-- > 0;)
        write_command(tracer, commands.items[i]);
    free(commands.items);
}

static void write_arrow(struct tracer *tracer, const struct event *edge)
{
    const struct event *ends[] = {table_get(&tracer->commands, key_in(edge->process, edge->begin)),
                                  table_get(&tracer->commands, key_in(edge->process, edge->end))};
    uint64_t id = tracer->written;
    for (size_t i = 0; ends[0] && ends[1] && i < LENGTH_OF(ends); i++) {
        /* Some viewers attach an arrow only to a slice of the same start and category. */
        begin_event(tracer, "sf"[i], "event", edge->process, queue_track(tracer, ends[i])->number, ends[i]->begin);
        fprintf(tracer->out, ",\"cat\":\"command\",\"id\":%" PRIu64 "%s}", id, i ? ",\"bp\":\"e\"" : "");
    }
}

static void write_marker(struct tracer *tracer, const struct event *event)
{
    const struct finding *finding = table_get(&tracer->report->findings_by_identity, event->id);
    if (!finding || finding->visibility != SHOWN)
        return;
    begin_event(tracer, 'i', event->name, event->process, thread_track(tracer, event), event->begin);
    fprintf(tracer->out, ",\"cat\":\"finding\",\"s\":\"p\",\"args\":{\"message\":%s,\"summary\":%s}}",
            quoted(tracer, finding->message), quoted(tracer, finding_summary(finding)));
}

void write_trace(FILE *out, const struct report *report)
{
    struct tracer tracer = {.out = out, .report = report, .start = UINT64_MAX};
    foreach (event, &report->events) {
        if (event->type == EVENT_EDGE)
            continue;
        uint64_t last = event->end > event->begin ? event->end : event->begin;
        tracer.start = event->begin < tracer.start ? event->begin : tracer.start;
        tracer.end = last > tracer.end ? last : tracer.end;
    }
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", out);
    write_commands(&tracer);
    foreach (event, &report->events) {
        if (event->type == EVENT_PROCESS)
            write_name(&tracer, "process_name", event->process, 0, event->name);
        else if (event->type == EVENT_CALL)
            write_slice(&tracer, event, thread_track(&tracer, event), "call", event->end);
        else if (event->type == EVENT_EDGE)
            write_arrow(&tracer, event);
        else if (event->type == EVENT_FINDING)
            write_marker(&tracer, event);
    }
    fputs("\n]}\n", out);
    struct table *tables[] = {&tracer.quoted, &tracer.threads, &tracer.queues, &tracer.commands};
    for (size_t i = 0; i < LENGTH_OF(tables); i++)
        table_free(tables[i]);
}
