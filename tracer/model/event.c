#include "tracer/model/event.h"

#include "tracer/checks/checks.h"

static void attach(struct object *event, struct command *command)
{
    order_hold(&command->node);
    command->held_by = event;
    STORE(event->as_event.command, command);
}

void event_let_go(struct command *command)
{
    if (!command->held_by)
        return;
    STORE(command->held_by->as_event.command, NULL);
    command->held_by = NULL;
    command_drop(command);
}

struct command *event_command(struct object *event)
{
    if (event->as_event.state == EVENT_UNSIGNALLED && !event->as_event.command) {
        struct command *gate = arena_alloc(sizeof *gate);
        gate->domain = domain_of(event);
        gate->origin = (struct origin){.api = event->type->api,
                                       .function = event->site->function,
                                       .place = place_of_stack(event->site->stack),
                                       .thread = event->created_by,
                                       .event = object_ref(event)};
        order_begin_gate(&gate->domain->order, &gate->node);
        attach(event, gate);
        command_drop(gate);
    }
    return event->as_event.command;
}

/* Whether the signal is the first. `gate` is then what waits so far go through, if anything does. */
static bool take_signal(struct object *event, struct command **gate)
{
    bool first = event->as_event.state == EVENT_UNSIGNALLED;
    event->as_event.state = EVENT_SIGNALLED;
    *gate = event->as_event.command;
    return first;
}

void event_signal_by_command(struct object *event, struct command *command)
{
    struct command *gate;
    if (!take_signal(event, &gate))
        return;
    if (gate)
        order_bind_gate(&gate->domain->order, &gate->node, &command->node);
    else
        attach(event, command);
}

void event_signal_by_host(struct object *event, bool failed)
{
    struct command *gate;
    if (take_signal(event, &gate) && gate)
        order_open_gate(&gate->domain->order, &gate->node, failed);
}

void event_reset(struct object *event)
{
    if (event->as_event.state == EVENT_SIGNALLED && event->as_event.command)
        event_let_go(event->as_event.command);
    event->as_event.state = EVENT_UNSIGNALLED;
}

bool event_is_blocked(struct object *event)
{
    struct domain *domain = domain_of(event);
    if (!domain)
        return false;
    domain_lock(domain);
    const struct command *command = event->as_event.command;
    bool blocked = event->as_event.state == EVENT_UNSIGNALLED || (command && command->node.state == NODE_BLOCKED);
    domain_unlock(domain);
    return blocked;
}

void event_died(struct object *event)
{
    if (!LOAD(event->as_event.command))
        return;
    struct domain *domain = domain_of(event);
    domain_lock(domain);
    struct command *command = event->as_event.command;
    bool abandoned = command && command->node.is_shut;
    if (command)
        event_let_go(command);
    domain_unlock(domain);
    if (abandoned)
        check_deadlock(NULL);
}
