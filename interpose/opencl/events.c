/* Events, and the commands that only order others. */
#include "interpose/opencl/deep.h"

typedef void(CL_CALLBACK *event_notify)(cl_event, cl_int, void *);

static const struct callback_kind event_kind = {"an event callback", TRIGGER_EVENT, .must_not_block = true};

static void learn_from_status(struct object *event, cl_int status)
{
    if (status <= CL_COMPLETE)
        on_seen_complete(event);
    else if (status == CL_RUNNING)
        on_seen_started(event);
}

static void CL_CALLBACK event_trampoline(cl_event event, cl_int status, void *data)
{
    struct callback *callback = data;
    if (callback->generation == process.generation)
        learn_from_status(object_if_alive(callback->object), status);
    RUN_CALLBACK(callback, event_notify, event, status, callback->user_data);
}

/* The specification does not let a poll stand for a wait, but programs and drivers do. */
static void learn_status(struct call *call, struct object *event, cl_event_info query, const cl_int *status)
{
    if (query != CL_EVENT_COMMAND_EXECUTION_STATUS || !status)
        return;
    learn_from_status(event, *status);
    if (*status > CL_COMPLETE)
        on_poll(call, event);
}

/* An event keeps its queue alive in the driver, and the program may wait for that queue again. */
static void learn_queue(struct call *call, struct object *event, cl_event_info query, const cl_command_queue *queue)
{
    if (query == CL_EVENT_COMMAND_QUEUE && queue && on_reveal(call, &cl_queues, *queue))
        on_order_lost(call, event, "gave back a queue that the program had released", false);
}

/* With no events to name, these wait for all that is in the queue. */
#define JOINS(count) COMMAND_HAS(waits_for_queue, (count) == 0)
#define HOLDS_BACK COMMAND_HAS(holds_back_queue, true)

/* A wait that fails because one event has failed has still seen them all end. */
#define ENDS_ALSO_WITH(status) ON_FAILURE(result == (status) && call.command && (call.command->ended_anyway = true))

/* clang-format off */
CL_MAKE(EXPORT, cl_event, clCreateUserEvent, ((cl_context) context, (cl_int *) errcode_ret),
        SUBJECT(cl_contexts, context), ON_SUCCESS(on_create_event(&call, &cl_events, result, scratch.subject)))
CL_CALL(EXPORT, clSetUserEventStatus, ((cl_event) event, (cl_int) execution_status),
        SUBJECT(cl_events, event), BEFORE_CALL(callback_locks_signal(&call, scratch.subject)),
        BEFORE_CALL(on_host_signal(execution_status <= CL_COMPLETE ? scratch.subject : NULL, execution_status < 0)),
        ON_SUCCESS(IF_DEEP(destinations_await(call.thread))))
CL_RETAIN(clRetainEvent, cl_event, event, cl_events)
CL_CALL_WITH_SHORT_CUT(clReleaseEvent, ((cl_event) event), bool, on_routine_release(thread, &cl_events, event, CALLER),
        NO_ROLES, RELEASES(cl_events, event))
CL_CALL(EXPORT, clWaitForEvents, ((cl_uint) num_events, (const cl_event *) event_list),
        BEFORE_CALL(on_host_wait(&call, &cl_events, event_list, num_events, "event_list")),
        ENDS_ALSO_WITH(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST))
CL_CALL(EXPORT, clGetEventInfo, ((cl_event) event, (cl_event_info) param_name, INFO_PARAMETERS),
        SUBJECT(cl_events, event), ON_SUCCESS(learn_queue(&call, scratch.subject, param_name, param_value)),
        ON_SUCCESS(IF_DEEP_OR_TWINS(cl_correct_event_info(scratch.subject, param_name, param_value))),
        ON_SUCCESS(learn_status(&call, scratch.subject, param_name, param_value)))
CL_CALL(EXPORT, clGetEventProfilingInfo, ((cl_event) event, (cl_profiling_info) param_name, INFO_PARAMETERS),
        SUBJECT(cl_events, event),
        ON_SUCCESS(IF_DEEP_OR_TWINS(cl_correct_profiling_info(scratch.subject, param_name, param_value))),
        ON_SUCCESS(on_seen_complete(scratch.subject)))
CL_CALL(EXPORT, clSetEventCallback,
        ((cl_event) event, (cl_int) command_exec_callback_type, (event_notify) pfn_notify, (void *) user_data),
        SUBJECT(cl_events, event), CALLS_BACK(event, pfn_notify, user_data, scratch.subject),
        NEVER_CALLS_BACK_ON_FAILURE)

CL_CALL(EXPORT, clEnqueueMarkerWithWaitList, (ON_QUEUE, EVENT_PARAMETERS),
        QUEUE(command_queue), JOINS(num_events_in_wait_list), EVENTS)
CL_CALL(EXPORT, clEnqueueBarrierWithWaitList, (ON_QUEUE, EVENT_PARAMETERS),
        QUEUE(command_queue), JOINS(num_events_in_wait_list), HOLDS_BACK, EVENTS)
CL_CALL(EXPORT, clEnqueueMarker, (ON_QUEUE, (cl_event *) event),
        QUEUE(command_queue), JOINS(0), SIGNALS(event))
CL_CALL(EXPORT, clEnqueueBarrier, ((cl_command_queue) command_queue), QUEUE(command_queue), JOINS(0), HOLDS_BACK)
CL_CALL(EXPORT, clEnqueueWaitForEvents,
        (ON_QUEUE, (cl_uint) num_events, (const cl_event *) event_list),
        QUEUE(command_queue), HOLDS_BACK, WAITS(num_events, event_list))

CL_CALL(BY_ADDRESS, clCancelCommandsIMG, ((const cl_event *) event_list, (size_t) num_events_in_list),
        USES_EACH(cl_events, event_list, num_events_in_list),
        BEFORE_CALL(on_order_lost(&call, call.anchor, "takes commands out of their order", false)))
/* clang-format on */
