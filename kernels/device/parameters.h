/* What the host and the device kernels agree on. It is both C and OpenCL C. A kernel takes its pointers, those that it
 * only reads first and const, and then one of these structures. Offsets and strides count elements. */
#ifndef KERNELS_DEVICE_PARAMETERS_H
#define KERNELS_DEVICE_PARAMETERS_H
#ifndef KERNELS_FUNCTIONS_H /* a kernel has it before this file, and no folder to search */
#include "kernels/functions.h"
#endif

enum { MAX_AXES = 8, WINDOW_AXES = 3, MAP_OPERANDS = 4 };
/* Work-items in a group, for the kernels that are not tuned. */
enum { ELEMENT_ITEMS = 128, ROW_ITEMS = 64 };
enum element { ELEMENT_FLOAT = 1, ELEMENT_INT = 6, ELEMENT_LONG = 7, ELEMENT_BOOL = 9 }; /* ONNX's numbers */

/* The first step of an execution that met a bad index or divisor. All zeros while there is none. */
struct fault {
    int step_plus_one, length;
    long index;
};

/* Axes count from the innermost. Operand 0 is the result. */
struct map_parameters {
    int count, rank, function, divides, step;
    struct activation activation;
    int types[MAP_OPERANDS];
    int dims[MAX_AXES], strides[MAP_OPERANDS][MAX_AXES];
};

/* out[batch, n, inner] = data[batch, lengths[0], .., lengths[depth - 1], inner] at `depth` indices. */
struct gather_parameters {
    int count, n, inner, depth, step;
    int type, index_type, index_batch_stride;
    int lengths[MAX_AXES];
};

/* Axes count from the innermost. The indexed one has a stride of zero in `strides`. */
struct gather_elements_parameters {
    int count, rank, length, stride, step;
    int type, index_type;
    int dims[MAX_AXES], strides[MAX_AXES];
};

/* A work-item takes one line of `updates` along the indexed axis, which `lines` lacks. Its operands are the result, the
 * indices and the updates. */
struct scatter_parameters {
    struct map_parameters lines;
    int updates, length, strides[3];
};

struct resample_parameters {
    int count, length, positions, inner, taps;
};

struct row_parameters {
    int length, has_scale, has_bias, centers, aligned;
    float epsilon;
};

/* Lines along the last axis of a strided [outer, inner, length]. */
struct line_parameters {
    int inner, length, strides[3];
    int type, function, averages, smallest;
    int count; /* of the results of a line */
};

/* Each group of each image is measured in `parts` of `part_pixels`. */
struct group_parameters {
    int pixels, channels, groups, parts, part_pixels, has_scale, has_bias;
    float epsilon;
};

/* Where the window of each output pixel starts. Pixels count through the images, and through `positions` in each. */
struct geometry {
    int image_stride;
    int positions[WINDOW_AXES], steps[WINDOW_AXES], pads[WINDOW_AXES];
    int dims[WINDOW_AXES], strides[WINDOW_AXES];
};

/* What follows the sum of a product or a convolution. A gate comes in the place of the residual. */
struct ending {
    int has_bias, has_residual, has_gate;
    struct activation activation;
};

/* For max pooling, and for convolutions in narrow groups, whose weights are [window][depth][channels]. */
struct window_parameters {
    int count, channels, channel_stride;
    int size[WINDOW_AXES], dilation[WINDOW_AXES];
    struct geometry geometry;
    int depth, group_filters, weight_stride;
    struct ending ending;
};

/* How a product finds the elements of its left matrix. */
enum loader {
    LOADER_ROWS,     /* in aligned rows, `image_stride` apart */
    LOADER_QUADS,    /* through taps, each of which stands for four aligned elements */
    LOADER_ELEMENTS, /* through one tap for each element */
};

/* One place in a window: its coordinates, and its offset from the window's corner. */
struct tap {
    int at[WINDOW_AXES], offset;
};

/* The right matrix has aligned rows, padded to whole quads. Matrices are numbered over two batch axes. */
struct product_parameters {
    int rows, columns, depth, inner_matrices;
    int a_strides[2], b_strides[2], b_row_stride;
    int out_matrix_stride, out_row_stride, bias_matrix_stride;
    int aligned_out;
    struct ending ending;
    float scale;
    struct geometry geometry;
};

struct head_layout {
    int strides[2], row_stride, element_stride, width, aligned;
};

enum { ATTENTION_ITEMS_X = 8 };

struct attention_parameters {
    int rows, keys, inner_heads, shared_heads, has_mask, nan_to_zero;
    float scale;
    struct head_layout q, k, v, mask, out;
};

#endif
