/* Safe by construction: shared virtual memory belongs to one context, and is mapped only through the queue that was
 * made with that context. */
#include "runtime/opencl/opencl.h"

#include <string.h>

void *opencl_allocate(void *device, size_t bytes)
{
    return cl.clSVMAlloc(((struct opencl_device *)device)->context, CL_MEM_READ_WRITE, bytes, MEMORY_ALIGNMENT);
}

void opencl_free(void *device, void *memory)
{
    cl.clSVMFree(((struct opencl_device *)device)->context, memory);
}

xgraph_status opencl_write(void *device, void *memory, const void *source, size_t bytes)
{
    cl_command_queue queue = ((struct opencl_device *)device)->own_queue;
    TRY(CL_CALL(clEnqueueSVMMap, queue, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, memory, bytes, 0, NULL, NULL));
    memcpy(memory, source, bytes);
    TRY(CL_CALL(clEnqueueSVMUnmap, queue, memory, 0, NULL, NULL));
    return CL_CALL(clFinish, queue);
}
