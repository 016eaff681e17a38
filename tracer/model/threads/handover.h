/* Per-thread clocks, for --deep alone: whether a lock, a semaphore, a barrier, or a thread's start or end lies between
 * two uses of an object. Atomics order threads too, unseen, so an answer of no supports only a warning.
 *
 * Memory is fixed. Threads and channels that share a slot seem ordered, which hides a warning and invents none. Any
 * thread may call this, also in a signal handler. */
#ifndef TRACER_MODEL_THREADS_HANDOVER_H
#define TRACER_MODEL_THREADS_HANDOVER_H
#include "tracer/model/threads/held_locks.h"

/* One use of an object. All zero is none, and is ordered before everything. */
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

void handover_lock_taken(struct thread *thread, const struct hold *hold);
void handover_lock_released(struct thread *thread, const struct hold *hold);
void handover_to_new_thread(const struct thread *creator, struct thread *thread);

/* For a moment at which a command was submitted. */
void handover_seen_complete(uint64_t stamp);
bool handover_was_seen_complete(uint64_t stamp);

#endif
