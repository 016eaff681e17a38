/* Shares a step's tasks out. Each worker starts with a range of its own, so that neighbouring tasks share a cache,
 * and takes from the ends of the others' once that is used up. It needs nothing of the pool but parallel_for. */
#include "runtime/cpu/steps.h"

enum { END_SHIFT = 32 };

struct sharing {
    task_body *body;
    void *job;
    int workers;
    struct {
        _Alignas(MEMORY_ALIGNMENT) _Atomic uint64_t bounds; /* the next task, and the end above END_SHIFT */
    } ranges[MAX_WORKERS];
};

/* Negative if the range is empty. */
static int64_t take(_Atomic uint64_t *range, bool from_the_end)
{
    uint64_t bounds = atomic_load_explicit(range, memory_order_relaxed);
    while ((uint32_t)bounds < bounds >> END_SHIFT) {
        uint64_t rest = from_the_end ? bounds - (1ULL << END_SHIFT) : bounds + 1;
        if (atomic_compare_exchange_weak_explicit(range, &bounds, rest, memory_order_relaxed, memory_order_relaxed))
            return from_the_end ? (int64_t)(rest >> END_SHIFT) : (uint32_t)bounds;
    }
    return -1;
}

static void work(void *argument, size_t worker)
{
    struct sharing *sharing = argument;
    for (int i = 0; i < sharing->workers; i++) {
        _Atomic uint64_t *range = &sharing->ranges[(worker + i) % sharing->workers].bounds;
        for (int64_t task; (task = take(range, i > 0)) >= 0;)
            sharing->body(sharing->job, task, (int)worker);
    }
}

void run_tasks(const struct run *run, int64_t tasks, task_body *body, void *job)
{
    struct sharing sharing;
    sharing.body = body;
    sharing.job = job;
    sharing.workers = (int)MIN(run->workers, tasks);
    for (int i = 0; i < sharing.workers; i++) {
        uint64_t first = part_start(tasks, sharing.workers, i), end = part_start(tasks, sharing.workers, i + 1);
        atomic_init(&sharing.ranges[i].bounds, end << END_SHIFT | first);
    }
    if (run->threads && tasks > 1)
        run->threads->parallel_for(run->threads->user, sharing.workers, work, &sharing);
    else
        work(&sharing, 0);
}

struct ranges {
    const struct run *run;
    range_body *body;
    void *job;
    int64_t items, tasks;
};

static void run_range(void *job, int64_t task, int worker)
{
    (void)worker;
    const struct ranges *ranges = job;
    ranges->body(ranges->run, ranges->job, part_start(ranges->items, ranges->tasks, task),
                 part_start(ranges->items, ranges->tasks, task + 1));
}

void run_ranges(const struct run *run, int64_t items, int64_t cost, range_body *body, void *job)
{
    struct ranges ranges = {run, body, job, items, divide_up(items, divide_up(ELEMENTS_PER_TASK, MAX(cost, 1)))};
    run_tasks(run, ranges.tasks, run_range, &ranges);
}
