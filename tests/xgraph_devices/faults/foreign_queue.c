/* The first context's queue becomes the default one, through which all contexts map their memory. */
#include "runtime/opencl/opencl.h"

xgraph_status __real_opencl_write(void *device, void *memory, const void *source, size_t bytes);

xgraph_status __wrap_opencl_write(void *device, void *memory, const void *source, size_t bytes)
{
    static void *default_device;
    if (!default_device)
        default_device = device;
    return __real_opencl_write(default_device, memory, source, bytes);
}
