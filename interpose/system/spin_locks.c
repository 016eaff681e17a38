/* Hooks on spin locks. One is a single word, which tells whether it is free but not who has it. */
#include "interpose/system/mutexes.h"

#include <errno.h>

enum { FREE = 1, SPINS_PER_LOOK_AT_THE_CLOCK = 1024 };

static int owner_of(const void *lock)
{
    return LOAD(*(const int *)lock) == FREE ? LOCK_IS_FREE : LOCK_OWNER_UNKNOWN;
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
            if (owner_of(lock) == LOCK_IS_FREE && REAL(pthread_spin_trylock)(lock) == 0)
                return 0;
            __builtin_ia32_pause();
        }
        clock_gettime(CLOCK_REALTIME, &now);
    } while (now.tv_sec != deadline->tv_sec ? now.tv_sec < deadline->tv_sec : now.tv_nsec < deadline->tv_nsec);
    return ETIMEDOUT;
}

EXPORTED int pthread_spin_lock(pthread_spinlock_t *lock)
{
    struct thread *thread = idle_locking_thread();
    if (likely(thread && real_locks.pthread_spin_trylock(lock) == 0)) {
        held_push(thread, &(struct hold){(const void *)lock, &type, .place = place_of_address(CALLER)});
        return 0;
    }
    struct lock_call call;
    if (!BEGIN(&call, lock))
        return REAL(pthread_spin_lock)(lock);
    if (REAL(pthread_spin_trylock)(lock) != 0)
        on_lock_wait(&call, attempt);
    on_locked(&call);
    return 0;
}

EXPORTED int pthread_spin_trylock(pthread_spinlock_t *lock)
{
    struct lock_call call;
    int error = REAL(pthread_spin_trylock)(lock);
    if (!error && BEGIN(&call, lock)) {
        call.may_give_up = true;
        on_locked(&call);
    }
    return error;
}

EXPORTED int pthread_spin_unlock(pthread_spinlock_t *lock)
{
    struct lock_call call;
    struct thread *thread = locking_thread();
    if (thread && !unlock_quickly(thread, (const void *)lock) && BEGIN(&call, lock))
        on_unlock(&call);
    return REAL(pthread_spin_unlock)(lock);
}

EXPORTED int pthread_spin_init(pthread_spinlock_t *lock, int sharing)
{
    on_lock_create((const void *)lock);
    return REAL(pthread_spin_init)(lock, sharing);
}

EXPORTED int pthread_spin_destroy(pthread_spinlock_t *lock)
{
    struct lock_call call;
    if (BEGIN(&call, lock))
        on_lock_destroy(&call);
    return REAL(pthread_spin_destroy)(lock);
}
