/* The preload's memory. It never touches the program's heap. Any thread may call it. */
#ifndef TRACER_BASE_ARENA_H
#define TRACER_BASE_ARENA_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ARENA_CLASSES = 40 };

/* A thread's own free blocks, so that the usual allocation takes no lock. */
struct arena_cache {
    struct free_block *blocks[ARENA_CLASSES];
    uint16_t counts[ARENA_CLASSES];
};

/* Zeroed memory, never NULL. When the system has no more, checking stops (process_stop_checking) and a reserve
 * lets the calls under way finish. */
void *arena_alloc(size_t bytes) __attribute__((returns_nonnull, malloc));

/* For sizes that the program chooses: NULL when there is not that much. */
void *arena_try_alloc(size_t bytes);

/* `bytes` is the size that was asked for. Blocks of up to 64 KB stay readable for ever. */
void arena_free(void *block, size_t bytes);

/* Makes room in a growing array for an item at index `count`, and returns the array. */
void *arena_grow(void *items, size_t item_bytes, uint32_t count, uint32_t *capacity) __attribute__((returns_nonnull));

char *arena_copy_string(const char *text);

#endif
