/* What an adapter tells the tracer about a lock of any API. A wrapper goes through these steps, on any thread:
 *
 *     if (!lock_call_begin(&call, &type, lock, __func__, caller)) just forward it;
 *     call.hold.is_shared = ...; call.may_give_up = ...;
 *     if (the lock cannot be had at once) { on_lock_blocks(&call); wait for it; on_lock_wait_ends(&call); }
 *     return on_lock_attempted(&call, error);
 *
 * and calls on_unlock or on_lock_destroy before it forwards those. All of them keep errno. An adapter whose lock is a
 * pthread mutex underneath leaves it to the pthread hooks, or has in_driver set while it forwards. */
#ifndef TRACER_EVENTS_LOCKS_H
#define TRACER_EVENTS_LOCKS_H
#include "tracer/checks/locks/lock_checks.h"

#include <errno.h>
#include <time.h>

/* While a check runs, a lock taken on this thread is a signal handler's or an allocator's, and must not come back. */
#define UNOBSERVED(thread, statement) \
    do {                              \
        int saved_errno = errno;      \
        (thread)->in_driver = true;   \
        statement;                    \
        (thread)->in_driver = false;  \
        errno = saved_errno;          \
    } while (0)

/* NULL if what this thread does with locks now is not the program's doing. */
ALWAYS_INLINE struct thread *locking_thread(void)
{
    struct thread *thread = current_thread;
    return likely(thread && !thread->in_driver) ? thread : NULL;
}

/* Whether the call is checked. One that is not may still be given to on_lock_timed_wait and on_lock_attempted. */
ALWAYS_INLINE bool lock_call_begin(struct lock_call *call, const struct lock_type *type, const void *lock,
                                   const char *function, const void *caller)
{
    struct thread *thread = likely(process.checking && !interrupts_own_work()) ? locking_thread() : NULL;
    *call = (struct lock_call){thread, function, caller, .hold = {lock, type, .place = place_of_address(caller)}};
    return thread;
}

/* A new lock is made at this address. */
void on_lock_create_slowly(const void *lock);
ALWAYS_INLINE void on_lock_create(const void *lock)
{
    const struct thread *thread = current_thread;
    if (!thread || !thread->in_driver || unlikely(thread->paused_for_fork))
        on_lock_create_slowly(lock);
}

/* Memory goes back to its allocator, with the locks in it. Only if the first says so is there anything to tell. */
ALWAYS_INLINE bool locks_may_be_freed(void)
{
    return LOAD(known_locks.freeable);
}

ALWAYS_INLINE bool lock_memory_may_matter(uintptr_t begin, uintptr_t end)
{
    struct thread *thread = current_thread;
    for (unsigned i = thread ? locks_of(thread)->count : 0; i-- > 0;)
        if (unlikely((uintptr_t)locks_of(thread)->held[i].lock - begin < end - begin))
            return true;
    return lock_graph_may_know(begin, end);
}

void on_lock_memory_freed_slowly(uintptr_t begin, uintptr_t end);
ALWAYS_INLINE void on_lock_memory_freed(uintptr_t begin, uintptr_t end)
{
    if (unlikely(lock_memory_may_matter(begin, end)))
        on_lock_memory_freed_slowly(begin, end);
}

void on_library_closed(void);

/* Before an attempt to take a lock. If the thread has it listed and it is free, a new one was put in its place. */
void on_lock_wanted(const struct hold *hold);

void on_lock_destroy(struct lock_call *call);

ALWAYS_INLINE bool locking_is_routine(const struct thread *thread)
{
    return locks_of(thread)->is_brief && !thread->callback_depth;
}

void on_locked_slowly(struct lock_call *call);

/* Takes and returns the result of an attempt to get the lock: 0, or an errno value. */
ALWAYS_INLINE int on_lock_attempted(struct lock_call *call, int error)
{
    if (!call->thread || (error && error != EOWNERDEAD))
        return error;
    if (likely(locking_is_routine(call->thread) && !locks_of(call->thread)->count))
        held_push(call->thread, &call->hold);
    else
        on_locked_slowly(call);
    return error;
}

void on_unlock(struct lock_call *call);

/* For a lock that cannot be had at once and has a timed wait, which `attempt` makes until a CLOCK_REALTIME deadline.
 * Waits until that returns other than ETIMEDOUT, and returns it. Only a long wait costs anything. */
int on_lock_wait(struct lock_call *call, int (*attempt)(void *lock, const struct timespec *deadline));

/* The same for a lock that has none. They go around the wait, and the first takes a lock that all threads share. */
void on_lock_blocks(struct lock_call *call);
void on_lock_wait_ends(struct lock_call *call);

/* Before a wait that has the program's own time limit. */
void on_lock_timed_wait(struct lock_call *call);

/* Around a wait on a condition, which lets go of the lock and takes it again, also if the thread is cancelled. */
void on_condition_wait(struct lock_call *call, const void *condition, bool is_timed);
void on_condition_wait_ends(void *call); /* a clean-up handler, also for a call that is not checked */

/* An initializer has returned. C++ makes a future ready in one. */
void on_initialized(struct lock_call *call);

/* From now on, the order of locks is not followed where this code has taken all that a thread holds. For code that is
 * never unloaded, and one thread at a time. */
void on_code_orders_own_locks(uintptr_t begin, size_t bytes);
extern __attribute__((visibility("hidden"))) struct self_ordering_code {
    unsigned count;
    struct code_range {
        uintptr_t begin, bytes;
    } ranges[MOST_SELF_ORDERING_LIBRARIES];
} self_ordering_code;

ALWAYS_INLINE bool orders_itself(const struct hold *hold)
{
    for (unsigned i = LOAD(self_ordering_code.count); i-- > 0;)
        if (hold->place.bits - self_ordering_code.ranges[i].begin < self_ordering_code.ranges[i].bytes)
            return true;
    return false;
}

ALWAYS_INLINE bool nesting_is_private(struct thread *thread, const struct hold *wanted)
{
    HELD_EACH (hold, thread)
        if (hold->lock == wanted->lock || !orders_itself(hold))
            return false;
    return locks_of(thread)->count < MOST_HELD_LOCKS && orders_itself(wanted);
}

/* Short cuts for the hottest wrappers. If locking is routine and the thread holds no lock, or the first of these says
 * so, held_push stands for on_lock_attempted. The second stands for on_unlock if it returns true. */
ALWAYS_INLINE bool nesting_is_routine(struct thread *thread, const struct hold *wanted)
{
    if (unlikely(LOAD(self_ordering_code.count)) && nesting_is_private(thread, wanted))
        return true;
    uint64_t chain = chain_start();
    HELD_EACH (hold, thread) {
        if (unlikely(hold->lock == wanted->lock))
            return false;
        chain = chain_extend(chain, hold);
    }
    return locks_of(thread)->count < MOST_HELD_LOCKS && chain_is_known(chain_extend(chain, wanted));
}

ALWAYS_INLINE bool unlock_quickly(struct thread *thread, const void *lock)
{
    unsigned count = locks_of(thread)->count;
    if (unlikely(!count || !locks_of(thread)->is_brief))
        return false;
    struct hold *last = &locks_of(thread)->held[count - 1];
    if (unlikely(last->lock != lock))
        return false;
    locks_of(thread)->unlocks++;
    if (unlikely(last->repeats))
        last->repeats--;
    else
        locks_of(thread)->count = count - 1;
    return true;
}

#endif
