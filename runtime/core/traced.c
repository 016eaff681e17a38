/* Nothing in this file calls into it, so no compiler can bypass the PLT. */
#include "runtime/core/traced.h"

#include "runtime/core/objects.h"

void *xgraph_traced_allocate(xgraph_context *context, size_t bytes)
{
    if (context->allocator.allocate)
        return context->allocator.allocate(context->allocator.user, bytes, MEMORY_ALIGNMENT);
    return context->backend->allocate(context, bytes);
}

void xgraph_traced_free(xgraph_context *context, void *memory)
{
    if (context->allocator.allocate)
        context->allocator.free(context->allocator.user, memory);
    else
        context->backend->free(context, memory);
}

xgraph_status xgraph_traced_submit(xgraph_queue *queue, const struct xgraph_command *command)
{
    return queue->context->backend->submit(queue, command);
}

void xgraph_traced_enter(const struct xgraph_instance *instance)
{
    (void)instance;
}

void xgraph_traced_leave(const struct xgraph_instance *instance)
{
    (void)instance;
}

void xgraph_traced_borrow(const xgraph_desc *desc)
{
    (void)desc;
}

void xgraph_traced_give_back(const xgraph_desc *desc)
{
    (void)desc;
}

void xgraph_traced_lock(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
}

void xgraph_traced_unlock(pthread_mutex_t *lock)
{
    pthread_mutex_unlock(lock);
}
