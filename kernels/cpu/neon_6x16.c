/* The kernels for NEON, with a tile of 6x16, whose sums take 24 of the 32 registers. */
#ifdef __aarch64__
#include <arm_neon.h>

#define LANES 4
#define TILE_VECTORS 4
#define TARGET
#include "kernels/cpu/vector.h"

INLINE vec splat(float value)
{
    return vdupq_n_f32(value);
}

INLINE vec multiply_add(vec a, vec b, vec c)
{
    return vfmaq_f32(c, a, b);
}

INLINE vec accumulated(vec a, vec b, vec sum)
{
    return multiply_add(a, b, sum);
}

/* NEON's own maximum and minimum treat NaN otherwise. */
INLINE vec larger(vec a, vec b)
{
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}

INLINE vec smaller(vec a, vec b)
{
    return vbslq_f32(vcltq_f32(a, b), a, b);
}

INLINE vec square_root(vec x)
{
    return vsqrtq_f32(x);
}

INLINE vec permuted(vec x, vec_bits lanes)
{
    vec_bits bytes = lanes * 0x04040404U + 0x03020100U;
    return (vec)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)bytes);
}

INLINE bool any_lane(vec_bits condition)
{
    return vmaxvq_u32(condition);
}

INLINE vec load_first(const float *source, int count)
{
    return (vec){count > 0 ? source[0] : 0, count > 1 ? source[1] : 0, count > 2 ? source[2] : 0, 0};
}

INLINE void store_first(float *destination, vec value, int count)
{
    if (count & 2)
        vst1_f32(destination, vget_low_f32(value));
    if (count & 1)
        destination[count & 2] = count & 2 ? value[2] : value[0];
}

static bool usable(void)
{
    return true;
}

#include "kernels/cpu/set.h"

const struct cpu_kernels kernels_neon = KERNEL_SET("neon");
#endif
