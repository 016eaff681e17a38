/* The OpenCL driver's own objects, and its way to the loader. runtime/device/driver.h has the rules. There is no default
 * context or queue: every call names those of its device. */
#ifndef RUNTIME_OPENCL_OPENCL_H
#define RUNTIME_OPENCL_OPENCL_H
#include "runtime/device/driver.h"

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#define OPENCL_FUNCTIONS(X)                     \
    X(clBuildProgram)                           \
    X(clCreateCommandQueueWithProperties)       \
    X(clCreateContext)                          \
    X(clCreateKernel)                           \
    X(clCreateProgramWithBinary)                \
    X(clCreateProgramWithSource)                \
    X(clEnqueueBarrierWithWaitList)             \
    X(clEnqueueMarkerWithWaitList)              \
    X(clEnqueueNDRangeKernel)                   \
    X(clEnqueueSVMMap)                          \
    X(clEnqueueSVMMemcpy)                       \
    X(clEnqueueSVMUnmap)                        \
    X(clFinish)                                 \
    X(clFlush)                                  \
    X(clGetDeviceIDs)                           \
    X(clGetDeviceInfo)                          \
    X(clGetEventProfilingInfo)                  \
    X(clGetExtensionFunctionAddressForPlatform) \
    X(clGetPlatformIDs)                         \
    X(clGetProgramBuildInfo)                    \
    X(clGetProgramInfo)                         \
    X(clReleaseCommandQueue)                    \
    X(clReleaseContext)                         \
    X(clReleaseEvent)                           \
    X(clReleaseKernel)                          \
    X(clReleaseProgram)                         \
    X(clSVMAlloc)                               \
    X(clSVMFree)                                \
    X(clSetKernelArg)                           \
    X(clSetKernelArgSVMPointer)                 \
    X(clWaitForEvents)

#define OPENCL_POINTER(name) __typeof__(&name) name;
extern struct opencl_functions {
    OPENCL_FUNCTIONS(OPENCL_POINTER)
} cl;

xgraph_status opencl_check(const char *function, cl_int error);
#define CL_CALL(function, ...) opencl_check(#function, cl.function(__VA_ARGS__))
/* For a function that returns an object. Some drivers return one with an error, too. */
#define CL_CREATE(result, function, ...)                              \
    do {                                                              \
        cl_int error_;                                                \
        __typeof__(result) made_ = cl.function(__VA_ARGS__, &error_); \
        TRY(opencl_check(#function, error_));                         \
        (result) = made_;                                             \
    } while (0)

/* cl_khr_command_buffer. These signatures are the same in all its versions, but headers differ in their types' names. */
struct command_buffer_functions {
    void *(*create)(cl_uint queue_count, const cl_command_queue *queues, const cl_ulong *properties, cl_int *error);
    cl_int (*add_kernel)(void *buffer, cl_command_queue queue, const cl_ulong *properties, cl_kernel kernel,
                         cl_uint dimensions, const size_t *offset, const size_t *global, const size_t *local,
                         cl_uint wait_count, const cl_uint *waits, cl_uint *point, void **handle);
    cl_int (*finalize)(void *buffer);
    cl_int (*enqueue)(cl_uint queue_count, cl_command_queue *queues, void *buffer, cl_uint wait_count,
                      const cl_event *waits, cl_event *event);
    cl_int (*release)(void *buffer);
};

struct opencl_device {
    cl_device_id id;
    cl_context context;
    cl_command_queue own_queue; /* the allocator's */
    bool is_nvidia, has_async_copies;
    struct command_buffer_functions buffers; /* all NULL where they are not used */
};

struct opencl_stream {
    const struct opencl_device *device;
    cl_command_queue queue;
};

/* devices.c */
xgraph_status opencl_count_devices(int *count);
xgraph_status opencl_describe(int number, struct device_facts *facts);
xgraph_status opencl_open(int number, void **device);
void opencl_close(void *device);

/* allocator.c */
void *opencl_allocate(void *device, size_t bytes);
void opencl_free(void *device, void *memory);
xgraph_status opencl_write(void *device, void *memory, const void *source, size_t bytes);

/* programs.c */
xgraph_status opencl_build_module(void *device, const struct code *code, void **module);
void *opencl_export_module(void *module, size_t *bytes);
void opencl_destroy_module(void *module);
xgraph_status opencl_create_kernel(void *module, const char *entry, uint32_t items, void **kernel);
void opencl_destroy_kernel(void *kernel);
xgraph_status opencl_set_arguments(const struct launch *launch);

#endif
