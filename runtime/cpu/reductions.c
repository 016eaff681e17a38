/* Steps that fold, sum up or rank the last axis of [outer, inner, n]. */
#include "runtime/cpu/steps.h"

#include <math.h>
#include <string.h>

/* The kernels fold so many rows in floats. Their results are then folded in doubles, so a long sum keeps its digits. */
enum { FOLDED_ROWS = 128, LEAST_BAND_ROWS = 16, ROW_LANES = 16 };

static const char *line_of(const struct run *run, int64_t line)
{
    const struct view *x = run->step->in;
    return (const char *)run->in[0] + view_position(x, 2, line) * (int64_t)type_size(x->type);
}

static double fold_reals(enum function fold, double a, double b)
{
    if (fold == FUNCTION_ADD || fold == FUNCTION_MUL)
        return fold == FUNCTION_ADD ? a + b : a * b;
    return isnan(a) || (fold == FUNCTION_MAX ? a > b : a < b) ? a : b;
}

static void fold_in_floats(const struct run *run, const float *matrix, int64_t stride, int64_t rows, int64_t columns,
                           float *results)
{
    if (run->step->function == FUNCTION_ADD) {
        run->kernels->column_sums(matrix, stride, rows, columns, results);
        return;
    }
    memcpy(results, matrix, columns * sizeof *results);
    struct map_input so_far = {results, 0, false}, rest = {matrix + (rows > 1 ? stride : 0), stride, false};
    run->kernels->map(run->step->function, &(struct mapping){{so_far, rest, rest}, results, 0, rows - 1, columns});
}

static double fold_line(const struct run *run, const float *line, int64_t step, int64_t length)
{
    if (step == 1 && run->step->function == FUNCTION_ADD) {
        double sum = 0;
        for (int64_t i = 0; i < length; i += FOLDED_ROWS * ROW_LANES)
            sum += run->kernels->row_sum(line + i, MIN(FOLDED_ROWS * ROW_LANES, length - i));
        return sum;
    }
    float lanes[ROW_LANES] = {*line};
    int64_t rows = step == 1 ? length / ROW_LANES : 0;
    if (rows)
        fold_in_floats(run, line, ROW_LANES, rows, ROW_LANES, lanes);
    double result = lanes[0];
    for (int lane = 1; lane < ROW_LANES && rows; lane++)
        result = fold_reals(run->step->function, result, lanes[lane]);
    for (int64_t i = MAX(rows * ROW_LANES, 1); i < length; i++)
        result = fold_reals(run->step->function, result, line[i * step]);
    return result;
}

static void put_result(const struct run *run, int64_t line, double result)
{
    ((float *)run->out[0])[line] =
        (float)(run->step->averages ? result * (1 / (double)run->step->in[0].dims[2]) : result);
}

static void fold_real_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    const struct view *x = run->step->in;
    for (int64_t i = first; i < end; i++)
        put_result(run, i, fold_line(run, (const float *)line_of(run, i), x->strides[2], x->dims[2]));
}

/* After a convolution, the lines are the columns of a matrix. Each band of its rows is then folded into one row of the
 * workspace, by the worker that has it in its cache. 0 for any other step. */
static int64_t count_bands(const struct step *step)
{
    const struct view *x = step->in;
    bool are_columns = x->type == XGRAPH_FLOAT32 && x->dims[1] > 1 && x->strides[1] == 1;
    return are_columns ? MIN(2 * divide_up(x->dims[2], 2 * FOLDED_ROWS), divide_up(x->dims[2], LEAST_BAND_ROWS)) : 0;
}

size_t reduce_workspace(const struct run *run)
{
    return view_count(run->step->out) * count_bands(run->step) * sizeof(float);
}

static void fold_bands(const struct run *run, void *job, int64_t first, int64_t end)
{
    const struct view *x = run->step->in;
    for (int64_t i = first, bands = *(const int64_t *)job; i < end; i++) {
        int64_t row = part_start(x->dims[2], bands, i % bands),
                rows = part_start(x->dims[2], bands, i % bands + 1) - row;
        fold_in_floats(run, (const float *)run->in[0] + i / bands * x->strides[0] + row * x->strides[2], x->strides[2],
                       rows, x->dims[1], (float *)run->workspace + i * x->dims[1]);
    }
}

static void join_bands(const struct run *run, void *job, int64_t first, int64_t end)
{
    int64_t columns = run->step->in[0].dims[1], bands = *(const int64_t *)job;
    for (int64_t i = first, matrix = first / columns, column = first % columns; i < end; i++) {
        const float *parts = (const float *)run->workspace + matrix * bands * columns + column;
        double result = *parts;
        for (int64_t band = 1; band < bands; band++)
            result = fold_reals(run->step->function, result, parts[band * columns]);
        put_result(run, i, result);
        if (++column == columns)
            column = 0, matrix++;
    }
}

static void fold_integer_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    const struct view *x = run->step->in;
    for (int64_t i = first; i < end; i++) {
        const char *line = line_of(run, i);
        int64_t result = element_as_int(x->type, line, 0);
        for (int64_t n = 1; n < x->dims[2]; n++)
            result = integer_result(run->step->function, result, element_as_int(x->type, line, n * x->strides[2]), 0);
        element_set_int(x->type, run->out[0], i, result);
    }
}

xgraph_status run_reduce(const struct run *run)
{
    const struct view *x = run->step->in;
    int64_t lines = view_count(run->step->out), bands = count_bands(run->step);
    if (bands) {
        run_ranges(run, x->dims[0] * bands, x->dims[1] * (x->dims[2] / bands), fold_bands, &bands);
        run_ranges(run, lines, bands, join_bands, &bands);
    } else {
        run_ranges(run, lines, x->dims[2], x->type == XGRAPH_FLOAT32 ? fold_real_range : fold_integer_range, NULL);
    }
    return XGRAPH_OK;
}

static void sum_up_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    const struct view *x = run->step->in;
    for (int64_t i = first; i < end; i++) {
        const char *line = line_of(run, i);
        double real = 0;
        uint64_t integer = 0;
        for (int64_t n = 0, at = i * x->dims[2]; n < x->dims[2]; n++, at++) {
            if (x->type == XGRAPH_FLOAT32)
                ((float *)run->out[0])[at] = (float)(real += ((const float *)line)[n * x->strides[2]]);
            else
                element_set_int(x->type, run->out[0], at,
                                (int64_t)(integer += element_as_int(x->type, line, n * x->strides[2])));
        }
    }
}

xgraph_status run_cumulative_sum(const struct run *run)
{
    const int64_t *dims = run->step->in[0].dims;
    run_ranges(run, dims[0] * dims[1], dims[2], sum_up_range, NULL);
    return XGRAPH_OK;
}

/* The best elements so far, by their indices, with the worst of them on top. */
struct ranking {
    const struct step *step;
    const char *line;
    int64_t *heap;
};

static int64_t merit(const struct ranking *ranking, int64_t index)
{
    const struct view *x = ranking->step->in;
    int32_t bits = 0;
    if (x->type == XGRAPH_FLOAT32)
        memcpy(&bits, (const float *)ranking->line + index * x->strides[2], sizeof bits);
    int64_t order = x->type == XGRAPH_FLOAT32 ? order_of_float(bits)
                                              : element_as_int(x->type, ranking->line, index * x->strides[2]);
    return ranking->step->smallest ? ~order : order;
}

static bool is_worse(const struct ranking *ranking, int64_t a, int64_t b)
{
    int64_t first = merit(ranking, a), second = merit(ranking, b);
    return first != second ? first < second : a > b;
}

static void sink(const struct ranking *ranking, int64_t index, int64_t place, int64_t size)
{
    int64_t *heap = ranking->heap;
    for (int64_t child; (child = 2 * place + 1) < size; place = child) {
        child += child + 1 < size && is_worse(ranking, heap[child + 1], heap[child]);
        if (is_worse(ranking, index, heap[child]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = index;
}

static void rank_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    (void)job;
    const struct view *x = run->step->in;
    int64_t count = run->step->out[0].dims[2], size = (int64_t)type_size(x->type);
    for (int64_t i = first; i < end; i++) {
        struct ranking ranking = {run->step, line_of(run, i), (int64_t *)run->out[1] + i * count};
        for (int64_t n = count - 1; n >= 0; n--)
            sink(&ranking, n, n, count);
        for (int64_t n = count, least = merit(&ranking, *ranking.heap); n < x->dims[2]; n++) {
            if (merit(&ranking, n) > least) {
                sink(&ranking, n, 0, count);
                least = merit(&ranking, *ranking.heap);
            }
        }
        for (int64_t n = count - 1; n >= 0; n--) {
            int64_t worst = *ranking.heap;
            sink(&ranking, ranking.heap[n], 0, n);
            ranking.heap[n] = worst;
            memcpy((char *)run->out[0] + (i * count + n) * size, ranking.line + worst * x->strides[2] * size, size);
        }
    }
}

xgraph_status run_top_k(const struct run *run)
{
    const int64_t *dims = run->step->in[0].dims;
    run_ranges(run, dims[0] * dims[1], dims[2], rank_range, NULL);
    return XGRAPH_OK;
}
