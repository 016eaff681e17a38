/* What the kernels of every instruction set are written in. A set's file defines LANES, TILE_VECTORS and TARGET,
 * includes this, defines the primitives that are declared here, and then includes set.h. */
#ifndef KERNELS_CPU_VECTOR_H
#define KERNELS_CPU_VECTOR_H
#include "kernels/cpu/kernels.h"

#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED _Pragma("GCC unroll 16")
#define UNROLL(index, count) UNROLLED for (int index = 0; (index) < (count); (index)++)
#define EACH_VECTOR(i, count) for (int64_t i = 0; i < (count); i += LANES)
#define AT(row) load_up_to((row) + i, count - i)

typedef float vec __attribute__((vector_size(LANES * 4)));
typedef uint32_t vec_bits __attribute__((vector_size(LANES * 4)));
typedef float unaligned_vec __attribute__((vector_size(LANES * 4), aligned(4), may_alias));

INLINE vec splat(float value);
/* a * b + c */
INLINE vec multiply_add(vec a, vec b, vec c);
/* The same, but in place and in order, so that no compiler spills a sum from a tile that fills the registers. */
INLINE vec accumulated(vec a, vec b, vec sum);
/* Both give `b` if either is NaN. */
INLINE vec larger(vec a, vec b);
INLINE vec smaller(vec a, vec b);
INLINE vec square_root(vec x);
/* Lane i of the result is lane `lanes[i]` of x. */
INLINE vec permuted(vec x, vec_bits lanes);
INLINE bool any_lane(vec_bits condition);
/* These touch only the first `count` elements, fewer than LANES. The other lanes load as zero. */
INLINE vec load_first(const float *source, int count);
INLINE void store_first(float *destination, vec value, int count);

INLINE vec load(const float *source)
{
    return *(const unaligned_vec *)source;
}

INLINE void store(float *destination, vec value)
{
    *(unaligned_vec *)destination = value;
}

INLINE vec load_up_to(const float *source, int64_t count)
{
    return count >= LANES ? load(source) : load_first(source, (int)count);
}

INLINE void store_up_to(float *destination, vec value, int64_t count)
{
    if (count >= LANES)
        store(destination, value);
    else
        store_first(destination, value, (int)count);
}

INLINE vec choose(vec_bits condition, vec yes, vec no)
{
    return (vec)((condition & (vec_bits)yes) | (~condition & (vec_bits)no));
}

/* All ones in the first `count` lanes. */
INLINE vec_bits first_lanes(int count)
{
    static const int32_t ones_then_zeros[32] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
    vec_bits mask;
    memcpy(&mask, ones_then_zeros + 16 - count, sizeof mask);
    return mask;
}

INLINE vec magnitude(vec x)
{
    return (vec)((vec_bits)x & 0x7fffffffU);
}

INLINE vec with_sign_of(vec positive, vec x)
{
    return (vec)((vec_bits)positive | ((vec_bits)x & 0x80000000U));
}

/* For folding a vector in log(LANES) dependent operations instead of LANES. */
INLINE vec with_partner(vec x, int distance)
{
    float swapped[LANES]; /* GCC 14 takes a vector that is filled lane by lane for uninitialized */
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        swapped[lane] = x[lane ^ distance];
    return load(swapped);
}

INLINE float sum_of_lanes(vec x)
{
    UNROLLED
    for (int level = 0; level < __builtin_ctz(LANES); level++)
        x += with_partner(x, 1 << level);
    return x[0];
}

INLINE float largest_lane(vec x)
{
    UNROLLED
    for (int level = 0; level < __builtin_ctz(LANES); level++)
        x = larger(x, with_partner(x, 1 << level));
    return x[0];
}

#endif
