#include "tracer/limits.h"
#include "tracer/model/objects/kernel.h"
#include "tracer/model/order/event.h"

struct put_off {
    struct origin origin;
    struct object_ref owner, kernel;
    uint64_t overlaps_from;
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

ALWAYS_INLINE bool has_room_for(const struct domain *domain, struct object_ref owner, const struct queue *queue)
{
    const struct backlog *backlog = &domain->backlog;
    if (backlog->queue != queue)
        return false;
    if (unlikely(!backlog->commands.count))
        return object_if_alive(owner) && only_end(domain, queue) && domain_is_followed(domain) && queue->in_order &&
               queue->known_since >= domain->lost_at;
    return !backlog->awaited_by &&
           backlog->commands.count + backlog->touches.count + backlog->waits.count < MOST_COMMANDS_PUT_OFF;
}

ALWAYS_INLINE bool add(struct command *draft)
{
    struct backlog *backlog = &draft->domain->backlog;
    struct object *event = object_if_alive(draft->origin.event);
    if (!has_room_for(draft->domain, draft->owner, draft->queue) || !waits_are_met(draft) ||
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
    added->overlaps_from = 0;
    added->touch_count = draft->touches.count;
    added->wait_count = draft->wait_count;
    if (event)
        event->as_event.state = EVENT_SIGNALLED;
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

/* Returns whether none of them needs judging. */
ALWAYS_INLINE bool add_arguments(struct backlog *backlog, const struct kernel *kernel)
{
    bool fits = true;
    for (uint32_t index = 0; index < kernel->signature->total; index++) {
        const struct argument *argument = &kernel->arguments[index];
        struct object *memory = argument->is_memory ? object_if_alive(argument->object) : NULL;
        struct storage *storage = memory ? LOAD(memory->as_memory.storage) : NULL;
        if (!storage || unlikely(&storage->domain->backlog != backlog))
            continue;
        struct held_touch *held = ARRAY_NEXT(backlog->touches);
        held->storage = storage_hold(storage);
        touch_set_argument(&held->touch, memory, argument->offset, index);
        fits &= needs_no_judging(held);
    }
    return fits;
}

/* Another thread may have seen its result by now, and so may have released or changed what it needed. */
static RARELY_CALLED void give_up_launch(struct domain *domain, const struct call *call)
{
    backlog_enter(domain);
    give_up_order(domain, &(struct origin){.function = call->function, .place = place_of_stack(call->stack)},
                  "had its queue or kernel released or changed before it returned", false);
    domain_unlock(domain);
}

void backlog_add_launch(const struct routine_launch *launch, const struct call *call, struct object *event)
{
    struct domain *domain = launch->domain;
    struct backlog *backlog = &domain->backlog;
    domain_lock_beside_backlog(domain);
    struct object *owner = object_if_alive(launch->queue), *object = object_if_alive(launch->kernel);
    struct queue *queue = owner ? owner->as_queue : NULL;
    struct kernel *kernel = object ? object->as_kernel : NULL;
    if (unlikely(!queue || !kernel || kernel->is_shared)) {
        give_up_launch(domain, call);
        return;
    }
    bool fits = has_room_for(domain, launch->queue, queue);
    if (unlikely(!fits)) {
        backlog_enter(domain);
        STORE(backlog->queue, queue);
    }
    uint32_t touches_before = backlog->touches.count;
    fits &= add_arguments(backlog, kernel);
    struct put_off *added = ARRAY_NEXT(backlog->commands);
    added->origin = (struct origin){call->api,
                                    call->function,
                                    place_of_stack(call->stack),
                                    .thread = call->thread->number,
                                    .queue_number = owner->number,
                                    .queue_type = owner->type,
                                    .signature = signature_hold(kernel->signature),
                                    .event = object_ref(event)};
    added->owner = launch->queue;
    added->kernel = launch->kernel;
    added->overlaps_from = launch->overlaps_from;
    added->touch_count = backlog->touches.count - touches_before;
    added->wait_count = 0;
    backlog->added++;
    kernel->launches++;
    count_launch(call->thread);
    activity_count_again_if_idle(&domain->kernels);
    if (likely(fits)) {
        lock_drop(&domain->lock);
        return;
    }
    backlog_enter(domain);
    domain_unlock(domain);
}

/* From here on it is signalled by its command, and its end must wait for the domain's lock. */
static void prepare_event(struct object_ref ref)
{
    struct object *event = object_if_alive(ref);
    if (!event)
        return;
    lock_take(&event->lock);
    if (object_if_alive(ref)) {
        event->as_event.state = EVENT_UNSIGNALLED;
        event->as_event.was_put_off = true;
    }
    lock_drop(&event->lock);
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
        command->node.overlaps_from = item->overlaps_from;
        prepare_event(item->origin.event);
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
