/* Writes the records of --trace. Any thread may call this; a command's domain is locked. */
#ifndef TRACER_EVENTS_TRACE_H
#define TRACER_EVENTS_TRACE_H
#include "tracer/model/order/command.h"

static inline bool trace_is_on(void)
{
    return process.options.trace[0];
}

void trace_call(const struct call *call);
void trace_command(struct command *command);
void trace_edge(const struct command *from, const struct command *to);
void trace_seen_complete(struct command *command);

#endif
