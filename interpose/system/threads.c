/* Hooks on the life of threads: whose a new one is, and who waits for its end. */
#include "interpose/symbols.h"
#include "tracer/checks/locks/checks.h"
#include "tracer/checks/locks/waiting.h"
#include "tracer/model/threads/handover.h"
#include "tracer/model/threads/kinship.h"

#include <threads.h>

static struct thread *prepare(void *(*start)(void *), void *argument)
{
    struct thread *thread = thread_prepare();
    thread->start = start;
    thread->start_argument = argument;
    handover_to_new_thread(current_thread, thread);
    kinship_started(current_thread, thread);
    return thread;
}

static void *start_thread(void *argument)
{
    struct thread *thread = argument;
    thread_attach(thread);
    return thread->start(thread->start_argument);
}

EXPORTED int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*start)(void *), void *argument)
{
    if (!LOAD(process.checking))
        return NEXT(pthread_create)(id, attributes, start, argument);
    struct thread *thread = prepare(start, argument);
    int error = NEXT(pthread_create)(id, attributes, start_thread, thread);
    if (error)
        thread_discard(thread);
    return error;
}

static int start_c11_thread(void *argument)
{
    struct thread *thread = argument;
    thread_attach(thread);
    return ((thrd_start_t)(void (*)(void))thread->start)(thread->start_argument);
}

EXPORTED int thrd_create(thrd_t *id, thrd_start_t start, void *argument)
{
    if (!LOAD(process.checking))
        return NEXT(thrd_create)(id, start, argument);
    struct thread *thread = prepare((void *(*)(void *))(void (*)(void))start, argument);
    int status = NEXT(thrd_create)(id, start_c11_thread, thread);
    if (status != thrd_success)
        thread_discard(thread);
    return status;
}

/* Its wait can end now, so joining it is no deadlock. One that has yet to run has no id to go by. */
EXPORTED int pthread_cancel(pthread_t id)
{
    if (!interrupts_own_work()) {
        lock_take(&thread_list.lock);
        LIST_EACH (struct thread, thread, thread_list.live, link)
            thread->may_be_cancelled |= !LOAD(thread->system_id) || pthread_equal(thread->id, id);
        lock_drop(&thread_list.lock);
    }
    return NEXT(pthread_cancel)(id);
}

static void end_wait(void *thread)
{
    waiting_end(thread);
    endless_wait_end(thread);
}

static int after_join(pthread_t id, int error)
{
    if (!error && current_thread) {
        handover_receive(current_thread, id);
        kinship_joined(current_thread, id);
    }
    return error;
}

static int join(pthread_t id, void **result, const char *function, const void *caller)
{
    struct thread *thread = current_thread;
    if (!thread || thread->in_driver || !LOAD(process.checking))
        return NEXT(pthread_join)(id, result);
    int error;
    struct place place = place_of_stack(stack_capture(caller));
    waiting_begin(thread, place, "in", function);
    endless_wait_begin(thread, &(struct endless_wait){function, place, .joined = id});
    pthread_cleanup_push(end_wait, thread);
    error = NEXT(pthread_join)(id, result);
    pthread_cleanup_pop(true);
    return after_join(id, error);
}

EXPORTED int pthread_join(pthread_t id, void **result)
{
    return join(id, result, __func__, __builtin_return_address(0));
}

EXPORTED int thrd_join(thrd_t id, int *status)
{
    void *result;
    if (join(id, &result, __func__, __builtin_return_address(0)))
        return thrd_error;
    if (status)
        *status = (int)(intptr_t)result;
    return thrd_success;
}

EXPORTED int pthread_tryjoin_np(pthread_t id, void **result)
{
    return after_join(id, NEXT(pthread_tryjoin_np)(id, result));
}

EXPORTED int pthread_timedjoin_np(pthread_t id, void **result, const struct timespec *deadline)
{
    return after_join(id, NEXT(pthread_timedjoin_np)(id, result, deadline));
}

EXPORTED int pthread_clockjoin_np(pthread_t id, void **result, clockid_t clock, const struct timespec *deadline)
{
    return after_join(id, NEXT(pthread_clockjoin_np)(id, result, clock, deadline));
}
