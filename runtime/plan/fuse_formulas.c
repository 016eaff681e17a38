/* Finds activations and rotary embeddings where an exporter has spelled them out in simple operators. */
#include "runtime/plan/passes.h"

#include <math.h>

/* If the step multiplies by `expected`: what it multiplies. */
static const struct view *scaled_by(struct plan *plan, const struct step *step, double expected)
{
    float factor;
    const struct view *operand = scaled_operand(plan, step, &factor);
    return operand && is_near(factor, expected) ? operand : NULL;
}

static const struct view *scaled_source(struct plan *plan, const struct view *view, double expected)
{
    return view ? scaled_by(plan, source_of(plan, view, STEP_ELEMENTWISE, 1), expected) : NULL;
}

static bool is_same(const struct view *a, const struct view *b)
{
    return a && b && view_same_elements(a, b);
}

static bool is_cube_of(const struct plan *plan, const struct view *cube, const struct view *x)
{
    const struct step *mul = cube ? function_source(plan, cube, FUNCTION_MUL, 1) : NULL;
    for (int side = 0; mul && side < 2; side++)
        if (is_same(&mul->in[side], x) &&
            is_same(squared_operand(source_of(plan, &mul->in[!side], STEP_ELEMENTWISE, 1)), x))
            return true;
    return false;
}

/* Whether `argument` is sqrt(2 / pi) * (x + 0.044715 x^3). */
static bool is_tanh_argument_of(struct plan *plan, const struct view *argument, const struct view *x)
{
    const struct view *sum = scaled_source(plan, argument, M_2_SQRTPI * M_SQRT1_2);
    const struct step *add = sum ? function_source(plan, sum, FUNCTION_ADD, 1) : NULL;
    for (int side = 0; add && side < 2; side++)
        if (is_same(&add->in[side], x) && is_cube_of(plan, scaled_source(plan, &add->in[!side], 0.044715), x))
            return true;
    return false;
}

/* Which GELU, if `gate` is 1 + erf(x / sqrt 2) or its approximation by tanh. */
static enum function gelu_of_gate(struct plan *plan, const struct view *gate, const struct view *x)
{
    const struct step *add = gate && x ? function_source(plan, gate, FUNCTION_ADD, 1) : NULL;
    for (int side = 0; add && side < 2; side++) {
        const struct step *curve = source_of(plan, &add->in[side], STEP_ELEMENTWISE, 1);
        if (!curve || !is_scalar(plan, &add->in[!side], 1))
            continue;
        if (is_function(curve, FUNCTION_ERF) && is_same(scaled_source(plan, curve->in, M_SQRT1_2), x))
            return FUNCTION_GELU;
        if (is_function(curve, FUNCTION_TANH) && is_tanh_argument_of(plan, curve->in, x))
            return FUNCTION_GELU_TANH;
    }
    return FUNCTION_NONE;
}

static bool replace(const struct step *last, enum function function, const struct view *x, struct step *fused)
{
    if (!function)
        return false;
    *fused = (struct step){.kind = STEP_ELEMENTWISE, .node = last->node, .function = function, .in = {*x}};
    return view_reshape(&last->out[0], x->rank, x->dims, &fused->out[0]);
}

/* The half may be taken of the product, of x or of the gate. */
bool fuse_gelu(struct plan *plan, const struct step *last, struct step *fused)
{
    const struct view *whole = scaled_by(plan, last, 0.5);
    const struct step *product = whole ? function_source(plan, whole, FUNCTION_MUL, 1) : last;
    for (int side = 0; side < 2 && is_function(product, FUNCTION_MUL); side++) {
        const struct view *x = &product->in[side], *gate = &product->in[!side], *doubled = scaled_source(plan, x, 0.5);
        if (replace(last, gelu_of_gate(plan, whole ? gate : scaled_source(plan, gate, 0.5), x), x, fused) ||
            (!whole && replace(last, gelu_of_gate(plan, gate, doubled), doubled, fused)))
            return true;
    }
    return false;
}

/* Whether x * sigmoid(argument) is a Swish; if so, gives its second operand. */
static bool is_swish(struct plan *plan, const struct view *x, const struct view *argument, struct view *alpha)
{
    const struct step *mul = function_source(plan, argument, FUNCTION_MUL, 1);
    for (int side = 0; mul && side < 2; side++)
        if (is_same(&mul->in[side], x))
            return view_reshape(&mul->in[!side], x->rank, x->dims, alpha);
    return false;
}

/* x times a function of x. */
bool fuse_self_gating(struct plan *plan, const struct step *last, struct step *fused)
{
    for (int side = 0; side < 2 && is_function(last, FUNCTION_MUL); side++) {
        const struct view *x = &last->in[side];
        const struct step *gate = source_of(plan, &last->in[!side], STEP_ELEMENTWISE, 1);
        if (is_function(gate, FUNCTION_SIGMOID) && is_same(gate->in, x))
            return replace(last, FUNCTION_SILU, x, fused);
        if (is_function(gate, FUNCTION_SIGMOID) && replace(last, FUNCTION_SWISH, x, fused) &&
            is_swish(plan, x, gate->in, &fused->in[1]))
            return true;
        if (is_function(gate, FUNCTION_HARD_SIGMOID) && is_same(gate->in, x) && is_scalar(plan, &gate->in[1], 1. / 6) &&
            is_scalar(plan, &gate->in[2], 0.5))
            return replace(last, FUNCTION_HARD_SWISH, x, fused);
        const struct step *softplus =
            is_function(gate, FUNCTION_TANH) ? function_source(plan, gate->in, FUNCTION_SOFTPLUS, 1) : NULL;
        if (softplus && is_same(softplus->in, x))
            return replace(last, FUNCTION_MISH, x, fused);
    }
    return false;
}

/* Whether the view is the negated second half of each row of x, and then the first half. */
static bool is_rotation_of(const struct plan *plan, const struct view *view, const struct view *x)
{
    const struct step *concat = source_of(plan, view, STEP_CONCAT, 1);
    const struct step *negation = concat ? function_source(plan, concat->in, FUNCTION_NEG, 1) : NULL;
    int last = x->rank - 1;
    if (!negation || last < 0 || concat->axis != concat->out[0].rank - 1 ||
        x->dims[last] != 2 * concat->in[0].dims[concat->axis])
        return false;
    int64_t half = x->dims[last] / 2;
    struct view first = view_slice(x, last, 0, half, 1), second = view_slice(x, last, half, half, 1);
    return is_same(negation->in, &second) && is_same(&concat->in[1], &first);
}

bool fuse_rotary(struct plan *plan, const struct step *last, struct step *fused)
{
    for (int sides = 0; sides < 8 && is_function(last, FUNCTION_ADD); sides++) {
        int term = sides & 1, plain_side = sides >> 1 & 1, rotated_side = sides >> 2;
        const struct step *plain = function_source(plan, &last->in[term], FUNCTION_MUL, 1);
        const struct step *rotated = function_source(plan, &last->in[!term], FUNCTION_MUL, 1);
        if (!plain || !rotated || !is_rotation_of(plan, &rotated->in[rotated_side], &plain->in[plain_side]))
            continue;
        const struct view *x = &plain->in[plain_side];
        *fused = (struct step){.kind = STEP_ROTARY, .node = last->node, .in = {*x, plain->in[!plain_side]}};
        return x->type == XGRAPH_FLOAT32 &&
               view_reshape(&rotated->in[!rotated_side], x->rank, x->dims, &fused->in[2]) &&
               view_reshape(last->out, x->rank, x->dims, fused->out) && view_has_dense_rows(x) &&
               view_has_dense_rows(&fused->in[1]) && view_has_dense_rows(&fused->in[2]);
    }
    return false;
}

bool fuse_multiply_add(struct plan *plan, const struct step *last, struct step *fused)
{
    for (int side = 0; side < 2 && is_function(last, FUNCTION_ADD) && last->out[0].type == XGRAPH_FLOAT32; side++) {
        const struct step *mul = function_source(plan, &last->in[side], FUNCTION_MUL, 1);
        if (!mul)
            continue;
        *fused = in_place_of(last, mul);
        fused->function = FUNCTION_MULTIPLY_ADD;
        if (view_reshape(&last->in[!side], mul->out[0].rank, mul->out[0].dims, &fused->in[2]))
            return true;
    }
    return false;
}
