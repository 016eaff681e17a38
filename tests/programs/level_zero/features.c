/* Memory, lists and contexts of the sorts that the test driver lacks. */
#include "idle.h"

/* Memory that is no allocation of the program's */

static ze_ipc_mem_handle_t ipc;

static unsigned char *own_mapping(void)
{
    void *mapping;
    CK(zeMemOpenIpcHandle(e.ctx, e.dev, ipc, 0, &mapping));
    return mapping;
}

static unsigned char *own_reservation(void)
{
    void *range;
    CK(zeVirtualMemReserve(e.ctx, NULL, BYTES, &range));
    return range;
}

static ze_physical_mem_handle_t own_physical_memory(void)
{
    ze_physical_mem_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, .size = BYTES};
    ze_physical_mem_handle_t physical;
    CK(zePhysicalMemCreate(e.ctx, e.dev, &desc, &physical));
    return physical;
}

static void fill_and_read(void *memory)
{
    CK(fill(e.list, memory, NULL, NULL));
    barrier(e.list);
    CK(copy(e.list, a, memory, NULL, NULL));
    finish(e.list);
}

SCENARIO(leak_ipc_mapping)
{
    void *second;
    unsigned char *first = own_mapping(); /* leak_ipc_mapping */
    CK(INTELS(zexMemOpenIpcHandles, e.ctx, e.dev, 1, &ipc, 0, &second));
    fill_and_read(first);
    CK(zeMemFree(e.ctx, second));
    if (!bug)
        CK(zeMemCloseIpcHandle(e.ctx, first));
}

SCENARIO(close_ipc_mapping_twice)
{
    unsigned char *mapping = own_mapping();
    CK(zeMemCloseIpcHandle(e.ctx, mapping));
    if (bug)
        REFUSED(zeMemCloseIpcHandle(e.ctx, mapping)); /* close_ipc_mapping_twice */
}

SCENARIO(export_freed_memory)
{
    unsigned char *block = own_device_block(e.ctx);
    if (bug)
        CK(zeMemFree(e.ctx, block));
    REFUSED(zeMemGetIpcHandle(e.ctx, block, &ipc)); /* export_freed_memory */
    REFUSED(NEWER(zeMemGetIpcHandleWithProperties, e.ctx, block, NULL, &ipc));
    REFUSED(INTELS(zexMemGetIpcHandles, e.ctx, block, answer, &ipc));
    CK(NEWER(zeMemGetFileDescriptorFromIpcHandleExp, e.ctx, ipc, answer));
    CK(NEWER(zeMemGetIpcHandleFromFileDescriptorExp, e.ctx, UINT64_C(3), &ipc));
    CK(NEWER(zeMemPutIpcHandle, e.ctx, ipc));
    if (bug)
        return;
    CK(copy(e.list, a, block, NULL, NULL)); /* which the other process has filled */
    finish(e.list);
    CK(zeMemFree(e.ctx, block));
}

SCENARIO(leak_reservation)
{
    const ze_memory_access_attribute_t access = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;
    unsigned char *range = own_reservation(); /* leak_reservation */
    ze_physical_mem_handle_t physical = own_physical_memory();
    CK(zeVirtualMemQueryPageSize(e.ctx, e.dev, BYTES, (void *)answer));
    CK(zeVirtualMemMap(e.ctx, range, BYTES, physical, 0, access));
    CK(zeVirtualMemSetAccessAttribute(e.ctx, range, BYTES, access));
    CK(zeVirtualMemGetAccessAttribute(e.ctx, range, BYTES, (void *)answer, (void *)answer));
    fill_and_read(range);
    CK(zeVirtualMemUnmap(e.ctx, range, BYTES));
    CK(zePhysicalMemDestroy(e.ctx, physical));
    if (!bug)
        CK(zeVirtualMemFree(e.ctx, range, BYTES));
}

SCENARIO(map_dead_physical_memory)
{
    unsigned char *range = own_reservation();
    ze_physical_mem_handle_t physical = own_physical_memory();
    if (bug)
        CK(zePhysicalMemDestroy(e.ctx, physical));
    REFUSED(zeVirtualMemMap(e.ctx, range, BYTES, physical, 0, 0)); /* map_dead_physical_memory */
    REFUSED(NEWER(zePhysicalMemGetProperties, e.ctx, physical, answer));
    CK(zeVirtualMemFree(e.ctx, range, BYTES));
    if (!bug)
        CK(zePhysicalMemDestroy(e.ctx, physical));
}

SCENARIO(race_in_reservation)
{
    unsigned char *range = own_reservation();
    CK(fill(e.list, range, NULL, NULL));
    if (!bug)
        barrier(e.list);
    CK(copy(e.list, a, range, NULL, NULL)); /* race_in_reservation */
    finish(e.list);
    CK(zeVirtualMemFree(e.ctx, range, BYTES));
}

/* Leaves a fill pending in the faulty variant. */
static void fill_and_forget(void *memory)
{
    CK(fill(e.list, memory, NULL, NULL));
    if (!bug)
        finish(e.list);
}

SCENARIO(close_mapping_in_use)
{
    unsigned char *mapping = own_mapping();
    fill_and_forget(mapping + BYTES);
    CK(zeMemCloseIpcHandle(e.ctx, mapping)); /* close_mapping_in_use */
    finish(e.list);
}

SCENARIO(unmap_range_in_use)
{
    unsigned char *range = own_reservation();
    fill_and_forget(range);
    CK(zeVirtualMemUnmap(e.ctx, range, BYTES)); /* unmap_range_in_use */
    finish(e.list);
    CK(zeVirtualMemFree(e.ctx, range, BYTES));
}

SCENARIO(destroy_module_of_variable_in_use)
{
    void *variable;
    module = own_spirv_module();
    CK(zeModuleGetGlobalPointer(module, "variable", NULL, &variable));
    fill_and_forget(variable);
    CK(zeModuleDestroy(module)); /* destroy_module_of_variable_in_use */
    finish(e.list);
}

SCENARIO(build_for_ray_tracing)
{
    CK(NEWER(zeRTASBuilderCreateExt, driver, answer, answer));
}

static unsigned char *freed_address(void)
{
    unsigned char *block = own_device_block(e.ctx);
    CK(zeMemFree(e.ctx, block));
    return block;
}

SCENARIO(freed_address_is_given_out_again)
{
    unsigned char *old = freed_address();
    if (bug) {
        REFUSED(fill(e.list, old, NULL, NULL)); /* freed_address_is_given_out_again */
        return;
    }
    EXPECT(own_reservation() == old);
    fill_and_read(old);
    CK(zeVirtualMemFree(e.ctx, old, BYTES));

    EXPECT(freed_address() == old && own_mapping() == old);
    fill_and_read(old);
    CK(zeMemCloseIpcHandle(e.ctx, old));

    void *variable;
    EXPECT(freed_address() == old);
    open_kernel("twice");
    CK(zeModuleGetGlobalPointer(module, "variable", NULL, &variable));
    EXPECT(variable == old);
    fill_and_read(variable);
    close_kernel();
}

/* The size is the file's, which is 64 KB here. */
SCENARIO(range_leaves_imported_file)
{
    const ze_external_memory_import_fd_t file = {.stype = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD};
    const ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, .pNext = &file};
    unsigned char *block;
    CK(zeMemAllocDevice(e.ctx, &desc, 1, 0, e.dev, (void **)&block));
    CK(copy(e.list, a, block + (64 << 10) - BYTES + bug, NULL, NULL)); /* range_leaves_imported_file */
    finish(e.list);
    CK(zeMemCloseIpcHandle(e.ctx, block));
}

SCENARIO(leak_imported_system_memory)
{
    unsigned char *own = aligned_alloc(4096, 4096);
    const struct {
        ze_base_desc_t base;
        void *memory;
        uint64_t bytes;
    } system = {{(ze_structure_type_t)SYSTEM_MEMORY, NULL}, own, 4096};
    const ze_host_mem_alloc_desc_t desc = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, &system, 0};
    void *block;
    CK(zeMemAllocHost(e.ctx, &desc, 4096, 0, &block)); /* leak_imported_system_memory */
    fill_and_read(block);
    if (bug)
        return;
    CK(zeMemFree(e.ctx, block));
    fill_and_read(own);
    free(own);
}

SCENARIO(ask_for_unknown_range)
{
    EXPECT(zeMemGetAddressRange(e.ctx, answer, NULL, NULL) != ZE_RESULT_SUCCESS);
}

/* Commands */

SCENARIO(copy_from_dead_context)
{
    ze_context_handle_t other = own_context();
    if (bug)
        CK(zeContextDestroy(other));
    REFUSED(zeCommandListAppendMemoryCopyFromContext(e.list, a, other, b, BYTES, NULL, 0,
                                                     NULL)); /* copy_from_dead_context */
    finish(e.list);
    if (!bug)
        CK(zeContextDestroy(other));
}

static ze_result_t copy_from(list_t list, ze_context_handle_t context, const void *source)
{
    return zeCommandListAppendMemoryCopyFromContext(list, a, context, source, BYTES, NULL, 0,
                                                    NULL); /* race_across_contexts */
}

SCENARIO(race_across_contexts)
{
    ze_context_handle_t other = own_context();
    unsigned char *block = own_device_block(other);
    ze_command_queue_desc_t desc = async_queue;
    list_t list;
    desc.mode = bug ? desc.mode : ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    CK(zeCommandListCreateImmediate(other, e.dev, &desc, &list));
    CK(fill(list, block, NULL, NULL));
    CK(copy_from(e.list, other, block));
    CK(NEWER(zeDeviceSynchronize, e.dev));
    CK(zeCommandListDestroy(list) | zeMemFree(other, block));
    CK(zeContextDestroy(other));
}

SCENARIO(free_source_in_other_context)
{
    ze_context_handle_t other = own_context();
    unsigned char *block = own_device_block(other);
    list_t list = regular(0);
    CK(copy_from(list, other, block) | zeCommandListClose(list));
    CK(execute(list, NULL));
    if (!bug)
        CK(zeCommandQueueSynchronize(queue, FOREVER));
    CK(zeMemFree(other, block)); /* free_source_in_other_context */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
    CK(zeContextDestroy(other));
}

SCENARIO(recorded_source_of_other_context_is_gone)
{
    ze_context_handle_t other = own_context();
    unsigned char *block = own_device_block(other);
    list_t list = regular(0);
    CK(copy_from(list, other, block) | zeCommandListClose(list));
    if (bug)
        CK(zeMemFree(other, block));
    REFUSED(execute(list, NULL)); /* recorded_source_of_other_context_is_gone */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
    if (!bug)
        CK(zeMemFree(other, block));
    CK(zeContextDestroy(other));
}

SCENARIO(system_barrier_is_no_wait)
{
    unsigned char *block = own_device_block(e.ctx);
    CK(fill(e.list, block, NULL, NULL));
    CK(zeContextSystemBarrier(e.ctx, e.dev));
    if (!bug)
        finish(e.list);
    CK(zeMemFree(e.ctx, block)); /* system_barrier_is_no_wait */
    finish(e.list);
}

SCENARIO(only_a_submitted_fence_can_hang)
{
    ze_fence_handle_t fence = own_fence(queue);
    list_t list = regular(0);
    CK(fill(list, a, new_event(), NULL));
    CK(zeCommandListClose(list));
    if (bug)
        CK(execute(list, fence));
    EXPECT(zeFenceHostSynchronize(fence, FOREVER) == ZE_RESULT_NOT_READY); /* only_a_submitted_fence_can_hang */
    CK(zeFenceDestroy(fence));
}

SCENARIO(pitch_of_zero_repeats_a_row)
{
    const ze_copy_region_t rows = {.width = BYTES, .height = 4, .depth = 2};
    static unsigned char all[8 * BYTES];
    CK(zeCommandListAppendMemoryCopyRegion(e.list, all, &rows, BYTES, 4 * BYTES, a, &rows, bug ? BYTES : 0, 0, NULL, 0,
                                           NULL)); /* pitch_of_zero_repeats_a_row */
    finish(e.list);
}

SCENARIO(offsets_of_timestamps_come_later)
{
    list_t list = regular(0);
    event_t event = new_event();
    size_t *offsets = (size_t *)new_block(&e);
    *offsets = SIZE_MAX / 2;
    CK(zeCommandListAppendQueryKernelTimestamps(list, 1, &event, a, offsets, NULL, 0, NULL));
    *offsets = 0;
    CK(zeCommandListClose(list));
    if (bug)
        CK(zeMemFree(e.ctx, offsets));
    REFUSED(execute(list, NULL)); /* offsets_of_timestamps_come_later */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
    if (!bug)
        CK(zeMemFree(e.ctx, offsets));
}

/* Cloned and mutable lists */

static list_t own_clone(list_t original)
{
    list_t clone;
    CK(zeCommandListClose(original));
    CK(NEWER(zeCommandListCreateCloneExp, original, &clone));
    return clone;
}

SCENARIO(leak_clone)
{
    list_t clone = own_clone(regular(0)); /* leak_clone */
    if (!bug)
        CK(zeCommandListDestroy(clone));
}

SCENARIO(dead_memory_in_clone)
{
    unsigned char *block = own_device_block(e.ctx);
    list_t original = regular(0);
    CK(fill(original, block, NULL, NULL));
    list_t clone = own_clone(original);
    CK(zeCommandListReset(original));
    if (bug)
        CK(zeMemFree(e.ctx, block));
    REFUSED(execute(clone, NULL)); /* dead_memory_in_clone */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
    CK(zeCommandListDestroy(clone));
    if (!bug)
        CK(zeMemFree(e.ctx, block));
}

static list_t mutable_list(void)
{
    const ze_base_desc_t next = {(ze_structure_type_t)MUTABLE_LIST, NULL};
    const ze_command_list_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, .pNext = &next};
    list_t *list = &made.lists[made.list_count++];
    CK(zeCommandListCreate(e.ctx, e.dev, &desc, list));
    CK(NEWER(zeCommandListIsMutableExp, *list, answer));
    CK(NEWER(zeCommandListGetNextCommandIdExp, *list, answer, answer));
    return *list;
}

/* Records a launch whose argument is then freed. */
static void record_stale_launch(list_t list, bool has_variable)
{
    unsigned char *block = own_device_block(e.ctx);
    open_kernel("twice");
    CK(NEWER(zeCommandListGetNextCommandIdWithKernelsExp, list, answer, 1, &kernel, answer));
    CK(zeKernelSetArgumentValue(kernel, 1, sizeof block, &block));
    if (has_variable)
        CK(INTELS(zexKernelSetArgumentVariable, kernel, 1, answer));
    CK(zeCommandListAppendLaunchKernel(list, kernel, &one_group, NULL, 0, NULL));
    CK(zeMemFree(e.ctx, block));
}

SCENARIO(stale_argument_is_replaced)
{
    list_t list = mutable_list();
    record_stale_launch(list, false);
    if (!bug)
        CK(NEWER(zeCommandListUpdateMutableCommandsExp, list, answer));
    CK(zeCommandListClose(list));
    REFUSED(execute(list, NULL)); /* stale_argument_is_replaced */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
    close_kernel();
}

SCENARIO(stale_argument_is_a_variable)
{
    list_t list = mutable_list();
    record_stale_launch(list, !bug);
    CK(zeCommandListClose(list));
    REFUSED(execute(list, NULL)); /* stale_argument_is_a_variable */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
    close_kernel();
}

SCENARIO(dead_kernel_is_put_into_a_list)
{
    list_t list = mutable_list();
    open_kernel("twice");
    if (bug)
        close_kernel();
    REFUSED(NEWER(zeCommandListUpdateMutableCommandKernelsExp, list, 1, answer,
                  &kernel)); /* dead_kernel_is_put_into_a_list */
    if (!bug)
        close_kernel();
}

SCENARIO(dead_events_are_replaced)
{
    list_t list = mutable_list();
    event_t after = own_event(pool), done = own_event(pool), new_after = new_event();
    CK(fill(list, a, after, done));
    if (!bug) {
        CK(NEWER(zeCommandListUpdateMutableCommandSignalEventExp, list, UINT64_C(1), new_event()));
        CK(NEWER(zeCommandListUpdateMutableCommandWaitEventsExp, list, UINT64_C(1), 1, &new_after));
    }
    CK(zeEventDestroy(after) | zeEventDestroy(done) | zeEventHostSignal(new_after) | zeCommandListClose(list));
    REFUSED(execute(list, NULL)); /* dead_events_are_replaced */
    CK(zeCommandQueueSynchronize(queue, FOREVER));
}

/* Two threads in calls on one list */

static void *update(void *list)
{
    CK(NEWER(zeCommandListUpdateMutableCommandsExp, list, answer)); /* update_from_two_threads */
    return NULL;
}

static void *ask_for_an_id(void *list)
{
    CK(NEWER(zeCommandListGetNextCommandIdExp, list, answer, answer));
    return NULL;
}

SCENARIO(update_from_two_threads)
{
    overlap(update, bug ? update : ask_for_an_id, mutable_list());
}

/* Default contexts */

static ze_context_handle_t default_context_of(ze_driver_handle_t of)
{
    return ((ze_context_handle_t(*)(ze_driver_handle_t))newer("zeDriverGetDefaultContext"))(of);
}

SCENARIO(leak_in_default_context)
{
    ze_context_handle_t (*get)(void) = newer("zerGetDefaultContext");
    unsigned char *block = own_device_block(get()); /* leak_in_default_context */
    if (!bug)
        CK(zeMemFree(get(), block));
}

SCENARIO(device_wait_covers_each_default_context)
{
    ze_driver_handle_t second_driver = (ze_driver_handle_t)answer;
    ze_context_handle_t context = default_context_of(driver);
    EXPECT(default_context_of(second_driver) != context);
    list_t list;
    CK(zeCommandListCreateImmediate(context, e.dev, &async_queue, &list));
    unsigned char *block = own_device_block(context);
    CK(fill(list, block, NULL, NULL));
    if (!bug)
        CK(NEWER(zeDeviceSynchronize, e.dev));
    CK(zeMemFree(context, block)); /* device_wait_covers_each_default_context */
    CK(NEWER(zeDeviceSynchronize, e.dev));
    CK(zeCommandListDestroy(list));
}

/* Only a launch brings the two contexts together, as they have one driver. */
SCENARIO(argument_of_default_context)
{
    ze_context_handle_t context = default_context_of(driver);
    unsigned char *block = own_device_block(context);
    open_kernel("twice");
    CK(zeKernelSetArgumentValue(kernel, 1, sizeof block, &block));
    if (!bug)
        CK(zeKernelSetArgumentValue(kernel, 1, sizeof a, &a));
    CK(zeCommandListAppendLaunchKernel(e.list, kernel, &one_group, NULL, 0, NULL)); /* argument_of_default_context */
    finish(e.list);
    close_kernel();
    CK(zeMemFree(context, block));
}
