#include "tracer/os/arena.h"

#include "tracer/limits.h"
#include "tracer/os/process.h"
#include "tracer/os/system.h"

#include <string.h>
#include <sys/mman.h>

/* Larger blocks than LARGEST_BYTES are mapped singly. */
enum { STEPPED_CLASSES = ARENA_STEPPED_BYTES / ARENA_STEP, LARGEST_BYTES = 64 << 10 };
enum { FIRST_CHUNK_BYTES = 512 << 10, CHUNK_BYTES = 8 << 20, BATCH_BYTES = 4096 };
enum { POISON = 0xdb };

THREAD_LOCAL struct arena_cache *own_arena_cache;

static FORK_RESET struct {
    struct lock lock;
    struct free_block *blocks[ARENA_CLASSES];
    char *next, *end;
} shared;

static _Alignas(PAGE_BYTES) char reserve[RESERVE_BYTES];
static size_t reserve_used;

static unsigned class_of(size_t bytes)
{
    if (bytes <= ARENA_STEPPED_BYTES)
        return bytes ? (bytes - 1) / ARENA_STEP : 0;
    return STEPPED_CLASSES + __builtin_clzl(ARENA_STEPPED_BYTES) - __builtin_clzl(bytes - 1);
}

static size_t bytes_of(unsigned class)
{
    return class < STEPPED_CLASSES ? (class + 1) * ARENA_STEP
                                   : (unsigned)ARENA_STEPPED_BYTES << (class - STEPPED_CLASSES + 1);
}

static void push(struct free_block **list, struct free_block *block)
{
    block->next = *list;
    *list = block;
}

static struct free_block *pop(struct free_block **list)
{
    struct free_block *block = *list;
    *list = block->next;
    return block;
}

/* Small programs never fill the first. The others get huge pages, which spare them most faults. */
static bool take_chunk(void)
{
    size_t bytes = shared.end ? CHUNK_BYTES : FIRST_CHUNK_BYTES;
    char *chunk = system_map(bytes);
    if (!chunk)
        return false;
    if (shared.end && !LOAD(process.is_sandboxed))
        SYSTEM(madvise, chunk, bytes, MADV_HUGEPAGE);
    shared.next = chunk;
    shared.end = chunk + bytes;
    return true;
}

static struct free_block *take_shared(unsigned class)
{
    if (shared.blocks[class])
        return pop(&shared.blocks[class]);
    size_t bytes = bytes_of(class);
    if ((size_t)(shared.end - shared.next) < bytes && !take_chunk())
        return NULL;
    shared.next += bytes;
    return (struct free_block *)(shared.next - bytes);
}

/* Takes a batch, so that neighbouring blocks, and so cache lines, stay with one thread. */
static void *refill(struct arena_cache *cache, unsigned class)
{
    lock_take(&shared.lock);
    struct free_block *block = take_shared(class), *spare;
    while (cache && (cache->counts[class] + 1) * bytes_of(class) < BATCH_BYTES && (spare = take_shared(class))) {
        push(&cache->blocks[class], spare);
        cache->counts[class]++;
    }
    lock_drop(&shared.lock);
    return block;
}

/* A block that was never used is all zero. */
static void expect_poison(const unsigned char *block, unsigned class)
{
    unsigned char last = block[bytes_of(class) - 1];
    for (size_t i = sizeof(struct free_block); i < bytes_of(class); i++)
        if (block[i] != (last ? POISON : 0))
            __builtin_trap();
}

void *arena_try_alloc(size_t bytes)
{
    if (bytes > LARGEST_BYTES)
        return system_map(bytes);
    unsigned class = class_of(bytes);
    struct arena_cache *cache = own_arena_cache;
    void *block;
    section_begin();
    if (likely(cache && cache->blocks[class])) {
        block = pop(&cache->blocks[class]);
        cache->counts[class]--;
    } else {
        block = refill(cache, class);
    }
    section_end();
    if (block && ARENA_POISONS)
        expect_poison(block, class);
    return block ? memset(block, 0, bytes) : NULL;
}

static void *take_reserve(size_t bytes)
{
    bytes = bytes > LARGEST_BYTES ? round_up(bytes, ARENA_STEP) : bytes_of(class_of(bytes));
    size_t used = ADD(reserve_used, bytes);
    if (used > RESERVE_BYTES) {
        system_complain("out of memory");
        process_end_now(EXIT_OWN_FAILURE);
    }
    process_stop_checking(OUT_OF_MEMORY);
    return reserve + used - bytes;
}

__attribute__((noinline)) void *arena_alloc_slowly(size_t bytes)
{
    void *block = arena_try_alloc(bytes);
    return likely(block) ? block : take_reserve(bytes);
}

/* What one thread frees, another may be allocating: give the surplus back. */
static void spill(struct arena_cache *cache, unsigned class)
{
    lock_take(&shared.lock);
    for (; cache->counts[class] * bytes_of(class) > BATCH_BYTES; cache->counts[class]--)
        push(&shared.blocks[class], pop(&cache->blocks[class]));
    lock_drop(&shared.lock);
}

__attribute__((noinline)) void arena_free_slowly(void *block, size_t bytes)
{
    if (bytes > LARGEST_BYTES) {
        if ((uintptr_t)block - (uintptr_t)reserve >= RESERVE_BYTES)
            SYSTEM(munmap, block, bytes);
        return;
    }
    unsigned class = class_of(bytes);
    if (ARENA_POISONS)
        memset(block, POISON, bytes_of(class));
    struct arena_cache *cache = own_arena_cache;
    if (unlikely(!cache)) {
        lock_take(&shared.lock);
        push(&shared.blocks[class], block);
        lock_drop(&shared.lock);
        return;
    }
    section_begin();
    push(&cache->blocks[class], block);
    if (unlikely(++cache->counts[class] * bytes_of(class) > ARENA_CACHED_BYTES))
        spill(cache, class);
    section_end();
}

void *arena_grow(void *items, size_t item_bytes, uint32_t count, uint32_t *capacity)
{
    if (count < *capacity)
        return items;
    uint32_t roomier = count < 4 ? 4 : 2 * count;
    void *moved = arena_alloc(roomier * item_bytes);
    if (items)
        memcpy(moved, items, *capacity * item_bytes);
    arena_free(items, *capacity * item_bytes);
    *capacity = roomier;
    return moved;
}

char *arena_copy_string(const char *text)
{
    size_t bytes = strlen(text) + 1;
    return memcpy(arena_alloc(bytes), text, bytes);
}
