/* Operators that normalize along axes. Their scales and shifts are plain steps, which fuse_norms.c takes in. */
#include "runtime/operators/lowering.h"

#include <float.h>

/* Runs a step over the rows that begin at `axis`. */
static xgraph_status along_rows(struct builder *builder, struct step *step, struct view x, int axis,
                                struct view *result)
{
    struct shape rows = SHAPE(count_between(&x, 0, axis), count_between(&x, axis, x.rank));
    TRY(build_dense_as(builder, &x, rows, &step->in[0]));
    TRY(build_result(builder, step, XGRAPH_FLOAT32, rows, result));
    return build_reshape(builder, result, shape_of(&x), result);
}

xgraph_status build_softmax(struct builder *builder, struct view x, int axis, struct view *result)
{
    int last = x.rank - 1;
    TRY(along_rows(builder, &(struct step){.kind = STEP_SOFTMAX}, view_move_axis(&x, axis, last), last, result));
    *result = view_move_axis(result, last, axis);
    return XGRAPH_OK;
}

static xgraph_status build_log_softmax(struct builder *builder, struct view x, int axis, struct view *result)
{
    struct view folded;
    TRY(build_reduction(builder, FUNCTION_MAX, x, 1U << axis, &folded));
    TRY(BUILD_FUNCTION(builder, FUNCTION_SUB, &x, x, folded));
    TRY(BUILD_FUNCTION(builder, FUNCTION_EXP, &folded, x));
    TRY(build_reduction(builder, FUNCTION_ADD, folded, 1U << axis, &folded));
    TRY(BUILD_FUNCTION(builder, FUNCTION_LOG, &folded, folded));
    return BUILD_FUNCTION(builder, FUNCTION_SUB, result, x, folded);
}

static xgraph_status build_hardmax(struct builder *builder, struct view x, int axis, struct view *result)
{
    struct view indices;
    TRY(build_extreme_index(builder, x, axis, false, result));
    TRY(build_sequence(builder, 0, x.dims[axis], &indices));
    TRY(BUILD_FUNCTION(builder, FUNCTION_EQUAL, result, *result, with_unit_axes(&indices, axis, x.rank)));
    return build_cast(builder, *result, XGRAPH_FLOAT32, result);
}

/* The row's function tells Softmax, LogSoftmax and Hardmax apart. */
xgraph_status lower_softmax(struct lowering *node)
{
    struct view x = node->in[0];
    bool flattens = node->opset < 13;
    int axis;
    TRY(resolve_axis(int_attribute(node, "axis", flattens ? 1 : -1), x.rank, &axis));
    if (flattens) {
        TRY(build_reshape(node->builder, &x, SHAPE(count_between(&x, 0, axis), count_between(&x, axis, x.rank)), &x));
        axis = 1;
    }
    if (node->function == FUNCTION_LOG)
        TRY(build_log_softmax(node->builder, x, axis, node->out));
    else
        TRY((node->function == FUNCTION_MAX ? build_hardmax : build_softmax)(node->builder, x, axis, node->out));
    return build_reshape(node->builder, node->out, shape_of(node->in), node->out);
}

xgraph_status lower_lp_norm(struct lowering *node)
{
    struct builder *builder = node->builder;
    int64_t power = int_attribute(node, "p", 2);
    struct view norm;
    int axis;
    REQUIRE_MODEL(power == 1 || power == 2, "'p' is %" PRId64 ", but must be 1 or 2", power);
    TRY(resolve_axis(int_attribute(node, "axis", -1), node->in[0].rank, &axis));
    TRY(BUILD_FUNCTION(builder, power == 1 ? FUNCTION_ABS : FUNCTION_SQUARE, &norm, node->in[0]));
    TRY(build_reduction(builder, FUNCTION_ADD, norm, 1U << axis, &norm));
    if (power == 2)
        TRY(BUILD_FUNCTION(builder, FUNCTION_SQRT, &norm, norm));
    TRY(build_with_number(builder, FUNCTION_MAX, norm, FLT_MIN, &norm)); /* zeros stay zeros */
    return BUILD_FUNCTION(builder, FUNCTION_DIV, node->out, node->in[0], norm);
}

static struct step norm_step(const struct lowering *node, enum step_kind kind, bool centers)
{
    return (struct step){.kind = kind, .centers = centers, .epsilon = float_attribute(node, "epsilon", 1e-5F)};
}

/* x = function(x, operand), if there is an operand. It must not widen x. */
static xgraph_status adjust(struct builder *builder, enum function function, struct view operand, struct view *x)
{
    if (!operand.buffer)
        return XGRAPH_OK;
    TRY(broadcast_to(&operand, shape_of(x), &operand));
    return BUILD_FUNCTION(builder, function, x, *x, operand);
}

/* The mean and the reciprocal of the deviation, which only training asks for. */
static xgraph_status layer_statistics(struct lowering *node, int axis, float epsilon)
{
    struct builder *builder = node->builder;
    struct view x;
    TRY(build_reduction(builder, AVERAGE, node->in[0], ~0U << axis, &node->out[1]));
    TRY(BUILD_FUNCTION(builder, FUNCTION_SUB, &x, node->in[0], node->out[1]));
    TRY(BUILD_FUNCTION(builder, FUNCTION_SQUARE, &x, x));
    TRY(build_reduction(builder, AVERAGE, x, ~0U << axis, &x));
    TRY(build_with_number(builder, FUNCTION_ADD, x, epsilon, &x));
    return build_with_number(builder, FUNCTION_POW, x, -0.5, &node->out[2]);
}

/* Without the row's function, which subtracts the mean, this is RMSNormalization. */
xgraph_status lower_layer_norm(struct lowering *node)
{
    struct step step = norm_step(node, STEP_LAYER_NORM, node->function == FUNCTION_SUB);
    int axis;
    TRY(resolve_axis(int_attribute(node, "axis", -1), node->in[0].rank, &axis));
    TRY(along_rows(node->builder, &step, node->in[0], axis, node->out));
    TRY(adjust(node->builder, FUNCTION_MUL, node->in[1], node->out));
    TRY(adjust(node->builder, FUNCTION_ADD, node->in[2], node->out));
    return wants_output(node, 1) || wants_output(node, 2) ? layer_statistics(node, axis, step.epsilon) : XGRAPH_OK;
}

/* Lines inputs `first` to `last`, of `count` elements each, up with the channels of input 0. */
static xgraph_status align_with_channels(struct lowering *node, int first, int last, int64_t count)
{
    int64_t channels = node->in[0].dims[1];
    for (struct view *in = &node->in[first]; in <= &node->in[last]; in++) {
        TRY_IN(build_reshape(node->builder, in, SHAPE(count, 1), in), "input %d", (int)(in - node->in));
        TRY(broadcast_to(in, SHAPE(count, channels / MAX(count, 1)), in));
        TRY(build_reshape(node->builder, in, SHAPE(channels), in));
        *in = with_unit_axes(in, 1, node->in[0].rank);
    }
    return XGRAPH_OK;
}

xgraph_status lower_batch_norm(struct lowering *node)
{
    enum { X, SCALE, SHIFT, MEAN, VARIANCE };
    struct builder *builder = node->builder;
    struct view *in = node->in, factor, offset;
    REQUIRE(!int_attribute(node, "training_mode", 0) && !wants_output(node, 1) && !wants_output(node, 2),
            XGRAPH_UNSUPPORTED, "training is not supported");
    REQUIRE_MODEL(in[X].rank >= 2, "shape %s has no channels", VIEW_TEXT(in));
    TRY(align_with_channels(node, SCALE, VARIANCE, in[X].dims[1]));
    TRY(build_with_number(builder, FUNCTION_ADD, in[VARIANCE], float_attribute(node, "epsilon", 1e-5F), &factor));
    TRY(BUILD_FUNCTION(builder, FUNCTION_SQRT, &factor, factor));
    TRY(BUILD_FUNCTION(builder, FUNCTION_DIV, &factor, in[SCALE], factor));
    TRY(BUILD_FUNCTION(builder, FUNCTION_MUL, &offset, in[MEAN], factor));
    TRY(BUILD_FUNCTION(builder, FUNCTION_SUB, &offset, in[SHIFT], offset));
    return BUILD_FUNCTION(builder, FUNCTION_MULTIPLY_ADD, node->out, in[X], factor, offset);
}

/* Exporters spell a group norm as an instance norm between two reshapes. So this looks at what was reshaped, and
 * normalizes a channels-last image where it lies. */
static xgraph_status normalize_groups(struct lowering *node, int64_t groups)
{
    struct builder *builder = node->builder;
    const struct view *x = node->in;
    struct view image = before_copy(builder->plan, x);
    int last = image.rank - 1;
    bool fits = last >= 2 && image.dims[0] == x->dims[0] && image.dims[1] > 1 && image.dims[1] % groups == 0;
    if (fits && image.strides[1] == 1) {
        struct step step = norm_step(node, STEP_GROUP_NORM, true);
        step.groups = groups;
        image = view_move_axis(&image, 1, last);
        TRY(build_dense_as(builder, &image, SHAPE(image.dims[0], count_between(&image, 1, last), image.dims[last]),
                           step.in));
        TRY(build_result(builder, &step, XGRAPH_FLOAT32, shape_of(step.in), node->out));
        TRY(build_reshape(builder, node->out, shape_of(&image), node->out));
        node->out[0] = view_move_axis(node->out, last, 1);
    } else {
        struct step step = norm_step(node, STEP_LAYER_NORM, true);
        TRY(build_reshape(builder, x, SHAPE(x->dims[0] * groups, count_between(x, 1, x->rank) / groups), &image));
        TRY(along_rows(builder, &step, image, 1, node->out));
    }
    return build_reshape(builder, node->out, shape_of(x), node->out);
}

static xgraph_status drop_if_all(struct builder *builder, struct view *operand, float neutral)
{
    const void *elements;
    if (!is_constant(builder->plan, operand))
        return XGRAPH_OK;
    TRY(builder_elements(builder, operand, &elements));
    for (int64_t i = 0; i < view_count(operand); i++)
        if (((const float *)elements)[i] != neutral)
            return XGRAPH_OK;
    operand->buffer = 0;
    return XGRAPH_OK;
}

static xgraph_status group_norm(struct lowering *node, int64_t groups, int64_t factors)
{
    const struct view *x = node->in;
    REQUIRE_MODEL(x->rank >= 2 && groups >= 1 && x->dims[1] >= groups && x->dims[1] % groups == 0,
                  "shape %s does not have channels for %" PRId64 " groups", VIEW_TEXT(x), groups);
    TRY(align_with_channels(node, 1, 2, factors));
    TRY(drop_if_all(node->builder, &node->in[1], 1));
    TRY(drop_if_all(node->builder, &node->in[2], 0));
    TRY(normalize_groups(node, groups));
    TRY(adjust(node->builder, FUNCTION_MUL, node->in[1], node->out));
    return adjust(node->builder, FUNCTION_ADD, node->in[2], node->out);
}

xgraph_status lower_group_norm(struct lowering *node)
{
    int64_t groups = int_attribute(node, "num_groups", 0);
    return group_norm(node, groups, node->opset < 21 ? groups : node->in[0].dims[1]);
}

xgraph_status lower_instance_norm(struct lowering *node)
{
    return group_norm(node, node->in[0].dims[1], node->in[0].dims[1]);
}
