/* Operators that move elements: joining and gathering. */
#include "runtime/operators/lowering.h"

static xgraph_status join_pair(struct builder *builder, int axis, struct view a, struct view b, struct view *result)
{
    bool fit = a.rank == b.rank;
    for (int i = 0; fit && i < a.rank; i++)
        fit = i == axis || a.dims[i] == b.dims[i];
    REQUIRE_MODEL(fit, "shapes %s and %s cannot be joined along axis %d", VIEW_TEXT(&a), VIEW_TEXT(&b), axis);
    if (!a.dims[axis] || !b.dims[axis]) {
        *result = a.dims[axis] ? a : b;
        return XGRAPH_OK;
    }
    struct shape shape = shape_of(&a);
    shape.dims[axis] += b.dims[axis];
    struct step step = {.kind = STEP_CONCAT, .in = {a, b}, .axis = axis};
    return build_result(builder, &step, a.type, shape, result);
}

/* In pairs, and then pairs of those, so that an element is copied only log(inputs) times. */
xgraph_status lower_concat(struct lowering *node)
{
    size_t count = node->node->input_count;
    int axis;
    REQUIRE_MODEL(find_attribute(node, "axis"), "it names no axis");
    for (size_t i = 0; i < count; i++)
        TRY(resolve_axis(int_attribute(node, "axis", 0), node->in[i].rank, &axis));
    for (size_t gap = 1; gap < count; gap *= 2)
        for (size_t i = 0; i + gap < count; i += 2 * gap)
            TRY(join_pair(node->builder, axis, node->in[i], node->in[i + gap], &node->in[i]));
    return lower_identity(node);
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
static xgraph_status pick_slice(struct lowering *node, int axis)
{
    const void *element;
    TRY(builder_elements(node->builder, &node->in[1], &element));
    int64_t index = element_as_int(node->in[1].type, element, 0);
    TRY(index_resolve(&index, node->in[0].dims[axis]));
    node->out[0] = node->in[0];
    node->out[0].dims[axis] = 1;
    node->out[0].offset += index * node->in[0].strides[axis];
    return XGRAPH_OK;
}

static xgraph_status gather_slices(struct lowering *node, int axis)
{
    const struct view *x = node->in;
    int64_t outer = count_between(x, 0, axis), inner = count_between(x, axis + 1, x->rank);
    int64_t count = view_count(&node->in[1]);
    struct step step = {.kind = STEP_GATHER};
    TRY(build_dense_as(node->builder, x, SHAPE(outer, x->dims[axis], inner), &step.in[0]));
    TRY(build_dense_as(node->builder, &node->in[1], SHAPE(count), &step.in[1]));
    return build_result(node->builder, &step, x->type, SHAPE(outer, count, inner), node->out);
}

xgraph_status lower_gather(struct lowering *node)
{
    const struct view *x = node->in, *indices = &node->in[1];
    int axis;
    struct shape shape = {0};
    TRY(resolve_axis(int_attribute(node, "axis", 0), x->rank, &axis));
    TRY(append_axes(&shape, x, 0, axis));
    TRY(append_axes(&shape, indices, 0, indices->rank));
    TRY(append_axes(&shape, x, axis + 1, x->rank));
    bool single = view_count(indices) == 1 && is_constant(node->builder->plan, indices);
    TRY(single ? pick_slice(node, axis) : gather_slices(node, axis));
    return build_reshape(node->builder, node->out, shape, node->out);
}

xgraph_status lower_gather_elements(struct lowering *node)
{
    const struct view *x = node->in, *indices = &node->in[1];
    struct step step = {.kind = STEP_GATHER_ELEMENTS, .in = {*x}};
    TRY(resolve_axis(int_attribute(node, "axis", 0), x->rank, &step.axis));
    bool fit = indices->rank == x->rank;
    for (int i = 0; fit && i < x->rank; i++)
        fit = i == step.axis || indices->dims[i] <= x->dims[i];
    REQUIRE_MODEL(fit, "indices of shape %s do not fit data of shape %s", VIEW_TEXT(indices), VIEW_TEXT(x));
    TRY(build_dense(node->builder, indices, &step.in[1]));
    return build_result(node->builder, &step, x->type, shape_of(indices), node->out);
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
