/* A stream is one immediate list, or a queue with regular lists that it fills, executes and reuses. A barrier follows
 * each command, since a list keeps no order by itself. A marker is an event, and a batch a closed regular list. */
#include "runtime/base/clock.h"
#include "runtime/level_zero/level_zero.h"

#include <stdlib.h>

enum { MAX_LISTS = 64 };

struct marker {
    ze_event_pool_handle_t pool;
    ze_event_handle_t event;
};

struct stream {
    const struct level_zero_device *device;
    ze_command_queue_handle_t queue; /* NULL if lists[0] is immediate */
    ze_command_list_handle_t lists[MAX_LISTS];
    int executed;  /* lists, since the last finish; the next one is being filled */
    bool filling;  /* it has commands */
    bool is_busy;  /* there has been a command since the last finish */
    void *reached; /* the marker by which an immediate list is waited for */
};

static ze_command_queue_desc_t queue_desc(const struct level_zero_device *device)
{
    return (ze_command_queue_desc_t){.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .ordinal = device->queue_group,
                                     .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
}

static xgraph_status create_list(const struct level_zero_device *device, ze_command_list_handle_t *list)
{
    ze_command_list_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                   .commandQueueGroupOrdinal = device->queue_group};
    return ZE_CALL(zeCommandListCreate, device->context, device->handle, &desc, list);
}

static xgraph_status open_stream(void *device, unsigned flags, void **stream)
{
    struct stream *made = *stream = calloc(1, sizeof *made);
    REQUIRE_MEMORY(made);
    made->device = device;
    ze_command_queue_desc_t desc = queue_desc(device);
    if (flags & XGRAPH_QUEUE_IMMEDIATE_LISTS)
        return ZE_CALL(zeCommandListCreateImmediate, made->device->context, made->device->handle, &desc, made->lists);
    return ZE_CALL(zeCommandQueueCreate, made->device->context, made->device->handle, &desc, &made->queue);
}

static void destroy_marker(void *marker)
{
    struct marker *own = marker;
    if (own->event)
        ze.zeEventDestroy(own->event);
    if (own->pool)
        ze.zeEventPoolDestroy(own->pool);
    free(own);
}

static void close_stream(void *stream)
{
    struct stream *own = stream;
    for (int i = 0; i < MAX_LISTS && own->lists[i]; i++)
        ze.zeCommandListDestroy(own->lists[i]);
    if (own->queue)
        ze.zeCommandQueueDestroy(own->queue);
    if (own->reached)
        destroy_marker(own->reached);
    free(own);
}

static xgraph_status flush(void *stream)
{
    struct stream *own = stream;
    if (!own->queue || !own->filling)
        return XGRAPH_OK;
    ze_command_list_handle_t *list = &own->lists[own->executed++];
    own->filling = false;
    TRY(ZE_CALL(zeCommandListClose, *list));
    return ZE_CALL(zeCommandQueueExecuteCommandLists, own->queue, 1, list, NULL);
}

static xgraph_status finish_queue(struct stream *stream)
{
    xgraph_status status = flush(stream);
    TRY(ZE_CALL(zeCommandQueueSynchronize, stream->queue, UINT64_MAX));
    for (; stream->executed; stream->executed--)
        TRY(ZE_CALL(zeCommandListReset, stream->lists[stream->executed - 1]));
    return status;
}

static xgraph_status list_to_fill(struct stream *stream, ze_command_list_handle_t *list)
{
    if (stream->executed == MAX_LISTS)
        TRY(finish_queue(stream));
    if (!stream->lists[stream->executed])
        TRY(create_list(stream->device, &stream->lists[stream->executed]));
    *list = stream->lists[stream->executed];
    stream->filling = stream->is_busy = true;
    return XGRAPH_OK;
}

static xgraph_status create_marker(const struct level_zero_device *device, struct marker *marker)
{
    ze_event_pool_desc_t pool = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE, .count = 1};
    ze_event_desc_t event = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .signal = ZE_EVENT_SCOPE_FLAG_HOST, .wait = ZE_EVENT_SCOPE_FLAG_HOST};
    if (!marker->pool)
        TRY(ZE_CALL(zeEventPoolCreate, device->context, &pool, 1, &(ze_device_handle_t){device->handle},
                    &marker->pool));
    return ZE_CALL(zeEventCreate, marker->pool, &event, &marker->event);
}

static xgraph_status signal_marker(void *stream, void **marker)
{
    struct stream *own = stream;
    struct marker *point = *marker = *marker ? *marker : calloc(1, sizeof *point);
    REQUIRE_MEMORY(point);
    TRY(point->event ? ZE_CALL(zeEventHostReset, point->event) : create_marker(own->device, point));
    ze_command_list_handle_t list;
    TRY(list_to_fill(own, &list));
    TRY(ZE_CALL(zeCommandListAppendBarrier, list, point->event, 0, NULL));
    return flush(own);
}

static xgraph_status await_marker(void *stream, void *marker)
{
    ze_command_list_handle_t list;
    TRY(list_to_fill(stream, &list));
    TRY(ZE_CALL(zeCommandListAppendWaitOnEvents, list, 1, &((struct marker *)marker)->event));
    return ZE_CALL(zeCommandListAppendBarrier, list, NULL, 0, NULL);
}

static xgraph_status finish(void *stream)
{
    struct stream *own = stream;
    if (!own->is_busy)
        return XGRAPH_OK;
    if (own->queue) {
        TRY(finish_queue(own));
    } else {
        TRY(signal_marker(own, &own->reached));
        TRY(ZE_CALL(zeEventHostSynchronize, ((struct marker *)own->reached)->event, UINT64_MAX));
    }
    own->is_busy = false;
    return XGRAPH_OK;
}

static xgraph_status append_launch(ze_command_list_handle_t list, const struct launch *launch)
{
    ze_group_count_t groups = {launch->groups, 1, 1};
    TRY(ZE_CALL(zeCommandListAppendLaunchKernel, list, launch->kernel, &groups, NULL, 0, NULL));
    return ZE_CALL(zeCommandListAppendBarrier, list, NULL, 0, NULL);
}

/* A time includes the submission and the wait. */
static xgraph_status launch_kernel(void *stream, const struct launch *launch, uint64_t *nanoseconds)
{
    ze_command_list_handle_t list;
    if (nanoseconds)
        TRY(finish(stream));
    uint64_t start = nanoseconds ? clock_nanoseconds() : 0;
    TRY(list_to_fill(stream, &list));
    TRY(append_launch(list, launch));
    if (nanoseconds) {
        TRY(finish(stream));
        *nanoseconds = clock_nanoseconds() - start;
    }
    return XGRAPH_OK;
}

static xgraph_status copy(void *stream, void *destination, const void *source, size_t bytes)
{
    ze_command_list_handle_t list;
    TRY(list_to_fill(stream, &list));
    TRY(ZE_CALL(zeCommandListAppendMemoryCopy, list, destination, source, bytes, NULL, 0, NULL));
    return ZE_CALL(zeCommandListAppendBarrier, list, NULL, 0, NULL);
}

static xgraph_status record_batch(void *stream, const struct launch *launches, int count, void **batch)
{
    const struct stream *own = stream;
    ze_command_list_handle_t list;
    if (!own->queue)
        return XGRAPH_OK;
    TRY(create_list(own->device, &list));
    *batch = list;
    for (int i = 0; i < count; i++)
        TRY(append_launch(list, &launches[i]));
    return ZE_CALL(zeCommandListClose, list);
}

static xgraph_status run_batch(void *stream, void *batch)
{
    struct stream *own = stream;
    TRY(flush(own));
    own->is_busy = true;
    return ZE_CALL(zeCommandQueueExecuteCommandLists, own->queue, 1, &(ze_command_list_handle_t){batch}, NULL);
}

static void destroy_batch(void *batch)
{
    ze.zeCommandListDestroy(batch);
}

const struct driver level_zero_driver = {
    .takes_spirv = true,
    .count_devices = level_zero_count_devices,
    .describe = level_zero_describe,
    .open = level_zero_open,
    .close = level_zero_close,
    .allocate = level_zero_allocate,
    .free = level_zero_free,
    .write = level_zero_write,
    .build_module = level_zero_build_module,
    .export_module = level_zero_export_module,
    .destroy_module = level_zero_destroy_module,
    .create_kernel = level_zero_create_kernel,
    .destroy_kernel = level_zero_destroy_kernel,
    .set_arguments = level_zero_set_arguments,
    .open_stream = open_stream,
    .close_stream = close_stream,
    .launch = launch_kernel,
    .copy = copy,
    .flush = flush,
    .finish = finish,
    .signal = signal_marker,
    .await = await_marker,
    .destroy_marker = destroy_marker,
    .record_batch = record_batch,
    .run_batch = run_batch,
    .destroy_batch = destroy_batch,
};
