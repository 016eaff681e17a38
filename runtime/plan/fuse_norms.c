/* Finds RMS and layer normalization where an exporter has spelled them out, and gives norms their scale and shift. */
#include "runtime/plan/passes.h"

/* Whether the view repeats each element of its buffer `columns` times. */
static bool spreads_over_rows(const struct plan *plan, const struct view *view, int64_t columns)
{
    int64_t rows = (int64_t)(plan->buffers[view->buffer].bytes / sizeof(float));
    struct view spread = {.buffer = view->buffer, .rank = 2, .dims = {rows, columns}, .strides = {1, 0}};
    return view_same_elements(view, &spread);
}

/* If the step divides one by something: that. */
static const struct view *inverted_operand(struct plan *plan, const struct step *step)
{
    if (is_function(step, FUNCTION_DIV) && is_scalar(plan, &step->in[0], 1))
        return &step->in[1];
    return is_function(step, FUNCTION_RECIPROCAL) ? step->in : NULL;
}

/* If `factor` is the square root of something, or with `inverted` the reciprocal of that: the something. */
static const struct view *under_root(struct plan *plan, const struct view *factor, bool inverted)
{
    const struct step *step = producer_of(plan, factor, STEP_ELEMENTWISE, 1);
    if (inverted && is_function(step, FUNCTION_POW))
        return is_scalar(plan, &step->in[1], -0.5) ? step->in : NULL;
    if (inverted) {
        const struct view *root = inverted_operand(plan, step);
        step = root ? source_of(plan, root, STEP_ELEMENTWISE, 1) : NULL;
    }
    return is_function(step, FUNCTION_SQRT) ? step->in : NULL;
}

/* The step that takes the mean in mean + epsilon. */
static const struct step *mean_in_sum(struct plan *plan, const struct view *sum, float *epsilon)
{
    const struct step *add = sum ? function_source(plan, sum, FUNCTION_ADD, 1) : NULL;
    for (int side = 0; add && side < 2; side++) {
        const struct step *mean = source_of(plan, &add->in[!side], STEP_REDUCE, 1);
        if (mean && mean->averages && scalar_value(plan, &add->in[side], epsilon))
            return mean;
    }
    return NULL;
}

/* x / sqrt(mean(x^2) + epsilon) */
bool fuse_rms_norm(struct plan *plan, const struct step *last, struct step *fused)
{
    int sides = is_function(last, FUNCTION_MUL) ? 2 : is_function(last, FUNCTION_DIV);
    for (int side = 0; side < sides; side++) {
        const struct view *x = &last->in[side], *factor = &last->in[!side];
        *fused = (struct step){.kind = STEP_LAYER_NORM, .node = last->node};
        const struct step *mean = mean_in_sum(plan, under_root(plan, factor, sides == 2), &fused->epsilon);
        const struct view *base = mean ? squared_operand(source_of(plan, mean->in, STEP_ELEMENTWISE, 1)) : NULL;
        if (!base || !view_is_dense(x) || !view_same_elements(base, x))
            continue;
        int64_t columns = mean->in[0].dims[2], rows[] = {view_count(x) / columns, columns};
        return spreads_over_rows(plan, factor, columns) && view_reshape(x, 2, rows, fused->in) &&
               view_reshape(last->out, 2, rows, fused->out);
    }
    return false;
}

/* The RMS norm of x - mean(x) is the layer norm of x. */
bool fuse_centering(struct plan *plan, const struct step *last, struct step *fused)
{
    const struct step *sub =
        last->kind == STEP_LAYER_NORM && !last->centers ? function_source(plan, last->in, FUNCTION_SUB, 1) : NULL;
    const struct step *mean = sub ? producer_of(plan, &sub->in[1], STEP_REDUCE, 1) : NULL;
    int64_t columns = last->in[0].dims[1];
    if (!mean || !mean->averages || mean->in[0].dims[2] != columns || !spreads_over_rows(plan, &sub->in[1], columns) ||
        !view_is_dense(sub->in) || !view_same_elements(mean->in, sub->in))
        return false;
    *fused = *last;
    fused->centers = true;
    return view_reshape(sub->in, 2, last->in[0].dims, fused->in);
}

bool fuse_norm_factors(struct plan *plan, const struct step *last, struct step *fused)
{
    int operand = is_function(last, FUNCTION_MUL) ? OPERAND_SCALE : is_function(last, FUNCTION_ADD) ? OPERAND_BIAS : 0;
    for (int side = 0; operand && side < 2; side++) {
        const struct step *norm = source_of(plan, &last->in[side], STEP_LAYER_NORM, 1);
        norm = norm ? norm : source_of(plan, &last->in[side], STEP_GROUP_NORM, 1);
        if (!norm || norm->in[operand].buffer || norm->in[OPERAND_BIAS].buffer)
            continue;
        *fused = in_place_of(last, norm);
        if (as_repeated_row(&last->in[!side], norm->in[0].dims[norm->in[0].rank - 1], &fused->in[operand]))
            return true;
    }
    return false;
}
