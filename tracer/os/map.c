#include "tracer/os/map.h"

#include "tracer/os/arena.h"

enum { FIRST_SLOTS = 8 };

static size_t bytes_for(size_t slots)
{
    return sizeof(struct map_table) + slots * sizeof(struct map_slot);
}

ALWAYS_INLINE void put(struct map_table *table, uint64_t key, void *item)
{
    size_t index = map_home(key) & table->mask;
    while (table->slots[index].item)
        index = (index + 1) & table->mask;
    table->slots[index].key = key;
    STORE(table->slots[index].item, item);
}

/* Returns the table that it has replaced, if any. */
static RARELY_CALLED struct map_table *grow(struct map *map)
{
    struct map_table *old = map->table;
    size_t old_slots = old ? old->mask + 1 : 0, slots = old ? 2 * old_slots : FIRST_SLOTS;
    struct map_table *table = arena_alloc(bytes_for(slots));
    table->mask = slots - 1;
    for (size_t i = 0; i < old_slots; i++)
        if (old->slots[i].item)
            put(table, old->slots[i].key, old->slots[i].item);
    STORE(map->table, table);
    return old;
}

ALWAYS_INLINE struct map_table *make_room(struct map *map)
{
    return 4 * ++map->count > 3 * (map->table ? map->table->mask + 1 : 0) ? grow(map) : NULL;
}

static void free_table(struct map_table *table)
{
    if (table)
        arena_free(table, bytes_for(table->mask + 1));
}

void map_add(struct map *map, uint64_t key, void *item)
{
    free_table(make_room(map));
    put(map->table, key, item);
}

/* A search may still be in a replaced table, so those stay. Together they are smaller than the newest. */
void map_publish(struct map *map, uint64_t key, void *item)
{
    make_room(map);
    put(map->table, key, item);
}

void map_remove(struct map *map, uint64_t key, const void *item)
{
    struct map_search search = map_search(map, key);
    const void *found;
    while ((found = map_next(&search)) && found != item)
        continue;
    if (!found)
        return;
    /* A search ends at an empty slot, so later items move up into the gap unless they are at home behind it. */
    struct map_slot *slots = map->table->slots;
    size_t mask = map->table->mask, gap = (search.index - 1) & mask;
    for (size_t index = (gap + 1) & mask; slots[index].item; index = (index + 1) & mask) {
        if (((index - map_home(slots[index].key)) & mask) >= ((index - gap) & mask)) {
            slots[gap] = slots[index];
            gap = index;
        }
    }
    slots[gap].item = NULL;
    map->count--;
}

void map_clear(struct map *map)
{
    free_table(map->table);
    *map = (struct map){0};
}

void *map_next_of_all(const struct map *map, size_t *index)
{
    void *item = NULL;
    while (!item && map->table && *index <= map->table->mask)
        item = map->table->slots[(*index)++].item;
    return item;
}

void map_shard_switch(struct map_shard *shard, uint64_t key)
{
    if (shard->item)
        map_add(&shard->others, shard->key, shard->item);
    shard->key = key;
    shard->item = map_find(&shard->others, key);
    if (shard->item)
        map_remove(&shard->others, key, shard->item);
}
