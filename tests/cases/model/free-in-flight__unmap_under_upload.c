// expect: free-in-flight
// An upload reads from a mapping, which another queue unmaps; the mapped buffer is then destroyed, and its memory freed.
#include "case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    env e = env_open();
    cl_command_queue other = new_queue(&e, 0);
    cl_int err;
    cl_mem pinned = clCreateBuffer(e.ctx, CL_MEM_ALLOC_HOST_PTR, BYTES, NULL, &err), m = new_buffer(&e, 0);
    int *staging = clEnqueueMapBuffer(other, pinned, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL, &err);
    CK(err);
    set_all(staging, N, 1);
    CK(clEnqueueWriteBuffer(e.q, m, CL_FALSE, 0, BYTES, staging, 0, NULL, NULL)); /* HERE */
    if (!bug)
        CK(clFinish(e.q));
    CK(clEnqueueUnmapMemObject(other, pinned, staging, 0, NULL, NULL));
    CK(clFinish(other));
    CK(clReleaseMemObject(pinned));
    CK(clFinish(e.q));
    CK(clReleaseMemObject(m));
    CK(clReleaseCommandQueue(other));
    env_close(&e);
    return case_status;
}
