/* Operators that fold, sum up or rank the elements along axes. */
#include "runtime/operators/lowering.h"

#include <float.h>
#include <math.h>

static double fold_of_nothing(enum function fold, xgraph_type type)
{
    if (fold == FUNCTION_MAX)
        return type == XGRAPH_BOOL ? 0 : -INFINITY;
    return fold == FUNCTION_MIN ? INFINITY : fold == AVERAGE ? NAN : fold == FUNCTION_MUL ? 1.0 : 0.0;
}

/* The axes before `kept` become two, and the others one. */
static xgraph_status as_three_axes(struct builder *builder, struct view x, int kept, struct view *result)
{
    int64_t outer = count_between(&x, 0, kept - 1), inner = kept ? x.dims[kept - 1] : 1;
    return build_reshape(builder, &x, SHAPE(outer, inner, count_between(&x, kept, x.rank)), result);
}

xgraph_status build_reduction(struct builder *builder, enum function fold, struct view x, unsigned axes,
                              struct view *result)
{
    int order[XGRAPH_MAX_RANK] = {0}, in_memory[XGRAPH_MAX_RANK], kept = 0;
    struct shape shape = shape_of(&x);
    view_memory_order(&x, in_memory);
    for (int i = 0; i < x.rank; i++) {
        if (axes >> i & 1)
            shape.dims[i] = 1;
        else
            order[kept++] = i;
    }
    for (int i = 0, next = kept; i < x.rank; i++)
        if (axes >> in_memory[i] & 1)
            order[next++] = in_memory[i];
    x = view_permute(&x, order);
    int64_t count = count_between(&x, kept, x.rank);
    if (!count)
        return build_filled(builder, x.type, fold_of_nothing(fold, x.type), shape, result);

    struct step step = {.kind = STEP_REDUCE, .function = fold == AVERAGE ? FUNCTION_ADD : fold};
    step.averages = fold == AVERAGE && x.type == XGRAPH_FLOAT32;
    TRY(as_three_axes(builder, x, kept, step.in));
    TRY(build_result(builder, &step, x.type, SHAPE(step.in[0].dims[0], step.in[0].dims[1]), result));
    if (fold == AVERAGE && !step.averages)
        TRY(build_with_number(builder, FUNCTION_DIV, *result, (double)count, result));
    return build_reshape(builder, result, shape, result);
}

static xgraph_status read_axes(struct lowering *node, unsigned *axes)
{
    struct ints given;
    bool chosen[XGRAPH_MAX_RANK];
    TRY(ints_operand(node, 1, "axes", &given));
    TRY(resolve_axes(&given, node->in[0].rank, chosen));
    *axes = given.count || int_attribute(node, "noop_with_empty_axes", 0) ? 0 : ~0U;
    for (int i = 0; i < XGRAPH_MAX_RANK; i++)
        *axes |= (unsigned)chosen[i] << i;
    return XGRAPH_OK;
}

static xgraph_status drop_axes_unless_kept(struct lowering *node, unsigned axes)
{
    struct shape shape = {0};
    for (int i = 0; i < node->out[0].rank; i++)
        if (!(axes >> i & 1) || int_attribute(node, "keepdims", 1))
            shape.dims[shape.rank++] = node->out[0].dims[i];
    return build_reshape(node->builder, node->out, shape, node->out);
}

xgraph_status lower_reduce(struct lowering *node)
{
    unsigned axes;
    TRY(read_axes(node, &axes));
    if (!axes)
        return lower_identity(node);
    TRY(build_reduction(node->builder, node->function, node->in[0], axes, node->out));
    return drop_axes_unless_kept(node, axes);
}

xgraph_status lower_reduce_sum_of(struct lowering *node)
{
    TRY(BUILD_FUNCTION(node->builder, node->function, node->in, node->in[0]));
    node->function = FUNCTION_ADD;
    return lower_reduce(node);
}

xgraph_status lower_reduce_l2(struct lowering *node)
{
    TRY(lower_reduce_sum_of(node));
    return BUILD_FUNCTION(node->builder, FUNCTION_SQRT, node->out, node->out[0]);
}

xgraph_status lower_reduce_log_sum(struct lowering *node)
{
    TRY(lower_reduce(node));
    return BUILD_FUNCTION(node->builder, FUNCTION_LOG, node->out, node->out[0]);
}

/* Taking the largest element out first avoids overflow. It must be finite, or the difference would be NaN. */
xgraph_status lower_reduce_log_sum_exp(struct lowering *node)
{
    struct builder *builder = node->builder;
    struct view largest, *sum = node->out;
    unsigned axes;
    TRY(read_axes(node, &axes));
    TRY(build_reduction(builder, FUNCTION_MAX, node->in[0], axes, &largest));
    TRY(build_with_number(builder, FUNCTION_MAX, largest, -FLT_MAX, &largest));
    TRY(build_with_number(builder, FUNCTION_MIN, largest, FLT_MAX, &largest));
    TRY(BUILD_FUNCTION(builder, FUNCTION_SUB, sum, node->in[0], largest));
    TRY(BUILD_FUNCTION(builder, FUNCTION_EXP, sum, *sum));
    TRY(build_reduction(builder, FUNCTION_ADD, *sum, axes, sum));
    TRY(BUILD_FUNCTION(builder, FUNCTION_LOG, sum, *sum));
    TRY(BUILD_FUNCTION(builder, FUNCTION_ADD, sum, *sum, largest));
    return drop_axes_unless_kept(node, axes);
}

xgraph_status lower_global_pool(struct lowering *node)
{
    REQUIRE_MODEL(node->in[0].rank >= 2, "shape %s has no channels", VIEW_TEXT(node->in));
    return build_reduction(node->builder, node->function, node->in[0], ~0U << 2, node->out);
}

/* Runs a step that gives `count` elements along the axis. One that ranks has their indices as its second result. */
static xgraph_status along_axis(struct builder *builder, struct step *step, struct view x, int axis, int64_t count,
                                struct view *results)
{
    int last = x.rank - 1, outputs = step->kind == STEP_TOP_K ? 2 : 1;
    x = view_move_axis(&x, axis, last);
    TRY(as_three_axes(builder, x, last, step->in));
    for (int i = 0; i < outputs; i++)
        TRY(build_scratch(builder, i ? XGRAPH_INT64 : x.type, SHAPE(step->in[0].dims[0], step->in[0].dims[1], count),
                          &step->out[i]));
    TRY(build_step(builder, step));
    x.dims[last] = count;
    for (int i = 0; i < outputs; i++) {
        TRY(build_reshape(builder, &step->out[i], shape_of(&x), &results[i]));
        results[i] = view_move_axis(&results[i], last, axis);
    }
    return XGRAPH_OK;
}

xgraph_status lower_cumulative_sum(struct lowering *node)
{
    struct view x = node->in[0], zeros;
    struct ints given;
    int axis;
    bool reversed = int_attribute(node, "reverse", 0);
    TRY(ints_operand(node, 1, "axis", &given));
    REQUIRE_MODEL(given.count == 1, "it names %d axes, but needs one", given.count);
    TRY(resolve_axis(given.at[0], x.rank, &axis));
    x = reversed ? view_reverse(&x, axis) : x;
    int64_t length = x.dims[axis];
    if (int_attribute(node, "exclusive", 0) && length) {
        zeros = view_slice(&x, axis, 0, 1, 1);
        TRY(build_filled(node->builder, x.type, 0, shape_of(&zeros), &zeros));
        TRY(build_concat(node->builder, axis, zeros, view_slice(&x, axis, 0, length - 1, 1), &x));
    }
    TRY(along_axis(node->builder, &(struct step){.kind = STEP_CUMULATIVE_SUM}, x, axis, length, node->out));
    node->out[0] = reversed ? view_reverse(node->out, axis) : node->out[0];
    return XGRAPH_OK;
}

static xgraph_status rank_along(struct builder *builder, struct view x, int axis, int64_t count, bool smallest,
                                struct view results[2])
{
    REQUIRE_MODEL(count >= 0 && count <= x.dims[axis], "%" PRId64 " elements cannot be taken from axis %d of shape %s",
                  count, axis, VIEW_TEXT(&x));
    return along_axis(builder, &(struct step){.kind = STEP_TOP_K, .smallest = smallest}, x, axis, count, results);
}

xgraph_status lower_top_k(struct lowering *node)
{
    struct ints count;
    int axis;
    TRY(resolve_axis(int_attribute(node, "axis", -1), node->in[0].rank, &axis));
    TRY(ints_operand(node, 1, "k", &count));
    REQUIRE_MODEL(count.count == 1, "'k' must have one element");
    return rank_along(node->builder, node->in[0], axis, count.at[0], !int_attribute(node, "largest", 1), node->out);
}

xgraph_status build_extreme_index(struct builder *builder, struct view x, int axis, bool smallest, struct view *result)
{
    struct view ranked[2];
    TRY(rank_along(builder, x, axis, 1, smallest, ranked));
    *result = ranked[1];
    return XGRAPH_OK;
}

xgraph_status lower_arg_extreme(struct lowering *node)
{
    struct view x = node->in[0], last;
    int axis;
    bool reversed = int_attribute(node, "select_last_index", 0);
    TRY(resolve_axis(int_attribute(node, "axis", 0), x.rank, &axis));
    TRY(build_extreme_index(node->builder, reversed ? view_reverse(&x, axis) : x, axis, node->function == FUNCTION_MIN,
                            node->out));
    if (reversed) {
        TRY(build_scalar(node->builder, XGRAPH_INT64, (double)x.dims[axis] - 1, &last));
        TRY(BUILD_FUNCTION(node->builder, FUNCTION_SUB, node->out, last, node->out[0]));
    }
    return drop_axes_unless_kept(node, 1U << axis);
}
