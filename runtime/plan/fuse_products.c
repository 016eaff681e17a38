/* Folds scales, biases, residuals and activations into matrix products and convolutions, and finds attention. */
#include "runtime/plan/passes.h"

#include <math.h>

static bool is_bare_product(const struct step *step)
{
    return step && !step->in[OPERAND_BIAS].buffer && !step->in[OPERAND_RESIDUAL].buffer && !step->function;
}

/* `earlier`, writing the buffer of `last`, which has the same order in memory. */
static struct step in_place_of(const struct step *last, const struct step *earlier)
{
    struct step step = *earlier;
    step.out[0].buffer = last->out[0].buffer;
    return step;
}

bool fuse_input_scale(struct plan *plan, const struct step *last, struct step *fused)
{
    for (int side = 0; side < 2 && last->kind == STEP_MATMUL; side++) {
        float factor;
        const struct view *x = scaled_operand(plan, producer_of(plan, &last->in[side], STEP_ELEMENTWISE, 1), &factor);
        if (!x)
            continue;
        *fused = *last;
        fused->scale *= factor;
        if (view_compose(&last->in[side], x, &fused->in[side]) && view_has_dense_rows(&fused->in[0]) &&
            isnormal(fused->scale))
            return true;
    }
    return false;
}

bool fuse_output_scale(struct plan *plan, const struct step *last, struct step *fused)
{
    float factor;
    const struct view *x = scaled_operand(plan, last, &factor);
    const struct step *product = x ? source_of(plan, x, STEP_MATMUL, 1) : NULL;
    if (!is_bare_product(product))
        return false;
    *fused = in_place_of(last, product);
    fused->scale *= factor;
    return isnormal(fused->scale);
}

/* A product that may still take more before its activation. */
static const struct step *open_product(const struct plan *plan, const struct view *view)
{
    const struct step *step = source_of(plan, view, STEP_MATMUL, 1);
    if (!step)
        step = source_of(plan, view, STEP_CONV, 1);
    return step && !step->function ? step : NULL;
}

bool fuse_addend(struct plan *plan, const struct step *last, struct step *fused)
{
    for (int side = 0; side < 2 && is_function(last, FUNCTION_ADD); side++) {
        const struct step *product = open_product(plan, &last->in[side]);
        if (!product)
            continue;
        const struct view *addend = &last->in[!side];
        *fused = in_place_of(last, product);
        int64_t columns = product->out[0].dims[product->kind == STEP_CONV ? 1 : 3];
        if (!product->in[OPERAND_BIAS].buffer && as_repeated_row(addend, columns, &fused->in[OPERAND_BIAS]))
            return true;
        if (!product->in[OPERAND_RESIDUAL].buffer && view_is_dense(addend)) {
            fused->in[OPERAND_RESIDUAL] = product->out[0];
            fused->in[OPERAND_RESIDUAL].buffer = addend->buffer;
            fused->in[OPERAND_RESIDUAL].offset = addend->offset;
            return true;
        }
    }
    return false;
}

bool fuse_activation(struct plan *plan, const struct step *last, struct step *fused)
{
    bool fits = is_function(last, FUNCTION_RELU) || is_function(last, FUNCTION_GELU);
    const struct step *product = fits ? open_product(plan, &last->in[0]) : NULL;
    if (!product)
        return false;
    *fused = in_place_of(last, product);
    fused->function = last->function;
    return true;
}

/* The softmax in Where(IsNaN(softmax), 0, softmax). */
static const struct step *guarded_softmax(struct plan *plan, const struct view *weights)
{
    const struct step *where = function_source(plan, weights, FUNCTION_WHERE, 1);
    const struct step *test = where ? function_source(plan, &where->in[0], FUNCTION_IS_NAN, 1) : NULL;
    float replacement;
    if (!test || !scalar_value(plan, &where->in[1], &replacement) || replacement != 0 ||
        !view_same_elements(&test->in[0], &where->in[2]))
        return NULL;
    return source_of(plan, &where->in[2], STEP_SOFTMAX, 2);
}

/* The product in `scores` = product + [mask]. */
static const struct step *masked_product(const struct plan *plan, const struct view *scores, struct view *mask)
{
    const struct step *add = function_source(plan, scores, FUNCTION_ADD, 1);
    for (int side = 0; add && side < 2; side++) {
        const struct step *product = source_of(plan, &add->in[side], STEP_MATMUL, 1);
        if (product && view_reshape(&add->in[!side], 4, product->out[0].dims, mask) && view_has_dense_rows(mask))
            return product;
    }
    return source_of(plan, scores, STEP_MATMUL, 1);
}

bool fuse_attention(struct plan *plan, const struct step *last, struct step *fused)
{
    if (last->kind != STEP_MATMUL || !is_bare_product(last) || last->scale != 1)
        return false;
    const struct view *weights = &last->in[0];
    const struct step *guarded = guarded_softmax(plan, weights);
    const struct step *softmax = guarded ? guarded : source_of(plan, weights, STEP_SOFTMAX, 1);
    struct view mask = {0};
    const struct step *scores = softmax ? masked_product(plan, &softmax->in[0], &mask) : NULL;
    if (!is_bare_product(scores) || softmax->in[0].dims[1] != weights->dims[3])
        return false;
    for (int i = 0; i < 4; i++)
        if (scores->out[0].dims[i] != weights->dims[i])
            return false;
    *fused = (struct step){
        .kind = STEP_ATTENTION,
        .node = softmax->node,
        .in = {scores->in[0], scores->in[1], last->in[1], mask},
        .out = {last->out[0]},
        .scale = scores->scale,
        .nan_to_zero = guarded != NULL,
    };
    return true;
}

/* Heads are merged by a transposing copy: attention can write them there itself. */
bool fuse_attention_output(struct plan *plan, const struct step *last, struct step *fused)
{
    static const int orders[][4] = {{0, 2, 1, 3}, {2, 0, 1, 3}};
    const struct step *attention =
        is_function(last, FUNCTION_COPY) ? producer_of(plan, &last->in[0], STEP_ATTENTION, 1) : NULL;
    for (size_t i = 0; attention && i < COUNT_OF(orders); i++) {
        struct view merged = view_permute(&attention->out[0], orders[i]);
        if (!view_same_elements(&merged, &last->in[0]))
            continue;
        struct view copy = view_dense(last->out[0].buffer, XGRAPH_FLOAT32, 4, merged.dims);
        *fused = *attention;
        fused->out[0] = view_unpermute(&copy, orders[i]);
        return true;
    }
    return false;
}
