/* The preload's own lock, for short sections. All zero is unlocked. It is no pthread mutex, as we hook those. */
#ifndef TRACER_BASE_LOCK_H
#define TRACER_BASE_LOCK_H
#include "tracer/base/compiler.h"

#include <stdbool.h>

struct lock {
    bool held;
};

void lock_wait(struct lock *lock);

static inline bool lock_try(struct lock *lock)
{
    return !__atomic_exchange_n(&lock->held, true, __ATOMIC_ACQUIRE);
}

static inline void lock_take(struct lock *lock)
{
    if (unlikely(!lock_try(lock)))
        lock_wait(lock);
}

static inline void lock_drop(struct lock *lock)
{
    STORE(lock->held, false);
}

#endif
