/* Kernels in which a group reduces one row. Their later passes find the row in the cache. */

#define EACH_ELEMENT(i, length) _Pragma("unroll 4") for (uint i = get_local_id(0); i < (length); i += ROW_ITEMS)

/* Each reduction of a kernel has its own `shares`, so one barrier is enough. */
INLINE float reduce(local float4 *shares, float own, bool maximum)
{
    ((local float *)shares)[get_local_id(0)] = own;
    synchronize();
    float4 all = shares[0];
    for (int i = 1; i < ROW_ITEMS / 4; i++)
        all = maximum ? fmax(all, shares[i]) : all + shares[i];
    return maximum ? fmax(fmax(all.x, all.y), fmax(all.z, all.w)) : (all.x + all.y) + (all.z + all.w);
}

kernel GROUP_OF(ROW_ITEMS) void softmax(global const float *restrict x, global float *restrict out,
                                        struct row_parameters p)
{
    local float4 shares[2][ROW_ITEMS / 4];
    x += get_group_id(0) * p.length;
    out += get_group_id(0) * p.length;
    float largest = -INFINITY, sum = 0;
    EACH_ELEMENT (i, p.length)
        largest = fmax(largest, x[i]);
    largest = reduce(shares[0], largest, true);
    EACH_ELEMENT (i, p.length)
        sum += exp(x[i] - largest);
    float factor = 1 / reduce(shares[1], sum, false);
    EACH_ELEMENT (i, p.length)
        out[i] = exp(x[i] - largest) * factor;
}

kernel GROUP_OF(ROW_ITEMS) void layer_norm(global const float *restrict x, global const float *restrict scale,
                                           global const float *restrict bias, global float *restrict out,
                                           struct row_parameters p)
{
    local float4 shares[2][ROW_ITEMS / 4];
    x += get_group_id(0) * p.length;
    out += get_group_id(0) * p.length;
    float sum = 0, squares = 0;
    EACH_ELEMENT (i, p.length)
        sum += x[i];
    float mean = reduce(shares[0], sum, false) / p.length;
    EACH_ELEMENT (i, p.length)
        squares += (x[i] - mean) * (x[i] - mean);
    float factor = 1 / sqrt(reduce(shares[1], squares, false) / p.length + p.epsilon);
    EACH_ELEMENT (i, p.length)
        out[i] = (x[i] - mean) * factor * scale[i] + (p.has_bias ? bias[i] : 0);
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
    sum = reduce(shares, sum, false);
    if (get_local_id(0) == 0)
        out[row] = sum / p.length;
}
