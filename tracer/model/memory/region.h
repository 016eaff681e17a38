/* A set of bytes: one run, or rows in slices. Pure functions. */
#ifndef TRACER_MODEL_MEMORY_REGION_H
#define TRACER_MODEL_MEMORY_REGION_H
#include "tracer/os/compiler.h"

#include <stdbool.h>

struct run {
    uint64_t begin, end;
};

#define ALL_BYTES ((struct run){0, UINT64_MAX})

/* Rows that touch are merged, so two runs of a region always have a gap between them. */
struct region {
    uint64_t begin, end; /* equal when it is empty. `end` is UINT64_MAX after an overflow */
    uint64_t row_bytes, row_pitch, rows, slice_pitch, slices;
};

static inline struct region region_linear(uint64_t begin, uint64_t bytes)
{
    return (struct region){.begin = begin, .end = capped_sum(begin, bytes), .row_bytes = bytes, .rows = 1, .slices = 1};
}

/* The first coordinate is in bytes. A pitch of 0 means tightly packed. Pitches that are too small give an empty one. */
struct region region_box(const uint64_t origin[3], const uint64_t size[3], uint64_t row_pitch, uint64_t slice_pitch);

/* That it covers. */
static inline uint64_t region_bytes(const struct region *region)
{
    return capped_product(capped_product(region->row_bytes, region->rows), region->slices);
}

static inline bool region_is_empty(const struct region *region)
{
    return region->begin == region->end;
}

static inline void region_shift(struct region *region, uint64_t offset)
{
    region->begin = capped_sum(region->begin, offset);
    region->end = capped_sum(region->end, offset);
}

static inline bool region_equals(const struct region *a, const struct region *b)
{
    return a->begin == b->begin && a->end == b->end && a->row_bytes == b->row_bytes && a->row_pitch == b->row_pitch &&
           a->rows == b->rows && a->slice_pitch == b->slice_pitch;
}

/* The first run that ends after `from`. */
bool region_next_run(const struct region *region, uint64_t from, struct run *run);

/* Whether they share a byte. `first` is the first run of such bytes. */
bool region_overlap(const struct region *a, const struct region *b, struct run *first);

bool region_covers(const struct region *region, struct run run);

#endif
