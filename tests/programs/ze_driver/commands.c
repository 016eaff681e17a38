/* Memory, lists, events and fences as version 1.4 has them, used well and used badly. */
#include <dlfcn.h>
#include <pthread.h>

#include "scenario.h"

static void an_append_returns_before_its_command_runs(env *e)
{
    unsigned char *block = new_block(e);
    flag gate = new_flag(e), done = new_flag(e);
    CK(fill(e->list, block, 7, gate.event, done.event));
    PENDING(zeEventHostSynchronize(done.event, A_WHILE_NS));
    EXPECT(block[0] == 0);
    CK(zeEventHostSignal(gate.event));
    await(done);
    EXPECT(block[0] == 7 && block[BYTES - 1] == 7);
    EXPECT(!dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_NOLOAD));
}

static void a_synchronous_list_waits_for_its_command(env *e)
{
    unsigned char *block = new_block(e);
    CK(fill(new_immediate_list(e, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS, 0), block, 3, NULL, NULL));
    EXPECT(block[BYTES - 1] == 3);
}

static void a_wait_may_come_before_its_signal(env *e)
{
    unsigned char *in = new_block(e), *out = new_block(e);
    flag filled = new_flag(e);
    CK(zeCommandListAppendMemoryCopy(e->list, out, in, BYTES, NULL, 1, &filled.event));
    CK(fill(new_immediate_list(e, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, 0), in, 5, NULL, filled.event));
    finish(e, e->list);
    EXPECT(out[BYTES - 1] == 5);
}

static void a_regular_list_is_replayed_and_reset(env *e)
{
    unsigned char *in = new_block(e), *out = new_block(e);
    flag gate = new_flag(e);
    ze_command_list_handle_t list = new_regular_list(e, 0);
    ze_command_queue_handle_t queue = new_queue(e);
    ze_fence_handle_t fence;
    CK(zeFenceCreate(queue, &(ze_fence_desc_t){.stype = ZE_STRUCTURE_TYPE_FENCE_DESC}, &fence));
    CK(zeCommandListAppendWaitOnEvents(list, 1, &gate.event));
    CK(zeCommandListAppendEventReset(list, gate.event));
    CK(zeCommandListAppendMemoryCopy(list, out, in, BYTES, NULL, 0, NULL));
    CK(zeCommandListClose(list));
    for (int round = 1; round <= 100; round++) {
        PENDING(zeFenceQueryStatus(fence));
        CK(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
        PENDING(zeCommandQueueSynchronize(queue, 1000));
        in[9] = round;
        CK(zeEventHostSignal(gate.event));
        CK(zeFenceHostSynchronize(fence, UINT64_MAX));
        EXPECT(out[9] == round);
        CK(zeFenceReset(fence));
    }
    CK(zeCommandListReset(list));
    CK(fill(list, in, 1, NULL, NULL));
    CK(zeCommandListClose(list));
    CK(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    CK(zeCommandQueueSynchronize(queue, UINT64_MAX));
    EXPECT(in[9] == 1 && out[9] == 100);
}

static void patterns_and_regions_land_where_they_should(env *e)
{
    char *cube = new_device_memory(e, 64, 0), out[10] = "";
    const ze_copy_region_t from = {1, 1, 1, 2, 2, 2}, to = {0, 0, 0, 2, 2, 2};
    CK(zeCommandListAppendMemoryFill(e->list, cube, "abcdefghijklmnopqrstuvwxyzABCDEF", 32, 64, NULL, 0, NULL));
    CK(zeCommandListAppendBarrier(e->list, NULL, 0, NULL));
    CK(zeCommandListAppendMemoryCopyRegion(e->list, out, &to, 2, 4, cube, &from, 4, 16, NULL, 0, NULL));
    finish(e, e->list);
    EXPECT(strcmp(out, "vwzAfgjk") == 0);
}

static void timestamps_follow_the_order_of_commands(env *e)
{
    flag filled = new_flag(e);
    uint64_t before, unused, after = 0;
    ze_kernel_timestamp_result_t asked, appended = {0};
    CK(zeDeviceGetGlobalTimestamps(e->dev, &unused, &before));
    PENDING(zeEventQueryKernelTimestamp(filled.event, &asked));
    CK(fill(e->list, new_block(e), 1, NULL, filled.event));
    CK(zeCommandListAppendWriteGlobalTimestamp(e->list, &after, NULL, 1, &filled.event));
    CK(zeCommandListAppendQueryKernelTimestamps(e->list, 1, &filled.event, &appended, NULL, NULL, 1, &filled.event));
    finish(e, e->list);
    CK(zeEventQueryKernelTimestamp(filled.event, &asked));
    EXPECT(before <= asked.global.kernelStart && asked.global.kernelEnd <= after);
    EXPECT(appended.global.kernelEnd == asked.global.kernelEnd);
}

static void an_interior_pointer_finds_its_allocation(env *e)
{
    enum { ALIGNMENT = 1 << 20 };
    char *memory = new_device_memory(e, 100, ALIGNMENT);
    ze_memory_allocation_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    ze_device_handle_t device;
    void *start;
    size_t size;
    CK(zeMemGetAddressRange(e->ctx, memory + 99, &start, &size));
    EXPECT(start == memory && size == 100 && (uintptr_t)memory % ALIGNMENT == 0);
    CK(zeMemGetAllocProperties(e->ctx, memory + 99, &properties, &device));
    EXPECT(properties.type == ZE_MEMORY_TYPE_DEVICE && device == e->dev);
    CK(zeMemGetAllocProperties(e->ctx, memory + 100, &properties, NULL));
    EXPECT(properties.type == ZE_MEMORY_TYPE_UNKNOWN);
}

static void a_reset_is_immediate_on_an_idle_list_and_waits_on_a_busy_one(env *e)
{
    flag gate = new_flag(e), stale = new_flag(e);
    CK(zeEventHostSignal(stale.event));
    CK(zeCommandListAppendEventReset(e->list, stale.event));
    PENDING(zeEventQueryStatus(stale.event));

    CK(zeEventHostSignal(stale.event));
    CK(zeCommandListAppendWaitOnEvents(e->list, 1, &gate.event));
    CK(zeCommandListAppendEventReset(e->list, stale.event));
    CK(zeEventQueryStatus(stale.event));
    CK(zeEventHostSignal(gate.event));
    finish(e, e->list);
    PENDING(zeEventQueryStatus(stale.event));
}

static void *fill_and_check(void *shared)
{
    const env *e = shared;
    for (char round = 1; round < 100; round++) {
        unsigned char *block = new_block(e);
        ze_command_list_handle_t list = new_immediate_list(e, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, 0);
        CK(fill(list, block, round, NULL, NULL));
        finish(e, list);
        EXPECT(block[BYTES - 1] == (unsigned char)round);
        CK(zeCommandListDestroy(list));
        CK(zeMemFree(e->ctx, block));
    }
    return NULL;
}

static void threads_work_side_by_side(env *e)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        EXPECT(pthread_create(&threads[i], NULL, fill_and_check, e) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void work_survives_the_destruction_of_all_it_uses(env *e)
{
    unsigned char *in = new_block(e), out[BYTES] = {0};
    flag gate = new_flag(e), filled = new_flag(e), done = new_flag(e);
    ze_command_list_handle_t list = new_regular_list(e, 0);
    ze_command_queue_handle_t queue = new_queue(e);
    CK(fill(list, in, 9, gate.event, filled.event));
    CK(zeCommandListAppendMemoryCopy(list, out, in, BYTES, done.event, 1, &filled.event));
    CK(zeCommandListClose(list));
    CK(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    CK(zeMemFree(e->ctx, in));
    for (size_t pages = 1; pages < 100; pages++) /* more than the driver keeps after a free */
        CK(zeMemFree(e->ctx, new_device_memory(e, pages << 12, 0)));
    CK(zeEventPoolDestroy(filled.pool));
    CK(zeEventDestroy(filled.event));
    CK(zeCommandListDestroy(list));
    CK(zeCommandQueueDestroy(queue));
    CK(zeContextDestroy(e->ctx));
    CK(zeEventHostSignal(gate.event));
    await(done);
    EXPECT(out[BYTES - 1] == 9);
}

static void a_program_may_exit_with_work_pending(env *e)
{
    flag never = new_flag(e), done = new_flag(e);
    CK(fill(e->list, new_block(e), 1, never.event, done.event));
    PENDING(zeEventQueryStatus(done.event));
}

static void dead_handles_are_refused(env *e)
{
    flag gone = new_flag(e);
    drop(gone);
    FAILS(zeEventDestroy(gone.event), INVALID_ARGUMENT);
    FAILS(zeCommandListAppendWaitOnEvents(e->list, 1, &gone.event), INVALID_ARGUMENT);
    FAILS(zeEventHostSignal((ze_event_handle_t)e->list), INVALID_ARGUMENT);
    FAILS(zeCommandListClose(NULL), INVALID_NULL_HANDLE);
    env_close(e);
    FAILS(zeCommandListAppendBarrier(e->list, NULL, 0, NULL), INVALID_ARGUMENT);
    FAILS(zeContextDestroy(e->ctx), INVALID_ARGUMENT);
}

static void misused_memory_is_refused(env *e)
{
    env other = env_open();
    unsigned char *block = new_block(e);
    void *memory;
    FAILS(fill(e->list, block + 1, 1, NULL, NULL), INVALID_SIZE);
    FAILS(zeMemFree(e->ctx, block + 1), INVALID_ARGUMENT);
    FAILS(zeMemFree(other.ctx, block), INVALID_ARGUMENT);
    CK(zeMemFree(e->ctx, block));
    FAILS(zeMemFree(e->ctx, block), INVALID_ARGUMENT);
    FAILS(fill(e->list, block, 1, NULL, NULL), INVALID_ARGUMENT);
    FAILS(zeMemAllocHost(e->ctx, &host_memory, SIZE_MAX, 0, &memory), UNSUPPORTED_SIZE);
    FAILS(zeMemAllocHost(e->ctx, &host_memory, 8, 3, &memory), UNSUPPORTED_ALIGNMENT);
    EXPECT(new_block(e) == block);
}

static void misused_lists_are_refused(env *e)
{
    env other = env_open();
    ze_command_list_handle_t list = new_regular_list(e, 0);
    ze_command_queue_handle_t queue = new_queue(e);
    FAILS(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL), INVALID_ARGUMENT);
    CK(zeCommandListClose(list));
    FAILS(zeCommandListAppendBarrier(list, NULL, 0, NULL), INVALID_ARGUMENT);
    FAILS(zeCommandQueueExecuteCommandLists(new_queue(&other), 1, &list, NULL), INVALID_ARGUMENT);
    FAILS(zeCommandQueueExecuteCommandLists(queue, 1, &e->list, NULL), INVALID_COMMAND_LIST_TYPE);
}

static void what_is_not_implemented_returns_an_error(env *e)
{
    ze_sampler_handle_t sampler;
    ze_ipc_mem_handle_t shared;
    EXPECT(zeSamplerCreate(e->ctx, e->dev, &(ze_sampler_desc_t){0}, &sampler) != ZE_RESULT_SUCCESS);
    EXPECT(zeMemGetIpcHandle(e->ctx, new_block(e), &shared) != ZE_RESULT_SUCCESS);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(an_append_returns_before_its_command_runs),
        SCENARIO(a_synchronous_list_waits_for_its_command),
        SCENARIO(a_wait_may_come_before_its_signal),
        SCENARIO(a_regular_list_is_replayed_and_reset),
        SCENARIO(patterns_and_regions_land_where_they_should),
        SCENARIO(timestamps_follow_the_order_of_commands),
        SCENARIO(an_interior_pointer_finds_its_allocation),
        SCENARIO(threads_work_side_by_side),
        SCENARIO(work_survives_the_destruction_of_all_it_uses),
        SCENARIO(a_program_may_exit_with_work_pending),
        SCENARIO(dead_handles_are_refused),
        SCENARIO(misused_memory_is_refused),
        SCENARIO(misused_lists_are_refused),
        SCENARIO(what_is_not_implemented_returns_an_error),
        SCENARIO(a_reset_is_immediate_on_an_idle_list_and_waits_on_a_busy_one),
        {0},
    };
    return run_scenario(scenarios, argc, argv);
}
