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

static void note_reads(const struct node *node, size_t position, size_t *last_reads)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            last_reads[node->inputs[i]->index] = position;
    for (const struct body *body = node->bodies; body; body = body->next) {
        for (size_t i = 0; i < body->node_count; i++)
            note_reads(body->nodes[i], position, last_reads);
        for (size_t i = 0; i < body->outputs.count; i++)
            last_reads[body->outputs.items[i]->index] = position;
    }
}

/* Frees the constants that no step reads, and no node after that position can. */
static xgraph_status sweep_constants(struct walk *walk, const size_t *last_reads, size_t values, size_t position)
{
    struct plan *plan = walk->builder.plan;
    bool *needed = calloc(plan->buffer_count, sizeof *needed);
    REQUIRE_MEMORY(needed);
    for (size_t i = 0; i < values; i++)
        needed[walk->views[i].buffer] |= last_reads[i] > position;
    for (size_t i = 0; i < walk->sequence_count; i++)
        for (size_t item = 0; item < walk->sequences[i].count; item++)
            needed[walk->sequences[i].items[item].buffer] = true;
    for (int i = 0; i < plan->step_count; i++)
        for (int operand = 0; operand < STEP_INPUTS; operand++)
            needed[plan->steps[i].in[operand].buffer] = true;
    for (int i = 1; i < plan->buffer_count; i++)
        if (!needed[i])
            plan_drop_constant(plan, i);
    free(needed);
    return XGRAPH_OK;
}

/* A sweep waits until folding has made enough to pay for it. */
xgraph_status walk_partition(struct walk *walk, const xgraph_partition *partition, struct arena *scratch)
{
    enum { BYTES_PER_SWEPT_ITEM = 64 };
    size_t values = partition->graph->values.count, *last_reads = arena_allocate(scratch, values, sizeof *last_reads);
    REQUIRE_MEMORY(last_reads);
    for (size_t i = 0; i < partition->node_count; i++)
        note_reads(partition->nodes[i], i, last_reads);
    for (size_t i = 0; i < partition->outputs.count; i++)
        last_reads[partition->outputs.items[i]->index] = SIZE_MAX;
    double swept_at = 0;
    for (size_t i = 0; i < partition->node_count; i++) {
        TRY(walk_nodes(walk, &partition->nodes[i], 1));
        size_t items = values + walk->spent + walk->builder.plan->buffer_count;
        if (walk->builder.spent_bytes - swept_at > (double)(BYTES_PER_SWEPT_ITEM * items)) {
            TRY(sweep_constants(walk, last_reads, values, i));
            swept_at = walk->builder.spent_bytes;
        }
    }
    return XGRAPH_OK;
}
