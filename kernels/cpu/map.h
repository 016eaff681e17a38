/* A loop for each row of kernels/functions.h. */
#ifndef KERNELS_CPU_MAP_H
#define KERNELS_CPU_MAP_H
#include "kernels/cpu/functions.h"

INLINE vec operand(struct map_input in, int64_t row, int64_t column, int64_t left)
{
    const float *first = in.first + row * in.row_stride;
    return in.repeats ? splat(*first) : load_up_to(first + column, left);
}

#define DEFINE_MAP(id, name, class, inputs, attributes, real, integer)                                \
    static TARGET void map_##id(const struct mapping *given)                                          \
    {                                                                                                 \
        const struct mapping m = *given;                                                              \
        for (int64_t row = 0; row < m.rows; row++) {                                                  \
            EACH_VECTOR (column, m.columns) {                                                         \
                int64_t left = m.columns - column;                                                    \
                vec a = operand(m.in[0], row, column, left), b = operand(m.in[1], row, column, left); \
                vec c = operand(m.in[2], row, column, left);                                          \
                (void)b, (void)c;                                                                     \
                store_up_to(m.out + row * m.out_stride + column, real, left);                         \
            }                                                                                         \
        }                                                                                             \
    }
#define NAME_MAP(id, name, class, inputs, attributes, real, integer) [FUNCTION_##id] = map_##id,

EACH_FUNCTION(DEFINE_MAP)

static void map(enum function function, const struct mapping *mapping)
{
    static void (*const by_function[FUNCTIONS])(const struct mapping *) = {EACH_FUNCTION(NAME_MAP)};
    by_function[function](mapping);
}

#endif
