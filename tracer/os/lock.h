/* The preload's own lock, for short sections. All zero is unlocked. It is no pthread mutex, as we hook those. */
#ifndef TRACER_OS_LOCK_H
#define TRACER_OS_LOCK_H
#include "tracer/os/compiler.h"

#include <stdbool.h>

struct lock {
    bool held;
};

/* How many sections of ours this thread is in that must not be entered again. */
extern THREAD_LOCAL unsigned open_sections;

ALWAYS_INLINE void section_begin(void)
{
    open_sections++;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

ALWAYS_INLINE void section_end(void)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    open_sections--;
}

/* For the start of a hook: whether it runs in a signal handler on top of such a section. It must then touch nothing. */
ALWAYS_INLINE bool interrupts_own_work(void)
{
    return unlikely(open_sections);
}

/* A thread has left a section for good. From then on, a lock that is not dropped soon is taken all the same. */
extern bool locks_may_be_orphaned;

void lock_wait(struct lock *lock);

static inline bool lock_try(struct lock *lock)
{
    section_begin();
    if (likely(!__atomic_exchange_n(&lock->held, true, __ATOMIC_ACQUIRE)))
        return true;
    section_end();
    return false;
}

static inline void lock_take(struct lock *lock)
{
    if (unlikely(!lock_try(lock)))
        lock_wait(lock);
}

static inline void lock_drop(struct lock *lock)
{
    STORE(lock->held, false);
    section_end();
}

#endif
