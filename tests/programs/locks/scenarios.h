/* What the lock tests share. A program runs the scenario that its first argument names. The tests look for the marks
 * in comments, such as AGAIN, in the stacks of findings. */
#ifndef SCENARIOS_H
#define SCENARIOS_H
#include "case.h"

#include <stdint.h>

#define LOCK(mutex) CK(pthread_mutex_lock(mutex))
#define UNLOCK(mutex) CK(pthread_mutex_unlock(mutex))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct scenario {
    const char *name;
    void (*run)(void);
};
extern const struct scenario __start_scenarios[], __stop_scenarios[];

#define SCENARIO(name)                                                                                      \
    static void name(void);                                                                                 \
    static const struct scenario listed_##name __attribute__((used, section("scenarios"))) = {#name, name}; \
    static void name(void)

static long amount; /* the second argument, for scenarios that have a size */

static inline void *call_function(void *function)
{
    ((void (*)(void))function)();
    return NULL;
}

static inline pthread_t spawn(void (*function)(void))
{
    pthread_t thread;
    CK(pthread_create(&thread, NULL, call_function, (void *)function));
    return thread;
}

static inline void join(pthread_t thread)
{
    CK(pthread_join(thread, NULL));
}

static inline void on_another_thread(void (*function)(void))
{
    join(spawn(function));
}

static inline struct timespec in_ms(clockid_t clock, long ms)
{
    struct timespec now;
    CK(clock_gettime(clock, &now));
    long nanoseconds = now.tv_nsec + ms * 1000000;
    return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

static inline void make_mutex(pthread_mutex_t *mutex, int type, int robustness, int sharing, int protocol)
{
    pthread_mutexattr_t attributes;
    CK(pthread_mutexattr_init(&attributes));
    CK(pthread_mutexattr_settype(&attributes, type));
    CK(pthread_mutexattr_setrobust(&attributes, robustness));
    CK(pthread_mutexattr_setpshared(&attributes, sharing));
    CK(pthread_mutexattr_setprotocol(&attributes, protocol));
    CK(pthread_mutex_init(mutex, &attributes));
    CK(pthread_mutexattr_destroy(&attributes));
}

/* A thread's first acquisitions keep whole stacks. After many, it takes the short cuts. */
static inline void warm_up(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < 1000; i++) {
        LOCK(&mutex);
        UNLOCK(&mutex);
    }
}

int main(int argc, char **argv)
{
    NEED(argc >= 2);
    amount = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (getenv("WARM"))
        warm_up();
    for (const struct scenario *scenario = __start_scenarios; scenario < __stop_scenarios; scenario++) {
        if (strcmp(scenario->name, argv[1]) == 0) {
            scenario->run();
            return case_status;
        }
    }
    fprintf(stderr, "no scenario is named %s\n", argv[1]);
    return 2;
}

#endif
