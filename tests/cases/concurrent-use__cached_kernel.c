// expect: concurrent-use
// Two threads set arguments on one cached kernel and launch it with no lock, so
// one launches with the other's arguments. The fix is a kernel per thread.
#include "case.h"

static env e;
typedef struct {
    cl_kernel k;
    cl_mem out;
    int value, before_ms, between_ms;
} task;

static void *run(void *arg)
{
    task *t = arg;
    nap(t->before_ms);
    CK(clSetKernelArg(t->k, 0, sizeof t->out, &t->out)); /* HERE */
    arg_int(t->k, 1, t->value);
    nap(t->between_ms);
    launch(e.q, t->k, N, NULL, NULL); /* one in-order queue: the commands cannot race */
    return NULL;
}

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    e = env_open();
    cl_kernel cached = new_kernel(&e, "fill"), own = new_kernel(&e, "fill");
    task t[2] = {{cached, new_buffer(&e, 0), 1, 0, 300}, {bug ? cached : own, new_buffer(&e, 0), 2, 150, 0}};

    pthread_t id[2];
    for (int i = 0; i < 2; i++)
        CK(pthread_create(&id[i], NULL, run, &t[i]));
    for (int i = 0; i < 2; i++)
        CK(pthread_join(id[i], NULL));

    for (int i = 0; i < 2; i++)
        EXPECT(buffer_is(e.q, t[i].out, N, t[i].value));
    for (int i = 0; i < 2; i++)
        CK(clReleaseMemObject(t[i].out));
    CK(clReleaseKernel(cached));
    CK(clReleaseKernel(own));
    env_close(&e);
    return case_status;
}
