/* Another tool's preload, which hooks some of what we do and says at exit which hooks were reached. */
#include "case.h"

#include <dlfcn.h>

static int frees, locks, releases;

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

void free(void *block)
{
    static void (*next)(void *);
    static volatile int is_resolving;
    if (!next && !is_resolving) {
        is_resolving = 1;
        next = NEXT(free);
    }
    frees = 1;
    if (next)
        next(block);
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    static __typeof__(pthread_mutex_unlock) *next;
    next = next ? next : NEXT(pthread_mutex_unlock);
    locks = 1;
    return next(mutex);
}

cl_int clReleaseMemObject(cl_mem memory)
{
    releases++;
    return NEXT(clReleaseMemObject)(memory);
}

__attribute__((destructor)) static void report(void)
{
    if (releases)
        printf("%d %d %d\n", frees, locks, releases);
}
