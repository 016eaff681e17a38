// expect: none
// Any successful profiling query proves CL_COMPLETE: the others get CL_PROFILING_INFO_NOT_AVAILABLE until then.
#include "case.h"

int main(void)
{
    env e = env_open();
    cl_command_queue q = new_queue(&e, CL_QUEUE_PROFILING_ENABLE);
    cl_mem m = new_buffer(&e, 0);
    int *src = calloc(N, sizeof *src);
    cl_event done;
    cl_ulong start;
    CK(clEnqueueWriteBuffer(q, m, CL_FALSE, 0, BYTES, src, 0, NULL, &done));
    CK(clFlush(q));
    while (clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL) != CL_SUCCESS)
        nap(1);
    free(src);
    CK(clReleaseEvent(done));
    CK(clFinish(q));
    CK(clReleaseCommandQueue(q));
    CK(clReleaseMemObject(m));
    env_close(&e);
    return case_status;
}
