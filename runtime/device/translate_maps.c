/* The calls of maps.cl: elementwise steps, copies and rotary embeddings. */
#include "runtime/device/program.h"

static const struct module_name maps[] = {{.file = "maps", .variant = "0"}, {.file = "maps", .variant = "1"}};

bool rows_are_aligned(const struct view *view)
{
    for (int i = 0; i < view->rank - 1; i++)
        if (view->dims[i] > 1 && view->strides[i] % 4)
            return false;
    return view->offset % 4 == 0 && view_has_dense_rows(view);
}

static bool maps_quads(const struct view *views, int count)
{
    int last = views[0].rank - 1;
    for (int i = 0; i < count; i++)
        if (views[i].type != XGRAPH_FLOAT32 || !(rows_are_aligned(&views[i]) || !views[i].strides[last]))
            return false;
    return views[0].dims[last] % 4 == 0;
}

struct map_parameters describe_operands(const struct translation *translation, const struct view *views, int count)
{
    struct map_parameters p = {
        .count = (int)view_count(views), .rank = views[0].rank, .step = step_number(translation)};
    for (int i = 0; i < MAP_OPERANDS; i++) {
        const struct view *view = &views[i < count ? i : 1];
        p.types[i] = view->type;
        for (int axis = 0; axis < p.rank; axis++) {
            p.dims[axis] = (int)view->dims[p.rank - 1 - axis];
            p.strides[i][axis] = (int)view->strides[p.rank - 1 - axis];
        }
    }
    return p;
}

xgraph_status make_map(struct translation *translation, struct map_operands map, struct call *call)
{
    views_coalesce(map.views, map.count);
    bool quads = maps_quads(map.views, map.count), copies = map.function == FUNCTION_COPY;
    enum function_class class = function_facts[map.function].class;
    struct map_parameters p = describe_operands(translation, map.views, map.count);
    p.function = map.function;
    p.activation = map.activation;
    p.divides = class == DIVISION && map.views[0].type != XGRAPH_FLOAT32;
    translation->program->may_fault |= p.divides;
    if (quads) {
        p.count /= 4;
        p.dims[0] /= 4;
    }
    struct place *at = map.places;
    for (int i = 0; i < MAP_OPERANDS; i++) {
        at[i] = at[i < map.count ? i : 1];
        p.strides[i][0] *= quads ? 4 : 1;
    }
    *call = copies ? (struct call){POINTERS(at[1], at[0]), PARAMETERS(p)}
                   : (struct call){POINTERS(at[1], at[2], at[3], at[0], FAULT_PLACE), PARAMETERS(p)};
    call->pointer_count -= quads && !copies;
    call->groups = divide_up(p.count, ELEMENT_ITEMS);
    const char *entry = copies ? quads ? "copy_quads" : "copy" : quads ? "map_quads" : "map";
    return complete_call(translation, &maps[class == SLOW], entry, ELEMENT_ITEMS, call);
}

xgraph_status make_copy(struct translation *translation, const struct view *to, struct place destination,
                        const struct view *from, struct place source, struct call *call)
{
    return make_map(translation, (struct map_operands){FUNCTION_COPY, .count = 2, {*to, *from}, {destination, source}},
                    call);
}

xgraph_status add_copy(struct translation *translation, const struct view *to, const struct view *from)
{
    struct call call;
    struct place source = place_of(translation, from);
    TRY(make_copy(translation, to, place_of(translation, to), from, source, &call));
    return add_call(translation, &call);
}

static struct map_operands operands_of_step(struct translation *translation)
{
    const struct step *step = translation->step;
    struct map_operands map = {step->function, step->activation,
                               .views = {step->out[0], step->in[0], step->in[1], step->in[2]}};
    for (; map.count < MAP_OPERANDS && map.views[map.count].buffer; map.count++)
        map.places[map.count] = place_of(translation, &map.views[map.count]);
    return map;
}

xgraph_status translate_elementwise(struct translation *translation)
{
    struct call call;
    TRY(make_map(translation, operands_of_step(translation), &call));
    return add_call(translation, &call);
}

xgraph_status translate_concat(struct translation *translation)
{
    const struct step *step = translation->step;
    struct view part = step->out[0];
    for (const struct view *in = step->in; in < step->in + 2; in++) {
        part.dims[step->axis] = in->dims[step->axis];
        TRY(add_copy(translation, &part, in));
        part.offset += part.dims[step->axis] * part.strides[step->axis];
    }
    return XGRAPH_OK;
}

xgraph_status translate_rotary(struct translation *translation)
{
    struct map_operands map = operands_of_step(translation);
    struct map_parameters p = describe_operands(translation, map.views, map.count);
    struct call call = {.groups = divide_up(p.count, ELEMENT_ITEMS),
                        POINTERS(map.places[1], map.places[2], map.places[3], map.places[0]),
                        PARAMETERS(p)};
    TRY(complete_call(translation, maps, "rotate_halves", ELEMENT_ITEMS, &call));
    return add_call(translation, &call);
}
