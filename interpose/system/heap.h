/* What the hooks on the allocator's other entry points share with those on free. Any thread may call this. */
#ifndef INTERPOSE_SYSTEM_HEAP_H
#define INTERPOSE_SYSTEM_HEAP_H
#include "tracer/events/events.h"
#include "tracer/events/locks.h"

ALWAYS_INLINE bool block_sizes_matter(void)
{
    return host_memory_is_lent() || locks_may_be_freed();
}

ALWAYS_INLINE bool free_may_matter(const void *block)
{
    return block_sizes_matter() || address_may_be_known(block);
}

/* Once, from a constructor, before the next function is asked. */
void heap_start(void);

/* Whether this function belongs to the allocator that free leads to. Another one's blocks cannot be measured. */
bool heap_is_behind(const void *function);

void heap_free_as_program(void *block);

/* In place of our free. It looks only at where the block begins. */
void heap_free_by_driver(void *block);

/* They go around the real function, unless the first refuses it the block. */
bool heap_free_begins(const char *function, const void *caller, void *block, bool may_stay);
void heap_free_ends(void);

#endif
