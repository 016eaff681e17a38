/* Devices, contexts, streams, events and host functions. */
#include "driver.h"

#include <sched.h>

static struct CUctx_st primaries[DEVICE_COUNT] = {{.device = 0}, {.device = 1}};
static __thread CUcontext stack[8];
static __thread int depth;

CUcontext current_context(void)
{
    return stack[depth];
}

CUresult cuInit(unsigned flags)
{
    return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = DEVICE_COUNT;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
    return device < DEVICE_COUNT ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER;
    *context = &primaries[device];
    primaries[device].references++;
    return CUDA_SUCCESS;
}

static CUresult clear(CUcontext context)
{
    engine_wait(engine_last_ticket());
    memory_free_all(context);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    ENTER;
    return --primaries[device].references ? CUDA_SUCCESS : clear(&primaries[device]);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    ENTER;
    return clear(&primaries[device]);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active)
{
    ENTER;
    *flags = 0;
    *is_active = primaries[device].references > 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    stack[++depth] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    *context = stack[depth--];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    stack[depth] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER;
    *context = current_context();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    if (!current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    *device = current_context()->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags, CUdevice device)
{
    *context = calloc(1, sizeof **context);
    (*context)->device = device;
    return cuCtxPushCurrent_v2(*context);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    ENTER;
    clear(context);
    depth -= context == current_context();
    free(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    return peer == current_context() ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    ENTER;
    return stream_wait(NULL);
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    return cuCtxSynchronize();
}

CUstream stream_of(CUstream handle)
{
    static __thread struct CUstream_st own, legacy;
    own.context = legacy.context = current_context();
    return handle == CU_STREAM_PER_THREAD ? &own : !handle || handle == CU_STREAM_LEGACY ? &legacy : handle;
}

CUresult stream_submit(CUstream handle, const struct operation *operation)
{
    CUstream stream = stream_of(handle);
    if (!stream->context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (stream->capture.graph)
        return capture_add(&stream->capture, operation);
    engine_submit(operation);
    return CUDA_SUCCESS;
}

CUresult stream_wait(CUstream handle)
{
    if (stream_of(handle)->capture.graph)
        return capture_invalidate(stream_of(handle)->capture.graph);
    engine_wait(engine_last_ticket());
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    ENTER;
    *stream = malloc(sizeof **stream);
    **stream = (struct CUstream_st){.context = current_context()};
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    ENTER;
    free(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER;
    return stream_wait(stream);
}
EXPORT_AS(cuStreamSynchronize_ptsz, cuStreamSynchronize);

CUresult cuStreamQuery(CUstream stream)
{
    ENTER;
    return engine_is_done(engine_last_ticket()) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    ENTER;
    *event = malloc(sizeof **event);
    **event = (struct CUevent_st){.context = current_context()};
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    ENTER;
    free(event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream handle, unsigned flags)
{
    ENTER;
    CUstream stream = stream_of(handle);
    if (event->context != stream->context)
        return CUDA_ERROR_INVALID_HANDLE;
    if (flags & CU_EVENT_RECORD_EXTERNAL)
        return stream_submit(handle, &(struct operation){.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD});
    event->capture = stream->capture;
    event->ticket = engine_last_ticket();
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return cuEventRecordWithFlags(event, stream, 0);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    ENTER;
    if (flags & CU_EVENT_WAIT_EXTERNAL)
        return stream_submit(stream, &(struct operation){.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT});
    return event->capture.graph ? capture_join(stream_of(stream), &event->capture) : CUDA_SUCCESS;
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event)
{
    return cuEventRecord(event, NULL);
}

CUresult cuCtxWaitEvent(CUcontext context, CUevent event)
{
    return cuStreamWaitEvent(NULL, event, 0);
}

CUresult cuEventSynchronize(CUevent event)
{
    ENTER;
    engine_wait(event->ticket);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    ENTER;
    return engine_is_done(event->ticket) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    *milliseconds = 0;
    if (start->context != end->context)
        return CUDA_ERROR_INVALID_HANDLE;
    return cuEventQuery(start) ? CUDA_ERROR_NOT_READY : cuEventQuery(end);
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event)
{
    *handle = (CUipcEventHandle){0};
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle)
{
    return cuEventCreate(event, 0);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    ENTER;
    return stream_submit(stream, &(struct operation){CU_GRAPH_NODE_TYPE_HOST, .function = function, .data = data});
}

struct stream_callback {
    CUstream stream;
    CUstreamCallback function;
    void *data;
};

static void call_back(void *argument)
{
    struct stream_callback *callback = argument;
    callback->function(callback->stream, CUDA_SUCCESS, callback->data);
    free(callback);
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback function, void *data, unsigned flags)
{
    struct stream_callback *callback = malloc(sizeof *callback);
    *callback = (struct stream_callback){stream, function, data};
    return cuLaunchHostFunc(stream, call_back, callback);
}

CUresult cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    ENTER;
    struct operation write = fill_of(&(CUDA_MEMSET_NODE_PARAMS){address, 0, value, sizeof value, 1, 1});
    write.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
    return stream_submit(stream, &write);
}

static void spin(void *argument)
{
    struct operation *wait = argument;
    while (__atomic_load_n((unsigned *)wait->to, __ATOMIC_ACQUIRE) < wait->value)
        sched_yield();
    free(wait);
}

/* It holds back every stream, so the value must come from the host or from earlier work. */
CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    ENTER;
    struct operation *wait = malloc(sizeof *wait);
    *wait = fill_of(&(CUDA_MEMSET_NODE_PARAMS){address, 0, value, sizeof value, 1, 1});
    return stream_submit(stream, &(struct operation){CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, .function = spin, .data = wait});
}
