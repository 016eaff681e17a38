// expect: concurrent-use
// options: --deep
// severity: warning
// Each plan has its own mutex, but both plans use the same kernel object, so the
// locks protect nothing. The threads are staggered: this run gets away with it.
#include "case.h"

static env e;
static cl_kernel shared;
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
typedef struct {
    pthread_mutex_t *lock;
    cl_mem data;
    int step, delay_ms;
} plan;

static void *execute(void *arg)
{
    plan *p = arg;
    nap(p->delay_ms);
    pthread_mutex_lock(p->lock);
    CK(clSetKernelArg(shared, 0, sizeof p->data, &p->data)); /* HERE */
    arg_int(shared, 1, p->step);
    launch(e.q, shared, N, NULL, NULL);
    pthread_mutex_unlock(p->lock);
    return NULL;
}

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    e = env_open();
    shared = new_kernel(&e, "add");
    plan p[2] = {{&locks[0], new_buffer(&e, 0), 1, 0}, {&locks[bug ? 1 : 0], new_buffer(&e, 0), 2, 150}};

    pthread_t id[2];
    for (int i = 0; i < 2; i++)
        CK(pthread_create(&id[i], NULL, execute, &p[i]));
    for (int i = 0; i < 2; i++)
        CK(pthread_join(id[i], NULL));

    for (int i = 0; i < 2; i++)
        EXPECT(buffer_is(e.q, p[i].data, N, p[i].step));
    for (int i = 0; i < 2; i++)
        CK(clReleaseMemObject(p[i].data));
    CK(clReleaseKernel(shared));
    env_close(&e);
    return case_status;
}
