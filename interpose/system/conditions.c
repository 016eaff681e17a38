/* Hooks on condition variables. */
#include "interpose/system/mutexes.h"

int condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline,
                   struct called called)
{
    struct lock_call call;
    if (mutex_call_begin(&call, mutex, called))
        on_condition_wait(&call, condition, deadline != NULL);
    int error;
    pthread_cleanup_push(on_condition_wait_ends, &call);
    error = !deadline                ? NEXT(pthread_cond_wait)(condition, mutex)
            : clock == DEFAULT_CLOCK ? NEXT(pthread_cond_timedwait)(condition, mutex, deadline)
                                     : NEXT(pthread_cond_clockwait)(condition, mutex, clock, deadline);
    pthread_cleanup_pop(true);
    return error;
}

EXPORTED int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    return condition_wait(condition, mutex, DEFAULT_CLOCK, NULL, CALLED);
}

EXPORTED int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline)
{
    return condition_wait(condition, mutex, DEFAULT_CLOCK, deadline, CALLED);
}

EXPORTED int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                                    const struct timespec *deadline)
{
    return condition_wait(condition, mutex, clock, deadline, CALLED);
}

/* Our hooks have no version, so they also catch a program that asks for glibc's old conditions. Its waits get the new
 * ones, which have the same size, and so must all its other calls. */

EXPORTED int pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *attributes)
{
    return NEXT(pthread_cond_init)(condition, attributes);
}

EXPORTED int pthread_cond_destroy(pthread_cond_t *condition)
{
    return NEXT(pthread_cond_destroy)(condition);
}

EXPORTED int pthread_cond_signal(pthread_cond_t *condition)
{
    if (locking_thread())
        on_condition_signal(condition);
    return NEXT(pthread_cond_signal)(condition);
}

EXPORTED int pthread_cond_broadcast(pthread_cond_t *condition)
{
    if (locking_thread())
        on_condition_signal(condition);
    return NEXT(pthread_cond_broadcast)(condition);
}
