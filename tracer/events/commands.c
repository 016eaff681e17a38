#include "tracer/checks/locks/waiting.h"
#include "tracer/deep/destination.h"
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

ALWAYS_INLINE void begin_on(struct call *call, struct object *owner, struct queue *queue)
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

void on_command(struct call *call, struct object *owner, struct queue *queue)
{
    begin_on(call, owner, queue);
}

struct object *on_queue(struct call *call, const struct object_type *type, const void *handle, const char *parameter)
{
    struct object *queue = on_use(call, type, handle, parameter);
    if (queue)
        begin_on(call, queue, queue->as_queue);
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
    if (unlikely(LOAD(event->as_event.recorded_in)) && !call->command->is_recorded)
        STORE(event->as_event.recorded_in, NULL);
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
    domain->has_failed_event |= failed;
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

void on_seen_unsignalled(struct object *event)
{
    struct domain *domain = event && LOAD(event->as_event.reset) ? lock_domain_of(event) : NULL;
    if (!domain)
        return;
    if (event->as_event.reset && event->as_event.reset->node.state == NODE_PENDING)
        order_expose(&event->as_event.reset->node);
    destinations_give_up_exposed();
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
