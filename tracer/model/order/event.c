#include "tracer/model/order/event.h"

#include "tracer/model/order/dependents.h"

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

static void unsignal(struct object *event)
{
    if (event->as_event.state == EVENT_SIGNALLED && event->as_event.command)
        event_let_go(event->as_event.command);
    event->as_event.state = EVENT_UNSIGNALLED;
}

/* A reset that was waiting for this very signal comes right after it. */
static void end_signal(struct object *event)
{
    if (unlikely(event->as_event.resets_after_signal))
        unsignal(event);
    event->as_event.resets_after_signal = false;
}

/* Whether the signal is the first. `gate` is then what waits so far go through, if anything does. `by` is NULL for the
 * host. */
static bool take_signal(struct object *event, const struct command *by, struct command **gate)
{
    const struct command *earlier = event->as_event.command;
    if (unlikely(event->as_event.state == EVENT_SIGNALLED && earlier) && event->as_event.kind == EVENT_MANUAL &&
        !event->as_event.is_doubtful && earlier->node.state == NODE_BLOCKED &&
        !(by && share_a_queue(&earlier->origin, &by->origin)))
        event_give_up(event, &earlier->origin, "has an event that is signalled twice, in an order that is not known");
    if (unlikely(event->as_event.kind != EVENT_MANUAL || event->as_event.is_doubtful))
        unsignal(event);
    bool first = event->as_event.state == EVENT_UNSIGNALLED;
    event->as_event.state = EVENT_SIGNALLED;
    *gate = event->as_event.command;
    return first;
}

void event_doubt_vain_signal(const struct command *command)
{
    struct object *event = object_if_alive(command->origin.event);
    if (event && (LOAD(command->domain->is_lost) || order_is_adrift(&command->node)))
        event_give_up(event, &command->origin, "signals an event again, which may have been reset by then");
}

void event_signal_by_command(struct object *event, struct command *command)
{
    struct command *gate;
    command->origin.signals_in_vain = !take_signal(event, command, &gate);
    if (unlikely(command->origin.signals_in_vain)) {
        event_doubt_vain_signal(command);
        return;
    }
    if (unlikely(gate))
        order_bind_gate(&gate->domain->order, &gate->node, &command->node);
    else
        attach(event, command);
    end_signal(event);
}

void event_signal_by_host(struct object *event, bool failed)
{
    struct command *gate;
    if (take_signal(event, NULL, &gate) && gate)
        order_open_gate(&gate->domain->order, &gate->node, failed);
    end_signal(event);
}

void event_give_up(struct object *event, const struct origin *by, const char *why)
{
    if (event->as_event.kind != EVENT_FOREIGN)
        give_up_order(domain_of(event), by, why, false);
    STORE(event->as_event.kind, EVENT_FOREIGN);
}

/* Whether a blocked command may use the event only after this reset. A reset that is held back itself comes after its own
 * queue's commands, and is meant to come after the signal. */
static bool may_overtake_a_use(const struct object *event, const struct origin *reset, bool is_held_back)
{
    const struct command *user;
    for (uint32_t index = 0; (user = dependents_next(event, NODE_BLOCKED, &index));) {
        bool is_the_signal = user->origin.event.object == event && !user->resets_event && !user->origin.signals_in_vain;
        if (!is_held_back || (!is_the_signal && !share_a_queue(&user->origin, reset)))
            return true;
    }
    return false;
}

static void reset_now(struct object *event, const struct origin *by, bool is_held_back)
{
    if (event->as_event.kind != EVENT_MANUAL)
        return;
    if (event->as_event.state == EVENT_SIGNALLED && may_overtake_a_use(event, by, is_held_back))
        event_give_up(event, by, "resets an event ahead of an earlier command that signals or waits for it");
    unsignal(event);
    event->as_event.is_doubtful = false;
}

void event_reset_by_host(struct object *event, const struct origin *by)
{
    reset_now(event, by, false);
}

void event_reset_follows_signal(struct object *event, struct command *reset)
{
    struct command *signaller = event ? event->as_event.command : NULL;
    if (signaller && signaller->node.state == NODE_PENDING)
        order_wait_for(&reset->domain->order, &reset->node, &signaller->node);
}

static void set_reset(struct object *event, struct command *reset)
{
    if (unlikely(event->as_event.reset))
        command_drop(event->as_event.reset);
    event->as_event.reset = reset ? command_of(order_hold(&reset->node)) : NULL;
}

void event_reset_by_command(struct object *event, struct command *reset)
{
    const struct command *gate = event->as_event.command;
    bool is_held_back = reset->node.state == NODE_BLOCKED;
    if (event->as_event.kind == EVENT_FOREIGN)
        return;
    if (is_held_back && gate && gate->node.is_shut) {
        if (event->as_event.resets_after_signal ||
            order_blocking_gate(&reset->domain->order, &reset->node) != &gate->node)
            event_give_up(event, &reset->origin,
                          "resets an event either before or after a signal that is still to come");
        event->as_event.resets_after_signal = true;
    }
    reset_now(event, &reset->origin, is_held_back);
    set_reset(event, reset);
}

void event_wait_for_reset(struct object *event, struct command *waiter)
{
    struct command *reset = event->as_event.reset, *gate = event->as_event.command;
    if (reset && reset->node.state == NODE_COMPLETE)
        set_reset(event, reset = NULL);
    if (gate && gate->node.is_shut)
        gate->may_open_unseen |= reset || event->as_event.is_doubtful;
    if (!reset)
        return;
    if (event->as_event.resets_after_signal ||
        (reset->node.state == NODE_BLOCKED && !share_a_queue(&reset->origin, &waiter->origin)))
        event_give_up(event, &waiter->origin, "waits for an event either before or after a command resets it");
    else
        order_wait_for(&waiter->domain->order, &waiter->node, &reset->node);
}

/* A shut gate stays so: what was seen is a signal from before the latest reset. */
void event_seen_signalled(struct object *event)
{
    struct order *order = &domain_of(event)->order;
    struct command *command = event->as_event.command, *reset = event->as_event.reset;
    bool may_be_stale = command && command->node.state == NODE_BLOCKED && event->type->api->events_come_first &&
                        (command->node.is_shut || reset);
    if (command && !may_be_stale)
        order_seen_complete(order, &command->node);
    if (reset && reset->node.state == NODE_PENDING)
        order_seen_complete(order, &reset->node);
    else if (reset && reset->node.state == NODE_BLOCKED)
        event_give_up(event, &reset->origin, "was to reset an event that the host has seen signalled before that");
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
    /* Another thread may be emptying the backlog, and about to give it its command. */
    if (!LOAD(event->as_event.command) && !event->as_event.reset && !event->as_event.was_put_off)
        return;
    struct domain *domain = domain_of(event);
    domain_lock_beside_backlog(domain);
    struct command *command = event->as_event.command;
    bool abandoned = command && command->node.is_shut;
    if (command)
        event_let_go(command);
    set_reset(event, NULL);
    lock_drop(&domain->lock);
    if (unlikely(abandoned))
        domain->observer->gate_abandoned();
}
