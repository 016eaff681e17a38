/* Holds a launch against the limits of its kernel and its device. */
#include "interpose/opencl/bad_launches.h"

#include "interpose/opencl/deep.h"

#include <inttypes.h>

enum { AXES = 3, MOST_DIMENSIONS = 16, SHARED_SYSTEM_CAPABILITIES_INTEL = 0x4194 };

/* 0 where the driver does not tell. */
struct limits {
    size_t group, device_group, required[AXES], along[MOST_DIMENSIONS];
    cl_ulong local_bytes, device_local_bytes;
};

static uint64_t bytes_of_local_arguments(const struct kernel *kernel)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; kernel && i < kernel->signature->count; i++)
        if (kernel->arguments[i].is_local)
            bytes = capped_sum(bytes, kernel->arguments[i].set.value);
    return bytes;
}

static struct limits ask_limits(cl_command_queue queue, const struct object *object, bool of_groups_too)
{
    struct limits is = {0};
    cl_kernel kernel = (cl_kernel)object->handle;
    cl_device_id device = cl_data_of(object)->device;
    struct asking asking = asking_begin();
    if (queue)
        DRIVER(clGetCommandQueueInfo)(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    __typeof__(clGetKernelWorkGroupInfo) *of_kernel = DRIVER(clGetKernelWorkGroupInfo);
    __typeof__(clGetDeviceInfo) *of_device = DRIVER(clGetDeviceInfo);
    of_kernel(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof is.local_bytes, &is.local_bytes, NULL);
    of_device(device, CL_DEVICE_LOCAL_MEM_SIZE, sizeof is.device_local_bytes, &is.device_local_bytes, NULL);
    if (of_groups_too) {
        of_kernel(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof is.group, &is.group, NULL);
        of_kernel(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof is.required, is.required, NULL);
        of_device(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof is.device_group, &is.device_group, NULL);
        of_device(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof is.along, is.along, NULL);
    }
    asking_end(asking);
    if (!is.local_bytes) /* PoCL 6 says so of every kernel */
        is.local_bytes = bytes_of_local_arguments(object->as_kernel);
    return is;
}

static bool is_readable(const struct cl_shape *shape, const size_t *sizes)
{
    return sizes && shape->dimensions <= AXES && array_is_readable(sizes, shape->dimensions, sizeof *sizes);
}

static struct name sizes_name(const size_t *sizes, cl_uint count)
{
    struct name name = name_printf("%zu", sizes[0]);
    for (cl_uint axis = 1; axis < count; axis++)
        name = name_printf("%s x %zu", name.text, sizes[axis]);
    return name;
}

/* This and the next two give "" for no fault. */
static struct name local_memory_fault(const struct limits *limits)
{
    if (!limits->device_local_bytes || limits->local_bytes <= limits->device_local_bytes)
        return (struct name){""};
    return name_printf("a group needs %" PRIu64 " bytes of local memory, and the device has %" PRIu64
                       " (CL_DEVICE_LOCAL_MEM_SIZE)",
                       limits->local_bytes, limits->device_local_bytes);
}

static struct name group_fault(const struct cl_shape *shape, const struct limits *limits)
{
    bool is_given = is_readable(shape, shape->local);
    struct name group = is_given ? sizes_name(shape->local, shape->dimensions) : (struct name){"no size"};
    uint64_t items = 1;
    for (cl_uint axis = 0; axis < AXES; axis++) {
        size_t size = is_given && axis < shape->dimensions ? shape->local[axis] : 1;
        items = capped_product(items, size);
        if (limits->required[0] && (!is_given || size != limits->required[axis]))
            return name_printf("the group has %s, and the kernel requires %s (reqd_work_group_size)", group.text,
                               sizes_name(limits->required, AXES).text);
    }
    if (limits->group && items > limits->group)
        return name_printf("the group has %s work-items, and the limit is %zu for this kernel "
                           "(CL_KERNEL_WORK_GROUP_SIZE) and %zu for the device",
                           group.text, limits->group, limits->device_group);
    for (cl_uint axis = 0; is_given && axis < shape->dimensions; axis++) {
        size_t size = shape->local[axis];
        if (limits->along[axis] && size > limits->along[axis])
            return name_printf("the group has %zu work-items in dimension %u, and the limit there is %zu "
                               "(CL_DEVICE_MAX_WORK_ITEM_SIZES)",
                               size, axis, limits->along[axis]);
        if (!size || shape->global[axis] % size)
            return name_printf("the global size of %zu in dimension %u is no multiple of the group's %zu",
                               shape->global[axis], axis, size);
    }
    return (struct name){""};
}

static struct name size_fault(const struct cl_shape *shape, const struct limits *limits, cl_int status)
{
    if (shape->dimensions - 1 >= AXES)
        return name_printf("work_dim is %u, and must be 1, 2 or 3", shape->dimensions);
    if (!is_readable(shape, shape->global))
        return name_printf("no global size is given");
    bool is_about_group = status == CL_INVALID_WORK_GROUP_SIZE || status == CL_INVALID_WORK_ITEM_SIZE;
    struct name fault = is_about_group ? (struct name){""} : local_memory_fault(limits);
    /* NVIDIA's driver says this of a group that needs too many registers. */
    return !fault.text[0] && (is_about_group || status == CL_OUT_OF_RESOURCES) ? group_fault(shape, limits) : fault;
}

static struct name shape_name(const struct cl_shape *shape)
{
    bool has_group = is_readable(shape, shape->local), has_offset = is_readable(shape, shape->offset);
    return name_printf("a global size of %s%s%s%s%s", sizes_name(shape->global, shape->dimensions).text,
                       has_group ? " in groups of " : "",
                       has_group ? sizes_name(shape->local, shape->dimensions).text : "", has_offset ? ", from " : "",
                       has_offset ? sizes_name(shape->offset, shape->dimensions).text : "");
}

/* The others are about its queue and its events, or have a kind of their own. */
static bool is_about_the_launch(cl_int status)
{
    switch (status) {
    case CL_INVALID_KERNEL_ARGS:
    case CL_INVALID_ARG_VALUE:
    case CL_INVALID_WORK_DIMENSION:
    case CL_INVALID_WORK_GROUP_SIZE:
    case CL_INVALID_WORK_ITEM_SIZE:
    case CL_INVALID_GLOBAL_WORK_SIZE:
    case CL_INVALID_GLOBAL_OFFSET:
    case CL_INVALID_PROGRAM_EXECUTABLE:
    case CL_INVALID_IMAGE_SIZE:
    case CL_IMAGE_FORMAT_NOT_SUPPORTED:
    case CL_MISALIGNED_SUB_BUFFER_OFFSET:
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_RESOURCES:
        return true;
    default:
        return false;
    }
}

static bool can_be_judged(const struct call *call, const struct object *kernel)
{
    return call->command && !call->refusal && kernel && kernel->context && kernel->context == call->anchor->context;
}

void cl_explain_launch(struct call *call, cl_command_queue queue, struct object *kernel, struct cl_shape shape,
                       cl_int status)
{
    if (!can_be_judged(call, kernel) || !is_about_the_launch(status) || !kind_is_enabled(KIND_BAD_LAUNCH) ||
        (status == CL_INVALID_KERNEL_ARGS && !check_arguments_are_set(call, kernel, status)))
        return;
    struct limits limits = ask_limits(queue, kernel, true);
    struct name fault = size_fault(&shape, &limits, status);
    if (fault.text[0])
        report_launch_size(call, kernel, status, fault.text);
    else
        report_bad_launch(call, call->command->origin.signature, status, shape_name(&shape).text);
}

static bool reaches_any_memory(const struct object *kernel, const void *pointer)
{
    (void)pointer;
    const struct cl_context_data *data = cl_data_of(kernel);
    cl_bitfield capabilities = data->has_system_svm;
    struct asking asking = asking_begin();
    if (!capabilities)
        DRIVER(clGetDeviceInfo)
    (data->device, SHARED_SYSTEM_CAPABILITIES_INTEL, sizeof capabilities, &capabilities, NULL);
    asking_end(asking);
    return capabilities != 0;
}

/* This cannot wait for a refusal, as PoCL ends the process instead. */
static bool local_memory_fits(struct call *call, cl_command_queue queue, struct object *kernel)
{
    struct limits limits = ask_limits(queue, kernel, false);
    struct name fault = local_memory_fault(&limits);
    if (fault.text[0])
        report_launch_size(call, kernel, 0, fault.text);
    else
        kernel_settle(kernel->as_kernel, DOUBT_LOCAL_MEMORY);
    return !fault.text[0];
}

static uint64_t count_work_items(const struct cl_shape *shape)
{
    uint64_t count = shape->global != NULL;
    for (cl_uint axis = 0; is_readable(shape, shape->global) && axis < shape->dimensions; axis++)
        count = capped_product(count, shape->global[axis]);
    return count;
}

bool cl_vet_launch(struct call *call, cl_command_queue queue, struct object *kernel, struct cl_shape shape)
{
    if (!can_be_judged(call, kernel))
        return false;
    unsigned doubts = kernel_doubts(kernel);
    if (doubts & DOUBT_SHAPE && !count_work_items(&shape))
        report_empty_launch(call, kernel);
    IF_DEEP(fences_open_for_launch(call->command, count_work_items(&shape)));
    if (doubts & DOUBT_ARGUMENTS)
        check_doubtful_arguments(call, kernel, reaches_any_memory);
    return doubts & DOUBT_LOCAL_MEMORY && !local_memory_fits(call, queue, kernel);
}
