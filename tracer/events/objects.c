#include "tracer/checks/locks/callback_locks.h"
#include "tracer/events/events.h"
#include "tracer/os/system.h"

static bool is_orphan(const struct object *object)
{
    while ((object = object->parent))
        if (!LOAD(object->references))
            return true;
    return false;
}

struct object *on_use_slowly(struct call *call, struct object *object, const char *parameter, struct place stored)
{
    if (!object || (!LOAD(object->references) && !check_unreferenced_use(call, object, parameter, stored)))
        return NULL;
    if (object->type->api->children_need_parent && is_orphan(object)) {
        report_orphan_use(call, object, parameter);
        return NULL;
    }
    if (!object->context)
        return object;
    if (!call->anchor)
        call->anchor = object;
    else if (call->anchor->context != object->context)
        report_cross_context(call, object, parameter, stored);
    return object;
}

bool array_is_readable(const void *items, size_t count, size_t item_bytes)
{
    uintptr_t begin = (uintptr_t)items, end = capped_sum(begin, capped_product(count, item_bytes));
    struct thread *thread = current_thread;
    if (!items || !count)
        return false;
    if (begin >= thread->readable_low && end <= thread->readable_high)
        return true;
    /* A try is a system call, and wait lists on the heap come back to the same pages. */
    uintptr_t page_end = (begin | (PAGE_BYTES - 1)) + 1;
    uintptr_t *tried = &thread->array_page_ends[hash_word(page_end) % THREAD_ARRAY_PAGES];
    if (page_end && *tried == page_end && end <= page_end)
        return true;
    if (!system_can_read(items, end - begin))
        return false;
    *tried = page_end;
    return true;
}

void on_use_each(struct call *call, const struct object_type *type, const void *handles, size_t count,
                 const char *parameter)
{
    if (!array_is_readable(handles, count, sizeof handles))
        return;
    for (size_t i = 0; i < count; i++)
        on_use(call, type, ((const void *const *)handles)[i], parameter);
}

void on_retain(struct call *call, const struct object_type *type, const void *handle, const char *parameter)
{
    struct object *object = object_find(call->thread, type, handle);
    if (object && (likely(LOAD(object->references)) || check_unreferenced_use(call, object, parameter, NOWHERE)))
        object_retain(object, call_brief_place(call));
}

static bool is_released_too_late(const struct object *object)
{
    if (!object->type->may_end_after_context)
        return is_orphan(object);
    return object->parent && object->parent != object->context && !LOAD(object->parent->references);
}

void on_release(struct call *call, const struct object_type *type, const void *handle, const char *parameter)
{
    struct object *object = object_find(call->thread, type, handle);
    if (unlikely(!object))
        return;
    uint32_t references = LOAD(object->references);
    if (unlikely(type->api->children_need_parent) && references && is_released_too_late(object))
        report_orphan_use(call, object, parameter);
    if (unlikely(locks_of(call->thread)->count) && references)
        callback_locks_release(call, object);
    struct place place = references == 1 ? call_place(call) : call_brief_place(call);
    if (unlikely(!object_release(object, place, call->thread->number)))
        report_double_release(call, object);
}

void on_end_of_use(struct call *call, struct object *object, const char *how)
{
    struct domain *domain = domain_of(object);
    if (!domain || (!LOAD(domain->backlog.commands.count) && !LOAD(object->dependents)))
        return;
    domain_lock(domain);
    check_unused(call, object, how, true);
    domain_unlock(domain);
}

bool on_reveal(struct call *call, const struct object_type *type, const void *handle)
{
    struct object *object = object_find(call->thread, type, handle);
    bool was_dead = object && LOAD(object->dead);
    if (was_dead)
        object_forget(object);
    return was_dead;
}
