/* What the hooks tell the tracer about threads, and about the ways in which one hands over to another. Any thread may
 * call these, and all of them keep errno. */
#ifndef TRACER_EVENTS_THREADS_H
#define TRACER_EVENTS_THREADS_H
#include "tracer/events/locks.h"

/* The record of a thread that is about to be created, for thread_attach or thread_discard. */
struct thread *on_thread_create(size_t stack_bytes, const void *caller);
void on_thread_cancel(pthread_t id);
void on_thread_ending(struct thread *thread);

/* Around a wait with no time limit for `joined` to end, or else on a semaphore or a barrier. The first returns what
 * the second takes. */
struct thread *on_wait_begins(pthread_t joined, const void *channel, const char *function, const void *caller);
void on_wait_ends(void *thread);

/* A channel is the address of a semaphore or a barrier, or the id of a thread that has ended. */
void on_send(uintptr_t channel, bool is_signal);
void on_receive(uintptr_t channel);

void on_condition_signal(const void *condition);

#endif
