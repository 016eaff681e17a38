/* A driver need not start a command before its queue is flushed, and a wait flushes only the queues that it names. */
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/describe.h"

static bool is_unflushed(const struct node *node)
{
    const struct queue *queue = command_of(node)->queue;
    return queue && node->serial > queue->flushed;
}

void check_flushed(struct call *call, const struct command *awaited, const char *how)
{
    if (!kind_is_enabled(KIND_MISSING_FLUSH) || awaited->node.state != NODE_PENDING)
        return;
    const struct command *stuck = command_of(order_find_before(&awaited->node, is_unflushed));
    struct finding *finding =
        stuck ? finding_at_call(call, KIND_MISSING_FLUSH, SEVERITY_WARNING, stuck->origin.place, how) : NULL;
    if (!finding)
        return;
    finding_rule(finding, "unflushed", FACT("command", command_name(&stuck->origin).text),
                 FACT("queue", queue_name(&stuck->origin).text));
    finding_add_command(finding, "enqueued", &stuck->origin);
    finding_end(finding);
}
