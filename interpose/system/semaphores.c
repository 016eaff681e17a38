/* Hooks on semaphores and barriers. Nobody holds one, so they only hand over, and are places to hang in. */
#include "interpose/system/mutexes.h"

#include <semaphore.h>

static int receive_on(const void *channel, int failure)
{
    if (!failure)
        on_receive((uintptr_t)channel);
    return failure;
}

EXPORTED int sem_post(sem_t *semaphore)
{
    on_send((uintptr_t)semaphore, true);
    return NEXT(sem_post)(semaphore);
}

EXPORTED int sem_wait(sem_t *semaphore)
{
    int value = 1;
    if (locking_thread())
        sem_getvalue(semaphore, &value);
    struct thread *waiter = value > 0 ? NULL : on_wait_begins(0, semaphore, __func__, CALLER);
    int result = NEXT(sem_wait)(semaphore);
    on_wait_ends(waiter);
    return receive_on(semaphore, result);
}

EXPORTED int sem_trywait(sem_t *semaphore)
{
    return receive_on(semaphore, NEXT(sem_trywait)(semaphore));
}

EXPORTED int sem_timedwait(sem_t *semaphore, const struct timespec *deadline)
{
    return receive_on(semaphore, NEXT(sem_timedwait)(semaphore, deadline));
}

EXPORTED int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
    return receive_on(semaphore, NEXT(sem_clockwait)(semaphore, clock, deadline));
}

EXPORTED int pthread_barrier_wait(pthread_barrier_t *barrier)
{
    on_send((uintptr_t)barrier, false);
    struct thread *waiter = on_wait_begins(0, barrier, __func__, CALLER);
    int result = NEXT(pthread_barrier_wait)(barrier);
    on_wait_ends(waiter);
    receive_on(barrier, 0);
    return result;
}
