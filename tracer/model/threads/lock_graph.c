#include "tracer/model/threads/lock_graph.h"

#include "tracer/log/finding.h"

enum { MOST_VERTICES = 1 << 16, MOST_ARCS = 1 << 17, BUCKETS = 1 << 17, MOST_GATES = 6, MOST_VARIANTS = 4 };

/* Searches live on a credit of steps, which keeps their cost in proportion to the number of arcs. */
enum { FIRST_CREDIT = 1 << 24, CREDIT_PER_ARC = 256, FIRST_BUDGET = 32 };

enum end { HELD, WANTED };

struct vertex {
    struct vertex *next; /* in its bucket */
    const void *lock;
    const struct lock_type *type;
    uint64_t life;
    struct list arcs[2]; /* by the end that this is */
    struct link by_use;

    uint64_t visited_in;
    struct arc *reached_by;
    struct vertex *next_to_search;
};

/* Two locks have several arcs if they were nested in ways of which neither is the more dangerous. */
struct arc {
    struct arc *next; /* in its bucket */
    struct vertex *ends[2];
    struct link links[2];
    struct place places[2];
    bool is_shared[2];
    uint8_t gate_count;
    int thread;
    uint64_t gates[MOST_GATES]; /* the other locks that were held: identity + is_shared */
};

_Alignas(CACHE_LINE_BYTES) uint64_t known_chains[CHAIN_SETS][CHAIN_WAYS];

static FORK_RESET struct {
    struct lock lock;
    struct vertex **vertices;
    struct arc **arcs;
    struct list by_use;
    uint32_t vertex_count, arc_count;
    uint64_t searches, arcs_ever, steps_spent;
} graph;

void chain_remember(uint64_t chain)
{
    uint64_t *ways = known_chains[chain % CHAIN_SETS];
    unsigned way = 0;
    while (way < CHAIN_WAYS && LOAD(ways[way]))
        way++;
    STORE(ways[way < CHAIN_WAYS ? way : (chain >> 32) % CHAIN_WAYS], chain);
}

static struct vertex **vertex_bucket(const void *lock)
{
    return &graph.vertices[hash_word((uintptr_t)lock) % BUCKETS];
}

static struct arc **arc_bucket(struct vertex *const ends[2])
{
    return &graph.arcs[hash_word(hash_word((uintptr_t)ends[HELD]) + (uintptr_t)ends[WANTED]) % BUCKETS];
}

static struct arc *arc_of(struct link *link, enum end end)
{
    return link ? CONTAINER_OF(link - end, struct arc, links) : NULL;
}

static bool joins(const struct arc *arc, struct vertex *const ends[2])
{
    return arc->ends[HELD] == ends[HELD] && arc->ends[WANTED] == ends[WANTED];
}

static void remove_arc(struct arc *arc)
{
    struct arc **slot = arc_bucket(arc->ends);
    while (*slot != arc)
        slot = &(*slot)->next;
    *slot = arc->next;
    for (enum end end = HELD; end <= WANTED; end++)
        list_remove(&arc->ends[end]->arcs[end], &arc->links[end]);
    graph.arc_count--;
    arena_free(arc, sizeof *arc);
}

static void remove_vertex(struct vertex *vertex)
{
    for (enum end end = HELD; end <= WANTED; end++)
        while (vertex->arcs[end].first)
            remove_arc(arc_of(vertex->arcs[end].first, end));
    struct vertex **slot = vertex_bucket(vertex->lock);
    while (*slot != vertex)
        slot = &(*slot)->next;
    *slot = vertex->next;
    list_remove(&graph.by_use, &vertex->by_use);
    graph.vertex_count--;
    arena_free(vertex, sizeof *vertex);
}

static struct vertex *find_vertex(const void *lock)
{
    struct vertex *vertex = *vertex_bucket(lock);
    while (vertex && vertex->lock != lock)
        vertex = vertex->next;
    return vertex;
}

static struct vertex *vertex_for(const struct hold *hold)
{
    struct vertex *vertex = find_vertex(hold->lock);
    if (vertex && vertex->life == hold->life) {
        list_remove(&graph.by_use, &vertex->by_use);
    } else {
        if (vertex)
            remove_vertex(vertex);
        struct vertex **bucket = vertex_bucket(hold->lock);
        vertex = arena_alloc(sizeof *vertex);
        *vertex = (struct vertex){.next = *bucket, .lock = hold->lock, .type = hold->type, .life = hold->life};
        STORE(*bucket, vertex);
        graph.vertex_count++;
    }
    list_append(&graph.by_use, &vertex->by_use);
    return vertex;
}

/* Returns whether anything had to go. */
static bool make_room(void)
{
    if (!graph.vertices) {
        graph.arcs = arena_alloc(BUCKETS * sizeof *graph.arcs);
        STORE(graph.vertices, arena_alloc(BUCKETS * sizeof *graph.vertices));
    }
    bool was_full = false;
    for (; graph.vertex_count >= MOST_VERTICES || graph.arc_count >= MOST_ARCS; was_full = true)
        remove_vertex(LIST_ITEM(graph.by_use.first, struct vertex, by_use));
    return was_full;
}

static struct hold hold_at(const struct arc *arc, enum end end)
{
    const struct vertex *vertex = arc->ends[end];
    return (struct hold){vertex->lock, vertex->life, vertex->type, arc->places[end], arc->is_shared[end], 0, 0};
}

/* Whether the arc's thread holds this gate at least as firmly. */
static bool has_gate(const struct arc *arc, uint64_t gate)
{
    for (unsigned i = 0; i < arc->gate_count; i++)
        if (arc->gates[i] == gate || arc->gates[i] == (gate & ~1ULL))
            return true;
    return false;
}

/* Whether every cycle through `fresh` would also be one through `known`. */
static bool covers(const struct arc *known, const struct arc *fresh)
{
    for (unsigned i = 0; i < known->gate_count; i++)
        if (!has_gate(fresh, known->gates[i]))
            return false;
    return known->is_shared[HELD] <= fresh->is_shared[HELD] && known->is_shared[WANTED] <= fresh->is_shared[WANTED];
}

static void keep_common_gates(struct arc *arc, const struct arc *other)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < arc->gate_count; i++)
        if (has_gate(other, arc->gates[i]))
            arc->gates[kept++] = arc->gates[i];
    arc->gate_count = kept;
}

/* Returns NULL if it is no news. */
static struct arc *insert(struct arc *fresh)
{
    struct arc **bucket = arc_bucket(fresh->ends), *alike = NULL;
    unsigned variants = 0;
    for (struct arc *known = *bucket; known; known = known->next) {
        if (!joins(known, fresh->ends))
            continue;
        if (covers(known, fresh))
            return NULL;
        if (known->is_shared[HELD] == fresh->is_shared[HELD] && known->is_shared[WANTED] == fresh->is_shared[WANTED])
            alike = variants++ ? alike : known;
    }
    if (alike && variants >= MOST_VARIANTS) {
        keep_common_gates(fresh, alike);
        remove_arc(alike);
    }
    struct arc *arc = arena_alloc(sizeof *arc);
    *arc = *fresh;
    arc->next = *bucket;
    for (enum end end = HELD; end <= WANTED; end++)
        list_append(&arc->ends[end]->arcs[end], &arc->links[end]);
    graph.arc_count++;
    graph.arcs_ever++;
    return *bucket = arc;
}

static bool gate_keeps_out(uint64_t gate, const struct arc *arc)
{
    struct hold held = hold_at(arc, HELD);
    uint64_t own = lock_identity(&held) + held.is_shared, rival = gate ^ 1;
    /* has_gate of a shared hold also finds an exclusive one. */
    return gate & 1 ? own == rival || has_gate(arc, rival) : (own & ~1ULL) == gate || has_gate(arc, rival);
}

/* Whether two threads can be at these two arcs at once, and one that wants the other's lock then has to wait. */
static bool go_together(const struct arc *a, const struct arc *b)
{
    for (unsigned turn = 0; turn < 2; turn++) {
        const struct arc *one = turn ? a : b, *other = turn ? b : a;
        if (one->ends[WANTED] == other->ends[HELD] && one->is_shared[WANTED] && other->is_shared[HELD])
            return false;
        for (unsigned i = 0; i < one->gate_count; i++)
            if (gate_keeps_out(one->gates[i], other))
                return false;
    }
    return true;
}

/* A breadth-first search for the rest of a cycle through `closing`. It leaves each vertex by the arcs of which that is
 * the end `from`, so it runs with the arcs or against them. */
struct search {
    struct arc *closing;
    enum end from;
    uint64_t budget;
    struct arc *last; /* of the path that it found */
};

static struct arc *arc_before(const struct search *search, const struct arc *arc)
{
    return arc == search->closing ? NULL : arc->ends[search->from]->reached_by;
}

static bool extends_path(const struct search *search, const struct arc *arc)
{
    unsigned length = 1;
    for (const struct arc *earlier = arc; (earlier = arc_before(search, earlier));)
        if (++length > LONGEST_CYCLE || !go_together(arc, earlier))
            return false;
    return true;
}

/* By the table, since the vertex may have thousands of arcs. */
static struct arc *arc_to_goal(const struct search *search, struct vertex *vertex)
{
    struct vertex *ends[2];
    ends[search->from] = vertex;
    ends[!search->from] = search->closing->ends[search->from];
    struct arc *arc = *arc_bucket(ends);
    while (arc && !(joins(arc, ends) && extends_path(search, arc)))
        arc = arc->next;
    return arc;
}

/* Returns false if the budget ran out before the answer was known. */
static bool run_search(struct search *search)
{
    enum end from = search->from;
    struct vertex *start = search->closing->ends[!from], *tail = start;
    start->visited_in = search->closing->ends[from]->visited_in = ++graph.searches;
    start->reached_by = search->closing;
    start->next_to_search = NULL;
    search->last = arc_to_goal(search, start);
    uint64_t limit = graph.steps_spent + search->budget;
    for (struct vertex *vertex = start; vertex && !search->last; vertex = vertex->next_to_search) {
        for (struct link *link = vertex->arcs[from].first; link && !search->last; link = link->next) {
            if (++graph.steps_spent > limit)
                return false;
            struct arc *arc = arc_of(link, from);
            struct vertex *reached = arc->ends[!from];
            if (reached->visited_in == graph.searches || !extends_path(search, arc))
                continue;
            reached->visited_in = graph.searches;
            reached->reached_by = arc;
            reached->next_to_search = NULL;
            tail = tail->next_to_search = reached;
            search->last = arc_to_goal(search, reached);
        }
    }
    return true;
}

/* Tries both directions in turn, so that it costs what the cheaper one does. Returns false if it gave up. */
static bool search_both_ways(struct search *search)
{
    for (search->budget = FIRST_BUDGET;; search->budget *= 4) {
        for (search->from = HELD; search->from <= WANTED; search->from++)
            if (run_search(search))
                return true;
        if (graph.steps_spent > FIRST_CREDIT + CREDIT_PER_ARC * graph.arcs_ever)
            return false;
    }
}

static struct lock_cycle *cycle_of(const struct search *search)
{
    struct lock_cycle *cycle = arena_alloc(sizeof *cycle);
    for (const struct arc *arc = search->last; arc; arc = arc_before(search, arc))
        cycle->length++;
    unsigned distance = cycle->length; /* from the closing arc, which comes first */
    for (const struct arc *arc = search->last; arc; arc = arc_before(search, arc)) {
        distance--;
        unsigned index = search->from == HELD || !distance ? distance : cycle->length - distance;
        cycle->steps[index] = (struct lock_step){hold_at(arc, HELD), hold_at(arc, WANTED), arc->thread};
    }
    return cycle;
}

struct lock_cycle *lock_graph_add(struct thread *thread, const struct hold *held, const struct hold *wanted)
{
    struct arc fresh = {.places = {held->place, wanted->place},
                        .is_shared = {held->is_shared, wanted->is_shared},
                        .thread = thread->number};
    HELD_EACH (gate, thread)
        if (gate != held && gate->lock && gate->lock != wanted->lock && fresh.gate_count < MOST_GATES)
            fresh.gates[fresh.gate_count++] = lock_identity(gate) + gate->is_shared;

    lock_take(&graph.lock);
    bool was_full = make_room();
    fresh.ends[HELD] = vertex_for(held);
    fresh.ends[WANTED] = vertex_for(wanted);
    struct search search = {.closing = insert(&fresh)};
    bool may_close = search.closing && fresh.ends[HELD]->arcs[WANTED].first && fresh.ends[WANTED]->arcs[HELD].first;
    bool gave_up = may_close && !search_both_ways(&search);
    struct lock_cycle *cycle = search.last ? cycle_of(&search) : NULL;
    lock_drop(&graph.lock);

    static FORK_RESET bool said_full, said_gave_up;
    if (was_full && !__atomic_exchange_n(&said_full, true, __ATOMIC_ACQ_REL))
        note_unchecked(NOWHERE, NOWHERE,
                       "over %d locks or %d pairs of locks were nested: lock-order forgot the order of the older ones",
                       MOST_VERTICES, MOST_ARCS);
    if (gave_up && !__atomic_exchange_n(&said_gave_up, true, __ATOMIC_ACQ_REL))
        note_unchecked(
            NOWHERE, NOWHERE,
            "locks were nested in so many ways that lock-order did not predict every cycle of three or more");
    return cycle;
}

/* Most locks were never nested, and an empty bucket tells that without the lock. */
void lock_graph_forget(const void *lock)
{
    if (!LOAD(graph.vertices) || !LOAD(*vertex_bucket(lock)))
        return;
    lock_take(&graph.lock);
    struct vertex *vertex = find_vertex(lock);
    if (vertex)
        remove_vertex(vertex);
    lock_drop(&graph.lock);
}
