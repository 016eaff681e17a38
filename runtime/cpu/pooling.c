/* Max pooling, and resampling along an axis. */
#include "runtime/cpu/windows.h"

#include <math.h>

/* The taps of one window that fall inside the input, as a view of them, and the coordinates of the first. */
struct pooled {
    struct view taps;
    const float *first;
    int64_t corner[SPATIAL_AXES];
};

static struct pooled clip_window(const struct run *run, int64_t image, int64_t position)
{
    const struct view *x = run->step->in, *out = run->step->out;
    const struct window *window = &run->step->window;
    struct pooled pooled = {.taps.rank = SPATIAL_AXES};
    int64_t offset = image * x->strides[0];
    for (int axis = SPATIAL_AXES - 1; axis >= 0; position /= out->dims[2 + axis--]) {
        struct taps_inside taps = taps_inside(run->step, axis, position % out->dims[2 + axis]);
        pooled.corner[axis] = taps.start;
        pooled.taps.dims[axis] = taps.count;
        pooled.taps.strides[axis] = window->dilation[axis] * x->strides[2 + axis];
        offset += taps.start * x->strides[2 + axis];
    }
    pooled.first = (const float *)run->in[0] + offset;
    return pooled;
}

static int64_t index_of_tap(const struct step *step, const struct pooled *pooled, int64_t tap)
{
    int64_t at[SPATIAL_AXES], index = 0;
    for (int axis = SPATIAL_AXES - 1; axis >= 0; tap /= pooled->taps.dims[axis--])
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a window that has this tap has no empty axis
        at[axis] = pooled->corner[axis] + tap % pooled->taps.dims[axis] * step->window.dilation[axis];
    for (int i = 0; i < SPATIAL_AXES; i++) {
        int axis = step->column_major ? SPATIAL_AXES - 1 - i : i;
        index = index * step->in[0].dims[2 + axis] + at[axis];
    }
    return index;
}

static void pool_each_channel(const struct run *run, const struct pooled *pooled, int64_t pixel)
{
    const struct view *x = run->step->in;
    int64_t channels = x->dims[1], positions = shape_count(SPATIAL_AXES, run->step->out[0].dims + 2);
    for (int64_t channel = 0; channel < channels; channel++) {
        float largest = -INFINITY;
        int64_t best = -1, plane = pixel / positions * channels + channel;
        for (int64_t tap = 0, taps = view_count(&pooled->taps); tap < taps && !isnan(largest); tap++) {
            float value = pooled->first[channel * x->strides[1] + view_position(&pooled->taps, SPATIAL_AXES, tap)];
            if (best < 0 || !(value <= largest)) {
                largest = value;
                best = tap;
            }
        }
        ((float *)run->out[0])[pixel * channels + channel] = largest;
        if (run->out[1])
            ((int64_t *)run->out[1])[plane * positions + pixel % positions] =
                best < 0 ? -1 : plane * shape_count(SPATIAL_AXES, x->dims + 2) + index_of_tap(run->step, pooled, best);
    }
}

static void pool_pixels(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    int64_t positions = shape_count(SPATIAL_AXES, run->step->out[0].dims + 2);
    for (int64_t pixel = first; pixel < end; pixel++) {
        struct pooled pooled = clip_window(run, pixel / positions, pixel % positions);
        pool_each_channel(run, &pooled, pixel);
    }
}

/* Takes one row of a channels-last input into one row of the output, a tap at a time. */
static void pool_input_row(const struct run *run, const float *row, float *out)
{
    const struct view *x = run->step->in;
    const struct window *window = &run->step->window;
    int64_t channels = x->dims[1], step = window->stride[AXIS_W];
    for (int64_t tap = 0; tap < window->size[AXIS_W]; tap++) {
        int64_t start = tap * window->dilation[AXIS_W] - window->pad_before[AXIS_W];
        struct span pixels = span_inside(start, step, run->step->out[0].dims[4], x->dims[4]);
        if (!pixels.count)
            continue;
        float *largest = out + pixels.first * channels;
        struct map_input taken = {row + (start + pixels.first * step) * x->strides[4], step * x->strides[4], false};
        run->kernels->map(
            FUNCTION_MAX,
            &(struct mapping){{{largest, channels, false}, taken, taken}, largest, channels, pixels.count, channels});
    }
}

static void pool_rows(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    const struct view *x = run->step->in;
    const struct window *window = &run->step->window;
    const int64_t *dims = run->step->out[0].dims, floats = dims[1] * dims[4];
    for (int64_t row = first; row < end; row++) {
        float *out = (float *)run->out[0] + row * floats;
        struct map_input lowest = {&(float){-INFINITY}, 0, true};
        run->kernels->map(FUNCTION_COPY, &(struct mapping){{lowest, lowest, lowest}, out, 0, 1, floats});
        const float *image = (const float *)run->in[0] + row / (dims[2] * dims[3]) * x->strides[0];
        struct taps_inside deep = taps_inside(run->step, 0, row / dims[3] % dims[2]);
        struct taps_inside high = taps_inside(run->step, 1, row % dims[3]);
        for (int64_t d = 0; d < deep.count; d++)
            for (int64_t h = 0; h < high.count; h++)
                pool_input_row(run,
                               image + (deep.start + d * window->dilation[0]) * x->strides[2] +
                                   (high.start + h * window->dilation[1]) * x->strides[3],
                               out);
    }
}

xgraph_status run_max_pool(const struct run *run)
{
    const struct view *x = run->step->in, *out = run->step->out;
    int64_t channels = out->dims[1], pixels = view_count(out) / channels;
    if (x->strides[1] == 1 && !run->out[1] && run->step->window.size[AXIS_W] <= x->dims[4])
        run_ranges(run, pixels / out->dims[4], channels * out->dims[4], pool_rows, NULL);
    else
        run_ranges(run, pixels, channels, pool_pixels, NULL);
    return XGRAPH_OK;
}

static void resample_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    const int64_t *dims = run->step->in[0].dims, *taps = run->step->in[1].dims;
    for (int64_t i = first, outer = first / taps[0], n = first % taps[0]; i < end; i++) {
        run->kernels->blend((const float *)run->in[0] + outer * dims[1] * dims[2],
                            (const int32_t *)run->in[1] + n * taps[1], (const float *)run->in[2] + n * taps[1], taps[1],
                            (float *)run->out[0] + i * dims[2], dims[2]);
        if (++n == taps[0])
            n = 0, outer++;
    }
}

xgraph_status run_resample(const struct run *run)
{
    const int64_t *dims = run->step->out[0].dims;
    run_ranges(run, dims[0] * dims[1], dims[2], resample_range, NULL);
    return XGRAPH_OK;
}
