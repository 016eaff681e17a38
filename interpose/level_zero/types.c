/* Level Zero as data: its libraries, its kinds of object and its statuses. */
#include "interpose/level_zero/level_zero.h"

#define STATUS(name) NEWER_STATUS(name, ZE_RESULT_ERROR_##name)
#define NEWER_STATUS(name, value) \
    case value:                   \
        return "ZE_RESULT_ERROR_" #name

static const char *status_name(int status)
{
    switch (status) {
        STATUS(DEVICE_LOST);
        STATUS(OUT_OF_HOST_MEMORY);
        STATUS(OUT_OF_DEVICE_MEMORY);
        STATUS(MODULE_BUILD_FAILURE);
        STATUS(MODULE_LINK_FAILURE);
        STATUS(DEVICE_REQUIRES_RESET);
        STATUS(DEVICE_IN_LOW_POWER_STATE);
        STATUS(INSUFFICIENT_PERMISSIONS);
        STATUS(NOT_AVAILABLE);
        STATUS(DEPENDENCY_UNAVAILABLE);
        STATUS(UNINITIALIZED);
        STATUS(UNSUPPORTED_VERSION);
        STATUS(UNSUPPORTED_FEATURE);
        STATUS(INVALID_ARGUMENT);
        STATUS(INVALID_NULL_HANDLE);
        STATUS(HANDLE_OBJECT_IN_USE);
        STATUS(INVALID_NULL_POINTER);
        STATUS(INVALID_SIZE);
        STATUS(UNSUPPORTED_SIZE);
        STATUS(UNSUPPORTED_ALIGNMENT);
        STATUS(INVALID_SYNCHRONIZATION_OBJECT);
        STATUS(INVALID_ENUMERATION);
        STATUS(UNSUPPORTED_ENUMERATION);
        STATUS(UNSUPPORTED_IMAGE_FORMAT);
        STATUS(INVALID_NATIVE_BINARY);
        STATUS(INVALID_GLOBAL_NAME);
        STATUS(INVALID_KERNEL_NAME);
        STATUS(INVALID_FUNCTION_NAME);
        STATUS(INVALID_GROUP_SIZE_DIMENSION);
        STATUS(INVALID_GLOBAL_WIDTH_DIMENSION);
        STATUS(INVALID_KERNEL_ARGUMENT_INDEX);
        STATUS(INVALID_KERNEL_ARGUMENT_SIZE);
        STATUS(INVALID_KERNEL_ATTRIBUTE_VALUE);
        STATUS(INVALID_MODULE_UNLINKED);
        STATUS(INVALID_COMMAND_LIST_TYPE);
        STATUS(OVERLAPPING_REGIONS);
        STATUS(UNKNOWN);
        NEWER_STATUS(INVALID_KERNEL_HANDLE, 0x7800001c);
        NEWER_STATUS(SURVIVABILITY_MODE_DETECTED, 0x78000020);
        NEWER_STATUS(ADDRESS_NOT_FOUND, 0x78000021);
        NEWER_STATUS(GRAPH_CAPTURE_UNSUPPORTED, 0x78000025);
        NEWER_STATUS(GRAPH_CAPTURE_INVALIDATED, 0x78000026);
        NEWER_STATUS(GRAPH_CAPTURE_MERGE_ATTEMPT, 0x78000027);
        NEWER_STATUS(GRAPH_INTERNAL_EVENT, 0x7800002a);
    default:
        return NULL;
    }
}

struct api level_zero = {
    .name = "level-zero",
    .soname = "libze_loader.so.1",
    .status_name = status_name,
    .name_prefix = "ze",
    .bind_unknown = ze_bind_unknown,
    .is_driver = true,
    .puts_work_off = true,
    .has_twins = true,
    .children_need_parent = true,
    .events_come_first = true,
};
LIST_API(level_zero);

#define TYPE(name, noun, prefix, destroyer, ...)                                                                       \
    {                                                                                                                  \
        &level_zero, name, noun, prefix, destroyer, ZE_RESULT_ERROR_INVALID_NULL_HANDLE, __VA_ARGS__, .last_number = 0 \
    }

/* The specification does not forbid it, and SYCL destroys its cached kernels and modules after their context. */
#define CACHED .may_end_after_context = true

/* clang-format off */
struct object_type
    ze_contexts = TYPE("ze_context_handle_t", "context", "C", "zeContextDestroy", context_died),
    ze_queues = TYPE("ze_command_queue_handle_t", "queue", "Q", "zeCommandQueueDestroy", queue_died),
    ze_lists = TYPE("ze_command_list_handle_t", "list", "L", "zeCommandListDestroy", ze_list_died),
    ze_fences = TYPE("ze_fence_handle_t", "fence", "F", "zeFenceDestroy", event_died),
    ze_event_pools = TYPE("ze_event_pool_handle_t", "event pool", "P", "zeEventPoolDestroy", ze_pool_died),
    ze_events = TYPE("ze_event_handle_t", "event", "E", "zeEventDestroy", event_died),
    ze_memory = {&level_zero, "usm", "allocation", "A", "zeMemFree", ZE_RESULT_ERROR_INVALID_ARGUMENT, allocation_died,
                 .last_number = 0},
    ze_ipc_memory = TYPE("ipc memory", "IPC mapping", "X", "zeMemCloseIpcHandle", NULL),
    ze_virtual_memory = TYPE("virtual memory", "reservation", "V", "zeVirtualMemFree", NULL),
    ze_physical_memory = TYPE("ze_physical_mem_handle_t", "physical memory", "Y", "zePhysicalMemDestroy", NULL),
    ze_images = TYPE("ze_image_handle_t", "image", "I", "zeImageDestroy", memory_died),
    ze_samplers = TYPE("ze_sampler_handle_t", "sampler", "S", "zeSamplerDestroy", memory_died),
    ze_modules = TYPE("ze_module_handle_t", "module", "M", "zeModuleDestroy", ze_module_died, CACHED, .sort = SORT_CODE),
    ze_build_logs = TYPE("ze_module_build_log_handle_t", "build log", "G", "zeModuleBuildLogDestroy", NULL),
    ze_kernels = TYPE("ze_kernel_handle_t", "kernel", "K", "zeKernelDestroy", kernel_died, CACHED),
    ze_semaphores = TYPE("ze_external_semaphore_ext_handle_t", "semaphore", "H", "zeDeviceReleaseExternalSemaphoreExt", memory_died);
/* clang-format on */
