/* Holds a launch against the limits of its kernel and its device. Drivers check little of this themselves. */
#include "interpose/level_zero/bad_launches.h"

#include <inttypes.h>
#include <string.h>

enum { AXES = 3 };

/* 0 where the driver does not tell. */
struct limits {
    ze_kernel_properties_t kernel;
    ze_device_compute_properties_t device;
};

static struct limits ask_limits(const struct object *kernel)
{
    struct limits limits = {{.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES},
                            {.stype = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES}};
    ASK_DRIVER(zeKernelGetProperties, (ze_kernel_handle_t)kernel->handle, &limits.kernel);
    ASK_DRIVER(zeDeviceGetComputeProperties, ze_device_of(kernel), &limits.device);
    return limits;
}

static bool can_be_judged(const struct call *call, const struct object *kernel)
{
    return !call->refusal && kernel && kernel->as_kernel;
}

static struct name sizes_name(const uint32_t sizes[AXES])
{
    return name_printf("%u x %u x %u", sizes[0], sizes[1], sizes[2]);
}

/* "" for no fault. */
static struct name group_fault(const uint32_t size[AXES], const struct limits *limits)
{
    const ze_kernel_properties_t *kernel = &limits->kernel;
    const ze_device_compute_properties_t *device = &limits->device;
    const uint32_t required[] = {kernel->requiredGroupSizeX, kernel->requiredGroupSizeY, kernel->requiredGroupSizeZ};
    const uint32_t along[] = {device->maxGroupSizeX, device->maxGroupSizeY, device->maxGroupSizeZ};
    uint64_t items = capped_product((uint64_t)size[0] * size[1], size[2]);
    struct name group = sizes_name(size);
    if (!items)
        return name_printf("the group has %s work-items, and no size may be 0", group.text);
    if (required[0] && memcmp(size, required, sizeof required) != 0)
        return name_printf("the group has %s, and the kernel requires %s", group.text, sizes_name(required).text);
    return name_printf("the group has %s work-items, and the device's limits are %u in all (maxTotalGroupSize) and %s",
                       group.text, device->maxTotalGroupSize, sizes_name(along).text);
}

void ze_explain_group(struct call *call, struct object *kernel, const uint32_t size[3], ze_result_t status)
{
    if (!can_be_judged(call, kernel) || !kind_is_enabled(KIND_BAD_LAUNCH))
        return;
    struct limits limits = ask_limits(kernel);
    report_launch_size(call, kernel, (int)status, group_fault(size, &limits).text);
}

static bool is_readable(const ze_group_count_t *groups)
{
    return array_is_readable(groups, 1, sizeof *groups);
}

void ze_explain_launch(struct call *call, struct object *kernel, const ze_group_count_t *groups, ze_result_t status)
{
    bool is_about_the_launch = status == ZE_RESULT_ERROR_INVALID_ARGUMENT || status == ZE_RESULT_ERROR_INVALID_SIZE ||
                               status == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY ||
                               status == ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION ||
                               status == ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION ||
                               status == ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    if (!can_be_judged(call, kernel) || !is_about_the_launch || !is_readable(groups))
        return;
    const uint32_t counts[] = {groups->groupCountX, groups->groupCountY, groups->groupCountZ};
    report_bad_launch(call, kernel->as_kernel->signature, (int)status,
                      name_printf("%s groups", sizes_name(counts).text).text);
}

static bool device_reaches(const struct object *kernel, const void *pointer)
{
    ze_device_memory_access_properties_t access = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES};
    ze_memory_allocation_properties_t memory = {.stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    return !signature_is_known(kernel->as_kernel->signature) || !kernel->context ||
           ASK_DRIVER(zeDeviceGetMemoryAccessProperties, ze_device_of(kernel), &access) ||
           access.sharedSystemAllocCapabilities ||
           ASK_DRIVER(zeMemGetAllocProperties, (ze_context_handle_t)kernel->context->handle, pointer, &memory, NULL) ||
           memory.type != ZE_MEMORY_TYPE_UNKNOWN;
}

/* Some drivers count the arguments in the kernel's own size, so the two are not added. */
static bool local_memory_fits(struct call *call, struct object *object)
{
    struct kernel *kernel = object->as_kernel;
    struct limits limits = ask_limits(object);
    uint64_t bytes = 0, most = limits.device.maxSharedLocalMemory;
    for (uint32_t i = 0; signature_is_known(kernel->signature) && i < kernel->signature->count; i++)
        if (kernel->signature->parameters[i].is_local && !kernel->arguments[i].word_size)
            bytes = capped_sum(bytes, kernel->arguments[i].set.value);
    bytes = larger(bytes, limits.kernel.localMemSize);
    if (!most || bytes <= most) {
        kernel_settle(kernel, DOUBT_LOCAL_MEMORY);
        return true;
    }
    report_launch_size(call, object, 0,
                       name_printf("a group needs %" PRIu64 " bytes of local memory, and the device has %" PRIu64
                                   " (maxSharedLocalMemory)",
                                   bytes, most)
                           .text);
    return false;
}

bool ze_vet_launch(struct call *call, struct object *kernel, const ze_group_count_t *groups)
{
    if (!can_be_judged(call, kernel))
        return false;
    unsigned doubts = kernel_doubts(kernel);
    if (doubts & DOUBT_SHAPE && is_readable(groups) &&
        !(groups->groupCountX && groups->groupCountY && groups->groupCountZ))
        report_empty_launch(call, kernel);
    if (doubts & DOUBT_ARGUMENTS && !check_arguments_are_set(call, kernel, 0))
        return true;
    if (doubts & DOUBT_ARGUMENTS)
        check_doubtful_arguments(call, kernel, device_reaches);
    return doubts & DOUBT_LOCAL_MEMORY && !local_memory_fits(call, kernel);
}
