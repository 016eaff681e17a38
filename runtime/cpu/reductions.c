/* Steps that reduce rows or windows: mean, softmax, layer normalization and pooling. */
#include "runtime/cpu/steps.h"

#include <math.h>

/* Neighbouring means advance together, since after a convolution they share cache lines. */
static void mean_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    enum { TOGETHER = 16 };
    const struct view *x = run->step->in;
    for (int64_t count; first < end; first += count) {
        count = MIN(MIN(end - first, x->dims[1] - first % x->dims[1]), TOGETHER);
        const float *start = (const float *)run->in[0] + view_position(x, 2, first);
        double sums[TOGETHER] = {0};
        for (int64_t n = 0; n < x->dims[2]; n++)
            for (int64_t i = 0; i < count; i++)
                sums[i] += start[i * x->strides[1] + n * x->strides[2]];
        for (int64_t i = 0; i < count; i++)
            ((float *)run->out[0])[first + i] = (float)(sums[i] / (double)x->dims[2]);
    }
}

xgraph_status run_mean(const struct run *run)
{
    run_ranges(run, view_count(run->step->out), run->step->in[0].dims[2], mean_range, NULL);
    return XGRAPH_OK;
}

static void normalize_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    int64_t width = run->step->in[0].dims[1];
    for (int64_t row = first; row < end; row++) {
        const float *x = (const float *)run->in[0] + row * width;
        float *out = (float *)run->out[0] + row * width;
        if (run->step->kind == STEP_SOFTMAX)
            run->kernels->softmax(x, out, width);
        else
            run->kernels->layer_norm(x, run->in[1], run->in[OPERAND_BIAS], run->step->epsilon, out, width);
    }
}

xgraph_status run_normalization(const struct run *run)
{
    run_ranges(run, run->step->in[0].dims[0], run->step->in[0].dims[1], normalize_range, NULL);
    return XGRAPH_OK;
}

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
        int64_t dilation = window->dilation[axis];
        int64_t start = position % out->dims[2 + axis] * window->stride[axis] - window->pad_before[axis];
        int64_t skipped = divide_up(MAX(-start, 0), dilation);
        int64_t end = MIN(divide_up(MAX(x->dims[2 + axis] - start, 0), dilation), window->size[axis]);
        pooled.corner[axis] = start + skipped * dilation;
        pooled.taps.dims[axis] = MAX(end - skipped, 0);
        pooled.taps.strides[axis] = dilation * x->strides[2 + axis];
        offset += end > skipped ? pooled.corner[axis] * x->strides[2 + axis] : 0;
    }
    pooled.first = (const float *)run->in[0] + offset;
    return pooled;
}

static int64_t index_of_tap(const struct step *step, const struct pooled *pooled, int64_t tap)
{
    int64_t at[SPATIAL_AXES], index = 0;
    for (int axis = SPATIAL_AXES - 1; axis >= 0; tap /= pooled->taps.dims[axis--])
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

static void pool_all_channels(const struct run *run, const struct pooled *pooled, int64_t pixel)
{
    const int64_t *dims = pooled->taps.dims, *strides = pooled->taps.strides, channels = run->step->in[0].dims[1];
    float *out = (float *)run->out[0] + pixel * channels;
    const float *so_far = pooled->first;
    for (int64_t d = 0; d < dims[0]; d++)
        for (int64_t h = 0; h < dims[1]; h++)
            for (int64_t w = 0; w < dims[2]; w++, so_far = out)
                run->kernels->binary(BINARY_MAX, so_far, 1,
                                     pooled->first + d * strides[0] + h * strides[1] + w * strides[2], 1, out,
                                     channels);
}

static void pool_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    int64_t positions = shape_count(SPATIAL_AXES, run->step->out[0].dims + 2);
    for (int64_t pixel = first; pixel < end; pixel++) {
        struct pooled pooled = clip_window(run, pixel / positions, pixel % positions);
        if (run->step->in[0].strides[1] == 1 && !run->out[1] && view_count(&pooled.taps))
            pool_all_channels(run, &pooled, pixel);
        else
            pool_each_channel(run, &pooled, pixel);
    }
}

xgraph_status run_max_pool(const struct run *run)
{
    const struct view *out = run->step->out;
    run_ranges(run, view_count(out) / out->dims[1], out->dims[1], pool_range, NULL);
    return XGRAPH_OK;
}
