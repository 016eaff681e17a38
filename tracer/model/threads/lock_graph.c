#include "tracer/log/finding.h"
#include "tracer/model/threads/lock_arcs.h"

#include <dlfcn.h>

_Alignas(CACHE_LINE_BYTES) uint64_t known_chains[CHAIN_SETS][CHAIN_WAYS];
uint64_t chain_salts[CHAIN_SALTS];
uint64_t used_slots[SLOTS / SLOTS_PER_WORD], used_pages[LOCK_PAGES / SLOTS_PER_WORD];
FORK_RESET struct known_locks known_locks;

static FORK_RESET struct {
    struct lock lock;
    struct map vertices, arcs; /* by slot, and by both ends */
    struct list by_age;
    uint32_t searches, last_number;
} graph;

void chain_remember(uint64_t chain)
{
    uint64_t *ways = known_chains[chain % CHAIN_SETS];
    unsigned way = 0;
    while (way < CHAIN_WAYS && LOAD(ways[way]))
        way++;
    STORE(ways[way < CHAIN_WAYS ? way : (chain >> 32) % CHAIN_WAYS], chain);
}

uint32_t lock_graph_new_search(void)
{
    return ++graph.searches;
}

static size_t slot_of(const void *lock)
{
    return ((uintptr_t)lock >> SLOT_SHIFT) % SLOTS;
}

static void update_slot(size_t slot)
{
    uint64_t *word = &used_slots[slot / SLOTS_PER_WORD], bit = 1ULL << slot % SLOTS_PER_WORD;
    STORE(*word, map_find(&graph.vertices, slot) ? *word | bit : *word & ~bit);
}

static uint64_t arc_key(const struct vertex *held, const struct vertex *wanted)
{
    return hash_word((uintptr_t)held) + (uintptr_t)wanted;
}

struct map_search arcs_between(const struct vertex *held, const struct vertex *wanted)
{
    return map_search(&graph.arcs, arc_key(held, wanted));
}

struct arc *next_arc(struct map_search *search, const struct vertex *held, const struct vertex *wanted)
{
    struct arc *arc;
    while ((arc = map_next(search)) && (arc->ends[HELD] != held || arc->ends[WANTED] != wanted))
        continue;
    return arc;
}

static size_t bytes_of(const struct arc *arc)
{
    return sizeof *arc + arc->outer_count * sizeof *arc->outer;
}

static void remove_arc(struct arc *arc)
{
    for (enum arc_end end = HELD; end <= WANTED; end++) {
        struct vertex *vertex = arc->ends[end];
        struct arc *last = vertex->arcs[end].at[--vertex->arcs[end].count];
        last->indexes[end] = arc->indexes[end];
        vertex->arcs[end].at[last->indexes[end]] = last;
    }
    map_remove(&graph.arcs, arc_key(arc->ends[HELD], arc->ends[WANTED]), arc);
    arena_free(arc, bytes_of(arc));
}

static void count(const struct vertex *vertex, int change)
{
    STORE(known_locks.count, known_locks.count + change);
    STORE(known_locks.freeable, known_locks.freeable + vertex->is_freeable * change);
}

static void remove_vertex(struct vertex *vertex)
{
    for (enum arc_end end = HELD; end <= WANTED; end++) {
        while (vertex->arcs[end].count)
            remove_arc(vertex->arcs[end].at[vertex->arcs[end].count - 1]);
        ARRAY_FREE(vertex->arcs[end]);
    }
    rank_set(vertex, NULL);
    map_remove(&graph.vertices, slot_of(vertex->lock), vertex);
    update_slot(slot_of(vertex->lock));
    list_remove(&graph.by_age, &vertex->by_age);
    STORE(*chain_salt(vertex->lock), hash_word(*chain_salt(vertex->lock) + 1));
    count(vertex, -1);
    arena_free(vertex, sizeof *vertex);
}

static struct vertex *vertex_for(const void *lock)
{
    struct vertex *vertex;
    MAP_EACH_WITH (vertex, graph.vertices, slot_of(lock)) {
        if (vertex->lock == lock) {
            vertex->was_used = true;
            return vertex;
        }
    }
    struct dl_find_object module;
    vertex = arena_alloc(sizeof *vertex);
    vertex->lock = lock;
    vertex->is_static = _dl_find_object((void *)lock, &module) == 0;
    vertex->is_freeable = !vertex->is_static && !(current_thread && is_on_stack_of(current_thread, lock));
    map_add(&graph.vertices, slot_of(lock), vertex);
    update_slot(slot_of(lock));
    size_t page = ((uintptr_t)lock >> LOCK_PAGE_SHIFT) % LOCK_PAGES;
    STORE(used_pages[page / SLOTS_PER_WORD], used_pages[page / SLOTS_PER_WORD] | 1ULL << page % SLOTS_PER_WORD);
    list_append(&graph.by_age, &vertex->by_age);
    count(vertex, 1);
    return vertex;
}

/* The oldest lock goes, unless it was used since it last stood there. Returns whether any had to. */
static bool make_room(void)
{
    bool was_full = false;
    for (; graph.vertices.count >= MOST_ORDERED_LOCKS || graph.arcs.count >= MOST_LOCK_PAIRS; was_full = true) {
        struct vertex *oldest = LIST_ITEM(graph.by_age.first, struct vertex, by_age);
        if (oldest->was_used) {
            oldest->was_used = false;
            list_remove(&graph.by_age, &oldest->by_age);
            list_append(&graph.by_age, &oldest->by_age);
        } else {
            remove_vertex(oldest);
        }
    }
    return was_full;
}

/* Whether every cycle through `fresh` would also be one through `known`. */
static bool covers(const struct arc *known, const struct arc *fresh)
{
    for (unsigned i = 0; i < known->outer_count; i++)
        if (!arc_has_outer(fresh, known->outer[i]))
            return false;
    return known->is_shared[HELD] <= fresh->is_shared[HELD] && known->is_shared[WANTED] <= fresh->is_shared[WANTED];
}

static void keep_common_outer_locks(struct arc *arc, const struct arc *other)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < arc->outer_count; i++)
        if (arc_has_outer(other, arc->outer[i]))
            arc->outer[kept++] = arc->outer[i];
    arc->outer_count = kept;
}

/* Returns NULL if it is no news. */
static struct arc *insert(struct arc *fresh)
{
    struct arc *alike = NULL, *known;
    unsigned variants = 0;
    struct map_search search = arcs_between(fresh->ends[HELD], fresh->ends[WANTED]);
    while ((known = next_arc(&search, fresh->ends[HELD], fresh->ends[WANTED]))) {
        if (covers(known, fresh))
            return NULL;
        if (known->is_shared[HELD] == fresh->is_shared[HELD] && known->is_shared[WANTED] == fresh->is_shared[WANTED])
            alike = variants++ ? alike : known;
    }
    if (alike && variants >= MOST_NESTINGS_OF_A_PAIR) {
        keep_common_outer_locks(fresh, alike);
        remove_arc(alike);
    }
    struct arc *arc = __builtin_memcpy(arena_alloc(bytes_of(fresh)), fresh, bytes_of(fresh));
    for (enum arc_end end = HELD; end <= WANTED; end++) {
        arc->indexes[end] = arc->ends[end]->arcs[end].count;
        *ARRAY_NEXT(arc->ends[end]->arcs[end]) = arc;
    }
    map_add(&graph.arcs, arc_key(arc->ends[HELD], arc->ends[WANTED]), arc);
    return arc;
}

struct lock_cycle *lock_graph_add(struct thread *thread, const struct hold *held, const struct hold *wanted)
{
    _Alignas(struct arc) char room[sizeof(struct arc) + MOST_HELD_LOCKS * sizeof(uintptr_t)];
    struct arc *arc = (void *)room;
    *arc = (struct arc){.places = {held->place, wanted->place},
                        .is_shared = {held->is_shared, wanted->is_shared},
                        .stamp = handover_moment(thread).stamp,
                        .thread = thread->number};
    HELD_EACH (outer, thread)
        if (outer != held && outer->lock && outer->lock != wanted->lock)
            arc->outer[arc->outer_count++] = (uintptr_t)outer->lock + outer->is_shared;

    lock_take(&graph.lock);
    bool was_full = make_room(), gave_up = false;
    (arc->ends[HELD] = vertex_for(held->lock))->type = held->type;
    (arc->ends[WANTED] = vertex_for(wanted->lock))->type = wanted->type;
    arc = insert(arc);
    if (arc)
        ranks_admit(arc);
    struct lock_cycle *cycle = arc ? cycle_through(arc, &gave_up) : NULL;
    lock_drop(&graph.lock);

    static FORK_RESET bool said_full, said_gave_up;
    if (was_full && !__atomic_exchange_n(&said_full, true, __ATOMIC_ACQ_REL))
        note_unchecked(NOWHERE, NOWHERE,
                       "over %d locks or %d pairs of locks were nested: lock-order forgot the order of the older ones",
                       MOST_ORDERED_LOCKS, MOST_LOCK_PAIRS);
    if (gave_up && !__atomic_exchange_n(&said_gave_up, true, __ATOMIC_ACQ_REL))
        note_unchecked(
            NOWHERE, NOWHERE,
            "locks were nested in so many ways, or in so long a ring, that lock-order did not predict every cycle");
    return cycle;
}

uint32_t lock_number(const struct hold *hold)
{
    lock_take(&graph.lock);
    struct vertex *vertex = vertex_for(hold->lock);
    uint32_t number = vertex->number = vertex->number ? vertex->number : ++graph.last_number;
    lock_drop(&graph.lock);
    return number;
}

void lock_graph_initialized(const void *lock)
{
    lock_take(&graph.lock);
    vertex_for(lock)->was_initialized = true;
    lock_drop(&graph.lock);
}

void lock_graph_forget_unloaded(void)
{
    lock_take(&graph.lock);
    for (struct link *link = graph.by_age.first, *next; link; link = next) {
        struct vertex *vertex = LIST_ITEM(link, struct vertex, by_age);
        struct dl_find_object module;
        next = link->next;
        if (vertex->is_static && _dl_find_object((void *)vertex->lock, &module) != 0)
            remove_vertex(vertex);
    }
    lock_drop(&graph.lock);
}

static __attribute__((noinline)) void forget_in_slot(size_t slot, uintptr_t begin, uintptr_t end)
{
    if (interrupts_own_work())
        return;
    lock_take(&graph.lock);
    struct map_search search = map_search(&graph.vertices, slot);
    for (struct vertex *vertex; (vertex = map_next(&search));) {
        if ((uintptr_t)vertex->lock - begin < end - begin) {
            remove_vertex(vertex);
            search = map_search(&graph.vertices, slot);
        }
    }
    update_slot(slot); /* a forked child has its parent's bits */
    lock_drop(&graph.lock);
}

void lock_graph_forget(uintptr_t begin, uintptr_t end)
{
    size_t slot = begin >> SLOT_SHIFT, last = smaller((end - 1) >> SLOT_SHIFT, slot + SLOTS - 1);
    while (slot <= last) {
        uint64_t ahead = LOAD(used_slots[slot % SLOTS / SLOTS_PER_WORD]) >> slot % SLOTS_PER_WORD;
        if (likely(!ahead))
            slot += SLOTS_PER_WORD - slot % SLOTS_PER_WORD;
        else if ((slot += __builtin_ctzll(ahead)) <= last)
            forget_in_slot(slot++ % SLOTS, begin, end);
    }
}
