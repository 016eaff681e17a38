/* Finds a cycle in the lock graph whose threads could all be waiting at once. */
#include "tracer/model/threads/lock_arcs.h"

enum { FIRST_BUDGET = 32 };

/* A breadth-first search for the rest of a cycle, among the locks of one rank. It leaves each vertex by the arcs of
 * which that is the end `from`, so it runs with the arcs or against them. */
struct path {
    struct arc *arc;
    uint32_t before, length; /* the first is the index of the path that this extends */
};
static FORK_RESET ARRAY(struct path) paths;
static FORK_RESET uint64_t steps_spent, steps_earned;

enum outcome { NO_CYCLE, FOUND, OVER_BUDGET, TOO_LONG };

bool arc_has_outer(const struct arc *arc, uintptr_t outer)
{
    for (unsigned i = 0; i < arc->outer_count; i++)
        if (arc->outer[i] == outer || arc->outer[i] == (outer & ~1ULL))
            return true;
    return false;
}

static bool keeps_out(uintptr_t outer, const struct arc *arc)
{
    uintptr_t rival = outer ^ 1; /* a writer keeps out readers and writers, and a reader only writers */
    uintptr_t held = (uintptr_t)arc->ends[HELD]->lock + arc->is_shared[HELD];
    return held == rival || held == (rival & ~1ULL) || arc_has_outer(arc, rival);
}

/* Whether a thread can be at `one` while another is at `other`, and has to wait if it wants that one's lock. */
static bool lets_be(const struct arc *one, const struct arc *other)
{
    for (unsigned i = 0; i < one->outer_count; i++)
        if (keeps_out(one->outer[i], other))
            return false;
    return one->ends[WANTED] != other->ends[HELD] || !one->is_shared[WANTED] || !other->is_shared[HELD];
}

static bool extend(uint32_t index, struct arc *arc)
{
    struct path longer = {arc, index, paths.at[index].length + 1};
    for (uint32_t left = longer.length; --left; index = paths.at[index].before)
        if (!lets_be(arc, paths.at[index].arc) || !lets_be(paths.at[index].arc, arc))
            return false;
    *ARRAY_NEXT(paths) = longer;
    return true;
}

/* Both of these start with the closing arc as the only path. What they find is the last one. */
static bool find_pair(const struct arc *closing)
{
    const struct vertex *held = closing->ends[WANTED], *wanted = closing->ends[HELD];
    struct map_search search = arcs_between(held, wanted);
    for (struct arc *back; (back = next_arc(&search, held, wanted));)
        if (extend(0, back))
            return true;
    return false;
}

static enum outcome search(const struct arc *closing, enum arc_end from, uint64_t budget)
{
    const struct vertex *goal = closing->ends[from];
    uint32_t number = closing->ends[!from]->seen_in[from] = lock_graph_new_search();
    uint64_t limit = steps_spent + budget;
    paths.count = 1;
    for (uint32_t index = 0; index < paths.count; index++) {
        if (paths.at[index].length == LONGEST_LOCK_CYCLE)
            return TOO_LONG;
        struct vertex *vertex = paths.at[index].arc->ends[!from];
        ARRAY_EACH (arc, vertex->arcs[from]) {
            if (++steps_spent > limit)
                return OVER_BUDGET;
            struct vertex *reached = (*arc)->ends[!from];
            if (reached->rank != goal->rank || reached->seen_in[from] == number || !extend(index, *arc))
                continue;
            if (reached == goal)
                return FOUND;
            reached->seen_in[from] = number;
        }
    }
    return NO_CYCLE;
}

static struct hold hold_at(const struct arc *arc, enum arc_end end)
{
    return (struct hold){arc->ends[end]->lock, arc->ends[end]->type, arc->places[end],
                         .is_shared = arc->is_shared[end]};
}

/* The closing arc comes first. */
static struct lock_cycle *last_path(enum arc_end from)
{
    struct lock_cycle *cycle = arena_alloc(sizeof *cycle);
    const struct path *path = &paths.at[paths.count - 1];
    cycle->length = path->length;
    for (unsigned distance = cycle->length; distance-- > 0; path = &paths.at[path->before]) {
        const struct arc *arc = path->arc;
        cycle->steps[from == HELD || !distance ? distance : cycle->length - distance] =
            (struct lock_step){hold_at(arc, HELD),
                               hold_at(arc, WANTED),
                               {arc->stamp, arc->thread},
                               arc->ends[HELD]->was_initialized,
                               arc->ends[HELD]->is_freeable};
    }
    return cycle;
}

/* It tries both directions in turn, so that it costs what the cheaper one does. */
struct lock_cycle *cycle_through(struct arc *closing, bool *gave_up)
{
    steps_earned += CYCLE_SEARCH_STEPS_PER_PAIR;
    if (likely(closing->ends[HELD]->rank != closing->ends[WANTED]->rank))
        return NULL;
    paths.count = 0;
    *ARRAY_NEXT(paths) = (struct path){closing, 0, 1};
    if (find_pair(closing))
        return last_path(HELD);
    for (uint64_t budget = FIRST_BUDGET; !*gave_up; budget *= 4) {
        for (enum arc_end from = HELD; from <= WANTED; from++) {
            enum outcome outcome = search(closing, from, budget);
            *gave_up = outcome == TOO_LONG;
            if (outcome != OVER_BUDGET)
                return outcome == FOUND ? last_path(from) : NULL;
        }
        *gave_up = steps_spent > CYCLE_SEARCH_STEPS + steps_earned;
    }
    return NULL;
}
