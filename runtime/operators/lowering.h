/* How one ONNX node becomes views and steps of a plan. Only for the thread that builds the plan. The table has
 * checked the number and types of the inputs, and the kinds of the attributes. */
#ifndef RUNTIME_OPERATORS_LOWERING_H
#define RUNTIME_OPERATORS_LOWERING_H
#include "runtime/operators/table.h"
#include "runtime/plan/builder.h"

struct lowering {
    struct builder *builder;
    const struct node *node;
    int opset;
    enum function function; /* from the operator's row */
    struct view *in;        /* an absent input has buffer 0 */
    struct view out[MAX_NODE_OUTPUTS];
};

struct ints {
    bool given;
    int count;
    int64_t at[2 * XGRAPH_MAX_RANK];
};

const xgraph_attribute *find_attribute(const struct lowering *node, const char *name);
int64_t int_attribute(const struct lowering *node, const char *name, int64_t otherwise);
float float_attribute(const struct lowering *node, const char *name, float otherwise);
const char *string_attribute(const struct lowering *node, const char *name, const char *otherwise);
xgraph_status ints_attribute(const struct lowering *node, const char *name, struct ints *ints);
/* A list that newer opsets pass as an input, and older ones as an attribute. */
xgraph_status ints_operand(struct lowering *node, int input, const char *name, struct ints *ints);
xgraph_status shape_operand(struct lowering *node, int input, struct shape *shape);
/* Turns an axis that may count from the end into one below `rank`. */
xgraph_status resolve_axis(int64_t given, int rank, int *axis);
xgraph_status resolve_axes(const struct ints *given, int rank, bool chosen[XGRAPH_MAX_RANK]);
bool wants_output(const struct lowering *node, size_t output);
/* The number of elements in axes `from` up to `to`. */
int64_t count_between(const struct view *view, int from, int to);

typedef xgraph_status lowering_function(struct lowering *node);
/* elementwise.c */
lowering_function lower_arithmetic, lower_cast, lower_gelu, lower_mod, lower_pow, lower_predicate, lower_variadic,
    lower_where;
/* constants.c */
lowering_function lower_constant, lower_constant_of_shape, lower_range, lower_shape;
/* layout.c */
lowering_function lower_expand, lower_flatten, lower_identity, lower_reshape, lower_slice, lower_squeeze,
    lower_transpose, lower_unsqueeze;
/* indexing.c */
lowering_function lower_concat, lower_gather, lower_gather_elements, lower_gather_nd;
/* products.c */
lowering_function lower_gemm, lower_matmul;
/* reductions.c */
lowering_function lower_global_average_pool, lower_layer_norm, lower_reduce_mean, lower_softmax;
/* windows.c */
lowering_function lower_conv, lower_max_pool;

#endif
