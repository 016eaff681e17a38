/* Publishes what the calling thread is blocked in, so that a run that is stopped can still say where it hung. */
#ifndef TRACER_CHECKS_LOCKS_WAITING_H
#define TRACER_CHECKS_LOCKS_WAITING_H
#include "tracer/log/stack.h"
#include "tracer/model/threads/thread_model.h"

/* The text follows "T1 waits ": `how` is "in" or "for", and `what` a function or a lock. `released` is the lock that
 * the wait lets go of, or NULL. */
void waiting_begin(struct thread *thread, struct place place, const char *how, const char *what, const void *released);

/* Adds who holds the lock that the thread waits for. */
void waiting_add_holder(struct thread *thread, const struct hold *lock, int holder, struct place taken);

/* Adds the event that holds up the wait of one thread, or of each if that is NULL. Hold no lock. */
void waiting_name_unset_events(struct thread *only);

static inline void waiting_end(struct thread *thread)
{
    if (thread->wait_record)
        STORE(thread->wait_record->waiting, 0);
}

#endif
