#include "runtime/core/objects.h"
#include "runtime/recording/recording.h"

#include <stdlib.h>

void queue_release(xgraph_queue *queue)
{
    if (--queue->references)
        return;
    if (queue->state)
        queue->context->backend->close_queue(queue);
    context_release(queue->context);
    free(queue);
}

xgraph_status xgraph_queue_create(xgraph_context *context, unsigned flags, xgraph_queue **queue)
{
    REQUIRE_NOT_NULL(context && queue);
    REQUIRE_ARGUMENT(!(flags & ~(XGRAPH_QUEUE_PROFILE | XGRAPH_QUEUE_IMMEDIATE_LISTS)),
                     "the queue flags %#x are not valid", flags);
    xgraph_queue *made = malloc(sizeof *made);
    REQUIRE_MEMORY(made);
    *made = (xgraph_queue){.context = context_retain(context), .flags = flags, .references = 1};
    xgraph_status status = context->backend->open_queue ? context->backend->open_queue(made) : XGRAPH_OK;
    if (status)
        queue_release(made);
    else
        *queue = made;
    return status;
}

void xgraph_queue_destroy(xgraph_queue *queue)
{
    if (!queue)
        return;
    if (queue->recording)
        recording_free(queue->recording);
    queue->recording = NULL;
    xgraph_queue_wait(queue);
    queue_release(queue);
}

xgraph_status queue_check_outside_task(const xgraph_queue *queue)
{
    REQUIRE_ARGUMENT(!queue->in_task, "a host task cannot use the queue that runs it");
    return XGRAPH_OK;
}

xgraph_status queue_submit(xgraph_queue *queue, const struct xgraph_command *command)
{
    return queue->recording ? recording_add(queue->recording, command) : xgraph_traced_submit(queue, command);
}

xgraph_status xgraph_queue_wait(xgraph_queue *queue)
{
    REQUIRE_NOT_NULL(queue);
    TRY(queue_check_outside_task(queue));
    REQUIRE_ARGUMENT(!queue->recording, "a queue cannot wait while it is recording: end the recording and replay it");
    const struct backend *backend = queue->context->backend;
    xgraph_status status = backend->wait ? backend->wait(queue) : XGRAPH_OK;
    status = latest_failure(status, recordings_settle(queue));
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
    TRY(queue_check_outside_task(queue));
    TRY(tensor_access(tensor, queue, to_tensor, &accesses[to_tensor]));
    REQUIRE_ARGUMENT(bytes == accesses[to_tensor].bytes, "%s has %zu bytes, not %zu", desc_text(tensor->desc).text,
                     accesses[to_tensor].bytes, bytes);
    accesses[!to_tensor] = (struct xgraph_access){(void *)host, bytes, !to_tensor};
    return bytes ? queue_submit(queue, &(struct xgraph_command){kind, accesses, 2, NULL}) : XGRAPH_OK;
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
