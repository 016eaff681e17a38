/* How one ONNX node becomes views and steps of a plan. Only for the thread that builds the plan. The table has
 * checked the number and types of the inputs, and the kinds of the attributes. */
#ifndef RUNTIME_OPERATORS_LOWERING_H
#define RUNTIME_OPERATORS_LOWERING_H
#include "runtime/operators/table.h"
#include "runtime/plan/builder.h"

/* The state of lowering a partition's nodes, and those of the bodies within them. */
struct walk {
    struct builder builder;
    int opset;
    struct view *views; /* by graph value */
    bool *given;        /* by graph value: it is an input of the partition */
    const char **names; /* by node: the plan's copy of its name, once it has been lowered */
    size_t spent;
    struct sequence {
        struct view *items;
        size_t count;
    } * sequences; /* by dims[0] of a view of TYPE_SEQUENCE */
    size_t sequence_count;
};

struct lowering {
    struct walk *walk;
    struct builder *builder;
    const struct node *node;
    int opset;
    enum function function; /* from the operator's row */
    struct view *in, *out;  /* an absent input has buffer 0 */
};

/* walk.c */
/* Counts tensors that nodes and bodies read or write, which bounds how far loops unroll. */
xgraph_status walk_spend(struct walk *walk, size_t tensors);
void walk_free_sequences(struct walk *walk);
xgraph_status walk_value(struct walk *walk, const struct value *value, struct view *view);
xgraph_status walk_nodes(struct walk *walk, const struct node *const *nodes, size_t count);
/* The same for all of a partition's nodes, while it frees the constants that were only a way to others. */
xgraph_status walk_partition(struct walk *walk, const xgraph_partition *partition, struct arena *scratch);

struct ints {
    bool given;
    int count;
    int64_t at[2 * XGRAPH_MAX_RANK];
};

const xgraph_attribute *find_attribute(const struct lowering *node, const char *name);
int64_t int_attribute(const struct lowering *node, const char *name, int64_t otherwise);
float float_attribute(const struct lowering *node, const char *name, float otherwise);
const char *string_attribute(const struct lowering *node, const char *name, const char *otherwise);
/* Which of some words, each ended by a space, a string attribute is. The first is the default. */
xgraph_status choice_attribute(const struct lowering *node, const char *name, const char *words, int *choice);
xgraph_status ints_attribute(const struct lowering *node, const char *name, struct ints *ints);
/* A list that newer opsets pass as an input, and older ones as an attribute. */
xgraph_status ints_operand(struct lowering *node, int input, const char *name, struct ints *ints);
xgraph_status shape_operand(struct lowering *node, int input, struct shape *shape);
/* A long double holds every int64 on the processors that xgraph runs on. */
xgraph_status constant_number(struct builder *builder, const struct view *view, long double *number);
/* Turns an axis that may count from the end into one below `rank`. */
xgraph_status resolve_axis(int64_t given, int rank, int *axis);
xgraph_status resolve_axes(const struct ints *given, int rank, bool chosen[XGRAPH_MAX_RANK]);
bool wants_output(const struct lowering *node, size_t output);
/* The number of elements in axes `from` up to `to`. */
int64_t count_between(const struct view *view, int from, int to);
/* A view of the same elements with axes of one element before them, or after them, up to that rank. */
struct view with_unit_axes(const struct view *view, int before, int rank);

/* What several operators are made of. `result` may be an input. */
#define AVERAGE FUNCTION_DIV /* as a fold */
/* Folds the axes whose bits are set, and leaves each with one element. */
xgraph_status build_reduction(struct builder *builder, enum function fold, struct view x, unsigned axes,
                              struct view *result);
xgraph_status build_softmax(struct builder *builder, struct view x, int axis, struct view *result);
xgraph_status build_extreme_index(struct builder *builder, struct view x, int axis, bool smallest, struct view *result);
xgraph_status build_concat(struct builder *builder, int axis, struct view a, struct view b, struct view *result);
/* One of the parts that an axis is split into. */
xgraph_status take_part(const struct view *x, int axis, int64_t first, int64_t length, bool is_last, struct view *part);
/* Joins `count` views, which it overwrites. */
xgraph_status build_concat_all(struct builder *builder, int axis, struct view *views, size_t count,
                               struct view *result);
/* The indices take the place of the axis. */
xgraph_status build_gather(struct builder *builder, struct view x, int axis, struct view indices, struct view *result);
/* Both have a rank of two or more. */
xgraph_status build_product(struct builder *builder, struct view a, struct view b, float scale, struct view *result);
/* The int64 matrix of column - row, in a buffer of rows + columns elements. */
xgraph_status build_diagonals(struct builder *builder, int64_t rows, int64_t columns, struct view *result);

/* For each element along an axis of the result: which elements of the input make it, and their weights. */
struct taps {
    int64_t count, each;
    int32_t *sources;
    float *weights;
    struct view source_view, weight_view;
};

xgraph_status build_taps(struct builder *builder, int64_t count, int64_t each, struct taps *taps);
xgraph_status build_resampling(struct builder *builder, struct view x, int axis, const struct taps *taps,
                               struct view *result);

typedef xgraph_status lowering_function(struct lowering *node);
/* attention.c */
lowering_function lower_attention, lower_rotary_embedding;
/* constants.c */
lowering_function lower_constant, lower_constant_of_shape, lower_eye_like, lower_range, lower_shape, lower_size;
/* control.c */
lowering_function lower_if, lower_loop;
/* einsum.c */
lowering_function lower_einsum;
/* elementwise.c */
lowering_function lower_cast, lower_cast_like, lower_clip, lower_dropout, lower_function, lower_gelu, lower_is_inf,
    lower_mean, lower_mod, lower_one_hot, lower_pow, lower_prelu, lower_trilu;
/* grid.c */
lowering_function lower_grid_sample;
/* indexing.c */
lowering_function lower_concat, lower_gather, lower_gather_elements, lower_gather_nd, lower_pad, lower_scatter_elements,
    lower_scatter_nd;
/* layout.c */
lowering_function lower_depth_to_space, lower_expand, lower_flatten, lower_identity, lower_reshape, lower_slice,
    lower_space_to_depth, lower_split, lower_squeeze, lower_tile, lower_transpose, lower_unsqueeze;
/* norms.c */
lowering_function lower_batch_norm, lower_group_norm, lower_instance_norm, lower_layer_norm, lower_lp_norm,
    lower_softmax;
/* products.c */
lowering_function lower_gemm, lower_matmul;
/* recurrent.c */
lowering_function lower_gru, lower_lstm, lower_rnn;
/* reductions.c */
lowering_function lower_arg_extreme, lower_cumulative_sum, lower_global_pool, lower_reduce, lower_reduce_l2,
    lower_reduce_log_sum, lower_reduce_log_sum_exp, lower_reduce_sum_of, lower_top_k;
/* resize.c */
lowering_function lower_resize;
/* sequences.c */
lowering_function lower_concat_from_sequence, lower_sequence_at, lower_sequence_construct, lower_sequence_erase,
    lower_sequence_insert, lower_sequence_length, lower_split_to_sequence;
/* windows.c */
lowering_function lower_average_pool, lower_conv, lower_conv_transpose, lower_max_pool, lower_response_norm;

#endif
