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

enum padding { PADDING_GIVEN, PADDING_SAME_UPPER, PADDING_SAME_LOWER, PADDING_NONE };

static xgraph_status read_padding(const struct lowering *node, int *mode)
{
    *mode = PADDING_GIVEN;
    if (!*string_attribute(node, "auto_pad", ""))
        return XGRAPH_OK;
    return choice_attribute(node, "auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID ", mode);
}

static int64_t reach_of(const struct window *window, int axis)
{
    return (window->size[axis] - 1) * window->dilation[axis] + 1;
}

static xgraph_status place_window(const struct lowering *node, struct window *window, int axis, int64_t length,
                                  int64_t *positions)
{
    int mode;
    TRY(read_padding(node, &mode));
    int64_t stride = window->stride[axis], reach = reach_of(window, axis);
    int64_t *before = &window->pad_before[axis], *after = &window->pad_after[axis];
    if (mode != PADDING_GIVEN) {
        int64_t padding = mode == PADDING_NONE ? 0 : MAX((divide_up(length, stride) - 1) * stride + reach - length, 0);
        *before = (padding + (mode == PADDING_SAME_LOWER)) / 2;
        *after = padding - *before;
    }
    int64_t room = *before + length + *after - reach;
    REQUIRE_MODEL(length && window->size[axis] && room >= 0, "the window does not fit shape %s", VIEW_TEXT(node->in));
    REQUIRE(room + reach <= MAX_ELEMENTS, XGRAPH_UNSUPPORTED, "the padded input is too large");
    *positions = room / stride + 1;
    /* Rounding up adds a window only if that starts before the padding at the end. */
    if (int_attribute(node, "ceil_mode", 0) && room % stride && *positions * stride < *before + length)
        ++*positions;
    return XGRAPH_OK;
}

static struct shape with_three_spatial_axes(const struct view *view)
{
    struct shape shape = SHAPE(view->dims[0], view->dims[1], 1, 1, 1);
    for (int i = 2; i < view->rank; i++)
        shape.dims[i + shape.rank - view->rank] = view->dims[i];
    return shape;
}

/* The window's size may have been set. */
static xgraph_status read_window(const struct lowering *node, struct window *window)
{
    for (int i = 0; i < SPATIAL_AXES; i++)
        window->stride[i] = window->dilation[i] = 1;
    TRY(read_numbers(node, "kernel_shape", 1, 1, (int64_t *[]){window->size}));
    TRY(read_numbers(node, "strides", 1, 1, (int64_t *[]){window->stride}));
    TRY(read_numbers(node, "dilations", 1, 1, (int64_t *[]){window->dilation}));
    return read_numbers(node, "pads", 0, 2, (int64_t *[]){window->pad_before, window->pad_after});
}

/* Gives a step its channels-last output. */
static xgraph_status add_image(struct builder *builder, struct step *step, const int64_t *positions, int64_t channels)
{
    struct shape shape = SHAPE(step->in[0].dims[0], positions[0], positions[1], positions[2], channels);
    TRY(build_scratch(builder, XGRAPH_FLOAT32, shape, step->out));
    step->out[0] = view_move_axis(step->out, 4, 1);
    return XGRAPH_OK;
}

/* Fills in the step's first input and its first output. */
static xgraph_status slide(struct lowering *node, struct step *step, int64_t channels)
{
    int64_t positions[SPATIAL_AXES];
    TRY(build_reshape(node->builder, node->in, with_three_spatial_axes(node->in), step->in));
    for (int i = 0; i < SPATIAL_AXES; i++)
        TRY(place_window(node, &step->window, i, step->in[0].dims[2 + i], &positions[i]));
    return add_image(node->builder, step, positions, channels);
}

static xgraph_status deliver(struct lowering *node, const struct view *image, int output)
{
    struct shape shape = shape_of(image);
    int added = shape.rank - node->in[0].rank;
    shape.rank -= added;
    memmove(&shape.dims[2], &shape.dims[2 + added], (shape.rank - 2) * sizeof *shape.dims);
    return build_reshape(node->builder, image, shape, &node->out[output]);
}

static xgraph_status finish(struct lowering *node, const struct step *step)
{
    TRY(build_step(node->builder, step));
    for (int i = 0; i < STEP_OUTPUTS && step->out[i].buffer; i++)
        TRY(deliver(node, &step->out[i], i));
    return XGRAPH_OK;
}

static xgraph_status check_image(const struct view *x)
{
    REQUIRE(x->rank >= 3 && x->rank <= 2 + SPATIAL_AXES, XGRAPH_UNSUPPORTED,
            "shape %s is not a batch, channels and one to three more axes", VIEW_TEXT(x));
    return XGRAPH_OK;
}

/* Axis 0 of the weights is shared out among the groups. `channels` is how many of the input's they take. */
static xgraph_status start_convolution(struct lowering *node, int64_t channels, struct step *step)
{
    const struct view *x = node->in, *weights = &node->in[1];
    TRY(check_image(x));
    REQUIRE_MODEL(weights->rank == x->rank && view_count(weights) && step->groups >= 1 &&
                      weights->dims[0] % step->groups == 0 && x->dims[1] == channels,
                  "weights of shape %s in %" PRId64 " groups do not fit shape %s", VIEW_TEXT(weights), step->groups,
                  VIEW_TEXT(x));
    TRY(build_dense_as(node->builder, weights, with_three_spatial_axes(weights), &step->in[1]));
    memcpy(step->window.size, &step->in[1].dims[2], sizeof step->window.size);
    TRY(read_window(node, &step->window));
    REQUIRE_MODEL(!memcmp(step->window.size, &step->in[1].dims[2], sizeof step->window.size),
                  "'kernel_shape' differs from the weights' shape %s", VIEW_TEXT(weights));
    return XGRAPH_OK;
}

static struct step convolution_step(const struct lowering *node)
{
    int64_t groups = int_attribute(node, "group", 1);
    return (struct step){.kind = STEP_CONV, .groups = MAX(MIN(groups, MAX_ELEMENTS), 0), .scale = 1};
}

/* A depthwise convolution with several filters for each channel becomes one with a channel for each filter. */
static xgraph_status repeat_channels(struct builder *builder, struct step *step)
{
    int64_t filters = step->in[1].dims[0];
    if (step->in[1].dims[1] > 1 || step->groups == 1 || step->groups == filters)
        return XGRAPH_OK;
    struct view x = view_move_axis(step->in, 1, 4);
    struct shape shape = shape_of(&x);
    x = with_unit_axes(&x, 0, 6);
    shape.dims[4] = filters;
    TRY(shape_check(shape.rank, shape.dims));
    x.dims[5] = filters / step->groups;
    TRY(build_dense_as(builder, &x, shape, &x));
    step->in[0] = view_move_axis(&x, 4, 1);
    step->groups = filters;
    return XGRAPH_OK;
}

xgraph_status lower_conv(struct lowering *node)
{
    struct step step = convolution_step(node);
    int64_t filters = node->in[1].dims[0];
    TRY(start_convolution(node, node->in[1].dims[1] * step.groups, &step));
    if (node->in[2].buffer)
        TRY_IN(build_dense_as(node->builder, &node->in[2], SHAPE(filters), &step.in[OPERAND_BIAS]), "the bias");
    TRY(slide(node, &step, filters));
    TRY(repeat_channels(node->builder, &step));
    return finish(node, &step);
}

/* A transposed convolution is a plain one with filters for each phase of the stride, whose results are interleaved. */
struct phases {
    struct window transposed;
    int64_t count, taps;
    int64_t positions[SPATIAL_AXES];
    int64_t first[SPATIAL_AXES], length[SPATIAL_AXES]; /* the part of the interleaved results that is wanted */
};

static xgraph_status plan_phases(const struct lowering *node, struct step *step, struct phases *phases)
{
    const struct window *given = &phases->transposed;
    int64_t extra[SPATIAL_AXES] = {0}, *wanted = phases->length;
    int mode;
    *phases = (struct phases){.transposed = step->window};
    TRY(read_padding(node, &mode));
    TRY(read_numbers(node, "output_padding", 0, 1, (int64_t *[]){extra}));
    TRY(read_numbers(node, "output_shape", 1, 1, (int64_t *[]){wanted}));
    for (int i = 0; i < SPATIAL_AXES; i++) {
        int64_t length = step->in[0].dims[2 + i], stride = given->stride[i], before = given->pad_before[i];
        int64_t whole = stride * (length - 1) + reach_of(given, i) + extra[i],
                taps = divide_up(reach_of(given, i), stride);
        if (!wanted[i] && (mode == PADDING_SAME_UPPER || mode == PADDING_SAME_LOWER))
            wanted[i] = length * stride;
        if (wanted[i])
            before = (MAX(whole - wanted[i], 0) + (mode != PADDING_SAME_UPPER)) / 2;
        else
            wanted[i] = whole - before - given->pad_after[i];
        REQUIRE_MODEL(length && wanted[i] > 0, "the pads leave nothing of shape %s", VIEW_TEXT(node->in));
        REQUIRE(whole + wanted[i] <= MAX_ELEMENTS / 2, XGRAPH_UNSUPPORTED, "the result is too large");
        int64_t skipped = MIN(before / stride, taps - 1), end = MAX(divide_up(before + wanted[i], stride), length);
        step->window.size[i] = taps;
        step->window.stride[i] = step->window.dilation[i] = 1;
        step->window.pad_before[i] = taps - 1 - skipped;
        step->window.pad_after[i] = end - length;
        phases->positions[i] = end - skipped;
        phases->first[i] = before - skipped * stride;
    }
    TRY(shape_check(SPATIAL_AXES, given->stride));
    TRY(shape_check(SPATIAL_AXES, step->window.size));
    phases->count = shape_count(SPATIAL_AXES, given->stride);
    phases->taps = shape_count(SPATIAL_AXES, step->window.size);
    return XGRAPH_OK;
}

/* The given weight that a tap of a phase takes, or -1 for none. */
static int64_t weight_of_tap(const struct window *given, const int64_t *sizes, int64_t phase, int64_t tap)
{
    int64_t index = 0, unit = 1;
    for (int i = SPATIAL_AXES - 1; i >= 0; phase /= given->stride[i], tap /= sizes[i], unit *= given->size[i--]) {
        int64_t at = phase % given->stride[i] + (sizes[i] - 1 - tap % sizes[i]) * given->stride[i];
        if (at % given->dilation[i] || at >= reach_of(given, i))
            return -1;
        index += at / given->dilation[i] * unit;
    }
    return index;
}

/* From [groups, channels, filters, window] to [groups, phases, filters, channels, taps]. */
static xgraph_status spread_weights(struct builder *builder, struct step *step, const struct phases *phases)
{
    struct view *weights = &step->in[1], zero, indices;
    int64_t groups = step->groups, channels = weights->dims[0] / groups, filters = weights->dims[1];
    const int64_t *sizes = step->window.size;
    void *sources;
    TRY(build_table(builder, XGRAPH_INT32, SHAPE(phases->count, phases->taps), &sources, &indices));
    for (int64_t i = 0; i < view_count(&indices); i++)
        ((int32_t *)sources)[i] =
            (int32_t)weight_of_tap(&phases->transposed, sizes, i / phases->taps, i % phases->taps);
    TRY(build_reshape(builder, weights, SHAPE(groups, channels, filters, count_between(weights, 2, 5)), weights));
    TRY(build_filled(builder, XGRAPH_FLOAT32, 0, SHAPE(groups, channels, filters, 1), &zero));
    TRY(build_concat(builder, 3, *weights, zero, weights));
    TRY(build_gather(builder, *weights, 3, indices, weights));
    *weights = view_permute(weights, (int[]){0, 3, 2, 1, 4});
    return build_dense_as(builder, weights,
                          SHAPE(groups * phases->count * filters, channels, sizes[0], sizes[1], sizes[2]), weights);
}

static xgraph_status interleave(struct lowering *node, const struct step *step, const struct phases *phases)
{
    const int64_t *at = phases->positions, *by = phases->transposed.stride, images = step->in[0].dims[0];
    int64_t filters = node->in[1].dims[1], groups = int_attribute(node, "group", 1);
    struct view image = view_move_axis(step->out, 1, 4);
    TRY(build_reshape(node->builder, &image, SHAPE(images * at[0], at[1], at[2], groups, by[0], by[1], by[2], filters),
                      &image));
    image = view_permute(&image, (int[]){0, 4, 1, 5, 2, 6, 3, 7});
    TRY(build_reshape(node->builder, &image,
                      SHAPE(images, at[0] * by[0], at[1] * by[1], at[2] * by[2], groups * filters), &image));
    for (int i = 0; i < SPATIAL_AXES; i++)
        image = view_slice(&image, 1 + i, phases->first[i], phases->length[i], 1);
    image = view_move_axis(&image, 4, 1);
    return deliver(node, &image, 0);
}

xgraph_status lower_conv_transpose(struct lowering *node)
{
    struct step step = convolution_step(node);
    struct phases phases;
    struct view *bias = &step.in[OPERAND_BIAS];
    TRY(start_convolution(node, node->in[1].dims[0], &step));
    TRY(build_reshape(node->builder, node->in, with_three_spatial_axes(node->in), step.in));
    TRY(plan_phases(node, &step, &phases));
    TRY(spread_weights(node->builder, &step, &phases));
    if (node->in[2].buffer) {
        TRY_IN(build_reshape(node->builder, &node->in[2], SHAPE(step.groups, 1, node->in[1].dims[1]), bias),
               "the bias");
        TRY(broadcast_to(bias, SHAPE(step.groups, phases.count, node->in[1].dims[1]), bias));
        TRY(build_dense_as(node->builder, bias, SHAPE(view_count(bias)), bias));
    }
    TRY(add_image(node->builder, &step, phases.positions, step.in[1].dims[0]));
    TRY(repeat_channels(node->builder, &step));
    TRY(build_step(node->builder, &step));
    return interleave(node, &step, &phases);
}

static xgraph_status read_pool_window(const struct lowering *node, struct window *window)
{
    TRY(check_image(node->in));
    const xgraph_attribute *size = find_attribute(node, "kernel_shape");
    REQUIRE_MODEL(size && size->count, "it has no 'kernel_shape'");
    *window = (struct window){.size = {1, 1, 1}};
    return read_window(node, window);
}

xgraph_status lower_max_pool(struct lowering *node)
{
    struct step step = {.kind = STEP_MAX_POOL, .column_major = int_attribute(node, "storage_order", 0)};
    TRY(read_pool_window(node, &step.window));
    TRY(slide(node, &step, node->in[0].dims[1]));
    if (wants_output(node, 1))
        TRY(build_scratch(node->builder, XGRAPH_INT64, shape_of(&step.out[0]), &step.out[1]));
    return finish(node, &step);
}

/* Averages an axis of x over one axis of the window. */
static xgraph_status average_along(struct builder *builder, const struct window *window, int side, int64_t positions,
                                   bool counts_pads, int axis, struct view *x)
{
    struct taps taps;
    int64_t length = x->dims[axis];
    TRY(build_taps(builder, positions, window->size[side], &taps));
    for (int64_t i = 0; i < positions; i++) {
        int64_t start = i * window->stride[side] - window->pad_before[side], counted = 0;
        for (int64_t tap = 0, at = start; tap < taps.each; tap++, at += window->dilation[side])
            counted += counts_pads ? at < length + window->pad_after[side] : at >= 0 && at < length;
        for (int64_t tap = 0, at = start; tap < taps.each; tap++, at += window->dilation[side]) {
            if (at >= 0 && at < length) {
                taps.sources[i * taps.each + tap] = (int32_t)at;
                taps.weights[i * taps.each + tap] = 1 / (float)counted;
            }
        }
    }
    return build_resampling(builder, *x, axis, &taps, x);
}

xgraph_status lower_average_pool(struct lowering *node)
{
    struct window window;
    TRY(read_pool_window(node, &window));
    node->out[0] = node->in[0];
    for (int axis = 2; axis < node->in[0].rank; axis++) {
        int side = SPATIAL_AXES - node->in[0].rank + axis;
        int64_t positions, length = node->in[0].dims[axis];
        TRY(place_window(node, &window, side, length, &positions));
        if (window.size[side] > 1 || window.pad_before[side] || window.stride[side] > 1 || positions != length)
            TRY(average_along(node->builder, &window, side, positions, int_attribute(node, "count_include_pad", 0),
                              axis, node->out));
    }
    return XGRAPH_OK;
}

xgraph_status lower_response_norm(struct lowering *node)
{
    struct builder *builder = node->builder;
    int64_t size = int_attribute(node, "size", 0);
    REQUIRE_MODEL(node->in[0].rank >= 2 && size >= 1 && size <= MAX_WINDOW_NUMBER,
                  "a window of %" PRId64 " channels does not fit shape %s", size, VIEW_TEXT(node->in));
    struct window window = {{size}, {1}, {1}, {(size - 1) / 2}, {size / 2}};
    struct view factor;
    TRY(BUILD_FUNCTION(builder, FUNCTION_SQUARE, &factor, node->in[0]));
    TRY(average_along(builder, &window, 0, factor.dims[1], true, 1, &factor));
    TRY(build_with_number(builder, FUNCTION_MUL, factor, float_attribute(node, "alpha", 1e-4F), &factor));
    TRY(build_with_number(builder, FUNCTION_ADD, factor, float_attribute(node, "bias", 1), &factor));
    TRY(build_with_number(builder, FUNCTION_POW, factor, float_attribute(node, "beta", 0.75F), &factor));
    return BUILD_FUNCTION(builder, FUNCTION_DIV, node->out, node->in[0], factor);
}
