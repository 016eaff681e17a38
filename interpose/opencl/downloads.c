/* Tells the tracer when a transfer to host memory, or all that a queue was given, has really ended. */
#include "interpose/opencl/deep.h"
#include "tracer/os/system.h"

#include <time.h>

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

bool cl_await_queue(const void *queue, uint64_t patience)
{
    enum { LONGEST_NAP_NANOSECONDS = 1000000 };
    struct asking asking = asking_begin();
    cl_event marker = NULL;
    cl_int status = CL_QUEUED;
    uint64_t start = system_time(), waited = 0;
    if (DRIVER(clEnqueueMarkerWithWaitList)((cl_command_queue)queue, 0, NULL, &marker) == CL_SUCCESS) {
        DRIVER(clFlush)((cl_command_queue)queue);
        while ((status = cl_own_event_status(marker)) > CL_COMPLETE && (waited = system_time() - start) < patience)
            SYSTEM(nanosleep, &(struct timespec){.tv_nsec = (long)smaller(waited / 4, LONGEST_NAP_NANOSECONDS) + 1});
        DRIVER(clReleaseEvent)(marker);
    }
    asking_end(asking);
    return status == CL_COMPLETE;
}
