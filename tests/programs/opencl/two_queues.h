/* What scenarios about commands and memory share. */
#ifndef OPENCL_TWO_QUEUES_H
#define OPENCL_TWO_QUEUES_H
#include "scenario.h"

/* A second queue, a buffer, and a gate that keeps commands pending until `finish`. */
static cl_command_queue second;
static cl_mem buffer;
static cl_event gate;
static int host[N] __attribute__((unused));

static inline void begin(void)
{
    second = new_queue(&e, 0);
    buffer = new_buffer(&e, 0);
    gate = new_gate(&e);
}

static inline void finish(void)
{
    open_gate(gate);
    CK(clFinish(e.q));
    CK(clFinish(second));
}

static inline void end(void)
{
    if (buffer)
        CK(clReleaseMemObject(buffer));
    CK(clReleaseCommandQueue(second));
}

static inline void finish_and_end(void)
{
    finish();
    end();
}

static inline cl_kernel kernel_on(const char *name, cl_mem first, cl_mem out)
{
    cl_kernel kernel = new_kernel(&e, name);
    arg_mem(kernel, 0, first);
    if (out)
        arg_mem(kernel, 1, out);
    else
        arg_int(kernel, 1, 1);
    return kernel;
}

static inline void launch_once(cl_command_queue queue, cl_kernel kernel)
{
    launch(queue, kernel, N / 2, NULL, NULL);
    CK(clReleaseKernel(kernel));
}

static inline void CL_CALLBACK wake(cl_event event, cl_int status, void *semaphore)
{
    (void)event, (void)status;
    sem_post(semaphore);
}

/* These two do not block. The macros keep a finding's line in the scenario. */
#define UPLOAD(queue, to, from, after, done)                                                                       \
    CK(clEnqueueWriteBuffer(queue, to, CL_FALSE, 0, BYTES, from, wait_count(after), wait_list(&(cl_event){after}), \
                            done))
#define DOWNLOAD(queue, to, from, after, done) \
    CK(clEnqueueReadBuffer(queue, from, CL_FALSE, 0, BYTES, to, wait_count(after), wait_list(&(cl_event){after}), done))

static inline cl_uint wait_count(cl_event after)
{
    return after != NULL;
}

static inline const cl_event *wait_list(const cl_event *after)
{
    return *after ? after : NULL;
}

static inline int *map(cl_command_queue queue, cl_mem memory, cl_bool blocks, cl_map_flags flags, cl_event after)
{
    cl_int status;
    int *view =
        clEnqueueMapBuffer(queue, memory, blocks, flags, 0, BYTES, wait_count(after), wait_list(&after), NULL, &status);
    CK(status);
    return view;
}

static inline void unmap(cl_command_queue queue, cl_mem memory, void *view, cl_event after)
{
    CK(clEnqueueUnmapMemObject(queue, memory, view, wait_count(after), wait_list(&after), NULL));
}

static inline cl_mem wrap(const env *in, void *array)
{
    cl_int status;
    cl_mem memory = clCreateBuffer(in->ctx, CL_MEM_USE_HOST_PTR, BYTES, array, &status);
    CK(status);
    return memory;
}

static inline void wait_and_release(cl_event event)
{
    CK(clWaitForEvents(1, &event));
    CK(clReleaseEvent(event));
}

/* Lets the driver finish its work, so that a fault does not crash it. The program learns nothing by this. */
static inline void let_run(cl_command_queue queue)
{
    CK(clFlush(queue));
    nap(100);
}

static inline cl_kernel kernel_from(cl_program program)
{
    cl_kernel kernel;
    CK(clBuildProgram(program, 1, &e.dev, "", NULL, NULL));
    CK(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    CK(clReleaseProgram(program));
    return kernel;
}

#endif
