/* Keeps the locks in a topological order, so that an arc which agrees with it needs no search for a cycle.
 *
 * An arc that leads to a lower rank is mended from both ends: forwards from the wanted lock in rising order, and
 * backwards from the held one in falling order, until the two fronts have passed each other. What they have passed
 * then fits between them. That costs what has to move, however large the graph is. */
#include "tracer/model/threads/lock_arcs.h"

/* The ranks form a ring that begins at `lowest`, which has no members. Their labels rise along it, modulo 2^64. */
struct rank {
    struct rank *previous, *next;
    uint64_t label;
    uint32_t members;
};
static FORK_RESET struct rank lowest;

/* It leaves each vertex by the arcs of which that is the end `from`: HELD for the one that runs forwards. */
static FORK_RESET struct side {
    enum arc_end from;
    ARRAY(struct vertex *) front, passed; /* the first is a heap */
    uint64_t work;
} sides[2];

static FORK_RESET uint32_t search;
static FORK_RESET bool sides_met;

static bool is_lower(const struct vertex *a, const struct vertex *b)
{
    return a->rank->label - lowest.label < b->rank->label - lowest.label;
}

/* Where labels are crowded, it spreads out the first n that span more than n * n. That costs log n on average (Dietz
 * and Sleator's order maintenance). */
static struct rank *new_rank_after(struct rank *before)
{
    uint64_t count = 1, span;
    struct rank *rank = before->next;
    for (; (span = rank == before ? UINT64_MAX : rank->label - before->label) <= (count + 1) * (count + 1); count++)
        rank = rank->next;
    rank = arena_alloc(sizeof *rank);
    *rank = (struct rank){.previous = before, .next = before->next};
    before->next = rank->next->previous = rank;
    for (uint64_t i = 1; i <= count; i++, rank = rank->next)
        rank->label = before->label + i * (span / (count + 1));
    return before->next;
}

void rank_set(struct vertex *vertex, struct rank *rank)
{
    struct rank *old = vertex->rank;
    if ((vertex->rank = rank))
        rank->members++;
    if (old && !--old->members) {
        old->previous->next = old->next;
        old->next->previous = old->previous;
        arena_free(old, sizeof *old);
    }
}

static bool comes_first(const struct side *side, const struct vertex *a, const struct vertex *b)
{
    return side->from == HELD ? is_lower(a, b) : is_lower(b, a);
}

static void reach(struct side *side, struct vertex *vertex)
{
    if (vertex->seen_in[side->from] == search)
        return;
    vertex->seen_in[side->from] = search;
    sides_met |= vertex->seen_in[!side->from] == search;
    uint32_t at = side->front.count;
    *ARRAY_NEXT(side->front) = vertex;
    for (; at && comes_first(side, vertex, side->front.at[(at - 1) / 2]); at = (at - 1) / 2)
        side->front.at[at] = side->front.at[(at - 1) / 2];
    side->front.at[at] = vertex;
}

static uint64_t work_after_next(const struct side *side)
{
    return side->work + 1 + side->front.at[0]->arcs[side->from].count;
}

static void pass_next(struct side *side)
{
    side->work = work_after_next(side);
    struct vertex **heap = side->front.at, *vertex = heap[0], *last = heap[--side->front.count];
    uint32_t at = 0;
    for (uint32_t child = 1; child < side->front.count; at = child, child = 2 * child + 1) {
        child += child + 1 < side->front.count && comes_first(side, heap[child + 1], heap[child]);
        if (!comes_first(side, heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    *ARRAY_NEXT(side->passed) = vertex;
    ARRAY_EACH (arc, vertex->arcs[side->from])
        reach(side, (*arc)->ends[!side->from]);
}

/* The vertex that bounds the gap where this side's front is, or NULL if the gap is open there. */
static const struct vertex *bound(const struct side *side, const struct side *other)
{
    const struct vertex *next = side->front.count ? side->front.at[0] : NULL;
    const struct vertex *passed = other->passed.count ? other->passed.at[other->passed.count - 1] : NULL;
    return !next || (passed && comes_first(side, passed, next)) ? passed : next;
}

/* Equal ranks stay equal, as they may be a cycle's. Where the sides met there is a new one, and all become equal. */
static void place_between(const struct side *forwards, const struct side *backwards)
{
    const struct vertex *low = bound(backwards, forwards), *high = bound(forwards, backwards);
    struct rank *rank = low ? low->rank : &lowest, *former = NULL;
    bool merges = sides_met || (high && high->rank == rank);
    uint32_t before = backwards->passed.count, count = before + forwards->passed.count;
    for (uint32_t i = 0; i < count; i++) {
        struct vertex *vertex = i < before ? backwards->passed.at[before - 1 - i] : forwards->passed.at[i - before];
        if (!merges && vertex->rank != former)
            rank = new_rank_after(rank);
        former = vertex->rank;
        rank_set(vertex, rank);
    }
}

void ranks_admit(const struct arc *arc)
{
    if (unlikely(!lowest.next))
        lowest.previous = lowest.next = &lowest;
    for (enum arc_end end = HELD; end <= WANTED; end++)
        if (!arc->ends[end]->rank)
            rank_set(arc->ends[end], new_rank_after(end == HELD ? &lowest : lowest.previous));
    if (likely(!is_lower(arc->ends[WANTED], arc->ends[HELD])))
        return;
    search = lock_graph_new_search();
    sides_met = false;
    for (enum arc_end from = HELD; from <= WANTED; from++) {
        struct side *side = &sides[from];
        side->from = from;
        side->work = side->front.count = side->passed.count = 0;
        reach(side, arc->ends[!from]);
    }
    struct side *forwards = &sides[HELD], *backwards = &sides[WANTED];
    do
        pass_next(work_after_next(forwards) <= work_after_next(backwards) ? forwards : backwards);
    while (forwards->front.count && backwards->front.count && is_lower(forwards->front.at[0], backwards->front.at[0]));
    place_between(forwards, backwards);
}
