/* Platforms, devices, contexts and queues. */
#include "interpose/opencl/command_buffers.h"
#include "interpose/opencl/twins.h"
#include "interpose/system/drivers.h"

#include <string.h>

typedef void(CL_CALLBACK *error_notify)(const char *, const void *, size_t, void *);

static const struct callback_kind error_kind = {"a context's error callback", TRIGGER_NOTICE, .must_not_block = false};

static void CL_CALLBACK error_trampoline(const char *message, const void *info, size_t bytes, void *data)
{
    struct callback *callback = data;
    if (!current_thread || !current_thread->asking_driver)
        RUN_CALLBACK(callback, error_notify, message, info, bytes, callback->user_data);
}

static void reveal_devices(struct call *call, const cl_device_id *devices, cl_uint capacity, const cl_uint *count)
{
    for (cl_uint i = 0; devices && i < smaller(capacity, *count); i++)
        on_reveal(call, &cl_devices, devices[i]);
}

static void create_sub_devices(struct call *call, struct object *parent, const cl_device_id *devices, cl_uint capacity,
                               const cl_uint *count)
{
    for (cl_uint i = 0; devices && i < smaller(capacity, *count); i++)
        on_create(call, &cl_devices, devices[i], parent, 0);
}

static size_t context_data_bytes(cl_uint device_count)
{
    return sizeof(struct cl_context_data) + device_count * sizeof(struct object *);
}

static void create_context(struct call *call, cl_context handle)
{
    struct asking asking = asking_begin();
    size_t bytes = 0;
    DRIVER(clGetContextInfo)(handle, CL_CONTEXT_DEVICES, 0, NULL, &bytes);
    cl_device_id *devices = arena_alloc(bytes);
    DRIVER(clGetContextInfo)(handle, CL_CONTEXT_DEVICES, bytes, devices, NULL);
    struct cl_context_data *data = arena_alloc(context_data_bytes(bytes / sizeof *devices));
    cl_platform_id platform = NULL;
    for (data->device_count = 0; data->device_count < bytes / sizeof *devices; data->device_count++) {
        cl_device_id device = data->device = devices[data->device_count];
        cl_device_svm_capabilities svm = 0;
        DRIVER(clGetDeviceInfo)(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
        DRIVER(clGetDeviceInfo)(device, CL_DEVICE_SVM_CAPABILITIES, sizeof svm, &svm, NULL);
        cl_device_type type = 0;
        DRIVER(clGetDeviceInfo)(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
        data->device_types |= type;
        data->has_system_svm |= (svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) != 0;
        struct object *sub_device = object_find(call->thread, &cl_devices, device);
        data->sub_devices[data->device_count] = sub_device && object_pin(sub_device) ? sub_device : NULL;
    }
    arena_free(devices, bytes);
    asking_end(asking);
    struct object *context = on_create(call, &cl_contexts, handle, NULL, 0);
    on_context(context, platform);
    drivers_unhook();
    context->as_context.adapter_data = data;
    IF_DEEP_OR_TWINS(data->pinned_pool = cl_new_pinned_pool(context));
}

void cl_context_died(struct object *context)
{
    struct cl_context_data *data = context->as_context.adapter_data;
    context_died(context);
    IF_TWINS((watches_settle_all(), cl_end_scratch(data)));
    IF_DEEP_OR_TWINS((cl_release_spent(), cl_drop_pinned_pool(data->pinned_pool)));
    for (cl_uint i = 0; i < data->device_count; i++)
        if (data->sub_devices[i])
            object_unpin(data->sub_devices[i]);
    arena_free(data, context_data_bytes(data->device_count));
}

static cl_command_queue_properties queue_flags(const cl_properties *properties)
{
    for (; properties && properties[0]; properties += 2)
        if (properties[0] == CL_QUEUE_PROPERTIES)
            return properties[1];
    return 0;
}

static void create_queue(struct call *call, cl_command_queue handle, struct object *context,
                         cl_command_queue_properties flags)
{
    struct object *queue = flags & CL_QUEUE_ON_DEVICE_DEFAULT ? live_object(call, &cl_queues, handle) : NULL;
    if (queue) /* a device has one default queue, and creating it again retains it */
        object_retain(queue, call_place(call));
    else
        queue_attach(on_create(call, &cl_queues, handle, context, 0), !(flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE),
                     true);
}

/* A call that changes the order waits for all of the queue's commands, unless the driver refuses it. */
static void begin_reordering(struct call *call, struct object *queue, cl_command_queue_properties flags, cl_bool enable)
{
    if (!queue || !(flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) || LOAD(queue->as_queue->in_order) == !enable)
        return;
    on_command(call, queue, queue->as_queue);
    if (call->command)
        call->command->blocks = call->command->may_time_out = call->command->waits_for_queue = true;
}

/* A driver has one status for a name that it does not know, and for too little room. */
#define ASKS_FOR_EXTENSION(function, handle)                                                       \
    IS_PROBE_IF(result == CL_INVALID_VALUE && __extension__({                                      \
                    struct asking asking = asking_begin();                                         \
                    cl_int status = DRIVER(function)(handle, param_name, 0, NULL, &scratch.bytes); \
                    asking_end(asking);                                                            \
                    status != CL_SUCCESS;                                                          \
                }))

/* The driver may give the blocks that are left back to the heap. */
static void open_leftovers(const struct object *context)
{
    if (context && LOAD(context->references) == 1)
        fences_remove_all_of(domain_of(context));
}
#define RELEASES_CONTEXT(type, handle) \
    BEFORE_CALL(IF_DEEP(open_leftovers(OBJECT(type, handle)))), RELEASES(type, handle)

/* PoCL returns a dummy from a failed creation, perhaps at a dead context's address, and programs release it. */
#define CREATES_CONTEXT                                                                                          \
    NOT_IN_CALLBACKS, CALLS_BACK(error, pfn_notify, user_data, NULL), ON_SUCCESS(create_context(&call, result)), \
        ON_FAILURE(on_reveal(&call, &cl_contexts, result))
#define CREATES_QUEUE(flags)                                                   \
    NOT_IN_CALLBACKS, SUBJECT(cl_contexts, context), USES(cl_devices, device), \
        ON_SUCCESS(create_queue(&call, result, scratch.subject, flags))
#define CREATES_SUB_DEVICES(capacity, count)                     \
    SUBJECT(cl_devices, in_device), COUNTED(out_devices, count), \
        ON_SUCCESS(create_sub_devices(&call, scratch.subject, out_devices, capacity, count))

/* clang-format off */
CL_CALL(EXPORT, clGetPlatformIDs, ((cl_uint) num_entries, (cl_platform_id *) platforms, (cl_uint *) num_platforms),
        IS_PROBE_IF(result == CL_PLATFORM_NOT_FOUND_KHR))
CL_CALL(EXPORT, clGetPlatformInfo, ((cl_platform_id) platform, (cl_platform_info) param_name, INFO_PARAMETERS),
        ASKS_FOR_EXTENSION(clGetPlatformInfo, platform))
CL_CALL(EXPORT, clUnloadPlatformCompiler, ((cl_platform_id) platform), NO_ROLES)
NEEDS_NO_CHECK(opencl, clUnloadCompiler);
NEEDS_NO_CHECK(opencl, clIcdGetPlatformIDsKHR);
NEEDS_NO_CHECK(opencl, clIcdGetFunctionAddressForPlatformKHR);
NEEDS_NO_CHECK(opencl, clIcdSetPlatformDispatchDataKHR);
NEEDS_NO_CHECK(opencl, clGetLayerInfo);
NEEDS_NO_CHECK(opencl, clInitLayer);
NEEDS_NO_CHECK(opencl, clInitLayerWithProperties);
NEEDS_NO_CHECK(opencl, clDeinitLayer);
NEEDS_NO_CHECK(opencl, clGetICDLoaderInfoOCLICD);
NEEDS_NO_CHECK(opencl, clLogMessagesToSystemLogAPPLE);
NEEDS_NO_CHECK(opencl, clLogMessagesToStdoutAPPLE);
NEEDS_NO_CHECK(opencl, clLogMessagesToStderrAPPLE);

CL_CALL(EXPORT, clGetDeviceIDs,
        ((cl_platform_id) platform, (cl_device_type) device_type, (cl_uint) num_entries, (cl_device_id *) devices,
         (cl_uint *) num_devices),
        COUNTED(devices, num_devices), ON_SUCCESS(reveal_devices(&call, devices, num_entries, num_devices)),
        IS_PROBE_IF(result == CL_DEVICE_NOT_FOUND))
CL_CALL(EXPORT, clGetDeviceInfo, ((cl_device_id) device, (cl_device_info) param_name, INFO_PARAMETERS),
        USES(cl_devices, device), ASKS_FOR_EXTENSION(clGetDeviceInfo, device))
CL_CALL(EXPORT, clCreateSubDevices,
        ((cl_device_id) in_device, (const cl_device_partition_property *) properties, (cl_uint) num_devices,
         (cl_device_id *) out_devices, (cl_uint *) num_devices_ret),
        CREATES_SUB_DEVICES(num_devices, num_devices_ret))
CL_CALL(EXPORT, clCreateSubDevicesEXT,
        ((cl_device_id) in_device, (const cl_device_partition_property_ext *) properties, (cl_uint) num_entries,
         (cl_device_id *) out_devices, (cl_uint *) num_devices),
        CREATES_SUB_DEVICES(num_entries, num_devices))
CL_RETAIN(clRetainDevice, cl_device_id, device, cl_devices)
CL_RELEASE(clReleaseDevice, cl_device_id, device, cl_devices)
CL_RETAIN(clRetainDeviceEXT, cl_device_id, device, cl_devices)
CL_RELEASE(clReleaseDeviceEXT, cl_device_id, device, cl_devices)
CL_CALL(EXPORT, clGetDeviceAndHostTimer,
        ((cl_device_id) device, (cl_ulong *) device_timestamp, (cl_ulong *) host_timestamp), USES(cl_devices, device))
CL_CALL(EXPORT, clGetHostTimer, ((cl_device_id) device, (cl_ulong *) host_timestamp), USES(cl_devices, device))
CL_CALL(BY_ADDRESS, clGetDeviceImageInfoQCOM,
        ((cl_device_id) device, (size_t) image_width, (size_t) image_height, (const cl_image_format *) image_format,
         (cl_uint) param_name, INFO_PARAMETERS),
        USES(cl_devices, device))

CL_MAKE(EXPORT, cl_context, clCreateContext,
        ((const cl_context_properties *) properties, (cl_uint) num_devices, (const cl_device_id *) devices,
         (error_notify) pfn_notify, (void *) user_data, (cl_int *) errcode_ret),
        USES_EACH(cl_devices, devices, num_devices), CREATES_CONTEXT)
CL_MAKE(EXPORT, cl_context, clCreateContextFromType,
        ((const cl_context_properties *) properties, (cl_device_type) device_type, (error_notify) pfn_notify,
         (void *) user_data, (cl_int *) errcode_ret),
        CREATES_CONTEXT, IS_PROBE_IF(*errcode_ret == CL_DEVICE_NOT_FOUND))
CL_RETAIN(clRetainContext, cl_context, context, cl_contexts)
CL_COUNT(clReleaseContext, cl_context, context, cl_contexts, false, RELEASES_CONTEXT)
CL_CALL(EXPORT, clGetContextInfo, ((cl_context) context, (cl_context_info) param_name, INFO_PARAMETERS),
        SUBJECT(cl_contexts, context), ON_SUCCESS(IF_DEEP(cl_correct_context_info(scratch.subject, param_name, param_value))))
CL_CALL(EXPORT, clSetContextDestructorCallback, ((cl_context) context, (context_notify) pfn_notify, (void *) user_data),
        SETS_DESTRUCTOR(cl_contexts, context))
CL_CALL(BY_ADDRESS, clSetPerfHintQCOM, ((cl_context) context, (cl_uint) perf_hint), USES(cl_contexts, context))
CL_CALL(BY_ADDRESS, clTerminateContextKHR, ((cl_context) context),
        SUBJECT(cl_contexts, context), ON_SUCCESS(on_context_idle(scratch.subject)))

CL_MAKE(EXPORT, cl_command_queue, clCreateCommandQueue,
        ((cl_context) context, (cl_device_id) device, (cl_command_queue_properties) properties, (cl_int *) errcode_ret),
        CREATES_QUEUE(properties))
#define QUEUE_PARAMETERS \
    ((cl_context) context, (cl_device_id) device, (const cl_properties *) properties, (cl_int *) errcode_ret)
CL_MAKE(EXPORT, cl_command_queue, clCreateCommandQueueWithProperties, QUEUE_PARAMETERS,
        CREATES_QUEUE(queue_flags(properties)))
CL_MAKE(BY_ADDRESS, cl_command_queue, clCreateCommandQueueWithPropertiesKHR, QUEUE_PARAMETERS,
        CREATES_QUEUE(queue_flags(properties)))
CL_RETAIN(clRetainCommandQueue, cl_command_queue, command_queue, cl_queues)
CL_CALL(EXPORT, clReleaseCommandQueue, ((cl_command_queue) command_queue),
        BEFORE_CALL(on_flush(OBJECT(cl_queues, command_queue))), RELEASES(cl_queues, command_queue))
CL_CALL(EXPORT, clGetCommandQueueInfo,
        ((cl_command_queue) command_queue, (cl_command_queue_info) param_name, INFO_PARAMETERS),
        USES(cl_queues, command_queue), REVEALS_IF(CL_QUEUE_DEVICE_DEFAULT, cl_queues))
CL_CALL(EXPORT, clSetCommandQueueProperty,
        ((cl_command_queue) command_queue, (cl_command_queue_properties) properties, (cl_bool) enable,
         (cl_command_queue_properties *) old_properties),
        SUBJECT(cl_queues, command_queue), BEFORE_CALL(begin_reordering(&call, scratch.subject, properties, enable)),
        ON_SUCCESS(call.command ? on_queue_reordered(scratch.subject, !enable) : (void)0))
CL_CALL(EXPORT, clSetDefaultDeviceCommandQueue,
        ((cl_context) context, (cl_device_id) device, (cl_command_queue) command_queue),
        USES(cl_contexts, context), USES(cl_devices, device), USES(cl_queues, command_queue))
CL_CALL(EXPORT, clFlush, ((cl_command_queue) command_queue),
        SUBJECT(cl_queues, command_queue), BEFORE_CALL(on_flush(scratch.subject)))
CL_CALL(EXPORT, clFinish, ((cl_command_queue) command_queue),
        QUEUE(command_queue), BLOCKS_IF(CL_TRUE), COMMAND_HAS(waits_for_queue, true))
/* clang-format on */

static void *bind_extension(const cl_platform_id *platform, const char *name, void *real)
{
    if (!real || !LOAD(process.checking))
        return real;
    void *recording_call = cl_bind_recording_call(platform, name, real);
    if (recording_call)
        return recording_call;
    bool only_asks = !strncmp(name, "clGet", strlen("clGet")) || !strncmp(name, "clSet", strlen("clSet"));
    return entry_bind_name(&opencl, name, real, !only_asks);
}

#define GETTER_BODY(name, platform, ...)                      \
    {                                                         \
        DECLARE_CALL(name);                                   \
        if (!IS_CHECKED(opencl, name))                        \
            return real(__VA_ARGS__);                         \
        call_forward(&call);                                  \
        void *function = real(__VA_ARGS__);                   \
        call_returned(&call);                                 \
        call_end(&call, true, 0);                             \
        return bind_extension(platform, func_name, function); \
    }

/* clang-format off */
WRAPPER(opencl, EXPORT, void *, clGetExtensionFunctionAddress, ((const char *) func_name))
GETTER_BODY(clGetExtensionFunctionAddress, NULL, func_name)
WRAPPER(opencl, EXPORT, void *, clGetExtensionFunctionAddressForPlatform,
        ((cl_platform_id) platform, (const char *) func_name))
GETTER_BODY(clGetExtensionFunctionAddressForPlatform, &platform, platform, func_name)
/* clang-format on */
