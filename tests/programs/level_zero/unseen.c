/* Order that xpusan does not see, and what it still checks beside that. */
#include "idle.h"

/* External semaphores and shared events */

static void *own_semaphore(void)
{
    void *semaphore;
    CK(NEWER(zeDeviceImportExternalSemaphoreExt, e.dev, answer, &semaphore));
    return semaphore;
}

static ze_result_t append_wait(void *semaphore)
{
    return NEWER(zeCommandListAppendWaitExternalSemaphoreExt, e.list, 1, &semaphore, answer, NULL, 0, NULL);
}

static void *must_append_wait(void *semaphore)
{
    CK(append_wait(semaphore));
    return NULL;
}

/* The specification lets threads share a list for these appends. */
SCENARIO(leak_semaphore)
{
    void *semaphore = own_semaphore(); /* leak_semaphore */
    overlap(must_append_wait, must_append_wait, semaphore);
    finish(e.list);
    if (!bug)
        CK(NEWER(zeDeviceReleaseExternalSemaphoreExt, semaphore));
}

SCENARIO(wait_for_dead_semaphore)
{
    void *semaphore = own_semaphore();
    if (bug)
        CK(NEWER(zeDeviceReleaseExternalSemaphoreExt, semaphore));
    REFUSED(append_wait(semaphore)); /* wait_for_dead_semaphore */
    finish(e.list);
    if (!bug)
        CK(NEWER(zeDeviceReleaseExternalSemaphoreExt, semaphore));
}

/* In the next three, whoever waits for the signal tells the program, which may then free the memory. */
SCENARIO(free_unless_semaphore_tells)
{
    void *semaphore = own_semaphore();
    unsigned char *block = own_device_block(e.ctx);
    CK(fill(e.list, block, NULL, NULL));
    if (!bug)
        CK(NEWER(zeCommandListAppendSignalExternalSemaphoreExt, e.list, 1, &semaphore, answer, NULL, 0, NULL));
    CK(zeMemFree(e.ctx, block)); /* free_unless_semaphore_tells */
    finish(e.list);
    CK(NEWER(zeDeviceReleaseExternalSemaphoreExt, semaphore));
}

SCENARIO(free_unless_ipc_event_tells)
{
    ze_event_pool_handle_t shared = own_pool(e.ctx, ZE_EVENT_POOL_FLAG_IPC, NULL);
    ze_ipc_event_pool_handle_t handle = {{0}};
    CK(zeEventPoolGetIpcHandle(shared, &handle));
    event_t event = own_event(shared);
    unsigned char *block = own_device_block(e.ctx);
    CK(fill(e.list, block, NULL, bug ? NULL : event));
    CK(zeMemFree(e.ctx, block)); /* free_unless_ipc_event_tells */
    finish(e.list);
    CK(NEWER(zeEventPoolPutIpcHandle, e.ctx, handle));
    CK(zeEventDestroy(event));
    CK(zeEventPoolDestroy(shared));
}

static event_t own_counter_based_event(uint32_t extension_type)
{
    const ze_base_desc_t next = {(ze_structure_type_t)extension_type, NULL};
    event_t event;
    CK(NEWER(zeEventCounterBasedCreate, e.ctx, e.dev, &(ze_event_desc_t){.pNext = &next}, &event));
    return event;
}

SCENARIO(free_unless_exported_counter_tells)
{
    event_t event = own_counter_based_event(EVENT_SYNC_MODE);
    unsigned char *block = own_device_block(e.ctx);
    list_t list = immediate(QUEUE_IN_ORDER);
    CK(fill(list, block, NULL, event));
    if (!bug)
        CK(NEWER(zeEventCounterBasedGetIpcHandle, event, answer) |
           INTELS(zexCounterBasedEventGetIpcHandle, event, answer));
    CK(zeMemFree(e.ctx, block)); /* free_unless_exported_counter_tells */
    wait_for(event);
    CK(zeEventDestroy(event));
}

SCENARIO(only_a_counter_may_end_before_its_list)
{
    event_t event = bug ? own_event(pool) : own_counter_based_event(EXTERNAL_COUNTER);
    list_t list = regular(LIST_IN_ORDER);
    CK(fill(list, a, NULL, event) | zeCommandListClose(list));
    CK(zeEventDestroy(event));
    REFUSED(execute(list, NULL)); /* only_a_counter_may_end_before_its_list */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
}

SCENARIO(leak_opened_event)
{
    const ze_ipc_event_pool_handle_t handle = {{0}};
    ze_event_pool_handle_t opened;
    event_t events[3];
    CK(zeEventPoolOpenIpcHandle(e.ctx, handle, &opened));
    events[0] = own_event(opened);
    CK(NEWER(zeEventCounterBasedOpenIpcHandle, e.ctx, handle, &events[1]));
    CK(INTELS(zexCounterBasedEventOpenIpcHandle, e.ctx, handle, &events[2])); /* leak_opened_event */
    for (int i = 0; i < 3; i++)
        wait_for(events[i]);
    CK(zeEventDestroy(events[0]));
    CK(zeEventPoolCloseIpcHandle(opened));
    CK(NEWER(zeEventCounterBasedCloseIpcHandle, events[1]));
    if (!bug)
        CK(INTELS(zexCounterBasedEventCloseIpcHandle, events[2]));
}

/* Graphs */

SCENARIO(free_unless_commands_are_captured)
{
    unsigned char *block = own_device_block(e.ctx);
    CK(INTELS(zeCommandListIsGraphCaptureEnabledExp, e.list));
    if (!bug)
        CK(INTELS(zeCommandListBeginGraphCaptureExp, e.list, NULL));
    CK(fill(e.list, block, NULL, NULL));
    CK(zeMemFree(e.ctx, block)); /* free_unless_commands_are_captured */
    finish(e.list);
}

SCENARIO(capture_leaves_other_contexts_checked)
{
    ze_context_handle_t other = own_context();
    list_t list;
    CK(zeCommandListCreateImmediate(other, e.dev, &async_queue, &list));
    CK(INTELS(zeCommandListBeginGraphCaptureExp, list, NULL));
    CK(fill(e.list, a, NULL, NULL));
    if (!bug)
        barrier(e.list);
    CK(copy(e.list, b, a, NULL, NULL)); /* capture_leaves_other_contexts_checked */
    finish(e.list);
    CK(zeCommandListDestroy(list));
    CK(zeContextDestroy(other));
}

/* Faults beside what is not followed */

SCENARIO(release_semaphore_in_use)
{
    void *semaphore = own_semaphore();
    CK(append_wait(semaphore));
    if (!bug)
        finish(e.list);
    CK(NEWER(zeDeviceReleaseExternalSemaphoreExt, semaphore)); /* release_semaphore_in_use */
    finish(e.list);
}

static void append_host_function(list_t list)
{
    CK(NEWER(zeCommandListAppendHostFunction, list, abort, NULL, NULL, NULL, 0, NULL));
}

static event_t ipc_events[3];
static ze_event_pool_handle_t ipc_pool;

static void open_ipc_events(void)
{
    ipc_pool = own_pool(e.ctx, ZE_EVENT_POOL_FLAG_IPC, NULL);
    for (int i = 0; i < 3; i++)
        ipc_events[i] = own_event(ipc_pool);
}

static void close_ipc_events(void)
{
    CK(NEWER(zeDeviceSynchronize, e.dev));
    for (int i = 0; i < 3; i++)
        CK(zeEventDestroy(ipc_events[i]));
    CK(zeEventPoolDestroy(ipc_pool));
}

SCENARIO(race_beside_host_function_and_ipc_signal)
{
    list_t unrelated = immediate(QUEUE_IN_ORDER);
    event_t filled = new_event();
    open_ipc_events();
    CK(fill(e.list, a, NULL, filled));
    CK(fill(unrelated, c, NULL, ipc_events[0]));
    append_host_function(unrelated);
    CK(copy(immediate(0), b, a, bug ? NULL : filled, NULL)); /* race_beside_host_function_and_ipc_signal */
    close_ipc_events();
}

/* Each function tells the program of the fill before it, but not of the one after it. */
SCENARIO(free_ahead_of_host_functions)
{
    list_t list = immediate(QUEUE_IN_ORDER);
    for (int round = 0; round < 3; round++) {
        unsigned char *block = own_device_block(e.ctx);
        CK(fill(list, block, NULL, NULL));
        if (!bug || round < 2)
            append_host_function(list);
        CK(zeMemFree(e.ctx, block)); /* free_ahead_of_host_functions */
    }
    finish(list);
}

/* The scenarios below are correct. In the first four, the consumer comes first, and something outside holds it back
 * until the producer is done. */

SCENARIO(peer_relays_an_ipc_event)
{
    open_ipc_events();
    CK(copy(e.list, b, a, ipc_events[0], NULL));
    CK(fill(immediate(0), a, NULL, ipc_events[1]));
    close_ipc_events();
}

SCENARIO(peer_is_answered_between_wait_and_work)
{
    unsigned char *block = own_device_block(e.ctx);
    open_ipc_events();
    CK(fill(e.list, block, ipc_events[0], ipc_events[2]));
    CK(copy(e.list, b, a, NULL, NULL));
    CK(fill(immediate(0), a, NULL, ipc_events[1]));
    CK(zeMemFree(e.ctx, block));
    close_ipc_events();
}

SCENARIO(peer_relays_a_semaphore)
{
    void *semaphore = own_semaphore();
    list_t producer = immediate(0);
    CK(append_wait(semaphore));
    CK(NEWER(zeCommandListAppendSignalExternalSemaphoreExt, e.list, 1, &semaphore, answer, NULL, 0, NULL));
    CK(copy(e.list, b, a, NULL, NULL));
    CK(fill(producer, a, NULL, NULL));
    CK(NEWER(zeCommandListAppendSignalExternalSemaphoreExt, producer, 1, &semaphore, answer, NULL, 0, NULL));
    finish(e.list);
    CK(NEWER(zeDeviceReleaseExternalSemaphoreExt, semaphore));
}

SCENARIO(host_function_waits_for_the_program)
{
    list_t consumer = regular(LIST_IN_ORDER);
    append_host_function(consumer);
    CK(copy(consumer, b, a, NULL, NULL) | zeCommandListClose(consumer));
    CK(execute(consumer, NULL));
    CK(fill(e.list, a, NULL, NULL));
    finish(e.list);
    CK(zeCommandQueueSynchronize(queue, FOREVER));
}

static void *must_execute(void *list)
{
    CK(execute(list, NULL));
    return NULL;
}

/* The driver may take either list first, and runs them in turn. The other thread does not wait for the gate. */
SCENARIO(threads_share_a_gated_queue)
{
    list_t gated = regular(0), unhindered = regular(0);
    event_t gate = new_event(), done = new_event();
    pthread_t thread;
    CK(fill(gated, a, gate, NULL) | zeCommandListClose(gated));
    CK(fill(unhindered, a, NULL, done) | zeCommandListClose(unhindered));
    for (int awaits = 0; awaits < 2; awaits++) {
        stay_in_call(&thread, must_execute, gated);
        must_execute(unhindered);
        leave_call(thread);
        if (awaits)
            wait_for(done);
        CK(zeEventHostSignal(gate));
        CK(zeCommandQueueSynchronize(queue, FOREVER));
        CK(zeEventHostReset(gate) | zeEventHostReset(done));
    }
}

/* Each thread may run its own list on the shared one, which keeps them apart whichever the driver takes first. */
static void *must_append_list(void *list)
{
    CK(NEWER(zeCommandListImmediateAppendCommandListsExp, e.list, 1, &list, NULL, 0, NULL));
    return NULL;
}

static void submit_from_two_threads(void *(*submit)(void *))
{
    list_t first = regular(0), second = regular(0);
    pthread_t thread;
    CK(fill(first, a, NULL, NULL) | zeCommandListClose(first));
    CK(copy(second, b, a, NULL, NULL) | zeCommandListClose(second));
    stay_in_call(&thread, submit, first);
    submit(second);
    leave_call(thread);
}

SCENARIO(race_with_a_queue_that_threads_share)
{
    submit_from_two_threads(must_execute);
    if (!bug)
        CK(zeCommandQueueSynchronize(queue, FOREVER));
    CK(fill(e.list, b, NULL, NULL)); /* race_with_a_queue_that_threads_share */
    CK(NEWER(zeDeviceSynchronize, e.dev));
}

SCENARIO(race_with_a_list_that_threads_share)
{
    submit_from_two_threads(must_append_list);
    if (!bug)
        CK(NEWER(zeCommandListHostSynchronize, e.list, FOREVER));
    CK(fill(immediate(0), b, NULL, NULL)); /* race_with_a_list_that_threads_share */
    CK(NEWER(zeDeviceSynchronize, e.dev));
}

static void *fill_many_times(void *lock)
{
    static list_t list;
    for (int i = 0; i < 1000; i++) {
        if (lock)
            pthread_mutex_lock(lock);
        list = list ? list : immediate(QUEUE_IN_ORDER);
        CK(fill(list, a, NULL, NULL));
        if (lock)
            pthread_mutex_unlock(lock);
    }
    return NULL;
}

SCENARIO(threads_append_under_a_lock)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t thread;
    pthread_create(&thread, NULL, fill_many_times, &lock);
    fill_many_times(&lock);
    pthread_join(thread, NULL);
    CK(NEWER(zeDeviceSynchronize, e.dev));
}

SCENARIO(threads_append_in_turn)
{
    pthread_t thread;
    pthread_create(&thread, NULL, fill_many_times, NULL);
    pthread_join(thread, NULL);
    fill_many_times(NULL);
    CK(NEWER(zeDeviceSynchronize, e.dev));
}

SCENARIO(semaphore_serves_two_contexts)
{
    void *semaphore = own_semaphore();
    ze_context_handle_t other = own_context();
    list_t list;
    CK(zeCommandListCreateImmediate(other, e.dev, &async_queue, &list));
    CK(append_wait(semaphore));
    CK(NEWER(zeCommandListAppendSignalExternalSemaphoreExt, list, 1, &semaphore, answer, NULL, 0, NULL));
    CK(NEWER(zeDeviceSynchronize, e.dev));
    CK(NEWER(zeDeviceReleaseExternalSemaphoreExt, semaphore));
    CK(zeCommandListDestroy(list) | zeContextDestroy(other));
}

static void signal_with_scope(ze_event_scope_flags_t scope)
{
    event_t event;
    CK(zeEventCreate(pool, &(ze_event_desc_t){.signal = scope}, &event));
    CK(fill(e.list, a, NULL, event));
    wait_for(event);
    CK(zeEventDestroy(event));
}

SCENARIO(event_is_for_the_device_only)
{
    signal_with_scope(ZE_EVENT_SCOPE_FLAG_DEVICE);
}

SCENARIO(event_has_no_scope)
{
    signal_with_scope(0);
}

SCENARIO(event_ends_before_its_last_signal)
{
    event_t event = own_event(pool);
    CK(zeCommandListAppendSignalEvent(e.list, event));
    CK(zeEventDestroy(event));
    finish(e.list);
}

SCENARIO(metric_query_signals_an_event)
{
    event_t ended = new_event();
    CK(fill(e.list, a, NULL, NULL));
    CK(NEWER(zetCommandListAppendMetricQueryEnd, e.list, answer, ended, 0, NULL));
    wait_for(ended);
}
