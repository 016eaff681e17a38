/* Resize and Upsample: one resampling for each axis that changes. */
#include "runtime/operators/lowering.h"

#include <math.h>

enum { NEAREST, LINEAR, CUBIC };
enum { ROUND_HALF_DOWN, ROUND_HALF_UP, ROUND_DOWN, ROUND_UP };
enum { HALF_PIXEL, HALF_PIXEL_SYMMETRIC, PYTORCH_HALF_PIXEL, ALIGN_CORNERS, ASYMMETRIC, TF_HALF_PIXEL, TF_CROP };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };

struct resized_axis {
    int axis;
    int64_t length, count; /* before and after */
    double scale, crop_start, crop_end;
};

struct resize {
    int mode, rounding, mapping;
    bool antialias, excludes_outside;
    double cubic;
    int count;
    struct resized_axis axes[XGRAPH_MAX_RANK];
};

static double source_of_position(const struct resize *resize, const struct resized_axis *axis, double at)
{
    double last = (double)axis->length - 1, share = axis->count > 1 ? at / ((double)axis->count - 1) : 0.5;
    double centered = (at + 0.5) / axis->scale - 0.5;
    switch (resize->mapping) {
    case HALF_PIXEL_SYMMETRIC:
        return centered + ((double)axis->length - (double)axis->count / axis->scale) / 2;
    case PYTORCH_HALF_PIXEL:
        return axis->count > 1 ? centered : 0;
    case ALIGN_CORNERS:
        return axis->count > 1 ? at * last / ((double)axis->count - 1) : 0;
    case ASYMMETRIC:
        return at / axis->scale;
    case TF_HALF_PIXEL:
        return (at + 0.5) / axis->scale;
    case TF_CROP:
        return (axis->crop_start + share * (axis->crop_end - axis->crop_start)) * last;
    default:
        return centered;
    }
}

/* A position that is whole or half but for rounding counts as that, as it does in a runtime that works in floats. */
static double nearest_source(int rounding, double source)
{
    double half_steps = round(2 * source);
    if (fabs(2 * source - half_steps) <= 1e-7 * fabs(half_steps))
        source = half_steps / 2;
    if (rounding == ROUND_DOWN || rounding == ROUND_HALF_UP)
        return floor(rounding == ROUND_DOWN ? source : source + 0.5);
    return ceil(rounding == ROUND_UP ? source : source - 0.5);
}

static double weight_at(const struct resize *resize, double distance)
{
    double d = fabs(distance), a = resize->cubic;
    if (resize->mode != CUBIC)
        return resize->mode == NEAREST ? 1 : fmax(1 - d, 0);
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

static void fill_taps(const struct resize *resize, const struct resized_axis *axis, double source, double squeeze,
                      int32_t *sources, float *weights, int64_t count)
{
    double last = (double)axis->length - 1, total = 0;
    double first =
        resize->mode == NEAREST ? nearest_source(resize->rounding, source) : floor(source) + 1 - (double)count / 2;
    for (int64_t i = 0; i < count; i++) {
        double at = first + (double)i;
        bool left_out = resize->excludes_outside && resize->mode != NEAREST && (at < 0 || at > last);
        sources[i] = (int32_t)fmin(fmax(at, 0), last);
        total += weights[i] = left_out ? 0 : (float)weight_at(resize, (at - source) * squeeze);
    }
    for (int64_t i = 0; i < count && total != 0; i++)
        weights[i] = (float)(weights[i] / total);
}

static xgraph_status fill_outside(struct lowering *node, const struct resize *resize, const struct resized_axis *axis)
{
    void *flags;
    struct view inside;
    TRY(build_table(node->builder, XGRAPH_BOOL, SHAPE(axis->count), &flags, &inside));
    for (int64_t i = 0; i < axis->count; i++) {
        double source = source_of_position(resize, axis, (double)i);
        element_set_int(XGRAPH_BOOL, flags, i, source >= 0 && source <= (double)axis->length - 1);
    }
    return build_masked(node->builder, with_unit_axes(&inside, axis->axis, node->out[0].rank), node->out[0],
                        float_attribute(node, "extrapolation_value", 0), node->out);
}

static bool stays_the_same(const struct resize *resize, const struct resized_axis *axis)
{
    double last = (double)axis->length - 1;
    bool shifts = resize->mapping == TF_HALF_PIXEL || source_of_position(resize, axis, 0) != 0 ||
                  source_of_position(resize, axis, last) != last;
    return axis->count == axis->length && (axis->length <= 1 || !shifts);
}

static xgraph_status resize_axis(struct lowering *node, const struct resize *resize, const struct resized_axis *axis)
{
    if (stays_the_same(resize, axis))
        return XGRAPH_OK;
    REQUIRE_MODEL(axis->length, "axis %d has no elements to resize", axis->axis);
    double squeeze = resize->antialias && axis->count ? fmin(axis->scale, 1) : 1;
    struct taps taps;
    TRY(build_taps(node->builder, axis->count,
                   resize->mode == NEAREST ? 1 : 2 * (int64_t)fmin(ceil(resize->mode / squeeze), MAX_ELEMENTS), &taps));
    for (int64_t i = 0; i < axis->count; i++)
        fill_taps(resize, axis, source_of_position(resize, axis, (double)i), squeeze, taps.sources + i * taps.each,
                  taps.weights + i * taps.each, taps.each);
    return build_resampling(node->builder, node->out[0], axis->axis, &taps, node->out);
}

static bool is_given(const struct view *view)
{
    return view->buffer && view_count(view);
}

static xgraph_status read_list(struct lowering *node, const struct view *view, const char *name, int count,
                               double *numbers)
{
    const void *elements;
    REQUIRE_MODEL(view_count(view) == count, "'%s' must have %d elements", name, count);
    TRY(builder_elements(node->builder, view, &elements));
    for (int i = 0; i < count; i++) {
        numbers[i] = element_as_double(view->type, elements, i);
        REQUIRE_MODEL(fabs(numbers[i]) <= MAX_ELEMENTS, "'%s' holds %g, which is out of range", name, numbers[i]);
    }
    return XGRAPH_OK;
}

static xgraph_status apply_scales(struct lowering *node, const struct view *given, struct resize *resize)
{
    double scales[XGRAPH_MAX_RANK];
    TRY(read_list(node, given, "scales", resize->count, scales));
    for (int i = 0; i < resize->count; i++) {
        struct resized_axis *axis = &resize->axes[i];
        float exact = (float)axis->length * (float)scales[i];
        REQUIRE_MODEL(scales[i] > 0, "a scale of %g is out of range", scales[i]);
        axis->scale = scales[i];
        axis->count = scales[i] == 1 ? axis->length : (int64_t)exact;
        /* ONNX puts the last corner at the fraction, and PyTorch and ONNX Runtime do not. Either answer would be wrong for some. */
        REQUIRE(resize->mapping != ALIGN_CORNERS || exact == floorf(exact), XGRAPH_UNSUPPORTED,
                "align_corners with a scale that gives no whole length is not supported: give sizes");
    }
    return XGRAPH_OK;
}

static xgraph_status apply_sizes(struct lowering *node, const struct view *given, struct resize *resize)
{
    double sizes[XGRAPH_MAX_RANK], common = NAN;
    int policy;
    TRY(choice_attribute(node, "keep_aspect_ratio_policy", "stretch not_larger not_smaller ", &policy));
    TRY(read_list(node, given, "sizes", resize->count, sizes));
    for (int i = 0; i < resize->count; i++) {
        struct resized_axis *axis = &resize->axes[i];
        REQUIRE_MODEL(sizes[i] >= 0, "a size of %g is out of range", sizes[i]);
        axis->count = (int64_t)sizes[i];
        axis->scale = sizes[i] / (double)MAX(axis->length, 1);
        common = (policy == NOT_LARGER ? fmin : fmax)(common, axis->scale);
    }
    for (int i = 0; i < resize->count && policy != STRETCH; i++) {
        resize->axes[i].scale = common;
        resize->axes[i].count = (int64_t)(common * (double)resize->axes[i].length + 0.5);
    }
    return XGRAPH_OK;
}

static xgraph_status read_axes(struct lowering *node, struct resize *resize)
{
    const struct view *x = node->in, *scales = &node->in[node->opset < 11 ? 1 : 2], *sizes = &node->in[3];
    struct ints axes;
    double crop[2 * XGRAPH_MAX_RANK] = {0};
    TRY(ints_attribute(node, "axes", &axes));
    TRY(resolve_axes(&axes, x->rank, (bool[XGRAPH_MAX_RANK]){0}));
    resize->count = axes.given ? axes.count : x->rank;
    if (resize->mapping == TF_CROP) {
        REQUIRE_MODEL(is_given(&node->in[1]), "it has no 'roi' to crop");
        TRY(read_list(node, &node->in[1], "roi", 2 * resize->count, crop));
    }
    for (int i = 0, axis; i < resize->count; i++) {
        TRY(resolve_axis(axes.given ? axes.at[i] : i, x->rank, &axis));
        resize->axes[i] =
            (struct resized_axis){axis, x->dims[axis], .crop_start = crop[i], .crop_end = crop[resize->count + i]};
    }
    REQUIRE_MODEL(is_given(scales) != is_given(sizes), "it needs either scales or sizes");
    return is_given(scales) ? apply_scales(node, scales, resize) : apply_sizes(node, sizes, resize);
}

static xgraph_status read_resize(struct lowering *node, struct resize *resize)
{
    *resize = (struct resize){.antialias = int_attribute(node, "antialias", 0),
                              .excludes_outside = int_attribute(node, "exclude_outside", 0),
                              .cubic = float_attribute(node, "cubic_coeff_a", -0.75F)};
    TRY(choice_attribute(node, "mode", "nearest linear cubic ", &resize->mode));
    TRY(choice_attribute(node, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil ", &resize->rounding));
    TRY(choice_attribute(node, "coordinate_transformation_mode",
                         "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
                         "tf_half_pixel_for_nn tf_crop_and_resize ",
                         &resize->mapping));
    if (node->opset < 11) {
        resize->mapping = ASYMMETRIC;
        resize->rounding = ROUND_DOWN;
    }
    return read_axes(node, resize);
}

/* The axes that shrink go first, and those that grow from the last on, which keeps the intermediate results small. */
xgraph_status lower_resize(struct lowering *node)
{
    struct resize resize;
    TRY(read_resize(node, &resize));
    node->out[0] = node->in[0];
    for (int i = 0; i < resize.count; i++)
        if (resize.axes[i].count <= resize.axes[i].length)
            TRY(resize_axis(node, &resize, &resize.axes[i]));
    for (int i = resize.count - 1; i >= 0; i--)
        if (resize.axes[i].count > resize.axes[i].length)
            TRY(resize_axis(node, &resize, &resize.axes[i]));
    for (int i = 0; i < resize.count && resize.mapping == TF_CROP; i++)
        TRY(fill_outside(node, &resize, &resize.axes[i]));
    return XGRAPH_OK;
}
