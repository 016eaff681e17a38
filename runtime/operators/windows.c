/* Convolution and pooling. Fewer than three spatial axes become three, by leading axes of one element. */
#include "runtime/operators/lowering.h"

#include <string.h>

enum { MAX_WINDOW_NUMBER = 1 << 20 };

/* Reads `parts` numbers for each of the input's spatial axes, into the ends of arrays that have three. */
static xgraph_status read_numbers(const struct lowering *node, const char *name, int64_t least, int parts,
                                  int64_t *const *arrays)
{
    int axes = node->in[0].rank - 2;
    struct ints given;
    TRY(ints_attribute(node, name, &given));
    REQUIRE_MODEL(!given.count || given.count == parts * axes, "'%s' must have %d elements", name, parts * axes);
    for (int i = 0; i < given.count; i++) {
        REQUIRE_MODEL(given.at[i] >= least && given.at[i] <= MAX_WINDOW_NUMBER,
                      "'%s' holds %" PRId64 ", which is outside %" PRId64 " to %d", name, given.at[i], least,
                      MAX_WINDOW_NUMBER);
        arrays[i / axes][SPATIAL_AXES - axes + i % axes] = given.at[i];
    }
    return XGRAPH_OK;
}

static xgraph_status place_window(const struct lowering *node, struct window *window, int axis, int64_t length,
                                  int64_t *positions)
{
    const char *mode = string_attribute(node, "auto_pad", "NOTSET");
    int64_t stride = window->stride[axis], reach = (window->size[axis] - 1) * window->dilation[axis] + 1;
    int64_t *before = &window->pad_before[axis], *after = &window->pad_after[axis];
    bool lower = !strcmp(mode, "SAME_LOWER");
    if (lower || !strcmp(mode, "SAME_UPPER")) {
        int64_t padding = MAX((divide_up(length, stride) - 1) * stride + reach - length, 0);
        *before = (padding + lower) / 2;
        *after = padding - *before;
    } else if (!strcmp(mode, "VALID")) {
        *before = *after = 0;
    } else {
        REQUIRE_MODEL(!*mode || !strcmp(mode, "NOTSET"), "auto_pad '%s' is unknown", mode);
    }
    int64_t room = *before + length + *after - reach;
    REQUIRE_MODEL(length && window->size[axis] && room >= 0, "the window does not fit shape %s", VIEW_TEXT(node->in));
    REQUIRE(room + reach <= MAX_ELEMENTS, XGRAPH_UNSUPPORTED, "the padded input is too large");
    *positions = room / stride + 1;
    /* Rounding up adds a window only if that starts before the padding at the end. */
    if (int_attribute(node, "ceil_mode", 0) && room % stride && *positions * stride < *before + length) {
        *after += stride - room % stride;
        ++*positions;
    }
    return XGRAPH_OK;
}

static struct shape with_three_spatial_axes(const struct view *view)
{
    struct shape shape = SHAPE(view->dims[0], view->dims[1], 1, 1, 1);
    for (int i = 2; i < view->rank; i++)
        shape.dims[i + shape.rank - view->rank] = view->dims[i];
    return shape;
}

/* Fills in the step's first input, its first output, and its window, whose size may have been set. */
static xgraph_status slide(struct lowering *node, struct step *step, int64_t channels)
{
    struct window *window = &step->window;
    for (int i = 0; i < SPATIAL_AXES; i++)
        window->stride[i] = window->dilation[i] = 1;
    TRY(read_numbers(node, "kernel_shape", 1, 1, (int64_t *[]){window->size}));
    TRY(read_numbers(node, "strides", 1, 1, (int64_t *[]){window->stride}));
    TRY(read_numbers(node, "dilations", 1, 1, (int64_t *[]){window->dilation}));
    TRY(read_numbers(node, "pads", 0, 2, (int64_t *[]){window->pad_before, window->pad_after}));
    TRY(build_reshape(node->builder, node->in, with_three_spatial_axes(node->in), &step->in[0]));

    struct shape channels_last = SHAPE(node->in[0].dims[0], 1, 1, 1, channels);
    for (int i = 0; i < SPATIAL_AXES; i++)
        TRY(place_window(node, window, i, step->in[0].dims[2 + i], &channels_last.dims[1 + i]));
    TRY(build_scratch(node->builder, XGRAPH_FLOAT32, channels_last, &step->out[0]));
    step->out[0] = view_move_axis(&step->out[0], 4, 1);
    return XGRAPH_OK;
}

static xgraph_status finish(struct lowering *node, const struct step *step)
{
    struct shape shape = shape_of(&step->out[0]);
    int added = shape.rank - node->in[0].rank;
    shape.rank -= added;
    memmove(&shape.dims[2], &shape.dims[2 + added], (shape.rank - 2) * sizeof *shape.dims);
    TRY(build_step(node->builder, step));
    for (int i = 0; i < STEP_OUTPUTS && step->out[i].buffer; i++)
        TRY(build_reshape(node->builder, &step->out[i], shape, &node->out[i]));
    return XGRAPH_OK;
}

static xgraph_status check_image(const struct view *x)
{
    REQUIRE(x->rank >= 3 && x->rank <= 2 + SPATIAL_AXES, XGRAPH_UNSUPPORTED,
            "shape %s is not a batch, channels and one to three more axes", VIEW_TEXT(x));
    return XGRAPH_OK;
}

xgraph_status lower_conv(struct lowering *node)
{
    const struct view *x = node->in, *weights = &node->in[1], *bias = &node->in[2];
    int64_t groups = int_attribute(node, "group", 1), filters = weights->dims[0];
    TRY(check_image(x));
    REQUIRE_MODEL(weights->rank == x->rank && view_count(weights) && groups >= 1 && filters % groups == 0 &&
                      x->dims[1] == weights->dims[1] * groups,
                  "weights of shape %s in %" PRId64 " groups do not fit shape %s", VIEW_TEXT(weights), groups,
                  VIEW_TEXT(x));
    struct step step = {.kind = STEP_CONV, .groups = groups, .scale = 1};
    TRY(build_dense_as(node->builder, weights, with_three_spatial_axes(weights), &step.in[1]));
    if (bias->buffer)
        TRY_IN(build_dense_as(node->builder, bias, SHAPE(filters), &step.in[OPERAND_BIAS]), "the bias");
    memcpy(step.window.size, &step.in[1].dims[2], sizeof step.window.size);
    TRY(slide(node, &step, filters));
    REQUIRE_MODEL(!memcmp(step.window.size, &step.in[1].dims[2], sizeof step.window.size),
                  "'kernel_shape' differs from the weights' shape %s", VIEW_TEXT(weights));
    return finish(node, &step);
}

xgraph_status lower_max_pool(struct lowering *node)
{
    TRY(check_image(node->in));
    const xgraph_attribute *size = find_attribute(node, "kernel_shape");
    REQUIRE_MODEL(size && size->count, "it has no 'kernel_shape'");
    struct step step = {
        .kind = STEP_MAX_POOL, .window.size = {1, 1, 1}, .column_major = int_attribute(node, "storage_order", 0)};
    TRY(slide(node, &step, node->in[0].dims[1]));
    if (wants_output(node, 1))
        TRY(build_scratch(node->builder, XGRAPH_INT64, shape_of(&step.out[0]), &step.out[1]));
    return finish(node, &step);
}
