/* Host memory for the runtime's own records, and arithmetic on sizes. Nothing here locks. */
#ifndef RUNTIME_BASE_MEMORY_H
#define RUNTIME_BASE_MEMORY_H
#include "runtime/base/error.h"

#include <sys/param.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

enum { MEMORY_ALIGNMENT = 64 };

static inline int64_t divide_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) / unit;
}

static inline int64_t round_up(int64_t value, int64_t unit)
{
    return divide_up(value, unit) * unit;
}

/* Blocks that are freed together. All zeros is an empty arena. Allocations are zeroed, or NULL. */
struct arena {
    struct arena_block *newest;
};

void *arena_allocate(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *source, size_t bytes);
char *arena_string(struct arena *arena, const char *text);
void arena_free(struct arena *arena);

/* Makes room for element `count` in a malloc'd array that only ever grows by one. `array` is its pointer's address. */
xgraph_status array_make_room(void *array, size_t count, size_t element_size);
#define MAKE_ROOM(array, count) array_make_room(&(array), count, sizeof *(array))

#endif
