#include "tracer/model/threads/callback.h"

#include "tracer/model/order/event.h"

FORK_RESET struct callback_list callback_list;

static void drop_innermost(struct thread *thread)
{
    STORE(thread->callbacks[--thread->callback_depth].callback->was_left, true);
}

unsigned callback_depth(struct thread *thread)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    while (thread->callback_depth && (uintptr_t)thread->callbacks[thread->callback_depth - 1].stack_marker < here)
        drop_innermost(thread);
    return thread->callback_depth;
}

unsigned callback_depth_exactly(struct thread *thread, const void *caller)
{
    while (callback_depth(thread) &&
           unwind_has_left(caller, thread->callbacks[thread->callback_depth - 1].stack_marker))
        drop_innermost(thread);
    return thread->callback_depth;
}

bool callback_can_run(const struct callback *callback)
{
    struct object *object = object_if_alive(callback->object);
    if (LOAD(callback->is_running))
        return true;
    if (callback->kind->trigger == TRIGGER_DESTRUCTION)
        return !object;
    if (callback->kind->trigger == TRIGGER_EVENT)
        return !object || !event_is_blocked(object);
    return !callback->after || LOAD(callback->after->node.state) != NODE_BLOCKED;
}

bool callback_any_can_run(void)
{
    LIST_EACH (const struct callback, callback, callback_list.outstanding, link)
        if (callback_can_run(callback))
            return true;
    return false;
}
