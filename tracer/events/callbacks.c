#include "tracer/checks/locks/callback_locks.h"
#include "tracer/events/events.h"
#include "tracer/model/memory/memory.h"
#include "tracer/model/threads/handover.h"
#include "tracer/os/other_tools.h"

struct callback *on_callback(struct call *call, const struct callback_kind *kind, void (*function)(void),
                             void *user_data, struct object *object)
{
    struct callback *callback = arena_alloc(sizeof *callback);
    *callback = (struct callback){.kind = kind,
                                  .api = call->api,
                                  .function = function,
                                  .user_data = user_data,
                                  .registered_with = call->function,
                                  .registered = call_place(call),
                                  .thread = call->thread->number,
                                  .generation = process.generation,
                                  .holders = 1,
                                  .object = object_ref(object)};
    handover_send(call->thread, (uintptr_t)callback);
    tools_add_root(&callback->user_data);
    tell_valgrind(TOOL_RELEASE, callback, 0);
    if (kind->trigger == TRIGGER_NOTICE)
        return callback;
    callback_locks_registered(call, callback);
    if (object && kind->trigger != TRIGGER_DESTRUCTION)
        callback->pins_object = object_pin(object);
    else if (object && object->type->died == memory_died && object->context)
        callback->storage = storage_hold(memory_storage(object));
    lock_take(&callback_list.lock);
    list_append(&callback_list.outstanding, &callback->link);
    lock_drop(&callback_list.lock);
    return callback;
}

static void retire(struct callback *callback)
{
    if (__atomic_exchange_n(&callback->is_retired, true, __ATOMIC_ACQ_REL))
        return;
    callback_locks_retired(callback);
    lock_take(&callback_list.lock);
    list_remove(&callback_list.outstanding, &callback->link);
    lock_drop(&callback_list.lock);
    if (callback->pins_object)
        object_unpin(callback->object.object);
    if (callback->after) {
        struct domain *domain = callback->after->domain;
        domain_lock(domain);
        command_drop(callback->after);
        if (callback->command)
            command_drop(callback->command);
        domain_unlock(domain);
    }
    storage_drop(callback->storage);
}

void callback_discard(struct callback *callback)
{
    /* A notice may come at any time, and a forked child leaves its parent's model alone. */
    if (!callback || callback->kind->trigger == TRIGGER_NOTICE || callback->generation != process.generation)
        return;
    retire(callback);
    callback_drop(callback);
}

void callback_hold(struct callback *callback)
{
    if (callback)
        ADD(callback->holders, 1);
}

void callback_drop(struct callback *callback)
{
    if (callback && ADD(callback->holders, -1) == 0) {
        callback_locks_freed(callback);
        tools_remove_root(&callback->user_data);
        tell_valgrind(TOOL_FORGET, callback, 0);
        arena_free(callback, sizeof *callback);
    }
}

void callback_give_up(struct callback *callback)
{
    if (callback)
        retire(callback);
    callback_drop(callback);
}

struct thread *callback_thread(void)
{
    if (current_thread)
        return current_thread;
    struct thread *thread = thread_adopt();
    thread->in_driver = thread->born_in_driver = true;
    return thread;
}

static void learn_from_running(struct callback *callback)
{
    struct domain *domain = callback->after     ? callback->after->domain
                            : callback->storage ? callback->storage->domain
                                                : NULL;
    if (!domain || callback->generation != process.generation)
        return;
    domain_lock(domain);
    if (callback->after)
        order_seen_complete(&domain->order, &callback->after->node);
    else
        storage_seen_unused(callback->storage, callback->object);
    tell_valgrind(TOOL_ACQUIRE, domain, 0);
    domain_unlock(domain);
}

void callback_enter(struct callback *callback, struct callback_entry *entry)
{
    struct thread *thread = callback_thread();
    *entry =
        (struct callback_entry){thread, thread->in_driver, callback_depth(thread), thread->forwarded, *wait_of(thread)};
    if (entry->depth < THREAD_CALLBACK_DEPTH)
        thread->callbacks[thread->callback_depth++] = (struct callback_frame){callback, thread->forwarded, entry};
    thread->in_driver = false;
    thread->forwarded = NULL;
    STORE(callback->is_running, true);
    endless_wait_end(thread);
    learn_from_running(callback);
    handover_receive(thread, (uintptr_t)callback);
    tell_valgrind(TOOL_ACQUIRE, callback, 0);
}

void callback_leave(struct callback *callback, const struct callback_entry *entry)
{
    struct thread *thread = entry->thread;
    thread->callback_depth = entry->depth;
    if (callback->after) /* its command ends after it */
        tell_valgrind(TOOL_RELEASE, callback->after->domain, 0);
    callback_discard(callback);
    if (entry->interrupted.function)
        endless_wait_begin(thread, &entry->interrupted);
    else
        check_deadlock(NULL);
    thread->forwarded = entry->forwarded;
    thread->in_driver = entry->was_in_driver;
}
