// expect: host-race
// The specification's own way to refresh a CL_MEM_USE_HOST_PTR buffer: write it from its host_ptr. The host refills
// the array before that write is complete. No kernel exists at all.
#include "case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    env e = env_open();
    cl_int err;
    int *array = aligned_alloc(4096, 4096);
    set_all(array, N, 1);
    cl_mem wrapped = clCreateBuffer(e.ctx, CL_MEM_USE_HOST_PTR, BYTES, array, &err);
    CK(err);
    CK(clEnqueueWriteBuffer(e.q, wrapped, CL_FALSE, 0, BYTES, array, 0, NULL, NULL)); /* HERE */
    if (!bug)
        CK(clFinish(e.q));
    set_all(array, N, 2);
    CK(clFinish(e.q));
    CK(clReleaseMemObject(wrapped));
    env_close(&e);
    free(array);
    return case_status;
}
