/* The kernels for AVX-512, with a tile of 6x64. */
#ifdef __x86_64__
#include <immintrin.h>

#define LANES 16
#define TILE_VECTORS 4
#define TARGET __attribute__((target("avx512f")))
#include "kernels/cpu/vector.h"

INLINE vec splat(float value)
{
    return _mm512_set1_ps(value);
}

INLINE vec multiply_add(vec a, vec b, vec c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE vec accumulated(vec a, vec b, vec sum)
{
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

INLINE vec larger(vec a, vec b)
{
    return _mm512_max_ps(a, b);
}

INLINE vec smaller(vec a, vec b)
{
    return _mm512_min_ps(a, b);
}

INLINE vec square_root(vec x)
{
    return _mm512_sqrt_ps(x);
}

INLINE vec permuted(vec x, vec_bits lanes)
{
    return _mm512_permutexvar_ps((__m512i)lanes, x);
}

INLINE bool any_lane(vec_bits condition)
{
    return _mm512_test_epi32_mask((__m512i)condition, (__m512i)condition);
}

INLINE vec load_first(const float *source, int count)
{
    return _mm512_maskz_loadu_ps((1U << count) - 1, source);
}

INLINE void store_first(float *destination, vec value, int count)
{
    _mm512_mask_storeu_ps(destination, (1U << count) - 1, value);
}

static bool usable(void)
{
    return __builtin_cpu_supports("avx512f");
}

#include "kernels/cpu/set.h"

const struct cpu_kernels kernels_avx512 = KERNEL_SET("avx512");
#endif
