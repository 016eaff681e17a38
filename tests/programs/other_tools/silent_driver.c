/* A stand-in for the OpenCL loader that gives Valgrind nothing to go by: its SVM comes from a pool and its waits spin.
 * So whatever Memcheck and Helgrind know of blocks and ordering, xpusan has told them. Commands are markers. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <sched.h>
#include <stdatomic.h>
#include <valgrind/helgrind.h>

struct _cl_event {
    atomic_int is_set;
    cl_event after;
    void(CL_CALLBACK *_Atomic notify)(cl_event, cl_int, void *);
    void *data;
};

static struct {
    _Alignas(128) char pool[1 << 16];
    atomic_size_t used;
    struct _cl_event events[16];
    atomic_int event_count;
    char context, queue;
} driver;

/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter): the signatures are OpenCL's */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static void *made(void *object, cl_int *errcode_ret)
{
    if (errcode_ret)
        *errcode_ret = CL_SUCCESS;
    return object;
}

cl_int clGetPlatformIDs(cl_uint num_entries, cl_platform_id *platforms, cl_uint *num_platforms)
{
    VALGRIND_HG_DISABLE_CHECKING(&driver, sizeof driver);
    *platforms = NULL;
    return CL_SUCCESS;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type device_type, cl_uint num_entries, cl_device_id *devices,
                      cl_uint *num_devices)
{
    *devices = NULL;
    return CL_SUCCESS;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint num_devices, const cl_device_id *devices,
                           void(CL_CALLBACK *pfn_notify)(const char *, const void *, size_t, void *), void *user_data,
                           cl_int *errcode_ret)
{
    return made(&driver.context, errcode_ret);
}

cl_int clGetContextInfo(cl_context context, cl_context_info param_name, size_t param_value_size, void *param_value,
                        size_t *param_value_size_ret)
{
    return CL_INVALID_VALUE;
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties *properties, cl_int *errcode_ret)
{
    return made(&driver.queue, errcode_ret);
}

void *clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment)
{
    return driver.pool + atomic_fetch_add(&driver.used, size);
}

void clSVMFree(cl_context context, void *svm_pointer) {}

cl_event clCreateUserEvent(cl_context context, cl_int *errcode_ret)
{
    return made(&driver.events[driver.event_count++], errcode_ret);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue command_queue, cl_uint num_events_in_wait_list,
                                   const cl_event *event_wait_list, cl_event *event)
{
    *event = &driver.events[driver.event_count++];
    (*event)->after = num_events_in_wait_list ? event_wait_list[0] : NULL;
    (*event)->is_set = !num_events_in_wait_list;
    return CL_SUCCESS;
}

cl_int clSetEventCallback(cl_event event, cl_int command_exec_callback_type,
                          void(CL_CALLBACK *pfn_notify)(cl_event, cl_int, void *), void *user_data)
{
    event->data = user_data;
    event->notify = pfn_notify;
    return CL_SUCCESS;
}

cl_int clSetUserEventStatus(cl_event event, cl_int execution_status)
{
    event->is_set = 1;
    if (event->notify)
        event->notify(event, execution_status, event->data);
    return CL_SUCCESS;
}

cl_int clWaitForEvents(cl_uint num_events, const cl_event *event_list)
{
    cl_event event = event_list[0]->after ? event_list[0]->after : event_list[0];
    while (!event->is_set)
        sched_yield();
    return CL_SUCCESS;
}

cl_int clFinish(cl_command_queue command_queue)
{
    return CL_SUCCESS;
}

cl_int clReleaseEvent(cl_event event)
{
    return CL_SUCCESS;
}

cl_int clReleaseCommandQueue(cl_command_queue command_queue)
{
    return CL_SUCCESS;
}

cl_int clReleaseContext(cl_context context)
{
    return CL_SUCCESS;
}
/* NOLINTEND(misc-unused-parameters, readability-non-const-parameter) */
