/* The rules about locks, by the file that holds them. None of them knows an API. events/locks.c calls them on the
 * thread concerned, holding none of our locks. */
#ifndef TRACER_CHECKS_LOCKS_LOCK_CHECKS_H
#define TRACER_CHECKS_LOCKS_LOCK_CHECKS_H
#include "tracer/checks/describe.h"
#include "tracer/model/threads/lock_graph.h"

/* One call from the program on a lock. */
struct lock_call {
    struct thread *thread;
    const char *function;
    const void *caller;
    struct hold hold;  /* its place starts as the call's return address */
    bool may_give_up;  /* it is a try, or has a time limit */
    bool was_reported; /* as a callback-lock, which is checked before, during and after a wait */
};

static inline struct place lock_call_place(struct lock_call *call)
{
    if (!place_stack(call->hold.place))
        call->hold.place = place_of_stack(stack_capture((const void *)call->hold.place.bits));
    return call->hold.place;
}

/* "mutex M1"; "" for NULL */
static inline struct name lock_name(const struct hold *hold)
{
    if (!hold)
        return (struct name){""};
    return name_printf("%s %s%u", hold->type->noun, hold->type->prefix, lock_number(hold));
}

#define LOCK_FACT(key, hold) FACT(key, lock_name(hold).text)

/* lock_ownership.c */

/* For a lock that the thread has listed or cannot get. Returns whether the thread is about to wait for itself. */
bool check_relock(struct lock_call *call);
void check_unlisted_unlock(struct lock_call *call);
void check_not_held(struct lock_call *call);

/* lock_order.c */

/* For a new chain. The thread has the lock by now, but has not listed it. */
void check_lock_order(struct lock_call *call);

/* Adds the two parts that drawings need for one step of a cycle. */
void finding_add_lock_step(struct finding *finding, int thread, const struct hold *held, const struct hold *wanted);

/* deadlock.c */

/* The thread has published its wait. `has_lasted` means that other threads have had time to publish theirs. */
void check_lock_wait(struct thread *thread, bool has_lasted);

#endif
