/* Keeps the locks in a topological order, so that an arc which agrees with it needs no search for a cycle.
 *
 * An arc that leads to a lower rank is mended from both ends: forwards from the wanted lock in rising order, and
 * backwards from the held one in falling order, until the two fronts have passed each other. What they have passed
 * then fits between them. That costs what has to move, however large the graph is. */
#include "tracer/model/threads/lock_arcs.h"

static const int64_t open_span = 1LL << 32;

/* It leaves each vertex by the arcs of which that is the end `from`: HELD for the one that runs forwards. */
static FORK_RESET struct side {
    enum arc_end from;
    ARRAY(struct vertex *) front, passed; /* the first is a heap */
    uint64_t work;
} sides[2];

static FORK_RESET uint32_t search;
static FORK_RESET bool sides_met;

static bool comes_first(const struct side *side, const struct vertex *a, const struct vertex *b)
{
    return side->from == HELD ? a->rank < b->rank : a->rank > b->rank;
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
    int64_t span = low && high ? high->rank - low->rank : open_span + (int64_t)(hash_word(search) % open_span);
    int64_t rank = low ? low->rank : high->rank - span, former = 0;
    uint32_t before = backwards->passed.count, count = before + forwards->passed.count;
    int64_t step = sides_met ? 0 : span / (count + 1);
    for (uint32_t i = 0; i < count; i++) {
        struct vertex *vertex = i < before ? backwards->passed.at[before - 1 - i] : forwards->passed.at[i - before];
        rank += !i || vertex->rank != former ? step : 0;
        former = vertex->rank;
        vertex->rank = rank;
    }
}

void ranks_admit(const struct arc *arc)
{
    if (likely(arc->ends[HELD]->rank <= arc->ends[WANTED]->rank))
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
    while (forwards->front.count && backwards->front.count &&
           forwards->front.at[0]->rank <= backwards->front.at[0]->rank);
    place_between(forwards, backwards);
}
