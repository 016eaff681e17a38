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
    EACH_QUAD (i, p.centers ? p.length : 0)
        sums += read_quad(x, &p, i, 0);
    float mean = reduce(shares[0], sums, false) / p.length;
    EACH_QUAD (i, p.length) {
        float4 deviation = read_quad(x, &p, i, mean) - mean;
        squares += deviation * deviation;
    }
    float factor = 1 / sqrt(reduce(shares[1], squares, false) / p.length + p.epsilon);
    EACH_QUAD (i, p.length) {
        float4 scaled = (read_quad(x, &p, i, mean) - mean) * factor * (p.has_scale ? read_quad(scale, &p, i, 0) : 1.0f);
        write_quad(out, &p, i, p.has_bias ? scaled + read_quad(bias, &p, i, 0) : scaled);
    }
}

INLINE float sum_of_items(local float4 *shares, float own)
{
    return reduce(shares, (float4)(own, 0, 0, 0), false);
}

/* The mean of one part of a group of channels, and the sum of the squared distances from that. */
kernel GROUP_OF(ROW_ITEMS) void measure_groups(global const float *x, global float2 *moments, struct group_parameters p)
{
    local float4 shares[2][ROW_ITEMS / 4];
    uint group = get_group_id(0) % p.groups, part = get_group_id(0) / p.groups % p.parts;
    uint image = get_group_id(0) / p.groups / p.parts, width = p.channels / p.groups, first = part * p.part_pixels;
    uint count = min((uint)p.part_pixels, p.pixels - first) * width;
    x += (image * p.pixels + first) * p.channels + group * width;
    float sum = 0, squares = 0;
#pragma unroll 4
    for (uint i = get_local_id(0); i < count; i += ROW_ITEMS)
        sum += x[i / width * p.channels + i % width];
    float mean = sum_of_items(shares[0], sum) / count;
#pragma unroll 4
    for (uint i = get_local_id(0); i < count; i += ROW_ITEMS) {
        float distance = x[i / width * p.channels + i % width] - mean;
        squares += distance * distance;
    }
    squares = sum_of_items(shares[1], squares);
    if (get_local_id(0) == 0)
        moments[(image * p.groups + group) * p.parts + part] = (float2)(mean, squares);
}

/* Gives each channel of one group of one image its factor and its offset. */
kernel GROUP_OF(ROW_ITEMS) void join_groups(global const float2 *moments, global const float *scale,
                                            global const float *bias, global float *factors, global float *offsets,
                                            struct group_parameters p)
{
    local float4 shares[2][ROW_ITEMS / 4];
    uint width = p.channels / p.groups;
    moments += get_group_id(0) * p.parts;
    float sum = 0, squares = 0;
    for (int part = get_local_id(0); part < p.parts; part += ROW_ITEMS)
        sum += moments[part].x * min(p.part_pixels, p.pixels - part * p.part_pixels);
    float mean = sum_of_items(shares[0], sum) / p.pixels;
    for (int part = get_local_id(0); part < p.parts; part += ROW_ITEMS) {
        float distance = moments[part].x - mean;
        squares += moments[part].y / width + distance * distance * min(p.part_pixels, p.pixels - part * p.part_pixels);
    }
    float factor = 1 / sqrt(sum_of_items(shares[1], squares) / p.pixels + p.epsilon);
    for (uint i = get_local_id(0); i < width; i += ROW_ITEMS) {
        uint at = get_group_id(0) * width + i, channel = at % p.channels;
        factors[at] = p.has_scale ? factor * scale[channel] : factor;
        offsets[at] = (p.has_bias ? bias[channel] : 0) - mean * factors[at];
    }
}

INLINE int line_start(const struct line_parameters *p)
{
    int line = get_group_id(0);
    return line / p->inner * p->strides[0] + line % p->inner * p->strides[1];
}

kernel GROUP_OF(ROW_ITEMS) void sum_floats(global const float *x, global float *out, struct line_parameters p)
{
    local float4 shares[ROW_ITEMS / 4];
    x += line_start(&p);
    float sum = 0, lost = 0; /* Kahan's sum, since it may run over a whole tensor */
#pragma unroll 8
    for (uint i = get_local_id(0); i < p.length; i += ROW_ITEMS) {
        float term = x[(int)i * p.strides[2]] - lost, next = sum + term;
        lost = isfinite(next) ? (next - sum) - term : 0;
        sum = next;
    }
    sum = sum_of_items(shares, sum);
    if (get_local_id(0) == 0)
        out[get_group_id(0)] = p.averages ? sum / p.length : sum;
}

INLINE long element_of_line(global const uchar *x, const struct line_parameters *p, int start, uint i)
{
    return read_integer(x, p->type, start + (int)i * p->strides[2]);
}

/* Folds every `step`-th element from `first` up to `end`, which lies beyond it. */
INLINE long fold_part(global const uchar *x, const struct line_parameters *p, uint first, uint end, uint step)
{
    int start = line_start(p);
    long result = element_of_line(x, p, start, first);
    for (uint i = first + step; i < end; i += step)
        result = fold_elements(p->function, p->type, result, element_of_line(x, p, start, i));
    return result;
}

kernel GROUP_OF(ROW_ITEMS) void fold_line(global const uchar *x, global uchar *out, struct line_parameters p)
{
    local long shares[ROW_ITEMS];
    uint item = get_local_id(0);
    if (item < p.length)
        shares[item] = fold_part(x, &p, item, p.length, ROW_ITEMS);
    synchronize();
    if (item)
        return;
    long result = shares[0];
    for (int i = 1; i < min(p.length, (int)ROW_ITEMS); i++)
        result = fold_elements(p.function, p.type, result, shares[i]);
    write_integer(out, p.type, get_group_id(0), result);
}

/* Each work-item takes a stretch of the line, and starts from the sums of the stretches before it. */
kernel GROUP_OF(ROW_ITEMS) void sum_up_line(global const uchar *x, global uchar *out, struct line_parameters p)
{
    local long shares[ROW_ITEMS];
    uint item = get_local_id(0), stretch = DIVIDE_UP((uint)p.length, ROW_ITEMS);
    uint first = item * stretch, end = min(first + stretch, (uint)p.length);
    shares[item] = first < end ? fold_part(x, &p, first, end, 1) : 0;
    synchronize();
    long sum = 0;
    for (uint i = 0; i < item; i++)
        sum = fold_elements(FUNCTION_ADD, p.type, sum, shares[i]);
    for (uint i = first; i < end; i++) {
        sum = fold_elements(FUNCTION_ADD, p.type, sum, element_of_line(x, &p, line_start(&p), i));
        write_integer(out, p.type, get_group_id(0) * p.length + i, sum);
    }
}

/* A candidate is its merit and its index. */
INLINE bool is_better(long2 a, long2 b)
{
    return a.x != b.x ? a.x > b.x : a.y < b.y;
}

/* Each turn finds the best element that comes after the previous one. */
kernel GROUP_OF(ROW_ITEMS) void rank_line(global const uchar *x, global uchar *out, global long *indices,
                                          struct line_parameters p)
{
    local long2 shares[ROW_ITEMS];
    int start = line_start(&p), turn = 0;
    long2 previous = (long2)(LONG_MAX, -1);
    do {
        long2 best = (long2)(LONG_MIN, LONG_MAX);
        for (uint i = get_local_id(0); i < p.length; i += ROW_ITEMS) {
            long order = element_of_line(x, &p, start, i);
            order = p.type == ELEMENT_FLOAT ? order_of_float((int)order) : order;
            long2 candidate = (long2)(p.smallest ? ~order : order, i);
            if (is_better(previous, candidate) && is_better(candidate, best))
                best = candidate;
        }
        shares[get_local_id(0)] = best;
        synchronize();
        previous = shares[0];
        for (int i = 1; i < ROW_ITEMS; i++)
            if (is_better(shares[i], previous))
                previous = shares[i];
        if (get_local_id(0) == 0) {
            indices[get_group_id(0) * p.count + turn] = previous.y;
            write_integer(out, p.type, get_group_id(0) * p.count + turn, element_of_line(x, &p, start, previous.y));
        }
        synchronize();
    } while (++turn < p.count);
}
