#include "plan.h"

#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <sched.h>

struct plan {
    long size, references;
    char *info;
    latch guard;
};

static plan *cached, *kept;

static plan *allocate()
{
    plan *it = static_cast<plan *>(malloc(sizeof *it));
    *it = {7, 1, nullptr, {0}};
    return it;
}

plan *plan_create()
{
    plan *it = allocate();
    plan_size(it);
    return it;
}

plan *plan_create_default()
{
    return plan_create();
}

plan *plan_create_cached()
{
    if (cached)
        cached->references++;
    return cached ? cached : cached = allocate();
}

plan *plan_conjure()
{
    return allocate();
}

int plan_open(int fails, plan **opened)
{
    *opened = fails ? reinterpret_cast<plan *>(&cached) : allocate();
    return fails;
}

int plan_open_quietly(int fails, plan **opened)
{
    if (!fails)
        *opened = allocate();
    return fails;
}

void plan_destroy(plan *it)
{
    if (it && plan_size(it) && !--it->references)
        free(it);
}

void plan_destroy_telling(plan *it, visitor tell)
{
    tell(it);
    plan_destroy(it);
}

void plan_discard(plan *it)
{
    plan_destroy(it);
    kept = nullptr;
}

int plan_size(plan *it)
{
    return it ? static_cast<int>(it->size) | 1 : 0;
}

int plan_size_twice(plan *it)
{
    return 2 * plan_size(it);
}

void plan_step(plan *it)
{
    it->size++;
}

void plan_run(plan *it, visitor visit)
{
    plan_step(it);
    if (visit)
        visit(it);
    plan_step(it);
}

void plan_run_on_workers(plan *it)
{
    pthread_t worker;
    pthread_create(
        &worker, nullptr, [](void *own) { return plan_step(static_cast<plan *>(own)), own; }, it);
    pthread_join(worker, nullptr);
}

void plan_fill(plan *, char *data, size_t, size_t written)
{
    if (written)
        memset(data, 1, written);
}

void plan_set_info(plan *it, char *info)
{
    it->info = info;
}

void plan_touch_info(plan *it)
{
    it->info[5]++;
}

void plan_guarded(plan *it, visitor visit)
{
    while (__atomic_exchange_n(&it->guard.word, 1, __ATOMIC_ACQUIRE))
        sched_yield();
    visit(it);
    __atomic_store_n(&it->guard.word, 0, __ATOMIC_RELEASE);
}

double plan_mix(double a, plan *, float b, long c, long d, long e, long f, long g, long h, long i, plan *,
                large by_value)
{
    return a + b + static_cast<double>(c + d + e + f + g + h + i + by_value.words[0] + by_value.words[99]);
}

long double plan_sum(plan *, int count, ...)
{
    long double sum = 0;
    va_list rest;
    va_start(rest, count);
    while (count--)
        sum += va_arg(rest, double);
    va_end(rest);
    return sum;
}

large plan_large(plan *it)
{
    large result = {};
    result.words[99] = it != nullptr;
    return result;
}

pair plan_pair(plan *)
{
    return {1.5, 9};
}

int plan_set_errno(plan *)
{
    int before = errno;
    errno = EDOM;
    return before;
}

#ifdef __x86_64__
__attribute__((target("avx"))) __m256d plan_double(plan *, __m256d numbers)
{
    return numbers + numbers;
}
#endif

plan *shared_new()
{
    return allocate();
}

void shared_ref(plan *it)
{
    it->references++;
}

void shared_unref(plan *it)
{
    if (!--it->references)
        free(it);
}

void shared_keep(plan *it)
{
    (kept = it)->references++;
}

void shared_drop_kept()
{
    shared_unref(kept);
    kept = nullptr;
}

void latch_lock(latch *it)
{
    while (!latch_try_lock(it))
        sched_yield();
}

bool latch_try_lock(latch *it)
{
    return !__atomic_exchange_n(&it->word, 1, __ATOMIC_ACQUIRE);
}

void latch_unlock(latch *it)
{
    __atomic_store_n(&it->word, 0, __ATOMIC_RELEASE);
}

planning::Engine::Engine() = default;
planning::Engine::~Engine() = default;

void planning::Engine::run(void (*inside)(Engine &))
{
    inside(*this);
    runs++;
}
