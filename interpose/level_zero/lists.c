/* Queues, fences and lists: their lives, and executing and waiting for them. */
#include "interpose/level_zero/twins.h"

enum { QUEUE_FLAG_IN_ORDER = 1 << 1, LIST_FLAG_IN_ORDER = 1 << 3 };

void ze_enter_list(struct call *call, struct object *object)
{
    static const struct use_rule rule = {
        USE_ALLOWS_NESTING, "changed",
        "a list is not thread-safe: give each thread its own, or hold a lock around each call."};
    instance_enter_for_call(call, object->handle, object, "", &rule);
    struct ze_list *list = ze_list_of(object);
    int previous = LOAD(list->changed_by);
    if (likely(previous == call->thread->number))
        return;
    STORE(list->changed_by, call->thread->number);
    if (previous && !locks_of(call->thread)->count)
        note_unchecked(call_brief_place(call), NOWHERE,
                       "%s changes a list after another thread did, and holds no lock. Their calls are a fault if they "
                       "can overlap, which is found only in a run where they do",
                       call->function);
}

/* A queue runs whole lists, one after the other. */
static void create_queue(struct call *call, ze_command_queue_handle_t handle, struct object *context,
                         const ze_command_queue_desc_t *desc)
{
    struct object *queue = on_create(call, &ze_queues, handle, context, 0);
    if (!queue)
        return;
    queue_attach(queue, true, false);
    queue->as_queue->starts_in_order = true;
    queue->as_queue->is_synchronous = desc->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
}

static struct ze_list *attach_list(struct object *list)
{
    object_number(list);
    return list->as_other = arena_alloc(sizeof(struct ze_list));
}

/* A structure that we do not know might order the list, so it counts as in order then. */
static void create_immediate(struct call *call, ze_command_list_handle_t handle, struct object *context,
                             const ze_command_queue_desc_t *desc)
{
    bool in_order = ze_note_unknown_extensions(call, desc->pNext) || desc->flags & QUEUE_FLAG_IN_ORDER;
    struct object *list = on_create(call, &ze_lists, handle, context, 0);
    if (!list)
        return;
    struct queue *queue = attach_list(list)->queue = queue_new(in_order, false);
    queue->starts_in_order = true;
    queue->is_synchronous = desc->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
}

static void create_regular(struct call *call, ze_command_list_handle_t handle, struct object *context,
                           const ze_command_list_desc_t *desc)
{
    bool in_order = ze_note_unknown_extensions(call, desc->pNext) || desc->flags & LIST_FLAG_IN_ORDER;
    struct object *list = on_create(call, &ze_lists, handle, context, 0);
    if (list)
        attach_list(list)->recording = recording_new(list, in_order);
}

static void clone_list(struct call *call, ze_command_list_handle_t handle, struct object *original)
{
    struct recording *recording = ze_list_of(original)->recording;
    struct object *list = on_create(call, &ze_lists, handle, original ? original->parent : NULL, 0);
    if (!list || !recording)
        return;
    attach_list(list)->recording = recording_new(list, recording->in_order);
    on_recording_copied(ze_list_of(list)->recording, recording);
}

void ze_list_died(struct object *object)
{
    struct ze_list *list = object->as_other;
    if (!list)
        return;
    object->as_other = NULL;
    queue_drop(list->queue);
    recording_free(list->recording);
    arena_free(list, sizeof *list);
}

/* What goes through a list or queue that we do not know may be what orders two commands that we do know. */
static void check_followed(struct call *call, const void *handle)
{
    if (unlikely(!call->command) && !call->refusal && handle)
        on_order_lost(call, NULL, "was given a list or queue whose creation xpusan did not see", false);
}

struct object *ze_begin_append(struct call *call, ze_command_list_handle_t handle)
{
    struct object *object = on_use(call, &ze_lists, handle, "hCommandList");
    const struct ze_list *list = ze_list_of(object);
    if (list->queue)
        on_command(call, object, list->queue);
    else
        on_record(call, list->recording);
    check_followed(call, handle);
    return object;
}

static void begin_on_immediate(struct call *call, ze_command_list_handle_t handle)
{
    struct object *object = on_use(call, &ze_lists, handle, "hCommandList");
    if (ze_list_of(object)->queue)
        on_command(call, object, ze_list_of(object)->queue);
}

static void execute(struct call *call, const ze_command_list_handle_t *lists, uint32_t count)
{
    if (!array_is_readable(lists, count, sizeof(void *)))
        return;
    for (uint32_t i = 0; i < count; i++) {
        struct object *list = on_use(call, &ze_lists, lists[i], "phCommandLists");
        if (!list && !call->refusal && lists[i])
            on_order_lost(call, NULL, "was given a list whose creation xpusan did not see", false);
        if (unlikely(kind_is_enabled(KIND_API_ERROR)) && ze_list_of(list)->recording)
            check_not_executing(call, list);
        if (!call->command || !call->command->is_recorded)
            on_replay(call, ze_list_of(list)->recording, ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
        else
            on_order_lost(call, call->anchor, "records lists into a regular list", true);
    }
}

static void create_fence(struct call *call, ze_fence_handle_t handle, struct object *queue, const ze_fence_desc_t *desc)
{
    struct object *fence = on_create_event(call, &ze_fences, handle, queue);
    if (desc->flags & ZE_FENCE_FLAG_SIGNALED)
        on_host_signal(fence, false);
}

#define ON_LIST SUBJECT(ze_lists, hCommandList)
#define LOSES_ORDER(why) BEFORE_CALL(on_order_lost(&call, scratch.subject, why, true))
#define WAITS_FOR_ALL(timeout) COMMAND_HAS(blocks, true), COMMAND_HAS(waits_for_queue, true), WITHIN(timeout)
#define EXECUTES                                                             \
    COMMAND_HAS(waits_for_queue, true), COMMAND_HAS(holds_back_queue, true), \
        BEFORE_CALL(execute(&call, phCommandLists, numCommandLists))
#define CHANGES_LAUNCHES \
    ON_LIST, HAS_LIST_TO_ITSELF, ON_SUCCESS(on_recording_edited(&call, ze_list_of(scratch.subject)->recording))
#define CHANGES_EVENTS                                                                    \
    ON_LIST, HAS_LIST_TO_ITSELF, LOSES_ORDER("changes the events of a recorded command"), \
        ON_SUCCESS(on_recording_events_replaced(ze_list_of(scratch.subject)->recording))
#define CAPTURES_A_GRAPH ON_LIST, LOSES_ORDER("makes a graph, which xpusan does not follow")

/* clang-format off */
#define QUEUE (ze_command_queue_handle_t) hCommandQueue
#define LISTS (uint32_t) numCommandLists, (ze_command_list_handle_t *) phCommandLists
#define QUEUE_QUERY(name) ZE_CALL(NEWER, name, (QUEUE, (void *) answer), USES(ze_queues, hCommandQueue))
#define LIST_QUERY(name) ZE_CALL(NEWER, name, (LIST, (void *) answer), ON_LIST)

ZE_CALL(EXPORT, zeCommandQueueCreate,
        (CONTEXT, DEVICE, (const ze_command_queue_desc_t *) desc, (ze_command_queue_handle_t *) phCommandQueue),
        IN_CONTEXT, DESCRIBED_BY(desc), ON_SUCCESS(create_queue(&call, *phCommandQueue, scratch.subject, desc)))
ZE_CALL(EXPORT, zeCommandQueueDestroy, ((ze_command_queue_handle_t) hCommandQueue), DESTROYS(ze_queues, hCommandQueue))
ZE_CALL(EXPORT, zeCommandQueueExecuteCommandLists, (QUEUE, LISTS, (ze_fence_handle_t) hFence),
        BEFORE_CALL(on_queue(&call, &ze_queues, hCommandQueue, "hCommandQueue")),
        BEFORE_CALL(check_followed(&call, hCommandQueue)), EXECUTES, SIGNALS(ze_fences, hFence))
ZE_CALL(EXPORT, zeCommandQueueSynchronize, (QUEUE, (uint64_t) timeout),
        BEFORE_CALL(on_queue(&call, &ze_queues, hCommandQueue, "hCommandQueue")), WAITS_FOR_ALL(timeout))
QUEUE_QUERY(zeCommandQueueGetOrdinal)
QUEUE_QUERY(zeCommandQueueGetIndex)
QUEUE_QUERY(zeCommandQueueGetFlags)
QUEUE_QUERY(zeCommandQueueGetMode)
QUEUE_QUERY(zeCommandQueueGetPriority)
ZE_NEEDS_NO_CHECK(zeCommandQueueSetPriorityExt);

ZE_CALL(EXPORT, zeFenceCreate, (QUEUE, (const ze_fence_desc_t *) desc, (ze_fence_handle_t *) phFence),
        SUBJECT(ze_queues, hCommandQueue), DESCRIBED_BY(desc),
        ON_SUCCESS(create_fence(&call, *phFence, scratch.subject, desc)))
ZE_CALL(EXPORT, zeFenceDestroy, ((ze_fence_handle_t) hFence), DESTROYS(ze_fences, hFence))

ZE_CALL(EXPORT, zeCommandListCreate,
        (CONTEXT, DEVICE, (const ze_command_list_desc_t *) desc, (ze_command_list_handle_t *) phCommandList),
        IN_CONTEXT, ON_SUCCESS(create_regular(&call, *phCommandList, scratch.subject, desc)))
ZE_CALL(EXPORT, zeCommandListCreateImmediate,
        (CONTEXT, DEVICE, (const ze_command_queue_desc_t *) altdesc, (ze_command_list_handle_t *) phCommandList),
        IN_CONTEXT, ON_SUCCESS(create_immediate(&call, *phCommandList, scratch.subject, altdesc)))
ZE_CALL(NEWER, zeCommandListCreateCloneExp, (LIST, (ze_command_list_handle_t *) phClonedCommandList),
        ON_LIST, ON_SUCCESS(clone_list(&call, *phClonedCommandList, scratch.subject)))
ZE_CALL(EXPORT, zeCommandListDestroy, ((ze_command_list_handle_t) hCommandList), DESTROYS(ze_lists, hCommandList))
ZE_CALL(EXPORT, zeCommandListClose, ((ze_command_list_handle_t) hCommandList), ON_LIST, HAS_LIST_TO_ITSELF)
ZE_CALL(EXPORT, zeCommandListReset, ((ze_command_list_handle_t) hCommandList),
        ON_LIST, HAS_LIST_TO_ITSELF, BEFORE_CALL(on_end_of_use(&call, scratch.subject, "reset")),
        ON_SUCCESS(recording_clear(ze_list_of(scratch.subject)->recording)))
ZE_CALL(NEWER, zeCommandListHostSynchronize, (LIST, (uint64_t) timeout),
        BEFORE_CALL(begin_on_immediate(&call, hCommandList)), WAITS_FOR_ALL(timeout))

#define RUNS_LISTS APPENDS_FROM_ANY_THREAD, EXECUTES, EVENTS
ZE_CALL(NEWER, zeCommandListImmediateAppendCommandListsExp, (LIST, LISTS, EVENT_PARAMETERS), RUNS_LISTS)
ZE_CALL(NEWER, zeCommandListImmediateAppendCommandListsWithParameters,
        (LIST, LISTS, (const void *) pNext, EVENT_PARAMETERS), RUNS_LISTS, EXTENDED_BY(pNext))

LIST_QUERY(zeCommandListGetDeviceHandle)
LIST_QUERY(zeCommandListGetContextHandle)
LIST_QUERY(zeCommandListGetOrdinal)
LIST_QUERY(zeCommandListGetFlags)
LIST_QUERY(zeCommandListIsImmediate)
LIST_QUERY(zeCommandListIsMutableExp)
LIST_QUERY(zeCommandListImmediateGetIndex)
LIST_QUERY(zeCommandListImmediateGetFlags)
LIST_QUERY(zeCommandListImmediateGetMode)
LIST_QUERY(zeCommandListImmediateGetPriority)

ZE_CALL(NEWER, zeCommandListGetNextCommandIdExp, (LIST, (const void *) desc, (uint64_t *) pCommandId), ON_LIST,
        ON_SUCCESS(ze_stop_twins()))
ZE_CALL(NEWER, zeCommandListGetNextCommandIdWithKernelsExp,
        (LIST, (const void *) desc, (uint32_t) numKernels, (ze_kernel_handle_t *) phKernels, (uint64_t *) pCommandId),
        ON_LIST, USES_EACH(ze_kernels, phKernels, numKernels), ON_SUCCESS(ze_stop_twins()))
ZE_CALL(NEWER, zeCommandListUpdateMutableCommandsExp, (LIST, (const void *) desc), CHANGES_LAUNCHES)
ZE_CALL(NEWER, zeCommandListUpdateMutableCommandKernelsExp,
        (LIST, (uint32_t) numKernels, (uint64_t *) pCommandId, (ze_kernel_handle_t *) phKernels),
        CHANGES_LAUNCHES, USES_EACH(ze_kernels, phKernels, numKernels))
ZE_CALL(NEWER, zeCommandListUpdateMutableCommandSignalEventExp,
        (LIST, (uint64_t) commandId, (ze_event_handle_t) hSignalEvent), CHANGES_EVENTS)
ZE_CALL(NEWER, zeCommandListUpdateMutableCommandWaitEventsExp,
        (LIST, (uint64_t) commandId, (uint32_t) numWaitEvents, (ze_event_handle_t *) phWaitEvents), CHANGES_EVENTS)

ZE_CALL(NEWER, zeCommandListBeginGraphCaptureExt, (LIST, (const void *) pNext), CAPTURES_A_GRAPH)
ZE_CALL(NEWER, zeCommandListBeginCaptureIntoGraphExt, (LIST, (void *) hGraph, (const void *) pNext), CAPTURES_A_GRAPH)
ZE_CALL(BY_ADDRESS, zeCommandListBeginGraphCaptureExp, (LIST, (void *) pNext), CAPTURES_A_GRAPH)
ZE_CALL(BY_ADDRESS, zeCommandListBeginCaptureIntoGraphExp, (LIST, (void *) hGraph, (void *) pNext), CAPTURES_A_GRAPH)

/* No graph has commands before one of those calls. Intel's driver has the earlier names too. */
#define UNDER_BOTH_NAMES(name) ZE_NEEDS_NO_CHECK(name##Ext); ZE_NEEDS_NO_CHECK(name##Exp)
UNDER_BOTH_NAMES(zeCommandListIsGraphCaptureEnabled);
UNDER_BOTH_NAMES(zeCommandListEndGraphCapture);
UNDER_BOTH_NAMES(zeCommandListGetGraph);
UNDER_BOTH_NAMES(zeCommandListAppendGraph);
UNDER_BOTH_NAMES(zeGraphCreate);
ZE_NEEDS_NO_CHECK(zeGraphGetPrimaryCommandListExt);
UNDER_BOTH_NAMES(zeGraphSetDestructionCallback);
ZE_NEEDS_NO_CHECK(zeGraphInstantiateExt);
UNDER_BOTH_NAMES(zeGraphIsEmpty);
UNDER_BOTH_NAMES(zeGraphDumpContents);
UNDER_BOTH_NAMES(zeGraphDestroy);
ZE_NEEDS_NO_CHECK(zeGraphGetIdExt);
ZE_NEEDS_NO_CHECK(zeGraphPauseCaptureExt);
ZE_NEEDS_NO_CHECK(zeGraphResumeCaptureExt);
ZE_NEEDS_NO_CHECK(zeExecutableGraphGetSourceGraphExt);
UNDER_BOTH_NAMES(zeExecutableGraphDestroy);
ZE_NEEDS_NO_CHECK(zeCommandListInstantiateGraphExp);
/* clang-format on */
