/* The C library's locking functions, past our hooks. Any thread may call them, also before our constructor. */
#ifndef INTERPOSE_SYSTEM_REAL_LOCKS_H
#define INTERPOSE_SYSTEM_REAL_LOCKS_H
#include "tracer/os/compiler.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

/* clang-format off */
#define LOCK_FUNCTIONS(X) \
    X(pthread_mutex_lock) X(pthread_mutex_unlock) X(pthread_mutex_trylock) X(pthread_mutex_timedlock) \
    X(pthread_mutex_clocklock) X(pthread_mutex_init) X(pthread_mutex_destroy) \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_tryrdlock) X(pthread_rwlock_timedrdlock) X(pthread_rwlock_clockrdlock) \
    X(pthread_rwlock_wrlock) X(pthread_rwlock_trywrlock) X(pthread_rwlock_timedwrlock) X(pthread_rwlock_clockwrlock) \
    X(pthread_rwlock_unlock) X(pthread_rwlock_init) X(pthread_rwlock_destroy) \
    X(pthread_spin_lock) X(pthread_spin_trylock) X(pthread_spin_unlock) X(pthread_spin_init) X(pthread_spin_destroy) \
    X(pthread_cond_wait) X(pthread_cond_timedwait) X(pthread_cond_clockwait) X(pthread_cond_signal) \
    X(pthread_cond_broadcast) X(pthread_cond_init) X(pthread_cond_destroy) \
    X(sem_post) X(sem_wait) X(sem_trywait) X(sem_timedwait) X(sem_clockwait) X(pthread_barrier_wait) X(pthread_once)
/* clang-format on */

#define DECLARE_REAL(function) __typeof__(function) *function;
extern __attribute__((visibility("hidden"))) struct real_locks {
    LOCK_FUNCTIONS(DECLARE_REAL)
} real_locks;

void real_locks_resolve(void);

#define REAL(function) (unlikely(!LOAD(real_locks.function)) ? real_locks_resolve() : (void)0, real_locks.function)

#endif
