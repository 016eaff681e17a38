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

#define DESCRIBE_FUNCTION(id, name, class, inputs, attributes, real, integer) [FUNCTION_##id] = {name, class},
const struct function_facts function_facts[FUNCTIONS] = {{"", PLAIN}, EACH_FUNCTION(DESCRIBE_FUNCTION)};

int64_t step_group_width(const struct step *step)
{
    bool square = step->kind == STEP_CONV && step->groups > 1 && step->in[0].dims[1] == step->out[0].dims[1];
    return square ? step->in[1].dims[1] : 0;
}

static const char *const kind_names[STEP_KINDS] = {
    [STEP_REMOVED] = "",
    [STEP_ELEMENTWISE] = "",
    [STEP_CONCAT] = "Concat",
    [STEP_GATHER] = "Gather",
    [STEP_GATHER_ELEMENTS] = "GatherElements",
    [STEP_GATHER_ND] = "GatherND",
    [STEP_SCATTER] = "Scatter",
    [STEP_RESAMPLE] = "Resample",
    [STEP_MATMUL] = "MatMul",
    [STEP_CONV] = "Conv",
    [STEP_MAX_POOL] = "MaxPool",
    [STEP_REDUCE] = "Reduce",
    [STEP_CUMULATIVE_SUM] = "CumSum",
    [STEP_TOP_K] = "TopK",
    [STEP_SOFTMAX] = "Softmax",
    [STEP_LAYER_NORM] = "LayerNorm",
    [STEP_GROUP_NORM] = "GroupNorm",
    [STEP_ROTARY] = "Rotary",
    [STEP_ATTENTION] = "Attention",
};

struct step_label step_label(const struct step *step)
{
    struct step_label label;
    bool product = step->kind == STEP_MATMUL || step->kind == STEP_CONV;
    bool fourth = product && step->in[OPERAND_RESIDUAL].buffer;
    const char *kind = step->kind == STEP_LAYER_NORM && !step->centers ? "RMSNorm" : kind_names[step->kind];
    snprintf(label.text, sizeof label.text, "%s%s%s%s%s%s%s", step->averages ? "Mean" : kind,
             step->averages ? "" : function_facts[step->function].name,
             product && step->in[OPERAND_BIAS].buffer ? "+Bias" : "", fourth && !step->gated ? "+Residual" : "",
             step->activation.function ? "+" : "", function_facts[step->activation.function].name,
             step->gated ? "+Gate" : "");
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
    if (step->kind == STEP_RESAMPLE)
        visits *= (double)step->in[1].dims[1];
    for (int i = 0; i < STEP_INPUTS; i++)
        visits += step->in[i].buffer ? (double)view_count(&step->in[i]) : 0;
    return visits + step_flops(step);
}
