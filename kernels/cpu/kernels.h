/* The CPU's float32 micro-kernels, as one table for each instruction set. They keep no state, take no lock and need
 * no alignment. Any thread may call. */
#ifndef KERNELS_CPU_KERNELS_H
#define KERNELS_CPU_KERNELS_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TILE_ROWS = 6 };

enum activation { ACTIVATION_NONE, ACTIVATION_RELU, ACTIVATION_GELU };

/* out = activation(scale * A x B + bias + residual), for up to TILE_ROWS rows and one panel of B.
 * A row of A comes in `taps` pieces of `depth` elements, so that a convolution can point at its input in place. */
struct tile {
    const float *const *a; /* [taps][TILE_ROWS] */
    const float *b;        /* [taps * depth][panel_columns] */
    int64_t taps, depth;
    int rows, columns;
    float scale;
    enum activation activation;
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
    bool relu;
    const float *bias, *residual; /* either may be NULL */
    float *out;
};

enum unary { UNARY_RELU, UNARY_GELU, UNARY_GELU_TANH, UNARY_ERF, UNARY_TANH, UNARIES };
enum binary { BINARY_ADD, BINARY_SUB, BINARY_MUL, BINARY_DIV, BINARY_MAX, BINARIES };

/* In the kernels that work along a row, `out` may be an input. */
struct cpu_kernels {
    const char *name;
    bool (*usable)(void);
    int lanes, panel_columns;
    void (*multiply)(const struct tile *tile);
    /* The start of a Winograd convolution: from 6x6 pixels to one row of each of 36 planes. */
    void (*spread_patch)(const float *const *pixels, float *planes, int64_t plane_stride, int64_t channels);
    void (*collect_patch)(const struct patch *patch);
    void (*unary)(enum unary function, const float *x, float *out, int64_t count);
    /* A step is 1, or 0 to repeat one element. */
    void (*binary)(enum binary function, const float *a, int64_t a_step, const float *b, int64_t b_step, float *out,
                   int64_t count);
    /* Returns false if the result is NaN. */
    bool (*softmax)(const float *x, float *out, int64_t count);
    /* `shift` may be NULL. */
    void (*layer_norm)(const float *x, const float *scale, const float *shift, float epsilon, float *out,
                       int64_t count);
};

/* Fastest first, and NULL at the end. The last one is usable everywhere. */
extern const struct cpu_kernels *const cpu_kernel_sets[];

/* Copies a strided matrix of `depth` rows and at most `panel_columns` columns into a panel, padded with zeros. */
void pack_panel(const float *source, int64_t row_stride, int64_t column_stride, int64_t depth, int columns,
                int panel_columns, float *panel);

#endif
