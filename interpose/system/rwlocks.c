/* Hooks on read-write locks, and so on std::shared_mutex. They read glibc's fields. */
#include "interpose/system/mutexes.h"

enum { WRITE_LOCKED = 2, READER_SHIFT = 3 };
enum access { WRITES, READS };

static int owner_of(const void *lock)
{
    const pthread_rwlock_t *rwlock = lock;
    unsigned state = LOAD(rwlock->__data.__readers);
    int writer = LOAD(rwlock->__data.__cur_writer);
    return writer > 0 ? writer : state >> READER_SHIFT || state & WRITE_LOCKED ? LOCK_OWNER_UNKNOWN : LOCK_IS_FREE;
}

static unsigned readers_of(const void *lock)
{
    return LOAD(((const pthread_rwlock_t *)lock)->__data.__readers) >> READER_SHIFT;
}

#define TYPE(shared, writers)                                                                                     \
    {                                                                                                             \
        "pthread", "rwlock", "RW", RELOCK_FAILS, writers, false, shared, .owner = owner_of, .readers = readers_of \
    }

static const struct lock_type types[2][2] = {{TYPE(false, false), TYPE(false, true)},
                                             {TYPE(true, false), TYPE(true, true)}};

ALWAYS_INLINE bool begin(struct lock_call *call, pthread_rwlock_t *rwlock, enum access access, struct called called)
{
    bool is_shared = rwlock->__data.__shared;
    bool writers_first = rwlock->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
    bool is_checked = lock_call_begin(call, &types[is_shared][writers_first], rwlock, called.function, called.caller);
    call->hold.is_shared = access == READS;
    return is_checked;
}

static int attempt_to_read(void *rwlock, const struct timespec *deadline)
{
    return NEXT(pthread_rwlock_timedrdlock)(rwlock, deadline);
}

static int attempt_to_write(void *rwlock, const struct timespec *deadline)
{
    return NEXT(pthread_rwlock_timedwrlock)(rwlock, deadline);
}

ALWAYS_INLINE int attempt_once(pthread_rwlock_t *rwlock, enum access access)
{
    return access == READS ? NEXT(pthread_rwlock_tryrdlock)(rwlock) : NEXT(pthread_rwlock_trywrlock)(rwlock);
}

ALWAYS_INLINE int lock(pthread_rwlock_t *rwlock, enum access access, struct called called)
{
    struct lock_call call;
    if (!begin(&call, rwlock, access, called))
        return access == READS ? NEXT(pthread_rwlock_rdlock)(rwlock) : NEXT(pthread_rwlock_wrlock)(rwlock);
    on_lock_wanted(&call.hold);
    int error = attempt_once(rwlock, access);
    if (error == EBUSY)
        error = on_lock_wait(&call, access == READS ? attempt_to_read : attempt_to_write);
    return on_lock_attempted(&call, error);
}

static __attribute__((noinline)) int lock_to_read(pthread_rwlock_t *rwlock, struct called called)
{
    return lock(rwlock, READS, called);
}

/* CUDA's driver takes several for each launch. */
EXPORTED int pthread_rwlock_rdlock(pthread_rwlock_t *rwlock)
{
    return locking_thread() ? lock_to_read(rwlock, CALLED) : NEXT(pthread_rwlock_rdlock)(rwlock);
}

EXPORTED int pthread_rwlock_wrlock(pthread_rwlock_t *rwlock)
{
    return lock(rwlock, WRITES, CALLED);
}

static int try_lock(pthread_rwlock_t *rwlock, enum access access, struct called called)
{
    struct lock_call call;
    begin(&call, rwlock, access, called);
    call.may_give_up = true;
    return on_lock_attempted(&call, attempt_once(rwlock, access));
}

EXPORTED int pthread_rwlock_tryrdlock(pthread_rwlock_t *rwlock)
{
    return try_lock(rwlock, READS, CALLED);
}

EXPORTED int pthread_rwlock_trywrlock(pthread_rwlock_t *rwlock)
{
    return try_lock(rwlock, WRITES, CALLED);
}

static int lock_until(pthread_rwlock_t *rwlock, enum access access, clockid_t clock, const struct timespec *deadline,
                      struct called called)
{
    struct lock_call call;
    begin(&call, rwlock, access, called);
    on_lock_timed_wait(&call);
    if (clock == DEFAULT_CLOCK)
        return on_lock_attempted(&call, (access == READS ? attempt_to_read : attempt_to_write)(rwlock, deadline));
    return on_lock_attempted(&call, access == READS ? NEXT(pthread_rwlock_clockrdlock)(rwlock, clock, deadline)
                                                    : NEXT(pthread_rwlock_clockwrlock)(rwlock, clock, deadline));
}

EXPORTED int pthread_rwlock_timedrdlock(pthread_rwlock_t *rwlock, const struct timespec *deadline)
{
    return lock_until(rwlock, READS, DEFAULT_CLOCK, deadline, CALLED);
}

EXPORTED int pthread_rwlock_timedwrlock(pthread_rwlock_t *rwlock, const struct timespec *deadline)
{
    return lock_until(rwlock, WRITES, DEFAULT_CLOCK, deadline, CALLED);
}

EXPORTED int pthread_rwlock_clockrdlock(pthread_rwlock_t *rwlock, clockid_t clock, const struct timespec *deadline)
{
    return lock_until(rwlock, READS, clock, deadline, CALLED);
}

EXPORTED int pthread_rwlock_clockwrlock(pthread_rwlock_t *rwlock, clockid_t clock, const struct timespec *deadline)
{
    return lock_until(rwlock, WRITES, clock, deadline, CALLED);
}

EXPORTED int pthread_rwlock_unlock(pthread_rwlock_t *rwlock)
{
    struct lock_call call;
    if (locking_thread() && begin(&call, rwlock, WRITES, CALLED) && !unlock_quickly(call.thread, rwlock))
        on_unlock(&call);
    return NEXT(pthread_rwlock_unlock)(rwlock);
}

EXPORTED int pthread_rwlock_init(pthread_rwlock_t *rwlock, const pthread_rwlockattr_t *attributes)
{
    int error = NEXT(pthread_rwlock_init)(rwlock, attributes);
    if (!error)
        on_lock_create(rwlock);
    return error;
}

EXPORTED int pthread_rwlock_destroy(pthread_rwlock_t *rwlock)
{
    struct lock_call call;
    if (begin(&call, rwlock, WRITES, CALLED))
        on_lock_destroy(&call);
    return NEXT(pthread_rwlock_destroy)(rwlock);
}
