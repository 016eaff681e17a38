/* Recordings and host tasks. A recording gives the results of its commands in order, so it counts as in order. */
#include "interpose/xgraph/adapter.h"

static struct recording *capture_of(const struct object *queue)
{
    return queue ? queue->as_queue->capture : NULL;
}

static void begin(struct object *queue)
{
    if (queue && (queue->as_queue->capture = recording_new(queue, true)))
        queue->as_queue->capture->stored_as = "a recorded tensor's memory";
}

static struct recording *end(struct object *queue)
{
    struct recording *recording = capture_of(queue);
    if (recording)
        queue->as_queue->capture = NULL;
    return recording;
}

void xg_abandon_recording(struct object *queue)
{
    recording_free(end(queue));
}

/* `argument` tells it from the host's side of a copy, which a rebinding leaves alone. */
static struct touch touch_of(struct call *call, const xgraph_tensor *handle, enum access_mode mode, const char *name)
{
    const struct object *tensor = live_object(call, &xg_tensors, handle);
    if (!tensor)
        return (struct touch){0};
    const struct xg_tensor_data *data = tensor->as_other;
    const struct object *memory = object_recall(data->memory);
    struct object *block = xg_is_on_cpu(tensor) ? allocation_find(call->thread, data->pointer, false) : NULL;
    if (block && block->context != tensor->context)
        storage_share(memory_storage(block));
    return (struct touch){region_linear((uintptr_t)data->pointer, xg_tensor_bytes(call, handle)),
                          memory ? (uintptr_t)memory->handle : 0,
                          data->memory,
                          name,
                          .argument = 1,
                          .mode = mode};
}

static void record_each(struct call *call, xgraph_tensor *const *tensors, size_t count, enum access_mode mode,
                        const char *name)
{
    for (size_t i = 0; i < count; i++) {
        struct touch touch = touch_of(call, tensors[i], mode, name);
        if (!region_is_empty(&touch.region))
            *draft_add_touch(call->command, NULL) = touch;
    }
}

void xg_record(struct call *call, struct object *queue, xgraph_tensor *const *read, size_t read_count,
               xgraph_tensor *const *written, size_t written_count, const void *host, size_t bytes)
{
    if (!capture_of(queue))
        return;
    on_record(call, capture_of(queue));
    record_each(call, read, read_count, ACCESS_READS, host ? "tensor" : "an input");
    record_each(call, written, written_count, ACCESS_WRITES, host ? "tensor" : "an output");
    if (xg_is_on_cpu(queue))
        on_pointer_access(call, host, region_linear(0, bytes), read ? ACCESS_WRITES : ACCESS_READS, POINTER_HOST,
                          read ? "destination" : "source");
    on_recorded(call, capture_of(queue), 0, NULL, 0);
}

/* A task runs inside the replay's call, and may tell the program of all that came before it. */
static void record_task(struct recording *recording)
{
    if (recording)
        recording->run_by_call = recording->items.count;
}

static void rebind(struct call *call, const struct object *recording, const xgraph_tensor *from,
                   const xgraph_tensor *to)
{
    struct touch old = touch_of(call, from, ACCESS_KEEPS, NULL), new = touch_of(call, to, ACCESS_KEEPS, NULL);
    if (recording && recording->as_other)
        recording_replace_memory(recording->as_other, &old, &new);
}

/* A recording that may still be running waits for its queue, which it keeps alive. */
static void settle(struct call *call, const struct object *recording)
{
    if (!recording || !recording->as_other)
        return;
    xg_outer.kept = recording->parent->handle;
    if (recording_end(recording->as_other))
        xg_wait_first(call, recording->parent);
}

static void replay(struct call *call, struct object *queue, const struct object *recording)
{
    if (!queue || !recording || recording->parent != queue)
        return;
    settle(call, recording);
    if (!xg_is_on_cpu(queue)) {
        on_recording_use(call, recording->as_other, XGRAPH_INVALID_ARGUMENT);
        return;
    }
    on_command(call, queue, queue->as_queue);
    on_replay(call, recording->as_other, XGRAPH_INVALID_ARGUMENT);
}

/* clang-format off */
XG_CALL(xgraph_queue_host_task, ((xgraph_queue *) queue, (const xgraph_host_task *) task),
        QUEUE(queue), ON_SUCCESS(record_task(capture_of(scratch.subject))))
XG_CALL(xgraph_queue_begin_recording, ((xgraph_queue *) queue), QUEUE(queue), ON_SUCCESS(begin(scratch.subject)))
XG_CALL(xgraph_queue_end_recording, ((xgraph_queue *) queue, (xgraph_recording **) recording),
        QUEUE(queue), ON_SUCCESS(on_create(&call, &xg_recordings, *recording, scratch.subject, 0)->as_other = end(scratch.subject)),
        ON_FAILURE(recording ? xg_abandon_recording(scratch.subject) : (void)0))
XG_VOID(xgraph_recording_destroy, ((xgraph_recording *) recording),
        BEFORE_CALL(settle(&call, OBJECT(xg_recordings, recording))), RELEASES(xg_recordings, recording))
XG_CALL(xgraph_queue_replay, ((xgraph_queue *) queue, (xgraph_recording *) recording),
        QUEUE(queue), BEFORE_CALL(replay(&call, scratch.subject, xg_use(&call, &xg_recordings, recording, "recording"))))
XG_CALL(xgraph_recording_rebind, ((xgraph_recording *) recording, (const xgraph_tensor *) from, (xgraph_tensor *) to),
        SUBJECT(xg_recordings, recording), TAKES(xg_tensors, from), BEFORE_CALL(xg_use_tensor(&call, to, "to")),
        ON_SUCCESS(rebind(&call, scratch.subject, from, to)))
XG_CALL(xgraph_recording_write_dot, ((xgraph_recording *) recording, (const char *) path),
        TAKES(xg_recordings, recording))
/* clang-format on */
