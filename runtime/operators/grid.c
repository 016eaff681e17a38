/* GridSample. Each axis gives one, two or four taps for each point, and each choice of taps is one gather. */
#include "runtime/operators/lowering.h"

enum { LINEAR, NEAREST, CUBIC, MOST_TAPS = 4 };
enum { ZEROS, BORDER, REFLECTION };

/* Its views are [images, points, 1]. */
struct grid_tap {
    struct view index, weight, inside;
};

struct sampling {
    struct builder *builder;
    int mode, padding, axes, count;
    bool aligns_corners;
    struct view pixels; /* [images, pixels, channels] */
    struct grid_tap taps[SPATIAL_AXES][MOST_TAPS];
};

static xgraph_status rescale(struct builder *builder, struct view x, double factor, double addend, struct view *result)
{
    TRY(build_with_number(builder, FUNCTION_MUL, x, factor, result));
    return build_with_number(builder, FUNCTION_ADD, *result, addend, result);
}

static xgraph_status clamp(struct builder *builder, int64_t length, struct view *x)
{
    TRY(build_with_number(builder, FUNCTION_MAX, *x, 0, x));
    return build_with_number(builder, FUNCTION_MIN, *x, (double)length - 1, x);
}

/* Brings a place into the image, unless the padding is zeros. */
static xgraph_status fold_inside(const struct sampling *sampling, int64_t length, struct view *x)
{
    struct builder *builder = sampling->builder;
    double edge = sampling->aligns_corners ? 0 : -0.5, span = (double)length - 1 - 2 * edge;
    if (sampling->padding == REFLECTION && span > 0) {
        TRY(build_with_number(builder, FUNCTION_SUB, *x, edge, x));
        TRY(BUILD_FUNCTION(builder, FUNCTION_ABS, x, *x));
        TRY(build_with_number(builder, FUNCTION_FMOD, *x, 2 * span, x));
        TRY(build_with_number(builder, FUNCTION_SUB, *x, span, x));
        TRY(BUILD_FUNCTION(builder, FUNCTION_ABS, x, *x));
        TRY(rescale(builder, *x, -1, span + edge, x));
    }
    return sampling->padding == ZEROS ? XGRAPH_OK : clamp(builder, length, x);
}

/* A polynomial of how far the place lies beyond the whole number before it. */
static xgraph_status weigh_tap(const struct sampling *sampling, int tap, struct view fraction, struct view *weight)
{
    static const double coefficients[][MOST_TAPS][MOST_TAPS] = {
        [LINEAR] = {{-1, 1}, {1, 0}},
        [NEAREST] = {{1}},
        [CUBIC] = {{-0.75, 1.5, -0.75, 0}, {1.25, -2.25, 0, 1}, {-1.25, 1.5, 0.75, 0}, {0.75, -0.75, 0, 0}},
    };
    const double *own = coefficients[sampling->mode][tap];
    TRY(build_scalar(sampling->builder, XGRAPH_FLOAT32, own[0], weight));
    for (int i = 1; i < sampling->count; i++) {
        TRY(BUILD_FUNCTION(sampling->builder, FUNCTION_MUL, weight, *weight, fraction));
        TRY(build_with_number(sampling->builder, FUNCTION_ADD, *weight, own[i], weight));
    }
    return XGRAPH_OK;
}

static xgraph_status find_taps(const struct sampling *sampling, struct view x, int64_t length, int64_t stride,
                               struct grid_tap *taps)
{
    struct builder *builder = sampling->builder;
    struct view whole, fraction, place;
    TRY(rescale(builder, x, (double)(length - sampling->aligns_corners) / 2, (double)(length - 1) / 2, &x));
    if (sampling->mode != CUBIC)
        TRY(fold_inside(sampling, length, &x));
    TRY(BUILD_FUNCTION(builder, sampling->mode == NEAREST ? FUNCTION_ROUND : FUNCTION_FLOOR, &whole, x));
    TRY(BUILD_FUNCTION(builder, FUNCTION_SUB, &fraction, x, whole));
    for (int i = 0; i < sampling->count; i++) {
        TRY(build_with_number(builder, FUNCTION_ADD, whole, i - (sampling->mode == CUBIC), &place));
        if (sampling->mode == CUBIC)
            TRY(fold_inside(sampling, length, &place));
        TRY(build_cast(builder, place, XGRAPH_INT32, &place));
        taps[i].index = place;
        TRY(clamp(builder, length, &taps[i].index));
        TRY(BUILD_FUNCTION(builder, FUNCTION_EQUAL, &taps[i].inside, place, taps[i].index));
        TRY(build_with_number(builder, FUNCTION_MUL, taps[i].index, (double)stride, &taps[i].index));
        TRY(weigh_tap(sampling, i, fraction, &taps[i].weight));
    }
    return XGRAPH_OK;
}

/* Adds what `chosen` gives with each choice of taps along the axes from `axis` on. */
static xgraph_status add_samples(const struct sampling *sampling, int axis, struct grid_tap chosen, struct view *sum)
{
    struct builder *builder = sampling->builder;
    if (axis == sampling->axes) {
        struct step step = {.kind = STEP_GATHER_ND, .in = {sampling->pixels}};
        struct view samples;
        TRY(build_dense(builder, &chosen.index, &step.in[1]));
        TRY(build_result(builder, &step, XGRAPH_FLOAT32, shape_of(sum), &samples));
        TRY(build_masked(builder, chosen.inside, samples, 0, &samples));
        return BUILD_FUNCTION(builder, FUNCTION_MULTIPLY_ADD, sum, samples, chosen.weight, *sum);
    }
    for (int i = 0; i < sampling->count; i++) {
        struct grid_tap tap = sampling->taps[axis][i];
        if (axis) {
            TRY(BUILD_FUNCTION(builder, FUNCTION_ADD, &tap.index, tap.index, chosen.index));
            TRY(BUILD_FUNCTION(builder, FUNCTION_MUL, &tap.weight, tap.weight, chosen.weight));
            TRY(BUILD_FUNCTION(builder, FUNCTION_AND, &tap.inside, tap.inside, chosen.inside));
        }
        TRY(add_samples(sampling, axis + 1, tap, sum));
    }
    return XGRAPH_OK;
}

xgraph_status lower_grid_sample(struct lowering *node)
{
    struct builder *builder = node->builder;
    struct view x = node->in[0], grid = node->in[1];
    int last = x.rank - 1;
    struct sampling sampling = {builder, .axes = x.rank - 2, .aligns_corners = int_attribute(node, "align_corners", 0)};
    TRY(choice_attribute(node, "mode", node->opset < 20 ? "bilinear nearest bicubic " : "linear nearest cubic ",
                         &sampling.mode));
    TRY(choice_attribute(node, "padding_mode", "zeros border reflection ", &sampling.padding));
    sampling.count = sampling.mode == CUBIC ? MOST_TAPS : sampling.mode == LINEAR ? 2 : 1;
    REQUIRE_MODEL(sampling.axes >= 1 && sampling.axes <= SPATIAL_AXES && count_between(&x, 2, x.rank) &&
                      grid.rank == x.rank && grid.dims[0] == x.dims[0] && grid.dims[last] == sampling.axes,
                  "a grid of shape %s does not fit shape %s", VIEW_TEXT(&grid), VIEW_TEXT(&x));
    struct shape shape = shape_of(&grid);
    int64_t images = x.dims[0], channels = shape.dims[last] = x.dims[1], points = count_between(&grid, 1, last);
    x = view_move_axis(&x, 1, last);
    TRY(build_dense_as(builder, &x, SHAPE(images, count_between(&x, 1, last), channels), &sampling.pixels));
    TRY(build_reshape(builder, &grid, SHAPE(images, points, sampling.axes), &grid));
    for (int i = 0; i < sampling.axes; i++) /* a point's coordinates start with the last axis */
        TRY(find_taps(&sampling, view_slice(&grid, 2, i, 1, 1), x.dims[last - 1 - i], count_between(&x, last - i, last),
                      sampling.taps[i]));
    TRY(build_filled(builder, XGRAPH_FLOAT32, 0, SHAPE(images, points, channels), node->out));
    TRY(add_samples(&sampling, 0, (struct grid_tap){0}, node->out));
    TRY(build_reshape(builder, node->out, shape, node->out));
    node->out[0] = view_move_axis(node->out, last, 1);
    return XGRAPH_OK;
}
