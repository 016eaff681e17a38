/* What the hooks on mutexes share with those on conditions and C11's names for both. */
#ifndef INTERPOSE_SYSTEM_MUTEXES_H
#define INTERPOSE_SYSTEM_MUTEXES_H
#include "interpose/symbols.h"
#include "tracer/events/threads.h"

/* The program's call, as reports name it. */
struct called {
    const char *function;
    const void *caller;
};
#define CALLED ((struct called){__func__, CALLER})

/* The clock of a call that names none. */
enum { DEFAULT_CLOCK = INT32_MIN };

bool mutex_call_begin(struct lock_call *call, pthread_mutex_t *mutex, struct called called);

int mutex_lock(pthread_mutex_t *mutex, struct called called);
int mutex_try(pthread_mutex_t *mutex, struct called called);
int mutex_lock_until(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline, struct called called);
int mutex_unlock(pthread_mutex_t *mutex, struct called called);
int mutex_destroy(pthread_mutex_t *mutex, struct called called);

/* `deadline` may be NULL. */
int condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *deadline,
                   struct called called);

int run_once(pthread_once_t *control, void (*routine)(void), struct called called);

#endif
