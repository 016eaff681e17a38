/* Kernels in which a group reduces one row. Their later passes find the row in the cache. */

#define EACH_QUAD(i, length) _Pragma("unroll 4") for (uint i = 4 * get_local_id(0); i < (length); i += 4 * ROW_ITEMS)

/* Elements beyond the end of the row are `filler`. */
INLINE float4 read_quad(global const float *restrict row, const struct row_parameters *p, uint i, float filler)
{
    if (p->aligned)
        return *(global const float4 *)(row + i);
    uint left = p->length - i;
    return (float4)(row[i], left > 1 ? row[i + 1] : filler, left > 2 ? row[i + 2] : filler,
                    left > 3 ? row[i + 3] : filler);
}

INLINE void write_quad(global float *restrict row, const struct row_parameters *p, uint i, float4 quad)
{
    if (p->aligned) {
        *(global float4 *)(row + i) = quad;
        return;
    }
    ROLLED
    for (uint end = min(i + 4, (uint)p->length); i < end; i++, quad = quad.yzwx)
        row[i] = quad.x;
}

INLINE float fold(float4 quad, bool maximum)
{
    return maximum ? fmax(fmax(quad.x, quad.y), fmax(quad.z, quad.w)) : (quad.x + quad.y) + (quad.z + quad.w);
}

/* Each reduction of a kernel has its own `shares`, so one barrier is enough. */
INLINE float reduce(local float4 *shares, float4 own, bool maximum)
{
    ((local float *)shares)[get_local_id(0)] = fold(own, maximum);
    synchronize();
    float4 all = shares[0];
    for (int i = 1; i < ROW_ITEMS / 4; i++)
        all = maximum ? fmax(all, shares[i]) : all + shares[i];
    return fold(all, maximum);
}

kernel GROUP_OF(ROW_ITEMS) void softmax(global const float *restrict x, global float *restrict out,
                                        struct row_parameters p)
{
    local float4 shares[2][ROW_ITEMS / 4];
    x += get_group_id(0) * p.length;
    out += get_group_id(0) * p.length;
    float4 own_largest = -INFINITY, sums = 0;
    EACH_QUAD (i, p.length)
        own_largest = fmax(own_largest, read_quad(x, &p, i, -INFINITY));
    float largest = reduce(shares[0], own_largest, true);
    EACH_QUAD (i, p.length)
        sums += exp(read_quad(x, &p, i, -INFINITY) - largest);
    float factor = 1 / reduce(shares[1], sums, false);
    EACH_QUAD (i, p.length)
        write_quad(out, &p, i, exp(read_quad(x, &p, i, largest) - largest) * factor);
}

kernel GROUP_OF(ROW_ITEMS) void layer_norm(global const float *restrict x, global const float *restrict scale,
                                           global const float *restrict bias, global float *restrict out,
                                           struct row_parameters p)
{
    local float4 shares[2][ROW_ITEMS / 4];
    x += get_group_id(0) * p.length;
    out += get_group_id(0) * p.length;
    float4 sums = 0, squares = 0;
    EACH_QUAD (i, p.length)
        sums += read_quad(x, &p, i, 0);
    float mean = reduce(shares[0], sums, false) / p.length;
    EACH_QUAD (i, p.length) {
        float4 deviation = read_quad(x, &p, i, mean) - mean;
        squares += deviation * deviation;
    }
    float factor = 1 / sqrt(reduce(shares[1], squares, false) / p.length + p.epsilon);
    EACH_QUAD (i, p.length) {
        float4 scaled = (read_quad(x, &p, i, mean) - mean) * factor * read_quad(scale, &p, i, 0);
        write_quad(out, &p, i, p.has_bias ? scaled + read_quad(bias, &p, i, 0) : scaled);
    }
}

kernel GROUP_OF(ROW_ITEMS) void mean(global const float *x, global float *out, struct mean_parameters p)
{
    local float4 shares[ROW_ITEMS / 4];
    int row = get_group_id(0);
    x += row / p.inner * p.strides[0] + row % p.inner * p.strides[1];
    float sum = 0, lost = 0; /* Kahan's sum, since a mean may run over a whole tensor */
    for (uint i = get_local_id(0); i < p.length; i += ROW_ITEMS) {
        float term = x[(int)i * p.strides[2]] - lost, next = sum + term;
        lost = isfinite(next) ? (next - sum) - term : 0;
        sum = next;
    }
    sum = reduce(shares, (float4)(sum, 0, 0, 0), false);
    if (get_local_id(0) == 0)
        out[row] = sum / p.length;
}
