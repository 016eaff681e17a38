/* Hooks on spin locks. One is a single word, which tells whether it is free but not who has it. */
#include "interpose/system/mutexes.h"

enum { SPINS_PER_LOOK_AT_THE_CLOCK = 1024 };

static int owner_of(const void *lock)
{
    return LOAD(*(const int *)lock) == SPIN_LOCK_IS_FREE ? LOCK_IS_FREE : LOCK_OWNER_UNKNOWN;
}

/* Nothing in it says that it is private, so a forked child assumes that it is not. */
static const struct lock_type type = {"pthread",        "spin lock", "S", RELOCK_HANGS, .between_processes = true,
                                      .owner = owner_of};

#define BEGIN(call, lock) lock_call_begin(call, &type, (const void *)(lock), __func__, CALLER)

static int attempt(void *lock, const struct timespec *deadline)
{
    struct timespec now;
    do {
        for (unsigned spins = 0; spins < SPINS_PER_LOOK_AT_THE_CLOCK; spins++) {
            if (owner_of(lock) == LOCK_IS_FREE && NEXT(pthread_spin_trylock)(lock) == 0)
                return 0;
            cpu_pause();
        }
        clock_gettime(CLOCK_REALTIME, &now);
    } while (now.tv_sec != deadline->tv_sec ? now.tv_sec < deadline->tv_sec : now.tv_nsec < deadline->tv_nsec);
    return ETIMEDOUT;
}

EXPORTED int pthread_spin_lock(pthread_spinlock_t *lock)
{
    struct lock_call call;
    if (!BEGIN(&call, lock))
        return NEXT(pthread_spin_lock)(lock);
    return on_lock_attempted(&call, NEXT(pthread_spin_trylock)(lock) ? on_lock_wait(&call, attempt) : 0);
}

EXPORTED int pthread_spin_trylock(pthread_spinlock_t *lock)
{
    struct lock_call call;
    BEGIN(&call, lock);
    call.may_give_up = true;
    return on_lock_attempted(&call, NEXT(pthread_spin_trylock)(lock));
}

EXPORTED int pthread_spin_unlock(pthread_spinlock_t *lock)
{
    struct lock_call call;
    if (BEGIN(&call, lock) && !unlock_quickly(call.thread, call.hold.lock))
        on_unlock(&call);
    return NEXT(pthread_spin_unlock)(lock);
}

EXPORTED int pthread_spin_init(pthread_spinlock_t *lock, int sharing)
{
    on_lock_create((const void *)lock);
    return NEXT(pthread_spin_init)(lock, sharing);
}

EXPORTED int pthread_spin_destroy(pthread_spinlock_t *lock)
{
    struct lock_call call;
    if (BEGIN(&call, lock))
        on_lock_destroy(&call);
    return NEXT(pthread_spin_destroy)(lock);
}
