/* A thread with nothing to do steals indices from any open loop, and then whole jobs. So does a thread that waits for
 * its own loop. No body or job runs under the lock. */
#include "runtime/core/pool.h"

#include "runtime/base/clock.h"
#include "runtime/base/memory.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Steps follow each other within microseconds, and waking a sleeper takes tens of them. */
enum { MAX_THREADS = 1024, SPIN_NANOSECONDS = 1000000, PAUSES_PER_YIELD = 32 };

/* On the stack of the thread that called parallel_for. */
struct loop {
    void (*body)(void *argument, size_t index);
    void *argument;
    size_t count, taken;
    atomic_size_t unfinished;
    struct loop *older;
};

struct job {
    void (*run)(void *argument);
    void *argument;
    struct job *next;
};

struct xgraph_pool {
    pthread_mutex_t lock;
    pthread_cond_t woken;
    struct loop *loops; /* those with indices left */
    struct job *jobs, **jobs_end;
    atomic_size_t unfinished_jobs;
    atomic_uint news; /* changes whenever there is new work, or something has finished */
    atomic_int sleepers;
    atomic_bool stopping;
    int threads, started;
    pthread_t workers[];
};

/* A job that was stolen inside a loop steals no other, which bounds the stack and the instances in use. */
static _Thread_local bool inside_stolen_job;

static void pause_briefly(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#elif defined __aarch64__
    __asm__ volatile("isb");
#endif
}

/* The lock is held for nanoseconds, so sleeping for it rarely pays. */
static void lock(xgraph_pool *pool)
{
    for (int i = 0; i < PAUSES_PER_YIELD; i++, pause_briefly())
        if (!pthread_mutex_trylock(&pool->lock))
            return;
    pthread_mutex_lock(&pool->lock);
}

static void announce(xgraph_pool *pool)
{
    pool->news++;
    if (pool->sleepers == 0)
        return;
    lock(pool);
    pthread_cond_broadcast(&pool->woken);
    pthread_mutex_unlock(&pool->lock);
}

static void await_news(xgraph_pool *pool, unsigned seen)
{
    for (uint64_t start = clock_nanoseconds(); clock_nanoseconds() - start < SPIN_NANOSECONDS; sched_yield())
        for (int i = 0; i < PAUSES_PER_YIELD; i++, pause_briefly())
            if (pool->news != seen)
                return;
    lock(pool);
    pool->sleepers++;
    while (pool->news == seen)
        pthread_cond_wait(&pool->woken, &pool->lock);
    pool->sleepers--;
    pthread_mutex_unlock(&pool->lock);
}

/* Runs a share of `wanted`, or of the newest loop if that is NULL. Returns false if there was none left. */
static bool steal_indices(xgraph_pool *pool, const struct loop *wanted)
{
    lock(pool);
    struct loop **link = &pool->loops;
    while (wanted && *link && *link != wanted)
        link = &(*link)->older;
    struct loop *loop = *link;
    size_t first = 0, share = 0;
    if (loop) {
        first = loop->taken;
        share = MAX((loop->count - first) / (2 * (size_t)pool->threads), 1);
        loop->taken += share;
        if (loop->taken == loop->count)
            *link = loop->older;
    }
    pthread_mutex_unlock(&pool->lock);
    if (!loop)
        return false;
    for (size_t i = first; i < first + share; i++)
        loop->body(loop->argument, i);
    if (atomic_fetch_sub(&loop->unfinished, share) == share && !wanted)
        announce(pool);
    return true;
}

static bool steal_job(xgraph_pool *pool)
{
    if (pool->unfinished_jobs == 0)
        return false;
    lock(pool);
    struct job *job = pool->jobs;
    if (job)
        pool->jobs = job->next;
    if (!pool->jobs)
        pool->jobs_end = &pool->jobs;
    pthread_mutex_unlock(&pool->lock);
    if (!job)
        return false;
    job->run(job->argument);
    free(job);
    if (atomic_fetch_sub(&pool->unfinished_jobs, 1) == 1)
        announce(pool);
    return true;
}

static bool steal_job_inside_loop(xgraph_pool *pool)
{
    if (inside_stolen_job)
        return false;
    inside_stolen_job = true;
    bool stolen = steal_job(pool);
    inside_stolen_job = false;
    return stolen;
}

static void parallel_for(void *user, size_t count, void (*body)(void *argument, size_t index), void *argument)
{
    xgraph_pool *pool = user;
    if (!count)
        return;
    struct loop loop = {.body = body, .argument = argument, .count = count, .unfinished = count};
    lock(pool);
    loop.older = pool->loops;
    pool->loops = &loop;
    pthread_mutex_unlock(&pool->lock);
    announce(pool);
    while (steal_indices(pool, &loop))
        continue;
    do {
        unsigned seen = pool->news;
        if (!steal_job_inside_loop(pool) && loop.unfinished && !steal_indices(pool, NULL))
            await_news(pool, seen);
    } while (loop.unfinished);
} // NOLINT(clang-analyzer-core.StackAddressEscape): whoever takes the last index unlinks the loop

static void work_or_await(xgraph_pool *pool, unsigned seen)
{
    if (!steal_indices(pool, NULL) && !steal_job(pool))
        await_news(pool, seen);
}

static void *work(void *argument)
{
    xgraph_pool *pool = argument;
    for (unsigned seen = pool->news; !pool->stopping; seen = pool->news)
        work_or_await(pool, seen);
    return NULL;
}

static void finish_jobs(xgraph_pool *pool)
{
    for (unsigned seen = pool->news; pool->unfinished_jobs; seen = pool->news)
        work_or_await(pool, seen);
}

static int usable_processors(void)
{
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&allowed);
    return (int)MIN(MAX(count, 1), MAX_THREADS);
}

/* Workers take no signal from outside: those are the application's. */
static int start_workers(xgraph_pool *pool)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int error = 0;
    while (!error && pool->started < pool->threads - 1) {
        error = pthread_create(&pool->workers[pool->started], NULL, work, pool);
        pool->started += !error;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

xgraph_status pool_create(int threads, xgraph_pool **pool)
{
    REQUIRE_ARGUMENT(threads >= 0 && threads <= MAX_THREADS, "%d threads is outside 0 to %d", threads, MAX_THREADS);
    threads = threads ? threads : usable_processors();
    xgraph_pool *made = malloc(sizeof *made + threads * sizeof *made->workers);
    REQUIRE_MEMORY(made);
    *made = (xgraph_pool){.lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER, .threads = threads};
    made->jobs_end = &made->jobs;
    int error = start_workers(made);
    if (error) {
        pool_destroy(made);
        return FAIL(XGRAPH_OUT_OF_MEMORY, "cannot start %d threads: %s", threads, strerror(error));
    }
    *pool = made;
    return XGRAPH_OK;
}

void pool_destroy(xgraph_pool *pool)
{
    if (!pool)
        return;
    finish_jobs(pool);
    pool->stopping = true;
    announce(pool);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i], NULL);
    pthread_cond_destroy(&pool->woken);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

xgraph_threads pool_threads(xgraph_pool *pool)
{
    return pool ? (xgraph_threads){pool->threads, parallel_for, pool} : (xgraph_threads){0};
}

xgraph_status xgraph_pool_create(int threads, xgraph_pool **pool)
{
    REQUIRE_NOT_NULL(pool);
    return pool_create(threads, pool);
}

void xgraph_pool_destroy(xgraph_pool *pool)
{
    pool_destroy(pool);
}

xgraph_threads xgraph_pool_threads(xgraph_pool *pool)
{
    return pool_threads(pool);
}

xgraph_status xgraph_pool_submit(xgraph_pool *pool, void (*job)(void *argument), void *argument)
{
    REQUIRE_NOT_NULL(pool && job);
    struct job *queued = malloc(sizeof *queued);
    REQUIRE_MEMORY(queued);
    *queued = (struct job){.run = job, .argument = argument};
    pool->unfinished_jobs++;
    lock(pool);
    *pool->jobs_end = queued;
    pool->jobs_end = &queued->next;
    pthread_mutex_unlock(&pool->lock);
    announce(pool);
    return XGRAPH_OK;
}

void xgraph_pool_wait(xgraph_pool *pool)
{
    if (pool)
        finish_jobs(pool);
}
