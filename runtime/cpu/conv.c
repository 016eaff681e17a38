/* A convolution is a product whose rows point into a channels-last input, one piece for each tap of the window.
 * Any other input is first copied to channels-last, with its rows padded. A whole row of the window is then one piece,
 * which keeps the micro-kernel busy even on an image of three channels. */
#include "runtime/cpu/product.h"
#include "runtime/cpu/weights.h"
#include "runtime/cpu/windows.h"

enum { FEW_CHANNELS = 8 };

struct conv {
    struct product product;
    struct view input;
    const float *elements;
    struct window window;
};

static bool needs_staging(const struct step *step)
{
    int64_t channels = step->in[0].dims[1];
    bool has_short_pieces = channels < FEW_CHANNELS && step->groups == 1 && step->window.size[AXIS_W] > 1;
    return has_short_pieces || (channels > 1 && step->in[0].strides[1] != 1);
}

/* Padding that would outgrow the image is left to the pointers. */
static bool merges_rows(const struct step *step)
{
    const struct window *window = &step->window;
    return needs_staging(step) && step->groups == 1 && window->dilation[AXIS_W] == 1 &&
           window->pad_before[AXIS_W] + window->pad_after[AXIS_W] <= step->in[0].dims[4];
}

static struct view staged_view(const struct step *step)
{
    const int64_t *dims = step->in[0].dims;
    int64_t pads = merges_rows(step) ? step->window.pad_before[AXIS_W] + step->window.pad_after[AXIS_W] : 0;
    struct view view =
        view_dense(0, XGRAPH_FLOAT32, 5, (int64_t[]){dims[0], dims[2], dims[3], dims[4] + pads, dims[1]});
    return view_move_axis(&view, 4, 1);
}

size_t conv_workspace(const struct run *run)
{
    struct view staged = staged_view(run->step);
    return needs_staging(run->step) ? view_count(&staged) * sizeof(float) : 0;
}

static void stage(const struct run *run, struct conv *conv)
{
    const struct step *step = run->step;
    struct view inside = conv->input = staged_view(step);
    float *staged = (float *)run->workspace;
    conv->elements = staged;
    int64_t before = merges_rows(step) ? conv->window.pad_before[AXIS_W] : 0, width = step->in[0].dims[4];
    for (int side = 0; side < 2; side++) {
        struct view pad = view_slice(&inside, 4, side ? before + width : 0,
                                     side ? inside.dims[4] - before - width : before, 1),
                    zeros;
        view_broadcast(&(struct view){.type = XGRAPH_FLOAT32}, pad.rank, pad.dims, &zeros);
        if (pad.dims[4])
            copy_view(run, &zeros, padding_row, &pad, staged + pad.offset);
    }
    inside = view_slice(&inside, 4, before, width, 1);
    copy_view(run, step->in, run->in[0], &inside, staged + inside.offset);
    if (merges_rows(step)) {
        conv->product.depth *= conv->window.size[AXIS_W];
        conv->window.size[AXIS_W] = 1;
        conv->window.pad_before[AXIS_W] = 0;
    }
}

/* Steps a position of `count` coordinates on by one, the last coordinate fastest. */
static void advance(int64_t *position, const int64_t *limits, int count)
{
    while (count-- && ++position[count] == limits[count])
        position[count] = 0;
}

static void unravel(int64_t index, const int64_t *limits, int count, int64_t *position)
{
    while (count--) {
        position[count] = index ? (uint32_t)index % (uint32_t)limits[count] : 0;
        index = index ? (uint32_t)index / (uint32_t)limits[count] : 0;
    }
}

static void locate_pixels(const struct product *product, const struct row_request *request, const float **pieces)
{
    const struct conv *conv = (const struct conv *)product;
    const float *channels = conv->elements + request->matrix * product->depth + request->start;
    for (int row = 0; row < request->rows; row++)
        pieces[row] = channels + (request->row + row) * conv->input.dims[1];
}

/* Whether each row of the product is the same pixel of a dense input. */
static bool is_pointwise(const struct conv *conv)
{
    const struct step *step = conv->product.run->step;
    struct view pixels = view_move_axis(&conv->input, 1, 4);
    bool pointwise = view_is_dense(&pixels);
    for (int axis = 0; axis < SPATIAL_AXES; axis++)
        pointwise &= step->window.size[axis] == 1 && step->window.stride[axis] == 1 &&
                     conv->input.dims[2 + axis] == step->in[0].dims[2 + axis] &&
                     step->in[0].dims[2 + axis] == step->out[0].dims[2 + axis];
    return pointwise;
}

/* Most tiles lie in one row of the image, and away from its padding. Gives false for the others. */
static bool locate_inner_rows(const struct conv *conv, const struct row_request *request, const float *image,
                              const int64_t *pixel, int64_t *tap, const float **pieces)
{
    const struct window *window = &conv->window;
    const int64_t *strides = conv->input.strides + 2;
    if (pixel[AXIS_W] + request->rows > conv->product.run->step->out[0].dims[4])
        return false;
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        int64_t corner = pixel[axis] * window->stride[axis] - window->pad_before[axis];
        int64_t last = corner + (axis == AXIS_W ? (request->rows - 1) * window->stride[axis] : 0);
        if (corner < 0 || last + (window->size[axis] - 1) * window->dilation[axis] >= conv->input.dims[2 + axis])
            return false;
        image += corner * strides[axis];
    }
    int64_t step = window->stride[AXIS_W] * strides[AXIS_W];
    for (int64_t i = 0; i < request->taps; i++, advance(tap, window->size, SPATIAL_AXES)) {
        const float *first = image;
        for (int axis = 0; axis < SPATIAL_AXES; axis++)
            first += tap[axis] * window->dilation[axis] * strides[axis];
        for (int row = 0; row < request->rows; row++)
            pieces[i * TILE_ROWS + row] = first + row * step;
    }
    return true;
}

static void locate_rows(const struct product *product, const struct row_request *request, const float **pieces)
{
    const struct conv *conv = (const struct conv *)product;
    const struct window *window = &conv->window;
    const struct step *step = product->run->step;
    const int64_t *dims = conv->input.dims + 2, *strides = conv->input.strides + 2, *out = step->out[0].dims;
    const int64_t pixels[] = {out[0], out[2], out[3], out[4]};
    const float *channels = conv->elements + request->matrix * step->in[1].dims[1] + request->start;
    int64_t pixel[1 + SPATIAL_AXES], tap[SPATIAL_AXES], corners[TILE_ROWS][SPATIAL_AXES], origins[TILE_ROWS];
    unravel(request->row, pixels, 1 + SPATIAL_AXES, pixel);
    unravel(request->tap, window->size, SPATIAL_AXES, tap);
    if (locate_inner_rows(conv, request, channels + pixel[0] * conv->input.strides[0], pixel + 1, tap, pieces))
        return;
    for (int row = 0; row < request->rows; row++, advance(pixel, pixels, 1 + SPATIAL_AXES)) {
        origins[row] = pixel[0] * conv->input.strides[0];
        for (int axis = 0; axis < SPATIAL_AXES; axis++)
            corners[row][axis] = pixel[1 + axis] * window->stride[axis] - window->pad_before[axis];
    }
    for (int64_t i = 0; i < request->taps; i++, advance(tap, window->size, SPATIAL_AXES)) {
        int64_t along[] = {tap[0] * window->dilation[0], tap[1] * window->dilation[1], tap[2] * window->dilation[2]};
        bool any_inside = false;
        for (int row = 0; row < request->rows; row++) {
            int64_t d = corners[row][0] + along[0], h = corners[row][1] + along[1], w = corners[row][2] + along[2];
            bool inside = d >= 0 && d < dims[0] && h >= 0 && h < dims[1] && w >= 0 && w < dims[2];
            pieces[i * TILE_ROWS + row] =
                inside ? channels + origins[row] + d * strides[0] + h * strides[1] + w * strides[2] : padding_row;
            any_inside |= inside;
        }
        if (!any_inside)
            pieces[i * TILE_ROWS] = NULL;
    }
}

static struct matrix_operands locate_group(const struct product *product, int64_t group)
{
    const struct run *run = product->run;
    int64_t column = group * product->columns, padded = round_up(product->columns, run->kernels->lanes);
    return operands_at(run, group * product->taps * product->depth * padded, column, column);
}

static void convolve_rows(const struct run *run, void *job, int64_t first, int64_t end)
{
    const struct conv *conv = job;
    const struct step *step = run->step;
    const struct window *window = &step->window;
    const int64_t *dims = step->out[0].dims, *strides = conv->input.strides;
    struct strip strip = {
        .row_stride = window->dilation[AXIS_H] * strides[3],
        .width = conv->input.dims[4],
        .pixel_stride = strides[4],
        .size = window->size[AXIS_W],
        .step = window->stride[AXIS_W],
        .dilation = window->dilation[AXIS_W],
        .channels = dims[1],
        .group_width = step_group_width(step),
        .weights = run->packed,
        .taps = conv->product.taps,
        .bounds = bounds_of(step->activation),
    };
    for (int64_t row = first; row < end; row++) {
        struct taps_inside deep = taps_inside(step, 0, row / dims[3] % dims[2]),
                           high = taps_inside(step, AXIS_H, row % dims[3]);
        strip.image =
            conv->elements + row / (dims[2] * dims[3]) * strides[0] + deep.start * strides[2] + high.start * strides[3];
        strip.rows = deep.count * high.count;
        strip.first_tap = strip.rows ? high.first * strip.size : 0;
        for (int64_t x = 0; x < dims[4]; x += STRIP_PIXELS) {
            struct matrix_operands operands = operands_at(run, 0, 0, (row * dims[4] + x) * dims[1]);
            strip.column = x * strip.step - window->pad_before[AXIS_W];
            strip.pixels = (int)MIN(STRIP_PIXELS, dims[4] - x);
            strip.bias = operands.bias;
            strip.residual = operands.residual;
            strip.out = operands.out;
            run->kernels->convolve_strip(&strip);
            finish_rows(run, step->activation, &operands, 0,
                        (struct result_block){.rows = 1, .columns = strip.pixels * dims[1]});
        }
    }
}

xgraph_status run_conv(const struct run *run)
{
    const struct step *step = run->step;
    int64_t filters = step->out[0].dims[1];
    struct conv conv = {.input = step->in[0], .elements = run->in[0], .window = step->window};
    conv.product = (struct product){
        .run = run,
        .matrices = step->groups,
        .rows = view_count(step->out) / filters,
        .columns = filters / step->groups,
        .depth = step->in[1].dims[1],
        .stride = filters,
        .activation = step->activation,
        .locate_matrix = locate_group,
    };
    if (needs_staging(step))
        stage(run, &conv);
    conv.product.locate_rows = is_pointwise(&conv) ? locate_pixels : locate_rows;
    conv.product.taps = shape_count(SPATIAL_AXES, conv.window.size);
    if (runs_in_strips(run))
        run_ranges(run, conv.product.rows / step->out[0].dims[4], step->out[0].dims[4] * filters * 2, convolve_rows,
                   &conv);
    else
        run_product(&conv.product);
    return XGRAPH_OK;
}
