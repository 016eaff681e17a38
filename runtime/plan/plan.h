/* A plan is a partition bound to shapes: folded, fused steps in an order that can run, and the buffers that they
 * read and write. It knows no back end. One thread builds it; after that any thread may read it.
 *
 * Each buffer is written by one step, which fills it. A step's inputs and outputs never overlap, and it has at least
 * one output element. Scratch buffers whose lives do not overlap share memory, so whoever reorders steps must go by
 * their places and not only by buffer numbers. */
#ifndef RUNTIME_PLAN_PLAN_H
#define RUNTIME_PLAN_PLAN_H
#include "kernels/functions.h"
#include "runtime/base/constant.h"
#include "runtime/plan/view.h"

enum buffer_kind { BUFFER_UNUSED, BUFFER_SCRATCH, BUFFER_CONSTANT, BUFFER_INPUT, BUFFER_OUTPUT };

struct buffer {
    enum buffer_kind kind;
    size_t bytes;
    size_t place;              /* scratch: its byte offset in an instance's scratch; input or output: which one */
    struct constant *constant; /* until the back end has taken its copy */
    int producer;              /* the step that writes it, or -1 */
    int readers, last_reader;  /* how many operands read it, and the last step that does */
};

/* Operands are dense and float32 unless said otherwise; "strided" means any view. [..] is optional. */
enum step_kind {
    STEP_REMOVED, /* only during passes */
    /* out = activation(function(in0, ..)). Inputs are strided, of out's shape, and of any type. */
    STEP_ELEMENTWISE,
    /* out[rows, a + b] = strided in0 and in1, whose elements in order make [rows, a] and [rows, b]. Any type.
     * The three have one rank, and differ along `axis`. */
    STEP_CONCAT,
    /* out[outer, n, inner] = in0[outer, in1[n], inner]. In all three gathers in0 has any type, in1 is int32 or
     * int64, a negative index counts from the end, and one out of range is an error. */
    STEP_GATHER,
    /* out, shaped as in1 = strided in0, with the index along `axis` taken from in1. */
    STEP_GATHER_ELEMENTS,
    /* out[batch, n, inner] = in0[batch, d1, .., dk, inner] at in1[batch, n, k]. */
    STEP_GATHER_ND,
    /* out = strided in0, and then function(out, in2) at each of the places that STEP_GATHER_ELEMENTS would read, in
     * order. With no function, in2. in1 and in2 are strided, of one shape. Any type. */
    STEP_SCATTER,
    /* out[outer, n, inner] = the sum over t of in2[n, t] * in0[outer, in1[n, t], inner]. in1 is int32 and in range.
     * A term whose weight is zero is left out. */
    STEP_RESAMPLE,
    /* out[b0, b1, M, N] = activation(scale * in0[b0, b1, M, K] x in1[b0, b1, K, N] + [in2[N]] + [in3, as out]).
     * in0 is strided with dense rows; in1 is strided. K > 0.
     * With `gated`, here and in a convolution, in3 is not added but multiplies the activation's result. */
    STEP_MATMUL,
    /* out[N, M, D, H, W] = activation(in0[N, C, D, H, W] convolved with in1[M, C / groups, kD, kH, kW] + [in2[M]]
     * + [in3]). in0 is strided, and each filter of in1 is dense. out is channels-last, and in3 is in its order. */
    STEP_CONV,
    /* out0[N, C, D, H, W], channels-last = the maximum of strided in0 in each window.
     * [out1], int64 and dense = its index in a dense in0. */
    STEP_MAX_POOL,
    /* out[outer, inner] = strided in0[outer, inner, n], folded along n with `function`. Any type. n > 0.
     * With `averages`, a sum of floats is divided by n. */
    STEP_REDUCE,
    /* out[outer, inner, n] = the running sum of strided in0 along n. Any number. */
    STEP_CUMULATIVE_SUM,
    /* out0[outer, inner, k] = the largest of strided in0[outer, inner, n] in order, or the `smallest`. Any number.
     * out1, int64 = their indices. Of equal elements the first wins. */
    STEP_TOP_K,
    /* out[rows, n] = the softmax of each row of in0. */
    STEP_SOFTMAX,
    /* out[rows, n] = (in0 - its row's mean) / sqrt(its row's variance + epsilon) * [in1[n]] + [in2[n]].
     * Without `centers`, the mean counts as zero. */
    STEP_LAYER_NORM,
    /* out[N, pixels, C] = activation(the same, with in1[C] and in2[C]), where the mean and the variance are those of
     * all pixels of one of `groups` runs of channels. */
    STEP_GROUP_NORM,
    /* out[.., n] = in0 * in1 + (-second half of in0's row, its first half) * in2. All are strided, with dense rows. */
    STEP_ROTARY,
    /* out[b0, b1, M, E] = softmax(scale * in0[b0, b1, M, D] x in1[b0, b1, D, N] + [in3[b0, b1, M, N]])
     * x in2[b0, b1, N, E]. All are strided; in0 and out have dense rows. With `nan_to_zero`, a softmax row that
     * is NaN (as when all of it is masked) counts as zeros. Along b1, in1 and in2 have one head for `groups` others. */
    STEP_ATTENTION,
    STEP_KINDS
};

struct function_facts {
    const char *name;
    enum function_class class;
};

extern const struct function_facts function_facts[FUNCTIONS];

enum { STEP_INPUTS = 4, STEP_OUTPUTS = 2, SPATIAL_AXES = 3 };
enum { OPERAND_SCALE = 1, OPERAND_BIAS = 2, OPERAND_RESIDUAL = 3, OPERAND_MASK = 3 };

struct window {
    int64_t size[SPATIAL_AXES], stride[SPATIAL_AXES], dilation[SPATIAL_AXES];
    int64_t pad_before[SPATIAL_AXES], pad_after[SPATIAL_AXES];
};

struct step {
    enum step_kind kind;
    const char *node; /* the name of the node that it came from */
    struct view in[STEP_INPUTS], out[STEP_OUTPUTS];
    enum function function;
    struct activation activation;
    int axis;
    float scale, epsilon;
    bool nan_to_zero, gated, averages, smallest, centers;
    bool column_major; /* how a pool's indices count the spatial axes */
    int64_t groups;
    struct window window;
};

struct port {
    const char *name;
    xgraph_desc desc;
    bool is_constant; /* an input whose elements were given at compile time */
};

struct plan {
    struct arena arena;
    struct step *steps;
    struct buffer *buffers; /* number 0 is never used */
    int step_count, buffer_count;
    struct port *inputs, *outputs;
    size_t input_count, output_count;
    size_t scratch_bytes;
};

/* Runs a step on host memory, for constant folding. The pointers are to each operand's buffer. */
typedef xgraph_status step_evaluator(const struct step *step, void *const *in, void *const *out);

/* Arguments are as for xgraph_compile. `plan` starts as all zeros, and needs plan_free even after a failure. */
xgraph_status plan_build(struct plan *plan, const xgraph_partition *partition, const xgraph_desc *inputs,
                         const void *const *values, step_evaluator *evaluate);
void plan_free(struct plan *plan);
/* Brings a constant buffer into host memory, if it is still in its file. */
xgraph_status plan_load_constant(struct plan *plan, int buffer, void **data);
/* Back ends call this as soon as they have their copy, so that weights are not resident twice. */
void plan_drop_constant(struct plan *plan, int buffer);

/* A convolution's channels in each group, if it has several groups and as many filters as channels; otherwise 0. */
int64_t step_group_width(const struct step *step);

struct step_label {
    char text[48];
};

struct step_label step_label(const struct step *step);
double step_flops(const struct step *step);
/* A rough bound on its time: its arithmetic, and the elements that it visits. */
double step_work(const struct step *step);

#endif
