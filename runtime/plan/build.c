/* From a partition to a plan: bind the inputs, lower each node, bind the outputs, and run the passes. */
#include "runtime/operators/lowering.h"
#include "runtime/plan/passes.h"

#include <string.h>

struct build {
    struct walk walk;
    const xgraph_partition *partition;
    struct arena scratch;
};

static bool fits_declaration(const xgraph_desc *desc, const xgraph_desc *declared)
{
    if (declared->type && desc->type != declared->type)
        return false;
    for (int i = 0; i < declared->rank; i++)
        if (declared->dims[i] != XGRAPH_DYNAMIC && declared->dims[i] != desc->dims[i])
            return false;
    return declared->rank == XGRAPH_DYNAMIC || declared->rank == desc->rank;
}

static xgraph_status check_symbol(const xgraph_partition *partition, const xgraph_desc *descs, size_t input, int axis)
{
    const char *symbol = partition->inputs.items[input]->symbols[axis];
    for (size_t other = 0; symbol && other <= input; other++) {
        const struct value *value = partition->inputs.items[other];
        for (int i = 0; i < descs[other].rank; i++) {
            if (!value->symbols[i] || strcmp(value->symbols[i], symbol) != 0)
                continue;
            REQUIRE_ARGUMENT(descs[other].dims[i] == descs[input].dims[axis],
                             "dimension '%s' is %" PRId64 " here, but %" PRId64 " in input '%s'", symbol,
                             descs[input].dims[axis], descs[other].dims[i], value->name);
            return XGRAPH_OK;
        }
    }
    return XGRAPH_OK;
}

static xgraph_status bind_input(struct build *build, const xgraph_desc *descs, size_t index, const void *elements)
{
    struct plan *plan = build->walk.builder.plan;
    const struct value *value = build->partition->inputs.items[index];
    const xgraph_desc *desc = &descs[index];
    TRY(desc_check(desc));
    REQUIRE_ARGUMENT(fits_declaration(desc, &value->desc), "it is %s, but the model takes %s", desc_text(desc).text,
                     desc_text(&value->desc).text);
    for (int axis = 0; axis < desc->rank; axis++)
        TRY(check_symbol(build->partition, descs, index, axis));
    REQUIRE_ARGUMENT(elements || !build->partition->input_info[index].decides_shape,
                     "a shape depends on its elements, so they must be given to compile");

    plan->inputs[index] = (struct port){arena_string(&plan->arena, value->name), *desc, elements != NULL};
    REQUIRE_MEMORY(plan->inputs[index].name);
    struct view *view = &build->walk.views[value->index];
    build->walk.given[value->index] = true;
    if (elements)
        return build_constant(&build->walk.builder, desc, elements, view);
    TRY(build_buffer(&build->walk.builder, BUFFER_INPUT, desc, view));
    plan->buffers[view->buffer].place = index;
    return XGRAPH_OK;
}

/* The step that computes an output writes straight into the caller's tensor, if its layout allows. */
static xgraph_status bind_output(struct build *build, size_t index)
{
    struct plan *plan = build->walk.builder.plan;
    const struct value *value = build->partition->outputs.items[index];
    struct port *port = &plan->outputs[index];
    struct view view;
    TRY(walk_value(&build->walk, value, &view));
    REQUIRE(view.type != TYPE_SEQUENCE, XGRAPH_UNSUPPORTED, "output '%s' is a sequence: only tensors are supported",
            value->name);
    *port =
        (struct port){.name = arena_string(&plan->arena, value->name), .desc = {.type = view.type, .rank = view.rank}};
    REQUIRE_MEMORY(port->name);
    memcpy(port->desc.dims, view.dims, view.rank * sizeof *view.dims);

    if (plan->buffers[view.buffer].kind != BUFFER_SCRATCH || !covers_buffer(plan, &view)) {
        struct view source = view;
        build->walk.builder.node = port->name;
        TRY(build_scratch(&build->walk.builder, source.type, shape_of(&source), &view));
        TRY(build_copy_to(&build->walk.builder, &source, &view));
    }
    plan->buffers[view.buffer].kind = BUFFER_OUTPUT;
    plan->buffers[view.buffer].place = index;
    return XGRAPH_OK;
}

static xgraph_status lower_partition(struct build *build, const xgraph_desc *inputs, const void *const *values)
{
    const xgraph_partition *partition = build->partition;
    struct plan *plan = build->walk.builder.plan;
    plan->input_count = partition->inputs.count;
    plan->output_count = partition->outputs.count;
    plan->inputs = arena_allocate(&plan->arena, plan->input_count, sizeof *plan->inputs);
    plan->outputs = arena_allocate(&plan->arena, plan->output_count, sizeof *plan->outputs);
    build->walk.views = arena_allocate(&build->scratch, partition->graph->values.count, sizeof(struct view));
    build->walk.given = arena_allocate(&build->scratch, partition->graph->values.count, sizeof(bool));
    build->walk.names = arena_allocate(&build->scratch, partition->graph->node_count, sizeof(char *));
    REQUIRE_MEMORY(plan->inputs && plan->outputs && build->walk.views && build->walk.given && build->walk.names);

    for (size_t i = 0; i < plan->input_count; i++)
        TRY_IN(bind_input(build, inputs, i, values ? values[i] : NULL), "input '%s'", partition->input_info[i].name);
    TRY(walk_partition(&build->walk, partition, &build->scratch));
    for (size_t i = 0; i < plan->output_count; i++)
        TRY(bind_output(build, i));
    return XGRAPH_OK;
}

xgraph_status plan_build(struct plan *plan, const xgraph_partition *partition, const xgraph_desc *inputs,
                         const void *const *values, step_evaluator *evaluate)
{
    struct build build = {.walk = {.builder = {.plan = plan, .evaluate = evaluate}, .opset = partition->graph->opset},
                          .partition = partition};
    xgraph_status status = lower_partition(&build, inputs, values);
    walk_free_sequences(&build.walk);
    arena_free(&build.scratch);
    TRY(status);
    TRY(plan_fuse(plan));
    return plan_place_scratch(plan);
}
