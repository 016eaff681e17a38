/* C11's names for the pthread locks. glibc's own go straight to its internals, past our hooks. */
#include "interpose/system/mutexes.h"

#include <threads.h>

static int status_of(int error)
{
    switch (error) {
    case 0:
        return thrd_success;
    case EBUSY:
        return thrd_busy;
    case ETIMEDOUT:
        return thrd_timedout;
    case ENOMEM:
        return thrd_nomem;
    default:
        return thrd_error;
    }
}

EXPORTED int mtx_lock(mtx_t *mutex)
{
    return status_of(mutex_lock((pthread_mutex_t *)mutex, CALLED));
}

EXPORTED int mtx_trylock(mtx_t *mutex)
{
    return status_of(mutex_try((pthread_mutex_t *)mutex, CALLED));
}

EXPORTED int mtx_timedlock(mtx_t *mutex, const struct timespec *deadline)
{
    return status_of(mutex_lock_until((pthread_mutex_t *)mutex, DEFAULT_CLOCK, deadline, CALLED));
}

EXPORTED int mtx_unlock(mtx_t *mutex)
{
    return status_of(mutex_unlock((pthread_mutex_t *)mutex, CALLED));
}

EXPORTED void mtx_destroy(mtx_t *mutex)
{
    mutex_destroy((pthread_mutex_t *)mutex, CALLED);
}

EXPORTED int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    return status_of(
        condition_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, DEFAULT_CLOCK, NULL, CALLED));
}

EXPORTED int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *deadline)
{
    return status_of(
        condition_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, DEFAULT_CLOCK, deadline, CALLED));
}

EXPORTED int cnd_signal(cnd_t *condition)
{
    return status_of(pthread_cond_signal((pthread_cond_t *)condition));
}

EXPORTED int cnd_broadcast(cnd_t *condition)
{
    return status_of(pthread_cond_broadcast((pthread_cond_t *)condition));
}

EXPORTED int mtx_init(mtx_t *mutex, int type)
{
    on_lock_create(mutex);
    return NEXT(mtx_init)(mutex, type);
}

EXPORTED void call_once(once_flag *flag, void (*routine)(void))
{
    run_once(&flag->__data, routine, CALLED);
}
