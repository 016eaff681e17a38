/* The order between threads: whether a hand-over lies between what one thread did and what another does now.
 *
 * A thread's start and end, semaphores, barriers, conditions, futures and callbacks hand over, and with --deep so do
 * locks. So do atomics and pipes, unseen: an answer of no is never evidence by itself.
 *
 * Memory is fixed. Threads and channels that share a slot seem ordered, which hides a finding and invents none. Any
 * thread may call this, also in a signal handler. */
#ifndef TRACER_MODEL_THREADS_HANDOVER_H
#define TRACER_MODEL_THREADS_HANDOVER_H
#include "tracer/model/threads/held_locks.h"

/* A point in a thread's run. All zero is none, and is ordered before everything. */
struct moment {
    uint64_t stamp;
    int thread;
};

struct moment handover_moment(struct thread *thread);
bool handover_orders(struct moment earlier, const struct thread *thread);

/* What a thread did before it sent on a channel comes before what another does after it received from it. A channel
 * is any word that both know, such as an address. These do nothing until there has been a moment. */
void handover_send(struct thread *thread, uintptr_t channel);
void handover_receive(struct thread *thread, uintptr_t channel);

/* Sends to all threads. It is for a condition or a future: whoever finds one ready makes no call that we could see. */
void handover_announce(struct thread *thread);

void handover_lock_taken(struct thread *thread, const struct hold *hold);
void handover_lock_released(struct thread *thread, const struct hold *hold);
void handover_to_new_thread(const struct thread *creator, struct thread *thread);
void handover_thread_ending(struct thread *thread);

/* The condition or semaphore that the thread signalled last, if any. NULL stands for the threads that have ended. */
const void *handover_last_signalled(const struct thread *thread);

/* For a moment at which a command was submitted. */
void handover_seen_complete(uint64_t stamp);
bool handover_was_seen_complete(uint64_t stamp);

#endif
