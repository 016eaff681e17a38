/* A library to describe: plan.xpusan. It is built at -O2, so that it has tail calls. */
#ifndef PLAN_H
#define PLAN_H
#include <cstddef>
#ifdef __x86_64__
#include <immintrin.h>
#endif

struct plan;
struct latch {
    int word;
};
struct large {
    long words[100];
};
struct pair {
    double real;
    long whole;
};
using visitor = void (*)(plan *);

extern "C" {
plan *plan_create();
plan *plan_create_default();
plan *plan_create_cached();
plan *plan_conjure();
int plan_open(int fails, plan **opened);
int plan_open_quietly(int fails, plan **opened);
void plan_destroy(plan *it);
void plan_destroy_telling(plan *it, visitor tell);
void plan_discard(plan *it);
int plan_size(plan *it);
int plan_size_twice(plan *it);
void plan_step(plan *it);
void plan_run(plan *it, visitor visit);
void plan_run_on_workers(plan *it);
void plan_fill(plan *it, char *data, size_t claimed, size_t written);
void plan_set_info(plan *it, char *info);
void plan_touch_info(plan *it);
void plan_guarded(plan *it, visitor visit);
double plan_mix(double a, plan *it, float b, long c, long d, long e, long f, long g, long h, long i, plan *ninth,
                large by_value);
long double plan_sum(plan *it, int count, ...);
large plan_large(plan *it);
pair plan_pair(plan *it);
int plan_set_errno(plan *it);
#ifdef __x86_64__
__attribute__((target("avx"))) __m256d plan_double(plan *it, __m256d numbers);
#endif

plan *shared_new();
void shared_ref(plan *it);
void shared_unref(plan *it);
void shared_keep(plan *it);
void shared_drop_kept();

void latch_lock(latch *it);
bool latch_try_lock(latch *it);
void latch_unlock(latch *it);
}

namespace planning
{
class Engine
{
public:
    Engine();
    virtual ~Engine();
    virtual void run(void (*inside)(Engine &));

private:
    long runs = 0;
};
} // namespace planning

#endif
