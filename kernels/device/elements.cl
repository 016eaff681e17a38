/* Kernels that gather, scatter and slide windows. A work-item makes one element of the result, unless said otherwise. */

kernel GROUP_OF(ELEMENT_ITEMS) void gather(global const uchar *data, global const uchar *indices, global uchar *out,
                                           global struct fault *fault, struct gather_parameters p)
{
    uint element = get_global_id(0), row = element / p.inner;
    if (element >= p.count)
        return;
    int slice = row / p.n, first = slice * p.index_batch_stride + row % p.n * p.depth;
    for (int axis = 0; axis < p.depth; axis++) {
        int index = checked_index(read_integer(indices, p.index_type, first + axis), p.lengths[axis], fault, p.step);
        if (index < 0)
            return;
        slice = slice * p.lengths[axis] + index;
    }
    write_integer(out, p.type, element, read_integer(data, p.type, slice * p.inner + element % p.inner));
}

kernel GROUP_OF(ELEMENT_ITEMS) void gather_elements(global const uchar *data, global const uchar *indices,
                                                    global uchar *out, global struct fault *fault,
                                                    struct gather_elements_parameters p)
{
    uint element = get_global_id(0), rest = element;
    if (element >= p.count)
        return;
    int index = checked_index(read_integer(indices, p.index_type, element), p.length, fault, p.step);
    if (index < 0)
        return;
    int at = index * p.stride;
    for (int axis = 0; axis < p.rank; rest /= p.dims[axis++])
        at += (int)(rest % p.dims[axis]) * p.strides[axis];
    write_integer(out, p.type, element, read_integer(data, p.type, at));
}

/* A work-item applies one line of updates in order, so that those with the same index do not race. */
kernel GROUP_OF(ELEMENT_ITEMS) void scatter(global const uchar *indices, global const uchar *updates, global uchar *out,
                                            global struct fault *fault, struct scatter_parameters p)
{
    if (get_global_id(0) >= p.lines.count)
        return;
    int4 at = locate_operands(&p.lines, get_global_id(0));
    int type = p.lines.types[0];
    for (int i = 0; i < p.updates; i++) {
        int index = checked_index(read_integer(indices, p.lines.types[1], at.y + i * p.strides[1]), p.length, fault,
                                  p.lines.step);
        if (index < 0)
            return;
        int place = at.x + index * p.strides[0];
        write_integer(out, type, place,
                      fold_elements(p.lines.function, type, read_integer(out, type, place),
                                    read_integer(updates, type, at.z + i * p.strides[2])));
    }
}

kernel GROUP_OF(ELEMENT_ITEMS) void resample(global const float *x, global const int *sources,
                                             global const float *weights, global float *out,
                                             struct resample_parameters p)
{
    uint element = get_global_id(0), row = element / p.inner, first = row % p.positions * p.taps;
    if (element >= p.count)
        return;
    x += row / p.positions * p.length * p.inner + element % p.inner;
    float sum = 0;
    for (uint tap = first; tap < first + p.taps; tap++)
        sum += weights[tap] != 0 ? weights[tap] * x[sources[tap] * p.inner] : 0;
    out[element] = sum;
}

/* The taps along one axis that fall inside the input: the first, and the one after the last. */
INLINE int2 clip_taps(int corner, int length, int size, int dilation)
{
    uint before = max(-corner, 0), room = max(length - corner, 0);
    return (int2)(DIVIDE_UP(before, dilation), min((int)DIVIDE_UP(room, dilation), size));
}

/* Folds the window of one element: into its maximum, or with `convolves` into its weighted sum. */
INLINE float slide(global const float *x, global const float *weights, const struct window_parameters *p, uint element,
                   bool convolves)
{
    int4 corner = window_corner(&p->geometry, element / p->channels);
    int2 ds = clip_taps(corner.x, p->geometry.dims[0], p->size[0], p->dilation[0]);
    int2 hs = clip_taps(corner.y, p->geometry.dims[1], p->size[1], p->dilation[1]);
    int2 ws = clip_taps(corner.z, p->geometry.dims[2], p->size[2], p->dilation[2]);
    uint channel = element % p->channels, depth = convolves ? p->depth : 1;
    uint start = corner.w + (convolves ? channel / p->group_filters * depth : channel) * p->channel_stride;
    float result = convolves ? 0 : -INFINITY;
    for (uint k = 0; k < depth; k++, start += p->channel_stride) {
        for (uint d = ds.x; d < ds.y; d++) {
            for (uint h = hs.x; h < hs.y; h++) {
                uint row =
                    start + d * p->dilation[0] * p->geometry.strides[0] + h * p->dilation[1] * p->geometry.strides[1];
                uint tap = (d * p->size[1] + h) * p->size[2];
#pragma unroll 4
                for (uint w = ws.x; w < ws.y; w++) {
                    float value = x[(int)(row + w * p->dilation[2] * p->geometry.strides[2])];
                    result = convolves ? result + value * weights[((tap + w) * depth + k) * p->weight_stride + channel]
                                       : fold_result(FUNCTION_MAX, result, value, 0.0f).x;
                }
            }
        }
    }
    return result;
}

kernel GROUP_OF(ELEMENT_ITEMS) void max_pool(global const float *x, global float *out, struct window_parameters p)
{
    if (get_global_id(0) < p.count)
        out[get_global_id(0)] = slide(x, x, &p, get_global_id(0), false);
}

kernel GROUP_OF(ELEMENT_ITEMS) void convolve_groups(global const float *x, global const float *weights,
                                                    global const float *bias, global const float *residual,
                                                    global float *out, struct window_parameters p)
{
    uint element = get_global_id(0);
    if (element >= p.count)
        return;
    float sum = slide(x, weights, &p, element, true) + (p.ending.has_bias ? bias[element % p.channels] : 0);
    sum = activate(&p.ending.activation, p.ending.has_residual ? sum + residual[element] : sum).x;
    out[element] = p.ending.has_gate ? sum * residual[element] : sum;
}
