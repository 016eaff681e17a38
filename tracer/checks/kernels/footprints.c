/* What a launch has really read and written, in place of what its kernel declares. */
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/kernels/watch.h"

#include <string.h>

enum { ANY_MARK = XS_WAS_READ | XS_WAS_WRITTEN };

/* The first granule from `first` on that has one of the marks, or has none of them; or `count`. */
static uint64_t find_granule(const uint32_t *words, unsigned marks, bool has_one, uint64_t first, uint64_t count)
{
    const uint32_t lowest = 0x55555555;
    while (first < count) {
        uint32_t word = words[first / XS_MARKS_PER_WORD] & lowest * marks;
        word = (word | word >> 1) & lowest;
        word = (has_one ? word : ~word & lowest) >> 2 * (first % XS_MARKS_PER_WORD);
        if (word)
            return smaller(first + __builtin_ctz(word) / 2, count);
        first += XS_MARKS_PER_WORD - first % XS_MARKS_PER_WORD;
    }
    return count;
}

bool watched_next_run(const struct watched *argument, unsigned marks, uint64_t from, struct run *run)
{
    uint64_t layout = argument->words[XS_LAYOUT], shift = layout & XS_GRANULE_MASK;
    uint64_t count = layout >> XS_MARKS_SHIFT ? argument->words[XS_BYTES] >> shift : 0;
    const uint32_t *words =
        (const uint32_t *)((const char *)argument->watch->results + (layout >> XS_MARKS_SHIFT) * XS_BLOCK_BYTES);
    uint64_t first = find_granule(words, marks, true, from >> shift, count);
    *run = (struct run){larger(first << shift, from), find_granule(words, marks, false, first, count) << shift};
    return first < count;
}

/* One side of a pair. With no argument, all is as declared. */
struct footprint {
    struct side *side;
    const struct watched *argument;
};

static bool next_run(const struct footprint *print, unsigned marks, uint64_t from, struct run *run)
{
    const struct touch *touch = &print->side->touch;
    if (!print->argument)
        return (marks == ANY_MARK || touch_mode(&print->side->origin, touch) >= ACCESS_MAY_WRITE) &&
               region_next_run(&touch->region, from, run);
    if (!watched_next_run(print->argument, marks, from - smaller(from, touch->object_begin), run))
        return false;
    *run = (struct run){run->begin + touch->object_begin, run->end + touch->object_begin};
    return true;
}

static bool writes_where_other_touches(const struct footprint *writer, const struct footprint *other,
                                       struct run *overlap)
{
    for (struct run written = {0}, touched = {0};;) {
        *overlap = (struct run){larger(written.begin, touched.begin), smaller(written.end, touched.end)};
        if (overlap->begin < overlap->end)
            return true;
        if (written.end <= touched.begin ? !next_run(writer, XS_WAS_WRITTEN, touched.begin, &written)
                                         : !next_run(other, ANY_MARK, written.begin, &touched))
            return false;
    }
}

/* Kernels that meet through atomics may mean to, so that stays a prediction. */
static void make_exact(const struct footprint *print, struct run overlap)
{
    struct touch *touch = &print->side->touch;
    struct run written;
    if (!print->argument || watch_parameter(print->argument->watch, touch->argument)->has_atomics)
        return;
    bool writes = next_run(print, XS_WAS_WRITTEN, overlap.begin, &written) && written.begin == overlap.begin;
    touch->mode = writes ? ACCESS_WRITES : ACCESS_READS;
    touch->extent = CERTAINTY_KNOWN;
    touch->region = region_linear(overlap.begin, overlap.end - overlap.begin);
}

static struct footprint footprint_of(struct side *side, const struct watch *watch)
{
    return (struct footprint){side, watch && watch_is_precise(watch) ? &watch->arguments[side->touch.argument] : NULL};
}

bool footprints_conflict(struct deferred *pair, const struct watch *earlier, const struct watch *later)
{
    struct footprint a = footprint_of(&pair->earlier, earlier), b = footprint_of(&pair->later, later);
    if (!a.argument && !b.argument)
        return true;
    if (!writes_where_other_touches(&a, &b, &pair->overlap) && !writes_where_other_touches(&b, &a, &pair->overlap))
        return false;
    make_exact(&a, pair->overlap);
    make_exact(&b, pair->overlap);
    return true;
}

/* A followed launch's writes count once it has ended. Until then it is on its storage's list, and nothing that it may
 * write is called unwritten. */
bool footprint_follow_writes(const struct access *access)
{
    struct storage *storage = access->storage;
    struct watched *argument = watched_of(access->command, &access->touch);
    struct run unwritten;
    if (!argument)
        return false;
    argument->object_begin = access->touch.object_begin;
    if (!runs_find_gap(&storage->written, (struct run){argument->object_begin, access->touch.region.end}, &unwritten))
        return true;
    if (storage->watched_count == MOST_WATCHED_WRITERS)
        return false;
    argument->storage = storage_hold(storage);
    ARRAY_EACH (run, storage->written)
        *ARRAY_NEXT(argument->written) = *run;
    list_append(&storage->watched, &argument->in_storage);
    storage->watched_count++;
    return true;
}

void footprints_held_back(struct watch *watch)
{
    for (uint32_t i = 0; i < watch->count; i++)
        watch->arguments[i].is_order_unsure = true; /* what is enqueued later may run first */
}

static bool may_write(const struct watched *argument)
{
    return watch_parameter(argument->watch, argument - argument->watch->arguments)->is_written;
}

bool footprint_will_tell(const struct access *access)
{
    if (watched_of(access->command, &access->touch))
        return true;
    LIST_EACH (const struct watched, argument, access->storage->watched, in_storage)
        if (may_write(argument))
            return true;
    return false;
}

static void report_unwritten(const struct watched *argument, struct run unwritten)
{
    const struct watch *watch = argument->watch;
    uint32_t index = argument - watch->arguments, site = watch_parameter(watch, index)->only_read;
    const char *name = twin_text(watch->reply, watch_parameter(watch, index)->name);
    struct finding *finding = watch_begin_finding(watch, KIND_UNINITIALIZED_READ, SEVERITY_WARNING, site, 0);
    if (!finding)
        return;
    finding_rule(
        finding, "unwritten",
        FACT("reader", name_printf("argument %u (%s) of kernel %s", index, name, watch->origin.signature->name).text));
    finding_add_bytes(finding, &(struct touch){.object = argument->object, .object_begin = argument->object_begin},
                      unwritten);
    watch_add_places(finding, watch, "accessed/in-kernel", site);
    finding_end(finding);
}

static void check_reads(const struct watched *argument)
{
    if (argument->is_order_unsure || !argument->storage->tracks_written)
        return;
    bool is_past = false;
    LIST_EACH (const struct watched, other, argument->storage->watched, in_storage) {
        is_past |= other == argument;
        if (other != argument && (!is_past || other->watch == argument->watch) && may_write(other))
            return;
    }
    for (struct run run = {0}, unwritten; watched_next_run(argument, XS_WAS_READ, run.end, &run);)
        if (runs_find_gap(&argument->written,
                          (struct run){argument->object_begin + run.begin, argument->object_begin + run.end},
                          &unwritten)) {
            report_unwritten(argument, unwritten);
            return;
        }
}

static void add_written(const struct watched *argument, struct run run)
{
    run = (struct run){argument->object_begin + run.begin, argument->object_begin + run.end};
    runs_add(&argument->storage->written, run);
    LIST_EACH (struct watched, other, argument->storage->watched, in_storage)
        runs_add(&other->written, run);
}

/* The padding of a struct or a float3 is never written, and is copied along. */
static void count_writes(const struct watched *argument, bool is_precise)
{
    uint64_t padding = (1ULL << watch_parameter(argument->watch, argument - argument->watch->arguments)->padded_to) - 1;
    struct run run = {0};
    for (unsigned count = 0; is_precise && watched_next_run(argument, XS_WAS_WRITTEN, run.end, &run); count++) {
        is_precise = count + argument->storage->written.count < MOST_WRITTEN_RUNS / 2;
        add_written(argument,
                    (struct run){run.begin, smaller((run.end + padding) & ~padding, argument->words[XS_BYTES])});
    }
    if (!is_precise && may_write(argument))
        add_written(argument, (struct run){0, argument->words[XS_BYTES]});
}

void footprints_end(struct watch *watch)
{
    struct watched *end = watch->arguments + watch->count;
    for (struct watched *argument = watch->arguments; argument < end; argument++)
        if (argument->storage && watch_is_precise(watch))
            check_reads(argument);
    for (struct watched *argument = watch->arguments; argument < end; argument++) {
        if (!argument->storage)
            continue;
        list_remove(&argument->storage->watched, &argument->in_storage);
        argument->storage->watched_count--;
        count_writes(argument, watch_is_precise(watch));
        ARRAY_FREE(argument->written);
        storage_drop(argument->storage);
        argument->storage = NULL;
    }
}
