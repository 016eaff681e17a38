/* Elementary functions of a vector, for the kernels and for the rows of kernels/functions.h. Each keeps NaN, and is
 * within 2e-6 of the true value (or of its size, where that is over one). */
#ifndef KERNELS_CPU_FUNCTIONS_H
#define KERNELS_CPU_FUNCTIONS_H
#include "kernels/cpu/vector.h"

#define REAL(x) ((x) - (vec){0}) /* a vector, of a float or a vector */
#define CHOOSE(condition, yes, no) choose((vec_bits)(condition), REAL(yes), REAL(no))
#define BITS(x) ((vec_bits)(x))
#define FROM_BITS(bits) ((vec)(bits))
#define LIBM(name, x) each_lane(name##f, x)
#define LIBM_OF_TWO(name, x, y) each_pair_of_lanes(name##f, x, y)

static TARGET vec each_lane(float (*function)(float), vec x)
{
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = function(x[lane]);
    return x;
}

static TARGET vec each_pair_of_lanes(float (*function)(float, float), vec x, vec y)
{
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = function(x[lane], y[lane]);
    return x;
}

/* The coefficients start with the highest power's. */
#define POLYNOMIAL(x, ...) polynomial(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

INLINE vec polynomial(vec x, const float *coefficients, int count)
{
    vec sum = splat(coefficients[0]);
    UNROLLED
    for (int i = 1; i < count; i++)
        sum = multiply_add(sum, x, splat(coefficients[i]));
    return sum;
}

/* Adding this leaves the nearest integer in the low bits, as the exponent of a float has it. */
#define EXPONENT_ROUNDER (0x1.8p23F + 127)

INLINE vec power_of_two(vec rounded)
{
    return (vec)((vec_bits)rounded << 23);
}

/* The polynomial with the least relative error up to ln(2) / 2, which is 1e-7. */
INLINE vec exp_near_zero(vec x)
{
    return POLYNOMIAL(x, 0.0082902295F, 0.0418983908F, 0.166676401F, 0.499991461F, 0.999999705F, 1);
}

/* For x <= 0. Far tails become zero, since subnormal numbers slow some processors a hundredfold. */
INLINE vec exp_of_negative(vec x)
{
    vec rounded = multiply_add(x, splat((float)M_LOG2E), splat(EXPONENT_ROUNDER));
    vec rest = multiply_add(rounded - EXPONENT_ROUNDER, splat(-(float)M_LN2), x);
    return (vec)((vec_bits)(power_of_two(rounded) * exp_near_zero(rest)) & ~(vec_bits)(x < splat(-64)));
}

/* The power of two comes in two halves, so that each is a normal number. So does ln 2, for exact products. */
INLINE vec exponential(vec x)
{
    x = smaller(splat(90), larger(splat(-105), x));
    vec whole = multiply_add(x, splat((float)M_LOG2E), splat(EXPONENT_ROUNDER)) - EXPONENT_ROUNDER;
    vec rest = multiply_add(whole, splat(2.12194440e-4F), multiply_add(whole, splat(-0.693359375F), x));
    vec half = multiply_add(whole, splat(0.5F), splat(EXPONENT_ROUNDER));
    return exp_near_zero(rest) * power_of_two(half) *
           power_of_two(whole - (half - EXPONENT_ROUNDER) + EXPONENT_ROUNDER);
}

INLINE vec exponential_less_one(vec x)
{
    vec near = x * POLYNOMIAL(x, 1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 0.5F, 1);
    return CHOOSE(magnitude(x) < 0.25F, near, exponential(x) - 1);
}

/* x * sigmoid(gate). At the lower bound, the power of two is infinity. */
INLINE vec gated(vec x, vec gate)
{
    gate = smaller(splat(64), larger(splat(-89), gate));
    vec rounded = multiply_add(gate, splat(-(float)M_LOG2E), splat(EXPONENT_ROUNDER));
    vec rest = multiply_add(rounded - EXPONENT_ROUNDER, splat(-(float)M_LN2), -gate);
    return x / multiply_add(power_of_two(rounded), exp_near_zero(rest), splat(1));
}

/* ln(1 + d) = 2 atanh(d / (2 + d)), whose series needs few terms for d <= 1. */
INLINE vec softplus(vec x)
{
    vec decay = exp_of_negative(-magnitude(x)), ratio = decay / (2 + decay);
    vec series = POLYNOMIAL(ratio * ratio, 2.F / 13, 2.F / 11, 2.F / 9, 2.F / 7, 2.F / 5, 2.F / 3, 2);
    return multiply_add(ratio, series, larger(splat(0), x));
}

INLINE vec bounded(vec x, struct bounds bounds)
{
    return smaller(splat(bounds.highest), larger(splat(bounds.lowest), x));
}

INLINE vec saturated(vec x)
{
    return bounded(x, (struct bounds){0, 1});
}

/* 1 / erfc(x * unit) for 0 <= x * unit <= 6, by formula 7.1.28 of Abramowitz and Stegun. */
INLINE vec reciprocal_erfc(vec x, double unit)
{
    double square = unit * unit, fourth = square * square;
    vec root = POLYNOMIAL(x, 0.0000430638 * fourth * square, 0.0002765672 * fourth * unit, 0.0001520143 * fourth,
                          0.0092705272 * square * unit, 0.0422820123 * square, 0.0705230784 * unit, 1);
    root *= root;
    root *= root;
    root *= root;
    return root * root;
}

INLINE vec gelu(vec x)
{
    vec size = smaller(splat(8), magnitude(x));
    return multiply_add(size / reciprocal_erfc(size, M_SQRT1_2), splat(-0.5F), larger(splat(0), x));
}

/* Near zero, this and tanh take their Taylor series, where the general formula would lose its digits. */
INLINE vec error_function(vec x)
{
    vec size = smaller(splat(6), magnitude(x));
    vec series = POLYNOMIAL(size * size, -1.F / 1320, 1.F / 216, -1.F / 42, 0.1F, -1.F / 3, 1);
    vec near = size * series * (float)M_2_SQRTPI, far = 1 - 1 / reciprocal_erfc(size, 1);
    return with_sign_of(choose((vec_bits)(size < splat(0.6F)), near, far), x);
}

INLINE vec hyperbolic_tangent(vec x)
{
    vec size = magnitude(x), decay = exp_of_negative(size * -2);
    vec near = size * POLYNOMIAL(size * size, -17.F / 315, 2.F / 15, -1.F / 3, 1);
    return with_sign_of(choose((vec_bits)(size < splat(0.2F)), near, (1 - decay) / (1 + decay)), x);
}

#endif
