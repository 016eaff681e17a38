/* Where programs leave their objects to the end of the process, a leak is a place that goes on creating them while it
 * has no more use for the older ones. Time is counted in rounds, each of which ends with a launch or a wait. */
#include "tracer/checks/describe.h"
#include "tracer/checks/lifetime/checks.h"
#include "tracer/checks/lifetime/running_threads.h"
#include "tracer/limits.h"
#include "tracer/model/order/queue.h"
#include "tracer/options/libraries.h"
#include "tracer/os/array.h"
#include "tracer/os/module.h"

struct held {
    uint32_t created_in, used_in; /* the second counts from 1, and is 0 for never */
};

/* What one place still holds. */
struct stock {
    const struct site *site;
    int thread;
    uint32_t last_round;
    uint64_t bytes;
    ARRAY(struct held) objects;
};

struct search {
    const struct object *parent;
    struct map by_place;
};

static void gather(struct object *object, void *argument)
{
    struct search *search = argument;
    if (!object->type->api->keeps_until_exit || (search->parent && object->parent != search->parent))
        return;
    struct stock *stock = map_find(&search->by_place, (uintptr_t)object->site->first_of_place);
    if (!stock) {
        stock = arena_alloc(sizeof *stock);
        *stock = (struct stock){object->site, .thread = object->created_by};
        map_add(&search->by_place, (uintptr_t)object->site->first_of_place, stock);
    }
    stock->last_round = larger(stock->last_round, object->created_in_round);
    stock->bytes += object->bytes;
    *ARRAY_NEXT(stock->objects) = (struct held){object->created_in_round, LOAD(object->used_in_round)};
}

bool site_is_below(const struct site *site, unsigned traits)
{
    const struct stack *stack = site->stack->native;
    for (uint32_t i = 0; i < stack->depth; i++)
        if (library_is(module_frame_path(stack->frames[i]), traits))
            return true;
    return false;
}

/* An object that was never seen in use may be one that only pointers in memory lead to. */
static size_t leaking_rounds(struct stock *stock)
{
    struct map rounds = {0};
    ARRAY_EACH (held, stock->objects)
        if (held->used_in && held->used_in <= stock->last_round && !map_find(&rounds, held->created_in))
            map_add(&rounds, held->created_in, held);
    size_t count = rounds.count;
    map_clear(&rounds);
    bool is_collected = site_is_below(stock->site, LIBRARY_PLUMBING);
    return site_is_below(stock->site, LIBRARY_CACHES_HANDLES) || (is_collected && count < LEAKING_ROUNDS_WITH_COLLECTOR)
               ? 0
               : count;
}

/* One loop often deals the work out to a fixed number of queues, each with its own events and memory. */
static bool is_certain(const struct site *site, size_t rounds)
{
    return rounds >= (site->type->died == queue_died ? SURELY_LEAKED_QUEUES : SURELY_LEAKING_ROUNDS) &&
           !(LOAD(interpreter_has_started_threads) && site_is_below(site, LIBRARY_PLUMBING));
}

static void report(const struct stock *stock, enum severity severity)
{
    const struct site *site = stock->site;
    struct place place = place_of_stack(site->stack);
    struct finding *finding =
        finding_begin(KIND_HANDLE_LEAK, severity, site->type->api->name, place, place_of_address(site->first_of_place));
    if (!finding)
        return;
    finding_rule(finding, "keeps-leaking", FACT("count", stock->objects.count), FACT("bytes", stock->bytes),
                 FACT("type", site->type->name), FACT("creator", site->function),
                 FACT("destroyer", site->type->destroyer));
    finding_set_amount(finding, stock->objects.count, stock->bytes);
    finding_part(finding, "created", place, stock->thread);
    finding_end_quietly(finding);
}

void check_growth(const struct object *parent)
{
    struct search search = {.parent = parent};
    if (process.options.leaks == LEAKS_OFF)
        return;
    object_each_held(gather, &search);
    for (const struct site *site = site_newest(); site && search.by_place.count; site = site->older) {
        struct stock *stock = map_find(&search.by_place, (uintptr_t)site);
        if (!stock)
            continue;
        size_t rounds = leaking_rounds(stock);
        if (rounds >= LEAKING_ROUNDS)
            report(stock, is_certain(site, rounds) ? SEVERITY_ERROR : SEVERITY_WARNING);
        ARRAY_FREE(stock->objects);
        arena_free(stock, sizeof *stock);
    }
    map_clear(&search.by_place);
}
