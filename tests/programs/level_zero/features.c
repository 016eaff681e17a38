/* Scenarios for what the test driver lacks. They run on idle_loader.c. */
#include "scenario.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <unistd.h>

enum { MUTABLE_LIST = 0x20016, SYSTEM_MEMORY = 0x20037, EVENT_SYNC_MODE = 0x30016, EXTERNAL_COUNTER = 0x2003B };

/* Calls a function that Debian's headers lack, with arguments of the types that they have here. */
#define NEWER(name, ...) ((ze_result_t(*)())newer(#name))(__VA_ARGS__)
/* The same for one that only Intel's driver has. */
#define INTELS(name, ...) ((ze_result_t(*)())extension(#name))(__VA_ARGS__)

static char answer[256]; /* for whatever a query gives */

/* Images and samplers */

static const ze_image_desc_t image_desc = {.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC, .width = 16, .height = 16};

static ze_image_handle_t own_image(void)
{
    ze_image_handle_t image;
    CK(zeImageCreate(e.ctx, e.dev, &image_desc, &image));
    return image;
}

static ze_sampler_handle_t own_sampler(void)
{
    ze_sampler_handle_t sampler;
    CK(zeSamplerCreate(e.ctx, e.dev, &(ze_sampler_desc_t){.stype = ZE_STRUCTURE_TYPE_SAMPLER_DESC}, &sampler));
    return sampler;
}

SCENARIO(leak_image_view)
{
    ze_image_handle_t image = own_image(), views[2];
    CK(zeImageViewCreateExp(e.ctx, e.dev, &image_desc, image, &views[0])); /* leak_image_view */
    CK(NEWER(zeImageViewCreateExt, e.ctx, e.dev, &image_desc, image, &views[1]));
    CK(zeImageDestroy(image));
    CK(zeImageDestroy(views[1]));
    if (!bug)
        CK(zeImageDestroy(views[0]));
}

SCENARIO(dead_image)
{
    ze_image_handle_t image = own_image();
    if (bug)
        CK(zeImageDestroy(image));
    REFUSED(zeContextMakeImageResident(e.ctx, e.dev, image)); /* dead_image */
    REFUSED(zeContextEvictImage(e.ctx, e.dev, image));
    REFUSED(zeImageGetMemoryPropertiesExp(image, (void *)answer));
    REFUSED(zeImageGetAllocPropertiesExt(e.ctx, image, (void *)answer));
    REFUSED(NEWER(zeImageGetDeviceOffsetExp, image, answer));
    CK(NEWER(zeMemGetPitchFor2dImage, e.ctx, e.dev, (size_t)16, (size_t)16, 4, answer));
    if (!bug)
        CK(zeImageDestroy(image));
}

/* Each of the six is refused if the first image is dead. */
static void copy_in_every_way(ze_image_handle_t first, ze_image_handle_t second, void *memory)
{
    REFUSED(zeCommandListAppendImageCopy(e.list, first, second, NULL, 0, NULL)); /* copy_of_dead_image */
    REFUSED(zeCommandListAppendImageCopyRegion(e.list, second, first, NULL, NULL, NULL, 0, NULL));
    REFUSED(zeCommandListAppendImageCopyFromMemory(e.list, first, a, NULL, NULL, 0, NULL));
    REFUSED(zeCommandListAppendImageCopyFromMemoryExt(e.list, first, a, NULL, 0, 0, NULL, 0, NULL));
    REFUSED(zeCommandListAppendImageCopyToMemory(e.list, memory, first, NULL, NULL, 0, NULL));
    REFUSED(zeCommandListAppendImageCopyToMemoryExt(e.list, memory, first, NULL, 0, 0, NULL, 0, NULL));
    finish(e.list);
}

SCENARIO(copy_of_dead_image)
{
    ze_image_handle_t first = own_image(), second = own_image();
    unsigned char *block = own_device_block(e.ctx);
    if (bug)
        CK(zeImageDestroy(first));
    copy_in_every_way(first, second, block);
    if (!bug) {
        CK(copy(e.list, b, block, NULL, NULL)); /* which the image has filled */
        finish(e.list);
        CK(zeImageDestroy(first));
    }
    CK(zeImageDestroy(second) | zeMemFree(e.ctx, block));
}

SCENARIO(free_destination_of_image_copy)
{
    ze_image_handle_t image = own_image();
    unsigned char *block = own_device_block(e.ctx);
    CK(zeCommandListAppendImageCopyToMemory(e.list, block, image, NULL, NULL, 0, NULL));
    if (!bug)
        finish(e.list);
    CK(zeMemFree(e.ctx, block)); /* free_destination_of_image_copy */
    finish(e.list);
    CK(zeImageDestroy(image));
}

static ze_module_handle_t module;
static ze_kernel_handle_t kernel;
static const ze_group_count_t one_group = {1, 1, 1};

static void open_kernel(const char *name)
{
    module = own_spirv_module();
    CK(zeKernelCreate(module, &(ze_kernel_desc_t){.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name},
                      &kernel));
}

static void close_kernel(void)
{
    CK(zeKernelDestroy(kernel));
    CK(zeModuleDestroy(module));
}

SCENARIO(leak_sampler)
{
    ze_sampler_handle_t sampler = own_sampler(); /* leak_sampler */
    if (!bug)
        CK(zeSamplerDestroy(sampler));
}

SCENARIO(dead_sampler_as_argument)
{
    ze_image_handle_t image = own_image();
    ze_sampler_handle_t sampler = own_sampler();
    open_kernel("every_kind");
    CK(zeKernelSetArgumentValue(kernel, 2, sizeof image, &image));
    CK(zeKernelSetArgumentValue(kernel, 4, sizeof sampler, &sampler));
    if (bug)
        CK(zeSamplerDestroy(sampler));
    REFUSED(zeCommandListAppendLaunchKernel(e.list, kernel, &one_group, NULL, 0, NULL)); /* dead_sampler_as_argument */
    finish(e.list);
    if (!bug)
        CK(zeSamplerDestroy(sampler));
    CK(zeImageDestroy(image));
    close_kernel();
}

SCENARIO(dead_image_among_arguments)
{
    ze_image_handle_t source = own_image(), target = own_image();
    ze_sampler_handle_t sampler = own_sampler();
    size_t local_bytes = 64;
    long number = 1;
    void *arguments[] = {&a, &local_bytes, &source, &target, &sampler, &number, &b};
    open_kernel("every_kind");
    if (bug)
        CK(zeImageDestroy(target));
    REFUSED(NEWER(zeCommandListAppendLaunchKernelWithArguments, e.list, kernel, one_group, one_group, arguments, NULL,
                  NULL, 0, NULL)); /* dead_image_among_arguments */
    finish(e.list);
    if (!bug)
        CK(zeImageDestroy(target));
    CK(zeImageDestroy(source) | zeSamplerDestroy(sampler));
    close_kernel();
}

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
    ze_context_handle_t other;
    CK(zeContextCreate(driver, &(ze_context_desc_t){.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &other));
    if (bug)
        CK(zeContextDestroy(other));
    REFUSED(zeCommandListAppendMemoryCopyFromContext(e.list, a, other, b, BYTES, NULL, 0,
                                                     NULL)); /* copy_from_dead_context */
    finish(e.list);
    if (!bug)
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

extern void (*idle_loader_hook)(void);
static sem_t has_entered, may_leave;

static void stay_inside(void)
{
    idle_loader_hook = NULL;
    sem_post(&has_entered);
    sem_wait(&may_leave);
}

/* `second` runs while another thread is inside the driver's call that `first` makes. */
static void overlap(void *(*first)(void *), void *(*second)(void *), void *argument)
{
    pthread_t thread;
    sem_init(&has_entered, 0, 0);
    sem_init(&may_leave, 0, 0);
    idle_loader_hook = stay_inside;
    pthread_create(&thread, NULL, first, argument);
    sem_wait(&has_entered);
    for (int i = 0; i < 100; i++) {
        second(argument);
        usleep(1000);
    }
    sem_post(&may_leave);
    pthread_join(thread, NULL);
}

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
