/* Finds attention in its products and softmax, and then the copies around it that it makes needless. */
#include "runtime/plan/passes.h"

/* (product + first) + second becomes product + (first + second), so that attention has one mask. The inner sum is
 * rewritten in place. */
bool join_masks(struct plan *plan, const struct step *last, struct step *fused)
{
    int reader = plan->buffers[last->out[0].buffer].last_reader;
    if (!is_function(last, FUNCTION_ADD) || reader < 0 || plan->steps[reader].kind != STEP_SOFTMAX)
        return false;
    const struct view *second = &last->in[1];
    const struct step *inner = function_source(plan, &last->in[0], FUNCTION_ADD, 1);
    struct view product, first;
    if (!inner || !source_of(plan, &inner->in[0], STEP_MATMUL, 1) ||
        plan->buffers[second->buffer].producer > inner - plan->steps ||
        !view_reshape(&inner->in[0], second->rank, second->dims, &product) ||
        !view_reshape(&inner->in[1], second->rank, second->dims, &first))
        return false;
    struct step *sum = &plan->steps[inner - plan->steps];
    plan->buffers[product.buffer].readers--;
    plan->buffers[second->buffer].readers++;
    sum->in[0] = *second;
    sum->in[1] = first;
    sum->out[0] = view_dense(sum->out[0].buffer, XGRAPH_FLOAT32, second->rank, second->dims);
    *fused = *last;
    fused->in[0] = product;
    fused->in[1] = sum->out[0];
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
        if (product && view_reshape(&add->in[!side], 4, product->out[0].dims, mask))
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
    if (!softmax || !is_bare_product(scores) || softmax->in[0].dims[1] != weights->dims[3])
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
        .groups = 1,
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

/* If the heads are a copy that repeats each one `groups` times: the heads before that. */
static bool unrepeated_heads(const struct plan *plan, const struct view *heads, int64_t groups, struct view *result)
{
    const struct step *copy = producer_of(plan, heads, STEP_ELEMENTWISE, 1);
    const int64_t *dims = heads->dims;
    struct view split;
    if (!is_function(copy, FUNCTION_COPY) ||
        !view_reshape(heads, 5, (int64_t[]){dims[0], dims[1] / groups, groups, dims[2], dims[3]}, &split) ||
        !view_compose(&split, copy->in, &split) || split.strides[2])
        return false;
    *result = view_move_axis(&split, 2, 4);
    result->rank = 4;
    return true;
}

/* Grouped-query attention reads its keys and values where they are. */
bool fuse_shared_heads(struct plan *plan, const struct step *last, struct step *fused)
{
    const struct step *copy =
        last->kind == STEP_ATTENTION ? producer_of(plan, &last->in[1], STEP_ELEMENTWISE, 1) : NULL;
    for (int axis = 0; copy && axis < copy->in[0].rank; axis++) {
        *fused = *last;
        fused->groups = copy->in[0].dims[axis];
        if (fused->groups > 1 && unrepeated_heads(plan, &last->in[1], fused->groups, &fused->in[1]) &&
            unrepeated_heads(plan, &last->in[2], fused->groups, &fused->in[2]))
            return true;
    }
    return false;
}
