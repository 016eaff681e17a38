/* The micro-kernel of depthwise and narrowly grouped convolutions: one vector of channels of STRIP_PIXELS pixels, whose
 * sums stay in registers. Within a group, each input channel in turn is spread over the group's lanes. */
#ifndef KERNELS_CPU_STRIP_H
#define KERNELS_CPU_STRIP_H
#include "kernels/cpu/multiply.h"

enum { MOST_STRIP_TAPS = 7 };

/* One row of the window, for one vector of channels and one input channel of each group. */
struct strip_row {
    const float *image, *weights;
    int64_t weight_stride, lanes;
    vec_bits sources;
};

INLINE bool is_inside(const struct strip *strip, int64_t column)
{
    return (uint64_t)column < (uint64_t)strip->width;
}

INLINE vec strip_input(const struct strip *strip, const struct strip_row *row, int64_t column, bool grouped)
{
    vec x = load_up_to(row->image + column * strip->pixel_stride, row->lanes);
    return grouped ? permuted(x, row->sources) : x;
}

/* With a constant size and step, each input is loaded once for all the windows that hold it. */
INLINE void add_shaped_row(const struct strip *strip, const struct strip_row *row, vec *sums, int size, int step,
                           bool grouped)
{
    vec weights[MOST_STRIP_TAPS];
    UNROLL (tap, size)
        weights[tap] = load(row->weights + tap * row->weight_stride);
    _Pragma("GCC unroll 32") for (int at = 0; at < (STRIP_PIXELS - 1) * step + size; at++)
    {
        if (__builtin_expect(!is_inside(strip, strip->column + at), 0))
            continue;
        vec x = strip_input(strip, row, strip->column + at, grouped);
        UNROLL (tap, size)
            if (at >= tap && (at - tap) % step == 0 && (at - tap) / step < STRIP_PIXELS)
                sums[(at - tap) / step] = accumulated(x, weights[tap], sums[(at - tap) / step]);
    }
}

INLINE void add_any_row(const struct strip *strip, const struct strip_row *row, vec *sums)
{
    for (int64_t tap = 0; tap < strip->size; tap++) {
        vec weight = load(row->weights + tap * row->weight_stride);
        UNROLL (pixel, STRIP_PIXELS) {
            int64_t column = strip->column + pixel * strip->step + tap * strip->dilation;
            if (is_inside(strip, column))
                sums[pixel] = accumulated(strip_input(strip, row, column, strip->group_width > 1), weight, sums[pixel]);
        }
    }
}

/* A `size` of 0 takes any window. */
INLINE void convolve_shaped(const struct strip *given, int size, int step, bool grouped)
{
    const struct strip strip = *given;
    int64_t group_width = grouped ? strip.group_width : 1, count = strip.channels;
    vec_bits group_starts;
    UNROLL (lane, LANES)
        group_starts[lane] = lane & -group_width;
    EACH_VECTOR (i, count) {
        int64_t panel = i & -PANEL_COLUMNS, left = (count - panel + LANES - 1) & -LANES;
        int64_t width = left < PANEL_COLUMNS ? left : PANEL_COLUMNS;
        const float *weights = strip.weights + (panel * strip.taps + strip.first_tap * width) * group_width + i - panel;
        vec sums[STRIP_PIXELS], bias = strip.bias ? AT(strip.bias) : splat(0);
        UNROLL (pixel, STRIP_PIXELS)
            sums[pixel] = bias;
        for (int64_t y = 0; y < strip.rows; y++) {
            for (int64_t member = 0; member < group_width; member++) {
                struct strip_row row = {strip.image + y * strip.row_stride + i,
                                        weights + (y * strip.size * group_width + member) * width, group_width * width,
                                        count - i, group_starts + (uint32_t)member};
                if (size)
                    add_shaped_row(&strip, &row, sums, size, step, grouped);
                else
                    add_any_row(&strip, &row, sums);
            }
        }
        UNROLL (pixel, STRIP_PIXELS) {
            if (pixel >= strip.pixels)
                continue;
            vec sum = strip.residual ? sums[pixel] + AT(strip.residual + pixel * count) : sums[pixel];
            store_up_to(strip.out + pixel * count + i, bounded(sum, strip.bounds), count - i);
        }
    }
}

/* The windows that have a kernel of their own: size, step, and whether groups have several channels. */
#define EACH_STRIP(STRIP) \
    STRIP(3, 1, 0) STRIP(3, 2, 0) STRIP(5, 1, 0) STRIP(5, 2, 0) STRIP(7, 1, 0) STRIP(3, 1, 1) STRIP(3, 2, 1)
#define DEFINE_STRIP(size, step, grouped)                                              \
    static TARGET void convolve_##size##_##step##_##grouped(const struct strip *strip) \
    {                                                                                  \
        convolve_shaped(strip, size, step, grouped);                                   \
    }
#define NAME_STRIP(size, step, grouped) [size][step][grouped] = convolve_##size##_##step##_##grouped,

EACH_STRIP(DEFINE_STRIP)
DEFINE_STRIP(0, 0, 1)

static void convolve_strip(const struct strip *strip)
{
    typedef void kernel(const struct strip *strip);
    static kernel *const by_window[MOST_STRIP_TAPS + 1][3][2] = {EACH_STRIP(NAME_STRIP)};
    bool listed = strip->size <= MOST_STRIP_TAPS && strip->step <= 2 && strip->dilation == 1;
    kernel *shaped = listed ? by_window[strip->size][strip->step][strip->group_width > 1] : NULL;
    (shaped ? shaped : convolve_0_0_1)(strip);
}

#endif
