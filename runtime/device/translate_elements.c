/* The calls of elements.cl: gathers, scatters, resampling and windows. */
#include "runtime/device/program.h"

#include <string.h>

static xgraph_status add_element_call(struct translation *translation, const char *entry, int count, struct call call)
{
    static const struct module_name elements = {.file = "elements", .variant = "0"};
    call.groups = divide_up(count, ELEMENT_ITEMS);
    TRY(complete_call(translation, &elements, entry, ELEMENT_ITEMS, &call));
    return add_call(translation, &call);
}

static struct call gather_call(struct translation *translation, const void *parameters, size_t bytes)
{
    const struct step *step = translation->step;
    struct place data = place_of(translation, &step->in[0]), indices = place_of(translation, &step->in[1]);
    translation->program->may_fault = true;
    return (struct call){POINTERS(data, indices, place_of(translation, step->out), FAULT_PLACE),
                         .parameters = parameters, .parameter_bytes = bytes};
}

xgraph_status translate_gather(struct translation *translation)
{
    const struct step *step = translation->step;
    const struct view *data = step->in, *out = step->out;
    struct gather_parameters p = {.count = (int)view_count(out),
                                  .n = (int)out->dims[1],
                                  .inner = (int)out->dims[2],
                                  .depth = data->rank - 2,
                                  .step = step_number(translation),
                                  .type = data->type,
                                  .index_type = step->in[1].type};
    p.index_batch_stride = step->kind == STEP_GATHER_ND ? p.n * p.depth : 0;
    for (int axis = 0; axis < p.depth; axis++)
        p.lengths[axis] = (int)data->dims[1 + axis];
    return add_element_call(translation, "gather", p.count, gather_call(translation, &p, sizeof p));
}

xgraph_status translate_gather_elements(struct translation *translation)
{
    const struct step *step = translation->step;
    const struct view *data = step->in, *out = step->out;
    struct gather_elements_parameters p = {.count = (int)view_count(out),
                                           .rank = out->rank,
                                           .length = (int)data->dims[step->axis],
                                           .stride = (int)data->strides[step->axis],
                                           .step = step_number(translation),
                                           .type = data->type,
                                           .index_type = step->in[1].type};
    for (int axis = 0; axis < p.rank; axis++) {
        p.dims[p.rank - 1 - axis] = (int)out->dims[axis];
        p.strides[p.rank - 1 - axis] = axis == step->axis ? 0 : (int)data->strides[axis];
    }
    return add_element_call(translation, "gather_elements", p.count, gather_call(translation, &p, sizeof p));
}

xgraph_status translate_scatter(struct translation *translation)
{
    const struct step *step = translation->step;
    struct view lines[] = {step->out[0], step->in[1], step->in[2]};
    struct scatter_parameters p = {.updates = (int)lines[1].dims[step->axis], .length = (int)lines[0].dims[step->axis]};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        p.strides[i] = (int)lines[i].strides[step->axis];
        memcpy(lines[i].dims, step->in[1].dims, sizeof lines[i].dims);
        lines[i].dims[step->axis] = 1;
    }
    p.lines = describe_operands(translation, lines, COUNT_OF(lines));
    p.lines.function = step->function;
    translation->program->may_fault = true;
    TRY(add_copy(translation, step->out, step->in));
    struct place indices = place_of(translation, &step->in[1]), updates = place_of(translation, &step->in[2]);
    return add_element_call(
        translation, "scatter", p.lines.count,
        (struct call){POINTERS(indices, updates, place_of(translation, step->out), FAULT_PLACE), PARAMETERS(p)});
}

xgraph_status translate_resample(struct translation *translation)
{
    const struct view *in = translation->step->in, *out = translation->step->out;
    struct resample_parameters p = {(int)view_count(out), (int)in->dims[1], (int)out->dims[1], (int)out->dims[2],
                                    (int)in[1].dims[1]};
    struct call call = {PARAMETERS(p)};
    for (int i = 0; i <= 3; i++)
        call.pointers[call.pointer_count++] = place_of(translation, i < 3 ? &in[i] : out);
    return add_element_call(translation, "resample", p.count, call);
}

struct geometry window_geometry(const struct step *step)
{
    struct geometry geometry = {.image_stride = (int)step->in[0].strides[0]};
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        geometry.positions[axis] = (int)step->out[0].dims[2 + axis];
        geometry.steps[axis] = (int)step->window.stride[axis];
        geometry.pads[axis] = (int)step->window.pad_before[axis];
        geometry.dims[axis] = (int)step->in[0].dims[2 + axis];
        geometry.strides[axis] = geometry.dims[axis] > 1 ? (int)step->in[0].strides[2 + axis] : 0;
    }
    return geometry;
}

static struct window_parameters describe_window(const struct step *step)
{
    struct window_parameters p = {.count = (int)view_count(step->out),
                                  .channels = (int)step->out[0].dims[1],
                                  .channel_stride = (int)step->in[0].strides[1],
                                  .geometry = window_geometry(step)};
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        p.size[axis] = (int)step->window.size[axis];
        p.dilation[axis] = (int)step->window.dilation[axis];
    }
    return p;
}

xgraph_status translate_max_pool(struct translation *translation)
{
    const struct step *step = translation->step;
    struct window_parameters p = describe_window(step);
    struct place x = place_of(translation, step->in), out = place_of(translation, step->out);
    return add_element_call(translation, "max_pool", p.count, (struct call){POINTERS(x, out), PARAMETERS(p)});
}

xgraph_status convolve_narrow_groups(struct translation *translation, struct place weights, int weight_stride)
{
    const struct step *step = translation->step;
    struct window_parameters p = describe_window(step);
    p.depth = (int)step->in[1].dims[1];
    p.group_filters = p.channels / (int)step->groups;
    p.weight_stride = weight_stride;
    p.ending = ending_of(step);
    struct place x = place_of(translation, step->in), bias = place_of(translation, &step->in[OPERAND_BIAS]);
    struct place residual = place_of(translation, &step->in[OPERAND_RESIDUAL]), out = place_of(translation, step->out);
    return add_element_call(translation, "convolve_groups", p.count,
                            (struct call){POINTERS(x, weights, bias, residual, out), PARAMETERS(p)});
}
