#include "runtime/base/memory.h"

#include <stdlib.h>
#include <string.h>

struct arena_block {
    struct arena_block *older;
    max_align_t data[];
};

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    struct arena_block *block = calloc(1, sizeof *block + bytes);
    if (!block)
        return NULL;
    block->older = arena->newest;
    arena->newest = block;
    return block->data;
}

void *arena_copy(struct arena *arena, const void *source, size_t bytes)
{
    void *copy = arena_allocate(arena, 1, bytes);
    if (copy && bytes)
        memcpy(copy, source, bytes);
    return copy;
}

char *arena_string(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text) + 1);
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}

xgraph_status array_make_room(void *array, size_t count, size_t element_size)
{
    bool full = (count & (count - 1)) == 0; /* the capacity is the next power of two */
    if (!full)
        return XGRAPH_OK;
    void *elements;
    memcpy(&elements, array, sizeof elements);
    elements = reallocarray(elements, count ? 2 * count : 1, element_size);
    REQUIRE_MEMORY(elements);
    memcpy(array, &elements, sizeof elements);
    return XGRAPH_OK;
}
