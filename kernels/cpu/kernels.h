/* The CPU's float32 micro-kernels, as one table for each instruction set. They keep no state, take no lock and need
 * no alignment. Any thread may call. */
#ifndef KERNELS_CPU_KERNELS_H
#define KERNELS_CPU_KERNELS_H
#include "kernels/functions.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TILE_ROWS = 6 };

/* What a result is clipped to, which is Relu and Clip. */
struct bounds {
    float lowest, highest;
};

#define NO_BOUNDS ((struct bounds){-__builtin_inff(), __builtin_inff()})

/* out = scale * A x B + bias + residual, for up to TILE_ROWS rows and one panel of B.
 * A row of A comes in `taps` pieces of `depth` elements, so that a convolution can point at its input in place. */
struct tile {
    const float *const *a; /* [taps][TILE_ROWS]; a tap whose first piece is NULL is left out */
    const float *b;        /* [taps * depth][panel_width of `columns`] */
    int64_t taps, depth;
    int rows, columns;
    float scale;
    struct bounds bounds;
    const float *bias, *residual; /* either may be NULL; `residual` may be `out` */
    float *out;
    int64_t stride; /* between the rows of `out` and of `residual` */
    /* Memory to fetch meanwhile. It moves on by `upcoming_step` bytes, at most `panel_columns`, for each row of B. */
    uintptr_t upcoming, upcoming_step;
};

enum { PATCH_SIDE = 6, PATCH_STEP = 4 };

/* The end of a Winograd convolution: from one row of each of 36 planes to at most 4x4 channels-last pixels. */
struct patch {
    const float *planes;
    int64_t plane_stride, channels, row_stride;
    int rows, columns;
    struct bounds bounds;
    const float *bias, *residual; /* either may be NULL */
    float *out;
};

enum { STRIP_PIXELS = 7 };

/* Neighbouring pixels of a channels-last convolution whose groups are so narrow that each vector holds whole ones. */
struct strip {
    const float *image; /* column 0 of the first row that the window meets */
    int64_t rows, row_stride, width, pixel_stride;
    int64_t column, size, step, dilation; /* of the first pixel's window, along a row */
    int64_t channels, group_width;
    const float *weights; /* [panel][tap][group_width][panel_width] */
    int64_t first_tap, taps;
    int pixels;
    struct bounds bounds;
    const float *bias, *residual; /* either may be NULL */
    float *out;
};

enum { MAP_INPUTS = 3 };

/* The operands of an elementwise function, as matrices. An input that the function lacks may be any other. */
struct mapping {
    struct map_input {
        const float *first;
        int64_t row_stride;
        bool repeats; /* each row is one element */
    } in[MAP_INPUTS];
    float *out;
    int64_t out_stride, rows, columns;
};

/* out = (x - mean) / sqrt(variance + epsilon) * scale + shift. Both of the last may be NULL. */
struct normalization {
    const float *scale, *shift;
    float epsilon;
    bool centers; /* otherwise the mean counts as zero */
};

/* In the kernels that work along a row, `out` may be an input. */
struct cpu_kernels {
    const char *name;
    bool (*usable)(void);
    int lanes, panel_columns;
    void (*multiply)(const struct tile *tile);
    /* The start of a Winograd convolution: from 6x6 pixels to one row of each of 36 planes. */
    void (*spread_patch)(const float *const *pixels, float *planes, int64_t plane_stride, int64_t channels);
    void (*collect_patch)(const struct patch *patch);
    void (*convolve_strip)(const struct strip *strip);
    void (*map)(enum function function, const struct mapping *mapping);
    /* The weighted sum of some rows of `matrix`. A row whose weight is zero is not read. */
    void (*blend)(const float *matrix, const int32_t *rows, const float *weights, int64_t taps, float *out,
                  int64_t count);
    /* x * cosines + (-second half of x, first half of x) * sines. */
    void (*rotate)(const float *x, const float *cosines, const float *sines, float *out, int64_t count);
    float (*row_sum)(const float *x, int64_t count);
    void (*column_sums)(const float *matrix, int64_t stride, int64_t rows, int64_t columns, float *sums);
    /* For each column: its mean, and the sum of the squared distances from that. */
    void (*column_moments)(const float *matrix, int64_t rows, int64_t columns, float *means, float *spreads);
    /* All elements from the result on are so low that they hide a score from a softmax. It is not always the least. */
    int64_t (*visible_end)(const float *mask, int64_t count);
    /* Returns false if the result is NaN. */
    bool (*softmax)(const float *x, float *out, int64_t count);
    void (*normalize)(const struct normalization *how, const float *x, float *out, int64_t count);
};

/* Fastest first, and NULL at the end. The last one is usable everywhere. */
extern const struct cpu_kernels *const cpu_kernel_sets[];

/* Of the panel that starts where `columns` are left: the last has only the vectors that it needs. */
static inline int panel_width(const struct cpu_kernels *kernels, int64_t columns)
{
    return columns >= kernels->panel_columns ? kernels->panel_columns
                                             : (int)(columns + kernels->lanes - 1) & -kernels->lanes;
}

/* Copies a strided matrix into one whose rows are dense. */
void copy_matrix(const float *source, int64_t row_stride, int64_t column_stride, int64_t rows, int64_t columns,
                 float *out, int64_t out_stride);
/* The same, into a panel of `width` columns, padded with zeros. */
void pack_panel(const float *source, int64_t row_stride, int64_t column_stride, int64_t depth, int columns, int width,
                float *panel);

#endif
