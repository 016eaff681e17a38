/* Only calls that concern the very callback count, and only while it has yet to return. An enqueue does not count. */
#include "tracer/checks/locks/callback_locks.h"

#include "tracer/model/order/event.h"
#include "tracer/model/threads/handover.h"
#include "tracer/model/threads/wait_graph.h"
#include "tracer/os/map.h"

/* A lock that was held across such a call. A callback's list only grows, and is read with no lock. */
struct exposure {
    struct exposure *next;
    struct hold hold;
    const char *function;
    struct place call;
    int thread;
    uint32_t lock_number;
    bool waits;
};

/* Lists of the outstanding callbacks, by their object. A key's lock, or the callback list's, keeps them from being freed. */
static FORK_RESET struct shared_map by_object;

static bool is_of_lock(const struct exposure *exposure, const struct hold *hold)
{
    return exposure->hold.lock == hold->lock && exposure->lock_number == lock_number(hold);
}

static bool has_room_for(const struct exposure *exposure, const struct hold *hold, bool waits)
{
    unsigned count = 0;
    for (; exposure; exposure = exposure->next, count++)
        if (is_of_lock(exposure, hold) && exposure->waits >= waits && exposure->hold.is_shared <= hold->is_shared)
            return false;
    if (count >= MOST_LOCKS_ACROSS_A_CALLBACK)
        note_unchecked(
            NOWHERE, NOWHERE,
            "over %d locks were held across calls that concern one callback: callback-lock left out the rest",
            MOST_LOCKS_ACROSS_A_CALLBACK);
    return count < MOST_LOCKS_ACROSS_A_CALLBACK;
}

static void expose(struct call *call, struct callback *callback, bool waits)
{
    HELD_EACH (hold, call->thread) {
        /* On the same thread a recursive lock lets the callback in, and on another one it is soon free. */
        bool is_harmless = !hold->lock || hold->type->is_once || (!waits && hold->type->relock == RELOCK_COUNTS);
        struct exposure *first = LOAD(callback->locks.exposures);
        if (is_harmless || !has_room_for(first, hold, waits))
            continue;
        struct exposure *exposure = arena_alloc(sizeof *exposure);
        *exposure = (struct exposure){
            first, *hold, call->function, call_place(call), call->thread->number, lock_number(hold), waits};
        while (!__atomic_compare_exchange_n(&callback->locks.exposures, &exposure->next, exposure, true,
                                            __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            continue;
    }
}

/* A driver may run a callback from the call that registers it, if it is due. */
static bool may_be_due(const struct call *call, const struct callback *callback)
{
    struct object *object = object_if_alive(callback->object);
    if (callback->kind->trigger == TRIGGER_EVENT)
        return object && !event_is_blocked(object);
    return callback->kind->trigger == TRIGGER_WORK && !call->command;
}

/* The event forgets its command as soon as the callback starts, and a wait may come after that. */
static void remember_command(struct callback *callback)
{
    const struct object *event = object_if_alive(callback->object);
    struct domain *domain = domain_of(event);
    if (!domain)
        return;
    domain_lock(domain);
    const struct command *command = event->as_event.command;
    if (command && command->queue) {
        callback->locks.queue = queue_hold(command->queue);
        callback->locks.serial = command->node.serial;
    }
    domain_unlock(domain);
}

void callback_locks_registered(struct call *call, struct callback *callback)
{
    if (callback->kind->trigger == TRIGGER_EVENT)
        remember_command(callback);
    if (locks_of(call->thread)->count && may_be_due(call, callback))
        expose(call, callback, false);
    uintptr_t key = (uintptr_t)callback->object.object;
    if (!key)
        return;
    struct list *callbacks = shared_map_lock(&by_object, key);
    callbacks = callbacks ? callbacks : arena_alloc(sizeof *callbacks);
    list_append(callbacks, &callback->locks.with_object);
    shared_map_unlock(&by_object, key, callbacks);
}

void callback_locks_retired(struct callback *callback)
{
    uintptr_t key = (uintptr_t)callback->object.object;
    if (!key)
        return;
    struct list *callbacks = shared_map_lock(&by_object, key);
    if (callbacks) /* a forked child has none of its parent's */
        list_remove(callbacks, &callback->locks.with_object);
    if (callbacks && !callbacks->first) {
        arena_free(callbacks, sizeof *callbacks);
        callbacks = NULL;
    }
    shared_map_unlock(&by_object, key, callbacks);
}

void callback_locks_freed(struct callback *callback)
{
    for (struct exposure *exposure = callback->locks.exposures, *next; exposure; exposure = next) {
        next = exposure->next;
        arena_free(exposure, sizeof *exposure);
    }
    if (callback->locks.queue)
        queue_drop(callback->locks.queue);
}

/* What a callback does itself cannot run it again, or wait for it without breaking another rule. */
static bool is_inside(struct thread *thread, const struct callback *callback)
{
    for (unsigned depth = callback_depth(thread); depth-- > 0;)
        if (thread->callbacks[depth].callback == callback)
            return true;
    return false;
}

/* A driver whose waits cover callbacks has finished this one by the end of the first wait. */
static bool was_awaited(const struct callback *callback)
{
    const struct queue *queue = callback->locks.queue;
    return LOAD(callback->locks.was_awaited) || (queue && callback->locks.serial <= LOAD(queue->awaited));
}

static void expose_those_of(struct call *call, struct object *object, enum callback_trigger trigger, bool waits)
{
    if (!object || !LOAD(callback_list.outstanding.first))
        return;
    struct list *callbacks = shared_map_lock(&by_object, (uintptr_t)object), none = {0};
    LIST_EACH (struct callback, callback, *(callbacks ? callbacks : &none), locks.with_object) {
        if (object_recall(callback->object) != object || callback->kind->trigger != trigger)
            continue;
        if (!is_inside(call->thread, callback) && !(waits && was_awaited(callback)))
            expose(call, callback, waits);
        if (waits)
            STORE(callback->locks.was_awaited, true);
    }
    shared_map_unlock(&by_object, (uintptr_t)object, callbacks);
}

/* Any release may be the last, and may take along the parents that the program has let go. */
void callback_locks_release(struct call *call, struct object *object)
{
    do
        expose_those_of(call, object, TRIGGER_DESTRUCTION, false);
    while ((object = object->parent) && !LOAD(object->references));
}

void callback_locks_signal(struct call *call, struct object *event)
{
    if (locks_of(call->thread)->count)
        expose_those_of(call, event, TRIGGER_EVENT, false);
}

static bool covers_queue(const struct command *wait, const struct queue *queue)
{
    return queue && wait->queue == queue && (queue->in_order || wait->waits_for_queue);
}

static bool waits_for_command(const struct command *wait, const struct command *command)
{
    if (!command || command->node.state == NODE_COMPLETE)
        return false;
    if (wait->node.state == NODE_PENDING && command->node.state == NODE_PENDING && !command->node.is_probe)
        return order_precedes(&command->node, &wait->node);
    return covers_queue(wait, command->queue);
}

static bool waits_for_callback(const struct command *wait, const struct callback *callback)
{
    const struct object *event = callback->kind->trigger == TRIGGER_EVENT ? object_if_alive(callback->object) : NULL;
    const struct command *after = LOAD(callback->after);
    if (wait->domain != (after ? after->domain : domain_of(event)) || was_awaited(callback))
        return false;
    if (covers_queue(wait, callback->locks.queue))
        return callback->locks.serial < wait->node.serial;
    domain_lock(wait->domain);
    bool waits = waits_for_command(wait, event ? event->as_event.command : after);
    lock_drop(&wait->domain->lock); /* what others have deferred must not run under the callback list's lock */
    return waits;
}

static void expose_latest(struct call *call, const struct command *wait)
{
    unsigned budget = MOST_AWAITED_CALLBACKS;
    lock_take(&callback_list.lock);
    LIST_EACH_BACKWARDS (struct callback, callback, callback_list.outstanding, link) {
        if (!budget--) {
            note_unchecked(
                call_place(call), NOWHERE,
                "%s: a lock is held while over %d callbacks are to come: callback-lock left out the older ones",
                call->function, MOST_AWAITED_CALLBACKS);
            break;
        }
        if (waits_for_callback(wait, callback) && !is_inside(call->thread, callback))
            expose(call, callback, true);
    }
    lock_drop(&callback_list.lock);
}

/* The last function of a queue that took a lock. It has had luck if it is over before anybody has waited for it. */
static FORK_RESET struct visit {
    struct hold hold;
    uint32_t lock_number;
    struct moment moment;
    struct command *command;
    struct callback callback;        /* a copy */
} visits[REMEMBERED_CALLBACK_LOCKS]; /* guarded by the callback list's lock */

static struct visit *visit_of(const struct hold *hold)
{
    return &visits[hash_word((uintptr_t)hold->lock) % COUNT_OF(visits)];
}

static void change_holders(struct command *command, bool holds)
{
    struct domain *domain = command->domain;
    domain_lock(domain);
    if (holds)
        order_hold(&command->node);
    else
        command_drop(command);
    lock_drop(&domain->lock);
}

static void remember_visit(struct lock_call *call, const struct callback *callback)
{
    lock_call_place(call);
    struct visit visit = {call->hold, lock_number(&call->hold), handover_moment(call->thread), callback->command,
                          *callback};
    lock_take(&callback_list.lock);
    struct command *replaced = visit_of(&call->hold)->command;
    *visit_of(&call->hold) = visit;
    change_holders(visit.command, true);
    if (replaced)
        change_holders(replaced, false);
    lock_drop(&callback_list.lock);
}

static void report_visit(struct call *call, const struct hold *hold, const struct visit *visit)
{
    const struct callback *callback = &visit->callback;
    struct finding *finding = finding_at_call(call, KIND_CALLBACK_LOCK, SEVERITY_WARNING, NOWHERE, "called");
    if (!finding)
        return;
    finding_rule(finding, "held-across-callback", LOCK_FACT("lock", hold), FACT("waits", true),
                 FACT("callback", callback->kind->description));
    finding_part(finding, "held", hold->place, call->thread->number);
    finding_part(finding, "locked", visit->hold.place, visit->moment.thread);
    finding_part(finding, "registered/callback", callback->registered, callback->thread,
                 FACT("callback", callback->kind->description), FACT("registrar", callback->registered_with));
    finding_end(finding);
}

/* A function that has signalled since may have told the program that it is past the lock. */
static void check_visits(struct call *call, const struct command *wait)
{
    HELD_EACH (hold, call->thread) {
        if (!hold->lock || !LOAD(visit_of(hold)->command))
            continue;
        lock_take(&callback_list.lock);
        struct visit visit = *visit_of(hold);
        bool is_awaited = visit.hold.lock == hold->lock && visit.command->domain == wait->domain;
        domain_lock(wait->domain);
        is_awaited = is_awaited && visit.command->node.state == NODE_PENDING && waits_for_command(wait, visit.command);
        lock_drop(&wait->domain->lock);
        lock_drop(&callback_list.lock);
        if (is_awaited && visit.lock_number == lock_number(hold) && holds_exclude(hold, &visit.hold) &&
            !handover_orders(visit.moment, call->thread))
            report_visit(call, hold, &visit);
    }
}

void callback_locks_wait(struct call *call, const struct command *wait)
{
    check_visits(call, wait);
    if (!LOAD(callback_list.outstanding.first))
        return;
    for (uint32_t i = 0; i < wait->wait_count; i++)
        expose_those_of(call, object_if_alive(wait->waits[i]), TRIGGER_EVENT, true);
    if (locks_of(call->thread)->count)
        expose_latest(call, wait);
    if (covers_queue(wait, wait->queue))
        STORE(wait->queue->awaited, wait->node.serial);
}

static void report(struct lock_call *call, const struct callback *callback, const struct exposure *exposure, bool hangs)
{
    struct finding *finding = finding_begin(KIND_CALLBACK_LOCK, hangs ? SEVERITY_ERROR : SEVERITY_WARNING,
                                            callback->api->name, exposure->call, hangs ? call->hold.place : NOWHERE);
    if (!finding)
        return;
    finding_rule(finding, hangs ? "callback-hangs" : "held-across-callback", FACT("function", exposure->function),
                 LOCK_FACT("lock", &call->hold), FACT("waits", exposure->waits),
                 FACT("callback", callback->kind->description));
    finding_part(finding, "called", exposure->call, exposure->thread);
    finding_part(finding, "held", exposure->hold.place, exposure->thread);
    finding_part(finding, "locked", call->hold.place, call->thread->number);
    finding_add_callbacks(finding);
    finding_end(finding);
}

void check_lock_in_callback(struct lock_call *call)
{
    struct thread *thread = call->thread;
    if (!kind_is_enabled(KIND_CALLBACK_LOCK) || call->may_give_up || call->was_reported)
        return;
    for (unsigned depth = callback_depth(thread); depth-- > 0;) {
        const struct callback *callback = thread->callbacks[depth].callback;
        if (callback->command && callback->generation == process.generation)
            remember_visit(call, callback);
        for (const struct exposure *exposure = LOAD(callback->locks.exposures); exposure; exposure = exposure->next) {
            if (!is_of_lock(exposure, &call->hold) || !holds_exclude(&exposure->hold, &call->hold))
                continue;
            if (depth >= callback_depth_exactly(thread, call->caller))
                break;
            lock_call_place(call);
            call->was_reported = true;
            report(call, callback, exposure, false);
        }
    }
}

void check_callback_hang(struct lock_call *call, uint64_t *standstill)
{
    struct thread *thread = call->thread;
    unsigned depth = kind_is_enabled(KIND_CALLBACK_LOCK) ? callback_depth_exactly(thread, call->caller) : 0;
    if (!depth)
        return;
    uint64_t before = *standstill;
    lock_take(&thread_list.lock);
    struct holder holder = lock_holder(&call->hold);
    *standstill = holder.thread && holder.thread != thread ? wait_graph_driver_standstill(holder.thread) : 0;
    struct exposure now = {.hold.place = holder.place, .thread = holder.number, .waits = true};
    if (*standstill) {
        const struct record_wait *wait = holder.thread->wait_record;
        now.function = LOAD(holder.thread->forwarded);
        now.call = wait && LOAD(wait->waiting) ? model_of(holder.thread)->waits_at : holder.place;
    }
    lock_drop(&thread_list.lock);
    if (!now.function || *standstill != before)
        return;
    report(call, thread->callbacks[depth - 1].callback, &now, true);
    finding_end_process();
}
