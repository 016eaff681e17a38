// expect: host-access
// options: --deep
// The host keeps a mapping's pointer and writes through it after the unmap. A CPU driver lets the write through.
#include "case.h"

enum { COUNT = 16 * N };

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv), got;
    cl_int err;
    env e = env_open();
    cl_mem data = clCreateBuffer(e.ctx, CL_MEM_READ_WRITE, COUNT * sizeof(int), NULL, &err);
    CK(err);
    volatile int *view =
        clEnqueueMapBuffer(e.q, data, CL_TRUE, CL_MAP_WRITE, 0, COUNT * sizeof(int), 0, NULL, NULL, &err);
    CK(err);
    view[COUNT / 2] = bug ? 0 : 5;
    CK(clEnqueueUnmapMemObject(e.q, data, (void *)view, 0, NULL, NULL));
    CK(clFinish(e.q));
    if (bug)
        view[COUNT / 2] = 5; /* HERE */
    CK(clEnqueueReadBuffer(e.q, data, CL_TRUE, COUNT / 2 * sizeof(int), sizeof got, &got, 0, NULL, NULL));
    EXPECT(got == 5);
    CK(clReleaseMemObject(data));
    env_close(&e);
    return case_status;
}
