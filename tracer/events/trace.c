#include "tracer/events/trace.h"

#include "tracer/checks/describe.h"
#include "tracer/log/log.h"
#include "tracer/os/system.h"

void trace_call(const struct call *call)
{
    struct record_trace_call record = {.record.type = RECORD_TRACE_CALL,
                                       .begin = call->begin_time,
                                       .end = system_time(),
                                       .thread = call->thread->number};
    log_append(&record, sizeof record, LOG_STRINGS(call->function));
}

void trace_command(struct command *command)
{
    static uint64_t last_id;
    struct record_trace_command record = {.record.type = RECORD_TRACE_COMMAND,
                                          .id = ADD(last_id, 1),
                                          .submitted = system_time(),
                                          .thread = command->origin.thread};
    struct name queue = queue_label(&command->origin), what = command_name(&command->origin);
    command->traced = log_append(&record, sizeof record, LOG_STRINGS(queue.text, what.text));
}

void trace_edge(const struct command *from, const struct command *to)
{
    if (!from->traced)
        return;
    struct record_trace_edge record = {
        .record.type = RECORD_TRACE_EDGE, .from = from->traced->id, .to = to->traced->id};
    log_append(&record, sizeof record, NULL);
}

void trace_seen_complete(struct command *command)
{
    STORE(command->traced->seen_complete, system_time());
}
