/* Hooks on read-write locks, and so on std::shared_mutex. They read glibc's fields. */
#include "interpose/system/mutexes.h"

#include <errno.h>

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

#define TYPE(shared, writers)                                                                               \
    {                                                                                                       \
        "pthread", "rwlock", "RW", RELOCK_FAILS, writers, .between_processes = (shared), .owner = owner_of, \
                                                          .readers = readers_of                             \
    }

static const struct lock_type types[2][2] = {{TYPE(false, false), TYPE(false, true)},
                                             {TYPE(true, false), TYPE(true, true)}};

ALWAYS_INLINE bool begin(struct lock_call *call, pthread_rwlock_t *rwlock, enum access access, struct called called)
{
    bool is_shared = rwlock->__data.__shared;
    bool writers_first = rwlock->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
    if (!lock_call_begin(call, &types[is_shared][writers_first], rwlock, called.function, called.caller))
        return false;
    call->hold.is_shared = access == READS;
    return true;
}

ALWAYS_INLINE int note_if_taken(struct lock_call *call, int error)
{
    if (!error)
        on_locked(call);
    return error;
}

static int attempt_to_read(void *rwlock, const struct timespec *deadline)
{
    return REAL(pthread_rwlock_timedrdlock)(rwlock, deadline);
}

static int attempt_to_write(void *rwlock, const struct timespec *deadline)
{
    return REAL(pthread_rwlock_timedwrlock)(rwlock, deadline);
}

ALWAYS_INLINE int try_lock(pthread_rwlock_t *rwlock, enum access access)
{
    return access == READS ? REAL(pthread_rwlock_tryrdlock)(rwlock) : REAL(pthread_rwlock_trywrlock)(rwlock);
}

static __attribute__((noinline)) int lock_slowly(pthread_rwlock_t *rwlock, enum access access, struct called called)
{
    struct lock_call call;
    if (!begin(&call, rwlock, access, called))
        return access == READS ? REAL(pthread_rwlock_rdlock)(rwlock) : REAL(pthread_rwlock_wrlock)(rwlock);
    on_lock_wanted(&call.hold);
    int error = try_lock(rwlock, access);
    if (error == EBUSY)
        error = on_lock_wait(&call, access == READS ? attempt_to_read : attempt_to_write);
    return note_if_taken(&call, error);
}

ALWAYS_INLINE int lock(pthread_rwlock_t *rwlock, enum access access, struct called called)
{
    struct thread *thread = idle_locking_thread();
    if (unlikely(!thread || rwlock->__data.__shared || rwlock->__data.__flags || try_lock(rwlock, access) != 0))
        return lock_slowly(rwlock, access, called);
    held_push(thread, &(struct hold){rwlock, &types[false][false], place_of_address(called.caller),
                                     .is_shared = access == READS});
    return 0;
}

EXPORTED int pthread_rwlock_rdlock(pthread_rwlock_t *rwlock)
{
    return lock(rwlock, READS, CALLED);
}

EXPORTED int pthread_rwlock_wrlock(pthread_rwlock_t *rwlock)
{
    return lock(rwlock, WRITES, CALLED);
}

static int after_try(pthread_rwlock_t *rwlock, enum access access, int error, struct called called)
{
    struct lock_call call;
    if (error || !begin(&call, rwlock, access, called))
        return error;
    call.may_give_up = true;
    return note_if_taken(&call, error);
}

EXPORTED int pthread_rwlock_tryrdlock(pthread_rwlock_t *rwlock)
{
    return after_try(rwlock, READS, REAL(pthread_rwlock_tryrdlock)(rwlock), CALLED);
}

EXPORTED int pthread_rwlock_trywrlock(pthread_rwlock_t *rwlock)
{
    return after_try(rwlock, WRITES, REAL(pthread_rwlock_trywrlock)(rwlock), CALLED);
}

static int lock_until(pthread_rwlock_t *rwlock, enum access access, clockid_t clock, const struct timespec *deadline,
                      struct called called)
{
    struct lock_call call;
    bool is_checked = begin(&call, rwlock, access, called);
    if (is_checked)
        on_lock_timed_wait(&call);
    int error;
    if (clock == DEFAULT_CLOCK)
        error = access == READS ? attempt_to_read(rwlock, deadline) : attempt_to_write(rwlock, deadline);
    else if (access == READS)
        error = REAL(pthread_rwlock_clockrdlock)(rwlock, clock, deadline);
    else
        error = REAL(pthread_rwlock_clockwrlock)(rwlock, clock, deadline);
    return is_checked ? note_if_taken(&call, error) : error;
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

static __attribute__((noinline)) int unlock_slowly(pthread_rwlock_t *rwlock, struct called called)
{
    struct lock_call call;
    if (begin(&call, rwlock, WRITES, called))
        on_unlock(&call);
    return REAL(pthread_rwlock_unlock)(rwlock);
}

EXPORTED int pthread_rwlock_unlock(pthread_rwlock_t *rwlock)
{
    struct thread *thread = locking_thread();
    if (likely(thread && unlock_quickly(thread, rwlock)))
        return real_locks.pthread_rwlock_unlock(rwlock);
    return unlock_slowly(rwlock, CALLED);
}

EXPORTED int pthread_rwlock_init(pthread_rwlock_t *rwlock, const pthread_rwlockattr_t *attributes)
{
    int error = REAL(pthread_rwlock_init)(rwlock, attributes);
    if (!error)
        on_lock_create(rwlock);
    return error;
}

EXPORTED int pthread_rwlock_destroy(pthread_rwlock_t *rwlock)
{
    struct lock_call call;
    if (begin(&call, rwlock, WRITES, CALLED))
        on_lock_destroy(&call);
    return REAL(pthread_rwlock_destroy)(rwlock);
}
