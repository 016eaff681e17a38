/* A kernel that is ready to launch, and the means to signal between threads. */
#ifndef ONE_KERNEL_H
#define ONE_KERNEL_H
#include "scenarios.h"

static sem_t has_begun, may_run, has_run;
static env e;
static cl_kernel kernel;
static cl_mem buffer;
static cl_event gate, event;

static void set_up(void)
{
    e = env_open();
    kernel = new_kernel(&e, "fill");
    buffer = new_buffer(&e, 0);
    arg_mem(kernel, 0, buffer);
    arg_int(kernel, 1, 1);
    CK(sem_init(&has_begun, 0, 0));
    CK(sem_init(&may_run, 0, 0));
    CK(sem_init(&has_run, 0, 0));
}

static void tear_down(void)
{
    CK(clFinish(e.q));
    if (event)
        CK(clReleaseEvent(event));
    CK(clReleaseMemObject(buffer));
    CK(clReleaseKernel(kernel));
    env_close(&e);
}

static void launch_behind_gate(void(CL_CALLBACK *callback)(cl_event, cl_int, void *))
{
    gate = new_gate(&e);
    launch(e.q, kernel, N, gate, &event);
    CK(clSetEventCallback(event, CL_COMPLETE, callback, NULL));
}

#endif
