/* A short cut for the usual launch: it waits for no event, its arguments are numbers and live memory of the device, and
 * the backlog is open for its queue. It needs no draft. See events.h. */
#ifndef TRACER_EVENTS_LAUNCHES_H
#define TRACER_EVENTS_LAUNCHES_H
#include "tracer/model/objects/kernel.h"
#include "tracer/model/order/domain.h"

ALWAYS_INLINE bool argument_needs_no_check(const struct argument *argument, const struct object *context)
{
    const struct object *object = object_recall(argument->object);
    if (!argument->object.object)
        return !argument->is_host_pointer;
    if (unlikely(!object || !LOAD(object->references) || object->context != context))
        return false;
    const struct storage *storage = argument->is_memory ? LOAD(object->as_memory.storage) : NULL;
    return !argument->is_memory || (storage && !storage->is_on_host && !LOAD(storage->wrapped_freed.bits));
}

/* Both objects may be NULL. If it returns true, the call is to be forwarded, and backlog_add_launch follows a success. */
ALWAYS_INLINE bool on_routine_launch(struct routine_launch *launch, struct object *queue, struct object *object)
{
    struct domain *domain = domain_of(queue);
    const struct kernel *kernel = object ? object->as_kernel : NULL;
    if (!domain || LOAD(domain->backlog.queue) != queue->as_queue || !kernel || object->context != queue->context ||
        unlikely(LOAD(kernel->doubts) | kernel->is_shared | LOAD(kernel->reaches_plain_memory) |
                 kernel->indirect.count))
        return false;
    for (uint32_t i = 0; i < kernel->signature->total; i++)
        if (unlikely(!argument_needs_no_check(&kernel->arguments[i], queue->context)))
            return false;
    *launch =
        (struct routine_launch){domain, object_ref(queue), object_ref(object), LOAD(domain->order.last_serial) + 1};
    ADD(domain->kernels.begun, 1);
    return true;
}

#endif
