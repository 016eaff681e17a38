/* Every instruction set's kernels against the same double-precision reference, and so against each other. */
#include "kernels/cpu/kernels.h"
#include "runtime/command/seeded.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST = 200, TAPS = 2, DEPTH = 11, STRIDE = 70, UNTOUCHED = 777 };

static const struct cpu_kernels *usable_sets[8];
static uint64_t seed;

/* Exactly as large as asked, so that AddressSanitizer sees a kernel that strays. */
static float *random_floats(size_t count, float spread)
{
    float *values = malloc(count * sizeof *values);
    ck_assert_ptr_nonnull(values);
    for (size_t i = 0; i < count; i++)
        values[i] = spread * seeded_float(&seed);
    return values;
}

static void expect_near(float actual, double expected, double tolerance)
{
    bool same = actual == expected || (isnan(actual) && isnan(expected));
    if (!same && !(fabs(actual - expected) <= tolerance * fmax(1, fabs(expected))))
        ck_abort_msg("%.9g is not %.9g", actual, expected);
}

/* The functions that the kernels approximate themselves. */
static const enum function curves[] = {FUNCTION_ELU,       FUNCTION_ERF,      FUNCTION_EXP,  FUNCTION_GELU,
                                       FUNCTION_GELU_TANH, FUNCTION_MISH,     FUNCTION_RELU, FUNCTION_SIGMOID,
                                       FUNCTION_SILU,      FUNCTION_SOFTPLUS, FUNCTION_SQRT, FUNCTION_TANH};

static double reference_curve(enum function function, double x)
{
    double softplus = x > 40 ? x : log1p(exp(x));
    switch (function) {
    case FUNCTION_ELU:
        return x < 0 ? expm1(x) : x;
    case FUNCTION_ERF:
        return erf(x);
    case FUNCTION_EXP:
        return exp(x);
    case FUNCTION_GELU:
        return x / 2 * (1 + erf(x * M_SQRT1_2));
    case FUNCTION_GELU_TANH:
        return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    case FUNCTION_MISH:
        return x * tanh(softplus);
    case FUNCTION_RELU:
        return x < 0 ? 0 : x;
    case FUNCTION_SIGMOID:
        return 1 / (1 + exp(-x));
    case FUNCTION_SILU:
        return x / (1 + exp(-x));
    case FUNCTION_SOFTPLUS:
        return softplus;
    case FUNCTION_SQRT:
        return sqrt(x);
    default:
        return tanh(x);
    }
}

static double reference_tile(const struct tile *tile, const float *matrix, int row, int column)
{
    double sum = 0;
    for (int k = 0; k < TAPS * DEPTH; k++)
        sum += (double)tile->a[k / DEPTH * TILE_ROWS + row][k % DEPTH] * matrix[column * TAPS * DEPTH + k];
    sum = sum * tile->scale + (tile->bias ? tile->bias[column] : 0) +
          (tile->residual ? tile->residual[row * STRIDE + column] : 0);
    return fmin(fmax(sum, tile->bounds.lowest), tile->bounds.highest);
}

static void check_tile(const struct cpu_kernels *kernels, int rows, int columns, int variant)
{
    float *a = random_floats(TAPS * TILE_ROWS * DEPTH, 1), *matrix = random_floats(TAPS * DEPTH * columns, 1);
    float *panel = random_floats(TAPS * DEPTH * panel_width(kernels, columns), 1), *bias = random_floats(columns, 1);
    float *residual = random_floats((rows - 1) * STRIDE + columns, 1), out[TILE_ROWS * STRIDE];
    const float *pieces[TAPS * TILE_ROWS];
    for (int i = 0; i < TAPS * TILE_ROWS; i++)
        pieces[i] = a + i * DEPTH;
    for (int i = 0; i < TILE_ROWS * STRIDE; i++)
        out[i] = UNTOUCHED;
    pack_panel(matrix, 1, TAPS * DEPTH, TAPS * DEPTH, columns, panel_width(kernels, columns), panel);
    struct tile tile = {pieces,
                        panel,
                        TAPS,
                        DEPTH,
                        rows,
                        columns,
                        .scale = 0.75F,
                        .bounds = variant & 4 ? (struct bounds){0, 1} : NO_BOUNDS,
                        .bias = variant & 1 ? bias : NULL,
                        .residual = variant & 2 ? residual : NULL,
                        .out = out,
                        .stride = STRIDE};
    kernels->multiply(&tile);
    for (int i = 0; i < TILE_ROWS * STRIDE; i++) {
        bool inside = i / STRIDE < rows && i % STRIDE < columns;
        expect_near(out[i], inside ? reference_tile(&tile, matrix, i / STRIDE, i % STRIDE) : UNTOUCHED, 4e-6);
    }
    free(a), free(matrix), free(panel), free(bias), free(residual);
}

START_TEST(a_tile_of_every_shape_and_ending_is_right_and_writes_nothing_else)
{
    for (int rows = 1; rows <= TILE_ROWS; rows++)
        for (int columns = 1; columns <= usable_sets[_i]->panel_columns; columns++)
            for (int variant = 0; variant < 8; variant++)
                check_tile(usable_sets[_i], rows, columns, variant);
}

START_TEST(functions_are_accurate_everywhere_and_keep_nan)
{
    enum { COUNT = 20003 };
    float *x = random_floats(COUNT, 12), *out = random_floats(COUNT, 0);
    memcpy(x, (float[]){0, -0.0F, 1e-30F, 1e10F, -1e10F, NAN, INFINITY}, 7 * sizeof *x);
    struct map_input one = {&(float){1}, 0, true};
    for (size_t curve = 0; curve < sizeof curves / sizeof *curves; curve++) {
        usable_sets[_i]->map(curves[curve], &(struct mapping){{{x, 0, false}, one, one}, out, 0, 1, COUNT});
        for (int i = 0; i < COUNT; i++)
            expect_near(out[i], reference_curve(curves[curve], x[i]), 2e-6);
    }
    free(x), free(out);
}

START_TEST(binary_functions_are_exact_with_either_operand_repeated)
{
    enum { COUNT = 37 };
    float *a = random_floats(COUNT, 9), *b = random_floats(COUNT, 9), *out = random_floats(COUNT, 0);
    a[3] = b[5] = NAN;
    const enum function functions[] = {FUNCTION_ADD, FUNCTION_SUB, FUNCTION_MUL,
                                       FUNCTION_DIV, FUNCTION_MAX, FUNCTION_MIN};
    for (int variant = 0; variant < 4 * (int)(sizeof functions / sizeof *functions); variant++) {
        int a_step = variant & 1, b_step = variant >> 1 & 1;
        struct map_input first = {a, 0, !a_step}, second = {b, 0, !b_step};
        usable_sets[_i]->map(functions[variant / 4], &(struct mapping){{first, second, second}, out, 0, 1, COUNT});
        for (int i = 0; i < COUNT; i++) {
            float x = a[i * a_step], y = b[i * b_step];
            float results[] = {
                x + y, x - y, x * y, x / y, isnan(x + y) ? NAN : fmaxf(x, y), isnan(x + y) ? NAN : fminf(x, y)};
            expect_near(out[i], results[variant / 4], 0);
        }
    }
    free(a), free(b), free(out);
}

START_TEST(softmax_is_right_at_every_length_and_reports_a_masked_row)
{
    for (int count = 1; count <= LONGEST; count++) {
        float *x = random_floats(count, 20), *out = random_floats(count, 0);
        double sum = 0;
        for (int i = 0; i < count; i++) {
            x[i] = i % 7 == 3 ? -INFINITY : x[i] - 500;
            sum += exp(x[i] + 500.0);
        }
        ck_assert(usable_sets[_i]->softmax(x, out, count));
        for (int i = 0; i < count; i++) {
            expect_near(out[i], exp(x[i] + 500.0) / sum, 1e-6);
            x[i] = -INFINITY;
        }
        ck_assert(!usable_sets[_i]->softmax(x, out, count));
        free(x), free(out);
    }
}

START_TEST(layer_norm_is_right_at_every_length_around_a_large_mean)
{
    for (int count = 1; count <= LONGEST; count++) {
        float *x = random_floats(count, 1), *scale = random_floats(count, 1), *shift = random_floats(count, 1);
        float *out = random_floats(count, 0);
        double mean = 0, variance = 0;
        for (int i = 0; i < count; i++)
            mean += (double)(x[i] += 100) / count;
        for (int i = 0; i < count; i++)
            variance += (x[i] - mean) * (x[i] - mean) / count;
        usable_sets[_i]->normalize(&(struct normalization){scale, count % 2 ? shift : NULL, 0.01F, true}, x, out,
                                   count);
        for (int i = 0; i < count; i++)
            expect_near(out[i], (x[i] - mean) / sqrt(variance + 0.01) * scale[i] + (count % 2 ? shift[i] : 0), 1e-4);
        free(x), free(scale), free(shift), free(out);
    }
}

void add_tests(TCase *tests)
{
    int sets = 0;
    for (const struct cpu_kernels *const *set = cpu_kernel_sets; *set; set++) {
        if ((*set)->usable())
            usable_sets[sets++] = *set;
        printf("%s: %s\n", (*set)->name, (*set)->usable() ? "tested" : "not tested, since this processor lacks it");
    }
    fflush(stdout);
    tcase_add_loop_test(tests, a_tile_of_every_shape_and_ending_is_right_and_writes_nothing_else, 0, sets);
    tcase_add_loop_test(tests, functions_are_accurate_everywhere_and_keep_nan, 0, sets);
    tcase_add_loop_test(tests, binary_functions_are_exact_with_either_operand_repeated, 0, sets);
    tcase_add_loop_test(tests, softmax_is_right_at_every_length_and_reports_a_masked_row, 0, sets);
    tcase_add_loop_test(tests, layer_norm_is_right_at_every_length_around_a_large_mean, 0, sets);
}
