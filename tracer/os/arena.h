/* The preload's memory. It never touches the program's heap. Any thread may call it. */
#ifndef TRACER_OS_ARENA_H
#define TRACER_OS_ARENA_H
#include "tracer/os/lock.h"

/* Classes grow by ARENA_STEP up to ARENA_STEPPED_BYTES, and then double. */
enum { ARENA_CLASSES = 40, ARENA_STEP = 16, ARENA_STEPPED_BYTES = 512, ARENA_CACHED_BYTES = 8192 };

/* The tests build with 1, so that our own use of a freed block crashes. */
#ifndef ARENA_POISONS
#define ARENA_POISONS 0
#endif

struct __attribute__((may_alias)) free_block {
    struct free_block *next;
};

/* A thread's own free blocks, so that the usual allocation takes no lock. */
struct arena_cache {
    struct free_block *blocks[ARENA_CLASSES];
    uint16_t counts[ARENA_CLASSES];
};

/* NULL on a thread that has no record. */
extern THREAD_LOCAL struct arena_cache *own_arena_cache;

void *arena_alloc_slowly(size_t bytes) __attribute__((returns_nonnull, malloc));
void arena_free_slowly(void *block, size_t bytes);

/* Each command takes and frees several small records, so for those the usual case is inline. */
ALWAYS_INLINE bool arena_is_quick_for(size_t bytes)
{
    return !ARENA_POISONS && __builtin_constant_p(bytes) && bytes - 1 < ARENA_STEPPED_BYTES && likely(own_arena_cache);
}

/* While commands pile up, each gets memory that no cache holds. `block` may be NULL. */
ALWAYS_INLINE void arena_prefetch(const void *block, size_t bytes)
{
    enum { SMALL_BYTES = 192 };
#pragma GCC unroll 8
    for (size_t at = 0; bytes > SMALL_BYTES && at < bytes; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const void *)((uintptr_t)block + at), 1);
}

/* Zeroed memory, never NULL. When the system has no more, checking stops (process_stop_checking) and a reserve
 * lets the calls under way finish. */
ALWAYS_INLINE __attribute__((returns_nonnull)) void *arena_alloc(size_t bytes)
{
    if (!arena_is_quick_for(bytes))
        return arena_alloc_slowly(bytes);
    struct arena_cache *cache = own_arena_cache;
    size_t class = (bytes - 1) / ARENA_STEP;
    section_begin();
    struct free_block *block = cache->blocks[class];
    if (unlikely(!block)) {
        section_end();
        return arena_alloc_slowly(bytes);
    }
    cache->blocks[class] = block->next;
    arena_prefetch(block->next, bytes);
    cache->counts[class]--;
    section_end();
    return zero_record(block, bytes);
}

/* For sizes that the program chooses: NULL when there is not that much. */
void *arena_try_alloc(size_t bytes);

/* `bytes` is the size that was asked for. Blocks of up to 64 KB stay readable for ever. */
ALWAYS_INLINE void arena_free(void *block, size_t bytes)
{
    struct arena_cache *cache = own_arena_cache;
    size_t class = (bytes - 1) / ARENA_STEP;
    if (!block)
        return;
    if (!arena_is_quick_for(bytes) ||
        unlikely(cache->counts[class] >= ARENA_CACHED_BYTES / ((class + 1) * ARENA_STEP))) {
        arena_free_slowly(block, bytes);
        return;
    }
    section_begin();
    ((struct free_block *)block)->next = cache->blocks[class];
    cache->blocks[class] = block;
    cache->counts[class]++;
    section_end();
}

/* Makes room in a growing array for an item at index `count`, and returns the array. */
void *arena_grow(void *items, size_t item_bytes, uint32_t count, uint32_t *capacity) __attribute__((returns_nonnull));

char *arena_copy_string(const char *text);

#endif
