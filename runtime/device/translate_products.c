/* The calls of the tuned kernels: matrix products and convolutions, and attention. */
#include "runtime/device/program.h"

#include <stdio.h>

struct product_size {
    int64_t matrices, rows, columns, depth;
};

static struct product_size measure(const struct step *step)
{
    const int64_t *out = step->out[0].dims;
    if (step->kind == STEP_MATMUL)
        return (struct product_size){out[0] * out[1], out[2], out[3], step->in[0].dims[3]};
    return (struct product_size){step->groups, view_count(step->out) / out[1], out[1] / step->groups,
                                 view_count(&step->in[1]) / out[1]};
}

const struct product_tile *product_tile_for(const struct device *device, const struct step *step)
{
    struct product_size size = measure(step);
    if (view_count(&step->in[1]) / size.columns * round_up(size.columns, 4) > MAX_ELEMENTS)
        return NULL;
    return choose_product_tile(&device->tuning, &device->facts, size.matrices, size.rows, size.columns, size.depth);
}

/* Copies `weights`, whose first two axes number the matrices and whose last is the columns, into aligned rows: once
 * if they are constant, or else in each execution. */
static xgraph_status pack(struct translation *translation, struct view weights, struct product_parameters *p,
                          struct place *packed)
{
    xgraph_executable *executable = translation->executable;
    const struct buffer *buffer = &executable->plan.buffers[weights.buffer];
    for (int axis = 0; axis < 2; axis++)
        weights.dims[axis] = weights.strides[axis] ? weights.dims[axis] : 1;
    struct view rows = weights;
    rows.dims[rows.rank - 1] = p->b_row_stride = (int)round_up(p->columns, 4);
    rows = view_dense(0, XGRAPH_FLOAT32, rows.rank, rows.dims);
    size_t bytes = view_count(&rows) * sizeof(float);
    rows.dims[rows.rank - 1] = p->columns;
    for (int axis = 0; axis < 2; axis++)
        p->b_strides[axis] = rows.dims[axis] > 1 ? (int)rows.strides[axis] : 0;

    struct call call;
    if (buffer->kind != BUFFER_CONSTANT) {
        *packed = use_workspace(translation, bytes);
        TRY(make_copy(translation, &rows, *packed, &weights, place_of(translation, &weights), &call));
        return add_call(translation, &call);
    }
    for (int i = translation->upload_count - 1; i >= 0; i--) { /* layers and the turns of a loop may share weights */
        const struct upload *earlier = &translation->uploads[i];
        *packed = (struct place){AREA_CONSTANTS, (int64_t)earlier->offset};
        if (earlier->packed.buffer == weights.buffer && earlier->packed.dims[earlier->packed.rank - 1] == p->columns &&
            view_same_elements(&earlier->packed, &weights))
            return XGRAPH_OK;
    }
    *packed = (struct place){AREA_CONSTANTS, (int64_t)translation->constant_bytes};
    struct place staged = {AREA_STAGING, weights.offset * (int64_t)sizeof(float)};
    TRY(make_copy(translation, &rows, *packed, &weights, staged, &call));
    translation->staging_bytes = MAX(translation->staging_bytes, buffer->bytes);
    add_constant(translation,
                 (struct upload){.bytes = bytes, .buffer = weights.buffer, .packing = call, .packed = weights});
    return XGRAPH_OK;
}

/* `depth` has the window's three axes in order, and the channels at `channel_axis`. */
static xgraph_status list_taps(struct translation *translation, const struct window *window, const struct view *input,
                               const struct view *depth, int channel_axis, struct tap **taps)
{
    int64_t count = view_count(depth);
    *taps = arena_allocate(&translation->executable->plan.arena, count, sizeof **taps);
    REQUIRE_MEMORY(*taps);
    for (int64_t k = 0; k < count; k++) {
        int64_t rest = k, offset = 0;
        for (int i = depth->rank - 1, axis = SPATIAL_AXES - 1; i >= 0; rest /= depth->dims[i--]) {
            int64_t at = rest % depth->dims[i];
            if (i == channel_axis) {
                offset += at * input->strides[1];
                continue;
            }
            (*taps)[k].at[axis] = (int)(at * window->dilation[axis]);
            offset += input->dims[2 + axis] > 1 ? (*taps)[k].at[axis] * input->strides[2 + axis] : 0;
            axis--;
        }
        (*taps)[k].offset = (int)offset;
    }
    return XGRAPH_OK;
}

/* Whether every four taps are one aligned quad of the input, at every pixel, and wholly inside or outside it. */
static bool taps_are_quads(const struct step *step, const struct product_parameters *p, const struct tap *taps)
{
    const struct geometry *geometry = &p->geometry;
    int64_t corners = step->in[0].offset | (step->in[0].dims[0] > 1 ? geometry->image_stride : 0);
    corners |= p->inner_matrices > 1 ? p->a_strides[1] : 0;
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        int64_t moves = geometry->pads[axis] | (geometry->positions[axis] > 1 ? geometry->steps[axis] : 0);
        corners |= moves * geometry->strides[axis];
    }
    bool quads = p->depth % 4 == 0 && corners % 4 == 0;
    for (int k = 0; quads && k < p->depth; k++) {
        const struct tap *first = &taps[k / 4 * 4];
        quads = first->offset % 4 == 0 && taps[k].offset == first->offset + k % 4;
        for (int axis = 0; axis < SPATIAL_AXES; axis++)
            quads &=
                taps[k].at[axis] == first->at[axis] || !(step->window.pad_before[axis] || step->window.pad_after[axis]);
    }
    return quads;
}

struct ending ending_of(const struct step *step)
{
    bool fourth = step->in[OPERAND_RESIDUAL].buffer;
    return (struct ending){step->in[OPERAND_BIAS].buffer != 0, fourth && !step->gated, step->gated, step->activation};
}

static struct product_parameters start_product(const struct step *step)
{
    struct product_size size = measure(step);
    const struct view *bias = &step->in[OPERAND_BIAS], *residual = &step->in[OPERAND_RESIDUAL];
    return (struct product_parameters){
        .rows = (int)size.rows,
        .columns = (int)size.columns,
        .depth = (int)size.depth,
        .ending = ending_of(step),
        .aligned_out = (size.columns | bias->offset | residual->offset | step->out[0].offset) % 4 == 0,
        .scale = step->scale,
    };
}

static xgraph_status add_product(struct translation *translation, const struct product_parameters *p, struct place b,
                                 enum loader loader, const struct tap *taps)
{
    const struct step *step = translation->step;
    const struct product_tile *tile = product_tile_for(translation->device, step);
    struct module_name name = {.file = "product", .registers = loader == LOADER_ROWS ? tile->registers : 0};
    snprintf(name.variant, sizeof name.variant, "%d,%d,%d,%d,%d,%d,%d,%d,%d", tile->rows, tile->columns, tile->depth,
             tile->item_rows, tile->item_columns, tile->slices, tile->stages, tile->delay, loader);
    struct place table = {AREA_CONSTANTS, 0};
    if (loader != LOADER_ROWS) {
        size_t count = loader == LOADER_QUADS ? p->depth / 4 : p->depth;
        table = add_constant(translation, (struct upload){.bytes = count * sizeof *taps, .data = taps});
    }
    struct place a = place_of(translation, step->in), bias = place_of(translation, &step->in[OPERAND_BIAS]);
    struct place residual = place_of(translation, &step->in[OPERAND_RESIDUAL]), out = place_of(translation, step->out);
    struct call call = {
        .groups = measure(step).matrices * divide_up(p->rows, tile->rows) * divide_up(p->columns, tile->columns),
        POINTERS(a, b, bias, residual, table, out),
        PARAMETERS(*p),
    };
    TRY(complete_call(translation, &name, "product", product_items(tile), &call));
    return add_call(translation, &call);
}

xgraph_status translate_matmul(struct translation *translation)
{
    const struct step *step = translation->step;
    const struct view *a = &step->in[0], *b = &step->in[1];
    struct product_parameters p = start_product(step);
    p.inner_matrices = (int)a->dims[1];
    p.out_matrix_stride = p.rows * p.columns;
    p.out_row_stride = p.columns;
    p.b_row_stride = (int)b->strides[2];
    p.geometry = (struct geometry){.image_stride = (int)a->strides[2], .positions = {1, 1, 1}, .dims = {1, 1, 1}};
    for (int axis = 0; axis < 2; axis++) {
        p.a_strides[axis] = (int)a->strides[axis];
        p.b_strides[axis] = (int)b->strides[axis];
    }
    struct place weights;
    if (rows_are_aligned(b) && p.columns % 4 == 0)
        weights = place_of(translation, b);
    else
        TRY(pack(translation, *b, &p, &weights));
    if (rows_are_aligned(a) && p.depth % 4 == 0)
        return add_product(translation, &p, weights, LOADER_ROWS, NULL);
    struct tap *taps = arena_allocate(&translation->executable->plan.arena, p.depth, sizeof *taps);
    REQUIRE_MEMORY(taps);
    for (int k = 0; k < p.depth; k++)
        taps[k].offset = k;
    return add_product(translation, &p, weights, LOADER_ELEMENTS, taps);
}

bool has_narrow_groups(const struct step *step)
{
    enum { LEAST_TILE_COLUMNS = 16 };
    return step->kind == STEP_CONV && step->groups > 1 && measure(step).columns < LEAST_TILE_COLUMNS &&
           view_count(&step->in[1]) <= MAX_ELEMENTS / 4;
}

static xgraph_status translate_narrow_groups(struct translation *translation)
{
    const struct view *given = &translation->step->in[1];
    struct product_parameters p = {.columns = (int)given->dims[0]};
    struct view weights;
    struct place packed;
    view_reshape(given, 5,
                 (int64_t[]){1, 1, given->dims[0], given->dims[1], shape_count(SPATIAL_AXES, given->dims + 2)},
                 &weights);
    TRY(pack(translation, view_permute(&weights, (int[]){0, 1, 4, 3, 2}), &p, &packed));
    return convolve_narrow_groups(translation, packed, p.b_row_stride);
}

xgraph_status translate_conv(struct translation *translation)
{
    const struct step *step = translation->step;
    if (has_narrow_groups(step))
        return translate_narrow_groups(translation);
    const struct view *x = step->in;
    const int64_t *dims = step->in[1].dims;
    struct product_parameters p = start_product(step);
    p.inner_matrices = (int)step->groups;
    p.a_strides[1] = step->groups > 1 ? (int)(dims[1] * x->strides[1]) : 0;
    p.out_matrix_stride = p.bias_matrix_stride = p.columns;
    p.out_row_stride = (int)dims[0];
    p.geometry = window_geometry(step);

    /* The depth follows the input's memory, so that neighbouring taps are neighbours there. */
    int channel_axis = x->strides[1] == 1 ? SPATIAL_AXES : 0;
    struct view weights;
    view_reshape(&step->in[1], 7, (int64_t[]){1, step->groups, p.columns, dims[1], dims[2], dims[3], dims[4]},
                 &weights);
    weights = view_move_axis(&weights, 2, 6);
    weights = view_move_axis(&weights, 2, 2 + channel_axis);
    struct view depth = view_dense(0, XGRAPH_FLOAT32, 1 + SPATIAL_AXES, weights.dims + 2);
    struct place packed;
    struct tap *taps;
    TRY(pack(translation, weights, &p, &packed));
    TRY(list_taps(translation, &step->window, x, &depth, channel_axis, &taps));
    if (!taps_are_quads(step, &p, taps))
        return add_product(translation, &p, packed, LOADER_ELEMENTS, taps);
    for (int k = 0; k < p.depth / 4; k++)
        taps[k] = taps[4 * k];
    return add_product(translation, &p, packed, LOADER_QUADS, taps);
}

static int head_width(const struct step *step)
{
    return attention_width(MAX(step->in[0].dims[3], step->in[2].dims[3]));
}

const struct attention_tile *attention_tile_for(const struct device *device, const struct step *step)
{
    const int64_t *dims = step->out[0].dims;
    return choose_attention_tile(&device->tuning, &device->facts, dims[0] * dims[1], dims[2], step->in[1].dims[3],
                                 head_width(step));
}

static struct head_layout layout_of(const struct view *view)
{
    return (struct head_layout){{(int)view->strides[0], (int)view->strides[1]},
                                (int)view->strides[2],
                                (int)view->strides[3],
                                (int)view->dims[3],
                                rows_are_aligned(view) && view->dims[3] % 4 == 0};
}

xgraph_status translate_attention(struct translation *translation)
{
    const struct step *step = translation->step;
    const struct attention_tile *tile = attention_tile_for(translation->device, step);
    const struct view *in = step->in, *out = step->out, keys = view_move_axis(&in[1], 2, 3);
    struct attention_parameters p = {
        .rows = (int)out->dims[2],
        .keys = (int)keys.dims[2],
        .inner_heads = (int)out->dims[1],
        .shared_heads = (int)step->groups,
        .has_mask = in[OPERAND_MASK].buffer != 0,
        .nan_to_zero = step->nan_to_zero,
        .scale = step->scale,
        .q = layout_of(&in[0]),
        .k = layout_of(&keys),
        .v = layout_of(&in[2]),
        .mask = layout_of(&in[OPERAND_MASK]),
        .out = layout_of(out),
    };
    struct call call = {.groups = out->dims[0] * out->dims[1] * divide_up(p.rows, tile->rows), PARAMETERS(p)};
    for (int i = 0; i <= STEP_INPUTS; i++)
        call.pointers[call.pointer_count++] = place_of(translation, i < STEP_INPUTS ? &in[i] : out);
    struct module_name name = {.file = "attention", .registers = tile->registers};
    snprintf(name.variant, sizeof name.variant, "%d,%d,%d,%d", tile->rows, tile->keys, tile->item_rows,
             head_width(step));
    TRY(complete_call(translation, &name, "attention", attention_items(tile), &call));
    return add_call(translation, &call);
}
