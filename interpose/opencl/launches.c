/* The launches of kernels. The usual one takes a short cut: see tracer/events/launches.h. */
#include "interpose/opencl/bad_launches.h"
#include "interpose/opencl/twins.h"

#define ND_RANGE ON_QUEUE, LAUNCH_PARAMETERS, EVENT_PARAMETERS

static cl_int launch_with_roles(DECLARED(ND_RANGE), const void *caller, cl_int failure);

WRAPPER(opencl, EXPORT, cl_int, clEnqueueNDRangeKernel, (ND_RANGE))
{
    __typeof__(clEnqueueNDRangeKernel) *real = entry_real_at_hand(&entry_clEnqueueNDRangeKernel);
    struct thread *thread = current_thread;
    struct routine_launch launch;
    if (!real || num_events_in_wait_list || !call_is_routine(thread, &opencl) ||
        !on_routine_launch(&launch, object_find_cached(thread, &cl_queues, command_queue),
                           object_find_cached(thread, &cl_kernels, kernel)))
        return launch_with_roles(PASSED(ND_RANGE), CALLER, CL_SUCCESS);
    struct object *context = launch.queue.object->context;
    struct call call = {&opencl, "clEnqueueNDRangeKernel", CALLER, thread, .stack = stack_capture(CALLER)};
    forwarding_begins(thread, call.function, true);
    cl_int status = real(PASSED(ND_RANGE));
    forwarding_ends(thread);
    if (unlikely(status != CL_SUCCESS))
        return launch_with_roles(PASSED(ND_RANGE), CALLER, status);
    unsigned odd_shapes = cl_odd_shapes(GIVEN_SHAPE);
    if (unlikely(odd_shapes))
        on_launch_shape(object_if_alive(launch.kernel), odd_shapes);
    if (likely(opencl.used_in == LOAD(process.routine))) /* a callback may have forked */
        backlog_add_launch(&launch, &call, event ? on_create(&call, &cl_events, *event, context, 0) : NULL);
    return status;
}

/* A launch that has failed in the short cut is gone over again, without the driver, to explain that. */
#define HAS_FAILED_WITH(status) \
    BEFORE_CALL((status) && (call.refusal = (status))), ON_FAILURE((status) && (call.refusal = 0))

/* clang-format off */
static __attribute__((noinline)) cl_int launch_with_roles(DECLARED(ND_RANGE), const void *caller, cl_int failure)
STATUS_BODY_CALLED_BY(caller, opencl, cl_int, clEnqueueNDRangeKernel, (ND_RANGE), struct cl_scratch, true,
        QUEUE(command_queue), LAUNCHES(kernel), HAS_FAILED_WITH(failure), HAS_SHAPE(GIVEN_SHAPE),
        INSPECTED_EVENTS(CL_COMMAND_NDRANGE_KERNEL), RUNS_TWIN(clEnqueueNDRangeKernel, CL_COMMAND_NDRANGE_KERNEL))

CL_CALL(EXPORT, clEnqueueTask, (ON_QUEUE, (cl_kernel) kernel, EVENT_PARAMETERS),
        QUEUE(command_queue), LAUNCHES(kernel), HAS_SHAPE(TASK_SHAPE), INSPECTED_EVENTS(CL_COMMAND_TASK),
        RUNS_TWIN(clEnqueueTask, CL_COMMAND_TASK))
    /* clang-format on */
