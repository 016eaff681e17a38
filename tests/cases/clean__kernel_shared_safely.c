// expect: none
// One kernel object is used by four threads: handed over by pthread_create and
// pthread_join with no lock, then shared by two threads under one mutex.
#include "case.h"

static env e;
static cl_kernel k;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *inherit(void *unused)
{
    arg_int(k, 1, 100); /* argument 0 was set by the creator */
    launch(e.q, k, N, NULL, NULL);
    return unused;
}

static void *share(void *buf)
{
    for (int i = 0; i < 20; i++) {
        pthread_mutex_lock(&lock);
        arg_mem(k, 0, buf);
        arg_int(k, 1, 1);
        launch(e.q, k, N, NULL, NULL);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

int main(void)
{
    e = env_open();
    k = new_kernel(&e, "add");
    cl_mem buf[2] = {new_buffer(&e, 0), new_buffer(&e, 0)};
    pthread_t t[2];

    arg_mem(k, 0, buf[0]);
    CK(pthread_create(&t[0], NULL, inherit, NULL));
    CK(pthread_join(t[0], NULL));
    arg_mem(k, 0, buf[1]);
    launch(e.q, k, N, NULL, NULL);

    for (int i = 0; i < 2; i++)
        CK(pthread_create(&t[i], NULL, share, buf[i]));
    for (int i = 0; i < 2; i++)
        CK(pthread_join(t[i], NULL));

    for (int i = 0; i < 2; i++) {
        EXPECT(buffer_is(e.q, buf[i], N, 120));
        CK(clReleaseMemObject(buf[i]));
    }
    CK(clReleaseKernel(k));
    env_close(&e);
    return case_status;
}
