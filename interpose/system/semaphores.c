/* Hooks on semaphores and barriers. Nobody holds one, so they only hand over, and are places to hang in. */
#include "interpose/system/mutexes.h"
#include "tracer/checks/locks/waiting.h"
#include "tracer/model/threads/handover.h"

#include <errno.h>

static void send_on(const void *channel)
{
    if (unlikely(process.options.deep) && locking_thread())
        handover_send(current_thread, (uintptr_t)channel);
}

static int receive_on(const void *channel, int failure)
{
    if (unlikely(process.options.deep) && !failure && locking_thread())
        handover_receive(current_thread, (uintptr_t)channel);
    return failure;
}

/* Returns the thread if its wait was published. */
static struct thread *begin_wait(struct called called)
{
    struct thread *thread = locking_thread();
    if (!thread || !process.checking || interrupts_own_work())
        return NULL;
    int saved_errno = errno;
    thread->in_driver = true;
    waiting_begin(thread, place_of_stack(stack_capture(called.caller)), "in", called.function);
    thread->in_driver = false;
    errno = saved_errno;
    return thread;
}

EXPORTED int sem_post(sem_t *semaphore)
{
    send_on(semaphore);
    return REAL(sem_post)(semaphore);
}

EXPORTED int sem_wait(sem_t *semaphore)
{
    int value = 1;
    if (locking_thread())
        sem_getvalue(semaphore, &value);
    struct thread *waiter = value > 0 ? NULL : begin_wait(CALLED);
    int result = REAL(sem_wait)(semaphore);
    if (waiter)
        waiting_end(waiter);
    return receive_on(semaphore, result);
}

EXPORTED int sem_trywait(sem_t *semaphore)
{
    return receive_on(semaphore, REAL(sem_trywait)(semaphore));
}

EXPORTED int sem_timedwait(sem_t *semaphore, const struct timespec *deadline)
{
    return receive_on(semaphore, REAL(sem_timedwait)(semaphore, deadline));
}

EXPORTED int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
    return receive_on(semaphore, REAL(sem_clockwait)(semaphore, clock, deadline));
}

EXPORTED int pthread_barrier_wait(pthread_barrier_t *barrier)
{
    send_on(barrier);
    struct thread *waiter = begin_wait(CALLED);
    int result = REAL(pthread_barrier_wait)(barrier);
    if (waiter)
        waiting_end(waiter);
    receive_on(barrier, 0);
    return result;
}
