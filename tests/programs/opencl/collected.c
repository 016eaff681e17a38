/* Boehm's collector reads the destination of a pending download, as it does every block. */
#include "case.h"

#include <gc.h>

int main(void)
{
    enum { COUNT = 64 * N };
    GC_INIT();
    env e = env_open();
    int *volatile result = GC_MALLOC(COUNT * sizeof(int));
    cl_mem buffer = clCreateBuffer(e.ctx, CL_MEM_READ_WRITE, COUNT * sizeof(int), NULL, NULL);
    CK(clEnqueueFillBuffer(e.q, buffer, &(int){8}, sizeof(int), 0, COUNT * sizeof(int), 0, NULL, NULL));
    CK(clEnqueueReadBuffer(e.q, buffer, CL_FALSE, 0, COUNT * sizeof(int), result, 0, NULL, NULL));
    GC_gcollect();
    CK(clFinish(e.q));
    EXPECT(result[COUNT / 2] == 8);
    CK(clReleaseMemObject(buffer));
    env_close(&e);
    return case_status;
}
