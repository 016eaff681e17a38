/* Correct programs that signal or reset one event several times, or free memory next to what is in use. */
#include "scenario.h"

#include <sys/mman.h>
#include <unistd.h>

static void hold_back(list_t list, event_t event)
{
    CK(zeCommandListAppendWaitOnEvents(list, 1, &event));
}

SCENARIO(the_host_signals_ahead_of_a_gated_signal)
{
    list_t list = immediate(QUEUE_IN_ORDER);
    event_t go = new_event(), wake = new_event();
    CK(fill(list, a, go, wake));
    CK(zeEventHostSignal(wake));
    wait_for(wake);
    CK(zeEventHostSignal(go));
    finish(list);
}

SCENARIO(a_list_signals_ahead_of_a_gated_signal)
{
    list_t late = immediate(QUEUE_IN_ORDER), early = immediate(QUEUE_IN_ORDER);
    event_t go = new_event(), any = new_event();
    void *block = new_block(&e);
    CK(fill(late, a, go, any));
    CK(fill(early, block, NULL, any));
    wait_for(any);
    CK(zeMemFree(e.ctx, block));
    CK(zeEventHostSignal(go));
    finish(late);
    finish(early);
}

SCENARIO(rounds_share_their_gate_and_their_signal)
{
    list_t list = immediate(QUEUE_IN_ORDER);
    event_t go = new_event(), done = new_event();
    for (int round = 0; round < 2; round++) {
        hold_back(list, go);
        CK(zeCommandListAppendEventReset(list, go));
        CK(zeCommandListAppendSignalEvent(list, done));
    }
    for (int round = 0; round < 2; round++) {
        CK(zeEventHostSignal(go));
        wait_for(done);
        CK(zeEventHostReset(done));
    }
    finish(list);
}

SCENARIO(rounds_behind_shared_events_have_one_signal)
{
    ze_event_pool_handle_t shared = own_pool(e.ctx, ZE_EVENT_POOL_FLAG_IPC, NULL);
    list_t list = immediate(QUEUE_IN_ORDER);
    event_t start = new_event(), go[] = {own_event(shared), own_event(shared)}, done = new_event();
    hold_back(list, start);
    for (int round = 0; round < 2; round++)
        CK(fill(list, a, go[round], done));
    CK(zeEventHostSignal(start));
    for (int round = 0; round < 2; round++) {
        CK(zeEventHostSignal(go[round]));
        wait_for(done);
        CK(zeEventHostReset(done));
    }
    finish(list);
    CK(zeEventDestroy(go[0]) | zeEventDestroy(go[1]));
    CK(zeEventPoolDestroy(shared));
}

SCENARIO(a_gated_reset_is_submitted_after_the_next_wait)
{
    list_t producer = immediate(QUEUE_IN_ORDER), consumer = immediate(QUEUE_IN_ORDER);
    event_t go = new_event(), ready = new_event(), filled = new_event();
    CK(fill(producer, c, NULL, filled));
    wait_for(filled);
    hold_back(consumer, ready);
    CK(copy(consumer, b, a, filled, NULL));
    hold_back(producer, go);
    CK(zeCommandListAppendEventReset(producer, filled));
    CK(zeCommandListAppendSignalEvent(producer, ready));
    CK(fill(producer, a, NULL, filled));
    CK(zeEventHostSignal(go));
    finish(producer);
    finish(consumer);
    EXPECT(b[0] == 1);
}

SCENARIO(a_counter_is_given_to_another_list_during_recording)
{
    enum { FOR_BOTH_SORTS_OF_LIST = 3 };
    const struct {
        int type;
        void *next;
        int flags;
    } counter_based = {COUNTER_BASED_POOL, NULL, FOR_BOTH_SORTS_OF_LIST};
    ze_event_pool_handle_t counters = own_pool(e.ctx, 0, &counter_based);
    event_t counter = own_event(counters);
    list_t recorded = regular(LIST_IN_ORDER), other = immediate(QUEUE_IN_ORDER);
    CK(fill(recorded, c, NULL, counter));
    CK(fill(other, a, NULL, counter));
    CK(copy(recorded, b, a, counter, NULL));
    run(recorded);
    finish(other);
    CK(zeEventDestroy(counter));
    CK(zeEventPoolDestroy(counters));
}

SCENARIO(the_host_polls_for_a_reset)
{
    list_t list = immediate(QUEUE_IN_ORDER);
    event_t busy = new_event();
    void *block = new_block(&e);
    CK(zeEventHostSignal(busy));
    CK(fill(list, block, NULL, NULL));
    CK(zeCommandListAppendEventReset(list, busy));
    usleep(100000); /* so that no poll sees it signalled, as a rule */
    while (zeEventQueryStatus(busy) == ZE_RESULT_SUCCESS)
        continue;
    CK(zeMemFree(e.ctx, block));
    finish(list);
}

SCENARIO(a_page_between_two_rows_is_unmapped)
{
    const uint32_t page = 4096;
    char *pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const ze_copy_region_t rows = {.width = 64, .height = 2};
    CK(zeCommandListAppendMemoryCopyRegion(e.list, a, &rows, 64, 0, pages, &rows, 2 * page, 0, NULL, 0, NULL));
    EXPECT(munmap(pages + page, page) == 0);
    finish(e.list);
}

/* For a driver that lays allocations back to back. Each is the end of a range, and is freed at another moment. In the
 * faulty variant the kernel writes there. */
SCENARIO(kernel_is_given_the_end_of_its_block)
{
    enum { BLOCK_BYTES = 1 << 16, MOMENTS = 2 };
    const ze_device_mem_alloc_desc_t memory = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    const ze_kernel_desc_t desc = {ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = bug ? "twice" : "clear_range"};
    ze_module_handle_t module = own_spirv_module();
    ze_kernel_handle_t kernel;
    char *blocks[MOMENTS][2];
    CK(zeKernelCreate(module, &desc, &kernel));
    CK(zeKernelSetGroupSize(kernel, 1, 1, 1));
    for (int i = 0; i < 2 * MOMENTS; i++)
        CK(zeMemAllocDevice(e.ctx, &memory, BLOCK_BYTES, 64, e.dev, (void **)&blocks[i / 2][i % 2]));
    for (int moment = 0; moment < MOMENTS; moment++) {
        int is_falling = blocks[moment][0] > blocks[moment][1];
        char *begin = blocks[moment][is_falling], *end = blocks[moment][!is_falling];
        CK(begin + BLOCK_BYTES != end);
        CK(moment == 0 && zeMemFree(e.ctx, end));
        CK(zeKernelSetArgumentValue(kernel, 0, sizeof begin, &begin));
        TRY(zeKernelSetArgumentValue(kernel, 1, sizeof end, &end));
        if (!bug || moment > 0)
            TRY(zeCommandListAppendLaunchKernel(e.list, kernel, &(ze_group_count_t){1, 1, 1}, NULL, 0, NULL));
        CK(moment == 1 && zeMemFree(e.ctx, end));
        finish(e.list);
        CK(zeMemFree(e.ctx, begin));
    }
    CK(zeKernelDestroy(kernel));
    CK(zeModuleDestroy(module));
}
