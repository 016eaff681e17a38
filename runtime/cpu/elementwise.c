/* Elementwise steps and copies: the views are merged into as few and as long rows as they allow. */
#include "runtime/cpu/steps.h"

#include <math.h>
#include <string.h>

enum { MAX_OPERANDS = 4 };

struct map {
    enum function function;
    int count;
    struct view views[MAX_OPERANDS]; /* the output, then the inputs */
    char *starts[MAX_OPERANDS];
    atomic_bool divided_by_zero;
};

struct row {
    char *start;
    int64_t step;
    xgraph_type type;
};

static int64_t int_at(const struct row *row, int64_t i)
{
    return element_as_int(row->type, row->start, i * row->step);
}

static double real_at(const struct row *row, int64_t i)
{
    return element_as_double(row->type, row->start, i * row->step);
}

static inline void copy_elements(struct row to, struct row from, int64_t count, int64_t size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to.start + i * to.step * size, from.start + i * from.step * size, size);
}

static void copy_row(struct row to, struct row from, int64_t count)
{
    size_t size = type_size(to.type);
    if (to.step == 1 && from.step == 1)
        memcpy(to.start, from.start, count * size);
    else if (size == sizeof(float))
        copy_elements(to, from, count, sizeof(float));
    else
        copy_elements(to, from, count, (int64_t)size);
}

static void select_row(const struct row *rows, int64_t count)
{
    int64_t size = (int64_t)type_size(rows[0].type);
    for (int64_t i = 0; i < count; i++) {
        const struct row *chosen = &rows[rows[1].start[i * rows[1].step] ? 2 : 3];
        memcpy(rows[0].start + i * size, chosen->start + i * chosen->step * size, size);
    }
}

static int64_t integer_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t power = 1, square = base;
    for (uint64_t bits = exponent; bits; bits >>= 1, square *= square)
        power *= bits & 1 ? square : 1;
    return (int64_t)power;
}

static int64_t integer_quotient(struct map *map, int64_t a, int64_t b)
{
    if (!b)
        map->divided_by_zero = true;
    if (b == 0 || b == -1) /* the smallest integer over -1 would trap */
        return map->function == FUNCTION_DIV ? (int64_t)(0 - (uint64_t)a) : 0;
    if (map->function == FUNCTION_DIV)
        return a / b;
    int64_t rest = a % b;
    return map->function == FUNCTION_MOD && rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t integer_result(struct map *map, int64_t a, int64_t b)
{
    switch (map->function) {
    case FUNCTION_ADD:
        return (int64_t)((uint64_t)a + b);
    case FUNCTION_SUB:
        return (int64_t)((uint64_t)a - b);
    case FUNCTION_MUL:
        return (int64_t)((uint64_t)a * b);
    case FUNCTION_DIV:
    case FUNCTION_MOD:
    case FUNCTION_FMOD:
        return integer_quotient(map, a, b);
    case FUNCTION_MAX:
        return MAX(a, b);
    case FUNCTION_POW:
        return integer_power(a, b);
    case FUNCTION_AND:
        return a && b;
    case FUNCTION_EQUAL:
        return a == b;
    case FUNCTION_GREATER_OR_EQUAL:
        return a >= b;
    default:
        return a;
    }
}

static double real_result(enum function function, double a, double b)
{
    switch (function) {
    case FUNCTION_SQRT:
        return sqrt(a);
    case FUNCTION_IS_NAN:
        return isnan(a) != 0;
    case FUNCTION_POW:
        return b == 2 ? a * a : b == 3 ? a * a * a : pow(a, b);
    case FUNCTION_FMOD:
        return fmod(a, b);
    case FUNCTION_EQUAL:
        return a == b;
    case FUNCTION_GREATER_OR_EQUAL:
        return a >= b;
    default:
        return a;
    }
}

static void scalar_row(struct map *map, const struct row *rows, int64_t count)
{
    const struct row *a = &rows[1], *b = &rows[map->count - 1];
    bool real = a->type == XGRAPH_FLOAT32 || b->type == XGRAPH_FLOAT32;
    for (int64_t i = 0; i < count; i++) {
        if (real)
            element_set_double(rows->type, rows->start, i, real_result(map->function, real_at(a, i), real_at(b, i)));
        else
            element_set_int(rows->type, rows->start, i, integer_result(map, int_at(a, i), int_at(b, i)));
    }
}

/* The enum unary or enum binary for a float32 function, or -1. */
static int vector_kernel(enum function function)
{
    static const int plus_one[FUNCTIONS] = {
        [FUNCTION_RELU] = UNARY_RELU + 1, [FUNCTION_GELU] = UNARY_GELU + 1, [FUNCTION_GELU_TANH] = UNARY_GELU_TANH + 1,
        [FUNCTION_ERF] = UNARY_ERF + 1,   [FUNCTION_TANH] = UNARY_TANH + 1, [FUNCTION_ADD] = BINARY_ADD + 1,
        [FUNCTION_SUB] = BINARY_SUB + 1,  [FUNCTION_MUL] = BINARY_MUL + 1,  [FUNCTION_DIV] = BINARY_DIV + 1,
        [FUNCTION_MAX] = BINARY_MAX + 1,
    };
    return plus_one[function] - 1;
}

/* Strided inputs are gathered first, a piece at a time. */
static void vector_row(const struct cpu_kernels *kernels, const struct map *map, const struct row *rows, int64_t count)
{
    enum { PIECE = 512 };
    float gathered[2][PIECE];
    int kernel = vector_kernel(map->function);
    for (int64_t done = 0; done < count; done += PIECE) {
        int64_t length = MIN(PIECE, count - done), steps[2] = {0};
        float *in[2] = {0}, *out = (float *)rows[0].start + done;
        for (int i = 0; i < map->count - 1 && i < 2; i++) {
            steps[i] = rows[i + 1].step;
            in[i] = (float *)rows[i + 1].start + done * steps[i];
            if (steps[i] == 1 || (steps[i] == 0 && map->count == 3))
                continue;
            copy_elements((struct row){.start = (char *)gathered[i], .step = 1},
                          (struct row){.start = (char *)in[i], .step = steps[i]}, length, sizeof(float));
            in[i] = gathered[i];
            steps[i] = 1;
        }
        if (map->count == 2)
            kernels->unary(kernel, in[0], out, length);
        else
            kernels->binary(kernel, in[0], steps[0], in[1], steps[1], out, length);
    }
}

static void map_range(const struct run *run, void *job, int64_t first, int64_t end)
{
    struct map *map = job;
    int last = map->views[0].rank - 1;
    int64_t width = map->views[0].dims[last];
    struct row rows[MAX_OPERANDS];
    for (int64_t count; first < end; first += count) {
        count = MIN(width - first % width, end - first);
        int64_t row = first / width, column = first % width;
        for (int i = 0; i < MAX_OPERANDS; i++) {
            const struct view *view = &map->views[i];
            int64_t position = i < map->count ? view_position(view, last, row) + column * view->strides[last] : 0;
            rows[i] = (struct row){map->starts[MIN(i, map->count - 1)] + position * (int64_t)type_size(view->type),
                                   view->strides[last], view->type};
        }
        if (map->function == FUNCTION_COPY)
            copy_row(rows[0], rows[1], count);
        else if (map->function == FUNCTION_WHERE)
            select_row(rows, count);
        else if (rows[0].type == XGRAPH_FLOAT32 && vector_kernel(map->function) >= 0)
            vector_row(run->kernels, map, rows, count);
        else
            scalar_row(map, rows, count);
    }
}

static void run_map(const struct run *run, struct map *map)
{
    views_coalesce(map->views, map->count);
    run_ranges(run, view_count(map->views), 1, map_range, map);
}

void copy_view(const struct run *run, const struct view *from, const void *source, const struct view *to,
               void *destination)
{
    run_map(run,
            &(struct map){
                .function = FUNCTION_COPY, .count = 2, .views = {*to, *from}, .starts = {destination, (char *)source}});
}

xgraph_status run_elementwise(const struct run *run)
{
    const struct step *step = run->step;
    struct map map = {.function = step->function, .count = 1, .views = {step->out[0]}, .starts = {run->out[0]}};
    for (; map.count < MAX_OPERANDS && step->in[map.count - 1].buffer; map.count++) {
        map.views[map.count] = step->in[map.count - 1];
        map.starts[map.count] = (char *)run->in[map.count - 1];
    }
    run_map(run, &map);
    REQUIRE_ARGUMENT(!map.divided_by_zero, "an integer is divided by zero");
    return XGRAPH_OK;
}
