/* Semaphores. What they order is not followed. */
#include "interpose/opencl/opencl.h"

enum { TYPE = 0x203D, DEVICE_LIST = 0x2053, EARLY_DEVICE_LIST = 0x2051 };

/* Every other property imports the semaphore or lets it be exported. */
static bool is_external(const cl_properties *properties)
{
    while (properties && *properties) {
        if (*properties == TYPE)
            properties += 2;
        else if (*properties == DEVICE_LIST || *properties == EARLY_DEVICE_LIST)
            while (*properties++)
                continue;
        else
            return true;
    }
    return false;
}

/* An external one has `as_other` set. */
static void create_semaphore(struct call *call, const void *handle, struct object *context,
                             const cl_properties *properties)
{
    struct object *semaphore = on_create(call, &cl_semaphores, handle, context, 0);
    semaphore->as_other = is_external(properties) ? semaphore : NULL;
}

static void signal_semaphores(struct call *call, const void *const *handles, cl_uint count)
{
    for (cl_uint i = 0; call->command && array_is_readable(handles, count, sizeof *handles) && i < count; i++) {
        const struct object *semaphore = live_object(call, &cl_semaphores, handles[i]);
        if (semaphore && semaphore->as_other)
            command_note_telling(call->command, "lets others know that commands are complete");
    }
}

/* clang-format off */
#define SEMAPHORE_PARAMETERS \
    (ON_QUEUE, (cl_uint) num_sema_objects, (const void *const *) sema_objects, \
     (const cl_ulong *) sema_payload_list, EVENT_PARAMETERS)
CL_MAKE(BY_ADDRESS, void *, clCreateSemaphoreWithPropertiesKHR,
        ((cl_context) context, (const cl_properties *) sema_props, (cl_int *) errcode_ret),
        SUBJECT(cl_contexts, context), ON_SUCCESS(create_semaphore(&call, result, scratch.subject, sema_props)))
CL_CALL(BY_ADDRESS, clRetainSemaphoreKHR, ((void *) sema_object), RETAINS(cl_semaphores, sema_object))
CL_CALL(BY_ADDRESS, clReleaseSemaphoreKHR, ((void *) sema_object), RELEASES(cl_semaphores, sema_object))
CL_CALL(BY_ADDRESS, clGetSemaphoreInfoKHR, ((void *) sema_object, (cl_uint) param_name, INFO_PARAMETERS),
        USES(cl_semaphores, sema_object))
CL_CALL(BY_ADDRESS, clGetSemaphoreHandleForTypeKHR,
        ((void *) sema_object, (cl_device_id) device, (cl_uint) handle_type, INFO_PARAMETERS),
        USES(cl_semaphores, sema_object), USES(cl_devices, device))
CL_CALL(BY_ADDRESS, clReImportSemaphoreSyncFdKHR, ((void *) sema_object, (cl_properties *) reimport_props, (int) fd),
        USES(cl_semaphores, sema_object))
CL_CALL(BY_ADDRESS, clEnqueueSignalSemaphoresKHR, SEMAPHORE_PARAMETERS,
        QUEUE(command_queue), USES_EACH(cl_semaphores, sema_objects, num_sema_objects), EVENTS,
        BEFORE_CALL(signal_semaphores(&call, sema_objects, num_sema_objects)))
CL_CALL(BY_ADDRESS, clEnqueueWaitSemaphoresKHR, SEMAPHORE_PARAMETERS,
        QUEUE(command_queue), USES_EACH(cl_semaphores, sema_objects, num_sema_objects),
        COMMAND_HAS(waits_for_unknown, true), EVENTS)
/* clang-format on */
