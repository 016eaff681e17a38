/* Another thread's wait overtakes a launch that is on its way into the test driver. */
#define _GNU_SOURCE
#include "scenario.h"

#include <dlfcn.h>
#include <semaphore.h>

static sem_t asked, done;
static __thread bool is_launching;
static int (*next_lock)(pthread_mutex_t *);

static void *wait_when_asked(void *unused)
{
    OK(cuCtxSetCurrent(context));
    sem_wait(&asked);
    OK(cuStreamSynchronize(first));
    sem_post(&done);
    return unused;
}

static void wait_on_another_thread(void)
{
    sem_post(&asked);
    sem_wait(&done);
}

/* The test driver's launch begins with this. */
int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    if (!next_lock)
        next_lock = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    if (is_launching) {
        is_launching = false;
        wait_on_another_thread();
    }
    return next_lock(mutex);
}

static void launch_beside_a_wait(CUdeviceptr data, bool is_overtaken)
{
    pthread_t thread;
    sem_init(&asked, 0, 0);
    sem_init(&done, 0, 0);
    pthread_create(&thread, NULL, wait_when_asked, NULL);
    is_launching = is_overtaken;
    OK(fill(first, data));
    if (!is_overtaken)
        wait_on_another_thread();
    pthread_join(thread, NULL);
}

static int *new_mapped_source(void)
{
    CUdeviceptr address;
    int *source = new_pinned(BYTES);
    OK(cuMemHostGetDevicePointer(&address, source, 0));
    return source;
}

/* The kernel may find the address in memory. Here the host stands in for it, which is a fault once it has ended. */
CORRECT(source_of_an_overtaken_kernel)
{
    int *source = new_mapped_source();
    CUdeviceptr data = new_buffer();
    launch_beside_a_wait(data, !bug);
    OK(copy(first, data, at(source)));
    source[0] = 1;
    OK(cuStreamSynchronize(first));
}

CORRECT(source_long_after_an_overtaken_kernel)
{
    int *source = new_mapped_source();
    CUdeviceptr data = new_buffer();
    launch_beside_a_wait(data, true);
    for (int round = 1; round <= 3; round++) {
        OK(cuCtxSynchronize());
        OK(copy(first, data, at(source)));
        if (bug)
            source[0] = round;
        OK(cuStreamSynchronize(first));
    }
}
