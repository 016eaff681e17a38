/* The kernels that work along one row. */
#ifndef KERNELS_CPU_ROWS_H
#define KERNELS_CPU_ROWS_H
#include "kernels/cpu/functions.h"

static TARGET void blend(const float *matrix, const int32_t *rows, const float *weights, int64_t taps, float *out,
                         int64_t count)
{
    EACH_VECTOR (i, count) {
        vec sum = splat(0);
        for (int64_t tap = 0; tap < taps; tap++)
            if (weights[tap] != 0)
                sum = multiply_add(AT(matrix + rows[tap] * count), splat(weights[tap]), sum);
        store_up_to(out + i, sum, count - i);
    }
}

static TARGET void rotate(const float *x, const float *cosines, const float *sines, float *out, int64_t count)
{
    count /= 2;
    EACH_VECTOR (i, count) {
        vec first = AT(x), second = AT(x + count);
        store_up_to(out + i, first * AT(cosines) - second * AT(sines), count - i);
        store_up_to(out + count + i, second * AT(cosines + count) + first * AT(sines + count), count - i);
    }
}

enum { SUMS = 4 }; /* as many hide the latency of an addition */

/* Sums up one vector of columns, less `center`, and their squares. */
INLINE void sum_down(const float *column, int64_t stride, int64_t rows, int64_t left, vec center, vec *sum,
                     vec *squares)
{
    vec sums[2][SUMS] = {0};
    for (int64_t row = 0; row < rows; row += SUMS) {
        UNROLL (part, SUMS) {
            if (row + part >= rows)
                continue;
            vec distance = load_up_to(column + (row + part) * stride, left) - center;
            sums[0][part] += distance;
            sums[1][part] = multiply_add(distance, distance, sums[1][part]);
        }
    }
    *sum = (sums[0][0] + sums[0][1]) + (sums[0][2] + sums[0][3]);
    *squares = (sums[1][0] + sums[1][1]) + (sums[1][2] + sums[1][3]);
}

static TARGET void column_sums(const float *matrix, int64_t stride, int64_t rows, int64_t count, float *sums)
{
    EACH_VECTOR (i, count) {
        vec sum, unused;
        sum_down(matrix + i, stride, rows, count - i, splat(0), &sum, &unused);
        store_up_to(sums + i, sum, count - i);
    }
}

/* Sums are taken around the first row, which keeps their digits under a large mean. */
static TARGET void column_moments(const float *matrix, int64_t rows, int64_t count, float *means, float *spreads)
{
    EACH_VECTOR (i, count) {
        vec first = AT(matrix), sum, squares;
        sum_down(matrix + i, count, rows, count - i, first, &sum, &squares);
        vec shift = sum / (float)rows;
        store_up_to(means + i, first + shift, count - i);
        store_up_to(spreads + i, larger(splat(0), squares - sum * shift), count - i);
    }
}

static TARGET int64_t visible_end(const float *mask, int64_t count)
{
    while (count >= LANES && !any_lane(~(vec_bits)(load(mask + count - LANES) < -1e38F)))
        count -= LANES;
    while (count && count < LANES && mask[count - 1] < -1e38F)
        count--;
    return count;
}

static TARGET bool softmax(const float *x, float *out, int64_t count)
{
    int rest = (int)(count % LANES);
    int64_t whole = count - rest;
    vec last = choose(first_lanes(rest), load_first(x + whole, rest), splat(-INFINITY));
    vec peak = last;
    for (int64_t i = 0; i < whole; i += LANES)
        peak = larger(peak, load(x + i));
    peak = splat(largest_lane(peak));

    last = exp_of_negative(last - peak);
    vec sum = last;
    for (int64_t i = 0; i < whole; i += LANES) {
        vec weight = exp_of_negative(load(x + i) - peak);
        store(out + i, weight);
        sum += weight;
    }
    float share = 1 / sum_of_lanes(sum);
    for (int64_t i = 0; i < whole; i += LANES)
        store(out + i, load(out + i) * share);
    store_first(out + whole, last * share, rest);
    return !isnan(share);
}

/* The sum of x - center, or of its square. */
INLINE float moment(const float *x, int64_t count, float center, bool squared)
{
    vec sums[SUMS] = {0};
    int64_t i = 0;
    for (; i + SUMS * LANES <= count; i += SUMS * LANES) {
        UNROLLED
        for (int part = 0; part < SUMS; part++) {
            vec term = load(x + i + part * LANES) - center;
            sums[part] = squared ? multiply_add(term, term, sums[part]) : sums[part] + term;
        }
    }
    for (; i < count; i += LANES) {
        vec term = (vec)((vec_bits)(AT(x) - center) & first_lanes(count - i < LANES ? (int)(count - i) : LANES));
        sums[0] += squared ? term * term : term;
    }
    return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static TARGET float row_sum(const float *x, int64_t count)
{
    return moment(x, count, 0, false);
}

static TARGET void normalize(const struct normalization *how, const float *x, float *out, int64_t count)
{
    const float *scale = how->scale, *shift = how->shift;
    float mean = how->centers ? moment(x, count, 0, false) / (float)count : 0;
    float factor = 1 / sqrtf(moment(x, count, mean, true) / (float)count + how->epsilon);
    EACH_VECTOR (i, count) {
        vec normal = (AT(x) - mean) * factor;
        store_up_to(out + i, multiply_add(normal, scale ? AT(scale) : splat(1), shift ? AT(shift) : splat(0)),
                    count - i);
    }
}

#endif
