#include "tracer/model/memory/watch.h"

#include "tracer/os/compiler.h"

enum { GRANULE_BITS = 16, COUNTERS = 1 << 16 };

/* A forked child keeps the parent's counts, which costs it only some needless searches. */
unsigned watched_ranges;
static uint32_t counters[COUNTERS];

static uintptr_t granules_in(uintptr_t begin, uintptr_t end)
{
    return begin < end ? smaller(((end - 1) >> GRANULE_BITS) - (begin >> GRANULE_BITS) + 1, COUNTERS) : 0;
}

static uint32_t *counter(uintptr_t begin, uintptr_t index)
{
    return &counters[((begin >> GRANULE_BITS) + index) % COUNTERS];
}

static void count(const struct interval *interval, int change)
{
    ADD(watched_ranges, change);
    for (uintptr_t i = granules_in(interval->begin, interval->end); i-- > 0;)
        ADD(*counter(interval->begin, i), change);
}

void watch_insert(struct interval_set *set, struct interval *interval)
{
    count(interval, 1);
    interval_insert(set, interval);
}

void watch_remove(struct interval_set *set, struct interval *interval)
{
    interval_remove(set, interval);
    count(interval, -1);
}

bool watch_may_overlap(uintptr_t begin, uintptr_t end)
{
    for (uintptr_t i = granules_in(begin, end); i-- > 0;)
        if (LOAD(*counter(begin, i)))
            return true;
    return false;
}
