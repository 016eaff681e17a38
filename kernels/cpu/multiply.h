/* The matrix micro-kernel: a tile of up to TILE_ROWS rows by TILE_VECTORS vectors, whose sums stay in registers. */
#ifndef KERNELS_CPU_MULTIPLY_H
#define KERNELS_CPU_MULTIPLY_H
#include "kernels/cpu/functions.h"

enum { PANEL_COLUMNS = TILE_VECTORS * LANES, TILE_UNROLL = 4, LINE_BYTES = 64 };
enum { ROWS_PER_FETCH = PANEL_COLUMNS < LINE_BYTES ? TILE_UNROLL : 1 };

/* `rows` and `vectors` are constants wherever the functions below are inlined, so the loops over them vanish. */
typedef vec tile_sums[TILE_ROWS][TILE_VECTORS];

INLINE void add_outer_product(tile_sums sums, const float *const *a, int64_t k, const float *b, int rows, int vectors)
{
    vec right[TILE_VECTORS];
    UNROLL (v, vectors)
        right[v] = load(b + v * LANES);
    UNROLL (row, rows) {
        vec left = splat(a[row][k]);
        UNROLL (v, vectors)
            sums[row][v] = accumulated(left, right[v], sums[row][v]);
    }
}

INLINE void accumulate(const struct tile *tile, tile_sums sums, int rows, int vectors)
{
    const float *b = tile->b;
    uintptr_t upcoming = tile->upcoming, upcoming_step = tile->upcoming_step;
    for (int64_t tap = 0; tap < tile->taps; tap++) {
        const float *a[TILE_ROWS];
        UNROLL (row, rows)
            a[row] = tile->a[tap * TILE_ROWS + row];
        if (!a[0]) {
            b += tile->depth * vectors * LANES;
            continue;
        }
        int64_t k = 0;
        for (int64_t whole = tile->depth & -TILE_UNROLL; k < whole; k += TILE_UNROLL) {
            UNROLL (i, TILE_UNROLL) {
                if (i % ROWS_PER_FETCH == 0) {
                    __builtin_prefetch((const void *)upcoming, 0, 2);
                    upcoming += upcoming_step * ROWS_PER_FETCH;
                }
                add_outer_product(sums, a, k + i, b, rows, vectors);
                b += vectors * LANES;
            }
        }
        for (; k < tile->depth; k++, b += vectors * LANES)
            add_outer_product(sums, a, k, b, rows, vectors);
    }
}

/* Only the last vector of a row may be short. */
INLINE void finish(const struct tile *tile, tile_sums sums, int rows, int vectors)
{
    const float *residual = tile->residual;
    float *out = tile->out;
    int64_t stride = tile->stride;
    struct bounds bounds = tile->bounds;
    vec scale = splat(tile->scale);
    int last = tile->columns - (vectors - 1) * LANES;
    UNROLL (v, vectors) {
        vec bias = tile->bias ? load_up_to(tile->bias + v * LANES, v + 1 < vectors ? LANES : last) : splat(0);
        UNROLL (row, rows)
            sums[row][v] = multiply_add(sums[row][v], scale, bias);
    }
    if (residual)
        UNROLL (row, rows)
            UNROLL (v, vectors)
                sums[row][v] += load_up_to(residual + row * stride + v * LANES, v + 1 < vectors ? LANES : last);
    UNROLL (row, rows)
        UNROLL (v, vectors)
            store_up_to(out + row * stride + v * LANES, bounded(sums[row][v], bounds), v + 1 < vectors ? LANES : last);
}

/* The ends of a tile are far apart in memory, where no hardware prefetcher follows. */
INLINE void fetch_rows(const float *first, int64_t stride, int rows, int vectors)
{
    enum { LINE_FLOATS = LINE_BYTES / sizeof(float) };
    UNROLL (row, rows)
        UNROLL (line, (vectors * LANES + LINE_FLOATS - 1) / LINE_FLOATS)
            __builtin_prefetch(first + row * stride + line * LINE_FLOATS);
}

INLINE void multiply_shaped(const struct tile *tile, int rows, int vectors)
{
    tile_sums sums;
    UNROLL (row, rows)
        UNROLL (v, vectors)
            sums[row][v] = splat(0);
    fetch_rows(tile->out, tile->stride, rows, vectors);
    if (tile->residual)
        fetch_rows(tile->residual, tile->stride, rows, vectors);
    accumulate(tile, sums, rows, vectors);
    finish(tile, sums, rows, vectors);
}

#define EACH_HEIGHT(SHAPE, vectors) \
    SHAPE(1, vectors) SHAPE(2, vectors) SHAPE(3, vectors) SHAPE(4, vectors) SHAPE(5, vectors) SHAPE(6, vectors)
#if TILE_VECTORS == 4
#define EACH_SHAPE(SHAPE) EACH_HEIGHT(SHAPE, 1) EACH_HEIGHT(SHAPE, 2) EACH_HEIGHT(SHAPE, 3) EACH_HEIGHT(SHAPE, 4)
#else
#define EACH_SHAPE(SHAPE) EACH_HEIGHT(SHAPE, 1) EACH_HEIGHT(SHAPE, 2)
#endif
#define DEFINE_TILE(rows, vectors)                                          \
    static TARGET void multiply_##rows##x##vectors(const struct tile *tile) \
    {                                                                       \
        multiply_shaped(tile, rows, vectors);                               \
    }
#define NAME_TILE(rows, vectors) multiply_##rows##x##vectors,

EACH_SHAPE(DEFINE_TILE)

static void multiply(const struct tile *tile)
{
    static void (*const by_shape[TILE_VECTORS * TILE_ROWS])(const struct tile *) = {EACH_SHAPE(NAME_TILE)};
    by_shape[(unsigned)(tile->columns - 1) / LANES * TILE_ROWS + tile->rows - 1](tile);
}

#endif
