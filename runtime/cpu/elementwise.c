/* Elementwise steps and copies. The views are merged as far as they allow, and taken a matrix at a time. */
#include "runtime/cpu/steps.h"

#include <stdlib.h>
#include <string.h>

enum { OPERANDS = 1 + MAP_INPUTS, PIECE_COLUMNS = 128, PIECE_ELEMENTS = 2048 };

struct map {
    enum function function;
    struct activation activation;
    int count;
    struct view views[OPERANDS]; /* the output, then the inputs */
    char *starts[OPERANDS];
    atomic_bool divided_by_zero;
};

struct matrix {
    char *start;
    int64_t row_stride, step;
    xgraph_type type;
};

static struct matrix moved(struct matrix matrix, int64_t row, int64_t column)
{
    matrix.start += (row * matrix.row_stride + column * matrix.step) * (int64_t)type_size(matrix.type);
    return matrix;
}

void activate(const struct run *run, struct activation activation, struct result_block block)
{
    if (block.columns == block.stride) {
        block.columns *= block.rows;
        block.rows = 1;
    }
    struct mapping mapping = {{{block.out, block.stride, false}, {&activation.b, 0, true}, {&activation.c, 0, true}},
                              block.out,
                              block.stride,
                              block.rows,
                              block.columns};
    if (activation.function)
        run->kernels->map(activation.function, &mapping);
    mapping.in[1] = (struct map_input){block.gate, block.stride, false};
    if (block.gate)
        run->kernels->map(FUNCTION_MUL, &mapping);
}

static void copy_block(const struct matrix *operands, int64_t rows, int64_t columns)
{
    const struct matrix *to = &operands[0], *from = &operands[1];
    int64_t size = (int64_t)type_size(to->type);
    if (size == sizeof(float)) {
        copy_matrix((float *)from->start, from->row_stride, from->step, rows, columns, (float *)to->start,
                    to->row_stride);
        return;
    }
    for (int64_t row = 0, run = from->step == 1 ? columns : 1; row < rows; row++)
        for (int64_t i = 0; i < columns; i += run)
            memcpy(moved(*to, row, i).start, moved(*from, row, i).start, run * size);
}

#define CONVERT(count, to, from)          \
    for (int64_t i = 0; i < (count); i++) \
    (to) = (from)

static void read_integers(struct matrix row, int64_t count, long *values)
{
    if (row.type == XGRAPH_BOOL)
        CONVERT(count, values[i], row.start[i * row.step] != 0);
    else if (row.type == XGRAPH_INT32)
        CONVERT(count, values[i], ((int32_t *)row.start)[i * row.step]);
    else
        CONVERT(count, values[i], ((int64_t *)row.start)[i * row.step]);
}

static void write_integers(struct matrix row, int64_t count, const long *values)
{
    if (row.type == XGRAPH_BOOL)
        CONVERT(count, row.start[i], (char)(values[i] != 0));
    else if (row.type == XGRAPH_INT32)
        CONVERT(count, ((int32_t *)row.start)[i], (int32_t)values[i]);
    else
        CONVERT(count, ((int64_t *)row.start)[i], values[i]);
}

static void integer_block(struct map *map, const struct matrix *operands, int64_t rows, int64_t columns)
{
    long values[OPERANDS][PIECE_COLUMNS] = {0};
    enum function function = map->function;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column += PIECE_COLUMNS) {
            int64_t count = MIN(PIECE_COLUMNS, columns - column);
            for (int i = 1; i < map->count; i++)
                read_integers(moved(operands[i], row, column), count, values[i]);
            for (int64_t i = 0; i < count && function_facts[function].class == DIVISION; i++)
                if (!values[2][i])
                    map->divided_by_zero = true;
            CONVERT(count, values[0][i], integer_result(function, values[1][i], values[2][i], values[3][i]));
            write_integers(moved(operands[0], row, column), count, values[0]);
        }
    }
}

static bool suits_kernels(const struct matrix *matrix)
{
    return matrix->type == XGRAPH_FLOAT32 && (matrix->step == 0 || matrix->step == 1);
}

static struct map_input as_floats(const struct matrix *in, int64_t rows, int64_t columns, float *room)
{
    if (suits_kernels(in))
        return (struct map_input){(float *)in->start, in->row_stride, !in->step};
    if (in->type == XGRAPH_FLOAT32)
        copy_matrix((float *)in->start, in->row_stride, in->step, rows, columns, room, columns);
    for (int64_t row = 0; row < rows && in->type != XGRAPH_FLOAT32; row++) {
        long values[PIECE_COLUMNS];
        read_integers(moved(*in, row, 0), columns, values);
        CONVERT(columns, room[row * columns + i], (float)values[i]);
    }
    return (struct map_input){room, columns, false};
}

/* Unless all operands suit the kernels, it has at most PIECE_ELEMENTS and PIECE_COLUMNS. */
static void real_piece(const struct run *run, const struct map *map, const struct matrix *operands, int64_t rows,
                       int64_t columns)
{
    float room[OPERANDS][PIECE_ELEMENTS];
    bool converts = operands->type != XGRAPH_FLOAT32;
    struct mapping mapping = {.out = converts ? room[0] : (float *)operands->start,
                              .out_stride = converts ? columns : operands->row_stride,
                              .rows = rows,
                              .columns = columns};
    for (int i = 1; i < OPERANDS; i++)
        mapping.in[i - 1] = i < map->count ? as_floats(&operands[i], rows, columns, room[i]) : mapping.in[0];
    run->kernels->map(map->function, &mapping);
    activate(run, map->activation, (struct result_block){mapping.out, NULL, mapping.out_stride, rows, columns});
    for (int64_t row = 0; row < rows && converts; row++)
        for (int64_t i = 0; i < columns; i++)
            element_set_double(operands->type, operands->start, row * operands->row_stride + i,
                               room[0][row * columns + i]);
}

static void real_block(const struct run *run, const struct map *map, const struct matrix *operands, int64_t rows,
                       int64_t columns)
{
    bool whole = true;
    for (int i = 0; i < OPERANDS; i++)
        whole &= suits_kernels(&operands[i]);
    int64_t width = whole ? columns : MIN(columns, PIECE_COLUMNS), height = whole ? rows : PIECE_ELEMENTS / width;
    for (int64_t row = 0; row < rows; row += height) {
        for (int64_t column = 0; column < columns; column += width) {
            struct matrix piece[OPERANDS];
            for (int i = 0; i < OPERANDS; i++)
                piece[i] = moved(operands[i], row, column);
            real_piece(run, map, piece, MIN(height, rows - row), MIN(width, columns - column));
        }
    }
}

static void map_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    struct map *map = job;
    int last = map->views[0].rank - 1;
    int64_t width = map->views[0].dims[last], height = map->views[0].dims[last - 1];
    for (int64_t rows, columns; first < end; first += rows * columns) {
        int64_t row = first / width, column = first % width;
        columns = MIN(width - column, end - first);
        rows = columns == width ? MIN((end - first) / width, height - row % height) : 1;
        struct matrix operands[OPERANDS];
        bool real = false;
        for (int i = 0; i < map->count; i++) {
            const struct view *view = &map->views[i];
            char *start = map->starts[i] + view_position(view, last, row) * (int64_t)type_size(view->type);
            operands[i] =
                moved((struct matrix){start, view->strides[last - 1], view->strides[last], view->type}, 0, column);
            real |= view->type == XGRAPH_FLOAT32;
        }
        for (int i = map->count; i < OPERANDS; i++)
            operands[i] = operands[1];
        if (map->function == FUNCTION_COPY)
            copy_block(operands, rows, columns);
        else if (real)
            real_block(run, map, operands, rows, columns);
        else
            integer_block(map, operands, rows, columns);
    }
}

static void add_unit_axis(struct map *map, int axis)
{
    for (struct view *view = map->views; view < map->views + map->count; view++) {
        view->dims[view->rank] = view->strides[view->rank] = 1;
        view->rank++;
        *view = view_move_axis(view, view->rank - 1, axis);
    }
}

/* The last two axes are the matrices. The output's rows are dense, and a transposed input's columns. */
static void run_map(const struct run *run, struct map *map)
{
    struct view *views = map->views;
    views_coalesce(views, map->count);
    if (!view_has_dense_rows(views))
        add_unit_axis(map, views->rank);
    if (views->rank == 1)
        add_unit_axis(map, 0);
    int last = views->rank - 1, across = last - 1;
    for (int i = 1; i < map->count; i++)
        for (int axis = 0; axis < last && llabs(views[i].strides[last]) > 1; axis++)
            across = views[i].strides[axis] == 1 ? axis : across;
    for (int i = 0; i < map->count; i++)
        views[i] = view_move_axis(&views[i], across, last - 1);
    run_ranges(run, view_count(views), 1, map_range, map);
}

void copy_view(const struct run *run, const struct view *from, const void *source, const struct view *to,
               void *destination)
{
    int order[XGRAPH_MAX_RANK];
    view_memory_order(to, order);
    run_map(run, &(struct map){.function = FUNCTION_COPY,
                               .count = 2,
                               .views = {view_permute(to, order), view_permute(from, order)},
                               .starts = {destination, (char *)source}});
}

xgraph_status run_elementwise(const struct run *run)
{
    const struct step *step = run->step;
    struct map map = {step->function, step->activation, 1, {step->out[0]}, {run->out[0]}, false};
    for (; map.count < OPERANDS && step->in[map.count - 1].buffer; map.count++) {
        map.views[map.count] = step->in[map.count - 1];
        map.starts[map.count] = (char *)run->in[map.count - 1];
    }
    run_map(run, &map);
    REQUIRE_ARGUMENT(!map.divided_by_zero, "an integer is divided by zero");
    return XGRAPH_OK;
}

static void rotate_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    const struct view *in = run->step->in;
    int last = in->rank - 1;
    for (int64_t row = first; row < end; row++) {
        const float *rows[MAP_INPUTS];
        for (int i = 0; i < MAP_INPUTS; i++)
            rows[i] = (const float *)run->in[i] + view_position(&in[i], last, row);
        run->kernels->rotate(rows[0], rows[1], rows[2], (float *)run->out[0] + row * in->dims[last], in->dims[last]);
    }
}

xgraph_status run_rotary(const struct run *run)
{
    const struct view *x = run->step->in;
    run_ranges(run, shape_count(x->rank - 1, x->dims), x->dims[x->rank - 1], rotate_range, NULL);
    return XGRAPH_OK;
}
