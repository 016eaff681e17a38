#include "interpose/opencl/command_buffers.h"

#include "interpose/opencl/bad_launches.h"

#include <string.h>

enum { INVALID_COMMAND_BUFFER = -1138, MOST_DEVICES = 64 };

static void command_buffer_died(struct object *command_buffer)
{
    struct recording *recording = command_buffer->as_other;
    command_buffer->as_other = NULL;
    recording_free(recording);
}

struct object_type cl_command_buffers = {&opencl,
                                         "cl_command_buffer_khr",
                                         "command buffer",
                                         "L",
                                         "clReleaseCommandBufferKHR",
                                         INVALID_COMMAND_BUFFER,
                                         command_buffer_died,
                                         .last_number = 0};

/* 0 if the device does not have the extension. */
static cl_version version_on(cl_device_id device)
{
    size_t bytes = 0;
    cl_version version = 0;
    DRIVER(clGetDeviceInfo)(device, CL_DEVICE_EXTENSIONS_WITH_VERSION, 0, NULL, &bytes);
    cl_name_version *extensions = arena_alloc(bytes);
    if (DRIVER(clGetDeviceInfo)(device, CL_DEVICE_EXTENSIONS_WITH_VERSION, bytes, extensions, NULL) == CL_SUCCESS)
        for (size_t i = 0; i < bytes / sizeof *extensions; i++)
            if (!strncmp(extensions[i].name, "cl_khr_command_buffer", sizeof extensions[i].name))
                version = extensions[i].version;
    arena_free(extensions, bytes);
    return version;
}

static cl_version version_of(cl_platform_id platform)
{
    cl_device_id devices[MOST_DEVICES];
    cl_uint count = 0;
    cl_version version = 0;
    struct asking asking = asking_begin();
    if (DRIVER(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, &count) == CL_SUCCESS)
        for (cl_uint i = 0; !version && i < smaller(count, MOST_DEVICES); i++)
            version = version_on(devices[i]);
    asking_end(asking);
    return version;
}

void *cl_bind_recording_call(const cl_platform_id *platform, const char *name, void *real)
{
    struct entry *early = entry_find(&cl_early_command_buffers, name);
    if (!early)
        return NULL;
    cl_version version = platform ? version_of(*platform) : 0;
    if (!version)
        return entry_bind_name(&opencl, name_printf("this driver's version of %s", name).text, real, true);
    return entry_bind(version < CL_MAKE_VERSION(0, 9, 5) ? early : entry_find(&opencl, name), real);
}

/* It keeps its queue alive, and is in order if that is. */
static void create(struct call *call, const void *handle, const cl_command_queue *queues, cl_uint count)
{
    struct object *queue = live_object(call, &cl_queues, queues[0]);
    struct object *command_buffer = on_create(call, &cl_command_buffers, handle, queue, 0);
    if (queue && count == 1)
        command_buffer->as_other = recording_new(command_buffer, LOAD(queue->as_queue->in_order));
}

static void enqueue(struct call *call, const void *handle, const cl_command_queue *queues, cl_uint count)
{
    struct object *command_buffer = on_use(call, &cl_command_buffers, handle, "command_buffer");
    struct object *own_queue = command_buffer ? command_buffer->parent : NULL;
    if (array_is_readable(queues, count, sizeof(void *)))
        on_queue(call, &cl_queues, queues[0], "queues");
    else if (own_queue)
        on_command(call, own_queue, own_queue->as_queue);
    if (command_buffer && !cl_recording_of(command_buffer))
        on_order_lost(call, command_buffer, "runs a command buffer that is for several queues, or was remapped", false);
    on_replay(call, cl_recording_of(command_buffer), CL_INVALID_VALUE);
}

static void learn_state(struct object *command_buffer, cl_uint query, const cl_uint *state)
{
    enum { STATE = 0x1297, PENDING = 2 };
    if (query == STATE && state && *state != PENDING)
        on_recording_idle(cl_recording_of(command_buffer));
}

#define ON_BUFFER SUBJECT(cl_command_buffers, command_buffer)

/* clang-format off */
#define QUEUES (cl_uint) num_queues, (const cl_command_queue *) queues
CL_MAKE(BY_ADDRESS, void *, clCreateCommandBufferKHR, (QUEUES, (const cl_properties *) properties, (cl_int *) errcode_ret),
        USES_EACH(cl_queues, queues, num_queues), ON_SUCCESS(create(&call, result, queues, num_queues)))
CL_MAKE(BY_ADDRESS, void *, clRemapCommandBufferKHR,
        ((void *) command_buffer, (cl_bool) automatic, QUEUES, (cl_uint) num_handles, (const void *) handles,
         (void *) handles_ret, (cl_int *) errcode_ret),
        ON_BUFFER, USES_EACH(cl_queues, queues, num_queues), ON_SUCCESS(on_create(&call, &cl_command_buffers, result, OBJECT(cl_queues, queues[0]), 0)))
CL_CALL(BY_ADDRESS, clRetainCommandBufferKHR, ((void *) command_buffer), RETAINS(cl_command_buffers, command_buffer))
CL_CALL(BY_ADDRESS, clReleaseCommandBufferKHR, ((void *) command_buffer), RELEASES(cl_command_buffers, command_buffer))
CL_CALL(BY_ADDRESS, clFinalizeCommandBufferKHR, ((void *) command_buffer), ON_BUFFER)
CL_CALL(BY_ADDRESS, clGetCommandBufferInfoKHR, ((void *) command_buffer, (cl_uint) param_name, INFO_PARAMETERS),
        ON_BUFFER, ON_SUCCESS(learn_state(scratch.subject, param_name, param_value)))
CL_CALL(BY_ADDRESS, clEnqueueCommandBufferKHR, (QUEUES, (void *) command_buffer, EVENT_PARAMETERS),
        BEFORE_CALL(enqueue(&call, command_buffer, queues, num_queues)), EVENTS)

/* Its early version has a pointer second and nothing after it. Passing on whole registers serves both. */
CL_CALL(BY_ADDRESS, clUpdateMutableCommandsKHR,
        ((void *) command_buffer, (uintptr_t) num_configs, (const void *) config_types, (const void *) configs),
        ON_BUFFER, ON_SUCCESS(on_recording_edited(&call, cl_recording_of(scratch.subject))))
NEEDS_NO_CHECK(opencl, clGetMutableCommandInfoKHR);

#define WITH_PROPERTIES INTO_BUFFER, (const cl_properties *) properties
RECORDS(opencl, clCommandNDRangeKernelKHR, (WITH_PROPERTIES, LAUNCH_PARAMETERS, SYNC_POINTS), LAUNCHES(kernel),
        ON_SUCCESS(on_launch_shape(scratch.kernel, cl_odd_shapes(GIVEN_SHAPE))),
        ON_SUCCESS(process.options.kernels && note_unchecked(NOWHERE, NOWHERE, "kernels in command buffers were not checked inside")))
RECORDING_ROWS(opencl, WITH_PROPERTIES)
/* clang-format on */
