#include "tracer/model/order/clock.h"

#include "tracer/os/arena.h"

#include <string.h>

enum { TICKS = 1 << CLOCK_TICK_BITS, BRANCHES = 1 << CLOCK_BRANCH_BITS, SERIALS_AT_ONCE = 1 << 16 };
enum {
    MOST_STACKED = 8,
    LEAST_HEIGHT_FOR_STACKING = 2,
    STACKED_BYTES = offsetof(struct clock, under) + sizeof(void *)
};

static unsigned bits_under(unsigned height)
{
    return CLOCK_TICK_BITS + height * CLOCK_BRANCH_BITS;
}

/* Takes the branch's bits out of `id`. */
static unsigned branch_for(const struct clock *clock, uint64_t *id)
{
    unsigned bits = bits_under(clock->height - 1), index = *id >> bits;
    *id -= (uint64_t)index << bits;
    return index;
}

static struct clock *new_clock(unsigned height)
{
    static uint64_t serials_taken;
    static THREAD_LOCAL uint64_t next_serial;
    if (next_serial % SERIALS_AT_ONCE == 0)
        next_serial = ADD(serials_taken, SERIALS_AT_ONCE);
    struct clock *clock = arena_alloc(sizeof *clock);
    clock->references = 1;
    clock->height = height;
    clock->serial = next_serial++;
    return clock;
}

void clock_free(struct clock *clock)
{
    if (clock->stacked) {
        clock_drop(clock->under);
        arena_free(clock, STACKED_BYTES);
        return;
    }
    for (unsigned i = 0; clock->height && i < BRANCHES; i++)
        clock_drop(clock->branches[i]);
    arena_free(clock, sizeof *clock);
}

static bool is_spent(const struct clock *clock)
{
    return !clock || clock->marks & CLOCK_COMPLETED;
}

/* Takes a reference, and gives a clock with the same pending ticks that nobody else has, and that has room for `id`. */
static struct clock *made_writable(struct clock *old, uint64_t id)
{
    unsigned height = 0;
    while (id >> bits_under(height))
        height++;
    if (is_spent(old)) {
        clock_drop(old);
        return new_clock(height);
    }
    if (height <= old->height && old->references == 1) {
        old->marks = old->included_in = 0;
        return old;
    }
    struct clock *clock = new_clock(larger(height, old->height));
    if (height > old->height) {
        clock->branches[0] = old;
        return clock;
    }
    memcpy(clock->ticks, old->ticks, sizeof clock->ticks);
    for (unsigned i = 0; clock->height && i < BRANCHES; i++)
        clock_share(clock->branches[i]);
    old->included_in = clock->serial;
    old->references--;
    return clock;
}

static void add_to_tree(struct clock **tree, struct tick tick)
{
    uint64_t id = tick.chain->id;
    while ((*tree = made_writable(*tree, id))->height)
        tree = &(*tree)->branches[branch_for(*tree, &id)];
    (*tree)->ticks[id] = tick;
}

/* Gives a new reference to a tree with the same pending ticks. */
static struct clock *as_tree(struct clock *clock)
{
    if (!clock || !clock->stacked)
        return clock_share(clock);
    struct clock *tree = as_tree(clock->under);
    if (tick_is_pending(clock->top))
        add_to_tree(&tree, clock->top);
    return tree;
}

static void make_tree(struct clock **clock)
{
    struct clock *old = *clock;
    *clock = as_tree(old);
    clock_drop(old);
}

void clock_add(struct clock **clock, struct tick tick)
{
    struct clock *old = *clock;
    if (!tick_is_pending(tick) || clock_includes(old, tick))
        return;
    if (!is_spent(old) && old->references > 1 && old->height >= LEAST_HEIGHT_FOR_STACKING &&
        old->stacked < MOST_STACKED) {
        struct clock *stacked = *clock = arena_alloc(STACKED_BYTES);
        stacked->references = 1;
        stacked->height = old->height;
        stacked->stacked = old->stacked + 1;
        stacked->top = tick;
        stacked->under = old;
        return;
    }
    make_tree(clock);
    add_to_tree(clock, tick);
}

static bool have_same_contents(const struct clock *a, const struct clock *b)
{
    return a->height == b->height && !memcmp(a->ticks, b->ticks, sizeof a->ticks);
}

/* Gives a new reference. Wherever one of the two knows all, it is that one's branch, so that they stay shared. */
static struct clock *merged(struct clock *a, struct clock *b)
{
    if (!a || !b)
        return clock_share(a ? a : b);
    if (is_spent(b) || a == b || (!is_spent(a) && b->included_in == a->serial))
        return clock_share(a);
    if (is_spent(a) || a->included_in == b->serial)
        return clock_share(b);
    if (a->height < b->height)
        return merged(b, a);
    struct clock *both = new_clock(a->height);
    for (unsigned i = 0; !a->height && i < TICKS; i++)
        both->ticks[i] = a->ticks[i].position >= b->ticks[i].position ? a->ticks[i] : b->ticks[i];
    for (unsigned i = 0; a->height && i < BRANCHES; i++)
        both->branches[i] = merged(a->branches[i], a->height == b->height ? b->branches[i] : i == 0 ? b : NULL);
    struct clock *same = have_same_contents(both, a) ? a : have_same_contents(both, b) ? b : NULL;
    if (same) {
        clock_drop(both);
        both = clock_share(same);
    }
    if (a != both)
        a->included_in = both->serial;
    if (b != both)
        b->included_in = both->serial;
    return both;
}

void clock_add_all(struct clock **clock, struct clock *other)
{
    if (is_spent(other) || *clock == other)
        return;
    make_tree(clock);
    struct clock *old = *clock, *tree = as_tree(other);
    *clock = merged(old, tree);
    clock_drop(old);
    clock_drop(tree);
}

bool clock_includes(const struct clock *clock, struct tick tick)
{
    for (; clock && clock->stacked; clock = clock->under)
        if (clock->top.chain == tick.chain)
            return clock->top.position >= tick.position;
    uint64_t id = clock ? tick.chain->id : 0;
    for (; clock && !(id >> bits_under(clock->height)); clock = clock->branches[branch_for(clock, &id)])
        if (!clock->height)
            return clock->ticks[id].chain == tick.chain && clock->ticks[id].position >= tick.position;
    return false;
}

bool clock_visit(struct clock *clock, enum clock_mark mark, bool (*visit)(struct tick, void *), void *argument)
{
    if (is_spent(clock) || clock->marks & mark)
        return false;
    if (clock->stacked && ((tick_is_pending(clock->top) && visit(clock->top, argument)) ||
                           clock_visit(clock->under, mark, visit, argument)))
        return true;
    for (unsigned i = 0; !clock->height && i < TICKS; i++)
        if (tick_is_pending(clock->ticks[i]) && visit(clock->ticks[i], argument))
            return true;
    for (unsigned i = 0; clock->height && !clock->stacked && i < BRANCHES; i++)
        if (clock_visit(clock->branches[i], mark, visit, argument))
            return true;
    clock->marks |= mark;
    return false;
}
