/* Folds scales, biases, residuals, activations and gates into matrix products and convolutions. */
#include "runtime/plan/passes.h"

#include <math.h>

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

static const struct step *product_source(const struct plan *plan, const struct view *view)
{
    const struct step *step = source_of(plan, view, STEP_MATMUL, 1);
    return step ? step : source_of(plan, view, STEP_CONV, 1);
}

static bool take_fourth_operand(struct step *product, const struct view *operand)
{
    struct view *fourth = &product->in[OPERAND_RESIDUAL];
    if (fourth->buffer || !view_is_dense(operand))
        return false;
    *fourth = product->out[0];
    fourth->buffer = operand->buffer;
    fourth->offset = operand->offset;
    return true;
}

bool fuse_addend(struct plan *plan, const struct step *last, struct step *fused)
{
    for (int side = 0; side < 2 && is_function(last, FUNCTION_ADD); side++) {
        const struct step *product = product_source(plan, &last->in[side]);
        if (!product)
            continue;
        const struct view *addend = &last->in[!side];
        *fused = in_place_of(last, product);
        int64_t columns = product->out[0].dims[product->kind == STEP_CONV ? 1 : 3];
        if (!product->in[OPERAND_BIAS].buffer && as_repeated_row(addend, columns, &fused->in[OPERAND_BIAS]))
            return true;
        if (take_fourth_operand(fused, addend))
            return true;
    }
    return false;
}

static const struct step *activation_taker(const struct plan *plan, const struct view *view)
{
    const struct step *step = product_source(plan, view);
    step = step ? step : source_of(plan, view, STEP_GROUP_NORM, 1);
    step = step ? step : function_source(plan, view, FUNCTION_MULTIPLY_ADD, 1);
    return step && !step->activation.function ? step : NULL;
}

bool fuse_activation(struct plan *plan, const struct step *last, struct step *fused)
{
    bool fits = is_function(last, last->function) && function_facts[last->function].class == ACTIVATION;
    const struct step *taker = fits ? activation_taker(plan, &last->in[0]) : NULL;
    if (!taker)
        return false;
    *fused = in_place_of(last, taker);
    fused->activation.function = last->function;
    return (!last->in[1].buffer || scalar_value(plan, &last->in[1], &fused->activation.b)) &&
           (!last->in[2].buffer || scalar_value(plan, &last->in[2], &fused->activation.c));
}

bool fuse_gate(struct plan *plan, const struct step *last, struct step *fused)
{
    for (int side = 0; side < 2 && is_function(last, FUNCTION_MUL); side++) {
        const struct step *product = product_source(plan, &last->in[side]);
        if (!product)
            continue;
        *fused = in_place_of(last, product);
        fused->gated = true;
        if (take_fourth_operand(fused, &last->in[!side]))
            return true;
    }
    return false;
}

/* Squeeze and excitation scales each channel of an image. Where a convolution's weights are much the smaller, they take
 * the factors instead. The multiplication is rewritten in place. */
bool scale_weights_instead(struct plan *plan, const struct step *last, struct step *fused)
{
    enum { LEAST_SAVING = 8 };
    if (last->kind != STEP_CONV)
        return false;
    const struct view *weights = &last->in[1];
    struct view pixels = view_move_axis(last->in, 1, 4), image, factors;
    bool pays = last->groups == 1 && LEAST_SAVING * view_count(weights) <= view_count(&pixels);
    const struct step *mul = pays ? function_source(plan, &pixels, FUNCTION_MUL, 1) : NULL;
    if (!mul || plan->buffers[weights->buffer].kind != BUFFER_CONSTANT ||
        shape_count(SPATIAL_AXES, weights->dims + 2) > 1)
        return false;
    for (int side = 0; side < 2; side++) {
        if (!view_is_dense(&mul->in[side]) || !as_repeated_row(&mul->in[!side], weights->dims[1], &factors))
            continue;
        view_reshape(&mul->in[side], pixels.rank, pixels.dims, &image);
        struct step *scaling = &plan->steps[mul - plan->steps];
        view_reshape(weights, 2, weights->dims, &scaling->in[0]);
        view_broadcast(&factors, 2, weights->dims, &scaling->in[1]);
        scaling->out[0] = view_dense(pixels.buffer, XGRAPH_FLOAT32, 2, weights->dims);
        plan->buffers[pixels.buffer].bytes = view_count(weights) * sizeof(float);
        plan->buffers[image.buffer].readers--;
        plan->buffers[weights->buffer].readers++;
        *fused = *last;
        fused->in[0] = view_move_axis(&image, 4, 1);
        fused->in[1] = view_dense(pixels.buffer, XGRAPH_FLOAT32, weights->rank, weights->dims);
        return true;
    }
    return false;
}

/* Gives a convolution some of its channels, from an image of its own. */
static bool take_channels(struct step *conv, const struct view *image, int64_t first)
{
    enum { LEAST_CHANNELS = 32 };
    int64_t channels = image->dims[image->rank - 1];
    struct view pixels = view_move_axis(conv->in, 1, 4);
    pixels.dims[4] = channels;
    if (channels < LEAST_CHANNELS || !view_has_dense_rows(image) || !view_reshape(image, 5, pixels.dims, &pixels))
        return false;
    conv->in[0] = view_move_axis(&pixels, 4, 1);
    conv->in[1] = view_slice(&conv->in[1], 1, first, channels, 1);
    return true;
}

/* A U-Net joins two images only to convolve them. Where the result is the smaller, each is convolved where it lies, and
 * the first sum is the residual of the second. The first convolution takes the join's place. */
bool convolve_parts(struct plan *plan, const struct step *last, struct step *fused)
{
    if (last->kind != STEP_CONV || last->groups > 1 || last->in[OPERAND_RESIDUAL].buffer ||
        plan->buffers[last->in[1].buffer].kind != BUFFER_CONSTANT || 2 * view_count(last->out) > view_count(last->in))
        return false;
    struct view pixels = view_move_axis(last->in, 1, 4);
    const struct step *join = source_of(plan, &pixels, STEP_CONCAT, 1);
    if (!join || join->axis != join->out[0].rank - 1 || join->out[0].dims[join->axis] != pixels.dims[4])
        return false;
    struct step first = *fused = *last;
    if (!take_channels(&first, &join->in[0], 0) || !take_channels(fused, &join->in[1], first.in[0].dims[1]))
        return false;
    first.in[OPERAND_BIAS] = (struct view){0};
    first.activation = (struct activation){0};
    first.out[0].buffer = pixels.buffer;
    fused->in[OPERAND_RESIDUAL] = first.out[0];
    plan->buffers[pixels.buffer].bytes = view_count(first.out) * sizeof(float);
    plan->buffers[fused->in[0].buffer].readers--;
    plan->buffers[first.in[1].buffer].readers++;
    plan->steps[join - plan->steps] = first;
    return true;
}
