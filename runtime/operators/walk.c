/* Lowers nodes one after another, and keeps the view that each value has become. */
#include "runtime/operators/lowering.h"

#include <stdlib.h>

enum { MAX_TENSOR_USES = 1 << 20 };

xgraph_status walk_spend(struct walk *walk, size_t tensors)
{
    walk->spent += tensors;
    REQUIRE(walk->spent <= MAX_TENSOR_USES, XGRAPH_UNSUPPORTED,
            "with its loops unrolled, the graph's nodes have over %d inputs and outputs", MAX_TENSOR_USES);
    return XGRAPH_OK;
}

void walk_free_sequences(struct walk *walk)
{
    for (size_t i = 0; i < walk->sequence_count; i++)
        free(walk->sequences[i].items);
    free(walk->sequences);
}

xgraph_status walk_value(struct walk *walk, const struct value *value, struct view *view)
{
    struct view *known = &walk->views[value->index];
    if (!known->buffer) {
        REQUIRE_MODEL(value->constant, "tensor '%s' is read before it is computed", value->name);
        TRY(build_shared_constant(&walk->builder, &value->desc, value->constant, known));
    }
    *view = *known;
    return XGRAPH_OK;
}

static xgraph_status lower(struct walk *walk, const struct node *node, struct arena *scratch)
{
    TRY(walk_spend(walk, node->input_count + node->output_count));
    struct lowering lowering = {
        .walk = walk,
        .builder = &walk->builder,
        .node = node,
        .opset = walk->opset,
        .function = node->op->function,
        .in = arena_allocate(scratch, MAX(node->input_count, MAX_FIXED_TENSORS), sizeof(struct view)),
        .out = arena_allocate(scratch, MAX(node->output_count, MAX_FIXED_TENSORS), sizeof(struct view)),
    };
    if (!walk->names[node->index])
        walk->names[node->index] = arena_string(&walk->builder.plan->arena, node->name);
    else if (node->op->lower == lower_constant) /* once is enough for all turns of a loop */
        return XGRAPH_OK;
    walk->builder.node = walk->names[node->index];
    REQUIRE_MEMORY(lowering.in && lowering.out && walk->builder.node);
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            TRY(walk_value(walk, node->inputs[i], &lowering.in[i]));
    TRY(operator_check_types(node, lowering.in));
    TRY(node->op->lower(&lowering));
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !walk->given[node->outputs[i]->index])
            walk->views[node->outputs[i]->index] = lowering.out[i];
    return XGRAPH_OK;
}

xgraph_status walk_nodes(struct walk *walk, const struct node *const *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct arena scratch = {0};
        xgraph_status status = lower(walk, nodes[i], &scratch);
        arena_free(&scratch);
        TRY_IN(status, "node '%s' (%s)", nodes[i]->name, nodes[i]->op->name);
    }
    return XGRAPH_OK;
}
