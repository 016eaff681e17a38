/* Operators that work on each element by itself. Most are only a row of kernels/functions.h, and need lower_function. */
#include "runtime/operators/lowering.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static xgraph_status apply(struct lowering *node, enum function function)
{
    return build_elementwise(node->builder, function, (int)node->node->input_count, node->in, node->out);
}

static xgraph_status fold_inputs(struct lowering *node)
{
    node->out[0] = node->in[0];
    for (size_t i = 1; i < node->node->input_count; i++)
        TRY(BUILD_FUNCTION(node->builder, node->function, node->out, node->out[0], node->in[i]));
    return XGRAPH_OK;
}

xgraph_status lower_function(struct lowering *node)
{
    const struct operator_row *op = node->node->op;
    if (strchr(op->inputs, '*'))
        return fold_inputs(node);
    int count = (int)node->node->input_count;
    const float *otherwise = op->defaults;
    for (const char *entry = op->attributes; *entry; entry = strchr(entry, ' ') + 1) {
        char name[32];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(entry, ":"), entry);
        TRY(build_scalar(node->builder, XGRAPH_FLOAT32, float_attribute(node, name, *otherwise++), &node->in[count++]));
    }
    return build_elementwise(node->builder, node->function, count, node->in, node->out);
}

xgraph_status lower_mean(struct lowering *node)
{
    TRY(fold_inputs(node));
    return build_with_number(node->builder, FUNCTION_DIV, node->out[0], (double)node->node->input_count, node->out);
}

xgraph_status lower_cast(struct lowering *node)
{
    int64_t type = int_attribute(node, "to", 0);
    TRY(type_check(type_held_as(type)));
    TRY(build_cast(node->builder, node->in[0], (xgraph_type)type_held_as(type), node->out));
    if (type != ONNX_FLOAT16 && type != ONNX_BFLOAT16)
        return XGRAPH_OK;
    return BUILD_FUNCTION(node->builder, type == ONNX_FLOAT16 ? FUNCTION_TO_FLOAT16 : FUNCTION_TO_BFLOAT16, node->out,
                          node->out[0]);
}

xgraph_status lower_cast_like(struct lowering *node)
{
    return build_cast(node->builder, node->in[0], node->in[1].type, node->out);
}

xgraph_status lower_clip(struct lowering *node)
{
    for (int i = 1; i <= 2; i++) {
        float bound = i == 1 ? float_attribute(node, "min", -INFINITY) : float_attribute(node, "max", INFINITY);
        if (!node->in[i].buffer)
            TRY(build_scalar(node->builder, node->in[0].type, bound, &node->in[i]));
        TRY_IN(build_reshape(node->builder, &node->in[i], (struct shape){0}, &node->in[i]), "a bound");
    }
    return build_elementwise(node->builder, FUNCTION_CLIP, 3, node->in, node->out);
}

xgraph_status lower_dropout(struct lowering *node)
{
    long double ratio = 0.5, training = 0;
    if (node->in[2].buffer)
        TRY(constant_number(node->builder, &node->in[2], &training));
    if (node->in[1].buffer)
        TRY(constant_number(node->builder, &node->in[1], &ratio));
    REQUIRE(training == 0 || ratio == 0, XGRAPH_UNSUPPORTED, "training is not supported");
    TRY(build_filled(node->builder, XGRAPH_BOOL, 1, shape_of(node->in), &node->out[1]));
    return lower_identity(node);
}

xgraph_status lower_gelu(struct lowering *node)
{
    int by_tanh;
    TRY(choice_attribute(node, "approximate", "none tanh ", &by_tanh));
    return apply(node, by_tanh ? FUNCTION_GELU_TANH : FUNCTION_GELU);
}

xgraph_status lower_is_inf(struct lowering *node)
{
    bool negative = int_attribute(node, "detect_negative", 1), positive = int_attribute(node, "detect_positive", 1);
    if (negative && positive)
        TRY(BUILD_FUNCTION(node->builder, FUNCTION_ABS, node->in, node->in[0]));
    double wanted = positive ? INFINITY : negative ? -INFINITY : NAN;
    return build_with_number(node->builder, FUNCTION_EQUAL, node->in[0], wanted, node->out);
}

xgraph_status lower_mod(struct lowering *node)
{
    bool as_in_c = int_attribute(node, "fmod", 0);
    REQUIRE_MODEL(as_in_c || node->in[0].type != XGRAPH_FLOAT32, "float32 inputs need fmod=1");
    return apply(node, as_in_c ? FUNCTION_FMOD : FUNCTION_MOD);
}

/* Where the exponent is whole, the result is exact, which a float's would not be. */
static xgraph_status raise_integer_to_float(struct builder *builder, struct view base, struct view exponent,
                                            struct view *result)
{
    struct view whole, exact, rounded;
    TRY(build_cast(builder, exponent, XGRAPH_INT64, &whole));
    TRY(BUILD_FUNCTION(builder, FUNCTION_POW, &exact, base, whole));
    TRY(BUILD_FUNCTION(builder, FUNCTION_POW, &rounded, base, exponent));
    TRY(BUILD_FUNCTION(builder, FUNCTION_EQUAL, &whole, whole, exponent));
    return BUILD_FUNCTION(builder, FUNCTION_WHERE, result, whole, exact, rounded);
}

xgraph_status lower_pow(struct lowering *node)
{
    struct view x = node->in[0], exponent = node->in[1];
    long double number = 0;
    if (is_constant(node->builder->plan, &exponent) && view_count(&exponent) == 1 && exponent.rank <= x.rank)
        TRY(constant_number(node->builder, &exponent, &number));
    if (number == 2 || number == 3) {
        TRY(BUILD_FUNCTION(node->builder, FUNCTION_SQUARE, node->out, x));
        return number == 2 ? XGRAPH_OK : BUILD_FUNCTION(node->builder, FUNCTION_MUL, node->out, x, node->out[0]);
    }
    if (x.type != XGRAPH_FLOAT32 && exponent.type == XGRAPH_FLOAT32)
        return raise_integer_to_float(node->builder, x, exponent, node->out);
    return apply(node, FUNCTION_POW);
}

xgraph_status lower_prelu(struct lowering *node)
{
    struct view *slope = &node->in[1];
    if (node->opset < 7 && slope->rank == 1 && node->in[0].rank > 1) /* it was one for each channel */
        *slope = with_unit_axes(slope, 1, node->in[0].rank);
    TRY(broadcast_to(slope, shape_of(node->in), slope));
    return apply(node, FUNCTION_LEAKY_RELU);
}

xgraph_status lower_trilu(struct lowering *node)
{
    const struct view *x = node->in;
    struct view kept, diagonal = node->in[1];
    REQUIRE_MODEL(x->rank >= 2, "shape %s is not that of matrices", VIEW_TEXT(x));
    if (!diagonal.buffer)
        TRY(build_scalar(node->builder, XGRAPH_INT64, 0, &diagonal));
    TRY_IN(build_reshape(node->builder, &diagonal, (struct shape){0}, &diagonal), "the diagonal");
    TRY(build_diagonals(node->builder, x->dims[x->rank - 2], x->dims[x->rank - 1], &kept));
    TRY(BUILD_FUNCTION(node->builder,
                       int_attribute(node, "upper", 1) ? FUNCTION_GREATER_OR_EQUAL : FUNCTION_LESS_OR_EQUAL, &kept,
                       kept, diagonal));
    return build_masked(node->builder, kept, *x, 0, node->out);
}

xgraph_status lower_one_hot(struct lowering *node)
{
    struct builder *builder = node->builder;
    struct view indices, classes, hot, hot_from_the_end, values;
    long double depth;
    int axis, rank = node->in[0].rank + 1;
    REQUIRE(rank <= XGRAPH_MAX_RANK, XGRAPH_UNSUPPORTED, "the result's rank is over %d", XGRAPH_MAX_RANK);
    TRY(resolve_axis(int_attribute(node, "axis", -1), rank, &axis));
    TRY(constant_number(builder, &node->in[1], &depth));
    REQUIRE_MODEL(depth >= 1 && depth <= MAX_ELEMENTS, "a depth of %Lg is out of range", depth);
    TRY_IN(build_reshape(builder, &node->in[2], SHAPE(2), &values), "the values");
    TRY(build_cast(builder, node->in[0], XGRAPH_INT64, &indices));
    indices = with_unit_axes(&indices, 0, rank);
    indices = view_move_axis(&indices, rank - 1, axis);
    for (int from_the_end = 0; from_the_end < 2; from_the_end++) {
        TRY(build_sequence(builder, from_the_end ? -(int64_t)depth : 0, (int64_t)depth, &classes));
        TRY(BUILD_FUNCTION(builder, FUNCTION_EQUAL, from_the_end ? &hot_from_the_end : &hot, indices,
                           with_unit_axes(&classes, axis, rank)));
    }
    TRY(BUILD_FUNCTION(builder, FUNCTION_OR, &hot, hot, hot_from_the_end));
    return BUILD_FUNCTION(builder, FUNCTION_WHERE, node->out, hot, view_slice(&values, 0, 1, 1, 1),
                          view_slice(&values, 0, 0, 1, 1));
}
