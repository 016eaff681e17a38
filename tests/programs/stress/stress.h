/* Programs of hostile surroundings, run as PROGRAM SCENARIO [WORD...]. SEED and ROUNDS come from the environment. */
#ifndef STRESS_H
#define STRESS_H
#include "case.h"
#include "xpusan.h"

#include <signal.h>
#include <sys/wait.h>

struct scenario {
    const char *name;
    void (*run)(void);
};

static char *program, **words;
static unsigned seed = 1;
static int rounds = 1;

#define SCENARIO(name)                                                                                      \
    static void name(void);                                                                                 \
    static const struct scenario listed_##name __attribute__((used, section("scenarios"))) = {#name, name}; \
    static void name(void)

/* One double-release, which needs no driver. */
static inline void plant_fault(void)
{
    char handle = 0;
    xpusan_created("widget", &handle);
    xpusan_destroyed("widget", &handle);
    xpusan_destroyed("widget", &handle); /* planted */
}

static inline pthread_t start(void *(*run)(void *), long number, size_t stack_bytes)
{
    pthread_t thread;
    pthread_attr_t attributes;
    CK(pthread_attr_init(&attributes));
    if (stack_bytes)
        CK(pthread_attr_setstacksize(&attributes, stack_bytes));
    CK(pthread_create(&thread, &attributes, run, (void *)number));
    CK(pthread_attr_destroy(&attributes));
    return thread;
}

static inline void run_threads(void *(*run)(void *), int count, size_t stack_bytes)
{
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        threads[i] = start(run, i, stack_bytes);
    for (int i = 0; i < count; i++)
        CK(pthread_join(threads[i], NULL));
}

static inline int status_of(pid_t child)
{
    int status = -1;
    NEED(child > 0);
    while (waitpid(child, &status, 0) < 0)
        NEED(errno == EINTR);
    return status;
}

int main(int argc, char **argv)
{
    extern const struct scenario __start_scenarios[], __stop_scenarios[];
    const struct scenario *scenario = __start_scenarios;
    const char *given_seed = getenv("SEED"), *given_rounds = getenv("ROUNDS");
    NEED(argc > 1);
    program = argv[0];
    words = argv + 2;
    seed = given_seed ? atoi(given_seed) : 1;
    rounds = given_rounds ? atoi(given_rounds) : 1;
    while (scenario < __stop_scenarios && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    NEED(scenario < __stop_scenarios);
    scenario->run();
    return case_status;
}

#endif
