// expect: queue-race
// Data moves from one context to another through a host array. The upload does not wait for the download.
#include "case.h"

int main(int argc, char **argv)
{
    static int staging[N];
    int bug = is_bug(argc, argv);
    env from = env_open(), to = env_open();
    cl_mem source = new_buffer(&from, 7), target = new_buffer(&to, 0);

    CK(clEnqueueReadBuffer(from.q, source, CL_FALSE, 0, BYTES, staging, 0, NULL, NULL));
    if (!bug)
        CK(clFinish(from.q));
    CK(clEnqueueWriteBuffer(to.q, target, CL_FALSE, 0, BYTES, staging, 0, NULL, NULL)); /* HERE */
    EXPECT(buffer_is(to.q, target, N, 7));

    CK(clFinish(from.q));
    CK(clReleaseMemObject(source));
    CK(clReleaseMemObject(target));
    env_close(&from);
    env_close(&to);
    return case_status;
}
