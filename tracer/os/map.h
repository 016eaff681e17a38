/* The preload's hash map, from 64-bit keys to items that are not NULL. Several items may have one key, so a key can be
 * the hash of something longer, which the caller then compares. All zero is an empty map.
 *
 * The caller does the locking. A map that is filled with map_publish, and from which nothing is removed, may also be
 * searched with no lock. */
#ifndef TRACER_OS_MAP_H
#define TRACER_OS_MAP_H
#include "tracer/os/lock.h"

struct map_table {
    size_t mask;
    struct map_slot {
        uint64_t key;
        void *item;
    } slots[];
};

struct map {
    struct map_table *table;
    size_t count;
};

void map_add(struct map *map, uint64_t key, void *item);
void map_publish(struct map *map, uint64_t key, void *item);
void map_remove(struct map *map, uint64_t key, const void *item); /* if it is there */
void map_clear(struct map *map);

struct map_search {
    const struct map_table *table;
    uint64_t key;
    size_t index;
};

static inline size_t map_home(uint64_t key)
{
    return hash_word(key) >> 8; /* callers choose a shard by the lowest bits */
}

ALWAYS_INLINE struct map_search map_search(const struct map *map, uint64_t key)
{
    return (struct map_search){LOAD(map->table), key, map_home(key)};
}

/* The next item with the key, or NULL. */
ALWAYS_INLINE void *map_next(struct map_search *search)
{
    while (search->table) {
        const struct map_slot *slot = &search->table->slots[search->index++ & search->table->mask];
        void *item = LOAD(slot->item);
        if (!item || slot->key == search->key)
            return item;
    }
    return NULL;
}

/* Any item with the key, or NULL. */
ALWAYS_INLINE void *map_find(const struct map *map, uint64_t key)
{
    struct map_search search = map_search(map, key);
    return map_next(&search);
}

/* `old` must be there. */
ALWAYS_INLINE void map_replace(struct map *map, uint64_t key, const void *old, void *item)
{
    struct map_table *table = map->table;
    size_t index = map_home(key);
    while (table->slots[index & table->mask].item != old || table->slots[index & table->mask].key != key)
        index++;
    STORE(table->slots[index & table->mask].item, item);
}

/* The next item from slot `*index` on, or NULL. */
void *map_next_of_all(const struct map *map, size_t *index);

/* These assign to `item`, in no particular order. The map must not change meanwhile. */
#define MAP_EACH_WITH(item, map, key) \
    for (struct map_search item##_search = map_search(&(map), key); ((item) = map_next(&item##_search));)
#define MAP_EACH(item, map) for (size_t item##_index = 0; ((item) = map_next_of_all(&(map), &item##_index));)

/* A map for all threads, with one item for each key. A thread locks a key, and gets its item or NULL. It unlocks the
 * key with the item that it is to have from then on, or NULL. It may lock one key at a time. */
enum { MAP_SHARDS = 64 };
struct shared_map {
    struct map_shard {
        _Alignas(CACHE_LINE_BYTES) struct lock lock;
        uint64_t key; /* the one last locked, which tends to come again. It is not in `others` */
        void *item;
        struct map others;
    } shards[MAP_SHARDS];
};

void map_shard_switch(struct map_shard *shard, uint64_t key);

ALWAYS_INLINE void *shared_map_lock(struct shared_map *map, uint64_t key)
{
    struct map_shard *shard = &map->shards[hash_word(key) % MAP_SHARDS];
    lock_take(&shard->lock);
    if (unlikely(shard->key != key))
        map_shard_switch(shard, key);
    return shard->item;
}

ALWAYS_INLINE void shared_map_unlock(struct shared_map *map, uint64_t key, void *item)
{
    struct map_shard *shard = &map->shards[hash_word(key) % MAP_SHARDS];
    shard->item = item;
    lock_drop(&shard->lock);
}

#endif
