/* What orders commands, and what does not. */
#include "scenario.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

static ze_result_t host_synchronize(list_t list, uint64_t timeout)
{
    return ((__typeof__(host_synchronize) *)newer("zeCommandListHostSynchronize"))(list, timeout);
}

static ze_result_t append_lists(list_t list, uint32_t count, list_t *lists, event_t done, uint32_t waits,
                                event_t *after)
{
    __typeof__(append_lists) *function = newer("zeCommandListImmediateAppendCommandListsExp");
    return function(list, count, lists, done, waits, after);
}

SCENARIO(race_within_regular_list)
{
    list_t list = regular(0);
    CK(fill(list, a, NULL, NULL));
    if (!bug)
        barrier(list);
    CK(copy(list, b, a, NULL, NULL)); /* race_within_regular_list */
    run(list);
}

SCENARIO(race_without_in_order_flag)
{
    list_t list = immediate(bug ? 0 : QUEUE_IN_ORDER);
    CK(fill(list, a, NULL, NULL));
    CK(copy(list, b, a, NULL, NULL)); /* race_without_in_order_flag */
    CK(host_synchronize(list, FOREVER));
}

SCENARIO(race_unless_synchronous)
{
    list_t list = own_immediate(bug ? ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS : ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS, 0);
    CK(fill(list, a, NULL, NULL));
    CK(copy(e.list, b, a, NULL, NULL)); /* race_unless_synchronous */
    if (bug)
        finish(list);
    finish(e.list);
    CK(zeCommandListDestroy(list));
}

SCENARIO(race_past_barrier_that_names_events)
{
    event_t other = new_event();
    CK(fill(e.list, a, NULL, NULL));
    CK(fill(e.list, c, NULL, other));
    CK(zeCommandListAppendBarrier(e.list, NULL, bug, bug ? &other : NULL));
    CK(copy(e.list, b, a, NULL, NULL)); /* race_past_barrier_that_names_events */
    finish(e.list);
}

SCENARIO(race_in_replay_without_reset)
{
    list_t list = regular(0);
    event_t filled = new_event();
    CK(fill(list, a, NULL, filled));
    CK(copy(list, b, a, filled, NULL));
    run(list);
    if (!bug)
        CK(zeEventHostReset(filled));
    CK(execute(list, NULL)); /* race_in_replay_without_reset */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
}

SCENARIO(race_behind_wait_that_precedes_its_signal)
{
    list_t producer = immediate(0);
    event_t ready = new_event();
    CK(copy(e.list, b, a, ready, NULL)); /* race_behind_wait_that_precedes_its_signal */
    CK(fill(producer, bug ? c : a, NULL, ready));
    CK(fill(producer, bug ? a : c, NULL, NULL));
    finish(e.list);
    finish(producer);
}

SCENARIO(race_unless_fence_is_awaited)
{
    list_t list = regular(0);
    ze_fence_handle_t fence = own_fence(queue);
    CK(fill(list, a, NULL, NULL));
    CK(zeCommandListClose(list));
    CK(execute(list, fence));
    while (!bug && zeFenceHostSynchronize(fence, 1000) == ZE_RESULT_NOT_READY)
        continue;
    CK(copy(e.list, b, a, NULL, NULL)); /* race_unless_fence_is_awaited */
    finish(e.list);
    CK(zeFenceHostSynchronize(fence, FOREVER));
    CK(zeFenceDestroy(fence));
}

SCENARIO(race_after_wait_that_timed_out)
{
    event_t gate = new_event(), filled = new_event();
    list_t other = immediate(0);
    CK(fill(e.list, a, gate, filled));
    EXPECT(zeEventHostSynchronize(filled, 1000) == ZE_RESULT_NOT_READY);
    EXPECT(host_synchronize(e.list, 1000) == ZE_RESULT_NOT_READY);
    CK(zeEventHostSignal(gate));
    while (!bug && zeEventQueryStatus(filled) == ZE_RESULT_NOT_READY)
        continue;
    CK(copy(other, b, a, NULL, NULL)); /* race_after_wait_that_timed_out */
    finish(other);
    wait_for(filled);
}

SCENARIO(race_in_regions)
{
    const ze_copy_region_t left = {0, 0, 0, 16, 8, 0}, right = {bug ? 15 : 16, 0, 0, 16, 8, 0};
    CK(zeCommandListAppendMemoryCopyRegion(e.list, a, &left, 32, 0, b, &left, 32, 0, NULL, 0, NULL));
    CK(zeCommandListAppendMemoryCopyRegion(e.list, a, &right, 32, 0, b, &left, 32, 0, NULL, 0,
                                           0)); /* race_in_regions */
    finish(e.list);
}

SCENARIO(race_with_lists_on_immediate_list)
{
    list_t list = regular(LIST_IN_ORDER), other = immediate(0);
    event_t done = new_event();
    CK(fill(list, c, NULL, NULL));
    CK(copy(list, a, c, NULL, NULL));
    CK(zeCommandListClose(list));
    CK(append_lists(e.list, 1, &list, done, 0, NULL)); /* race_with_lists_on_immediate_list */
    CK(copy(other, b, a, bug ? NULL : done, NULL));
    finish(other);
    wait_for(done);
}

/* Such an event needs no reset, stands for its latest command, and may be destroyed while that runs. */
SCENARIO(race_with_reused_counter_based_event)
{
    const ze_event_pool_desc_t counter_based = {.stype = COUNTER_BASED_POOL, .flags = 3};
    ze_event_pool_handle_t counters = own_pool(e.ctx, 0, &counter_based);
    event_t event = own_event(counters);
    list_t first = immediate(QUEUE_IN_ORDER), second = immediate(QUEUE_IN_ORDER), third = immediate(QUEUE_IN_ORDER);
    wait_for(event);
    CK(fill(first, bug ? a : c, NULL, event));
    CK(fill(second, bug ? c : a, NULL, event));
    CK(copy(third, b, a, event, NULL)); /* race_with_reused_counter_based_event */
    CK(zeEventDestroy(event));
    CK(host_synchronize(first, FOREVER) | host_synchronize(second, FOREVER) | host_synchronize(third, FOREVER));
    CK(zeEventPoolDestroy(counters));
}

SCENARIO(source_changed_after_execution_began)
{
    list_t list = regular(0);
    CK(copy(list, b, a, NULL, NULL)); /* source_changed_after_execution_began */
    CK(zeCommandListClose(list));
    a[0] = 1;
    CK(execute(list, NULL));
    a[0] += bug;
    CK(zeCommandQueueSynchronize(queue, FOREVER));
}

SCENARIO(wait_for_list_never_executed)
{
    list_t list = regular(0);
    event_t done = new_event();
    CK(fill(list, a, NULL, done));
    CK(zeCommandListClose(list));
    if (!bug)
        CK(execute(list, NULL));
    wait_for(done); /* wait_for_list_never_executed */
}

SCENARIO(wait_in_a_cycle)
{
    event_t first = new_event(), second = new_event();
    CK(fill(e.list, a, bug ? second : NULL, first));
    CK(fill(immediate(0), b, first, second));
    wait_for(second); /* wait_in_a_cycle */
}

/* The scenarios below are correct. */

SCENARIO(a_wait_holds_back_later_commands)
{
    event_t filled = new_event();
    CK(fill(immediate(0), a, NULL, filled));
    CK(copy(e.list, b, a, filled, NULL));
    CK(copy(e.list, c, a, NULL, NULL));
    finish(e.list);
}

SCENARIO(a_queue_runs_lists_in_turn)
{
    list_t lists[] = {regular(0), regular(0)};
    CK(fill(lists[0], a, NULL, NULL));
    CK(copy(lists[1], b, a, NULL, NULL));
    CK(zeCommandListClose(lists[0]) | zeCommandListClose(lists[1]));
    CK(zeCommandQueueExecuteCommandLists(queue, 2, lists, NULL));
    CK(zeCommandQueueSynchronize(queue, FOREVER));
}

SCENARIO(the_source_is_filled_behind_a_gate)
{
    list_t list = regular(0);
    event_t gate = new_event();
    CK(zeCommandListAppendWaitOnEvents(list, 1, &gate));
    CK(copy(list, b, a, NULL, NULL));
    CK(zeCommandListClose(list));
    CK(execute(list, NULL));
    a[0] = 9;
    CK(zeEventHostSignal(gate));
    CK(zeCommandQueueSynchronize(queue, FOREVER));
    EXPECT(b[0] == 9);
}

/* It also shows that memory stays flat: it prints by how many KB that grew after the first rounds. */
SCENARIO(a_list_resets_its_own_events)
{
    list_t list = regular(0);
    event_t filled = new_event(), gate = new_event();
    ze_fence_handle_t fence = own_fence(queue);
    CK(fill(list, a, gate, filled));
    CK(copy(list, b, a, filled, NULL));
    barrier(list);
    CK(zeCommandListAppendEventReset(list, filled) | zeCommandListAppendEventReset(list, gate));
    CK(zeCommandListClose(list));
    struct rusage early = {0}, late;
    for (int round = 0; round < 5000; round++) {
        CK(execute(list, fence));
        CK(zeEventHostSignal(gate));
        CK(zeFenceHostSynchronize(fence, FOREVER));
        CK(zeFenceReset(fence));
        if (round == 100)
            getrusage(RUSAGE_SELF, &early);
    }
    getrusage(RUSAGE_SELF, &late);
    printf("%ld\n", late.ru_maxrss - early.ru_maxrss);
    CK(zeFenceDestroy(fence));
}

SCENARIO(the_consumer_comes_first_and_resets)
{
    list_t producer = immediate(0);
    event_t ready = new_event(), consumed = new_event();
    for (int round = 0; round < 3; round++) {
        CK(copy(e.list, b, a, ready, NULL));
        CK(zeCommandListAppendEventReset(e.list, ready));
        CK(zeCommandListAppendBarrier(e.list, consumed, 0, NULL));
        CK(fill(producer, a, NULL, ready));
        wait_for(consumed);
        CK(zeEventHostReset(consumed));
    }
}

static void *signal_later(void *event)
{
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    CK(zeEventHostSignal(event));
    return NULL;
}

SCENARIO(another_thread_signals)
{
    event_t gate = new_event();
    pthread_t thread;
    CK(fill(e.list, a, gate, NULL));
    pthread_create(&thread, NULL, signal_later, gate);
    finish(e.list);
    pthread_join(thread, NULL);
}

/* These are correct too, but cannot be followed. */

static void ping_pong(void)
{
    list_t producer = immediate(QUEUE_IN_ORDER), consumer = immediate(QUEUE_IN_ORDER);
    event_t ready = new_event(), consumed = new_event();
    for (int round = 0; round < 3; round++) {
        CK(copy(consumer, b, a, ready, NULL));
        CK(zeCommandListAppendEventReset(consumer, ready));
        CK(zeCommandListAppendSignalEvent(consumer, consumed));
    }
    for (int round = 0; round < 3; round++) {
        CK(fill(producer, a, NULL, ready));
        CK(zeCommandListAppendWaitOnEvents(producer, 1, &consumed));
        CK(zeCommandListAppendEventReset(producer, consumed));
    }
    finish(producer);
    finish(consumer);
}

SCENARIO(whole_ping_pong_is_submitted_in_advance)
{
    ping_pong();
}

/* Only the faulty variant has a fault, and it comes once the order is known again. */
SCENARIO(race_after_ping_pong)
{
    if (bug)
        ping_pong();
    CK(fill(e.list, a, NULL, NULL));
    if (!bug)
        barrier(e.list);
    CK(copy(e.list, b, a, NULL, NULL)); /* race_after_ping_pong */
    finish(e.list);
}

SCENARIO(the_host_resets_ahead_of_a_gated_signal)
{
    event_t gate = new_event(), filled = new_event();
    CK(zeEventHostSignal(filled));
    CK(fill(e.list, a, gate, filled));
    CK(zeEventHostReset(filled));
    CK(zeEventHostSignal(gate));
    wait_for(filled);
}

SCENARIO(an_event_is_shared_with_other_processes)
{
    ze_event_pool_handle_t shared = own_pool(e.ctx, ZE_EVENT_POOL_FLAG_IPC, NULL);
    event_t event = own_event(shared);
    list_t other = immediate(0);
    CK(fill(e.list, a, NULL, event));
    CK(copy(other, b, a, event, NULL));
    finish(other);
    CK(zeEventDestroy(event));
    CK(zeEventPoolDestroy(shared));
}

/* Kernels */

static ze_module_handle_t module;
static ze_kernel_handle_t twice;

static void open_kernel(void)
{
    module = own_spirv_module();
    CK(zeKernelCreate(module, &(ze_kernel_desc_t){ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "twice"}, &twice));
    CK(zeKernelSetGroupSize(twice, 4, 1, 1));
}

static void close_kernel(void)
{
    CK(zeKernelDestroy(twice));
    CK(zeModuleDestroy(module));
}

static ze_result_t launch(list_t list, void *out, const void *in, event_t after)
{
    CK(zeKernelSetArgumentValue(twice, 0, sizeof in, &in));
    CK(zeKernelSetArgumentValue(twice, 1, sizeof out, &out));
    return zeCommandListAppendLaunchKernel(list, twice, &(ze_group_count_t){1, 1, 1}, NULL, !!after,
                                           after ? &after : NULL);
}

SCENARIO(kernel_races_with_fill)
{
    event_t filled = new_event();
    open_kernel();
    CK(fill(e.list, a, NULL, filled));
    CK(launch(e.list, b, a, bug ? NULL : filled)); /* kernel_races_with_fill */
    finish(e.list);
    close_kernel();
}

/* For a kernel that stops at 4. The fixed variant is a launch that does no work, by what $EMPTY names. */
SCENARIO(kernel_is_empty_beside_fill)
{
    const char *how = bug ? "" : getenv("EMPTY");
    if (!how)
        exit(2);
    open_kernel();
    CK(zeKernelSetGlobalOffsetExp(twice, strcmp(how, "offset") != 0 ? 0 : 4, 0, 0));
    CK(zeKernelSetArgumentValue(twice, 0, sizeof a, &a));
    CK(zeKernelSetArgumentValue(twice, 1, sizeof b, &b));
    CK(fill(e.list, a, NULL, NULL));
    CK(zeCommandListAppendLaunchKernel(e.list, twice, &(ze_group_count_t){strcmp(how, "size") != 0, 1, 1}, NULL, 0,
                                       NULL));
    finish(e.list);
    close_kernel();
}

SCENARIO(kernels_share_an_argument)
{
    open_kernel();
    CK(launch(e.list, b, a, NULL));
    CK(launch(e.list, bug ? b : c, a, NULL)); /* kernels_share_an_argument */
    finish(e.list);
    close_kernel();
}

SCENARIO(kernel_and_module_destroyed_in_use)
{
    open_kernel();
    CK(launch(e.list, b, a, NULL)); /* kernel_and_module_destroyed_in_use */
    if (!bug)
        finish(e.list);
    close_kernel();
    finish(e.list);
}

/* The launch that is still pending is the oldest of many. */
SCENARIO(kernel_destroyed_under_its_first_launch)
{
    open_kernel();
    CK(launch(e.list, b, a, NULL)); /* kernel_destroyed_under_its_first_launch */
    list_t lists[8];
    unsigned char *blocks[8];
    for (int i = 0; i < 8; i++)
        CK(launch(lists[i] = immediate(0), blocks[i] = new_block(&e), a, NULL));
    for (int i = 0; i < 8; i++)
        CK(host_synchronize(lists[i], FOREVER) || zeMemFree(e.ctx, blocks[i]));
    if (!bug)
        finish(e.list);
    close_kernel();
    finish(e.list);
}

SCENARIO(kernel_outlives_its_module)
{
    open_kernel();
    if (bug)
        CK(zeModuleDestroy(module)); /* kernel_outlives_its_module */
    REFUSED(zeKernelDestroy(twice));
    if (!bug)
        CK(zeModuleDestroy(module));
}

/* The driver refuses a wrong index or size without reading the value. */
SCENARIO(kernel_argument_shorter_than_its_size)
{
    enum { PAGE = 4096, NO_SUCH_INDEX = 2 };
    char *end = (char *)mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
    EXPECT(mprotect(end, PAGE, PROT_NONE) == 0);
    open_kernel();
    for (int round = 0; round < 2; round++) {
        printf("%#x\n", zeKernelSetArgumentValue(twice, NO_SUCH_INDEX, sizeof a, end - 1));
        printf("%#x\n", zeKernelSetArgumentValue(twice, 0, sizeof a / 2, end - 1));
        printf("%#x\n", zeKernelSetArgumentValue(twice, 0, sizeof a * 2, end - 1));
        CK(zeKernelSetArgumentValue(twice, 0, sizeof a, &a));
    }
    close_kernel();
}

SCENARIO(kernel_argument_freed_before_replay)
{
    unsigned char *block = own_device_block(e.ctx);
    list_t list = regular(0);
    open_kernel();
    CK(launch(list, block + 64, a, NULL));
    CK(zeCommandListClose(list));
    if (bug)
        CK(zeMemFree(e.ctx, block)); /* kernel_argument_freed_before_replay */
    REFUSED(execute(list, NULL));
    CK(zeCommandQueueSynchronize(queue, FOREVER));
    if (!bug)
        CK(zeMemFree(e.ctx, block));
    close_kernel();
}

SCENARIO(kernel_has_indirect_access)
{
    open_kernel();
    CK(zeKernelSetIndirectAccess(twice, ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST));
    CK(launch(e.list, b, a, NULL));
    finish(e.list);
    close_kernel();
}
