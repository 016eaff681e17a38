// expect: use-after-release
// severity: warning
// A block named by CL_KERNEL_EXEC_INFO_SVM_PTRS is freed before the launch.
#include "case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    env e = env_open();
    cl_mem m = new_buffer(&e, 0);
    int *block = new_svm(&e, BYTES);
    cl_kernel k = new_kernel(&e, "fill");
    arg_mem(k, 0, m);
    arg_int(k, 1, 2);
    CK(clSetKernelExecInfo(k, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof block, &block));
    if (bug)
        clSVMFree(e.ctx, block);
    size_t n = N;
    TRY(clEnqueueNDRangeKernel(e.q, k, 1, NULL, &n, NULL, 0, NULL, NULL)); /* HERE */
    CK(clFinish(e.q));
    if (!bug)
        clSVMFree(e.ctx, block);
    CK(clReleaseKernel(k));
    CK(clReleaseMemObject(m));
    env_close(&e);
    return case_status;
}
