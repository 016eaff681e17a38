/* The kernels for AVX2 and FMA, with a tile of 6x16. */
#ifdef __x86_64__
#include <immintrin.h>

#define LANES 8
#define TILE_VECTORS 2
#define TARGET __attribute__((target("avx2,fma")))
#include "kernels/cpu/vector.h"

INLINE vec splat(float value)
{
    return _mm256_set1_ps(value);
}

INLINE vec multiply_add(vec a, vec b, vec c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vec accumulated(vec a, vec b, vec sum)
{
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

INLINE vec larger(vec a, vec b)
{
    return _mm256_max_ps(a, b);
}

INLINE vec smaller(vec a, vec b)
{
    return _mm256_min_ps(a, b);
}

INLINE vec square_root(vec x)
{
    return _mm256_sqrt_ps(x);
}

INLINE vec permuted(vec x, vec_bits lanes)
{
    return _mm256_permutevar8x32_ps(x, (__m256i)lanes);
}

INLINE bool any_lane(vec_bits condition)
{
    return _mm256_movemask_ps((__m256)condition);
}

INLINE vec load_first(const float *source, int count)
{
    return _mm256_maskload_ps(source, (__m256i)first_lanes(count));
}

INLINE void store_first(float *destination, vec value, int count)
{
    /* AMD takes dozens of cycles over a masked store. */
    __m128 part = _mm256_castps256_ps128(value);
    if (count & 4) {
        _mm_storeu_ps(destination, part);
        part = _mm256_extractf128_ps(value, 1);
    }
    if (count & 2) {
        _mm_storeu_si64(destination + (count & 4), (__m128i)part);
        part = _mm_movehl_ps(part, part);
    }
    if (count & 1)
        _mm_store_ss(destination + (count & 6), part);
}

static bool usable(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

#include "kernels/cpu/set.h"

const struct cpu_kernels kernels_avx2 = KERNEL_SET("avx2");
#endif
