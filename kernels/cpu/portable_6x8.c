/* The kernels for any processor, with a tile of 6x8. The compiler maps their vectors to whatever it has. */
#define LANES 4
#define TILE_VECTORS 2
#define TARGET
#include "kernels/cpu/vector.h"

INLINE vec splat(float value)
{
    return (vec){value, value, value, value};
}

INLINE vec multiply_add(vec a, vec b, vec c)
{
    return a * b + c;
}

INLINE vec accumulated(vec a, vec b, vec sum)
{
    return multiply_add(a, b, sum);
}

INLINE vec larger(vec a, vec b)
{
    return choose((vec_bits)(a > b), a, b);
}

INLINE vec smaller(vec a, vec b)
{
    return choose((vec_bits)(a < b), a, b);
}

INLINE vec square_root(vec x)
{
    return (vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}

INLINE vec permuted(vec x, vec_bits lanes)
{
    return (vec){x[lanes[0]], x[lanes[1]], x[lanes[2]], x[lanes[3]]};
}

INLINE bool any_lane(vec_bits condition)
{
    return condition[0] | condition[1] | condition[2] | condition[3];
}

INLINE vec load_first(const float *source, int count)
{
    vec value = {0};
    memcpy(&value, source, count * sizeof *source);
    return value;
}

INLINE void store_first(float *destination, vec value, int count)
{
    memcpy(destination, &value, count * sizeof *destination);
}

static bool usable(void)
{
    return true;
}

#include "kernels/cpu/set.h"

const struct cpu_kernels kernels_portable = KERNEL_SET("portable");
