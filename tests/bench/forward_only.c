/* A preload that checks nothing and only passes these calls on: the least that seeing a program's locks and frees can
 * cost, since the driver's go the same way. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#define NEXT(name)                                              \
    (__extension__({                                            \
        static __typeof__(name) *next;                          \
        if (__builtin_expect(!next, 0))                         \
            next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name); \
        next;                                                   \
    }))

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    return NEXT(pthread_mutex_lock)(mutex);
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    return NEXT(pthread_mutex_unlock)(mutex);
}

int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
    return NEXT(pthread_mutex_init)(mutex, attributes);
}

int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
    return NEXT(pthread_mutex_destroy)(mutex);
}

void free(void *block)
{
    NEXT(free)(block);
}
