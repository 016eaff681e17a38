/* Hooks on the life of threads: whose a new one is, and who waits for its end. */
#include "interpose/symbols.h"
#include "tracer/checks/checks.h"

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
    struct thread *thread = thread_prepare();
    thread->start = start;
    thread->start_argument = argument;
    int error = NEXT(pthread_create)(id, attributes, start_thread, thread);
    if (error)
        thread_discard(thread);
    return error;
}

static void end_wait(void *thread)
{
    endless_wait_end(thread);
}

EXPORTED int pthread_join(pthread_t id, void **result)
{
    struct thread *thread = current_thread;
    if (!thread || thread->in_driver || !LOAD(process.checking))
        return NEXT(pthread_join)(id, result);
    int error;
    struct place place = place_of_address(__builtin_return_address(0));
    endless_wait_begin(thread, &(struct endless_wait){"pthread_join", place, .joined = id});
    pthread_cleanup_push(end_wait, thread);
    error = NEXT(pthread_join)(id, result);
    pthread_cleanup_pop(true);
    return error;
}
