/* An OpenCL library in which every call succeeds and every command is complete at once, having done nothing.
 * PoCL 3.1 hangs on some legal graphs of out-of-order queues, and what xpusan says must not depend on a driver.
 * Arguments that are ignored are left out, which the calling convention allows. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static void *new_handle(void)
{
    static uintptr_t last;
    return (void *)(last += 16);
}

void (*during_next_enqueue)(void), (*during_next_wait)(void);

static int run_once(void (**hook)(void))
{
    void (*meanwhile)(void) = *hook;
    *hook = NULL;
    if (meanwhile)
        meanwhile();
    return 0;
}

int clFinish(void)
{
    return run_once(&during_next_wait);
}

int clWaitForEvents(void)
{
    return run_once(&during_next_wait);
}

static int signal_event(void **event)
{
    run_once(&during_next_enqueue);
    if (event)
        *event = new_handle();
    return 0;
}

typedef uintptr_t word;
#define SUCCEEDS(name) \
    int name(void)     \
    {                  \
        return 0;      \
    }
#define HAS_NO_ANSWER(name) \
    int name(void)          \
    {                       \
        return -1;          \
    }
#define CREATES(name, ...)               \
    void *name(__VA_ARGS__, int *status) \
    {                                    \
        *status = 0;                     \
        return new_handle();             \
    }
#define ENQUEUES(name, ...)                                     \
    int name(__VA_ARGS__, word count, word waits, void **event) \
    {                                                           \
        return signal_event(event);                             \
    }

/* clang-format off */
SUCCEEDS(clGetPlatformIDs) SUCCEEDS(clGetDeviceIDs) SUCCEEDS(clGetContextInfo) SUCCEEDS(clFlush)
SUCCEEDS(clSetCommandQueueProperty) SUCCEEDS(clSetUserEventStatus) SUCCEEDS(clReleaseEvent) SUCCEEDS(clReleaseMemObject)
SUCCEEDS(clReleaseCommandQueue) SUCCEEDS(clReleaseContext)
CREATES(clCreateContext, word a, word b, word c, word d, word e)
CREATES(clCreateCommandQueueWithProperties, word a, word b, word c)
CREATES(clCreateBuffer, word a, word b, word c, word d)
SUCCEEDS(clGetMemObjectInfo) SUCCEEDS(clGetImageInfo) SUCCEEDS(clSetKernelExecInfo)
CREATES(clCreateImage, word a, word b, word c, word d, word e)
ENQUEUES(clEnqueueReadImage, word a, word b, word c, word d, word e, word f, word g, word h)
ENQUEUES(clEnqueueCopyImageToBuffer, word a, word b, word c, word d, word e, word f)
CREATES(clCreateUserEvent, word a)
CREATES(clCreateProgramWithSource, word a, word b, word c, word d) CREATES(clCreateKernel, word a, word b)
SUCCEEDS(clBuildProgram) SUCCEEDS(clSetKernelArg) SUCCEEDS(clReleaseKernel) SUCCEEDS(clReleaseProgram)
HAS_NO_ANSWER(clGetProgramInfo) HAS_NO_ANSWER(clGetProgramBuildInfo) HAS_NO_ANSWER(clGetKernelArgInfo)
HAS_NO_ANSWER(clGetKernelWorkGroupInfo) HAS_NO_ANSWER(clGetCommandQueueInfo) HAS_NO_ANSWER(clGetDeviceInfo)
ENQUEUES(clEnqueueNDRangeKernel, word a, word b, word c, word d, word e, word f)
ENQUEUES(clEnqueueFillBuffer, word a, word b, word c, word d, word e, word f)
ENQUEUES(clEnqueueCopyBuffer, word a, word b, word c, word d, word e, word f)
ENQUEUES(clEnqueueReadBuffer, word a, word b, word c, word d, word e, word f)
ENQUEUES(clEnqueueWriteBuffer, word a, word b, word c, word d, word e, word f)
ENQUEUES(clEnqueueMarkerWithWaitList, word a)
ENQUEUES(clEnqueueBarrierWithWaitList, word a)
SUCCEEDS(clReleaseSemaphoreKHR) SUCCEEDS(clReImportSemaphoreSyncFdKHR) SUCCEEDS(clCancelCommandsIMG)
SUCCEEDS(clSetPerfHintQCOM) SUCCEEDS(clGetKernelSuggestedLocalWorkSize) SUCCEEDS(clSVMFreeWithPropertiesKHR)
SUCCEEDS(clGetSVMPointerInfoKHR) SUCCEEDS(clGetSVMSuggestedTypeIndexKHR)
CREATES(clCreateSemaphoreWithPropertiesKHR, word a, word b)
CREATES(clSVMAllocWithPropertiesKHR, word a, word b, word c, word d)
ENQUEUES(clEnqueueSignalSemaphoresKHR, word a, word b, word c, word d)
ENQUEUES(clEnqueueReleaseGLObjects, word a, word b, word c)
ENQUEUES(clEnqueueReleaseVA_APIMediaSurfacesINTEL, word a, word b, word c)
ENQUEUES(clEnqueueReleaseExternalMemObjectsKHR, word a, word b, word c)
ENQUEUES(clEnqueueReadHostPipeINTEL, word a, word b, word c, word d, word e, word f)
ENQUEUES(clEnqueueWriteHostPipeINTEL, word a, word b, word c, word d, word e, word f)
    /* clang-format on */

    int clGetEventInfo(word event, word query, size_t bytes, void *status)
{
    memset(status, 0, bytes);
    return 0;
}

/* Each kernel has one argument. */
int clGetKernelInfo(word kernel, word query, size_t bytes, void *answer, size_t *answer_bytes)
{
    const uint32_t one = 1; /* also a name, of one character */
    if (answer)
        memcpy(answer, &one, sizeof one);
    if (answer_bytes)
        *answer_bytes = sizeof one;
    return 0;
}

int clSetEventCallback(word event, word when, void (*function)(word, int, void *), void *data)
{
    function(event, 0, data);
    return 0;
}

void *clGetExtensionFunctionAddressForPlatform(word platform, const char *name)
{
    return dlsym(RTLD_DEFAULT, name);
}

/* The variable lies wherever the caller's pointer did. */
int clGetDeviceGlobalVariablePointerINTEL(word device, word program, word name, size_t *bytes)
{
    if (bytes)
        *bytes = 1024;
    return 0;
}
