/* Attention without the matrix of scores. A group takes ROWS queries of one head through all keys, KEYS at a time. It
 * keeps each row's largest score so far, and rescales its sums when that grows. Heads are at most WIDTH wide. */

#define UNPACK(rows, keys, item_rows, width) enum { ROWS = rows, KEYS = keys, ITEM_ROWS = item_rows, WIDTH = width }
APPLY(UNPACK, (VARIANT));

enum {
    ITEMS_X = ATTENTION_ITEMS_X,
    ITEMS_Y = ROWS / ITEM_ROWS,
    ITEMS = ITEMS_X * ITEMS_Y,
    ITEM_KEYS = KEYS / ITEMS_X,
    QUADS = WIDTH / 4,
    ITEM_QUADS = QUADS / ITEMS_X,
    /* In quads. Odd pitches keep neighbouring rows in different banks. */
    PITCH = QUADS + 1,
    WEIGHT_PITCH = KEYS / 4 + 1,
};

INLINE int head_start(const struct head_layout *layout, int head, int inner_heads)
{
    return head / inner_heads * layout->strides[0] + head % inner_heads * layout->strides[1];
}

/* Starts to load `count` rows from `first` on. Beyond `end`, and beyond the head's width, they are zero. */
INLINE void load_rows(local float4 *to, global const float *from, const struct head_layout *layout, int first,
                      int count, int end)
{
    uint item = get_local_id(0);
    if (layout->aligned) {
        EACH (turn, DIVIDE_UP(count * QUADS, ITEMS)) {
            int row = (item + turn * ITEMS) / QUADS, quad = (item + turn * ITEMS) % QUADS;
            if ((turn + 1) * ITEMS <= count * QUADS || row < count)
                start_copy(to + row * PITCH + quad, from + ((first + row) * layout->row_stride + 4 * quad),
                           first + row < end && 4 * quad < layout->width);
        }
    } else {
        ROLLED
        for (uint i = item; i < count * WIDTH; i += ITEMS) {
            int row = i / WIDTH, column = i % WIDTH;
            bool inside = first + row < end && column < layout->width;
            ((local float *)(to + row * PITCH))[column] =
                inside ? from[(first + row) * layout->row_stride + column * layout->element_stride] : 0;
        }
    }
    COMMIT_COPIES();
}

/* A work-item's rows are ITEMS_Y apart, and its keys ITEMS_X. */
INLINE void score(float scores[ITEM_ROWS][ITEM_KEYS], local const float4 *queries, local const float4 *keys)
{
    EACH (i, ITEM_ROWS)
        EACH (j, ITEM_KEYS)
            scores[i][j] = 0;
#pragma unroll 4
    for (int quad = 0; quad < QUADS; quad++) {
        float4 key[ITEM_KEYS];
        EACH (j, ITEM_KEYS)
            key[j] = keys[j * ITEMS_X * PITCH + quad];
        EACH (i, ITEM_ROWS) {
            float4 query = queries[i * ITEMS_Y * PITCH + quad];
            EACH (j, ITEM_KEYS) {
                scores[i][j] += query.x * key[j].x;
                scores[i][j] += query.y * key[j].y;
                scores[i][j] += query.z * key[j].z;
                scores[i][j] += query.w * key[j].w;
            }
        }
    }
}

INLINE void mix_values(float4 sums[ITEM_ROWS][ITEM_QUADS], local const float4 *weights, local const float4 *values)
{
#pragma unroll 2
    for (int quad = 0; quad < KEYS / 4; quad++) {
        float4 value[4][ITEM_QUADS];
        EACH (k, 4)
            EACH (j, ITEM_QUADS)
                value[k][j] = values[(4 * quad + k) * PITCH + j * ITEMS_X];
        EACH (i, ITEM_ROWS) {
            float4 weight = weights[i * ITEMS_Y * WEIGHT_PITCH + quad];
            EACH (j, ITEM_QUADS) {
                sums[i][j] += weight.x * value[0][j];
                sums[i][j] += weight.y * value[1][j];
                sums[i][j] += weight.z * value[2][j];
                sums[i][j] += weight.w * value[3][j];
            }
        }
    }
}

INLINE void write_quad(global float *row, const struct head_layout *layout, int column, float4 quad)
{
    if (layout->aligned && column < layout->width) {
        *(global float4 *)(row + column) = quad;
        return;
    }
    ROLLED
    for (int i = column; i < min(column + 4, layout->width); i++, quad = quad.yzwx)
        row[i] = quad.x;
}

kernel GROUP_OF(ITEMS) void attention(global const float *q, global const float *k, global const float *v,
                                      global const float *mask, global float *out, struct attention_parameters p)
{
    local float4 queries[ROWS * PITCH], keys_or_values[KEYS * PITCH], weights[ROWS * WEIGHT_PITCH];
    local float4 shares[ROWS][ITEMS_X / 4]; /* what each work-item has found out about a row */
    int blocks = DIVIDE_UP((uint)p.rows, ROWS), head = get_group_id(0) / blocks;
    int first_row = get_group_id(0) % blocks * ROWS;
    uint2 place = place_in_grid(get_local_id(0), ITEMS_X, ITEMS_Y);
    int x = place.x, y = place.y;
    k += head_start(&p.k, head / p.shared_heads, p.inner_heads / p.shared_heads);
    v += head_start(&p.v, head / p.shared_heads, p.inner_heads / p.shared_heads);
    mask += head_start(&p.mask, head, p.inner_heads);
    out += head_start(&p.out, head, p.inner_heads);
    load_rows(queries, q + head_start(&p.q, head, p.inner_heads), &p.q, first_row, ROWS, p.rows);

    float4 sums[ITEM_ROWS][ITEM_QUADS];
    float largest[ITEM_ROWS], total[ITEM_ROWS], scores[ITEM_ROWS][ITEM_KEYS];
    EACH (i, ITEM_ROWS) {
        largest[i] = -INFINITY;
        total[i] = 0;
        EACH (j, ITEM_QUADS)
            sums[i][j] = 0;
    }
    int first_key = 0;
    do {
        load_rows(keys_or_values, k, &p.k, first_key, KEYS, p.keys);
        AWAIT_COPIES(0);
        synchronize();
        score(scores, queries + y * PITCH, keys_or_values + x * PITCH);
        EACH (i, ITEM_ROWS) {
            int row = y + i * ITEMS_Y, mask_row = min(first_row + row, p.rows - 1) * p.mask.row_stride;
            float own = largest[i];
            EACH (j, ITEM_KEYS) {
                int key = first_key + x + j * ITEMS_X;
                float masked = key >= p.keys ? 0 : p.has_mask ? mask[mask_row + key * p.mask.element_stride] : 0;
                scores[i][j] = key < p.keys ? scores[i][j] * p.scale + masked : -INFINITY;
                own = fmax(own, scores[i][j]);
            }
            ((local float *)shares[row])[x] = own;
        }
        synchronize();

        load_rows(keys_or_values, v, &p.v, first_key, KEYS, p.keys);
        EACH (i, ITEM_ROWS) {
            int row = y + i * ITEMS_Y;
            float4 found = fmax(shares[row][0], shares[row][1]);
            float now = fmax(fmax(found.x, found.y), fmax(found.z, found.w));
            float base = now == -INFINITY ? 0 : now; /* a later key may still be visible */
            float shrink = exp(largest[i] - base);
            largest[i] = now;
            total[i] *= shrink;
            EACH (j, ITEM_QUADS)
                sums[i][j] *= shrink;
            EACH (j, ITEM_KEYS) {
                float weight = exp(scores[i][j] - base);
                total[i] += weight;
                ((local float *)(weights + row * WEIGHT_PITCH))[x + j * ITEMS_X] = weight;
            }
        }
        AWAIT_COPIES(0);
        synchronize();
        mix_values(sums, weights + y * WEIGHT_PITCH, keys_or_values + x);
        synchronize();
        first_key += KEYS;
    } while (first_key < p.keys);

    EACH (i, ITEM_ROWS)
        ((local float *)shares[y + i * ITEMS_Y])[x] = total[i];
    synchronize();
    EACH (i, ITEM_ROWS) {
        int row = y + i * ITEMS_Y;
        float4 found = shares[row][0] + shares[row][1];
        float sum = (found.x + found.y) + (found.z + found.w), factor = 1 / sum;
        if (first_row + row < p.rows)
            EACH (j, ITEM_QUADS)
                write_quad(out + (first_row + row) * p.out.row_stride, &p.out, 4 * (x + j * ITEMS_X),
                           p.nan_to_zero && !(sum > 0) ? 0.0f : sums[i][j] * factor);
    }
}
