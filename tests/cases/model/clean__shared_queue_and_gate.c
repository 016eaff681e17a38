// expect: none
// Two threads share one in-order queue (legal: queues are thread-safe). One enqueues a command behind a user
// event, which it sets only after it has waited for the earlier writer. The other works on a buffer of its own.
#include "case.h"

static env e;
static _Atomic int stop;

static void *neighbour(void *unused)
{
    cl_mem own = new_buffer(&e, 0);
    for (int v = 0; !stop; v++) {
        cl_event done;
        CK(clEnqueueFillBuffer(e.q, own, &v, sizeof v, 0, BYTES, 0, NULL, &done));
        CK(clWaitForEvents(1, &done));
        CK(clReleaseEvent(done));
    }
    CK(clReleaseMemObject(own));
    return unused;
}

int main(void)
{
    e = env_open();
    cl_command_queue other = new_queue(&e, 0);
    cl_mem data = new_buffer(&e, 0);
    pthread_t threads[3];
    for (int t = 0; t < 3; t++)
        NEED(!pthread_create(&threads[t], NULL, neighbour, NULL));
    for (int i = 0; i < 3000; i++) {
        int got[N];
        cl_event written, read, gate = new_gate(&e);
        CK(clEnqueueFillBuffer(other, data, &i, sizeof i, 0, BYTES, 0, NULL, &written));
        CK(clEnqueueReadBuffer(e.q, data, CL_FALSE, 0, BYTES, got, 1, &gate, &read));
        if (i % 2)
            usleep(20);
        CK(clWaitForEvents(1, &written));
        open_gate(gate); /* only now may the read start */
        CK(clWaitForEvents(1, &read));
        EXPECT(all_are(got, N, i));
        CK(clReleaseEvent(written));
        CK(clReleaseEvent(read));
    }
    stop = 1;
    for (int t = 0; t < 3; t++)
        NEED(!pthread_join(threads[t], NULL));
    CK(clReleaseMemObject(data));
    CK(clReleaseCommandQueue(other));
    env_close(&e);
    return case_status;
}
