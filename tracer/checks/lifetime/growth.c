/* A cache holds things that differ or are used again, a pool is filled early or at one go, and a ring gives back most of
 * what it takes. A pile that grows is none of these. Time is counted in rounds, each of which ends with a launch. */
#include "tracer/checks/lifetime/growth.h"

#include "tracer/checks/describe.h"
#include "tracer/checks/lifetime/checks.h"
#include "tracer/checks/lifetime/running_threads.h"
#include "tracer/model/objects/kernel.h"
#include "tracer/options/libraries.h"

#include <string.h>

struct piled {
    uint64_t likeness;            /* equal for handles of which any would do for another */
    uint32_t created_in, used_in; /* the second counts from 1, and is 0 for never */
};

struct alike {
    uint64_t count, rounds;
    uint32_t last_round;
};

/* Each of these may have its last event kept with it. */
static uint64_t queues_and_blocks;

/* A binding's context has outlived the interpreter, so other objects may have too: as after gc.freeze(). */
static bool has_unfinalized_objects;

static uint64_t likeness_of_code(const struct code *code, const void *otherwise)
{
    return code && code->digest ? code->digest(code) : (uintptr_t)otherwise;
}

static uint64_t likeness_of(const struct object *object)
{
    if (object->type->sort == SORT_CODE)
        return likeness_of_code(object->as_program, object);
    if (object->type->died != kernel_died)
        return object->bytes;
    const struct signature *signature = object->as_kernel ? object->as_kernel->signature : NULL;
    if (!signature)
        return (uintptr_t)object;
    return hash_bytes(likeness_of_code(signature->code, signature->code), signature->name, strlen(signature->name));
}

/* Where programs keep their objects until exit, uses are recorded, and they tell a cache better than likeness does. */
static bool knows_uses(const struct site *site)
{
    return site->type->api->keeps_until_exit;
}

void pile_add(struct pile *pile, const struct object *object)
{
    bool by_use = knows_uses(object->site);
    if (!pile->site)
        *pile = (struct pile){object->site, .thread = object->created_by};
    *ARRAY_NEXT(pile->handles) = (struct piled){by_use ? object->bytes : likeness_of(object), object->created_in_round,
                                                LOAD(object->used_in_round)};
    pile->bytes += object->bytes;
    pile->last_round = larger(pile->last_round, object->created_in_round);
    has_unfinalized_objects |=
        object->context == object && stack_passes_through(object->site->stack, LIBRARY_OBJECTS_OWN_HANDLES);
    if (!by_use)
        queues_and_blocks += object->type->sort == SORT_QUEUE || object->bytes;
}

/* The handles that are alike and came in the most rounds. One that was never seen in use may be one that only pointers in
 * memory lead to. */
static struct alike largest_alike(struct pile *pile, bool are_all_alike)
{
    const struct site *site = pile->site;
    bool each_is_a_round =
        !knows_uses(site) && (site->type->sort == SORT_COMMAND_EVENT || (pile->bytes && !LOAD(launches_so_far)));
    struct map by_likeness = {0}, rounds = {0};
    struct alike *alike, *largest = NULL;
    ARRAY_EACH (handle, pile->handles) {
        if (knows_uses(site) && (!handle->used_in || handle->used_in > pile->last_round))
            continue;
        uint64_t likeness = are_all_alike ? 0 : handle->likeness;
        if (!(alike = map_find(&by_likeness, likeness)))
            map_add(&by_likeness, likeness, alike = arena_alloc(sizeof *alike));
        uint64_t round = hash_word(likeness) + handle->created_in;
        bool is_new_round = !map_find(&rounds, round);
        if (is_new_round)
            map_add(&rounds, round, alike);
        alike->count++;
        alike->rounds += is_new_round || each_is_a_round;
        alike->last_round = larger(alike->last_round, handle->created_in);
        largest = !largest || alike->rounds > largest->rounds ? alike : largest;
    }
    struct alike found = largest ? *largest : (struct alike){0};
    MAP_EACH (alike, by_likeness)
        arena_free(alike, sizeof *alike);
    map_clear(&by_likeness);
    map_clear(&rounds);
    return found;
}

/* One loop often deals the work out to a fixed number of queues, each with its own events and memory. */
static bool is_beyond_doubt(const struct site *site, struct alike alike, uint64_t created)
{
    bool goes_on_late = alike.last_round >= LOAD(launches_so_far) / 2;
    if (knows_uses(site))
        return goes_on_late &&
               alike.rounds >= (site->type->died == queue_died ? SURELY_LEAKED_QUEUES : SURELY_LEAKING_ROUNDS);
    if (alike.count <= created / 2 && alike.rounds < LONGEST_RING)
        return false;
    if (site->type->sort == SORT_COMMAND_EVENT)
        return alike.count >= PILED_EVENTS + queues_and_blocks;
    return alike.rounds >= SURELY_LEAKING_ROUNDS && goes_on_late;
}

enum growth pile_growth(struct pile *pile, uint64_t created)
{
    const struct site *site = pile->site;
    if (knows_uses(site) && stack_passes_through(site->stack, LIBRARY_CACHES_HANDLES))
        return GROWTH_NONE;
    struct alike alike = largest_alike(pile, knows_uses(site));
    bool is_collected = stack_passes_through(site->stack, LIBRARY_PLUMBING);
    if (alike.count >= PILE_BEYOND_ANY_CACHE && !knows_uses(site))
        return GROWTH_CERTAIN;
    if ((knows_uses(site) || site->type->sort != SORT_COMMAND_EVENT) &&
        alike.rounds < (is_collected ? LEAKING_ROUNDS_WITH_COLLECTOR : LEAKING_ROUNDS))
        return GROWTH_NONE;
    bool may_be_held =
        is_collected && (LOAD(interpreter_has_started_threads) ||
                         (has_unfinalized_objects && stack_passes_through(site->stack, LIBRARY_OBJECTS_OWN_HANDLES)));
    if (knows_uses(site))
        alike = largest_alike(pile, false);
    return is_beyond_doubt(site, alike, created) && !may_be_held ? GROWTH_CERTAIN : GROWTH_LIKELY;
}

struct search {
    const struct object *parent;
    struct map piles; /* by place */
};

static void gather(struct object *object, void *argument)
{
    struct search *search = argument;
    if (!knows_uses(object->site) || (search->parent && object->parent != search->parent))
        return;
    struct pile *pile = map_find(&search->piles, (uintptr_t)object->site->first_of_place);
    if (!pile)
        map_add(&search->piles, (uintptr_t)object->site->first_of_place, pile = arena_alloc(sizeof *pile));
    pile_add(pile, object);
}

static void report(const struct pile *pile, enum severity severity)
{
    const struct site *site = pile->site;
    struct place place = place_of_stack(site->stack);
    struct finding *finding =
        finding_begin(KIND_HANDLE_LEAK, severity, site->type->api->name, place, place_of_address(site->first_of_place));
    if (!finding)
        return;
    finding_rule(finding, "keeps-leaking", FACT("count", pile->handles.count), FACT("bytes", pile->bytes),
                 FACT("type", site->type->name), FACT("creator", site->function),
                 FACT("destroyer", site->type->destroyer));
    finding_set_amount(finding, pile->handles.count, pile->bytes);
    finding_part(finding, "created", place, pile->thread);
    finding_end_quietly(finding);
}

void check_growth(const struct object *parent)
{
    struct search search = {.parent = parent};
    if (process.options.leaks == LEAKS_OFF)
        return;
    object_each_held(gather, &search);
    for (const struct site *site = site_newest(); site && search.piles.count; site = site->older) {
        struct pile *pile = map_find(&search.piles, (uintptr_t)site);
        if (!pile)
            continue;
        enum growth growth = pile_growth(pile, 0);
        if (growth != GROWTH_NONE)
            report(pile, growth == GROWTH_CERTAIN ? SEVERITY_ERROR : SEVERITY_WARNING);
        ARRAY_FREE(pile->handles);
        arena_free(pile, sizeof *pile);
    }
    map_clear(&search.piles);
}
