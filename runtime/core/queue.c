#include "runtime/core/objects.h"

#include <stdlib.h>

static void queue_free(xgraph_queue *queue)
{
    if (queue->state)
        queue->context->backend->close_queue(queue);
    context_release(queue->context);
    free(queue);
}

xgraph_status xgraph_queue_create(xgraph_context *context, unsigned flags, xgraph_queue **queue)
{
    REQUIRE_NOT_NULL(context && queue);
    REQUIRE_ARGUMENT(!(flags & ~XGRAPH_QUEUE_PROFILE), "the queue flags %#x are not valid", flags);
    xgraph_queue *made = malloc(sizeof *made);
    REQUIRE_MEMORY(made);
    *made = (xgraph_queue){.context = context_retain(context), .flags = flags};
    xgraph_status status = context->backend->open_queue ? context->backend->open_queue(made) : XGRAPH_OK;
    if (status)
        queue_free(made);
    else
        *queue = made;
    return status;
}

void xgraph_queue_destroy(xgraph_queue *queue)
{
    if (!queue)
        return;
    xgraph_queue_wait(queue);
    queue_free(queue);
}

xgraph_status xgraph_queue_wait(xgraph_queue *queue)
{
    REQUIRE_NOT_NULL(queue);
    const struct backend *backend = queue->context->backend;
    xgraph_status status = backend->wait ? backend->wait(queue) : XGRAPH_OK;
    while (queue->in_flight) {
        struct xgraph_instance *instance = queue->in_flight;
        xgraph_executable *executable = instance->executable;
        queue->in_flight = instance->next;
        instance_give_back(instance);
        executable_release(executable);
    }
    return status;
}

static xgraph_status copy(xgraph_queue *queue, enum xgraph_command_kind kind, const xgraph_tensor *tensor,
                          const void *host, size_t bytes)
{
    bool to_tensor = kind == XGRAPH_COMMAND_WRITE;
    struct xgraph_access accesses[2];
    TRY(tensor_access(tensor, queue, to_tensor, &accesses[to_tensor]));
    REQUIRE_ARGUMENT(bytes == accesses[to_tensor].bytes, "%s has %zu bytes, not %zu", desc_text(tensor->desc).text,
                     accesses[to_tensor].bytes, bytes);
    accesses[!to_tensor] = (struct xgraph_access){(void *)host, bytes, !to_tensor};
    return bytes ? xgraph_traced_submit(queue, &(struct xgraph_command){kind, accesses, 2, NULL}) : XGRAPH_OK;
}

xgraph_status xgraph_queue_write(xgraph_queue *queue, xgraph_tensor *tensor, const void *source, size_t bytes)
{
    REQUIRE_NOT_NULL(queue && (source || !bytes));
    return copy(queue, XGRAPH_COMMAND_WRITE, tensor, source, bytes);
}

xgraph_status xgraph_queue_read(xgraph_queue *queue, const xgraph_tensor *tensor, void *destination, size_t bytes)
{
    REQUIRE_NOT_NULL(queue && (destination || !bytes));
    return copy(queue, XGRAPH_COMMAND_READ, tensor, destination, bytes);
}
