#include "runtime/plan/plan.h"

#include <stdio.h>
#include <stdlib.h>

void plan_free(struct plan *plan)
{
    for (int i = 0; i < plan->buffer_count; i++)
        plan_drop_constant(plan, i);
    free(plan->steps);
    free(plan->buffers);
    arena_free(&plan->arena);
}

xgraph_status plan_load_constant(struct plan *plan, int buffer, void **data)
{
    TRY(constant_load(&plan->buffers[buffer].constant));
    *data = plan->buffers[buffer].constant->data;
    return XGRAPH_OK;
}

void plan_drop_constant(struct plan *plan, int buffer)
{
    constant_release(plan->buffers[buffer].constant);
    plan->buffers[buffer].constant = NULL;
}

static const char *const function_names[FUNCTIONS] = {
    [FUNCTION_NONE] = "",        [FUNCTION_COPY] = "Copy",   [FUNCTION_CAST] = "Cast",
    [FUNCTION_RELU] = "Relu",    [FUNCTION_GELU] = "Gelu",   [FUNCTION_GELU_TANH] = "GeluTanh",
    [FUNCTION_ERF] = "Erf",      [FUNCTION_TANH] = "Tanh",   [FUNCTION_SQRT] = "Sqrt",
    [FUNCTION_IS_NAN] = "IsNaN", [FUNCTION_ADD] = "Add",     [FUNCTION_SUB] = "Sub",
    [FUNCTION_MUL] = "Mul",      [FUNCTION_DIV] = "Div",     [FUNCTION_MAX] = "Max",
    [FUNCTION_POW] = "Pow",      [FUNCTION_MOD] = "Mod",     [FUNCTION_FMOD] = "FMod",
    [FUNCTION_AND] = "And",      [FUNCTION_EQUAL] = "Equal", [FUNCTION_GREATER_OR_EQUAL] = "GreaterOrEqual",
    [FUNCTION_WHERE] = "Where",
};

static const char *const kind_names[STEP_KINDS] = {
    [STEP_REMOVED] = "",
    [STEP_ELEMENTWISE] = "",
    [STEP_CONCAT] = "Concat",
    [STEP_GATHER] = "Gather",
    [STEP_GATHER_ELEMENTS] = "GatherElements",
    [STEP_GATHER_ND] = "GatherND",
    [STEP_MATMUL] = "MatMul",
    [STEP_CONV] = "Conv",
    [STEP_MAX_POOL] = "MaxPool",
    [STEP_MEAN] = "Mean",
    [STEP_SOFTMAX] = "Softmax",
    [STEP_LAYER_NORM] = "LayerNorm",
    [STEP_ATTENTION] = "Attention",
};

struct step_label step_label(const struct step *step)
{
    struct step_label label;
    bool product = step->kind == STEP_MATMUL || step->kind == STEP_CONV;
    snprintf(label.text, sizeof label.text, "%s%s%s%s%s", kind_names[step->kind],
             product && step->in[OPERAND_BIAS].buffer ? "+Bias" : "",
             product && step->in[OPERAND_RESIDUAL].buffer ? "+Residual" : "", product && step->function ? "+" : "",
             function_names[step->function]);
    return label;
}

double step_flops(const struct step *step)
{
    const struct view *in = step->in;
    double results = (double)view_count(&step->out[0]);
    switch (step->kind) {
    case STEP_MATMUL:
        return 2 * results * (double)in[0].dims[3];
    case STEP_CONV:
        return 2 * results * (double)shape_count(in[1].rank - 1, in[1].dims + 1);
    case STEP_ATTENTION:
        return 2 * (results + (double)view_count(&in[0])) * (double)in[1].dims[3];
    default:
        return 0;
    }
}

double step_work(const struct step *step)
{
    double visits = (double)view_count(&step->out[0]);
    for (int i = 0; i < SPATIAL_AXES && step->kind == STEP_MAX_POOL; i++)
        visits *= (double)MIN(step->window.size[i], step->in[0].dims[2 + i]);
    for (int i = 0; i < STEP_INPUTS; i++)
        visits += step->in[i].buffer ? (double)view_count(&step->in[i]) : 0;
    return visits + step_flops(step);
}
