/* Hooks on pthread mutexes. They read glibc's fields, which the static initializers make part of its ABI. */
#include "interpose/system/mutexes.h"

#include "tracer/os/old_glibc.h"

#include <linux/futex.h>

enum { TYPE_BITS = 3, ROBUST = 16, INHERITS_PRIORITY = 32, BETWEEN_PROCESSES = 128, NO_ELISION = 512, DESTROYED = -1 };
enum { STATE_BITS = 3 }; /* above them may be a priority ceiling */

static int owner_of(const void *lock)
{
    const pthread_mutex_t *mutex = lock;
    int state = LOAD(mutex->__data.__lock), owner = LOAD(mutex->__data.__owner);
    if (mutex->__data.__kind & (ROBUST | INHERITS_PRIORITY))
        return state & FUTEX_TID_MASK;
    return !(state & STATE_BITS) ? LOCK_IS_FREE : owner > 0 ? owner : LOCK_OWNER_UNKNOWN;
}

#define TYPE(relock, robust, shared)                                                                                  \
    {                                                                                                                 \
        "pthread", "mutex", "M", relock, .outlives_owner = (robust), .between_processes = (shared), .owner = owner_of \
    }
#define TYPES(robust, shared)                                              \
    {                                                                      \
        [PTHREAD_MUTEX_NORMAL] = TYPE(RELOCK_HANGS, robust, shared),       \
        [PTHREAD_MUTEX_RECURSIVE] = TYPE(RELOCK_COUNTS, robust, shared),   \
        [PTHREAD_MUTEX_ERRORCHECK] = TYPE(RELOCK_CHECKED, robust, shared), \
        [PTHREAD_MUTEX_ADAPTIVE_NP] = TYPE(RELOCK_HANGS, robust, shared),  \
    }

/* glibc marks every robust mutex as shared between processes. */
static const struct lock_type private_types[] = TYPES(false, false), shared_types[] = TYPES(false, true),
                              robust_types[] = TYPES(true, true);

bool mutex_call_begin(struct lock_call *call, pthread_mutex_t *mutex, struct called called)
{
    int kind = mutex->__data.__kind;
    const struct lock_type *types = kind & ROBUST              ? robust_types
                                    : kind & BETWEEN_PROCESSES ? shared_types
                                                               : private_types;
    call->thread = NULL;
    return kind != DESTROYED && lock_call_begin(call, &types[kind & TYPE_BITS], mutex, called.function, called.caller);
}

static int attempt(void *mutex, const struct timespec *deadline)
{
    return NEXT(pthread_mutex_timedlock)(mutex, deadline);
}

/* A trylock must not come first on a robust mutex: on one that is beyond recovery, glibc's leaves it locked. */
__attribute__((noinline)) int mutex_lock(pthread_mutex_t *mutex, struct called called)
{
    struct lock_call call;
    if (!mutex_call_begin(&call, mutex, called))
        return NEXT(pthread_mutex_lock)(mutex);
    on_lock_wanted(&call.hold);
    int error = call.hold.type->outlives_owner ? EBUSY : NEXT(pthread_mutex_trylock)(mutex);
    return on_lock_attempted(&call, error == EBUSY || error == EDEADLK ? on_lock_wait(&call, attempt) : error);
}

/* Whether taking it cannot fail, and is not expected to wait. */
ALWAYS_INLINE bool is_plain_and_free(pthread_mutex_t *mutex)
{
    return !((mutex->__data.__kind & ~(TYPE_BITS | NO_ELISION)) | LOAD(mutex->__data.__lock));
}

ALWAYS_INLINE struct hold plain_hold(pthread_mutex_t *mutex, const void *caller)
{
    return (struct hold){mutex, &private_types[mutex->__data.__kind & TYPE_BITS], .place = place_of_address(caller)};
}

/* A thread that holds locks must not block unseen, or a deadlock would go unreported. */
static __attribute__((noinline)) int lock_nested(pthread_mutex_t *mutex, struct thread *thread, const void *caller)
{
    struct hold hold = plain_hold(mutex, caller);
    if (likely(nesting_is_routine(thread, &hold))) {
        held_push(thread, &hold);
        if (IS_SINGLE_THREADED) /* then glibc's lock needs no atomic instruction, unlike its trylock */
            return NEXT(pthread_mutex_lock)(mutex);
        if (likely(NEXT(pthread_mutex_trylock)(mutex) == 0))
            return 0;
        locks_of(thread)->count--;
    }
    return mutex_lock(mutex, (struct called){"pthread_mutex_lock", caller});
}

/* A driver takes dozens of locks for each command, so its way through the hooks has no test to spare. */
static int lock_at_first(pthread_mutex_t *mutex), unlock_at_first(pthread_mutex_t *mutex);
static int (*next_lock)(pthread_mutex_t *) = lock_at_first, (*next_unlock)(pthread_mutex_t *) = unlock_at_first;

static int lock_at_first(pthread_mutex_t *mutex)
{
    STORE(next_lock, NEXT(pthread_mutex_lock));
    return next_lock(mutex);
}

static int unlock_at_first(pthread_mutex_t *mutex)
{
    STORE(next_unlock, NEXT(pthread_mutex_unlock));
    return next_unlock(mutex);
}

EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    struct thread *thread = locking_thread();
    if (unlikely(!thread))
        return next_lock(mutex);
    if (unlikely(!locking_is_routine(thread) || !is_plain_and_free(mutex)))
        return mutex_lock(mutex, CALLED);
    if (locks_of(thread)->count)
        return lock_nested(mutex, thread, CALLER);
    struct hold hold = plain_hold(mutex, CALLER);
    held_push(thread, &hold);
    return next_lock(mutex);
}

__attribute__((noinline)) int mutex_unlock(pthread_mutex_t *mutex, struct called called)
{
    struct lock_call call;
    if (mutex_call_begin(&call, mutex, called))
        on_unlock(&call);
    return NEXT(pthread_mutex_unlock)(mutex);
}

EXPORTED int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    struct thread *thread = locking_thread();
    if (!thread || likely(unlock_quickly(thread, mutex)))
        return next_unlock(mutex);
    return mutex_unlock(mutex, CALLED);
}

int mutex_try(pthread_mutex_t *mutex, struct called called)
{
    struct lock_call call;
    mutex_call_begin(&call, mutex, called);
    call.may_give_up = true;
    return on_lock_attempted(&call, NEXT(pthread_mutex_trylock)(mutex));
}

EXPORTED int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    return mutex_try(mutex, CALLED);
}

int mutex_lock_until(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline, struct called called)
{
    struct lock_call call;
    mutex_call_begin(&call, mutex, called);
    on_lock_timed_wait(&call);
    return on_lock_attempted(&call, clock == DEFAULT_CLOCK ? NEXT(pthread_mutex_timedlock)(mutex, deadline)
                                                           : NEXT(pthread_mutex_clocklock)(mutex, clock, deadline));
}

EXPORTED int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
    return mutex_lock_until(mutex, DEFAULT_CLOCK, deadline, CALLED);
}

EXPORTED int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline)
{
    return mutex_lock_until(mutex, clock, deadline, CALLED);
}

EXPORTED int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
    on_lock_create(mutex);
    return NEXT(pthread_mutex_init)(mutex, attributes);
}

__attribute__((noinline)) int mutex_destroy(pthread_mutex_t *mutex, struct called called)
{
    struct lock_call call;
    if (mutex_call_begin(&call, mutex, called))
        on_lock_destroy(&call);
    return NEXT(pthread_mutex_destroy)(mutex);
}

EXPORTED int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
    return locking_thread() ? mutex_destroy(mutex, CALLED) : NEXT(pthread_mutex_destroy)(mutex);
}
