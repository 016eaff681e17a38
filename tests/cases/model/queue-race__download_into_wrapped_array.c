// expect: queue-race
// One queue downloads into the host array of a CL_MEM_USE_HOST_PTR buffer, which a kernel writes on another queue.
#include "case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    env e = env_open();
    cl_command_queue other = new_queue(&e, 0);
    cl_int err;
    int *array = aligned_alloc(4096, 4096);
    set_all(array, N, 1);
    cl_mem wrapped = clCreateBuffer(e.ctx, CL_MEM_USE_HOST_PTR, BYTES, array, &err), result = new_buffer(&e, 5);
    CK(err);
    cl_kernel k = new_kernel(&e, "fill");
    arg_mem(k, 0, wrapped);
    arg_int(k, 1, 2);
    launch(e.q, k, N, NULL, NULL);
    if (!bug)
        CK(clFinish(e.q));
    CK(clEnqueueReadBuffer(other, result, CL_TRUE, 0, BYTES, array, 0, NULL, NULL)); /* HERE */
    CK(clFinish(e.q));
    CK(clReleaseKernel(k));
    CK(clReleaseMemObject(wrapped));
    CK(clReleaseMemObject(result));
    CK(clReleaseCommandQueue(other));
    env_close(&e);
    free(array);
    return case_status;
}
