#include "tracer/model/memory/region.h"

static void merge_touching_rows(struct region *region)
{
    for (int dimension = 0; dimension < 2; dimension++) {
        if (region->rows > 1 && region->row_pitch != region->row_bytes)
            break;
        region->row_bytes *= region->rows;
        region->rows = region->slices;
        region->row_pitch = region->slice_pitch;
        region->slices = 1;
    }
    if (region->rows == 1)
        region->row_pitch = 0;
    if (region->slices == 1)
        region->slice_pitch = 0;
}

static uint64_t offset_of(uint64_t x, uint64_t y, uint64_t z, uint64_t row_pitch, uint64_t slice_pitch)
{
    return capped_sum(x, capped_sum(capped_product(y, row_pitch), capped_product(z, slice_pitch)));
}

struct region region_box(const uint64_t origin[3], const uint64_t size[3], uint64_t row_pitch, uint64_t slice_pitch)
{
    if (!row_pitch)
        row_pitch = size[0];
    if (!slice_pitch)
        slice_pitch = capped_product(row_pitch, size[1]);
    if (!size[0] || !size[1] || !size[2] || (size[1] > 1 && row_pitch < size[0]) ||
        (size[2] > 1 && slice_pitch < capped_product(row_pitch, size[1])))
        return region_linear(0, 0);
    uint64_t begin = offset_of(origin[0], origin[1], origin[2], row_pitch, slice_pitch);
    uint64_t end = capped_sum(begin, offset_of(size[0], size[1] - 1, size[2] - 1, row_pitch, slice_pitch));
    if (end == UINT64_MAX)
        return region_linear(smaller(begin, end - 1), UINT64_MAX);
    struct region region = {begin, end, size[0], row_pitch, size[1], slice_pitch, size[2]};
    merge_touching_rows(&region);
    return region;
}

bool region_next_run(const struct region *region, uint64_t from, struct run *run)
{
    if (from >= region->end || region_is_empty(region))
        return false;
    if (region->rows == 1) {
        *run = (struct run){region->begin, region->end};
        return true;
    }
    uint64_t offset = from > region->begin ? from - region->begin : 0;
    uint64_t slice = region->slices > 1 ? offset / region->slice_pitch : 0;
    offset -= slice * region->slice_pitch;
    uint64_t row = offset / region->row_pitch + (offset % region->row_pitch >= region->row_bytes);
    if (row >= region->rows) {
        row = 0;
        slice++;
    }
    run->begin = region->begin + slice * region->slice_pitch + row * region->row_pitch;
    run->end = run->begin + region->row_bytes;
    return true;
}

/* Tiles side by side are the usual case, and would otherwise be compared row by row. */
static bool in_other_columns(const struct region *a, const struct region *b)
{
    uint64_t pitch = a->row_pitch;
    if (!pitch || b->row_pitch != pitch || a->slice_pitch % pitch || b->slice_pitch % pitch)
        return false;
    uint64_t a_to_b = (b->begin % pitch + pitch - a->begin % pitch) % pitch;
    return a_to_b >= a->row_bytes && pitch - a_to_b >= b->row_bytes;
}

bool region_overlap(const struct region *a, const struct region *b, struct run *first)
{
    if (a->end <= b->begin || b->end <= a->begin || in_other_columns(a, b))
        return false;
    struct run of_a, of_b;
    for (uint64_t from = 0; region_next_run(a, from, &of_a) && region_next_run(b, from, &of_b); from = first->begin) {
        *first = (struct run){larger(of_a.begin, of_b.begin), smaller(of_a.end, of_b.end)};
        if (first->begin < first->end)
            return true;
    }
    return false;
}

bool region_covers(const struct region *region, struct run run)
{
    struct run own;
    return region_next_run(region, run.begin, &own) && own.begin <= run.begin && own.end >= run.end;
}
