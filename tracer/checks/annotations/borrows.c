/* Each borrow has a copy of its own and is compared only when it is named again, so one that an exception has left
 * behind is never held against whatever takes the memory's place. */
#include "tracer/checks/annotations/borrows.h"

#include "tracer/checks/describe.h"
#include "tracer/limits.h"
#include "tracer/os/map.h"
#include "tracer/os/system.h"

#include <string.h>

enum { SHOWN_RUNS = 4, SHOWN_BYTES = 8 };

struct borrow {
    struct borrow *older; /* of the same address */
    const unsigned char *memory;
    unsigned char *copy; /* NULL if it is not checked */
    size_t bytes;
    struct place place;
    int thread;
    struct watchpoints *watchpoints;
    const char *why_no_watchpoints;
    char what[ANNOTATION_NAME_BYTES];
};

struct change {
    struct borrow borrow;
    size_t bytes;
    struct stack *writer;
    int writer_thread;
    unsigned run_count;
    struct changed_run {
        size_t first, last;
        struct name before, after;
    } runs[SHOWN_RUNS];
};

static FORK_RESET struct shared_map newest_borrows; /* by address */
static struct writer_finder finder;                 /* all NULL without --deep */

void borrows_find_writers_with(struct writer_finder with)
{
    finder = with;
}

static struct name in_hexadecimal(const unsigned char *bytes, size_t count)
{
    struct name text = {""};
    for (size_t i = 0; i < count && i < SHOWN_BYTES; i++)
        text = name_printf("%s %02x", text.text, bytes[i]);
    return count > SHOWN_BYTES ? name_printf("%s ...", text.text) : text;
}

static void list_runs(const struct borrow *borrow, struct change *change)
{
    for (size_t begin = 0, end; begin < borrow->bytes; begin = end + 1) {
        for (end = begin; end < borrow->bytes && borrow->copy[end] != borrow->memory[end];)
            end++;
        change->bytes += end - begin;
        if (end > begin && change->run_count++ < SHOWN_RUNS)
            change->runs[change->run_count - 1] =
                (struct changed_run){begin, end - 1, in_hexadecimal(borrow->copy + begin, end - begin),
                                     in_hexadecimal(borrow->memory + begin, end - begin)};
    }
}

/* The nested borrows of an address share their watchpoints. */
static struct watchpoints *watchpoints_among(const struct borrow *borrow)
{
    while (borrow && !borrow->watchpoints)
        borrow = borrow->older;
    return borrow ? borrow->watchpoints : NULL;
}

/* Takes the first `bytes` as they are now for every borrow of the address. */
static void accept(struct borrow *newest, size_t bytes)
{
    for (struct borrow *borrow = newest; borrow; borrow = borrow->older) {
        if (borrow->copy)
            memcpy(borrow->copy, borrow->memory, smaller(bytes, borrow->bytes));
        if (borrow->watchpoints)
            finder.clear(borrow->watchpoints);
    }
}

static bool find_change(struct call *call, struct borrow *newest, struct borrow *borrow, struct change *change)
{
    if (!borrow->copy)
        return false;
    if (!system_can_read(borrow->memory, borrow->bytes)) {
        note_unchecked(call_place(call), borrow->place,
                       "%s: %s is borrowed but no longer readable, so it was not compared", call->function,
                       borrow->what);
        return false;
    }
    if (likely(memcmp(borrow->copy, borrow->memory, borrow->bytes) == 0))
        return false;
    *change = (struct change){.borrow = *borrow};
    list_runs(borrow, change);
    struct watchpoints *watchpoints = watchpoints_among(newest);
    if (watchpoints) {
        change->writer = finder.writer(watchpoints, borrow->copy, borrow->bytes, &change->writer_thread);
        change->borrow.why_no_watchpoints =
            "the hardware watches only its first and last 16 bytes, on the threads that were "
            "running when it was borrowed, and not in system calls";
    }
    accept(newest, borrow->bytes);
    return change->bytes != 0;
}

static void report(struct call *call, const struct change *change, bool by_this_call)
{
    const struct borrow *borrow = &change->borrow;
    struct place first = change->writer ? place_of_stack(change->writer) : call_place(call);
    struct finding *finding =
        finding_begin(KIND_EXTERNAL_MUTATION, SEVERITY_ERROR, call->api->name, first, borrow->place);
    if (!finding)
        return;
    finding_rule(finding, "borrow-changed", FACT("function", call->function), FACT("what", borrow->what),
                 FACT("bytes", borrow->bytes), FACT("changed", change->bytes), FACT("by_this_call", by_this_call),
                 FACT("deep", process.options.deep),
                 FACT("more_runs", change->run_count - smaller(change->run_count, SHOWN_RUNS)));
    for (const struct changed_run *run = change->runs; run < change->runs + smaller(change->run_count, SHOWN_RUNS);
         run++)
        finding_item(finding, "run", FACT("first", run->first), FACT("last", run->last > run->first ? run->last : 0),
                     FACT("before", run->before.text), FACT("after", run->after.text));
    if (change->writer)
        finding_part(finding, "written", first, change->writer_thread);
    finding_part(finding, "noticed", call_place(call), call->thread->number);
    finding_part(finding, "borrowed", borrow->place, borrow->thread);
    if (!change->writer && process.options.deep)
        finding_part(finding, "written/unseen-writer", NOWHERE, RECORD_NO_THREAD,
                     FACT("reason", borrow->why_no_watchpoints));
    finding_end(finding);
}

static void set_watchpoints(struct borrow *borrow)
{
    static FORK_RESET struct shared_map counts; /* by place */
    struct borrow *newest = shared_map_lock(&newest_borrows, (uintptr_t)borrow->memory);
    bool has_some = watchpoints_among(newest);
    shared_map_unlock(&newest_borrows, (uintptr_t)borrow->memory, newest);
    if (has_some)
        return;
    uintptr_t count = (uintptr_t)shared_map_lock(&counts, borrow->place.bits) + 1;
    shared_map_unlock(&counts, borrow->place.bits, (void *)count);
    borrow->why_no_watchpoints = "only the first 100 borrows of one place are watched";
    if (count <= WATCHPOINTS_FOR_A_PLACE)
        borrow->watchpoints = finder.set(borrow->memory, borrow->bytes, &borrow->why_no_watchpoints);
}

void borrow_begin(struct call *call, const void *memory, size_t bytes, const char *what)
{
    if (!memory)
        return;
    struct borrow *borrow = arena_alloc(sizeof *borrow);
    *borrow =
        (struct borrow){.memory = memory, .bytes = bytes, .place = call_place(call), .thread = call->thread->number};
    memcpy(borrow->what, what, strnlen(what, ANNOTATION_NAME_BYTES - 1));
    if (bytes && kind_is_enabled(KIND_EXTERNAL_MUTATION)) {
        bool readable = system_can_read(memory, bytes);
        if (readable && (borrow->copy = arena_try_alloc(bytes)))
            memcpy(borrow->copy, memory, bytes);
        else
            note_unchecked(borrow->place, NOWHERE, "%s: %s is not checked: %s", call->function, borrow->what,
                           readable ? "there is no memory for a copy of it" : "it cannot be read to its end");
    }
    if (finder.set && borrow->copy)
        set_watchpoints(borrow);
    borrow->older = shared_map_lock(&newest_borrows, (uintptr_t)memory);
    shared_map_unlock(&newest_borrows, (uintptr_t)memory, borrow);
}

/* The thread's own newest, or else the newest of all. */
static struct borrow **find(struct borrow **newest, int thread)
{
    for (struct borrow **link = newest; *link; link = &(*link)->older)
        if ((*link)->thread == thread)
            return link;
    return newest;
}

/* Returns whether the memory was borrowed. */
static bool check(struct call *call, const void *memory, bool by_this_call, bool ends)
{
    struct change change;
    struct borrow *newest = shared_map_lock(&newest_borrows, (uintptr_t)memory);
    struct borrow **link = find(&newest, call->thread->number), *borrow = *link;
    bool changed = borrow && find_change(call, newest, borrow, &change);
    if (borrow && ends)
        *link = borrow->older;
    shared_map_unlock(&newest_borrows, (uintptr_t)memory, newest);
    if (changed)
        report(call, &change, by_this_call);
    if (borrow && ends) {
        if (borrow->watchpoints)
            finder.remove(borrow->watchpoints);
        if (borrow->copy)
            arena_free(borrow->copy, borrow->bytes);
        arena_free(borrow, sizeof *borrow);
    }
    return borrow != NULL;
}

void borrow_end(struct call *call, const void *memory)
{
    if (memory && !check(call, memory, false, true) && process.generation == 1)
        note_unchecked(call_place(call), NOWHERE, "%s: no borrow starts at this address, so the call was ignored",
                       call->function);
}

void borrow_check(struct call *call, const void *memory, bool by_this_call)
{
    if (memory)
        check(call, memory, by_this_call, false);
}

void borrow_end_with_call(struct call *call, const void *memory)
{
    check(call, memory, true, true);
}

void borrow_accept_change(const void *memory)
{
    struct borrow *newest = shared_map_lock(&newest_borrows, (uintptr_t)memory);
    if (newest && system_can_read(memory, newest->bytes))
        accept(newest, newest->bytes);
    shared_map_unlock(&newest_borrows, (uintptr_t)memory, newest);
}
