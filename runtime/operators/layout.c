/* Operators that only look at a tensor in another way. They cost nothing, unless a reshape needs a copy. */
#include "runtime/operators/lowering.h"

xgraph_status lower_identity(struct lowering *node)
{
    node->out[0] = node->in[0];
    return XGRAPH_OK;
}

xgraph_status lower_expand(struct lowering *node)
{
    struct shape shape;
    TRY(shape_operand(node, 1, &shape));
    TRY(shape_widen(&shape, shape_of(node->in)));
    return broadcast_to(node->in, shape, node->out);
}

xgraph_status lower_flatten(struct lowering *node)
{
    const struct view *x = node->in;
    int axis = x->rank;
    if (int_attribute(node, "axis", 1) != x->rank)
        TRY(resolve_axis(int_attribute(node, "axis", 1), x->rank, &axis));
    return build_reshape(node->builder, x, SHAPE(count_between(x, 0, axis), count_between(x, axis, x->rank)),
                         node->out);
}

xgraph_status lower_reshape(struct lowering *node)
{
    const struct view *x = node->in;
    struct shape shape;
    TRY(shape_operand(node, 1, &shape));
    int inferred = -1;
    for (int i = 0; i < shape.rank; i++) {
        if (shape.dims[i] == 0 && !int_attribute(node, "allowzero", 0)) {
            REQUIRE_MODEL(i < x->rank, "shape %s has no dimension %d to keep", VIEW_TEXT(x), i);
            shape.dims[i] = x->dims[i];
        } else if (shape.dims[i] == -1 && inferred < 0) {
            inferred = i;
            shape.dims[i] = 1;
        }
    }
    TRY(shape_check(shape.rank, shape.dims));
    if (inferred >= 0) {
        int64_t others = shape_count(shape.rank, shape.dims);
        shape.dims[inferred] = XGRAPH_DYNAMIC;
        REQUIRE_MODEL(others && view_count(x) % others == 0, "shape %s cannot become %s", VIEW_TEXT(x),
                      VIEW_TEXT(&shape));
        shape.dims[inferred] = view_count(x) / others;
    }
    return build_reshape(node->builder, x, shape, node->out);
}

xgraph_status lower_squeeze(struct lowering *node)
{
    const struct view *x = node->in;
    struct ints axes;
    bool chosen[XGRAPH_MAX_RANK];
    TRY(ints_operand(node, 1, "axes", &axes));
    TRY(resolve_axes(&axes, x->rank, chosen));
    struct shape shape = {0};
    for (int i = 0; i < x->rank; i++) {
        REQUIRE_MODEL(!chosen[i] || x->dims[i] == 1, "axis %d of %s is not of size 1", i, VIEW_TEXT(x));
        if (axes.count ? !chosen[i] : x->dims[i] != 1)
            shape.dims[shape.rank++] = x->dims[i];
    }
    return build_reshape(node->builder, x, shape, node->out);
}

xgraph_status lower_unsqueeze(struct lowering *node)
{
    struct ints axes;
    TRY(ints_operand(node, 1, "axes", &axes));
    REQUIRE_MODEL(axes.given, "it names no axes");
    struct shape shape = {.rank = node->in[0].rank + axes.count};
    REQUIRE(shape.rank <= XGRAPH_MAX_RANK, XGRAPH_UNSUPPORTED, "rank %d is over %d", shape.rank, XGRAPH_MAX_RANK);
    bool chosen[XGRAPH_MAX_RANK];
    TRY(resolve_axes(&axes, shape.rank, chosen));
    for (int i = 0, old = 0; i < shape.rank; i++)
        shape.dims[i] = chosen[i] ? 1 : node->in[0].dims[old++];
    return build_reshape(node->builder, node->in, shape, node->out);
}

xgraph_status lower_transpose(struct lowering *node)
{
    int rank = node->in[0].rank, order[XGRAPH_MAX_RANK] = {0};
    struct ints given;
    bool chosen[XGRAPH_MAX_RANK];
    TRY(ints_attribute(node, "perm", &given));
    REQUIRE_MODEL(!given.given || given.count == rank, "'perm' has %d axes, but the input has %d", given.count, rank);
    TRY(resolve_axes(&given, rank, chosen));
    for (int i = 0; i < rank; i++)
        TRY(resolve_axis(given.given ? given.at[i] : rank - 1 - i, rank, &order[i]));
    node->out[0] = view_permute(node->in, order);
    return XGRAPH_OK;
}

static int64_t slice_bound(int64_t bound, int64_t length, int64_t lowest, int64_t highest)
{
    return MIN(MAX(bound < 0 ? bound + length : bound, lowest), highest);
}

static void slice_axis(struct view *view, int axis, int64_t start, int64_t end, int64_t step)
{
    int64_t length = view->dims[axis], backwards = step < 0;
    step = MIN(MAX(step, -MAX_ELEMENTS), MAX_ELEMENTS);
    start = slice_bound(start, length, 0, length - backwards);
    end = slice_bound(end, length, -backwards, length - backwards);
    int64_t count = backwards ? divide_up(MAX(start - end, 0), -step) : divide_up(MAX(end - start, 0), step);
    view->dims[axis] = count;
    view->offset += count ? start * view->strides[axis] : 0;
    view->strides[axis] *= count > 1 ? step : 1;
}

xgraph_status lower_slice(struct lowering *node)
{
    struct ints starts, ends, axes, steps;
    bool chosen[XGRAPH_MAX_RANK];
    TRY(ints_operand(node, 1, "starts", &starts));
    TRY(ints_operand(node, 2, "ends", &ends));
    TRY(ints_operand(node, 3, "axes", &axes));
    TRY(ints_operand(node, 4, "steps", &steps));
    REQUIRE_MODEL(starts.given && ends.count == starts.count && (!axes.given || axes.count == starts.count) &&
                      (!steps.given || steps.count == starts.count),
                  "it needs as many starts as ends, axes and steps");
    TRY(resolve_axes(&axes, node->in[0].rank, chosen));
    node->out[0] = node->in[0];
    for (int i = 0; i < starts.count; i++) {
        int axis;
        TRY(resolve_axis(axes.given ? axes.at[i] : i, node->in[0].rank, &axis));
        REQUIRE_MODEL(!steps.given || steps.at[i], "a step is zero");
        slice_axis(node->out, axis, starts.at[i], ends.at[i], steps.given ? steps.at[i] : 1);
    }
    return XGRAPH_OK;
}
