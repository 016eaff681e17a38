#include "tracer/limits.h"
#include "tracer/model/order/event.h"

struct put_off {
    struct origin origin;
    struct object_ref owner, kernel;
    uint32_t touch_count, wait_count;
};

static struct node *last_of(const struct queue *queue)
{
    return LIST_ITEM(queue->lane.leaves.first, struct node, in_lane);
}

/* The queue's last command in the order, if all others that are not complete are before it. */
static struct node *only_end(const struct domain *domain, const struct queue *queue)
{
    const struct order *order = &domain->order;
    bool is_alone = !order->blocked_count && order->busy_chains.first == order->busy_chains.last &&
                    order->load <= MOST_PENDING_COMMANDS;
    return is_alone ? last_of(queue) : NULL;
}

void backlog_open_behind(struct command *command)
{
    struct domain *domain = command->domain;
    struct queue *queue = command->queue;
    bool opens = queue && only_end(domain, queue) && domain->api->puts_work_off && !domain->observer->entering &&
                 !command->touches_host && queue->in_order && !queue->is_synchronous;
    STORE(domain->backlog.queue, opens ? queue : NULL);
}

static bool is_plain_event(const struct object *event)
{
    return event->as_event.kind != EVENT_FOREIGN && !event->as_event.reset && !event->as_event.is_doubtful &&
           !event->as_event.resets_after_signal;
}

/* All that these events stand for is before the backlog's end. */
ALWAYS_INLINE bool waits_are_met(const struct command *command)
{
    for (uint32_t i = 0; i < command->wait_count; i++) {
        const struct object *event = object_if_alive(command->waits[i]);
        if (event && (!is_plain_event(event) || event->as_event.state != EVENT_SIGNALLED))
            return false;
    }
    return true;
}

static bool needs_no_judging(const struct held_touch *held)
{
    const struct storage *storage = held->storage;
    return storage->accesses == &storage->own_accesses && !storage->mappings.root && held->touch.mode != ACCESS_FREES;
}

static bool has_room_for(const struct command *draft)
{
    const struct domain *domain = draft->domain;
    const struct backlog *backlog = &domain->backlog;
    if (backlog->queue != draft->queue)
        return false;
    if (unlikely(!backlog->commands.count))
        return object_if_alive(draft->owner) && only_end(domain, draft->queue) && domain_is_followed(domain) &&
               draft->queue->in_order && draft->queue->known_since >= domain->lost_at;
    return !backlog->awaited_by &&
           backlog->commands.count + backlog->touches.count + backlog->waits.count < MOST_COMMANDS_PUT_OFF;
}

ALWAYS_INLINE bool add(struct command *draft)
{
    struct backlog *backlog = &draft->domain->backlog;
    struct object *event = object_if_alive(draft->origin.event);
    if (!has_room_for(draft) || !waits_are_met(draft) ||
        (event && (!is_plain_event(event) || event->as_event.state != EVENT_UNSIGNALLED || event->as_event.command)))
        return false;
    ARRAY_EACH (held, draft->touches)
        if (unlikely(!needs_no_judging(held)))
            return false;
    ARRAY_EACH (held, draft->touches)
        *ARRAY_NEXT(backlog->touches) = *held;
    for (uint32_t i = 0; i < draft->wait_count; i++)
        *ARRAY_NEXT(backlog->waits) = draft->waits[i];
    struct put_off *added = ARRAY_NEXT(backlog->commands);
    added->origin = draft->origin;
    added->owner = draft->owner;
    added->kernel = draft->kernel;
    added->touch_count = draft->touches.count;
    added->wait_count = draft->wait_count;
    if (event) {
        event->as_event.state = EVENT_SIGNALLED;
        event->as_event.was_put_off = true;
    }
    if (draft->origin.signature)
        activity_count_again_if_idle(&draft->domain->kernels);
    draft->backlog_ticket = ++backlog->added;
    return true;
}

bool backlog_add(struct command *draft)
{
    domain_lock_beside_backlog(draft->domain);
    bool is_added = add(draft);
    lock_drop(&draft->domain->lock);
    return is_added;
}

static void empty(struct backlog *backlog)
{
    STORE(backlog->commands.count, 0);
    backlog->touches.count = backlog->waits.count = 0;
    backlog->awaited_by = NULL;
}

void backlog_enter_slowly(struct domain *domain)
{
    struct backlog *backlog = &domain->backlog;
    const struct held_touch *held = backlog->touches.at;
    const struct object_ref *wait = backlog->waits.at;
    uint64_t ticket = backlog->added - backlog->commands.count;
    ARRAY_EACH (item, backlog->commands) {
        struct command *command = command_new_blank(domain, backlog->queue);
        command->backlog_ticket = ++ticket;
        command->origin = item->origin;
        command->owner = item->owner;
        command->kernel = item->kernel;
        for (uint32_t i = 0; i < item->touch_count; i++, held++)
            command_new_access(command, held->storage)->touch = held->touch;
        for (uint32_t i = 0; i < item->wait_count; i++)
            command_add_wait(command, *wait++);
        struct object *event = object_if_alive(item->origin.event);
        if (event)
            event->as_event.state = EVENT_UNSIGNALLED;
        command_submit(command);
        command_drop(command);
    }
    if (backlog->awaited_by)
        order_stretch_probe(&backlog->awaited_by->node, last_of(backlog->queue));
    empty(backlog);
}

bool backlog_find(const struct command *draft, struct command **command)
{
    *command = object_if_alive(draft->owner) ? command_of(last_of(draft->queue)) : NULL;
    return !*command || (*command)->backlog_ticket == draft->backlog_ticket;
}

static bool waits_for_all(const struct command *probe)
{
    const struct backlog *backlog = &probe->domain->backlog;
    if (!backlog->commands.count || backlog->awaited_by || probe->waits_for_unknown || !waits_are_met(probe))
        return false;
    if (probe->queue)
        return probe->queue == backlog->queue;
    const struct object *last = object_if_alive(backlog->commands.at[backlog->commands.count - 1].origin.event);
    for (uint32_t i = 0; last && i < probe->wait_count; i++)
        if (object_if_alive(probe->waits[i]) == last)
            return true;
    return false;
}

void backlog_begin_wait(struct command *probe)
{
    struct domain *domain = probe->domain;
    bool awaits_backlog = waits_for_all(probe);
    if (!awaits_backlog)
        backlog_enter(domain);
    command_enter(probe, true);
    if (!awaits_backlog)
        return;
    order_stretch_probe(&probe->node, only_end(domain, domain->backlog.queue));
    domain->backlog.awaited_by = probe;
}

void backlog_end_wait(struct command *probe, bool has_ended)
{
    struct backlog *backlog = &probe->domain->backlog;
    backlog->awaited_by = NULL;
    if (has_ended) {
        ARRAY_EACH (item, backlog->commands)
            signature_drop(item->origin.signature);
        ARRAY_EACH (held, backlog->touches)
            storage_drop(held->storage);
        empty(backlog);
    }
}
