/* The transforms of Winograd's F(4x4, 3x3) convolution, at the points 0, 1, -1, 2, -2 and infinity (Lavin and Gray,
 * "Fast Algorithms for Convolutional Neural Networks"). */
#ifndef KERNELS_CPU_WINOGRAD_H
#define KERNELS_CPU_WINOGRAD_H
#include "kernels/cpu/functions.h"

INLINE vec plus_times(vec a, float factor, vec b)
{
    return multiply_add(splat(factor), b, a);
}

INLINE void spread_line(const vec d[PATCH_SIDE], vec *out, int step)
{
    vec even_one = plus_times(d[4], -4, d[2]), odd_one = plus_times(d[3], -4, d[1]);
    vec even_two = d[4] - d[2], odd_two = d[3] - d[1];
    out[0] = plus_times(even_two, 4, d[0] - d[2]);
    out[step] = even_one + odd_one;
    out[2 * step] = even_one - odd_one;
    out[3 * step] = plus_times(even_two, 2, odd_two);
    out[4 * step] = plus_times(even_two, -2, odd_two);
    out[5 * step] = plus_times(d[5] - d[3], -4, odd_two);
}

INLINE void spread_channels(const float *const *pixels, float *planes, int64_t plane_stride, int64_t at, int64_t count)
{
    vec halfway[PATCH_SIDE][PATCH_SIDE], line[PATCH_SIDE];
    for (int y = 0; y < PATCH_SIDE; y++) {
        UNROLL (x, PATCH_SIDE)
            line[x] = load_up_to(pixels[y * PATCH_SIDE + x] + at, count);
        spread_line(line, &halfway[0][0] + y, PATCH_SIDE);
    }
    for (int x = 0; x < PATCH_SIDE; x++) {
        spread_line(halfway[x], line, 1);
        UNROLL (y, PATCH_SIDE)
            store_up_to(planes + (y * PATCH_SIDE + x) * plane_stride + at, line[y], count);
    }
}

static TARGET void spread_patch(const float *const *pixels, float *planes, int64_t plane_stride, int64_t channels)
{
    int64_t at = 0;
    for (; at + LANES <= channels; at += LANES)
        spread_channels(pixels, planes, plane_stride, at, LANES);
    if (at < channels)
        spread_channels(pixels, planes, plane_stride, at, channels - at);
}

INLINE void collect_line(const vec m[PATCH_SIDE], vec *out, int step)
{
    vec sum_one = m[1] + m[2], gap_one = m[1] - m[2], sum_two = m[3] + m[4], gap_two = m[3] - m[4];
    out[0] = m[0] + sum_one + sum_two;
    out[step] = plus_times(gap_one, 2, gap_two);
    out[2 * step] = plus_times(sum_one, 4, sum_two);
    out[3 * step] = plus_times(gap_one, 8, gap_two) + m[5];
}

INLINE void collect_channels(const struct patch *patch, int64_t at, int64_t count)
{
    vec halfway[PATCH_STEP][PATCH_SIDE], line[PATCH_SIDE];
    for (int x = 0; x < PATCH_SIDE; x++) {
        UNROLL (y, PATCH_SIDE)
            line[y] = load_up_to(patch->planes + (y * PATCH_SIDE + x) * patch->plane_stride + at, count);
        collect_line(line, &halfway[0][0] + x, PATCH_SIDE);
    }
    vec bias = patch->bias ? load_up_to(patch->bias + at, count) : splat(0);
    for (int y = 0; y < patch->rows; y++) {
        collect_line(halfway[y], line, 1);
        UNROLL (x, PATCH_STEP) {
            int64_t place = y * patch->row_stride + x * patch->channels + at;
            if (x >= patch->columns)
                continue;
            vec sum = patch->residual ? bias + load_up_to(patch->residual + place, count) : bias;
            store_up_to(patch->out + place, bounded(sum + line[x], patch->bounds), count);
        }
    }
}

static TARGET void collect_patch(const struct patch *given)
{
    const struct patch patch = *given;
    int64_t at = 0;
    for (; at + LANES <= patch.channels; at += LANES)
        collect_channels(&patch, at, LANES);
    if (at < patch.channels)
        collect_channels(&patch, at, patch.channels - at);
}

#endif
