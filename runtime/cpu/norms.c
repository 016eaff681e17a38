/* Softmax and the normalizations. */
#include "runtime/cpu/steps.h"

#include <math.h>

static void normalize_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    int64_t width = run->step->in[0].dims[1];
    for (int64_t row = first; row < end; row++) {
        const float *x = (const float *)run->in[0] + row * width;
        float *out = (float *)run->out[0] + row * width;
        if (run->step->kind == STEP_SOFTMAX)
            run->kernels->softmax(x, out, width);
        else
            run->kernels->normalize(job, x, out, width);
    }
}

xgraph_status run_normalization(const struct run *run)
{
    const struct step *step = run->step;
    struct normalization how = {run->in[OPERAND_SCALE], run->in[OPERAND_BIAS], step->epsilon, step->centers};
    run_ranges(run, step->in[0].dims[0], step->in[0].dims[1], normalize_range, &how);
    return XGRAPH_OK;
}

/* A group norm takes each channel's moments in bands of pixels, joins those, and then scales and shifts. The bands do
 * not depend on the threads. The workspace has two rows of channels for each band, and two more for each image. */
enum { BAND_PIXELS = 128 };

struct band {
    int64_t start, pixels; /* the start counts elements */
    float *moments, *factors;
};

static int64_t count_bands(const struct run *run)
{
    return divide_up(run->step->in[0].dims[1], BAND_PIXELS);
}

size_t group_norm_workspace(const struct run *run)
{
    const int64_t *dims = run->step->in[0].dims;
    return dims[0] * (count_bands(run) + 1) * 2 * dims[2] * sizeof(float);
}

static struct band band_of(const struct run *run, int64_t image, int64_t band)
{
    const int64_t *dims = run->step->in[0].dims;
    float *factors = (float *)run->workspace + image * (count_bands(run) + 1) * 2 * dims[2];
    return (struct band){(image * dims[1] + band * BAND_PIXELS) * dims[2],
                         MIN(BAND_PIXELS, dims[1] - band * BAND_PIXELS), factors + (band + 1) * 2 * dims[2], factors};
}

static void measure_bands(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    int64_t channels = run->step->in[0].dims[2];
    for (int64_t i = first; i < end; i++) {
        struct band band = band_of(run, i / count_bands(run), i % count_bands(run));
        run->kernels->column_moments((const float *)run->in[0] + band.start, band.pixels, channels, band.moments,
                                     band.moments + channels);
    }
}

static void join_groups(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    const struct step *step = run->step;
    const float *scale = run->in[OPERAND_SCALE], *shift = run->in[OPERAND_BIAS];
    int64_t channels = step->in[0].dims[2], width = channels / step->groups;
    for (int64_t i = first; i < end; i++) {
        int64_t start = i % step->groups * width;
        struct band band = band_of(run, i / step->groups, 0);
        double center = band.moments[start], sum = 0, squares = 0, count = (double)(step->in[0].dims[1] * width);
        for (int64_t b = 0; b < count_bands(run); b++) {
            band = band_of(run, i / step->groups, b);
            for (int64_t c = start; c < start + width; c++) {
                double distance = band.moments[c] - center;
                sum += distance * (double)band.pixels;
                squares += distance * distance * (double)band.pixels + band.moments[channels + c];
            }
        }
        double factor = 1 / sqrt((squares - sum * sum / count) / count + step->epsilon);
        for (int64_t c = start; c < start + width; c++) {
            band.factors[c] = (float)(scale ? factor * scale[c] : factor);
            band.factors[channels + c] = (float)((shift ? shift[c] : 0) - (center + sum / count) * band.factors[c]);
        }
    }
}

static void scale_bands(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    int64_t channels = run->step->in[0].dims[2];
    for (int64_t i = first; i < end; i++) {
        struct band band = band_of(run, i / count_bands(run), i % count_bands(run));
        float *out = (float *)run->out[0] + band.start;
        struct map_input x = {(const float *)run->in[0] + band.start, channels, false};
        run->kernels->map(FUNCTION_MULTIPLY_ADD,
                          &(struct mapping){{x, {band.factors, 0, false}, {band.factors + channels, 0, false}},
                                            out,
                                            channels,
                                            band.pixels,
                                            channels});
        activate(run, run->step->activation, (struct result_block){out, NULL, 0, 1, band.pixels * channels});
    }
}

xgraph_status run_group_norm(const struct run *run)
{
    const int64_t *dims = run->step->in[0].dims, groups = run->step->groups, bands = count_bands(run);
    run_ranges(run, dims[0] * bands, MIN(BAND_PIXELS, dims[1]) * dims[2], measure_bands, NULL);
    run_ranges(run, dims[0] * groups, bands * dims[2] / groups, join_groups, NULL);
    run_ranges(run, dims[0] * bands, MIN(BAND_PIXELS, dims[1]) * dims[2], scale_bands, NULL);
    return XGRAPH_OK;
}
