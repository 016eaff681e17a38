/* Patches of 6x6 input pixels are spread over 36 planes, each plane is one matrix product, and the results are
 * collected into 4x4 output pixels. This goes in rounds of as many patches as stay in the cache. */
#include "runtime/cpu/winograd.h"

#include "runtime/cpu/product.h"

#include <string.h>

enum { PLANES = PATCH_SIDE * PATCH_SIDE, FILTER_SIDE = 3, LEAST_CHANNELS = 32, LEAST_PATCHES = 16 };
enum { ROUND_FLOATS = 1 << 18, LEAST_ROUND_PATCHES = 4 * TILE_ROWS };
enum { PLANE_GAP = 16 }; /* keeps the planes out of each other's cache sets */

struct winograd {
    struct product product;
    int64_t down, across, patches, rounds;
    int64_t first; /* the round's first patch */
    int64_t spread_stride, summed_stride;
    float *spread, *summed;
};

static int64_t count_patches(const struct view *out)
{
    return out->dims[0] * divide_up(out->dims[3], PATCH_STEP) * divide_up(out->dims[4], PATCH_STEP);
}

bool winograd_suits(const struct step *step)
{
    const struct window *window = &step->window;
    const struct view *x = step->in, *out = step->out;
    bool suits = step->kind == STEP_CONV && step->groups == 1 && x->dims[2] == 1 && out->dims[2] == 1 &&
                 window->size[0] == 1 && !window->pad_before[0];
    for (int axis = 1; axis < SPATIAL_AXES; axis++)
        suits &= window->size[axis] == FILTER_SIDE && window->stride[axis] == 1 && window->dilation[axis] == 1 &&
                 out->dims[2 + axis] >= PATCH_STEP;
    return suits && x->strides[1] == 1 && MIN(x->dims[1], out->dims[1]) >= LEAST_CHANNELS &&
           x->dims[1] <= MAX_BLOCK_DEPTH && count_patches(out) >= LEAST_PATCHES;
}

static int64_t plane_floats(const struct run *run)
{
    const int64_t *dims = run->step->in[1].dims;
    return round_up(dims[0], run->kernels->lanes) * dims[1];
}

size_t winograd_packed_bytes(const struct run *run)
{
    return PLANES * plane_floats(run) * sizeof(float);
}

/* The values of a polynomial of three coefficients at the transform's points, each with the point's weight. */
static void evaluate(const double *g, int step, double *values, int values_step)
{
    double a = g[0], b = g[step], c = g[2 * step];
    double at[] = {a / 4, (a + b + c) / -6, (a - b + c) / -6, (a + 2 * b + 4 * c) / 24, (a - 2 * b + 4 * c) / 24, c};
    for (int i = 0; i < PATCH_SIDE; i++)
        values[i * values_step] = at[i];
}

static void spread_filter(const float *filter, float *planes, int64_t plane_stride)
{
    double given[FILTER_SIDE * FILTER_SIDE], halfway[FILTER_SIDE * PATCH_SIDE], spread[PLANES];
    for (int i = 0; i < FILTER_SIDE * FILTER_SIDE; i++)
        given[i] = filter[i];
    for (int y = 0; y < FILTER_SIDE; y++)
        evaluate(given + y * FILTER_SIDE, 1, halfway + y * PATCH_SIDE, 1);
    for (int x = 0; x < PATCH_SIDE; x++)
        evaluate(halfway + x, PATCH_SIDE, spread + x, PATCH_SIDE);
    for (int i = 0; i < PLANES; i++)
        planes[i * plane_stride] = (float)spread[i];
}

xgraph_status winograd_pack(const struct run *run, const struct constant *constant, float *packed)
{
    const struct view *weights = &run->step->in[1];
    int64_t width = run->kernels->panel_columns, channels = weights->dims[1];
    float filters[MAX_BLOCK_DEPTH][FILTER_SIDE * FILTER_SIDE];
    size_t bytes = channels * sizeof *filters;
    memset(packed, 0, winograd_packed_bytes(run));
    for (int64_t column = 0; column < weights->dims[0]; column++) {
        TRY(constant_read_part(constant, (weights->offset + column * weights->strides[0]) * sizeof(float), bytes,
                               filters));
        int64_t first = column - column % width, stride = panel_width(run->kernels, weights->dims[0] - first);
        for (int64_t channel = 0; channel < channels; channel++)
            spread_filter(filters[channel], packed + first * channels + channel * stride + column % width,
                          plane_floats(run));
    }
    return XGRAPH_OK;
}

static struct winograd measure(const struct run *run)
{
    const struct view *out = run->step->out;
    int64_t channels = run->step->in[0].dims[1], filters = out->dims[1], patches = count_patches(out);
    int64_t fitting = divide_up(run->workers, 2) * ROUND_FLOATS / (PLANES * (channels + filters));
    int64_t rounds = divide_up(patches, MAX(fitting, LEAST_ROUND_PATCHES)), most = divide_up(patches, rounds);
    return (struct winograd){
        .product = {.matrices = PLANES, .columns = filters, .taps = 1, .depth = channels, .stride = filters},
        .down = divide_up(out->dims[3], PATCH_STEP),
        .across = divide_up(out->dims[4], PATCH_STEP),
        .patches = patches,
        .rounds = rounds,
        .spread_stride = most * channels + PLANE_GAP,
        .summed_stride = most * filters + PLANE_GAP,
    };
}

size_t winograd_workspace(const struct run *run)
{
    struct winograd winograd = measure(run);
    return PLANES * (winograd.spread_stride + winograd.summed_stride) * sizeof(float);
}

struct corner {
    int64_t image, y, x;
};

static struct corner corner_of(const struct winograd *winograd, int64_t patch)
{
    int64_t row = (winograd->first + patch) / winograd->across, column = (winograd->first + patch) % winograd->across;
    return (struct corner){row / winograd->down, row % winograd->down * PATCH_STEP, column * PATCH_STEP};
}

static void spread_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    const struct winograd *winograd = job;
    const struct view *in = run->step->in;
    const int64_t *pads = run->step->window.pad_before;
    for (int64_t patch = first; patch < end; patch++) {
        struct corner corner = corner_of(winograd, patch);
        const float *pixels[PLANES], *image = (const float *)run->in[0] + corner.image * in->strides[0];
        for (int i = 0; i < PLANES; i++) {
            int64_t y = corner.y + i / PATCH_SIDE - pads[1], x = corner.x + i % PATCH_SIDE - pads[2];
            bool inside = y >= 0 && y < in->dims[3] && x >= 0 && x < in->dims[4];
            pixels[i] = inside ? image + y * in->strides[3] + x * in->strides[4] : padding_row;
        }
        run->kernels->spread_patch(pixels, winograd->spread + patch * in->dims[1], winograd->spread_stride,
                                   in->dims[1]);
    }
}

static void collect_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    const struct winograd *winograd = job;
    const struct view *out = run->step->out;
    int64_t filters = out->dims[1], height = out->dims[3], width = out->dims[4];
    for (int64_t patch = first; patch < end; patch++) {
        struct corner corner = corner_of(winograd, patch);
        struct matrix_operands operands =
            operands_at(run, 0, 0, ((corner.image * height + corner.y) * width + corner.x) * filters);
        struct patch pixels = {
            .planes = winograd->summed + patch * filters,
            .plane_stride = winograd->summed_stride,
            .channels = filters,
            .row_stride = width * filters,
            .rows = (int)MIN(PATCH_STEP, height - corner.y),
            .columns = (int)MIN(PATCH_STEP, width - corner.x),
            .bounds = bounds_of(run->step->activation),
            .bias = operands.bias,
            .residual = operands.residual,
            .out = operands.out,
        };
        run->kernels->collect_patch(&pixels);
        finish_rows(run, run->step->activation, &operands, 0,
                    (struct result_block){
                        .stride = pixels.row_stride, .rows = pixels.rows, .columns = pixels.columns * filters});
    }
}

static void locate_rows(const struct product *product, const struct row_request *request, const float **pieces)
{
    const struct winograd *winograd = (const struct winograd *)product;
    const float *plane = winograd->spread + request->matrix * winograd->spread_stride + request->start;
    for (int i = 0; i < request->rows; i++)
        pieces[i] = plane + (request->row + i) * product->depth;
}

static struct matrix_operands locate_plane(const struct product *product, int64_t plane)
{
    const struct winograd *winograd = (const struct winograd *)product;
    return (struct matrix_operands){.packed = product->run->packed + plane * plane_floats(product->run),
                                    .out = winograd->summed + plane * winograd->summed_stride};
}

xgraph_status run_winograd(const struct run *run)
{
    struct winograd winograd = measure(run);
    struct product *product = &winograd.product;
    winograd.spread = (float *)run->workspace;
    winograd.summed = winograd.spread + PLANES * winograd.spread_stride;
    product->run = run;
    product->locate_rows = locate_rows;
    product->locate_matrix = locate_plane;
    for (int64_t round = 0; round < winograd.rounds; round++) {
        winograd.first = part_start(winograd.patches, winograd.rounds, round);
        product->rows = part_start(winograd.patches, winograd.rounds, round + 1) - winograd.first;
        run_ranges(run, product->rows, PLANES * product->depth, spread_range, &winograd);
        run_product(product);
        run_ranges(run, product->rows, PLANES * product->columns, collect_range, &winograd);
    }
    return XGRAPH_OK;
}
