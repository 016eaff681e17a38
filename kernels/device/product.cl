/* Matrix products and convolutions, with their scale, bias, residual, activation and gate.
 *
 * A group makes one tile of the result. It brings both matrices through local memory TILE_DEPTH at a time, loading later
 * stages while it multiplies the current one. Each work-item keeps ITEM_ROWS x ITEM_COLUMNS sums in registers. Where a
 * result has too few tiles to fill the device, SLICES sets of work-items share out the depth. A convolution differs only
 * in its loader: its left matrix is never written down. */

#define UNPACK(rows, columns, depth, item_rows, item_columns, slices, stages, delay, loader)                 \
    enum { TILE_ROWS = rows, TILE_COLUMNS = columns, TILE_DEPTH = depth, SLICES = slices, LOADER = loader }; \
    enum { ITEM_ROWS = item_rows, ITEM_COLUMNS = item_columns, STAGES = stages, DELAY = delay }
APPLY(UNPACK, (VARIANT));

enum {
    ITEMS_X = TILE_COLUMNS / ITEM_COLUMNS,
    ITEMS_Y = TILE_ROWS / ITEM_ROWS,
    ITEMS = ITEMS_X * ITEMS_Y * SLICES,
    ITEM_QUADS = ITEM_COLUMNS / 4,
    /* A transposed left tile takes a quarter of the registers to read, but cannot be copied in the background. */
    TRANSPOSED = ITEM_ROWS % 4 == 0,
    /* From here on, sizes in local memory count quads. The left tile's padding spreads it over the banks. */
    A_WIDTH = TILE_DEPTH / 4,
    A_PITCH = TRANSPOSED ? TILE_ROWS + 2 : A_WIDTH + 1, /* from four steps of depth to the next, or from row to row */
    B_WIDTH = TILE_COLUMNS / 4,
    B_START = (TRANSPOSED ? A_WIDTH : TILE_ROWS) * A_PITCH,
    STAGE_SIZE = B_START + TILE_DEPTH * B_WIDTH,
    LOCAL_SIZE = LARGER(STAGES * STAGE_SIZE, ITEMS *ITEM_ROWS),
    /* The group loads this many rows at once, and so many times for a stage. */
    A_STEP = ITEMS / A_WIDTH,
    A_LOADS = DIVIDE_UP(TILE_ROWS, A_STEP),
    B_STEP = ITEMS / B_WIDTH,
    B_LOADS = DIVIDE_UP(TILE_DEPTH, B_STEP),
    A_IS_ASYNC = HAS_ASYNC_COPIES && (int)LOADER != LOADER_ELEMENTS && !TRANSPOSED,
};

/* One work-item's share of the loading. Without asynchronous copies, a stage waits in registers. */
struct share {
    global const float *a, *b;
    global const int4 *taps;
    uint a_row, a_quad, b_row, b_quad;
    int4 corners[A_LOADS];
    float4 held_a[A_LOADS], held_b[B_LOADS];
};

INLINE bool loads_a(const struct share *share, int i)
{
    return (i + 1) * A_STEP <= TILE_ROWS || share->a_row + i * A_STEP < TILE_ROWS;
}

INLINE bool loads_b(const struct share *share, int i)
{
    return (i + 1) * B_STEP <= TILE_DEPTH || share->b_row + i * B_STEP < TILE_DEPTH;
}

INLINE local float4 *place_of_a(const struct share *share, local float4 *stage, int i)
{
    return stage + (share->a_row * A_PITCH + share->a_quad) + i * A_STEP * A_PITCH;
}

INLINE local float4 *place_of_b(const struct share *share, local float4 *stage, int i)
{
    return stage + (share->b_row * B_WIDTH + share->b_quad) + (B_START + i * B_STEP * B_WIDTH);
}

INLINE void load_quad(bool async, local float4 *place, float4 *held, global const float *from, bool wanted)
{
    if (async)
        start_copy(place, from, wanted);
    else
        *held = wanted ? *(global const float4 *)from : 0.0f;
}

INLINE float load_element(const struct share *share, const struct product_parameters *p, int i, uint k)
{
    int4 at = window_move(share->corners[i], share->taps[min(k, (uint)p->depth - 1)]);
    return k < p->depth && window_holds(&p->geometry, at) ? share->a[at.w] : 0;
}

/* Stages come in order. Whatever lies beyond the depth, or in a convolution's padding, is loaded as zero. */
INLINE void start_loading(struct share *share, const struct product_parameters *p, local float4 *stage, uint start)
{
    uint k = start + 4 * share->a_quad;
    int4 tap = (int)LOADER == LOADER_QUADS ? share->taps[min(k, (uint)p->depth - 1) / 4] : 0;
    EACH (i, A_LOADS) {
        if (!loads_a(share, i))
            continue;
        int4 at = window_move(share->corners[i], tap);
        if ((int)LOADER == LOADER_ELEMENTS)
            share->held_a[i] = (float4)(load_element(share, p, i, k), load_element(share, p, i, k + 1),
                                        load_element(share, p, i, k + 2), load_element(share, p, i, k + 3));
        else
            load_quad(A_IS_ASYNC, place_of_a(share, stage, i), &share->held_a[i], share->a + at.w,
                      k < p->depth && ((int)LOADER == LOADER_ROWS || window_holds(&p->geometry, at)));
    }
    if ((int)LOADER == LOADER_ROWS)
        share->a += TILE_DEPTH;
    int rows_left = p->depth - (int)(start + share->b_row);
    EACH (i, B_LOADS) {
        if (loads_b(share, i))
            load_quad(HAS_ASYNC_COPIES, place_of_b(share, stage, i), &share->held_b[i], share->b,
                      i * B_STEP < rows_left);
        share->b += (long)p->b_row_stride * (i + 1 < B_LOADS ? B_STEP : TILE_DEPTH - i * B_STEP);
    }
    COMMIT_COPIES();
}

INLINE void store_a(const struct share *share, local float4 *stage, int i)
{
    float4 quad = share->held_a[i];
    local float *column = (local float *)(stage + share->a_quad * A_PITCH) + share->a_row + i * A_STEP;
    if (TRANSPOSED)
        column[0] = quad.x, column[TILE_ROWS] = quad.y, column[2 * TILE_ROWS] = quad.z, column[3 * TILE_ROWS] = quad.w;
    else
        *place_of_a(share, stage, i) = quad;
}

INLINE void finish_loading(const struct share *share, local float4 *stage)
{
    EACH (i, A_LOADS)
        if (!A_IS_ASYNC && loads_a(share, i))
            store_a(share, stage, i);
    EACH (i, B_LOADS)
        if (!HAS_ASYNC_COPIES && loads_b(share, i))
            *place_of_b(share, stage, i) = share->held_b[i];
}

INLINE float element_of(float4 quad, int i)
{
    return i == 0 ? quad.x : i == 1 ? quad.y : i == 2 ? quad.z : quad.w;
}

/* A work-item's rows, or its quads of rows, are ITEMS_Y apart. Its quads of columns are ITEMS_X apart. */
INLINE uint row_of_item(uint y, int i)
{
    return TRANSPOSED ? (i / 4 * ITEMS_Y + y) * 4 + i % 4 : y + i * ITEMS_Y;
}

/* This and the next take four steps of depth. */
INLINE void multiply_transposed(float4 sums[ITEM_ROWS][ITEM_QUADS], local const float4 *a, local const float4 *b)
{
    EACH (k, 4) {
        float4 left[DIVIDE_UP(ITEM_ROWS, 4)], right[ITEM_QUADS];
        EACH (i, ITEM_ROWS / 4)
            left[i] = a[k * (TILE_ROWS / 4) + i * ITEMS_Y];
        EACH (j, ITEM_QUADS)
            right[j] = b[k * B_WIDTH + j * ITEMS_X];
        EACH (i, ITEM_ROWS)
            EACH (j, ITEM_QUADS)
                sums[i][j] += element_of(left[i / 4], i % 4) * right[j];
    }
}

INLINE void multiply_rows(float4 sums[ITEM_ROWS][ITEM_QUADS], local const float4 *a, local const float4 *b)
{
    float4 right[4][ITEM_QUADS];
    EACH (k, 4)
        EACH (j, ITEM_QUADS)
            right[k][j] = b[k * B_WIDTH + j * ITEMS_X];
    EACH (i, ITEM_ROWS) {
        float4 left = a[i * ITEMS_Y * A_PITCH];
        EACH (k, 4)
            EACH (j, ITEM_QUADS)
                sums[i][j] += element_of(left, k) * right[k][j];
    }
}

struct result {
    global const float *bias, *residual;
    global float *out;
    uint row, column;
};

/* With whole quads, this is done while the sums are in registers, so that all the loads are in flight together. */
INLINE void scale_and_add(float4 sums[ITEM_ROWS][ITEM_QUADS], const struct result *result,
                          const struct product_parameters *p, uint2 place, bool adds)
{
    EACH (j, ITEM_QUADS) {
        uint column = min(result->column + 4 * (place.x + j * ITEMS_X), (uint)p->columns - 4);
        float4 bias = adds && p->ending.has_bias ? *(global const float4 *)(result->bias + column) : 0.0f;
        EACH (i, ITEM_ROWS)
            sums[i][j] = sums[i][j] * p->scale + bias;
        if (adds && p->ending.has_residual) {
            EACH (i, ITEM_ROWS) {
                uint row = min(result->row + row_of_item(place.y, i), (uint)p->rows - 1);
                sums[i][j] += *(global const float4 *)(result->residual + (row * p->out_row_stride + column));
            }
        }
    }
}

INLINE void write_quad(const struct result *result, const struct product_parameters *p, uint row, uint column,
                       float4 sum)
{
    uint at = row * p->out_row_stride + column, count = min(p->columns - column, 4u);
    if (!p->aligned_out) {
        ROLLED
        for (uint i = 0; i < count; i++) {
            float addend = (p->ending.has_bias ? result->bias[column + i] : 0) +
                           (p->ending.has_residual ? result->residual[at + i] : 0);
            sum += (int4)(0, 1, 2, 3) == (int)i ? addend : 0.0f;
        }
    }
    sum = activate(&p->ending.activation, sum);
    if (p->aligned_out) {
        if (p->ending.has_gate)
            sum *= *(global const float4 *)(result->residual + at);
        *(global float4 *)(result->out + at) = sum;
    } else {
        ROLLED
        for (uint i = 0; i < count; i++)
            result->out[at + i] = element_of(sum, i) * (p->ending.has_gate ? result->residual[at + i] : 1);
    }
}

/* The sums have been laid out as [SLICES][TILE_ROWS][ITEMS_X]. Going through local memory adds up the slices, and
 * leaves one copy of the activation's code. */
INLINE void write_columns(const struct result *result, const struct product_parameters *p, local const float4 *sums,
                          uint first_quad)
{
    ROLLED
    for (uint i = get_local_id(0); i < TILE_ROWS * ITEMS_X; i += ITEMS) {
        float4 sum = sums[i];
        UNROLLED
        for (int slice = 1; slice < SLICES; slice++)
            sum += sums[i + slice * TILE_ROWS * ITEMS_X];
        uint row = result->row + i / ITEMS_X, column = result->column + 4 * (first_quad + i % ITEMS_X);
        if (row < p->rows && column < p->columns)
            write_quad(result, p, row, column, sum);
    }
}

kernel GROUP_OF(ITEMS) void product(global const float *a, global const float *b, global const float *bias,
                                    global const float *residual, global const int4 *taps, global float *out,
                                    struct product_parameters p)
{
    local float4 memory[LOCAL_SIZE];
    uint item = get_local_id(0), group = get_group_id(0);
    uint across = DIVIDE_UP((uint)p.columns, TILE_COLUMNS), down = DIVIDE_UP((uint)p.rows, TILE_ROWS);
    int matrix = group / (across * down), outer = matrix / p.inner_matrices, inner = matrix % p.inner_matrices;
    uint first_row = group / across % down * TILE_ROWS, first_column = group % across * TILE_COLUMNS;

    /* Rows and columns beyond the edge repeat others. Their sums are not written. */
    struct share share;
    share.a_row = item / A_WIDTH, share.a_quad = item % A_WIDTH;
    share.b_row = item / B_WIDTH, share.b_quad = item % B_WIDTH;
    share.a = a + (outer * p.a_strides[0] + inner * p.a_strides[1]);
    share.b = b + (outer * p.b_strides[0] + inner * p.b_strides[1]) +
              min(first_column + 4 * share.b_quad, (uint)(p.columns - 1) / 4 * 4);
    share.b += (long)p.b_row_stride * share.b_row;
    if ((int)LOADER == LOADER_ROWS)
        share.a += 4 * share.a_quad;
    share.taps = taps;
    EACH (i, A_LOADS) {
        int row = min(first_row + share.a_row + i * A_STEP, (uint)p.rows - 1);
        share.corners[i] = (int)LOADER == LOADER_ROWS ? (int4)(0, 0, 0, row * p.geometry.image_stride)
                                                      : window_corner(&p.geometry, row);
    }

    uint slice = SLICES > 1 ? item / (ITEMS_X * ITEMS_Y) : 0;
    uint2 place = place_in_grid(item % (ITEMS_X * ITEMS_Y), ITEMS_X, ITEMS_Y);
    float4 sums[ITEM_ROWS][ITEM_QUADS];
    EACH (i, ITEM_ROWS * ITEM_QUADS)
        sums[i / ITEM_QUADS][i % ITEM_QUADS] = 0;

    EACH (stage, STAGES - 1) {
        start_loading(&share, &p, memory + stage * STAGE_SIZE, stage * TILE_DEPTH);
        finish_loading(&share, memory + stage * STAGE_SIZE);
    }
    uint current = 0, spare = (STAGES - 1) * STAGE_SIZE, k = 0;
    do {
        AWAIT_COPIES(STAGES - 2);
        synchronize();
        local const float4 *left =
            memory + current + (TRANSPOSED ? place.y + slice * A_PITCH : place.y * A_PITCH + slice);
        local const float4 *right = memory + current + (B_START + slice * 4 * B_WIDTH + place.x);
        if (!DELAY)
            start_loading(&share, &p, memory + spare, k + (STAGES - 1) * TILE_DEPTH);
        EACH (turn, A_WIDTH / SLICES) {
            if (TRANSPOSED)
                multiply_transposed(sums, left + turn * SLICES * A_PITCH, right + turn * SLICES * 4 * B_WIDTH);
            else
                multiply_rows(sums, left + turn * SLICES, right + turn * SLICES * 4 * B_WIDTH);
            if (turn + 1 == DELAY)
                start_loading(&share, &p, memory + spare, k + (STAGES - 1) * TILE_DEPTH);
        }
        finish_loading(&share, memory + spare);
        spare = current;
        current = current == (STAGES - 1) * STAGE_SIZE ? 0 : current + STAGE_SIZE;
        k += TILE_DEPTH;
    } while (k < p.depth);
    AWAIT_COPIES(0);

    struct result result = {bias + matrix * p.bias_matrix_stride, residual + matrix * p.out_matrix_stride,
                            out + matrix * p.out_matrix_stride, first_row, first_column};
    scale_and_add(sums, &result, &p, place, p.aligned_out && slice == 0);
    EACH (j, ITEM_QUADS) {
        synchronize();
        EACH (i, ITEM_ROWS)
            memory[(slice * TILE_ROWS + row_of_item(place.y, i)) * ITEMS_X + place.x] = sums[i][j];
        synchronize();
        write_columns(&result, &p, memory, j * ITEMS_X);
    }
}
