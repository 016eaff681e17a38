#include "tracer/checks/locks/callback_locks.h"
#include "tracer/checks/locks/waiting.h"
#include "tracer/events/observer.h"
#include "tracer/events/recordings.h"
#include "tracer/log/finding.h"
#include "tracer/model/order/event.h"
#include "tracer/model/threads/wait_graph.h"
#include "tracer/os/other_tools.h"

void on_context(struct object *context, const void *platform)
{
    context_attach(context, platform, checking_observer());
}

void on_command(struct call *call, struct object *owner, struct queue *queue)
{
    struct domain *domain = domain_of(owner);
    if (unlikely(!domain))
        return;
    struct place place = call_place(call);
    bool may_be_put_off = queue && queue == LOAD(domain->backlog.queue);
    struct command *command = call->command =
        may_be_put_off ? draft_begin(domain, queue) : command_new_blank(domain, queue);
    command->origin.api = call->api;
    command->origin.function = call->function;
    command->origin.place = place;
    command->origin.thread = call->thread->number;
    command->blocks = !queue;
    if (unlikely(!queue))
        return;
    if (!call->api->events_come_first)
        command->node.overlaps_from = LOAD(domain->order.last_serial) + 1;
    command->origin.queue_number = owner->number;
    command->origin.is_out_of_order = !LOAD(queue->in_order);
    command->origin.queue_type = owner->type;
    command->owner = object_ref(owner);
}

struct object *on_queue(struct call *call, const struct object_type *type, const void *handle, const char *parameter)
{
    struct object *queue = on_use(call, type, handle, parameter);
    if (queue)
        on_command(call, queue, queue->as_queue);
    return queue;
}

static void wait_for_each(struct call *call, const struct object_type *type, const void *const *events, size_t count,
                          const char *parameter, bool by_host)
{
    if (!count || !array_is_readable(events, count, sizeof *events))
        return;
    bool any_unknown = false;
    for (size_t i = 0; i < count; i++) {
        struct object *event = on_use(call, type, events[i], parameter);
        if (by_host && !call->command)
            on_command(call, event, NULL);
        if (call->command && domain_of(event) == call->command->domain)
            command_add_wait(call->command, object_ref(event));
        else
            any_unknown = true;
    }
    if (call->command && any_unknown)
        call->command->waits_for_unknown = true;
}

void on_wait_list(struct call *call, const struct object_type *type, const void *events, size_t count,
                  const char *parameter)
{
    wait_for_each(call, type, events, count, parameter, false);
}

void on_host_wait(struct call *call, const struct object_type *type, const void *events, size_t count,
                  const char *parameter)
{
    wait_for_each(call, type, events, count, parameter, true);
}

struct object *on_create_event(struct call *call, struct object_type *type, const void *handle, struct object *parent)
{
    struct object *event = on_create(call, type, handle, parent, 0);
    if (event)
        event->as_event.state = EVENT_UNSIGNALLED;
    return event;
}

void on_signal(struct call *call, struct object *event)
{
    if (unlikely(!call->command || domain_of(event) != call->command->domain)) {
        on_host_signal(event, false);
        return;
    }
    call->command->origin.event = object_ref(event);
    event_given_to(event, call->command);
}

/* Returns the event's domain, locked, or NULL. */
static struct domain *lock_domain_of(const struct object *object)
{
    struct domain *domain = domain_of(object);
    if (domain)
        domain_lock(domain);
    return domain;
}

void on_host_signal(struct object *event, bool failed)
{
    struct domain *domain = lock_domain_of(event);
    if (!domain)
        return;
    event_signal_by_host(event, failed);
    tell_valgrind(TOOL_RELEASE, domain, 0);
    domain_unlock(domain);
    if (LOAD(threads_awaiting_commands))
        waiting_name_unset_events(NULL);
}

static struct origin origin_of(struct call *call)
{
    return (struct origin){call->api, call->function, call_brief_place(call), .thread = call->thread->number};
}

void on_host_reset(struct call *call, struct object *event)
{
    struct domain *domain = lock_domain_of(event);
    if (!domain)
        return;
    if (event->as_event.state == EVENT_SIGNALLED)
        check_unused(call, event, "reset", false);
    struct origin by = origin_of(call);
    event_reset_by_host(event, &by);
    domain_unlock(domain);
}

void on_seen_complete(struct object *event)
{
    struct domain *domain = lock_domain_of(event);
    if (!domain)
        return;
    event_seen_signalled(event);
    tell_valgrind(TOOL_ACQUIRE, domain, 0);
    domain_unlock(domain);
}

void on_seen_started(struct object *event)
{
    struct domain *domain = lock_domain_of(event);
    if (!domain)
        return;
    if (event->as_event.command)
        order_seen_started(&domain->order, &event->as_event.command->node);
    tell_valgrind(TOOL_ACQUIRE, domain, 0);
    domain_unlock(domain);
}

void on_poll(struct call *call, struct object *event)
{
    struct domain *domain = lock_domain_of(event);
    if (!domain)
        return;
    if (event->as_event.was_polled && event->as_event.command)
        check_flushed(call, event->as_event.command, "polled");
    event->as_event.was_polled = true;
    domain_unlock(domain);
}

void on_flush(struct object *queue)
{
    struct domain *domain = kind_is_enabled(KIND_MISSING_FLUSH) ? lock_domain_of(queue) : NULL;
    if (!domain)
        return;
    queue_flush(queue->as_queue, &domain->order);
    domain_unlock(domain);
}

void on_queue_reordered(struct object *queue, bool in_order)
{
    struct domain *domain = lock_domain_of(queue);
    STORE(queue->as_queue->in_order, in_order);
    if (domain)
        domain_unlock(domain);
}

void on_order_lost(struct call *call, struct object *object, const char *why, bool for_good)
{
    struct origin by = origin_of(call);
    by.place = call_place(call);
    struct domain *domain = lock_domain_of(object);
    if (!domain) {
        note_unknown_function(call->function, by.place, why, true);
        on_unknown_call(call->api);
        return;
    }
    give_up_order(domain, &by, why, for_good);
    domain_unlock(domain);
}

void on_unknown_call(struct api *api)
{
    STORE(api->has_unknown_calls, true);
    domains_lose_sight(api);
}

void on_event_shared(struct call *call, struct object *event, const char *why)
{
    struct origin by = origin_of(call);
    struct domain *domain = lock_domain_of(event);
    if (!domain)
        return;
    event_give_up(event, &by, why);
    domain_unlock(domain);
}

bool queue_follows_all(const struct object *queue)
{
    struct domain *domain = lock_domain_of(queue);
    bool follows = domain_is_followed(domain) && order_lane_follows_all(&domain->order, &queue->as_queue->lane);
    domain_unlock(domain);
    return follows;
}

void on_context_idle(struct object *context)
{
    struct domain *domain = lock_domain_of(context);
    if (!domain)
        return;
    domain_forget_pending(domain);
    domain_unlock(domain);
}

static void flush_for_wait(struct command *command)
{
    const struct order *order = &command->domain->order;
    if (command->queue) {
        queue_flush(command->queue, order);
        return;
    }
    for (uint32_t i = 0; i < command->wait_count; i++) {
        const struct object *event = object_if_alive(command->waits[i]);
        if (event && event->as_event.command && event->as_event.command->queue)
            queue_flush(event->as_event.command->queue, order);
    }
}

static __attribute__((noinline)) void begin_wait(struct call *call, struct command *command)
{
    check_may_block(call);
    domain_lock_beside_backlog(command->domain);
    command->node.overlaps_from = 0; /* what has been entered by now has reached the driver before it */
    backlog_begin_wait(command);
    flush_for_wait(command);
    check_flushed(call, command, "waited");
    bool blocked = command->node.state == NODE_BLOCKED;
    domain_unlock(command->domain);
    if (command->may_time_out)
        return;
    callback_locks_wait(call, command);
    waiting_begin(call->thread, call_place(call), "in", call->function, NULL);
    if (blocked)
        endless_wait_begin(call->thread, &(struct endless_wait){call->function, call_place(call), .command = command});
}

/* Under the domain's lock, which may be beside the backlog. */
static void submit(struct command *command)
{
    backlog_enter(command->domain);
    draft_turn_into_command(command);
    if (unlikely(command->replays.first))
        replay_enter(command);
    else
        command_submit(command);
    backlog_open_behind(command);
}

static void set_under_way(struct command *command, bool is_under_way)
{
    command->node.is_under_way = is_under_way;
    if (unlikely(command->prologue))
        command->prologue->node.is_under_way = is_under_way;
}

/* The command is entered as any other, since other threads may wait for its event before this call returns. */
static __attribute__((noinline)) void await_synchronous_queue(struct call *call, struct command *command)
{
    struct command *wait = call->command = command_new_marker(command, command->queue);
    wait->blocks = wait->waits_for_queue = true;
    wait->awaited = command;
    wait->after = &wait->awaited;
    wait->after_count = 1;
    begin_wait(call, wait);
}

static RARELY_CALLED void undo(struct command *command)
{
    LIST_EACH (const struct access, access, command->accesses, in_command)
        if (access->touch.mode == ACCESS_FREES && access->touch.object.object)
            STORE(access->touch.object.object->as_memory.allocation->is_being_freed, false);
    command_drop_accesses(command);
    if (command->node.serial && !command->blocks)
        command_take_back(command);
}

ALWAYS_INLINE void end_call_of(struct command *command, bool succeeded)
{
    set_under_way(command, false);
    if (unlikely(!succeeded))
        undo(command);
    if (unlikely(command->replays.first))
        replay_discard(command);
    command_drop(command);
}

/* It may run, and tell another thread so, before its call returns. */
static void tell_early(const struct command *command)
{
    struct command *probe = command_enter_probe_like(command);
    probe->flag_count = command->flag_count;
    probe->tells_unseen = command->tells_unseen;
    if (probe->node.state == NODE_PENDING)
        command_tell(probe);
    command_drop(probe);
}

/* A command is entered after its call has succeeded. Where another thread can wait for its event and see it complete
 * before the call returns, that would be too late. */
static __attribute__((noinline)) void prepare(struct command *command, bool enters)
{
    domain_lock_beside_backlog(command->domain);
    if (command->touches_host)
        command_expect_on_host(command);
    if (command->runs || command->flag_count || command->tells_unseen)
        backlog_enter(command->domain);
    if (command->runs)
        STORE(command->runs->after, command_enter_probe_like(command));
    if (command->runs && command->runs->kind->holds_up_queue)
        command->runs->command = command_of(order_hold(&command->node));
    if (enters && !(command->is_draft && backlog_add(command))) {
        submit(command);
        set_under_way(command, true);
    } else if (command->flag_count || command->tells_unseen) {
        tell_early(command);
    }
    domain_unlock(command->domain);
}

void command_before_forward(struct call *call)
{
    struct command *command = call->command;
    if (unlikely(command->is_recorded))
        return;
    if (unlikely(!command_is_plain_work(command)))
        draft_turn_into_command(command);
    tell_valgrind(TOOL_RELEASE, command, 0);
    command_count_activity(command);
    bool enters = call->api->events_come_first && !command->blocks;
    if (unlikely(enters | command->touches_host | command->flag_count | command->tells_unseen || command->runs))
        prepare(command, enters);
    if (unlikely(command->blocks))
        begin_wait(call, command);
    else if (unlikely(enters && command->queue->is_synchronous))
        await_synchronous_queue(call, command);
}

static RARELY_CALLED void take_back_from_backlog(struct command *draft)
{
    domain_lock_beside_backlog(draft->domain);
    struct command *command = backlog_take_back(draft);
    struct object *event = object_if_alive(draft->origin.event);
    if (event)
        event->as_event.is_doubtful = true;
    if (command)
        end_call_of(command, false);
    else
        give_up_order(draft->domain, &draft->origin, "failed after it had been taken into the order of commands",
                      false);
    domain_unlock(draft->domain);
}

static bool try_to_put_off(struct command *draft)
{
    domain_lock_beside_backlog(draft->domain);
    bool is_added = backlog_add(draft);
    lock_drop(&draft->domain->lock);
    return is_added;
}

static __attribute__((noinline)) void end_command(struct call *call, struct command *command, bool succeeded)
{
    struct domain *domain = command->domain;
    draft_turn_into_command(command);
    bool entered = command->node.serial != 0;
    if (unlikely(entered && command->blocks)) {
        waiting_end(call->thread);
        endless_wait_end(call->thread);
    }
    if (unlikely(succeeded && !entered && command->touches_host))
        take_source_checksums(command);
    bool wait_has_ended = command->blocks && (succeeded || command->ended_anyway);
    domain_lock_beside_backlog(domain);
    backlog_end_wait(command, wait_has_ended);
    if (succeeded && !entered)
        submit(command);
    if (unlikely(wait_has_ended)) {
        command_finish_probe(command);
        tell_valgrind(TOOL_ACQUIRE, domain, 0);
    }
    if (unlikely(command->awaited))
        end_call_of(command->awaited, succeeded);
    end_call_of(command, succeeded);
    domain_unlock(domain);
}

void command_after_return(struct call *call, bool succeeded)
{
    struct command *command = call->command;
    if (unlikely(command->is_recorded)) { /* on_recorded would have taken it, had the call succeeded */
        draft_discard(command);
    } else if (command->backlog_ticket || (command->is_draft && likely(succeeded) && try_to_put_off(command))) {
        if (unlikely(!succeeded))
            take_back_from_backlog(command);
        draft_end(command);
    } else {
        end_command(call, command, succeeded);
    }
    call->command = NULL;
}
