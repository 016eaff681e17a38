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
        int64_t k = 0;
        for (int64_t whole = tile->depth & -TILE_UNROLL; k < whole; k += TILE_UNROLL) {
            UNROLL (i, TILE_UNROLL) {
                if (i % ROWS_PER_FETCH == 0) {
                    __builtin_prefetch((const void *)upcoming, 0, 2);
                    upcoming += upcoming_step * ROWS_PER_FETCH;
                }
                add_outer_product(sums, a, k + i, b, rows, vectors);
                b += PANEL_COLUMNS;
            }
        }
        for (; k < tile->depth; k++, b += PANEL_COLUMNS)
            add_outer_product(sums, a, k, b, rows, vectors);
    }
}

/* Takes any tile, from sums in memory. */
static __attribute__((noinline)) TARGET void finish_in_memory(const struct tile *given, tile_sums sums)
{
    const struct tile tile = *given;
    for (int column = 0; column < tile.columns; column += LANES) {
        int left = tile.columns - column;
        vec bias = tile.bias ? load_up_to(tile.bias + column, left) : splat(0);
        for (int row = 0; row < tile.rows; row++) {
            int64_t at = row * tile.stride + column;
            vec x = multiply_add(sums[row][column / LANES], splat(tile.scale), bias);
            if (tile.residual)
                x += load_up_to(tile.residual + at, left);
            if (tile.activation)
                x = tile.activation == ACTIVATION_GELU ? gelu(x) : relu(x);
            store_up_to(tile.out + at, x, left);
        }
    }
}

INLINE void finish_in_registers(const struct tile *tile, tile_sums sums, int rows, int vectors)
{
    const float *residual = tile->residual;
    float *out = tile->out;
    int64_t stride = tile->stride;
    UNROLL (v, vectors) {
        vec bias = tile->bias ? load(tile->bias + v * LANES) : splat(0);
        UNROLL (row, rows)
            sums[row][v] = multiply_add(sums[row][v], splat(tile->scale), bias);
    }
    if (residual)
        UNROLL (row, rows)
            UNROLL (v, vectors)
                sums[row][v] += load(residual + row * stride + v * LANES);
    vec floor = splat(tile->activation == ACTIVATION_RELU ? 0 : -INFINITY);
    UNROLL (row, rows)
        UNROLL (v, vectors)
            store(out + row * stride + v * LANES, larger(floor, sums[row][v]));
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
    if (tile->columns == vectors * LANES && tile->activation != ACTIVATION_GELU) {
        finish_in_registers(tile, sums, rows, vectors);
        return;
    }
    tile_sums spilled;
    UNROLL (row, rows)
        UNROLL (v, vectors)
            spilled[row][v] = sums[row][v];
    finish_in_memory(tile, spilled);
}

/* A narrow tile has one vector. Others take the whole panel, whose padding is zeros. */
#define DEFINE_TILES(rows)                                               \
    static TARGET void multiply_##rows##_narrow(const struct tile *tile) \
    {                                                                    \
        multiply_shaped(tile, rows, 1);                                  \
    }                                                                    \
    static TARGET void multiply_##rows##_wide(const struct tile *tile)   \
    {                                                                    \
        multiply_shaped(tile, rows, TILE_VECTORS);                       \
    }

DEFINE_TILES(1)
DEFINE_TILES(2)
DEFINE_TILES(3)
DEFINE_TILES(4)
DEFINE_TILES(5)
DEFINE_TILES(6)

static void multiply(const struct tile *tile)
{
    static void (*const by_shape[TILE_ROWS][2])(const struct tile *) = {
        {multiply_1_narrow, multiply_1_wide}, {multiply_2_narrow, multiply_2_wide},
        {multiply_3_narrow, multiply_3_wide}, {multiply_4_narrow, multiply_4_wide},
        {multiply_5_narrow, multiply_5_wide}, {multiply_6_narrow, multiply_6_wide},
    };
    by_shape[tile->rows - 1][tile->columns > LANES](tile);
}

#endif
