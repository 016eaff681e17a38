/* A test with no lock of whether the address space may know an address. It keeps `free`, and transfers of plain memory,
 * away from that lock. Any thread may ask; a change needs the lock. */
#ifndef TRACER_MODEL_MEMORY_ADDRESS_FILTER_H
#define TRACER_MODEL_MEMORY_ADDRESS_FILTER_H
#include "tracer/model/memory/region.h"

/* Counts the ranges in a gigabyte, a megabyte, a page or a cache line. */
struct address_cell {
    uint32_t touching, covering;
    struct address_cell *finer; /* for those that only touch it */
};

enum { FILTER_LINES = 3, FILTER_TOP_BITS = 47 }; /* the first is the last level */
#define FILTER_CELL_BITS(level) ((const unsigned[]){FILTER_TOP_BITS, 30, 20, 12, 6}[(level) + 1])
#define FILTER_CELLS(level) (UINT64_C(1) << (FILTER_CELL_BITS((level)-1) - FILTER_CELL_BITS(level)))
#define FILTER_INDEX(address, level) (((address) >> FILTER_CELL_BITS(level)) % FILTER_CELLS(level))

extern struct address_cell address_filter[1 << (FILTER_TOP_BITS - 30)] __attribute__((visibility("hidden")));

extern uint64_t address_filter_ranges __attribute__((visibility("hidden")));

/* `change` is 1 for a range that comes, and -1 when the same range goes. */
void address_filter_count(struct run run, int change);

bool address_filter_search(struct run run);

/* Goes down as long as the run lies in one cell, which most do until they come to the lines of a page. */
ALWAYS_INLINE bool addresses_may_be_known(struct run run)
{
    const struct address_cell *cells = address_filter;
    uintptr_t last = run.end - 1;
#pragma GCC unroll 3
    for (int level = 0; level < FILTER_LINES; level++) {
        if (unlikely((run.begin ^ last) >> FILTER_CELL_BITS(level)))
            return address_filter_search(run);
        const struct address_cell *cell = &cells[FILTER_INDEX(run.begin, level)];
        if (likely(!LOAD(cell->touching)))
            return false;
        if (LOAD(cell->covering) || !(cells = LOAD(cell->finer)))
            return true;
    }
    for (size_t line = FILTER_INDEX(run.begin, FILTER_LINES); line <= FILTER_INDEX(last, FILTER_LINES); line++)
        if (LOAD(cells[line].touching))
            return true;
    return false;
}

ALWAYS_INLINE bool address_may_be_known(const void *pointer)
{
    return addresses_may_be_known((struct run){(uintptr_t)pointer, (uintptr_t)pointer + 1});
}

#endif
