#include "runtime/plan/passes.h"

#include <math.h>

bool covers_buffer(const struct plan *plan, const struct view *view)
{
    return view_is_dense(view) && view_count(view) * type_size(view->type) == plan->buffers[view->buffer].bytes;
}

const struct step *producer_of(const struct plan *plan, const struct view *view, enum step_kind kind, int readers)
{
    const struct buffer *buffer = &plan->buffers[view->buffer];
    if (buffer->kind != BUFFER_SCRATCH || buffer->readers != readers)
        return NULL;
    return plan->steps[buffer->producer].kind == kind ? &plan->steps[buffer->producer] : NULL;
}

const struct step *source_of(const struct plan *plan, const struct view *view, enum step_kind kind, int readers)
{
    return covers_buffer(plan, view) ? producer_of(plan, view, kind, readers) : NULL;
}

bool is_function(const struct step *step, enum function function)
{
    return step && step->kind == STEP_ELEMENTWISE && step->function == function && !step->activation.function;
}

const struct step *function_source(const struct plan *plan, const struct view *view, enum function function,
                                   int readers)
{
    const struct step *step = source_of(plan, view, STEP_ELEMENTWISE, readers);
    return is_function(step, function) ? step : NULL;
}

bool scalar_value(struct plan *plan, const struct view *view, float *value)
{
    if (plan->buffers[view->buffer].kind != BUFFER_CONSTANT || view->type != XGRAPH_FLOAT32)
        return false;
    for (int i = 0; i < view->rank; i++)
        if (view->dims[i] > 1 && view->strides[i])
            return false;
    void *data;
    if (plan_load_constant(plan, view->buffer, &data))
        return false; /* the back end will read it again, and report the failure */
    *value = ((const float *)data)[view->offset];
    return true;
}

bool is_near(float value, double expected)
{
    return fabs(value - expected) <= 1e-6 * fabs(expected);
}

bool is_scalar(struct plan *plan, const struct view *view, double expected)
{
    float value;
    return scalar_value(plan, view, &value) && is_near(value, expected);
}

const struct view *squared_operand(const struct step *step)
{
    bool squares = is_function(step, FUNCTION_SQUARE) ||
                   (is_function(step, FUNCTION_MUL) && view_same_elements(&step->in[0], &step->in[1]));
    return squares ? step->in : NULL;
}

struct step in_place_of(const struct step *last, const struct step *earlier)
{
    struct step step = *earlier;
    step.out[0].buffer = last->out[0].buffer;
    return step;
}

bool is_bare_product(const struct step *step)
{
    return step && !step->in[OPERAND_BIAS].buffer && !step->in[OPERAND_RESIDUAL].buffer && !step->activation.function;
}

const struct view *scaled_operand(struct plan *plan, const struct step *step, float *factor)
{
    const struct view *operand = NULL;
    if (is_function(step, FUNCTION_DIV) && scalar_value(plan, &step->in[1], factor)) {
        *factor = 1 / *factor;
        operand = &step->in[0];
    }
    for (int side = 0; side < 2 && !operand; side++)
        if (is_function(step, FUNCTION_MUL) && scalar_value(plan, &step->in[side], factor))
            operand = &step->in[!side];
    return operand && isnormal(*factor) ? operand : NULL;
}

bool as_repeated_row(const struct view *view, int64_t columns, struct view *row)
{
    struct view rows;
    if (!view_reshape(view, 2, (int64_t[]){view_count(view) / columns, columns}, &rows) ||
        !view_has_dense_rows(&rows) || (rows.dims[0] > 1 && rows.strides[0]))
        return false;
    *row = view_dense(view->buffer, view->type, 1, &columns);
    row->offset = view->offset;
    return true;
}

static void count_reads(struct plan *plan, const struct step *step, int change)
{
    for (int i = 0; i < STEP_INPUTS; i++)
        if (step->in[i].buffer)
            plan->buffers[step->in[i].buffer].readers += change;
}

static void link_buffers(struct plan *plan)
{
    for (int i = 0; i < plan->buffer_count; i++) {
        plan->buffers[i].producer = plan->buffers[i].last_reader = -1;
        plan->buffers[i].readers = 0;
    }
    for (int i = 0; i < plan->step_count; i++) {
        const struct step *step = &plan->steps[i];
        count_reads(plan, step, 1);
        for (int operand = 0; operand < STEP_INPUTS; operand++)
            plan->buffers[step->in[operand].buffer].last_reader = i;
        for (int operand = 0; operand < STEP_OUTPUTS; operand++)
            plan->buffers[step->out[operand].buffer].producer = i;
    }
}

static bool is_needed(const struct plan *plan, const struct step *step)
{
    for (int i = 0; i < STEP_OUTPUTS; i++) {
        const struct buffer *buffer = &plan->buffers[step->out[i].buffer];
        if (buffer->readers || buffer->kind == BUFFER_OUTPUT)
            return true;
    }
    return false;
}

static void remove_unused_steps(struct plan *plan)
{
    link_buffers(plan);
    for (int i = plan->step_count - 1; i >= 0; i--) {
        if (!is_needed(plan, &plan->steps[i])) {
            count_reads(plan, &plan->steps[i], -1);
            plan->steps[i].kind = STEP_REMOVED;
        }
    }
    int kept = 0;
    for (int i = 0; i < plan->step_count; i++)
        if (plan->steps[i].kind != STEP_REMOVED)
            plan->steps[kept++] = plan->steps[i];
    plan->step_count = kept;
    link_buffers(plan);
}

static void apply(struct plan *plan, rewrite *rule)
{
    for (int i = 0; i < plan->step_count; i++) {
        struct step fused;
        if (rule(plan, &plan->steps[i], &fused)) {
            count_reads(plan, &plan->steps[i], -1);
            count_reads(plan, &fused, 1);
            plan->steps[i] = fused;
        }
    }
    remove_unused_steps(plan);
}

xgraph_status plan_fuse(struct plan *plan)
{
    /* The larger patterns go first, before a smaller rule takes one of their steps. A product has two inputs to
     * scale, and a bias and a residual to add. */
    static rewrite *const rules[] = {
        fuse_rms_norm,     fuse_centering, fuse_norm_factors,     fuse_gelu,
        fuse_self_gating,  fuse_rotary,    fuse_input_scale,      fuse_input_scale,
        fuse_output_scale, join_masks,     fuse_attention,        fuse_attention_output,
        fuse_shared_heads, fuse_addend,    fuse_addend,           fuse_multiply_add,
        fuse_activation,   fuse_gate,      scale_weights_instead, convolve_parts,
    };
    remove_unused_steps(plan);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        apply(plan, rules[i]);
    TRY(share_repeated_steps(plan));
    remove_unused_steps(plan);
    TRY(drop_unread_rows(plan));
    for (int i = 1; i < plan->buffer_count; i++) {
        struct buffer *buffer = &plan->buffers[i];
        if (!buffer->readers && buffer->producer < 0) {
            buffer->kind = BUFFER_UNUSED;
            plan_drop_constant(plan, i);
        }
    }
    return XGRAPH_OK;
}
