/* What xpusan knows of the process's addresses: allocations, the arrays that buffers are made over, the host's views of
 * mappings, and the accesses to host memory of all contexts. One lock guards it, which may be taken under a domain's.
 *
 * An allocation keeps its accesses apart until a second context uses it, so contexts that share nothing share no lock. */
#ifndef TRACER_MODEL_MEMORY_ADDRESS_SPACE_H
#define TRACER_MODEL_MEMORY_ADDRESS_SPACE_H
#include "tracer/model/memory/access_map.h"
#include "tracer/model/memory/address_filter.h"

extern struct address_space {
    /* The ranges of the program's own memory that a driver may use. While there is none, the size of a block that is
     * freed does not matter. Read with no lock. */
    _Alignas(CACHE_LINE_BYTES) uint32_t lent_ranges;
    _Alignas(CACHE_LINE_BYTES) struct lock lock;
    struct range_map allocations; /* the live and the remembered, which never overlap */
    struct range_map wrapped;     /* storages */
    struct range_map views;       /* mappings */
    struct range_map ended_views; /* the last of each buffer */
    struct access_map accesses;
    uint64_t last_arrival;
} address_space __attribute__((visibility("hidden")));

/* Under the lock. `change` is 1 or -1. */
static inline void address_space_count_lent(struct run run, int change)
{
    STORE(address_space.lent_ranges, address_space.lent_ranges + change);
    address_filter_count(run, change);
}

/* An access map needs this lock too if it is the address space's. */
static inline void accesses_lock(const struct access_map *map)
{
    if (unlikely(map == &address_space.accesses))
        lock_take(&address_space.lock);
}

static inline void accesses_unlock(const struct access_map *map)
{
    if (unlikely(map == &address_space.accesses))
        lock_drop(&address_space.lock);
}

#endif
