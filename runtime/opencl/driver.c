/* A stream is an in-order queue, a marker an event, and a batch a command buffer. */
#include "runtime/opencl/opencl.h"

#include <stdlib.h>

struct batch {
    const struct command_buffer_functions *functions;
    void *buffer;
};

static xgraph_status open_stream(void *device, unsigned flags, void **stream)
{
    struct opencl_stream *made = *stream = calloc(1, sizeof *made);
    REQUIRE_MEMORY(made);
    made->device = device;
    static const cl_queue_properties profiling[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    CL_CREATE(made->queue, clCreateCommandQueueWithProperties, made->device->context, made->device->id,
              flags & XGRAPH_QUEUE_PROFILE ? profiling : NULL);
    return XGRAPH_OK;
}

static cl_command_queue queue_of(void *stream)
{
    return ((struct opencl_stream *)stream)->queue;
}

static void close_stream(void *stream)
{
    if (queue_of(stream))
        cl.clReleaseCommandQueue(queue_of(stream));
    free(stream);
}

static xgraph_status time_event(cl_event event, uint64_t *nanoseconds)
{
    cl_ulong start, end;
    TRY(CL_CALL(clWaitForEvents, 1, &event));
    TRY(CL_CALL(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    TRY(CL_CALL(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    *nanoseconds = end - start;
    return XGRAPH_OK;
}

static xgraph_status launch_kernel(void *stream, const struct launch *launch, uint64_t *nanoseconds)
{
    size_t local = launch->items, global = local * launch->groups;
    cl_event event = NULL;
    TRY(CL_CALL(clEnqueueNDRangeKernel, queue_of(stream), launch->kernel, 1, NULL, &global, &local, 0, NULL,
                nanoseconds ? &event : NULL));
    if (!nanoseconds)
        return XGRAPH_OK;
    xgraph_status status = time_event(event, nanoseconds);
    cl.clReleaseEvent(event);
    return status;
}

static xgraph_status copy(void *stream, void *destination, const void *source, size_t bytes)
{
    return CL_CALL(clEnqueueSVMMemcpy, queue_of(stream), CL_FALSE, destination, source, bytes, 0, NULL, NULL);
}

static xgraph_status flush(void *stream)
{
    return CL_CALL(clFlush, queue_of(stream));
}

static xgraph_status finish(void *stream)
{
    return CL_CALL(clFinish, queue_of(stream));
}

static void destroy_marker(void *marker)
{
    cl.clReleaseEvent(marker);
}

static xgraph_status signal_marker(void *stream, void **marker)
{
    cl_event event;
    TRY(CL_CALL(clEnqueueMarkerWithWaitList, queue_of(stream), 0, NULL, &event));
    if (*marker)
        destroy_marker(*marker);
    *marker = event;
    return flush(stream);
}

static xgraph_status await_marker(void *stream, void *marker)
{
    return CL_CALL(clEnqueueBarrierWithWaitList, queue_of(stream), 1, &(cl_event){marker}, NULL);
}

/* Before version 0.9.5, only sync points order the commands of a buffer. */
static bool fill_buffer(const struct batch *batch, const struct launch *launches, int count)
{
    cl_uint point = 0;
    for (int i = 0; i < count; i++) {
        size_t local = launches[i].items, global = local * launches[i].groups;
        cl_uint previous = point;
        if (batch->functions->add_kernel(batch->buffer, NULL, NULL, launches[i].kernel, 1, NULL, &global, &local, i > 0,
                                         i > 0 ? &previous : NULL, &point, NULL))
            return false;
    }
    return !batch->functions->finalize(batch->buffer);
}

static void destroy_batch(void *batch)
{
    struct batch *own = batch;
    own->functions->release(own->buffer);
    free(own);
}

/* The extension is provisional, so a driver that refuses anything gets plain launches instead. */
static xgraph_status record_batch(void *stream, const struct launch *launches, int count, void **batch)
{
    const struct opencl_stream *own = stream;
    if (!own->device->buffers.create)
        return XGRAPH_OK;
    struct batch *made = malloc(sizeof *made);
    REQUIRE_MEMORY(made);
    cl_int error;
    *made = (struct batch){&own->device->buffers, own->device->buffers.create(1, &own->queue, NULL, &error)};
    if (error)
        free(made);
    else if (fill_buffer(made, launches, count))
        *batch = made;
    else
        destroy_batch(made);
    return XGRAPH_OK;
}

static xgraph_status run_batch(void *stream, void *batch)
{
    (void)stream; /* a buffer knows its queue */
    const struct batch *own = batch;
    return opencl_check("clEnqueueCommandBufferKHR", own->functions->enqueue(0, NULL, own->buffer, 0, NULL, NULL));
}

const struct driver opencl_driver = {
    .count_devices = opencl_count_devices,
    .describe = opencl_describe,
    .open = opencl_open,
    .close = opencl_close,
    .allocate = opencl_allocate,
    .free = opencl_free,
    .write = opencl_write,
    .build_module = opencl_build_module,
    .export_module = opencl_export_module,
    .destroy_module = opencl_destroy_module,
    .create_kernel = opencl_create_kernel,
    .destroy_kernel = opencl_destroy_kernel,
    .set_arguments = opencl_set_arguments,
    .open_stream = open_stream,
    .close_stream = close_stream,
    .launch = launch_kernel,
    .copy = copy,
    .flush = flush,
    .finish = finish,
    .signal = signal_marker,
    .await = await_marker,
    .destroy_marker = destroy_marker,
    .record_batch = record_batch,
    .run_batch = run_batch,
    .destroy_batch = destroy_batch,
};
