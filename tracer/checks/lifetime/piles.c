/* A cache holds things that differ, a pool is filled early or at one go, and a ring gives back most of what it takes.
 * A pile that grows is none of these. */
#include "tracer/checks/lifetime/piles.h"

#include "tracer/checks/lifetime/checks.h"
#include "tracer/checks/lifetime/running_threads.h"
#include "tracer/model/objects/kernel.h"
#include "tracer/options/libraries.h"

#include <string.h>

/* Handles of which any would do for another. */
struct alike {
    uint64_t count, rounds;
    uint32_t last_round;
};

/* Each of these may have its last event kept with it. */
static uint64_t queues_and_blocks;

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

void pile_add(struct pile *pile, const struct object *object)
{
    uint64_t likeness = likeness_of(object), round = hash_word(likeness) + object->created_in_round;
    struct alike *alike = map_find(&pile->by_likeness, likeness);
    if (!alike)
        map_add(&pile->by_likeness, likeness, alike = arena_alloc(sizeof *alike));
    alike->count++;
    alike->last_round = larger(alike->last_round, object->created_in_round);
    bool is_a_round_itself = object->type->sort == SORT_COMMAND_EVENT || (object->bytes && !LOAD(launches_so_far));
    if (is_a_round_itself || !map_find(&pile->rounds, round)) {
        alike->rounds++;
        if (!is_a_round_itself)
            map_add(&pile->rounds, round, alike);
    }
    if (!pile->largest || alike->rounds > pile->largest->rounds)
        pile->largest = alike;
    queues_and_blocks += object->type->sort == SORT_QUEUE || object->bytes;
}

bool pile_grows(const struct pile *pile, const struct site *site, uint64_t created)
{
    const struct alike *alike = pile->largest;
    if (alike->count >= PILE_BEYOND_ANY_CACHE)
        return true;
    if (LOAD(interpreter_has_started_threads) && site_is_below(site, LIBRARY_PLUMBING))
        return false;
    if (alike->count <= created / 2 && alike->rounds < LONGEST_RING)
        return false;
    if (site->type->sort == SORT_COMMAND_EVENT)
        return alike->count >= PILED_EVENTS + queues_and_blocks;
    uint64_t needed = site_is_below(site, LIBRARY_PLUMBING) ? LEAKING_ROUNDS_WITH_COLLECTOR : PILED_ROUNDS;
    return alike->rounds >= needed && alike->last_round >= LOAD(launches_so_far) / 2;
}
