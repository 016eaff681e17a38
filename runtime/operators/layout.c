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
    /* A reshape that undoes another needs no copy, even if that one did. */
    struct view original = before_copy(node->builder->plan, x);
    if (view_reshape(&original, shape.rank, shape.dims, node->out))
        return XGRAPH_OK;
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
    *view = view_slice(view, axis, start, count, step);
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

/* NULL if the parts are to be equal. */
static xgraph_status split_lengths(struct lowering *node, const void **lengths, xgraph_type *type)
{
    const xgraph_attribute *attribute = find_attribute(node, "split");
    const struct view *input = &node->in[1];
    size_t parts = node->node->output_count;
    size_t count = input->buffer ? (size_t)view_count(input)
                   : attribute   ? attribute->count
                                 : (size_t)int_attribute(node, "num_outputs", (int64_t)parts);
    REQUIRE_MODEL(count == parts, "it names %zd parts, but has %zu outputs", (ssize_t)count, parts);
    *lengths = attribute ? attribute->data : NULL;
    *type = input->buffer ? input->type : XGRAPH_INT64;
    return input->buffer ? builder_elements(node->builder, input, lengths) : XGRAPH_OK;
}

xgraph_status take_part(const struct view *x, int axis, int64_t first, int64_t length, bool is_last, struct view *part)
{
    int64_t left = x->dims[axis] - first;
    REQUIRE_MODEL(length >= 0 && (is_last ? length == left : length <= left),
                  "the parts do not add up to axis %d of shape %s", axis, VIEW_TEXT(x));
    *part = view_slice(x, axis, first, length, 1);
    return XGRAPH_OK;
}

xgraph_status lower_split(struct lowering *node)
{
    int axis;
    const void *lengths;
    xgraph_type type;
    TRY(resolve_axis(int_attribute(node, "axis", 0), node->in[0].rank, &axis));
    TRY(split_lengths(node, &lengths, &type));
    int64_t whole = node->in[0].dims[axis], parts = (int64_t)node->node->output_count, first = 0;
    for (int64_t i = 0; i < parts; i++) {
        int64_t length = lengths ? element_as_int(type, lengths, i) : MIN(divide_up(whole, parts), whole - first);
        TRY(take_part(node->in, axis, first, length, i + 1 == parts, &node->out[i]));
        first += length;
    }
    return XGRAPH_OK;
}

xgraph_status lower_tile(struct lowering *node)
{
    struct shape repeats;
    struct view *x = node->out;
    *x = node->in[0];
    TRY(shape_operand(node, 1, &repeats));
    REQUIRE_MODEL(repeats.rank == x->rank, "it has %d repeats for shape %s", repeats.rank, VIEW_TEXT(x));
    TRY_IN(shape_check(repeats.rank, repeats.dims), "the repeats");
    for (int axis = 0; axis < x->rank; axis++) {
        struct shape shape = shape_of(x);
        shape.dims[axis] *= repeats.dims[axis];
        if (x->dims[axis] == 1 || repeats.dims[axis] == 1) {
            TRY(broadcast_to(x, shape, x));
            continue;
        }
        int64_t outer = count_between(x, 0, axis), inner = count_between(x, axis, x->rank);
        TRY(build_reshape(node->builder, x, SHAPE(outer, 1, inner), x));
        TRY(broadcast_to(x, SHAPE(outer, repeats.dims[axis], inner), x));
        TRY(build_reshape(node->builder, x, shape, x));
    }
    return XGRAPH_OK;
}

static xgraph_status block_side(const struct lowering *node, int64_t *side)
{
    enum { MAX_SIDE = 1 << 15 };
    *side = int_attribute(node, "blocksize", 0);
    REQUIRE_MODEL(node->in[0].rank == 4 && *side >= 1 && *side <= MAX_SIDE,
                  "blocks of side %" PRId64 " do not fit shape %s", *side, VIEW_TEXT(node->in));
    return XGRAPH_OK;
}

/* `order` brings the parts of the input to those of a channels-last image. */
static xgraph_status move_blocks(struct lowering *node, struct shape parts, const int *order, struct shape image)
{
    TRY(build_reshape(node->builder, node->in, parts, node->out));
    node->out[0] = view_permute(node->out, order);
    TRY(build_reshape(node->builder, node->out, image, node->out));
    node->out[0] = view_move_axis(node->out, 3, 1);
    return XGRAPH_OK;
}

xgraph_status lower_depth_to_space(struct lowering *node)
{
    int64_t side, *dims = node->in[0].dims;
    int channels_first;
    TRY(block_side(node, &side));
    TRY(choice_attribute(node, "mode", "DCR CRD ", &channels_first));
    int64_t channels = dims[1] / (side * side);
    struct shape image = SHAPE(dims[0], dims[2] * side, dims[3] * side, channels);
    if (channels_first)
        return move_blocks(node, SHAPE(dims[0], channels, side, side, dims[2], dims[3]), (int[]){0, 4, 2, 5, 3, 1},
                           image);
    return move_blocks(node, SHAPE(dims[0], side, side, channels, dims[2], dims[3]), (int[]){0, 4, 1, 5, 2, 3}, image);
}

xgraph_status lower_space_to_depth(struct lowering *node)
{
    int64_t side, *dims = node->in[0].dims;
    TRY(block_side(node, &side));
    return move_blocks(node, SHAPE(dims[0], dims[1], dims[2] / side, side, dims[3] / side, side),
                       (int[]){0, 2, 4, 3, 5, 1},
                       SHAPE(dims[0], dims[2] / side, dims[3] / side, dims[1] * side * side));
}
