/* What the programs that use locks rightly share. */
#ifndef CORRECT_H
#define CORRECT_H
#include "scenarios.h"

static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER, c = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rw = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static long total;

static inline void nest(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
    LOCK(outer);
    LOCK(inner);
    UNLOCK(inner);
    UNLOCK(outer);
}

#endif
