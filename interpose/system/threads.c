/* Hooks on the start and end of threads: whose a new one is, and who waits for its end. */
#include "tracer/events/threads.h"
#include "interpose/symbols.h"

#include <threads.h>

static struct thread *prepare(const pthread_attr_t *attributes, void *(*start)(void *), void *argument,
                              const void *caller)
{
    pthread_attr_t defaults;
    size_t stack_bytes = 0;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &stack_bytes);
    pthread_attr_destroy(&defaults);
    struct thread *thread = on_thread_create(stack_bytes, caller);
    thread->start = start;
    thread->start_argument = argument;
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
    struct thread *thread = prepare(attributes, start, argument, CALLER);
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
    struct thread *thread = prepare(NULL, (void *(*)(void *))(void (*)(void))start, argument, CALLER);
    int status = NEXT(thrd_create)(id, start_c11_thread, thread);
    if (status != thrd_success)
        thread_discard(thread);
    return status;
}

EXPORTED int pthread_cancel(pthread_t id)
{
    on_thread_cancel(id);
    return NEXT(pthread_cancel)(id);
}

static int after_join(pthread_t id, int error)
{
    if (!error)
        on_receive(id);
    return error;
}

static int join(pthread_t id, void **result, const char *function, const void *caller)
{
    int error;
    struct thread *waiter = on_wait_begins(id, NULL, function, caller);
    pthread_cleanup_push(on_wait_ends, waiter);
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
