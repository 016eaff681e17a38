/* Elementary functions of a vector, for the kernels. Each keeps NaN, and is within 2e-6 of the true value (or of its
 * size, where that is over one). */
#ifndef KERNELS_CPU_FUNCTIONS_H
#define KERNELS_CPU_FUNCTIONS_H
#include "kernels/cpu/vector.h"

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

/* For x <= 0. Far tails become zero, since subnormal numbers slow some processors a hundredfold. */
INLINE vec exp_of_negative(vec x)
{
    const vec rounder = splat(0x1.8p23F); /* adding it leaves the nearest integer in the low bits */
    vec shifted = multiply_add(x, splat((float)M_LOG2E), rounder);
    vec rest = multiply_add(shifted - rounder, splat(-(float)M_LN2), x);
    vec power = (vec)(((vec_bits)shifted + 127) << 23);
    vec result = power * POLYNOMIAL(rest, 1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 0.5F, 1, 1);
    return (vec)((vec_bits)result & ~(vec_bits)(x < splat(-64)));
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

INLINE vec relu(vec x)
{
    return larger(splat(0), x);
}

INLINE vec gelu(vec x)
{
    vec size = smaller(splat(8), magnitude(x));
    return multiply_add(size / reciprocal_erfc(size, M_SQRT1_2), splat(-0.5F), relu(x));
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

INLINE vec gelu_by_tanh(vec x)
{
    vec inner = x * POLYNOMIAL(x * x, 0.044715F, 1) * (float)(M_2_SQRTPI * M_SQRT1_2);
    return x * 0.5F * (1 + hyperbolic_tangent(inner));
}

#endif
