// expect: api-error
// severity: warning
// options: --enable api-error
// An empty tensor gives a launch of no work-items. That is legal from OpenCL 2.1 on, and an error before.
#include "case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    env e = env_open();
    cl_kernel k = new_kernel(&e, "add");
    cl_mem out = new_buffer(&e, 0);
    const size_t rows[] = {N, 0, N};
    arg_mem(k, 0, out);
    arg_int(k, 1, 1);
    for (int i = 0; i < 3; i++)
        if (bug || rows[i])
            TRY(clEnqueueNDRangeKernel(e.q, k, 1, NULL, &rows[i], NULL, 0, NULL, NULL)); /* HERE */
    EXPECT(buffer_is(e.q, out, N, 2));
    CK(clReleaseMemObject(out));
    CK(clReleaseKernel(k));
    env_close(&e);
    return case_status;
}
