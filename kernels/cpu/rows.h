/* The kernels that work along one row. */
#ifndef KERNELS_CPU_ROWS_H
#define KERNELS_CPU_ROWS_H
#include "kernels/cpu/functions.h"

#define MAP(expression)                              \
    for (int64_t i = 0; i < count; i += LANES)       \
        store_up_to(out + i, expression, count - i); \
    return

#define AT(row) load_up_to((row) + i, count - i)

static TARGET void unary(enum unary function, const float *x, float *out, int64_t count)
{
    switch (function) {
    case UNARY_RELU:
        MAP(relu(AT(x)));
    case UNARY_GELU:
        MAP(gelu(AT(x)));
    case UNARY_GELU_TANH:
        MAP(gelu_by_tanh(AT(x)));
    case UNARY_ERF:
        MAP(error_function(AT(x)));
    default:
        MAP(hyperbolic_tangent(AT(x)));
    }
}

INLINE vec larger_or_nan(vec a, vec b)
{
    return choose((vec_bits)(a >= splat(-INFINITY)), larger(a, b), a);
}

#define OPERAND(name) (name##_step ? AT(name) : splat(*(name)))

static TARGET void binary(enum binary function, const float *a, int64_t a_step, const float *b, int64_t b_step,
                          float *out, int64_t count)
{
    switch (function) {
    case BINARY_ADD:
        MAP(OPERAND(a) + OPERAND(b));
    case BINARY_SUB:
        MAP(OPERAND(a) - OPERAND(b));
    case BINARY_MUL:
        MAP(OPERAND(a) * OPERAND(b));
    case BINARY_DIV:
        MAP(OPERAND(a) / OPERAND(b));
    default:
        MAP(larger_or_nan(OPERAND(a), OPERAND(b)));
    }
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

/* The mean of x - center, or of its square. Four sums hide the latency of the additions. */
INLINE float moment(const float *x, int64_t count, float center, bool squared)
{
    enum { SUMS = 4 };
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
    return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3])) / (float)count;
}

static TARGET void layer_norm(const float *x, const float *scale, const float *shift, float epsilon, float *out,
                              int64_t count)
{
    float mean = moment(x, count, 0, false);
    float factor = 1 / sqrtf(moment(x, count, mean, true) + epsilon);
    MAP(multiply_add((AT(x) - mean) * factor, AT(scale), shift ? AT(shift) : splat(0)));
}

#endif
