/* Finds GELU and layer normalization where an exporter has spelled them out in simple operators. */
#include "runtime/plan/passes.h"

#include <math.h>

static bool is_near(float value, double expected)
{
    return fabs(value - expected) <= 1e-6 * fabs(expected);
}

static bool is_scalar(struct plan *plan, const struct view *view, double expected)
{
    float value;
    return scalar_value(plan, view, &value) && is_near(value, expected);
}

/* If the step multiplies by `expected`: what it multiplies. */
static const struct view *scaled_by(struct plan *plan, const struct step *step, double expected)
{
    float factor;
    const struct view *operand = scaled_operand(plan, step, &factor);
    return operand && is_near(factor, expected) ? operand : NULL;
}

static const struct view *halved(struct plan *plan, const struct view *view)
{
    return scaled_by(plan, source_of(plan, view, STEP_ELEMENTWISE, 1), 0.5);
}

/* Whether `gate` is 1 + erf(x / sqrt 2). */
static bool is_gate_of(struct plan *plan, const struct view *gate, const struct view *x)
{
    const struct step *add = gate && x ? function_source(plan, gate, FUNCTION_ADD, 1) : NULL;
    for (int side = 0; add && side < 2; side++) {
        const struct step *erf = function_source(plan, &add->in[side], FUNCTION_ERF, 1);
        if (!erf || !is_scalar(plan, &add->in[!side], 1))
            continue;
        const struct view *argument = scaled_by(plan, source_of(plan, &erf->in[0], STEP_ELEMENTWISE, 1), M_SQRT1_2);
        return argument && view_same_elements(argument, x);
    }
    return false;
}

/* The half may be taken of the product, of x or of the gate. */
static const struct view *gelu_argument(struct plan *plan, const struct step *last)
{
    const struct view *whole = scaled_by(plan, last, 0.5);
    const struct step *product = whole ? function_source(plan, whole, FUNCTION_MUL, 1) : last;
    for (int side = 0; side < 2 && is_function(product, FUNCTION_MUL); side++) {
        const struct view *x = &product->in[side], *gate = &product->in[!side];
        if (is_gate_of(plan, whole ? gate : halved(plan, gate), x))
            return x;
        if (!whole && is_gate_of(plan, gate, halved(plan, x)))
            return halved(plan, x);
    }
    return NULL;
}

bool fuse_gelu(struct plan *plan, const struct step *last, struct step *fused)
{
    const struct view *x = gelu_argument(plan, last);
    if (!x)
        return false;
    *fused = (struct step){.kind = STEP_ELEMENTWISE, .node = last->node, .function = FUNCTION_GELU, .in = {*x}};
    return view_reshape(&last->out[0], x->rank, x->dims, &fused->out[0]);
}

/* Whether the view repeats each element of its buffer `columns` times. */
static bool spreads_over_rows(const struct plan *plan, const struct view *view, int64_t columns)
{
    int64_t rows = (int64_t)(plan->buffers[view->buffer].bytes / sizeof(float));
    struct view spread = {.buffer = view->buffer, .rank = 2, .dims = {rows, columns}, .strides = {1, 0}};
    return view_same_elements(view, &spread);
}

/* If `centered` is x minus the means of its dense rows of `columns` elements: x. */
static const struct view *uncentered(struct plan *plan, const struct view *centered, int64_t columns, int readers)
{
    const struct step *sub = function_source(plan, centered, FUNCTION_SUB, readers);
    const struct step *mean = sub ? producer_of(plan, &sub->in[1], STEP_MEAN, 1) : NULL;
    bool matches = mean && mean->in[0].dims[2] == columns && spreads_over_rows(plan, &sub->in[1], columns) &&
                   view_is_dense(&sub->in[0]) && view_same_elements(&mean->in[0], &sub->in[0]);
    return matches ? &sub->in[0] : NULL;
}

/* The step that takes the mean in sqrt(mean + epsilon). */
static const struct step *variance_under(struct plan *plan, const struct view *deviation, float *epsilon)
{
    const struct step *root = producer_of(plan, deviation, STEP_ELEMENTWISE, 1);
    const struct step *add =
        is_function(root, FUNCTION_SQRT) ? function_source(plan, &root->in[0], FUNCTION_ADD, 1) : NULL;
    for (int side = 0; add && side < 2; side++)
        if (scalar_value(plan, &add->in[side], epsilon))
            return source_of(plan, &add->in[!side], STEP_MEAN, 1);
    return NULL;
}

/* Matches (x - mean) / sqrt(variance + epsilon), and fills in the input and epsilon. */
static bool match_normalized(struct plan *plan, const struct view *normalized, struct step *fused)
{
    const struct step *div = function_source(plan, normalized, FUNCTION_DIV, 1);
    const struct step *variance = div ? variance_under(plan, &div->in[1], &fused->epsilon) : NULL;
    const struct step *square = variance ? source_of(plan, &variance->in[0], STEP_ELEMENTWISE, 1) : NULL;
    bool by_power = is_function(square, FUNCTION_POW) && is_scalar(plan, &square->in[1], 2);
    bool by_product = is_function(square, FUNCTION_MUL) && view_same_elements(&square->in[0], &square->in[1]);
    if (!square || !(by_power || by_product) || !view_same_elements(&square->in[0], &div->in[0]))
        return false;
    int64_t columns = variance->in[0].dims[2];
    const struct view *x = uncentered(plan, &div->in[0], columns, by_power ? 2 : 3);
    return x && spreads_over_rows(plan, &div->in[1], columns) &&
           view_reshape(x, 2, (int64_t[]){view_count(x) / columns, columns}, &fused->in[0]);
}

static bool match_scaled(struct plan *plan, const struct step *mul, struct step *fused)
{
    for (int side = 0; side < 2; side++) {
        *fused = (struct step){.kind = STEP_LAYER_NORM, .node = mul->node};
        if (match_normalized(plan, &mul->in[side], fused) &&
            as_repeated_row(&mul->in[!side], fused->in[0].dims[1], &fused->in[1]))
            return true;
    }
    return false;
}

static bool match_shifted(struct plan *plan, const struct step *add, struct step *fused)
{
    for (int side = 0; side < 2; side++) {
        const struct step *norm = source_of(plan, &add->in[side], STEP_LAYER_NORM, 1);
        if (!norm || norm->in[OPERAND_BIAS].buffer)
            continue;
        *fused = *norm;
        if (as_repeated_row(&add->in[!side], norm->in[0].dims[1], &fused->in[OPERAND_BIAS]))
            return true;
    }
    return false;
}

bool fuse_layer_norm(struct plan *plan, const struct step *last, struct step *fused)
{
    bool found = (is_function(last, FUNCTION_MUL) && match_scaled(plan, last, fused)) ||
                 (is_function(last, FUNCTION_ADD) && match_shifted(plan, last, fused));
    return found && view_reshape(&last->out[0], 2, fused->in[0].dims, &fused->out[0]);
}
