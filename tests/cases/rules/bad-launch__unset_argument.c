// expect: bad-launch
// severity: warning
// An argument is never set. The driver refuses the launch, and nobody looks at the status.
#include "case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    size_t n = N;
    env e = env_open();
    cl_kernel k = new_kernel(&e, "fill");
    cl_mem out = new_buffer(&e, 0);
    arg_mem(k, 0, out);
    if (!bug)
        arg_int(k, 1, 4);
    clEnqueueNDRangeKernel(e.q, k, 1, NULL, &n, NULL, 0, NULL, NULL); /* HERE */
    EXPECT(buffer_is(e.q, out, N, 4));
    CK(clReleaseMemObject(out));
    CK(clReleaseKernel(k));
    env_close(&e);
    return case_status;
}
