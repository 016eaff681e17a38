/* Tells the tracer when a transfer to host memory has really ended. */
#include "interpose/opencl/deep.h"

static void CL_CALLBACK arrived(cl_event event, cl_int status, void *destination)
{
    (void)event;
    callback_thread();
    destination_arrived(destination, status == CL_COMPLETE);
}

void cl_follow_download(struct call *call, cl_command_queue queue, cl_event **event, const cl_event *own)
{
    struct destination *destination = *event ? destination_follow(call) : NULL;
    struct asking asking = asking_begin();
    if (destination && DRIVER(clSetEventCallback)(**event, CL_COMPLETE, arrived, destination) != CL_SUCCESS)
        destination_arrived(destination, false);
    if (destination && !call->thread->callback_depth) /* a flush may block, and a callback does not wait for the end */
        DRIVER(clFlush)(queue);
    if (*event && *event == own) {
        DRIVER(clReleaseEvent)(*own);
        *event = NULL;
    }
    asking_end(asking);
}
