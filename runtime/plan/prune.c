/* Removes work whose result is known already, or is never read. */
#include "runtime/plan/passes.h"

#include <stdlib.h>
#include <string.h>

static bool same_operand(struct plan *plan, const struct view *a, const struct view *b)
{
    union {
        float value;
        uint32_t bits;
    } first, second;
    if (!a->buffer || !b->buffer)
        return a->buffer == b->buffer;
    return view_same_elements(a, b) ||
           (scalar_value(plan, a, &first.value) && scalar_value(plan, b, &second.value) && first.bits == second.bits);
}

static bool same_result(struct plan *plan, const struct step *a, const struct step *b)
{
    bool same = a->kind == b->kind && a->function == b->function && a->axis == b->axis &&
                a->out[0].type == b->out[0].type && view_count(a->out) == view_count(b->out);
    if (a->kind != STEP_ELEMENTWISE)
        same &= a->out[0].rank == b->out[0].rank && !memcmp(a->out[0].dims, b->out[0].dims, sizeof a->out[0].dims) &&
                a->in[0].dims[a->axis] == b->in[0].dims[a->axis];
    for (int i = 0; i < STEP_INPUTS && same; i++)
        same = same_operand(plan, &a->in[i], &b->in[i]);
    return same;
}

static bool can_be_shared(const struct step *step)
{
    return (step->kind == STEP_ELEMENTWISE && !step->activation.function) || step->kind == STEP_GATHER ||
           step->kind == STEP_CONCAT;
}

xgraph_status share_repeated_steps(struct plan *plan)
{
    struct {
        int replacement;
        const struct step *latest_reader; /* of the steps that can be shared, and whose first input it is */
    } *buffers = calloc(plan->buffer_count, sizeof *buffers);
    REQUIRE_MEMORY(buffers);
    for (int s = 0; s < plan->step_count; s++) {
        struct step *step = &plan->steps[s];
        for (struct view *in = step->in; in < step->in + STEP_INPUTS; in++)
            if (buffers[in->buffer].replacement)
                in->buffer = buffers[in->buffer].replacement;
        if (!can_be_shared(step))
            continue;
        const struct step **earlier = &buffers[step->in[0].buffer].latest_reader;
        if (*earlier && same_result(plan, *earlier, step))
            buffers[step->out[0].buffer].replacement = (*earlier)->out[0].buffer;
        else
            *earlier = step;
    }
    free(buffers);
    return XGRAPH_OK;
}

/* The elements of a buffer that some step reads lie in [first, end). `cut` have gone from its start. */
struct use {
    int64_t first, end, cut;
};

static void note_use(struct use *use, const struct view *view)
{
    if (!view_count(view))
        return;
    int64_t lowest = view->offset, highest = view->offset;
    for (int i = 0; i < view->rank; i++)
        *(view->strides[i] < 0 ? &lowest : &highest) += (view->dims[i] - 1) * view->strides[i];
    use->first = use->end ? MIN(use->first, lowest) : lowest;
    use->end = MAX(use->end, highest + 1);
}

/* The axis along which the output is a run of rows that each need only their own row of in0 and in3, or -1. */
static int row_axis(const struct step *step)
{
    const struct view *out = step->out;
    if (step->kind == STEP_LAYER_NORM || step->kind == STEP_SOFTMAX)
        return 0;
    bool is_product = step->kind == STEP_MATMUL || step->kind == STEP_ATTENTION;
    return is_product && out->dims[2] * out->strides[2] == view_count(out) ? 2 : -1;
}

static void keep_rows(struct view *view, int axis, int64_t first, int64_t end)
{
    view->offset += first * view->strides[axis];
    view->dims[axis] = end - first;
}

static void narrow(struct plan *plan, struct step *step, struct use *use)
{
    struct buffer *buffer = &plan->buffers[step->out[0].buffer];
    int axis = row_axis(step);
    if (axis < 0 || buffer->kind != BUFFER_SCRATCH || !use->end)
        return;
    int64_t width = step->out[0].strides[axis], first = use->first / width, end = divide_up(use->end, width);
    keep_rows(&step->in[0], axis, first, end);
    if (step->in[OPERAND_RESIDUAL].buffer)
        keep_rows(&step->in[OPERAND_RESIDUAL], axis, first, end);
    step->out[0].dims[axis] = end - first;
    buffer->bytes = view_count(step->out) * sizeof(float);
    use->cut = first * width;
}

xgraph_status drop_unread_rows(struct plan *plan)
{
    struct use *uses = calloc(plan->buffer_count, sizeof *uses);
    REQUIRE_MEMORY(uses);
    for (int s = plan->step_count - 1; s >= 0; s--) {
        struct step *step = &plan->steps[s];
        narrow(plan, step, &uses[step->out[0].buffer]);
        for (const struct view *in = step->in; in < step->in + STEP_INPUTS; in++)
            note_use(&uses[in->buffer], in);
    }
    for (int s = 0; s < plan->step_count; s++)
        for (struct view *in = plan->steps[s].in; in < plan->steps[s].in + STEP_INPUTS; in++)
            in->offset -= uses[in->buffer].cut;
    free(uses);
    return XGRAPH_OK;
}
