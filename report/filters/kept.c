#include "report/filters/kept.h"

#include "report/base/files.h"
#include "report/symbols/names.h"
#include "tracer/options/libraries.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *library_of(const struct frame *frame)
{
    const char *package = frame_package(frame), *title = known_library(frame->module)->title;
    return title ? intern(title) : package || !frame->module ? package : unversioned_name(frame->module);
}

const struct frame *caller_of_runtime(const struct backtrace *trace)
{
    const struct frame *own = own_frame(trace);
    foreach (frame, &trace->frames) {
        if (own && (frame == own || (frame->module && frame->module == own->module)))
            return NULL;
        if (!frame->plumbing && !library_is(frame->module, LIBRARY_RUNTIME))
            return frame;
    }
    return first_actor(trace);
}

static bool was_retained_by_user(const struct finding *leak)
{
    foreach (stack, &leak->stacks)
        if (strcmp(stack->role, "retained") == 0 && own_frame(stack->trace) && !calling_library(stack->trace))
            return true;
    return false;
}

const char *keeper_of(const struct finding *leak, bool is_memory, bool grows)
{
    if (!finding_owner(leak) || was_retained_by_user(leak))
        return NULL;
    const struct backtrace *trace = leak->stacks.items->trace;
    const struct frame *frame = is_memory ? caller_of_runtime(trace) : first_actor(trace);
    const char *keeper = frame ? library_of(frame) : NULL;
    return !grows || (is_memory && library_is(keeper, LIBRARY_CACHES_HANDLES)) ? keeper : NULL;
}

void fold_kept(struct report *report, struct finding *place)
{
    uint64_t identity = hash_text(hash_text(0, "kept"), place->keeper);
    struct finding *sum = table_get(&report->findings_by_identity, identity);
    if (!sum) {
        sum = *list_add(&report->findings) = allocate(sizeof *sum);
        *sum = (struct finding){
            .kind = KIND_HANDLE_LEAK,
            .severity = SEVERITY_WARNING,
            .api = place->api,
            .help = "nothing, if your code destroys all that it got from this library. For the library's authors, "
                    "--fail-on warning fails the run, and --json lists each place.",
            .stacks = {place->stacks.items, place->stacks.count > 0},
            .identity = identity,
            .fingerprint = format("%016" PRIx64, identity),
            .keeper = place->keeper,
            .visibility = SHOWN,
            .printed = true};
        table_put(&report->findings_by_identity, identity, sum);
    }
    place->visibility = FOLDED;
    sum->printed &= place->printed;
    *list_add(&sum->places) = place;
}

/* "2 cl_mem, 1 cl_context". */
static const char *counts_by_type(const struct finding *sum)
{
    const char *text = NULL;
    struct table listed = {0};
    foreach (place, &sum->places) {
        const char *type = (*place)->kept_type;
        if (table_count_up(&listed, (uintptr_t)type) > 1)
            continue;
        uint64_t count = 0;
        foreach (other, &sum->places)
            count += (*other)->kept_type == type ? (*other)->count : 0;
        text = format("%s%s%" PRIu64 " %s", text ? text : "", text ? ", " : "", count, type);
    }
    table_free(&listed);
    return text;
}

static void sum_up(struct finding *sum)
{
    struct table processes = {0};
    sum->count = sum->bytes = sum->origins.count = 0;
    foreach (place, &sum->places) {
        sum->count += (*place)->count;
        sum->bytes += (*place)->bytes;
        foreach (origin, &(*place)->origins)
            if (table_count_up(&processes, hash_number(hash_number(0, origin->pid), origin->rank)) == 1)
                *list_add(&sum->origins) = *origin;
    }
    table_free(&processes);
    sum->stated_count = sum->count;
    sum->message = format("%s kept %s until exit%s: %s", sum->keeper, counted(sum->count, "handle"),
                          sum->bytes ? format(" (%s)", counted(sum->bytes, "byte")) : "", counts_by_type(sum));
}

void sum_up_kept(struct report *report)
{
    foreach (finding, &report->findings) {
        uint64_t count = 0;
        foreach (place, &(*finding)->places)
            count += (*place)->count;
        if ((*finding)->places.count && (count != (*finding)->count || !(*finding)->message))
            sum_up(*finding);
    }
}
