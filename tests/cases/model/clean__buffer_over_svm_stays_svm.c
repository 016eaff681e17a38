// expect: none
// A CL_MEM_USE_HOST_PTR buffer over a whole SVM block is that block: the query says so, and a
// kernel sees the host's addresses through it and through a sub-buffer. --deep must not change that.
#include "case.h"

int main(void)
{
    enum { SIZE = 1 << 16 };
    cl_int err;
    env e = env_open();
    const char *src = "kernel void where(global ulong *p) { p[0] = (ulong)p; }";
    cl_program prog = clCreateProgramWithSource(e.ctx, 1, &src, NULL, &err);
    CK(err);
    CK(clBuildProgram(prog, 1, &e.dev, "", NULL, NULL));
    cl_kernel k = clCreateKernel(prog, "where", &err);
    CK(err);

    char *block = (char *)new_svm(&e, SIZE);
    cl_mem whole = clCreateBuffer(e.ctx, CL_MEM_USE_HOST_PTR, SIZE, block, &err);
    CK(err);
    cl_bool is_svm = CL_FALSE;
    CK(clGetMemObjectInfo(whole, CL_MEM_USES_SVM_POINTER, sizeof is_svm, &is_svm, NULL));
    EXPECT(is_svm);

    cl_buffer_region upper = {SIZE / 2, SIZE / 2};
    cl_mem half = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &upper, &err);
    CK(err);
    arg_mem(k, 0, half);
    launch(e.q, k, 1, NULL, NULL);
    cl_ulong seen = 0;
    CK(clEnqueueReadBuffer(e.q, half, CL_TRUE, 0, sizeof seen, &seen, 0, NULL, NULL));
    EXPECT(seen == (cl_ulong)(block + SIZE / 2));
    char *view = clEnqueueMapBuffer(e.q, half, CL_TRUE, CL_MAP_READ, 0, sizeof seen, 0, NULL, NULL, &err);
    CK(err);
    EXPECT(view == block + SIZE / 2);
    CK(clEnqueueUnmapMemObject(e.q, half, view, 0, NULL, NULL));
    CK(clFinish(e.q));

    CK(clReleaseMemObject(half));
    CK(clReleaseMemObject(whole));
    clSVMFree(e.ctx, block);
    CK(clReleaseKernel(k));
    CK(clReleaseProgram(prog));
    env_close(&e);
    return case_status;
}
