/* Loads Level Zero, and finds and opens devices. Each has a context, whose memory only that context's lists touch. */
#include "runtime/level_zero/level_zero.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_DRIVERS = 32, MAX_DEVICES = 128, MAX_MEMORIES = 16, MAX_QUEUE_GROUPS = 16 };

struct level_zero_functions ze;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char load_problem[NAME_BYTES];
static struct {
    ze_driver_handle_t driver;
    ze_device_handle_t handle;
} devices[MAX_DEVICES];
static int device_count;

xgraph_status level_zero_check(const char *function, ze_result_t result)
{
    REQUIRE(result != ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY && result != ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            XGRAPH_OUT_OF_MEMORY, "out of memory: %s gave Level Zero error %#x", function, result);
    REQUIRE(result == ZE_RESULT_SUCCESS, XGRAPH_DEVICE_ERROR, "%s gave Level Zero error %#x", function, result);
    return XGRAPH_OK;
}

static void add_gpus(ze_driver_handle_t driver)
{
    ze_device_handle_t found[MAX_DEVICES];
    uint32_t count = MAX_DEVICES;
    if (ze.zeDeviceGet(driver, &count, found))
        return;
    for (uint32_t i = 0; i < count && device_count < MAX_DEVICES; i++) {
        devices[device_count].driver = driver;
        devices[device_count++].handle = found[i];
    }
}

static void load(void)
{
#define NAME(name) #name "\0"
    load_functions("libze_loader.so.1", LEVEL_ZERO_FUNCTIONS(NAME), &ze, load_problem);
    ze_driver_handle_t drivers[MAX_DRIVERS];
    uint32_t count = 0;
    if (*load_problem || ze.zeInit(ZE_INIT_FLAG_GPU_ONLY) || ze.zeDriverGet(&count, NULL))
        return;
    count = MIN(count, MAX_DRIVERS);
    if (!count || ze.zeDriverGet(&count, drivers))
        return;
    for (uint32_t i = 0; i < count; i++)
        add_gpus(drivers[i]);
}

xgraph_status level_zero_count_devices(int *count)
{
    pthread_once(&once, load);
    REQUIRE(!*load_problem, XGRAPH_UNSUPPORTED, "the Level Zero loader cannot be used: %s", load_problem);
    REQUIRE(device_count, XGRAPH_UNSUPPORTED, "no Level Zero driver offers a GPU");
    *count = device_count;
    return XGRAPH_OK;
}

xgraph_status level_zero_describe(int number, struct device_facts *facts)
{
    ze_driver_properties_t driver = {.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
    ze_device_properties_t device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    ze_device_compute_properties_t compute = {.stype = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
    ze_device_memory_properties_t memories[MAX_MEMORIES];
    uint32_t memory_count = MAX_MEMORIES;
    for (int i = 0; i < MAX_MEMORIES; i++)
        memories[i] = (ze_device_memory_properties_t){.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES};
    TRY(ZE_CALL(zeDriverGetProperties, devices[number].driver, &driver));
    TRY(ZE_CALL(zeDeviceGetProperties, devices[number].handle, &device));
    TRY(ZE_CALL(zeDeviceGetComputeProperties, devices[number].handle, &compute));
    TRY(ZE_CALL(zeDeviceGetMemoryProperties, devices[number].handle, &memory_count, memories));

    snprintf(facts->name, sizeof facts->name, "%s", device.name);
    snprintf(facts->compiler, sizeof facts->compiler, "%s %x %x %x", device.name, device.vendorId, device.deviceId,
             driver.driverVersion);
    facts->tuning = "gpu.txt";
    facts->units = MAX(device.numSlices * device.numSubslicesPerSlice, 1);
    facts->most_items = MIN(compute.maxTotalGroupSize, compute.maxGroupSizeX);
    facts->local_bytes = compute.maxSharedLocalMemory;
    facts->largest_block = device.maxMemAllocSize;
    for (uint32_t i = 0; i < memory_count; i++)
        facts->memory_bytes += memories[i].totalSize;
    return XGRAPH_OK;
}

static xgraph_status find_compute_group(struct level_zero_device *device)
{
    ze_command_queue_group_properties_t groups[MAX_QUEUE_GROUPS];
    uint32_t count = MAX_QUEUE_GROUPS;
    for (int i = 0; i < MAX_QUEUE_GROUPS; i++)
        groups[i] = (ze_command_queue_group_properties_t){.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES};
    TRY(ZE_CALL(zeDeviceGetCommandQueueGroupProperties, device->handle, &count, groups));
    for (; device->queue_group < count; device->queue_group++)
        if (groups[device->queue_group].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE)
            return XGRAPH_OK;
    return FAIL(XGRAPH_UNSUPPORTED, "the device has no queue that runs kernels");
}

xgraph_status level_zero_open(int number, void **device)
{
    struct level_zero_device *made = *device = malloc(sizeof *made);
    REQUIRE_MEMORY(made);
    *made = (struct level_zero_device){.handle = devices[number].handle, .own_list_lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(find_compute_group(made));
    ze_context_desc_t context = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    TRY(ZE_CALL(zeContextCreate, devices[number].driver, &context, &made->context));
    ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                     .ordinal = made->queue_group,
                                     .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
    return ZE_CALL(zeCommandListCreateImmediate, made->context, made->handle, &queue, &made->own_list);
}

void level_zero_close(void *device)
{
    struct level_zero_device *own = device;
    if (own->own_list)
        ze.zeCommandListDestroy(own->own_list);
    if (own->context)
        ze.zeContextDestroy(own->context);
    pthread_mutex_destroy(&own->own_list_lock);
    free(own);
}

void *level_zero_allocate(void *device, size_t bytes)
{
    const struct level_zero_device *own = device;
    ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *memory;
    return ze.zeMemAllocDevice(own->context, &desc, bytes, MEMORY_ALIGNMENT, own->handle, &memory) ? NULL : memory;
}

void level_zero_free(void *device, void *memory)
{
    ze.zeMemFree(((struct level_zero_device *)device)->context, memory);
}

xgraph_status level_zero_write(void *device, void *memory, const void *source, size_t bytes)
{
    struct level_zero_device *own = device;
    pthread_mutex_lock(&own->own_list_lock);
    xgraph_status status = ZE_CALL(zeCommandListAppendMemoryCopy, own->own_list, memory, source, bytes, NULL, 0, NULL);
    pthread_mutex_unlock(&own->own_list_lock);
    return status;
}
