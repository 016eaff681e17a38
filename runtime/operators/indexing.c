/* Operators that move elements: joining, padding, gathering and scattering. */
#include "runtime/operators/lowering.h"

#include <string.h>

static int position_of(const int *order, int axis)
{
    int position = 0;
    while (order[position] != axis)
        position++;
    return position;
}

xgraph_status build_concat(struct builder *builder, int axis, struct view a, struct view b, struct view *result)
{
    bool fit = a.rank == b.rank;
    for (int i = 0; fit && i < a.rank; i++)
        fit = i == axis || a.dims[i] == b.dims[i];
    REQUIRE_MODEL(fit, "shapes %s and %s cannot be joined along axis %d", VIEW_TEXT(&a), VIEW_TEXT(&b), axis);
    if (!a.dims[axis] || !b.dims[axis]) {
        *result = a.dims[axis] ? a : b;
        return XGRAPH_OK;
    }
    int order[XGRAPH_MAX_RANK];
    leading_order(builder->plan, a.dims[axis] < b.dims[axis] ? (struct view[]){b, a} : (struct view[]){a, b}, 2, order);
    struct step step = {.kind = STEP_CONCAT,
                        .in = {view_permute(&a, order), view_permute(&b, order)},
                        .axis = position_of(order, axis)};
    struct shape shape = shape_of(step.in);
    shape.dims[step.axis] += b.dims[axis];
    TRY(build_result(builder, &step, a.type, shape, result));
    *result = view_unpermute(result, order);
    return XGRAPH_OK;
}

/* In pairs, and then pairs of those, so that an element is copied only log(count) times. */
xgraph_status build_concat_all(struct builder *builder, int axis, struct view *views, size_t count, struct view *result)
{
    for (size_t gap = 1; gap < count; gap *= 2)
        for (size_t i = 0; i + gap < count; i += 2 * gap)
            TRY(build_concat(builder, axis, views[i], views[i + gap], &views[i]));
    *result = views[0];
    return XGRAPH_OK;
}

xgraph_status lower_concat(struct lowering *node)
{
    int axis = 0;
    REQUIRE_MODEL(find_attribute(node, "axis"), "it names no axis");
    for (size_t i = 0; i < node->node->input_count; i++)
        TRY(resolve_axis(int_attribute(node, "axis", 0), node->in[i].rank, &axis));
    return build_concat_all(node->builder, axis, node->in, node->node->input_count, node->out);
}

static xgraph_status append_axes(struct shape *shape, const struct view *view, int from, int to)
{
    REQUIRE(shape->rank + to - from <= XGRAPH_MAX_RANK, XGRAPH_UNSUPPORTED, "the result's rank is over %d",
            XGRAPH_MAX_RANK);
    for (int i = from; i < to; i++)
        shape->dims[shape->rank++] = view->dims[i];
    return XGRAPH_OK;
}

/* One constant index picks a slice, which needs no step. */
static xgraph_status pick_slice(struct builder *builder, struct view x, int axis, struct view indices,
                                struct view *result)
{
    const void *element;
    TRY(builder_elements(builder, &indices, &element));
    int64_t index = element_as_int(indices.type, element, 0);
    TRY(index_resolve(&index, x.dims[axis]));
    *result = view_slice(&x, axis, index, 1, 1);
    return XGRAPH_OK;
}

/* Runs a step that gives an axis `count` elements. The result keeps x's order in memory. */
static xgraph_status replace_axis(struct builder *builder, struct step *step, struct view x, int axis, int64_t count,
                                  struct view *result)
{
    int order[XGRAPH_MAX_RANK];
    view_memory_order(&x, order);
    x = view_permute(&x, order);
    axis = position_of(order, axis);
    int64_t outer = count_between(&x, 0, axis), inner = count_between(&x, axis + 1, x.rank);
    struct shape shape = shape_of(&x);
    shape.dims[axis] = count;
    TRY(build_dense_as(builder, &x, SHAPE(outer, x.dims[axis], inner), step->in));
    TRY(build_result(builder, step, x.type, SHAPE(outer, count, inner), result));
    TRY(build_reshape(builder, result, shape, result));
    *result = view_unpermute(result, order);
    return XGRAPH_OK;
}

xgraph_status build_gather(struct builder *builder, struct view x, int axis, struct view indices, struct view *result)
{
    struct shape shape = {0};
    TRY(append_axes(&shape, &x, 0, axis));
    TRY(append_axes(&shape, &indices, 0, indices.rank));
    TRY(append_axes(&shape, &x, axis + 1, x.rank));
    int64_t count = view_count(&indices);
    if (count == 1 && is_constant(builder->plan, &indices)) {
        TRY(pick_slice(builder, x, axis, indices, result));
    } else {
        struct step step = {.kind = STEP_GATHER};
        TRY(build_dense_as(builder, &indices, SHAPE(count), &step.in[1]));
        TRY(replace_axis(builder, &step, x, axis, count, result));
    }
    return build_reshape(builder, result, shape, result);
}

xgraph_status lower_gather(struct lowering *node)
{
    int axis;
    TRY(resolve_axis(int_attribute(node, "axis", 0), node->in[0].rank, &axis));
    return build_gather(node->builder, node->in[0], axis, node->in[1], node->out);
}

xgraph_status build_taps(struct builder *builder, int64_t count, int64_t each, struct taps *taps)
{
    void *sources, *weights;
    TRY(build_table(builder, XGRAPH_INT32, SHAPE(count, each), &sources, &taps->source_view));
    TRY(build_table(builder, XGRAPH_FLOAT32, SHAPE(count, each), &weights, &taps->weight_view));
    *taps = (struct taps){count, each, sources, weights, taps->source_view, taps->weight_view};
    return XGRAPH_OK;
}

xgraph_status build_resampling(struct builder *builder, struct view x, int axis, const struct taps *taps,
                               struct view *result)
{
    struct step step = {.kind = STEP_RESAMPLE, .in = {[1] = taps->source_view, taps->weight_view}};
    return replace_axis(builder, &step, x, axis, taps->count, result);
}

enum pad_mode { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_WRAP };

static int64_t padded_source(enum pad_mode mode, int64_t at, int64_t length)
{
    int64_t period = mode == PAD_WRAP ? length : MAX(2 * length - 2, 1), phase = integer_rest(at, period, true);
    return mode == PAD_EDGE ? MIN(MAX(at, 0), length - 1) : phase < length ? phase : period - phase;
}

static xgraph_status pad_from_itself(struct builder *builder, enum pad_mode mode, int axis, const int64_t pads[2],
                                     struct view *x)
{
    int64_t length = x->dims[axis];
    REQUIRE_MODEL(length, "axis %d has no elements to pad with", axis);
    void *sources;
    struct view indices;
    TRY(build_table(builder, XGRAPH_INT32, SHAPE(pads[0] + length + pads[1]), &sources, &indices));
    for (int64_t i = 0; i < indices.dims[0]; i++)
        ((int32_t *)sources)[i] = (int32_t)padded_source(mode, i - pads[0], length);
    return build_gather(builder, *x, axis, indices, x);
}

static xgraph_status pad_with_value(struct builder *builder, const struct view *value, int axis, const int64_t pads[2],
                                    struct view *x)
{
    struct view parts[] = {*value, *x, *value};
    for (int side = 0; side < 2; side++) {
        struct shape shape = shape_of(x);
        shape.dims[axis] = pads[side];
        TRY(broadcast_to(value, shape, &parts[2 * side]));
    }
    return build_concat_all(builder, axis, parts, COUNT_OF(parts), x);
}

/* A negative pad cuts. */
static xgraph_status cut_axis(struct view *x, int axis, const int64_t pads[2])
{
    for (int side = 0; side < 2; side++) {
        REQUIRE_MODEL(pads[side] >= -x->dims[axis], "a pad of %" PRId64 " does not fit axis %d of shape %s", pads[side],
                      axis, VIEW_TEXT(x));
        int64_t cut = MAX(-pads[side], 0);
        *x = view_slice(x, axis, side ? 0 : cut, x->dims[axis] - cut, 1);
    }
    return XGRAPH_OK;
}

/* A cut may reach into the constant padding of the other side. The other modes pad with what the cuts leave. */
static xgraph_status pad_axis(struct builder *builder, enum pad_mode mode, const struct view *value, int axis,
                              const int64_t pads[2], struct view *x)
{
    int64_t added[] = {MAX(pads[0], 0), MAX(pads[1], 0)};
    REQUIRE_MODEL(MAX(added[0], added[1]) <= MAX_ELEMENTS, "a pad of %" PRId64 " is too large",
                  MAX(added[0], added[1]));
    if (mode == PAD_CONSTANT)
        TRY(pad_with_value(builder, value, axis, added, x));
    TRY(cut_axis(x, axis, pads));
    return mode != PAD_CONSTANT && (added[0] || added[1]) ? pad_from_itself(builder, mode, axis, added, x) : XGRAPH_OK;
}

xgraph_status lower_pad(struct lowering *node)
{
    struct view *x = node->out, value = node->in[2];
    struct ints all, axes;
    int mode;
    *x = node->in[0];
    TRY(choice_attribute(node, "mode", "constant edge reflect wrap ", &mode));
    TRY(ints_operand(node, 1, "pads", &all));
    TRY(ints_operand(node, 3, "axes", &axes));
    TRY(resolve_axes(&axes, x->rank, (bool[XGRAPH_MAX_RANK]){0}));
    int count = axes.given ? axes.count : x->rank;
    REQUIRE_MODEL(all.count == 2 * count, "it has %d pads for %d axes", all.count, count);
    if (!value.buffer || !view_count(&value))
        TRY(build_scalar(node->builder, x->type, float_attribute(node, "value", 0), &value));
    TRY_IN(build_reshape(node->builder, &value, (struct shape){0}, &value), "the value");
    for (int i = 0, axis; i < count; i++) {
        int64_t pads[] = {all.at[i], all.at[count + i]};
        TRY(resolve_axis(axes.given ? axes.at[i] : i, x->rank, &axis));
        TRY(pad_axis(node->builder, mode, &value, axis, pads, x));
    }
    return XGRAPH_OK;
}

static xgraph_status element_axis(const struct lowering *node, int *axis)
{
    const struct view *x = node->in, *indices = &node->in[1];
    TRY(resolve_axis(int_attribute(node, "axis", 0), x->rank, axis));
    bool fit = indices->rank == x->rank;
    for (int i = 0; fit && i < x->rank; i++)
        fit = i == *axis || indices->dims[i] <= x->dims[i];
    REQUIRE_MODEL(fit, "indices of shape %s do not fit data of shape %s", VIEW_TEXT(indices), VIEW_TEXT(x));
    return XGRAPH_OK;
}

xgraph_status lower_gather_elements(struct lowering *node)
{
    struct step step = {.kind = STEP_GATHER_ELEMENTS, .in = {node->in[0]}};
    TRY(element_axis(node, &step.axis));
    TRY(build_dense(node->builder, &node->in[1], &step.in[1]));
    return build_result(node->builder, &step, node->in[0].type, shape_of(&node->in[1]), node->out);
}

xgraph_status lower_gather_nd(struct lowering *node)
{
    const struct view *x = node->in, *indices = &node->in[1];
    int64_t given = int_attribute(node, "batch_dims", 0);
    REQUIRE_MODEL(given >= 0 && given < MIN(x->rank, indices->rank), "'batch_dims' is out of range");
    int shared = (int)given, last = indices->rank - 1;
    bool fit = indices->dims[last] >= 1 && indices->dims[last] <= x->rank - shared;
    for (int i = 0; i < shared; i++)
        fit &= indices->dims[i] == x->dims[i];
    REQUIRE_MODEL(fit, "indices of shape %s do not fit data of shape %s", VIEW_TEXT(indices), VIEW_TEXT(x));

    int depth = (int)indices->dims[last];
    int64_t batch = count_between(x, 0, shared), inner = count_between(x, shared + depth, x->rank);
    int64_t count = count_between(indices, shared, last);
    struct shape shape = {0}, data = SHAPE(batch);
    TRY(append_axes(&shape, indices, 0, last));
    TRY(append_axes(&shape, x, shared + depth, x->rank));
    TRY(append_axes(&data, x, shared, shared + depth));
    TRY(append_axes(&data, &(struct view){.dims = {inner}}, 0, 1));

    struct step step = {.kind = STEP_GATHER_ND};
    TRY(build_dense_as(node->builder, x, data, &step.in[0]));
    TRY(build_dense_as(node->builder, indices, SHAPE(batch, count, depth), &step.in[1]));
    TRY(build_result(node->builder, &step, x->type, SHAPE(batch, count, inner), node->out));
    return build_reshape(node->builder, node->out, shape, node->out);
}

static xgraph_status scatter(struct lowering *node, struct step *step)
{
    static const enum function folds[] = {FUNCTION_NONE, FUNCTION_ADD, FUNCTION_MUL, FUNCTION_MAX, FUNCTION_MIN};
    int reduction;
    TRY(choice_attribute(node, "reduction", "none add mul max min ", &reduction));
    step->function = folds[reduction];
    if (!view_count(&step->in[1]))
        return lower_identity(node);
    REQUIRE_MODEL(view_count(step->in), "shape %s has no elements to update", VIEW_TEXT(node->in));
    TRY(build_result(node->builder, step, step->in[0].type, shape_of(step->in), node->out));
    return build_reshape(node->builder, node->out, shape_of(node->in), node->out);
}

static xgraph_status check_updates(const struct view *updates, struct shape shape)
{
    REQUIRE_MODEL(updates->rank == shape.rank && !memcmp(updates->dims, shape.dims, shape.rank * sizeof *shape.dims),
                  "the updates have shape %s, but must have %s", VIEW_TEXT(updates), VIEW_TEXT(&shape));
    return XGRAPH_OK;
}

xgraph_status lower_scatter_elements(struct lowering *node)
{
    struct step step = {.kind = STEP_SCATTER, .in = {node->in[0], node->in[1], node->in[2]}};
    TRY(element_axis(node, &step.axis));
    TRY(check_updates(&node->in[2], shape_of(&node->in[1])));
    return scatter(node, &step);
}

/* Makes one index of each row of coordinates. Looking each coordinate up in a sequence checks its range. */
static xgraph_status flatten_indices(struct builder *builder, const struct view *x, struct view coordinates,
                                     struct view *flat)
{
    TRY(build_filled(builder, XGRAPH_INT64, 0, SHAPE(coordinates.dims[0], 1), flat));
    for (int axis = 0; axis < coordinates.dims[1]; axis++) {
        struct view checked;
        TRY(build_sequence(builder, 0, x->dims[axis], &checked));
        TRY(build_gather(builder, checked, 0, view_slice(&coordinates, 1, axis, 1, 1), &checked));
        TRY(build_with_number(builder, FUNCTION_MUL, *flat, (double)x->dims[axis], flat));
        TRY(BUILD_FUNCTION(builder, FUNCTION_ADD, flat, *flat, checked));
    }
    return XGRAPH_OK;
}

xgraph_status lower_scatter_nd(struct lowering *node)
{
    const struct view *x = node->in, *indices = &node->in[1];
    int last = indices->rank - 1;
    REQUIRE_MODEL(last >= 0 && indices->dims[last] <= x->rank, "indices of shape %s do not fit data of shape %s",
                  VIEW_TEXT(indices), VIEW_TEXT(x));
    int depth = (int)indices->dims[last];
    struct shape updated = {0};
    TRY(append_axes(&updated, indices, 0, last));
    TRY(append_axes(&updated, x, depth, x->rank));
    TRY(check_updates(&node->in[2], updated));

    int64_t count = count_between(indices, 0, last), inner = count_between(x, depth, x->rank);
    struct step step = {.kind = STEP_SCATTER};
    TRY(build_reshape(node->builder, x, SHAPE(count_between(x, 0, depth), inner), step.in));
    TRY(build_reshape(node->builder, indices, SHAPE(count, depth), &step.in[1]));
    TRY(flatten_indices(node->builder, x, step.in[1], &step.in[1]));
    TRY(broadcast_to(&step.in[1], SHAPE(count, inner), &step.in[1]));
    TRY(build_reshape(node->builder, &node->in[2], SHAPE(count, inner), &step.in[2]));
    return scatter(node, &step);
}
