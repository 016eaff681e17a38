#include "tracer/model/memory/host_span.h"

#include "tracer/deep/destination.h"
#include "tracer/log/finding.h"
#include "tracer/model/memory/storage.h"
#include "tracer/model/memory/watch.h"
#include "tracer/os/other_tools.h"

static FORK_RESET struct {
    struct lock lock;
    struct interval_set written, read;
} spans;

static struct interval_set *set_of(const struct host_span *span)
{
    return span->is_written ? &spans.written : &spans.read;
}

static struct host_span *next_in(const struct interval_set *set, struct run run, const struct host_span *previous)
{
    return LIST_ITEM(interval_next(set, run.begin, run.end, previous ? &previous->interval : NULL), struct host_span,
                     interval);
}

static void disturb(struct run run)
{
    destinations_give_up(run);
    for (struct host_span *span = NULL; (span = next_in(&spans.read, run, span));)
        STORE(span->is_disturbed, true);
}

void host_spans_disturb(struct run run)
{
    if (!watch_may_overlap(run.begin, run.end))
        return;
    lock_take(&spans.lock);
    disturb(run);
    lock_drop(&spans.lock);
}

void host_spans_each_source(struct run run, void (*visit)(struct host_span *))
{
    if (!watch_may_overlap(run.begin, run.end))
        return;
    lock_take(&spans.lock);
    for (struct host_span *span = NULL; (span = next_in(&spans.read, run, span));)
        if (!span->is_disturbed)
            visit(span);
    lock_drop(&spans.lock);
}

static struct host_span *insert(const struct host_span *wanted)
{
    struct host_span *span = arena_alloc(sizeof *span);
    struct run run = {wanted->region.begin, wanted->region.end};
    if (unlikely(other_tools.hide_frees) && wanted->is_plain && kind_is_enabled(KIND_FREE_IN_FLIGHT))
        note_unchecked(NOWHERE, NOWHERE,
                       "calls of free are not seen, so host memory that is freed too early goes unnoticed. %s",
                       other_tools.valgrind ? "Give Valgrind --soname-synonyms=somalloc=nouserintercepts"
                                            : "The allocator is linked into the program, or preloaded before xpusan");
    *span = *wanted;
    span->interval = (struct interval){.begin = run.begin, .end = run.end};
    span->origin.signature = NULL;
    lock_take(&spans.lock);
    if (span->is_written)
        disturb(run);
    else
        span->is_disturbed = next_in(&spans.written, run, NULL) != NULL;
    watch_insert(set_of(span), &span->interval);
    lock_drop(&spans.lock);
    return span;
}

struct host_span *host_span_add(const struct origin *origin, const char *parameter, const struct region *region,
                                bool is_written, bool is_plain)
{
    return insert(&(struct host_span){
        .region = *region, .origin = *origin, .parameter = parameter, .is_written = is_written, .is_plain = is_plain});
}

struct host_span *host_span_add_wrapped(struct storage *storage, const void *host, uint64_t bytes)
{
    return insert(&(struct host_span){
        .region = region_linear((uintptr_t)host, bytes), .wrapped_by = storage, .is_written = true, .is_plain = true});
}

void host_span_remove(struct host_span *span)
{
    lock_take(&spans.lock);
    watch_remove(set_of(span), &span->interval);
    lock_drop(&spans.lock);
    arena_free(span, sizeof *span);
}

enum span_company host_span_company(const struct host_span *own)
{
    struct run run = {own->region.begin, own->region.end};
    lock_take(&spans.lock);
    enum span_company company = next_in(&spans.read, run, NULL) ? SPAN_SHARED : SPAN_ALONE;
    for (struct host_span *span = NULL; company != SPAN_WRAPPED && (span = next_in(&spans.written, run, span));)
        if (span != own)
            company = span->wrapped_by ? SPAN_WRAPPED : SPAN_SHARED;
    lock_drop(&spans.lock);
    return company;
}

static struct host_span *find_plain(const struct interval_set *set, struct run run, bool wrapped)
{
    struct host_span *span = NULL;
    while ((span = next_in(set, run, span)) && !(span->is_plain && wrapped == (span->wrapped_by != NULL)))
        continue;
    return span;
}

bool host_span_claim(struct run run, struct host_span *copy)
{
    if (!watch_may_overlap(run.begin, run.end))
        return false;
    lock_take(&spans.lock);
    disturb(run);
    struct host_span *span = find_plain(&spans.written, run, false);
    if (!span)
        span = find_plain(&spans.read, run, false);
    if (!span && (span = find_plain(&spans.written, run, true))) {
        span->is_plain = false; /* its address may be reused while the buffer lives on */
        if (!storage_try_hold(span->wrapped_by))
            span = NULL;
    }
    if (span)
        *copy = *span;
    lock_drop(&spans.lock);
    return span != NULL;
}
