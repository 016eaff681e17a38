/* Events and their pools, the host's waits on events and fences, and the commands that only order others. */
#include "interpose/level_zero/lists.h"

/* A pool keeps the kind of its events where an event keeps its own. */
static void create_pool(struct call *call, ze_event_pool_handle_t handle, struct object *context, enum event_kind kind)
{
    struct object *pool = on_create(call, &ze_event_pools, handle, context, 0);
    if (pool)
        pool->as_event.kind = kind;
}

static enum event_kind pool_kind(struct call *call, const ze_event_pool_desc_t *desc)
{
    if (ze_note_unknown_extensions(call, desc->pNext) || desc->flags & ZE_EVENT_POOL_FLAG_IPC)
        return EVENT_FOREIGN;
    return ze_find_extension(desc->pNext, ZE_EXTENSION_COUNTER_BASED_POOL) ? EVENT_RENEWING : EVENT_MANUAL;
}

/* The kind is `usual` unless a structure in the chain might tie the event to something outside. */
static void create_event(struct call *call, ze_event_handle_t handle, struct object *parent, enum event_kind usual,
                         const void *desc)
{
    bool is_extended = desc && ze_note_unknown_extensions(call, ((const ze_base_desc_t *)desc)->pNext);
    struct object *event = on_create_event(call, &ze_events, handle, parent);
    if (!event)
        return;
    event->as_event.kind = is_extended ? EVENT_FOREIGN : usual;
    if (event->as_event.kind != EVENT_MANUAL)
        event->as_event.state = EVENT_SIGNALLED;
}

/* A pool's data, with api-error: the latest event at each index. Guarded by the pool's lock. */
struct slots {
    struct map events; /* of struct object_ref */
};

static void take_slot(struct call *call, struct object *pool, uint32_t index, struct object *event)
{
    if (!pool || !event || event->as_event.kind != EVENT_MANUAL || !kind_is_enabled(KIND_API_ERROR))
        return;
    lock_take(&pool->lock);
    if (!pool->as_event.adapter_data)
        pool->as_event.adapter_data = arena_alloc(sizeof(struct slots));
    struct slots *slots = pool->as_event.adapter_data;
    struct object_ref *slot = map_find(&slots->events, index);
    if (!slot)
        map_add(&slots->events, index, slot = arena_alloc(sizeof *slot));
    struct object *holder = object_if_alive(*slot);
    *slot = object_ref(event);
    lock_drop(&pool->lock);
    if (holder && LOAD(holder->references))
        report_shared_slot(call, holder, index);
}

void ze_pool_died(struct object *pool)
{
    struct slots *slots = pool->as_event.adapter_data;
    struct object_ref *slot;
    if (!slots)
        return;
    pool->as_event.adapter_data = NULL;
    MAP_EACH (slot, slots->events)
        arena_free(slot, sizeof *slot);
    map_clear(&slots->events);
    arena_free(slots, sizeof *slots);
}

static void seen_signalled(struct call *call, struct object *event)
{
    if (event && event->as_event.kind != EVENT_FOREIGN && event->context) {
        on_seen_complete(event);
    } else if (event && event->context) {
        note_unchecked(call_place(call), NOWHERE,
                       "%s has seen an event that others may signal: the commands that were pending then were not "
                       "checked against later ones",
                       call->function);
        on_context_idle(event->context);
    } else {
        on_order_lost(call, NULL, "has seen an event or fence whose creation xpusan did not see", false);
    }
}

static void note_scope(struct call *call, const ze_event_desc_t *desc)
{
    if (!((desc->signal | desc->wait) & ZE_EVENT_SCOPE_FLAG_HOST))
        note_unchecked(
            NOWHERE, NOWHERE,
            "%s makes an event whose scope leaves out the host. It counts as ordering commands for everyone: "
            "whether it makes their writes visible went unchecked",
            call->function);
}

static bool is_unsubmitted(struct call *call, const struct object *fence)
{
    if (!fence || LOAD(fence->as_event.state) != EVENT_UNSIGNALLED)
        return false;
    note_unchecked(call_place(call), NOWHERE,
                   "%s waits with no limit for a fence that has not been submitted. Intel's driver returns at once and "
                   "another may hang, so this was not checked for a deadlock",
                   call->function);
    return true;
}

static void need_semaphores(struct call *call, void *const *semaphores, uint32_t count)
{
    for (uint32_t i = 0; array_is_readable(semaphores, count, sizeof *semaphores) && i < count; i++)
        on_need(call, on_use(call, &ze_semaphores, semaphores[i], "phSemaphores"), "phSemaphores");
}

/* A wait that may end early is a poll. Otherwise each that does would stay in the order until the signal comes. */
#define SYNCHRONIZES(type, handle, is_endless)                                                     \
    BEFORE_CALL((is_endless) ? on_host_wait(&call, &(type), &(handle), 1, #handle)                 \
                             : (void)(scratch.subject = on_use(&call, &(type), handle, #handle))), \
        ON_SUCCESS(call.command ? (void)0 : seen_signalled(&call, scratch.subject)),               \
        ON_FAILURE(on_seen_unsignalled(scratch.subject))
#define POLLS(type, handle)                                                    \
    SUBJECT(type, handle), ON_SUCCESS(seen_signalled(&call, scratch.subject)), \
        ON_FAILURE(on_seen_unsignalled(scratch.subject))
#define SHARES(why) SUBJECT(ze_events, hEvent), BEFORE_CALL(on_event_shared(&call, scratch.subject, why))
#define RESETS(type, handle) SUBJECT(type, handle), BEFORE_CALL(on_host_reset(&call, scratch.subject))

#define JOINS_IF(condition) COMMAND_HAS(waits_for_queue, condition)
#define HOLDS_BACK COMMAND_HAS(holds_back_queue, true)
#define IS_BARRIER APPENDS, JOINS_IF(numWaitEvents == 0), HOLDS_BACK, EVENTS

/* The specification does not say whether a signal waits for earlier commands. Programs rely on it. */
#define IS_SIGNAL APPENDS, JOINS_IF(true), SIGNALS(ze_events, hEvent)
#define IS_WAIT APPENDS, HOLDS_BACK, WAITS(numEvents, phEvents)

/* clang-format off */
#define POOL (ze_event_pool_handle_t) hEventPool
#define EVENT (ze_event_handle_t) hEvent
#define NEW_EVENT (ze_event_handle_t *) phEvent
#define EVENT_LIST (uint32_t) numEvents, (ze_event_handle_t *) phEvents
#define EVENT_QUERY(name) ZE_CALL(NEWER, name, (EVENT, (void *) answer), USES(ze_events, hEvent))
#define POOL_QUERY(name) ZE_CALL(NEWER, name, (POOL, (void *) answer), USES(ze_event_pools, hEventPool))

ZE_CALL(EXPORT, zeEventPoolCreate,
        (CONTEXT, (const ze_event_pool_desc_t *) desc, (uint32_t) numDevices, (ze_device_handle_t *) phDevices,
         (ze_event_pool_handle_t *) phEventPool),
        IN_CONTEXT, ON_SUCCESS(create_pool(&call, *phEventPool, scratch.subject, pool_kind(&call, desc))))
ZE_CALL(EXPORT, zeEventPoolDestroy, ((ze_event_pool_handle_t) hEventPool), DESTROYS(ze_event_pools, hEventPool))
ZE_CALL(EXPORT, zeEventPoolGetIpcHandle, (POOL, (ze_ipc_event_pool_handle_t *) phIpc), USES(ze_event_pools, hEventPool))
ZE_CALL(NEWER, zeEventPoolPutIpcHandle, (CONTEXT, (ze_ipc_event_pool_handle_t) hIpc), IN_CONTEXT)
ZE_CALL(EXPORT, zeEventPoolOpenIpcHandle,
        (CONTEXT, (ze_ipc_event_pool_handle_t) hIpc, (ze_event_pool_handle_t *) phEventPool),
        IN_CONTEXT, ON_SUCCESS(create_pool(&call, *phEventPool, scratch.subject, EVENT_FOREIGN)))
ZE_CALL(EXPORT, zeEventPoolCloseIpcHandle, ((ze_event_pool_handle_t) hEventPool), DESTROYS(ze_event_pools, hEventPool))
POOL_QUERY(zeEventPoolGetContextHandle)
POOL_QUERY(zeEventPoolGetFlags)

ZE_CALL(EXPORT, zeEventCreate, (POOL, (const ze_event_desc_t *) desc, NEW_EVENT),
        SUBJECT(ze_event_pools, hEventPool), ON_SUCCESS(note_scope(&call, desc)),
        ON_SUCCESS(create_event(&call, *phEvent, scratch.subject,
                                scratch.subject ? scratch.subject->as_event.kind : EVENT_FOREIGN, desc)),
        ON_SUCCESS(take_slot(&call, scratch.subject, desc->index, OBJECT(ze_events, *phEvent))))
#define CREATES_COUNTER_BASED(linkage, name) \
    ZE_CALL(linkage, name, (CONTEXT, DEVICE, (const void *) desc, NEW_EVENT), \
            IN_CONTEXT, ON_SUCCESS(create_event(&call, *phEvent, scratch.subject, EVENT_RENEWING, desc)))
CREATES_COUNTER_BASED(NEWER, zeEventCounterBasedCreate)
CREATES_COUNTER_BASED(BY_ADDRESS, zexCounterBasedEventCreate2)
ZE_CALL(BY_ADDRESS, zexCounterBasedEventCreate,
        (CONTEXT, DEVICE, (uint64_t *) deviceAddress, (uint64_t *) hostAddress, (uint64_t) completionValue,
         (const void *) desc, NEW_EVENT),
        IN_CONTEXT,
        ON_SUCCESS(create_event(&call, *phEvent, scratch.subject, deviceAddress ? EVENT_FOREIGN : EVENT_RENEWING, desc)))
ZE_CALL(EXPORT, zeEventDestroy, ((ze_event_handle_t) hEvent), DESTROYS(ze_events, hEvent))

/* Intel's driver has these under earlier names too. All IPC handles are the same 64 bytes. */
#define COUNTER_BASED_SHARING(linkage, prefix, address_getter) \
    ZE_CALL(linkage, prefix##GetIpcHandle, (EVENT, (void *) phIpc), \
            SHARES("lets others know that commands are complete")) \
    ZE_CALL(linkage, prefix##OpenIpcHandle, (CONTEXT, (ze_ipc_event_pool_handle_t) hIpc, NEW_EVENT), \
            IN_CONTEXT, ON_SUCCESS(create_event(&call, *phEvent, scratch.subject, EVENT_FOREIGN, NULL))) \
    ZE_CALL(linkage, prefix##CloseIpcHandle, ((ze_event_handle_t) hEvent), DESTROYS(ze_events, hEvent)) \
    ZE_CALL(linkage, address_getter, (EVENT, (uint64_t *) completionValue, (uint64_t *) deviceAddress), \
            SHARES("lets kernels and the host wait for an event without a call"))
COUNTER_BASED_SHARING(NEWER, zeEventCounterBased, zeEventCounterBasedGetDeviceAddress)
COUNTER_BASED_SHARING(BY_ADDRESS, zexCounterBasedEvent, zexEventGetDeviceAddress)
EVENT_QUERY(zeEventGetEventPool)
EVENT_QUERY(zeEventGetSignalScope)
EVENT_QUERY(zeEventGetWaitScope)
EVENT_QUERY(zeEventGetCounterBasedFlags)

ZE_CALL(EXPORT, zeEventHostSignal, ((ze_event_handle_t) hEvent),
        SUBJECT(ze_events, hEvent), BEFORE_CALL(on_host_signal(scratch.subject, false)))
ZE_CALL(EXPORT, zeEventHostReset, ((ze_event_handle_t) hEvent), RESETS(ze_events, hEvent))
ZE_CALL(EXPORT, zeEventHostSynchronize, (EVENT, (uint64_t) timeout), SYNCHRONIZES(ze_events, hEvent, timeout == UINT64_MAX))
ZE_CALL(EXPORT, zeEventQueryStatus, ((ze_event_handle_t) hEvent), POLLS(ze_events, hEvent))
ZE_CALL(EXPORT, zeEventQueryKernelTimestamp, (EVENT, (ze_kernel_timestamp_result_t *) dstptr), POLLS(ze_events, hEvent))
ZE_CALL(EXPORT, zeEventQueryTimestampsExp,
        (EVENT, DEVICE, (uint32_t *) pCount, (ze_kernel_timestamp_result_t *) pTimestamps),
        SUBJECT(ze_events, hEvent), ON_SUCCESS(pTimestamps ? seen_signalled(&call, scratch.subject) : (void) 0))
ZE_CALL(NEWER, zeEventQueryKernelTimestampsExt, (EVENT, DEVICE, (uint32_t *) pCount, (void *) pResults),
        SUBJECT(ze_events, hEvent), ON_SUCCESS(pResults ? seen_signalled(&call, scratch.subject) : (void) 0))

ZE_CALL(EXPORT, zeFenceHostSynchronize, ((ze_fence_handle_t) hFence, (uint64_t) timeout),
        SYNCHRONIZES(ze_fences, hFence, timeout == UINT64_MAX && !is_unsubmitted(&call, OBJECT(ze_fences, hFence))))
ZE_CALL(EXPORT, zeFenceQueryStatus, ((ze_fence_handle_t) hFence), POLLS(ze_fences, hFence))
ZE_CALL(EXPORT, zeFenceReset, ((ze_fence_handle_t) hFence), RESETS(ze_fences, hFence))

ZE_CALL(EXPORT, zeCommandListAppendBarrier, (LIST, EVENT_PARAMETERS), IS_BARRIER)
ZE_CALL(EXPORT, zeCommandListAppendMemoryRangesBarrier,
        (LIST, (uint32_t) numRanges, (const size_t *) pRangeSizes, (const void **) pRanges, EVENT_PARAMETERS), IS_BARRIER)
ZE_CALL(EXPORT, zeCommandListAppendSignalEvent, (LIST, EVENT), IS_SIGNAL)
ZE_CALL(NEWER, zeCommandListAppendSignalEventWithParameters, (LIST, (const void *) pNext, EVENT),
        IS_SIGNAL, EXTENDED_BY(pNext))
ZE_CALL(EXPORT, zeCommandListAppendWaitOnEvents, (LIST, EVENT_LIST), IS_WAIT)
ZE_CALL(NEWER, zeCommandListAppendWaitOnEventsWithParameters, (LIST, (const void *) pNext, EVENT_LIST),
        IS_WAIT, EXTENDED_BY(pNext))
ZE_CALL(EXPORT, zeCommandListAppendEventReset, (LIST, EVENT),
        APPENDS, HOLDS_BACK, COMMAND_HAS(resets_event, true), SIGNALS(ze_events, hEvent))
/* The one command of the tools API that has events. */
ZE_CALL(NEWER, zetCommandListAppendMetricQueryEnd, (LIST, (void *) hMetricQuery, EVENT_PARAMETERS), IS_BARRIER)

#define SEMAPHORES (LIST, (uint32_t) numSemaphores, (void **) phSemaphores, (void *) params, EVENT_PARAMETERS)
#define NEEDS_SEMAPHORES APPENDS_FROM_ANY_THREAD, BEFORE_CALL(need_semaphores(&call, phSemaphores, numSemaphores))
ZE_CALL(NEWER, zeDeviceImportExternalSemaphoreExt, (DEVICE, (const void *) desc, (void **) phSemaphore),
        CREATES(ze_semaphores, phSemaphore))
ZE_CALL(NEWER, zeDeviceReleaseExternalSemaphoreExt, ((void *) hSemaphore), FREES(ze_semaphores, hSemaphore))
ZE_CALL(NEWER, zeCommandListAppendSignalExternalSemaphoreExt, SEMAPHORES,
        NEEDS_SEMAPHORES, JOINS_IF(true), EVENTS, TELLS_OTHERS("lets others know that commands are complete"))
ZE_CALL(NEWER, zeCommandListAppendWaitExternalSemaphoreExt, SEMAPHORES,
        NEEDS_SEMAPHORES, HOLDS_BACK, COMMAND_HAS(waits_for_unknown, true), EVENTS)
ZE_CALL(NEWER, zeCommandListAppendHostFunction,
        (LIST, (void *) pfnHostFunction, (void *) pUserData, (const void *) pNext, EVENT_PARAMETERS),
        APPENDS, COMMAND_HAS(waits_for_unknown, true), COMMAND_HAS(touches_any_memory, true), EVENTS,
        TELLS_OTHERS("runs a function that may tell the program that commands are complete"))
/* clang-format on */
