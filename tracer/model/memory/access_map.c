#include "tracer/model/memory/address_space.h"
#include "tracer/model/memory/allocation.h"
#include "tracer/model/order/command.h"

bool access_is_beyond_other_kernels(const struct access *access)
{
    const struct object *object = object_recall(access->touch.object);
    return access->storage->is_plain ||
           (object && object_is_allocation(object) && LOAD(object->as_memory.allocation->is_reached_directly));
}

bool access_may_change(const struct access *access)
{
    return touch_mode(&access->command->origin, &access->touch) >= ACCESS_MAY_WRITE ||
           access->touch.extent == CERTAINTY_UNKNOWN;
}

/* Other memory is in the filter for as long as it exists. Whole pages are quicker to count, and these soon go. */
ALWAYS_INLINE void count_if_plain(const struct access *access, int change)
{
    const uint64_t page = PAGE_BYTES - 1;
    if (unlikely(access->storage->is_plain))
        address_space_count_lent((struct run){access->range.begin & ~page, capped_sum(access->range.end, page) & ~page},
                                 change);
}

static void mark_removed(struct access *access)
{
    access->is_listed = false;
    count_if_plain(access, -1);
}

static RARELY_CALLED void sort_in(struct access_map *map)
{
    struct access *access;
    MAP_EACH (access, map->unsorted)
        range_map_put(&map->lists[access->list], &access->range);
    map_clear(&map->unsorted);
}

static bool is_pending(const struct access *access)
{
    return access->list == PENDING_READERS || access->list == PENDING_WRITERS;
}

/* Both return the equal access whose place it takes, if any. */
ALWAYS_INLINE struct access *put_sorted(struct access_map *map, struct access *access)
{
    return LIST_ITEM(range_map_put(&map->lists[access->list], &access->range), struct access, range);
}

static struct access *put_in_crowd(struct access_map *map, struct access *access)
{
    const struct chain *chain = access->command->node.own.chain;
    if (map->unsorted.count && map->unsorted_chain != chain)
        sort_in(map);
    if (map->lists[PENDING_READERS].root || map->lists[PENDING_WRITERS].root)
        return put_sorted(map, access);
    map->unsorted_chain = chain;
    struct access *equal = map_find(&map->unsorted, access->range.key);
    if (equal)
        map_replace(&map->unsorted, access->range.key, equal, access);
    else
        map_add(&map->unsorted, access->range.key, access);
    return equal;
}

ALWAYS_INLINE void take_out(struct access_map *map, const struct access *access)
{
    if (unlikely(map->unsorted.count) && is_pending(access))
        map_remove(&map->unsorted, access->range.key, access);
    else
        range_map_remove(&map->lists[access->list], &access->range);
}

ALWAYS_INLINE struct access *list(struct access *access, enum access_list readers, uint64_t key)
{
    struct access_map *map = access->storage->accesses;
    struct access *replaced = NULL;
    accesses_lock(map);
    if (likely(!access->is_forgotten)) {
        bool was_listed = access->is_listed;
        if (unlikely(was_listed))
            take_out(map, access);
        access->is_listed = true;
        access->list = readers + (access_may_change(access) ? EXPECTED_WRITERS : 0);
        access->range.begin = access->touch.region.begin;
        access->range.end = access->touch.region.end;
        access->range.key = key;
        if (!was_listed)
            count_if_plain(access, 1);
        replaced = unlikely(LOAD(map->is_crowded)) && readers == PENDING_READERS ? put_in_crowd(map, access)
                                                                                 : put_sorted(map, access);
    }
    if (replaced)
        mark_removed(replaced);
    if (unlikely(map == &address_space.accesses) && !access->arrival)
        STORE(address_space.last_arrival, access->arrival = address_space.last_arrival + 1);
    accesses_unlock(map);
    return replaced;
}

void access_expect(struct access *access)
{
    list(access, EXPECTED_READERS, hash_word((uintptr_t)access));
}

/* Equal for the accesses of one chain that do the same to the same bytes. */
static uint64_t key_of(const struct access *access)
{
    const struct touch *touch = &access->touch;
    const struct region *region = &touch->region;
    uint64_t manner = (uint64_t)touch->argument << 32 | touch->mode << 16 | touch->extent << 8 |
                      access->fills_view << 2 | access->keeps_host_bytes << 1 | access->is_silent;
    /* In three strands, which the processor works on at once. */
    uint64_t who = hash_word((uintptr_t)access->command->node.own.chain) +
                   (uintptr_t)access->command->origin.signature +
                   (uintptr_t)access->command->watch; /* equal launches may touch other bytes */
    uint64_t how = hash_word((uintptr_t)touch->object.object) + manner, where = hash_word(region->begin) + region->end;
    uint64_t key = hash_word(who) + hash_word(__builtin_bswap64(how)) + hash_word(where << 21 | where >> 43);
    return likely(region->rows == 1) ? key : hash_bytes(key, region, sizeof *region);
}

struct access *access_make_pending(struct access *access)
{
    return list(access, PENDING_READERS, key_of(access));
}

void access_add_source(struct access *access)
{
    struct access_map *map = access->storage->accesses;
    struct source *source = access->source = arena_alloc(sizeof *source);
    source->access = access;
    accesses_lock(map);
    source->is_disturbed = access->is_forgotten;
    ACCESSES_EACH (writer, map, access_run(access), EXPECTED_WRITERS)
        if ((source->is_disturbed |= !writer->keeps_host_bytes))
            break;
    if (!source->is_disturbed)
        range_map_add(&map->sources, &source->range, access_run(access));
    accesses_unlock(map);
}

void accesses_disturb(struct access_map *map, struct source *source)
{
    if (!source->is_disturbed)
        range_map_remove(&map->sources, &source->range);
    STORE(source->is_disturbed, true);
}

static void unlist(struct access_map *map, struct access *access)
{
    take_out(map, access);
    mark_removed(access);
}

void access_remove(struct access *access)
{
    struct access_map *map = access->storage->accesses;
    accesses_lock(map);
    if (access->is_listed)
        unlist(map, access);
    if (access->source)
        accesses_disturb(map, access->source);
    accesses_unlock(map);
    arena_free(access->source, sizeof *access->source);
}

struct search {
    const struct node *node;
    struct run run;
    bool (*visit)(const struct access *, void *);
    void *argument;
    bool has_stopped;
};

/* A tick that two ticks before the node are at or before. The earlier it is, the more searches it serves. */
static struct tick after_both(const struct node *node, struct tick a, struct tick b)
{
    if (!a.chain || !b.chain)
        return (struct tick){0};
    if (a.chain == b.chain)
        return a.position > b.position ? a : b;
    return node->fork.chain && order_is_before_fork(node, a) && order_is_before_fork(node, b) ? node->fork : node->own;
}

/* Returns a tick that all of the subtree is known to be at or before, and that the node includes; or none. A subtree
 * remembers it, so that accesses which are ordered cost a search nothing, however many there are. */
static struct tick search_in(struct range *tree, struct search *search)
{
    const struct node *node = search->node;
    if (tree->all_before.chain && order_includes(node, tree->all_before))
        return tree->all_before;
    if (tree->highest_end <= search->run.begin || search->has_stopped)
        return (struct tick){0};
    const struct access *earlier = CONTAINER_OF(tree, struct access, range);
    bool is_ordered = order_includes(node, earlier->command->node.own), is_beyond = tree->begin >= search->run.end;
    struct tick all_before = is_ordered ? earlier->command->node.own : (struct tick){0};
    if (tree->right)
        all_before = is_beyond ? (struct tick){0} : after_both(node, all_before, search_in(tree->right, search));
    if (!is_ordered && !is_beyond && tree->end > search->run.begin && !search->has_stopped)
        search->has_stopped = !search->visit(earlier, search->argument);
    if (tree->left)
        all_before = after_both(node, all_before, search_in(tree->left, search));
    if (all_before.chain)
        tree->all_before = all_before;
    return all_before;
}

static void search_held_back(struct access_map *map, struct search *search)
{
    ACCESSES_EACH (other, map, search->run, EXPECTED_READERS) {
        const struct node *node = &other->command->node;
        if (LOAD(node->blocked_by) && !LOAD(node->cancelled) && !search->has_stopped)
            search->has_stopped = !search->visit(other, search->argument);
    }
}

bool access_each_unordered(const struct access *access, struct run run, bool (*visit)(const struct access *, void *),
                           void *argument)
{
    struct access_map *map = access->storage->accesses;
    struct search search = {&access->command->node, run, visit, argument, false};
    accesses_lock(map);
    if (unlikely(map->unsorted.count) && map->unsorted_chain != search.node->own.chain)
        sort_in(map);
    if (map->lists[PENDING_WRITERS].root)
        search_in(map->lists[PENDING_WRITERS].root, &search);
    if (map->lists[PENDING_READERS].root && access_may_change(access))
        search_in(map->lists[PENDING_READERS].root, &search);
    if (unlikely(access->touch.mode == ACCESS_FREES))
        search_held_back(map, &search);
    accesses_unlock(map);
    return !search.has_stopped;
}

struct access *accesses_next(struct access_map *map, struct run run, enum access_list first,
                             const struct access *previous)
{
    if (unlikely(map->unsorted.count))
        sort_in(map);
    const struct range *after = previous ? &previous->range : NULL;
    for (unsigned list = previous ? previous->list : first; list < ACCESS_LISTS; list++, after = NULL) {
        struct access *next = RANGE_AFTER(map->lists[list], run, after, struct access, range);
        if (next)
            return next;
    }
    return NULL;
}

void accesses_forget(struct access_map *map, struct run run)
{
    ACCESSES_EACH (access, map, run, EXPECTED_READERS) {
        unlist(map, access);
        access->is_forgotten = true;
        if (access->source)
            accesses_disturb(map, access->source);
    }
}

static void move_all(struct range_map *to, struct range_map *from)
{
    for (struct range *range; (range = from->root);) {
        range_map_remove(from, range);
        range_map_add(to, range, range_run(range));
    }
}

void accesses_move(struct access_map *to, struct access_map *from)
{
    sort_in(from);
    for (unsigned list = 0; list < ACCESS_LISTS; list++)
        move_all(&to->lists[list], &from->lists[list]);
    move_all(&to->sources, &from->sources);
}
