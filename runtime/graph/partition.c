/* Cuts the nodes between two sets of tensors out of a graph, and puts them in an order that can run. */
#include "runtime/graph/graph.h"
#include "runtime/operators/table.h"

#include <stdlib.h>

enum node_mark { UNSEEN, OPEN, PLACED };

/* A depth-first search with a stack of its own, since a model may be a chain of any length. */
struct search {
    xgraph_partition *partition;
    bool *given;         /* by value: it is an input of the partition */
    bool *decides_shape; /* by value */
    struct {
        enum node_mark mark;
        size_t next_input;
    } * progress; /* by node */
    const struct node **stack;
    size_t depth, deciding_values;
};

static xgraph_status need(struct search *search, const struct value *value)
{
    if (!value || search->given[value->index] || value->origin == VALUE_CONSTANT)
        return XGRAPH_OK;
    REQUIRE_MODEL(value->origin != VALUE_UNDEFINED, "nothing defines tensor '%s'", value->name);
    REQUIRE_ARGUMENT(value->origin != VALUE_INPUT, "'%s' is needed, but is no input of the partition", value->name);
    enum node_mark *mark = &search->progress[value->producer->index].mark;
    REQUIRE_MODEL(*mark != OPEN, "the graph has a cycle through tensor '%s'", value->name);
    if (*mark == UNSEEN)
        search->stack[search->depth++] = value->producer;
    *mark = MAX(*mark, OPEN);
    return XGRAPH_OK;
}

static xgraph_status place_producers(struct search *search, const struct value *output)
{
    TRY(need(search, output));
    while (search->depth) {
        const struct node *node = search->stack[search->depth - 1];
        size_t input = search->progress[node->index].next_input++;
        if (input < node->input_count + node->captures.count) {
            bool own = input < node->input_count;
            TRY_IN(need(search, own ? node->inputs[input] : node->captures.items[input - node->input_count]),
                   "node '%s' (%s)", node->name, node->op->name);
            continue;
        }
        search->progress[node->index].mark = PLACED;
        search->partition->nodes[search->partition->node_count++] = node;
        search->depth--;
    }
    return XGRAPH_OK;
}

static void mark_deciding(struct search *search, const struct value *value)
{
    if (!value)
        return;
    search->deciding_values += !search->decides_shape[value->index];
    search->decides_shape[value->index] = true;
}

static bool must_be_computed(const struct search *search, const struct value *value)
{
    return value && search->decides_shape[value->index] && !search->given[value->index];
}

static void trace_shape_inputs(struct search *search, const struct node *const *nodes, size_t count);

/* A body's last outputs are its node's, and any before them is a condition. A loop's output i is its next input i + 1,
 * so this goes on until it finds nothing new. */
static void trace_body(struct search *search, const struct node *node, const struct body *body)
{
    for (size_t known = SIZE_MAX; known != search->deciding_values;) {
        known = search->deciding_values;
        for (size_t i = 0, left = body->outputs.count; left; i++, left--)
            if (left > node->output_count || must_be_computed(search, node->outputs[node->output_count - left]) ||
                (i + 1 < body->inputs.count && must_be_computed(search, body->inputs.items[i + 1])))
                mark_deciding(search, body->outputs.items[i]);
        trace_shape_inputs(search, body->nodes, body->node_count);
        for (size_t i = 0; i < MIN(body->inputs.count, node->input_count); i++)
            if (must_be_computed(search, body->inputs.items[i]) ||
                (i && i <= body->outputs.count && must_be_computed(search, body->outputs.items[i - 1])))
                mark_deciding(search, node->inputs[i]);
    }
}

static void trace_shape_inputs(struct search *search, const struct node *const *nodes, size_t count)
{
    while (count--) {
        const struct node *node = nodes[count];
        bool result_decides = false;
        for (size_t i = 0; i < node->output_count && !node->bodies; i++)
            result_decides |= must_be_computed(search, node->outputs[i]);
        for (size_t i = 0; i < node->input_count; i++)
            if (operator_needs_value(node->op, i, result_decides))
                mark_deciding(search, node->inputs[i]);
        for (const struct body *body = node->bodies; body; body = body->next)
            trace_body(search, node, body);
    }
}

static xgraph_status cut(xgraph_partition *partition, struct arena *scratch)
{
    REQUIRE(MAX(partition->inputs.count, partition->outputs.count) <= MAX_PORTS, XGRAPH_UNSUPPORTED,
            "there are over %d inputs or outputs", MAX_PORTS);
    const xgraph_graph *graph = partition->graph;
    struct search search = {
        .partition = partition,
        .given = arena_allocate(scratch, graph->values.count, sizeof(bool)),
        .decides_shape = arena_allocate(scratch, graph->values.count, sizeof(bool)),
        .progress = arena_allocate(scratch, graph->node_count, sizeof *search.progress),
        .stack = arena_allocate(scratch, graph->node_count, sizeof *search.stack),
    };
    partition->nodes = arena_allocate(&partition->arena, graph->node_count, sizeof *partition->nodes);
    partition->input_info = arena_allocate(&partition->arena, partition->inputs.count, sizeof(xgraph_input));
    REQUIRE_MEMORY(search.given && search.decides_shape && search.progress && search.stack && partition->nodes &&
                   partition->input_info);

    for (size_t i = 0; i < partition->inputs.count; i++) {
        const struct value *input = partition->inputs.items[i];
        REQUIRE_ARGUMENT(!search.given[input->index], "input '%s' is named twice", input->name);
        search.given[input->index] = true;
    }
    REQUIRE_MODEL(partition->outputs.count, "there is no output to compute");
    for (size_t i = 0; i < partition->outputs.count; i++)
        TRY(place_producers(&search, partition->outputs.items[i]));
    trace_shape_inputs(&search, partition->nodes, partition->node_count);
    for (size_t i = 0; i < partition->inputs.count; i++) {
        const struct value *input = partition->inputs.items[i];
        partition->input_info[i] = (xgraph_input){input->name, input->desc, search.decides_shape[input->index]};
    }
    return XGRAPH_OK;
}

static xgraph_status look_up(xgraph_partition *partition, const char *const *names, size_t count,
                             struct value_list *list)
{
    if (!names)
        return XGRAPH_OK;
    *list = (struct value_list){arena_allocate(&partition->arena, count, sizeof *list->items), count};
    REQUIRE_MEMORY(list->items);
    for (size_t i = 0; i < count; i++) {
        REQUIRE_ARGUMENT(names[i], "a tensor's name is NULL");
        list->items[i] = graph_find(partition->graph, names[i]);
        REQUIRE_ARGUMENT(list->items[i], "the graph has no tensor '%s'", names[i]);
    }
    return XGRAPH_OK;
}

static void partition_free(xgraph_partition *partition)
{
    graph_release(partition->graph);
    arena_free(&partition->arena);
    free(partition);
}

xgraph_status xgraph_partition_create(xgraph_graph *graph, const char *const *inputs, size_t input_count,
                                      const char *const *outputs, size_t output_count, xgraph_partition **partition)
{
    REQUIRE_NOT_NULL(graph && partition);
    xgraph_partition *made = malloc(sizeof *made);
    REQUIRE_MEMORY(made);
    *made = (xgraph_partition){.graph = graph, .inputs = graph->inputs, .outputs = graph->outputs};
    graph->references++;

    struct arena scratch = {0};
    xgraph_status status = look_up(made, inputs, input_count, &made->inputs);
    if (!status)
        status = look_up(made, outputs, output_count, &made->outputs);
    if (!status)
        status = cut(made, &scratch);
    arena_free(&scratch);
    if (status) {
        partition_free(made);
        return status;
    }
    graph->frozen = true;
    *partition = made;
    return XGRAPH_OK;
}

void xgraph_partition_destroy(xgraph_partition *partition)
{
    if (partition)
        partition_free(partition);
}

size_t xgraph_partition_input_count(const xgraph_partition *partition)
{
    return partition ? partition->inputs.count : 0;
}

size_t xgraph_partition_output_count(const xgraph_partition *partition)
{
    return partition ? partition->outputs.count : 0;
}

const xgraph_input *xgraph_partition_input(const xgraph_partition *partition, size_t index)
{
    return partition && index < partition->inputs.count ? &partition->input_info[index] : NULL;
}

const char *xgraph_partition_output_name(const xgraph_partition *partition, size_t index)
{
    return partition && index < partition->outputs.count ? partition->outputs.items[index]->name : NULL;
}
