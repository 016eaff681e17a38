/* Recordings and host tasks. A recording remembers which memory its tensors had, as it holds no reference to that. */
#include "interpose/xgraph/adapter.h"

struct xg_recorded {
    struct link link; /* while the recording is being made */
    const xgraph_queue *queue;
    uint32_t count, capacity;
    struct recorded_memory {
        struct object_ref memory;
        struct place place;
    } * items;
};

static FORK_RESET struct {
    struct lock lock;
    struct list list;
} under_way;

static void begin(const xgraph_queue *queue)
{
    struct xg_recorded *recorded = arena_alloc(sizeof *recorded);
    recorded->queue = queue;
    lock_take(&under_way.lock);
    list_append(&under_way.list, &recorded->link);
    lock_drop(&under_way.lock);
}

static struct xg_recorded *find(const xgraph_queue *queue, bool ends)
{
    struct xg_recorded *found = NULL;
    if (!LOAD(under_way.list.first))
        return NULL;
    lock_take(&under_way.lock);
    LIST_EACH (struct xg_recorded, recorded, under_way.list, link)
        if (recorded->queue == queue)
            found = recorded;
    if (found && ends)
        list_remove(&under_way.list, &found->link);
    lock_drop(&under_way.lock);
    return found;
}

static void discard(struct xg_recorded *recorded)
{
    if (!recorded)
        return;
    arena_free(recorded->items, recorded->capacity * sizeof *recorded->items);
    arena_free(recorded, sizeof *recorded);
}

static struct object_ref memory_of(struct call *call, const xgraph_tensor *handle)
{
    const struct object *tensor = live_object(call, &xg_tensors, handle);
    return tensor && tensor->as_other ? ((const struct xg_tensor_data *)tensor->as_other)->memory : object_ref(NULL);
}

static void add(struct call *call, struct xg_recorded *recorded, struct object_ref memory)
{
    if (!memory.object)
        return;
    recorded->items = arena_grow(recorded->items, sizeof *recorded->items, recorded->count, &recorded->capacity);
    recorded->items[recorded->count++] = (struct recorded_memory){memory, call_place(call)};
}

void xg_record_tensors(struct call *call, const xgraph_queue *queue, const xgraph_tensor *const *tensors, size_t count)
{
    struct xg_recorded *recorded = find(queue, false);
    for (size_t i = 0; recorded && i < count; i++)
        add(call, recorded, memory_of(call, tensors[i]));
}

void xg_abandon_recording(const xgraph_queue *queue)
{
    discard(find(queue, true));
}

void xg_recording_died(struct object *recording)
{
    discard(recording->as_other);
    recording->as_other = NULL;
}

static void end(struct call *call, struct object *queue, const xgraph_queue *handle, const xgraph_recording *recording)
{
    on_create(call, &xg_recordings, recording, queue, 0)->as_other = find(handle, true);
}

/* Other tensors may have been in the same allocation. They go unchecked from now on. */
static void rebind(struct call *call, const struct object *recording, const xgraph_tensor *from,
                   const xgraph_tensor *to)
{
    struct xg_recorded *recorded = recording ? recording->as_other : NULL;
    if (!recorded)
        return;
    const struct object *replaced = memory_of(call, from).object;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < recorded->count; i++)
        if (recorded->items[i].memory.object != replaced)
            recorded->items[kept++] = recorded->items[i];
    recorded->count = kept;
    add(call, recorded, memory_of(call, to));
}

static void replay(struct call *call, struct object *queue, const struct object *recording)
{
    const struct xg_recorded *recorded = recording ? recording->as_other : NULL;
    for (uint32_t i = 0; recorded && i < recorded->count; i++) {
        struct object *memory = object_recall(recorded->items[i].memory);
        if (memory && !LOAD(memory->references))
            on_use_object(call, memory, "a recorded tensor's memory", recorded->items[i].place);
    }
    if (xg_is_on_cpu(queue)) {
        on_command(call, queue, queue->as_queue);
        call->command->touches_any_memory = true;
    }
}

/* The library may wait for the queue, which the recording keeps alive. */
static void keep_queue(const struct object *recording)
{
    if (recording && recording->parent)
        xg_outer.kept = recording->parent->handle;
}

/* clang-format off */
XG_CALL(xgraph_queue_host_task, ((xgraph_queue *) queue, (const xgraph_host_task *) task), QUEUE(queue))
XG_CALL(xgraph_queue_begin_recording, ((xgraph_queue *) queue), QUEUE(queue), ON_SUCCESS(begin(queue)))
XG_CALL(xgraph_queue_end_recording, ((xgraph_queue *) queue, (xgraph_recording **) recording),
        QUEUE(queue), ON_SUCCESS(end(&call, scratch.subject, queue, *recording)),
        ON_FAILURE(recording ? xg_abandon_recording(queue) : (void)0))
XG_VOID(xgraph_recording_destroy, ((xgraph_recording *) recording),
        BEFORE_CALL(keep_queue(OBJECT(xg_recordings, recording))), RELEASES(xg_recordings, recording))
XG_CALL(xgraph_queue_replay, ((xgraph_queue *) queue, (xgraph_recording *) recording),
        QUEUE(queue), BEFORE_CALL(replay(&call, scratch.subject, xg_use(&call, &xg_recordings, recording, "recording"))))
XG_CALL(xgraph_recording_rebind, ((xgraph_recording *) recording, (const xgraph_tensor *) from, (xgraph_tensor *) to),
        SUBJECT(xg_recordings, recording), TAKES(xg_tensors, from), BEFORE_CALL(xg_use_tensor(&call, to, "to")),
        ON_SUCCESS(rebind(&call, scratch.subject, from, to)))
XG_CALL(xgraph_recording_write_dot, ((xgraph_recording *) recording, (const char *) path),
        TAKES(xg_recordings, recording))
/* clang-format on */
