/* A command may not read bytes that nothing can have written. A write counts from when it is enqueued, and a kernel
 * may have written all that it was given. */
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/describe.h"
#include "tracer/limits.h"

#include <string.h>

/* The index of the first written run that ends at or after `offset`. */
static uint32_t first_reaching(const run_list *runs, uint64_t offset)
{
    uint32_t low = 0, high = runs->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (runs->at[middle].end < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void runs_add(run_list *runs, struct run run)
{
    uint32_t first = first_reaching(runs, run.begin), last = first, count = runs->count;
    for (; last < count && runs->at[last].begin <= run.end; last++)
        run = (struct run){smaller(run.begin, runs->at[last].begin), larger(run.end, runs->at[last].end)};
    (void)ARRAY_NEXT(*runs);
    memmove(runs->at + first + 1, runs->at + last, (count - last) * sizeof run);
    runs->at[first] = run;
    runs->count = count + 1 - (last - first);
}

void note_written(const struct access *access)
{
    struct storage *storage = access->storage;
    const struct touch *touch = &access->touch;
    enum access_mode mode = touch_mode(&access->command->origin, touch);
    if (mode == ACCESS_READS || access->ends_mapping)
        return;
    for (struct run run = {0};
         storage->written.count < MOST_WRITTEN_RUNS && region_next_run(&touch->region, run.end, &run);)
        runs_add(&storage->written, touch_is_exact(touch) ? run : (struct run){touch->object_begin, run.end});
    if (storage->written.count < MOST_WRITTEN_RUNS)
        return;
    storage->tracks_written = false;
    note_unchecked(access->command->origin.place, NOWHERE,
                   "%s was written in over %d pieces, and is no longer checked for uninitialized reads",
                   memory_name(touch).text, MOST_WRITTEN_RUNS);
}

bool runs_find_gap(const run_list *runs, struct run run, struct run *unwritten)
{
    const struct run *next = runs->at + first_reaching(runs, run.begin + 1);
    const struct run *end = runs->at + runs->count;
    if (next != end && next->begin <= run.begin)
        run.begin = next++->end;
    *unwritten = (struct run){run.begin, next != end ? smaller(next->begin, run.end) : run.end};
    return unwritten->begin < run.end;
}

static void report(const struct access *access, struct run unwritten)
{
    const struct origin *origin = &access->command->origin;
    const struct touch *touch = &access->touch;
    struct finding *finding =
        finding_begin(KIND_UNINITIALIZED_READ, SEVERITY_WARNING, origin->api->name, origin->place, NOWHERE);
    if (!finding)
        return;
    finding_rule(finding, "unwritten", FACT("reader", accessor_name(origin, touch).text));
    finding_add_bytes(finding, touch, unwritten);
    finding_add_command(finding, "enqueued", origin);
    finding_add_creation(finding, object_recall(touch->object));
    finding_end(finding);
}

void check_written(const struct access *access)
{
    const struct touch *touch = &access->touch;
    if (touch_mode(&access->command->origin, touch) != ACCESS_READS || touch->extent == CERTAINTY_UNKNOWN)
        return;
    for (struct run run = {0}, unwritten; region_next_run(&touch->region, run.end, &run);) {
        if (!runs_find_gap(&access->storage->written, run, &unwritten))
            continue;
        /* A kernel may read only the part that was written. */
        if (touch_is_exact(touch) || (unwritten.begin == run.begin && unwritten.end == run.end))
            report(access, unwritten);
        return;
    }
}
