/* Preloaded behind xpusan. Makes every device say that it is a GPU, whose memory --deep leaves to the driver. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <dlfcn.h>

#include <CL/cl.h>

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, size_t bytes, void *value, size_t *needed)
{
    __typeof__(clGetDeviceInfo) *next = dlsym(RTLD_NEXT, "clGetDeviceInfo");
    cl_int status = next(device, query, bytes, value, needed);
    if (status == CL_SUCCESS && value && query == CL_DEVICE_TYPE)
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    return status;
}
