/* The calls of the steps that need no tuning: those of elements.cl and rows.cl. */
#include "runtime/device/program.h"

static const struct module_name elements = {.file = "elements", .variant = "0"},
                                rows = {.file = "rows", .variant = "0"};
static const struct place fault = {AREA_WORKSPACE, 0};

static const enum operation operations[FUNCTIONS] = {
    [FUNCTION_COPY] = OPERATION_COPY,
    [FUNCTION_CAST] = OPERATION_COPY,
    [FUNCTION_RELU] = OPERATION_RELU,
    [FUNCTION_GELU] = OPERATION_GELU,
    [FUNCTION_GELU_TANH] = OPERATION_GELU_TANH,
    [FUNCTION_ERF] = OPERATION_ERF,
    [FUNCTION_TANH] = OPERATION_TANH,
    [FUNCTION_SQRT] = OPERATION_SQRT,
    [FUNCTION_IS_NAN] = OPERATION_IS_NAN,
    [FUNCTION_ADD] = OPERATION_ADD,
    [FUNCTION_SUB] = OPERATION_SUB,
    [FUNCTION_MUL] = OPERATION_MUL,
    [FUNCTION_DIV] = OPERATION_DIV,
    [FUNCTION_MAX] = OPERATION_MAX,
    [FUNCTION_POW] = OPERATION_POW,
    [FUNCTION_MOD] = OPERATION_MOD,
    [FUNCTION_FMOD] = OPERATION_FMOD,
    [FUNCTION_AND] = OPERATION_AND,
    [FUNCTION_EQUAL] = OPERATION_EQUAL,
    [FUNCTION_GREATER_OR_EQUAL] = OPERATION_GREATER_OR_EQUAL,
    [FUNCTION_WHERE] = OPERATION_WHERE,
};

static int step_number(const struct translation *translation)
{
    return (int)(translation->step - translation->executable->plan.steps);
}

static xgraph_status add_element_call(struct translation *translation, const char *entry, int count, struct call call)
{
    call.groups = divide_up(count, ELEMENT_ITEMS);
    TRY(complete_call(translation, &elements, entry, ELEMENT_ITEMS, &call));
    return add_call(translation, &call);
}

static xgraph_status add_row_call(struct translation *translation, const char *entry, int64_t count, struct call call)
{
    call.groups = count;
    TRY(complete_call(translation, &rows, entry, ROW_ITEMS, &call));
    return add_call(translation, &call);
}

bool rows_are_aligned(const struct view *view)
{
    for (int i = 0; i < view->rank - 1; i++)
        if (view->dims[i] > 1 && view->strides[i] % 4)
            return false;
    return view->offset % 4 == 0 && view_has_dense_rows(view);
}

static bool maps_quads(enum operation operation, const struct view *views, int count)
{
    int last = views[0].rank - 1;
    for (int i = 0; i < count; i++)
        if (views[i].type != XGRAPH_FLOAT32 || !(rows_are_aligned(&views[i]) || (i == 2 && !views[i].strides[last])))
            return false;
    return operation <= LAST_QUAD_OPERATION && views[0].dims[last] % 4 == 0;
}

/* The result comes first, in `views` and in `places`. The first input stands in for those that are absent. */
static xgraph_status make_map(struct translation *translation, enum operation operation, struct view *views,
                              struct place *places, int count, struct call *call)
{
    views_coalesce(views, count);
    bool quads = maps_quads(operation, views, count);
    struct map_parameters p = {.count = (int)view_count(views) / (quads ? 4 : 1),
                               .rank = views[0].rank,
                               .operation = operation,
                               .step = step_number(translation)};
    for (int i = 0; i < MAP_OPERANDS; i++) {
        const struct view *view = &views[i < count ? i : 1];
        places[i] = places[i < count ? i : 1];
        p.types[i] = view->type;
        for (int axis = 0; axis < p.rank; axis++) {
            int together = quads && !axis ? 4 : 1;
            p.dims[axis] = (int)view->dims[p.rank - 1 - axis] / together;
            p.strides[i][axis] = (int)view->strides[p.rank - 1 - axis] * together;
        }
    }
    *call = quads ? (struct call){POINTERS(places[1], places[2], places[0]), PARAMETERS(p)}
                  : (struct call){POINTERS(places[1], places[2], places[3], places[0], fault), PARAMETERS(p)};
    call->groups = divide_up(p.count, ELEMENT_ITEMS);
    return complete_call(translation, &elements, quads ? "map_quads" : "map", ELEMENT_ITEMS, call);
}

xgraph_status make_copy(struct translation *translation, const struct view *to, struct place destination,
                        const struct view *from, struct place source, struct call *call)
{
    return make_map(translation, OPERATION_COPY, (struct view[]){*to, *from},
                    (struct place[MAP_OPERANDS]){destination, source}, 2, call);
}

xgraph_status translate_elementwise(struct translation *translation)
{
    const struct step *step = translation->step;
    struct view views[MAP_OPERANDS] = {step->out[0], step->in[0], step->in[1], step->in[2]};
    struct place places[MAP_OPERANDS] = {0};
    int count = 0;
    for (; count < MAP_OPERANDS && views[count].buffer; count++)
        places[count] = place_of(translation, &views[count]);
    bool divides = step->function == FUNCTION_DIV || step->function == FUNCTION_MOD || step->function == FUNCTION_FMOD;
    translation->program->may_fault |= divides && step->in[0].type != XGRAPH_FLOAT32;
    struct call call;
    TRY(make_map(translation, operations[step->function], views, places, count, &call));
    return add_call(translation, &call);
}

xgraph_status translate_concat(struct translation *translation)
{
    const struct step *step = translation->step;
    struct view part = step->out[0];
    for (const struct view *in = step->in; in < step->in + 2; in++) {
        struct call call;
        if (!view_count(in))
            continue;
        part.dims[step->axis] = in->dims[step->axis];
        TRY(make_copy(translation, &part, place_of(translation, &part), in, place_of(translation, in), &call));
        TRY(add_call(translation, &call));
        part.offset += part.dims[step->axis] * part.strides[step->axis];
    }
    return XGRAPH_OK;
}

static struct call gather_call(struct translation *translation, const void *parameters, size_t bytes)
{
    const struct step *step = translation->step;
    struct place data = place_of(translation, &step->in[0]), indices = place_of(translation, &step->in[1]);
    translation->program->may_fault = true;
    return (struct call){POINTERS(data, indices, place_of(translation, step->out), fault), .parameters = parameters,
                         .parameter_bytes = bytes};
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

xgraph_status translate_max_pool(struct translation *translation)
{
    const struct step *step = translation->step;
    struct pool_parameters p = {.count = (int)view_count(step->out),
                                .channels = (int)step->in[0].dims[1],
                                .channel_stride = (int)step->in[0].strides[1],
                                .geometry = window_geometry(step)};
    for (int axis = 0; axis < SPATIAL_AXES; axis++) {
        p.size[axis] = (int)step->window.size[axis];
        p.dilation[axis] = (int)step->window.dilation[axis];
    }
    struct place x = place_of(translation, step->in), out = place_of(translation, step->out);
    return add_element_call(translation, "max_pool", p.count, (struct call){POINTERS(x, out), PARAMETERS(p)});
}

xgraph_status translate_rows(struct translation *translation)
{
    const struct view *in = translation->step->in;
    int64_t starts = in[0].offset | in[1].offset | in[OPERAND_BIAS].offset | translation->step->out[0].offset;
    struct row_parameters p = {(int)in->dims[1], in[OPERAND_BIAS].buffer != 0, (starts | in->dims[1]) % 4 == 0,
                               translation->step->epsilon};
    struct place x = place_of(translation, in), out = place_of(translation, translation->step->out);
    if (translation->step->kind == STEP_SOFTMAX)
        return add_row_call(translation, "softmax", in->dims[0], (struct call){POINTERS(x, out), PARAMETERS(p)});
    struct place scale = place_of(translation, &in[1]), bias = place_of(translation, &in[OPERAND_BIAS]);
    return add_row_call(translation, "layer_norm", in->dims[0],
                        (struct call){POINTERS(x, scale, bias, out), PARAMETERS(p)});
}

xgraph_status translate_mean(struct translation *translation)
{
    const struct view *in = translation->step->in, *out = translation->step->out;
    struct mean_parameters p = {
        (int)in->dims[1], (int)in->dims[2], {(int)in->strides[0], (int)in->strides[1], (int)in->strides[2]}};
    struct place x = place_of(translation, in);
    return add_row_call(translation, "mean", view_count(out),
                        (struct call){POINTERS(x, place_of(translation, out)), PARAMETERS(p)});
}
