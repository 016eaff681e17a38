// expect: bad-launch
// severity: warning
// env: POCL_MAX_WORK_GROUP_SIZE=128
// A group of 256 is hard-wired, and the kernel's own limit is never asked for.
// PoCL's limit is lowered to stand in for a small GPU.
#include "case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    env e = env_open();
    cl_kernel k = new_kernel(&e, "fill");
    cl_mem out = new_buffer(&e, 0);
    size_t global = N, local = 256, limit;
    CK(clGetKernelWorkGroupInfo(k, e.dev, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit, NULL));
    while (!bug && local > limit)
        local /= 2;
    arg_mem(k, 0, out);
    arg_int(k, 1, 4);
    TRY(clEnqueueNDRangeKernel(e.q, k, 1, NULL, &global, &local, 0, NULL, NULL)); /* HERE */
    EXPECT(buffer_is(e.q, out, N, 4));
    CK(clReleaseMemObject(out));
    CK(clReleaseKernel(k));
    env_close(&e);
    return case_status;
}
