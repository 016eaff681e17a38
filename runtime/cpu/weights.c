#include "runtime/cpu/weights.h"

#include <stdlib.h>

enum { PIECE_FLOATS = 1 << 16 };

bool runs_in_strips(const struct run *run)
{
    const struct window *window = &run->step->window;
    int64_t width = step_group_width(run->step);
    return width && run->kernels->lanes % width == 0 && window->size[0] == 1;
}

struct view weights_view(const struct run *run)
{
    const struct step *step = run->step;
    const struct view *b = &step->in[1];
    struct view view = {.buffer = b->buffer, .type = b->type, .rank = WEIGHT_AXES, .offset = b->offset};
    if (step->kind == STEP_CONV) {
        int64_t taps = shape_count(SPATIAL_AXES, b->dims + 2), groups = runs_in_strips(run) ? 1 : step->groups;
        view_reshape(b, WEIGHT_AXES, (int64_t[]){1, groups, b->dims[0] / groups, b->dims[1], taps}, &view);
        return view_permute(&view, (int[]){0, 1, 4, 3, 2});
    }
    view.dims[WEIGHT_TAP] = 1;
    for (int i = 0; i < 4; i++) {
        int axis = i < WEIGHT_TAP ? i : i + 1;
        view.dims[axis] = i < WEIGHT_TAP && !b->strides[i] ? 1 : b->dims[i];
        view.strides[axis] = b->strides[i];
    }
    return view;
}

int64_t packed_matrix_floats(const struct view *weights, const struct cpu_kernels *kernels)
{
    const int64_t *dims = weights->dims;
    return dims[WEIGHT_TAP] * dims[WEIGHT_DEPTH] * round_up(dims[WEIGHT_COLUMN], kernels->lanes);
}

size_t packed_bytes(const struct run *run)
{
    struct view weights = weights_view(run);
    int64_t floats = shape_count(WEIGHT_TAP, weights.dims) * packed_matrix_floats(&weights, run->kernels);
    return round_up(floats * (int64_t)sizeof(float), MEMORY_ALIGNMENT);
}

struct packing {
    const struct cpu_kernels *kernels;
    struct view weights;
    int width;
    int64_t panels; /* of one matrix */
    float *packed;
};

/* Some rows of some panels of one matrix, with all their taps. */
struct piece {
    int64_t matrix, panel, panels, row, rows;
};

static struct packing start_packing(const struct run *run, float *packed)
{
    struct view weights = weights_view(run);
    int width = run->kernels->panel_columns;
    return (struct packing){run->kernels, weights, width, divide_up(weights.dims[WEIGHT_COLUMN], width), packed};
}

static int64_t piece_start(const struct packing *packing, struct piece piece)
{
    const struct view *weights = &packing->weights;
    return view_position(weights, WEIGHT_TAP, piece.matrix) + piece.row * weights->strides[WEIGHT_DEPTH] +
           piece.panel * packing->width * weights->strides[WEIGHT_COLUMN];
}

static void pack_piece(const struct packing *packing, struct piece piece, const float *source)
{
    const int64_t *dims = packing->weights.dims, *strides = packing->weights.strides;
    float *matrix = packing->packed + piece.matrix * packed_matrix_floats(&packing->weights, packing->kernels);
    for (int64_t i = 0; i < piece.panels; i++) {
        int64_t column = (piece.panel + i) * packing->width, left = dims[WEIGHT_COLUMN] - column;
        int width = panel_width(packing->kernels, left);
        float *panel = matrix + column * dims[WEIGHT_TAP] * dims[WEIGHT_DEPTH];
        for (int64_t tap = 0; tap < dims[WEIGHT_TAP]; tap++)
            pack_panel(source + i * packing->width * strides[WEIGHT_COLUMN] + tap * strides[WEIGHT_TAP],
                       strides[WEIGHT_DEPTH], strides[WEIGHT_COLUMN], piece.rows, (int)MIN(width, left), width,
                       panel + (tap * dims[WEIGHT_DEPTH] + piece.row) * width);
    }
}

static void pack_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    const struct packing *packing = job;
    for (int64_t i = first; i < end; i++) {
        struct piece piece = {i / packing->panels, i % packing->panels, 1, 0, packing->weights.dims[WEIGHT_DEPTH]};
        pack_piece(packing, piece, (const float *)run->in[1] + piece_start(packing, piece));
    }
}

void pack_operand(const struct run *run, float *packed)
{
    struct packing packing = start_packing(run, packed);
    const int64_t *dims = packing.weights.dims;
    run_ranges(run, shape_count(WEIGHT_TAP, dims) * packing.panels,
               dims[WEIGHT_TAP] * dims[WEIGHT_DEPTH] * packing.width, pack_range, &packing);
}

/* Reads the stretch of the constant that holds the piece. Strides may be negative. */
static xgraph_status pack_from_file(const struct packing *packing, struct piece piece, const struct constant *constant)
{
    const struct view *weights = &packing->weights;
    int64_t columns = MIN(piece.panels * packing->width, weights->dims[WEIGHT_COLUMN] - piece.panel * packing->width);
    int64_t lengths[] = {weights->dims[WEIGHT_TAP], piece.rows, columns}, lowest = 0, highest = 0;
    for (int i = 0; i < 3; i++) {
        int64_t reach = (lengths[i] - 1) * weights->strides[WEIGHT_TAP + i];
        lowest += MIN(reach, 0);
        highest += MAX(reach, 0);
    }
    size_t start = (weights->offset + piece_start(packing, piece) + lowest) * sizeof(float);
    size_t bytes = (highest - lowest + 1) * sizeof(float);
    float *stretch = malloc(bytes);
    REQUIRE_MEMORY(stretch);
    xgraph_status status = constant_read_part(constant, start, bytes, stretch);
    if (!status)
        pack_piece(packing, piece, stretch - lowest);
    free(stretch);
    return status;
}

xgraph_status pack_constant(const struct run *run, const struct constant *constant, float *packed)
{
    struct packing packing = start_packing(run, packed);
    const int64_t *dims = packing.weights.dims, depth = dims[WEIGHT_DEPTH];
    int64_t row_stride = llabs(packing.weights.strides[WEIGHT_DEPTH]);
    int64_t panel_stride = llabs(packing.weights.strides[WEIGHT_COLUMN]) * packing.width;
    bool by_rows = row_stride * packing.width > panel_stride;
    int64_t rows = by_rows ? divide_up(PIECE_FLOATS, row_stride) : depth;
    int64_t panels = by_rows ? packing.panels : divide_up(PIECE_FLOATS, MAX(panel_stride, 1));
    for (int64_t matrix = 0; matrix < shape_count(WEIGHT_TAP, dims); matrix++) {
        for (int64_t panel = 0; panel < packing.panels; panel += panels) {
            for (int64_t row = 0; row < depth; row += rows) {
                struct piece piece = {matrix, panel, MIN(panels, packing.panels - panel), row, MIN(rows, depth - row)};
                TRY(pack_from_file(&packing, piece, constant));
            }
        }
    }
    return XGRAPH_OK;
}
