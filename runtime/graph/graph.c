#include "runtime/graph/graph.h"

#include "runtime/operators/table.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct value *)a)->name, ((const struct value *)b)->name);
}

struct value *graph_find(const xgraph_graph *graph, const char *name)
{
    struct value *const *found = tfind(&(struct value){.name = name}, &graph->by_name, compare_names);
    return found ? *found : NULL;
}

xgraph_status value_list_append(struct value_list *list, struct value *value)
{
    TRY(MAKE_ROOM(list->items, list->count));
    list->items[list->count++] = value;
    return XGRAPH_OK;
}

xgraph_status graph_mention(xgraph_graph *graph, const char *name, struct value **value)
{
    REQUIRE_ARGUMENT(!graph->frozen, "the graph has been partitioned and cannot change");
    REQUIRE_MODEL(name && *name, "a tensor has no name");
    *value = graph_find(graph, name);
    if (*value)
        return XGRAPH_OK;
    REQUIRE(graph->values.count < MAX_VALUES, XGRAPH_UNSUPPORTED, "the graph has over %d tensors", MAX_VALUES);
    struct value *added = arena_allocate(&graph->arena, 1, sizeof *added);
    REQUIRE_MEMORY(added);
    added->name = arena_string(&graph->arena, name);
    REQUIRE_MEMORY(added->name);
    added->index = graph->values.count;
    added->desc.rank = XGRAPH_DYNAMIC;
    TRY(value_list_append(&graph->values, added));
    REQUIRE_MEMORY(tsearch(added, &graph->by_name, compare_names));
    *value = added;
    return XGRAPH_OK;
}

static xgraph_status mention_new(xgraph_graph *graph, const char *name, struct value **value)
{
    TRY(graph_mention(graph, name, value));
    REQUIRE_MODEL((*value)->origin == VALUE_UNDEFINED, "tensor '%s' is defined twice", name);
    return XGRAPH_OK;
}

xgraph_status xgraph_graph_create(int opset, xgraph_graph **graph)
{
    REQUIRE_NOT_NULL(graph);
    REQUIRE(opset >= 1 && opset <= MAX_OPSET, XGRAPH_UNSUPPORTED,
            "opset %d is not supported: export the model with opset 11 to %d", opset, MAX_OPSET);
    *graph = calloc(1, sizeof **graph);
    REQUIRE_MEMORY(*graph);
    (*graph)->references = 1;
    (*graph)->opset = opset;
    return XGRAPH_OK;
}

static void left_to_the_arena(void *value)
{
    (void)value;
}

void graph_release(xgraph_graph *graph)
{
    if (!graph || --graph->references)
        return;
    for (size_t i = 0; i < graph->values.count; i++)
        constant_release(graph->values.items[i]->constant);
    tdestroy(graph->by_name, left_to_the_arena);
    free(graph->values.items);
    free(graph->inputs.items);
    free(graph->outputs.items);
    arena_free(&graph->arena);
    free(graph);
}

void xgraph_graph_destroy(xgraph_graph *graph)
{
    graph_release(graph);
}

static xgraph_status check_declaration(xgraph_desc desc)
{
    if (desc.rank == XGRAPH_DYNAMIC)
        desc.rank = 0;
    for (int i = 0; i < MIN(desc.rank, XGRAPH_MAX_RANK); i++)
        if (desc.dims[i] == XGRAPH_DYNAMIC)
            desc.dims[i] = 1;
    return desc_check(&desc);
}

xgraph_status graph_add_parameter(xgraph_graph *graph, const char *name, struct value **value)
{
    TRY(mention_new(graph, name, value));
    (*value)->origin = VALUE_INPUT;
    return XGRAPH_OK;
}

xgraph_status xgraph_graph_add_input(xgraph_graph *graph, const char *name, const xgraph_desc *desc)
{
    REQUIRE_NOT_NULL(graph && name && desc);
    TRY_IN(check_declaration(*desc), "input '%s'", name);
    struct value *value;
    TRY(graph_add_parameter(graph, name, &value));
    value->desc = *desc;
    return value_list_append(&graph->inputs, value);
}

xgraph_status graph_add_constant(xgraph_graph *graph, const char *name, const xgraph_desc *desc,
                                 struct constant *constant)
{
    struct value *value;
    TRY(mention_new(graph, name, &value));
    value->origin = VALUE_CONSTANT;
    value->desc = *desc;
    value->constant = constant_retain(constant);
    return XGRAPH_OK;
}

xgraph_status xgraph_graph_add_constant(xgraph_graph *graph, const char *name, const xgraph_desc *desc,
                                        const void *data)
{
    REQUIRE_NOT_NULL(graph && name && desc);
    TRY_IN(desc_check(desc), "constant '%s'", name);
    REQUIRE_NOT_NULL(data || !desc_bytes(desc));
    struct constant *constant;
    TRY(constant_create(data, desc_bytes(desc), &constant));
    xgraph_status status = graph_add_constant(graph, name, desc, constant);
    constant_release(constant);
    return status;
}

xgraph_status xgraph_graph_add_output(xgraph_graph *graph, const char *name)
{
    REQUIRE_NOT_NULL(graph && name);
    struct value *value;
    TRY(graph_mention(graph, name, &value));
    return value_list_append(&graph->outputs, value);
}

static xgraph_status attribute_bytes(const xgraph_attribute *attribute, size_t *bytes)
{
    if (attribute->kind == XGRAPH_ATTRIBUTE_TENSOR) {
        REQUIRE_ARGUMENT(attribute->desc, "it has no description");
        TRY(desc_check(attribute->desc));
        *bytes = desc_bytes(attribute->desc);
    } else if (attribute->kind == XGRAPH_ATTRIBUTE_STRING) {
        *bytes = attribute->data ? strlen(attribute->data) + 1 : 1;
    } else {
        REQUIRE_ARGUMENT(attribute->count <= MAX_ELEMENTS, "it has too many elements");
        *bytes = attribute->count * (attribute->kind == XGRAPH_ATTRIBUTE_INTS ? sizeof(int64_t) : sizeof(float));
    }
    REQUIRE_ARGUMENT(attribute->data || !*bytes, "it has no data");
    return XGRAPH_OK;
}

static xgraph_status copy_attribute(struct arena *arena, const xgraph_attribute *given, xgraph_attribute *copy)
{
    size_t bytes;
    TRY_IN(attribute_bytes(given, &bytes), "attribute '%s'", given->name);
    *copy = *given;
    copy->name = arena_string(arena, given->name);
    copy->data = arena_copy(arena, given->data, bytes);
    copy->desc = arena_copy(arena, given->desc, given->kind == XGRAPH_ATTRIBUTE_TENSOR ? sizeof *given->desc : 0);
    REQUIRE_MEMORY(copy->name && copy->data && copy->desc);
    return XGRAPH_OK;
}

static xgraph_status connect(xgraph_graph *graph, const xgraph_node *given, struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (*given->inputs[i])
            TRY(graph_mention(graph, given->inputs[i], &node->inputs[i]));
    for (size_t i = 0; i < node->output_count; i++) {
        if (!*given->outputs[i])
            continue;
        TRY(mention_new(graph, given->outputs[i], &node->outputs[i]));
        for (size_t earlier = 0; earlier < i; earlier++)
            REQUIRE_MODEL(node->outputs[earlier] != node->outputs[i], "tensor '%s' is defined twice",
                          given->outputs[i]);
    }
    /* Last, so that a refused node leaves the graph as it was. */
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            node->outputs[i]->origin = VALUE_COMPUTED;
            node->outputs[i]->producer = node;
        }
    }
    node->index = graph->node_count++;
    return XGRAPH_OK;
}

xgraph_status graph_add_node(xgraph_graph *graph, const xgraph_node *given, struct node **added)
{
    const struct operator_row *op;
    TRY(operator_for(given, &op));
    struct arena *arena = &graph->arena;
    struct node *node = *added = arena_allocate(arena, 1, sizeof *node);
    REQUIRE_MEMORY(node);
    *node = (struct node){
        .op = op,
        .name = arena_string(arena, given->name),
        .input_count = given->input_count,
        .output_count = given->output_count,
        .attribute_count = given->attribute_count,
        .inputs = arena_allocate(arena, given->input_count, sizeof *node->inputs),
        .outputs = arena_allocate(arena, given->output_count, sizeof *node->outputs),
        .attributes = arena_allocate(arena, given->attribute_count, sizeof *node->attributes),
    };
    REQUIRE_MEMORY(node->name && node->inputs && node->outputs && node->attributes);
    for (size_t i = 0; i < node->attribute_count; i++)
        TRY(copy_attribute(arena, &given->attributes[i], &node->attributes[i]));
    return connect(graph, given, node);
}

static bool all_present(const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!names || !names[i])
            return false;
    return true;
}

xgraph_status xgraph_graph_add_node(xgraph_graph *graph, const xgraph_node *node)
{
    REQUIRE_NOT_NULL(graph && node && node->op && all_present(node->inputs, node->input_count) &&
                     all_present(node->outputs, node->output_count) && (node->attributes || !node->attribute_count));
    xgraph_node named = *node;
    named.name = node->name && *node->name ? node->name : node->output_count ? node->outputs[0] : "";
    TRY_IN(graph_add_node(graph, &named, &(struct node *){0}), "node '%s' (%s)", named.name, node->op);
    return XGRAPH_OK;
}
