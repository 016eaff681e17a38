/* Means, and the operators that normalize along axes. */
#include "runtime/operators/lowering.h"

static xgraph_status mean_over(struct builder *builder, struct view x, const bool *reduced, bool keep_dims,
                               struct view *result)
{
    int order[XGRAPH_MAX_RANK] = {0}, kept = 0;
    struct shape shape = {0};
    for (int i = 0; i < x.rank; i++) {
        if (!reduced[i])
            order[kept++] = i;
        if (!reduced[i] || keep_dims)
            shape.dims[shape.rank++] = reduced[i] ? 1 : x.dims[i];
    }
    for (int i = 0, next = kept; i < x.rank; i++)
        if (reduced[i])
            order[next++] = i;
    x = view_permute(&x, order);
    int64_t outer = count_between(&x, 0, kept - 1), inner = kept ? x.dims[kept - 1] : 1;
    struct step step = {.kind = STEP_MEAN};
    TRY(build_reshape(builder, &x, SHAPE(outer, inner, count_between(&x, kept, x.rank)), &step.in[0]));
    TRY(build_result(builder, &step, XGRAPH_FLOAT32, SHAPE(outer, inner), result));
    return build_reshape(builder, result, shape, result);
}

static xgraph_status mean_from_axis(struct builder *builder, struct view x, int first, struct view *result)
{
    bool reduced[XGRAPH_MAX_RANK];
    for (int i = 0; i < XGRAPH_MAX_RANK; i++)
        reduced[i] = i >= first;
    return mean_over(builder, x, reduced, true, result);
}

xgraph_status lower_reduce_mean(struct lowering *node)
{
    struct ints axes;
    bool reduced[XGRAPH_MAX_RANK];
    TRY(ints_operand(node, 1, "axes", &axes));
    TRY(resolve_axes(&axes, node->in[0].rank, reduced));
    if (!axes.count && int_attribute(node, "noop_with_empty_axes", 0))
        return lower_identity(node);
    for (int i = 0; i < XGRAPH_MAX_RANK; i++)
        reduced[i] |= !axes.count;
    return mean_over(node->builder, node->in[0], reduced, int_attribute(node, "keepdims", 1), node->out);
}

xgraph_status lower_global_average_pool(struct lowering *node)
{
    REQUIRE_MODEL(node->in[0].rank >= 2, "shape %s has no channels", VIEW_TEXT(node->in));
    return mean_from_axis(node->builder, node->in[0], 2, node->out);
}

/* Runs a step over the rows that begin at `axis`. */
static xgraph_status along_rows(struct builder *builder, struct step *step, struct view x, int axis,
                                struct view *result)
{
    struct shape rows = SHAPE(count_between(&x, 0, axis), count_between(&x, axis, x.rank));
    TRY(build_dense_as(builder, &x, rows, &step->in[0]));
    TRY(build_result(builder, step, XGRAPH_FLOAT32, rows, result));
    return build_reshape(builder, result, shape_of(&x), result);
}

xgraph_status lower_softmax(struct lowering *node)
{
    bool flattens = node->opset < 13;
    int axis, last = node->in[0].rank - 1;
    struct step step = {.kind = STEP_SOFTMAX};
    TRY(resolve_axis(int_attribute(node, "axis", flattens ? 1 : -1), node->in[0].rank, &axis));
    if (flattens)
        return along_rows(node->builder, &step, node->in[0], axis, node->out);
    TRY(along_rows(node->builder, &step, view_move_axis(node->in, axis, last), last, node->out));
    node->out[0] = view_move_axis(node->out, last, axis);
    return XGRAPH_OK;
}

/* The mean and the reciprocal of the deviation, which only training asks for. */
static xgraph_status layer_statistics(struct lowering *node, int axis, float epsilon)
{
    struct builder *builder = node->builder;
    struct view x, number;
    TRY(mean_from_axis(builder, node->in[0], axis, &node->out[1]));
    TRY(build_binary(builder, FUNCTION_SUB, node->in, &node->out[1], &x));
    TRY(build_binary(builder, FUNCTION_MUL, &x, &x, &x));
    TRY(mean_from_axis(builder, x, axis, &x));
    TRY(build_scalar(builder, epsilon, &number));
    TRY(build_binary(builder, FUNCTION_ADD, &x, &number, &x));
    TRY(build_scalar(builder, -0.5F, &number));
    return build_binary(builder, FUNCTION_POW, &x, &number, &node->out[2]);
}

xgraph_status lower_layer_norm(struct lowering *node)
{
    const struct view *x = node->in;
    struct step step = {.kind = STEP_LAYER_NORM, .epsilon = float_attribute(node, "epsilon", 1e-5F)};
    int axis;
    TRY(resolve_axis(int_attribute(node, "axis", -1), x->rank, &axis));
    struct shape row = shape_of(x);
    for (int i = 0; i < axis; i++)
        row.dims[i] = 1;
    for (int i = 1; i <= OPERAND_BIAS && node->in[i].buffer; i++) {
        TRY(broadcast_to(&node->in[i], row, &step.in[i]));
        TRY(build_dense_as(node->builder, &step.in[i], SHAPE(view_count(&step.in[i])), &step.in[i]));
    }
    TRY(along_rows(node->builder, &step, *x, axis, node->out));
    return wants_output(node, 1) || wants_output(node, 2) ? layer_statistics(node, axis, step.epsilon) : XGRAPH_OK;
}
