#include "tests/ze_driver/device.h"

#include <string.h>
#include <unistd.h>

/* SYCL's adapter uses in-order lists only with a driver that is newer than 1.6. */
enum { API_VERSION = ZE_MAKE_VERSION(1, 13), DRIVER_VERSION = 1 << 24 | 13 << 16 };
enum { TICKS_PER_SECOND = 1000000000, INTEL_VENDOR_ID = 0x8086 };

static struct object_type driver_type, device_type;
static struct object driver_object = {.type = &driver_type}, device_object = {.type = &device_type};

ze_device_handle_t the_device(void)
{
    return (ze_device_handle_t)&device_object;
}

ze_result_t check_driver(ze_driver_handle_t driver)
{
    return check_handle(driver, &driver_type);
}

ze_result_t check_device(ze_device_handle_t device)
{
    return check_handle(device, &device_type);
}

uint32_t enumerate(uint32_t *count, const void *items, uint32_t available)
{
    bool asks_for_count = *count == 0 || !items;
    if (asks_for_count || *count > available)
        *count = available;
    return asks_for_count ? 0 : *count;
}

void *find_extension(const void *chain, uint32_t stype)
{
    const ze_base_desc_t *link = chain;
    while (link && (uint32_t)link->stype != stype)
        link = link->pNext;
    return (void *)link;
}

static ze_result_t check_query(ze_device_handle_t device, const void *out)
{
    TRY(check_device(device));
    REQUIRE(out, INVALID_NULL_POINTER);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeInit(ze_init_flags_t flags)
{
    REQUIRE(flags == 0 || flags & ZE_INIT_FLAG_GPU_ONLY, UNINITIALIZED);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGet(uint32_t *count, ze_driver_handle_t *drivers)
{
    REQUIRE(count, INVALID_NULL_POINTER);
    if (enumerate(count, drivers, 1))
        *drivers = (ze_driver_handle_t)&driver_object;
    return ZE_RESULT_SUCCESS;
}

ze_result_t init_drivers(uint32_t *count, ze_driver_handle_t *drivers, const struct flags_desc *desc)
{
    REQUIRE(count && desc, INVALID_NULL_POINTER);
    if (desc->flags & DRIVER_TYPE_GPU)
        return zeDriverGet(count, drivers);
    *count = 0;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetApiVersion(ze_driver_handle_t driver, ze_api_version_t *version)
{
    TRY(check_driver(driver));
    REQUIRE(version, INVALID_NULL_POINTER);
    *version = (ze_api_version_t)API_VERSION;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetProperties(ze_driver_handle_t driver, ze_driver_properties_t *out)
{
    TRY(check_driver(driver));
    REQUIRE(out, INVALID_NULL_POINTER);
    SET_PROPERTIES(out, .uuid = {"ze_test_driver"}, .driverVersion = DRIVER_VERSION);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetIpcProperties(ze_driver_handle_t driver, ze_driver_ipc_properties_t *out)
{
    TRY(check_driver(driver));
    REQUIRE(out, INVALID_NULL_POINTER);
    out->flags = 0;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetExtensionProperties(ze_driver_handle_t driver, uint32_t *count,
                                           ze_driver_extension_properties_t *out)
{
    static const ze_driver_extension_properties_t extensions[] = {
        {ZE_GLOBAL_OFFSET_EXP_NAME, ZE_MAKE_VERSION(1, 0)},
        {ZE_MEMORY_FREE_POLICIES_EXT_NAME, ZE_MAKE_VERSION(1, 0)},
        {"ZE_experimental_event_pool_counter_based", ZE_MAKE_VERSION(1, 0)},
        {"ZE_experimental_immediate_command_list_append", ZE_MAKE_VERSION(1, 0)},
    };
    TRY(check_driver(driver));
    REQUIRE(count, INVALID_NULL_POINTER);
    for (uint32_t i = enumerate(count, out, COUNT_OF(extensions)); i-- > 0;)
        out[i] = extensions[i];
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGetExtensionFunctionAddress(ze_driver_handle_t driver, const char *name, void **address)
{
    static const struct {
        const char *name;
        void *address;
    } functions[] = {
        {"zeCommandListHostSynchronize", zeCommandListHostSynchronize},
        {"zeCommandListImmediateAppendCommandListsExp", zeCommandListImmediateAppendCommandListsExp},
        {"zeKernelSetGlobalOffsetExp", zeKernelSetGlobalOffsetExp},
        {"zexCounterBasedEventCreate2", create_counter_based_event},
        {"zexTestDriverWaitForList", zeCommandListHostSynchronize}, /* a name that no tool knows */
    };
    TRY(check_driver(driver));
    REQUIRE(name && address, INVALID_NULL_POINTER);
    *address = NULL;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (!strcmp(name, functions[i].name))
            *address = functions[i].address;
    return *address ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *devices)
{
    TRY(check_driver(driver));
    REQUIRE(count, INVALID_NULL_POINTER);
    if (enumerate(count, devices, 1))
        *devices = the_device();
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetSubDevices(ze_device_handle_t device, uint32_t *count, ze_device_handle_t *subdevices)
{
    TRY(check_query(device, count));
    enumerate(count, subdevices, 0);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetRootDevice(ze_device_handle_t device, ze_device_handle_t *root)
{
    TRY(check_query(device, root));
    *root = NULL;
    return ZE_RESULT_SUCCESS;
}

/* SYCL ignores every Level Zero device but a GPU with this vendor id. */
ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t *out)
{
    TRY(check_query(device, out));
    bool wants_frequency = out->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    SET_PROPERTIES(out, .type = ZE_DEVICE_TYPE_GPU, .vendorId = INTEL_VENDOR_ID, .name = "Level Zero test device",
                   .uuid = {"ze_test_device"}, .coreClockRate = 1000, .maxMemAllocSize = MAX_ALLOCATION_BYTES,
                   .maxHardwareContexts = 1024, .numThreadsPerEU = 1, .physicalEUSimdWidth = 8,
                   .numEUsPerSubslice = sysconf(_SC_NPROCESSORS_ONLN), .numSubslicesPerSlice = 1, .numSlices = 1,
                   .timerResolution = wants_frequency ? TICKS_PER_SECOND : 1, .timestampValidBits = 64,
                   .kernelTimestampValidBits = 64);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetComputeProperties(ze_device_handle_t device, ze_device_compute_properties_t *out)
{
    TRY(check_query(device, out));
    SET_PROPERTIES(out, .maxTotalGroupSize = MAX_GROUP_SIZE, .maxGroupSizeX = MAX_GROUP_SIZE,
                   .maxGroupSizeY = MAX_GROUP_SIZE, .maxGroupSizeZ = MAX_GROUP_SIZE, .maxGroupCountX = UINT32_MAX,
                   .maxGroupCountY = UINT32_MAX, .maxGroupCountZ = UINT32_MAX, .maxSharedLocalMemory = MAX_LOCAL_BYTES,
                   .numSubGroupSizes = 3, .subGroupSizes = {8, 16, MAX_SUBGROUP_SIZE});
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetModuleProperties(ze_device_handle_t device, ze_device_module_properties_t *out)
{
    const ze_device_fp_flags_t ieee = ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN |
                                      ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST | ZE_DEVICE_FP_FLAG_FMA;
    TRY(check_query(device, out));
    SET_PROPERTIES(out, .spirvVersionSupported = ZE_MAKE_VERSION(1, 4),
                   .flags = ZE_DEVICE_MODULE_FLAG_FP64 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS, .fp32flags = ieee,
                   .fp64flags = ieee, .maxArgumentsSize = MAX_ARGUMENT_BYTES, .printfBufferSize = 1 << 20);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetCommandQueueGroupProperties(ze_device_handle_t device, uint32_t *count,
                                                   ze_command_queue_group_properties_t *out)
{
    TRY(check_query(device, count));
    if (enumerate(count, out, 1))
        SET_PROPERTIES(out, .maxMemoryFillPatternSize = MAX_PATTERN_BYTES, .numQueues = QUEUES_PER_GROUP,
                       .flags =
                           ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t device, uint32_t *count, ze_device_memory_properties_t *out)
{
    TRY(check_query(device, count));
    if (enumerate(count, out, 1))
        SET_PROPERTIES(out, .name = "host", .maxBusWidth = 64,
                       .totalSize = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetMemoryAccessProperties(ze_device_handle_t device, ze_device_memory_access_properties_t *out)
{
    const ze_memory_access_cap_flags_t access = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    TRY(check_query(device, out));
    SET_PROPERTIES(out, .hostAllocCapabilities = access, .deviceAllocCapabilities = access,
                   .sharedSingleDeviceAllocCapabilities = access);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetCacheProperties(ze_device_handle_t device, uint32_t *count, ze_device_cache_properties_t *out)
{
    TRY(check_query(device, count));
    if (enumerate(count, out, 1))
        SET_PROPERTIES(out, .cacheSize = 1 << 20);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetImageProperties(ze_device_handle_t device, ze_device_image_properties_t *out)
{
    TRY(check_query(device, out));
    SET_PROPERTIES(out, .maxImageDims1D = 0); /* no images */
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetExternalMemoryProperties(ze_device_handle_t device, ze_device_external_memory_properties_t *out)
{
    TRY(check_query(device, out));
    SET_PROPERTIES(out, .memoryAllocationImportTypes = 0); /* nothing is shared */
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetP2PProperties(ze_device_handle_t device, ze_device_handle_t peer,
                                     ze_device_p2p_properties_t *out)
{
    TRY(check_device(peer));
    TRY(check_query(device, out));
    out->flags = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceCanAccessPeer(ze_device_handle_t device, ze_device_handle_t peer, ze_bool_t *can)
{
    TRY(check_device(peer));
    TRY(check_query(device, can));
    *can = true;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetStatus(ze_device_handle_t device)
{
    return check_device(device);
}

ze_result_t zeDeviceGetGlobalTimestamps(ze_device_handle_t device, uint64_t *on_host, uint64_t *on_device)
{
    TRY(check_query(device, on_host));
    REQUIRE(on_device, INVALID_NULL_POINTER);
    *on_host = *on_device = clock_now();
    return ZE_RESULT_SUCCESS;
}
