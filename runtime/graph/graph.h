/* A graph as the user gave it: named values and ONNX nodes, with no shapes worked out. One thread builds it; once it
 * has a partition it never changes, and any thread may read it. */
#ifndef RUNTIME_GRAPH_GRAPH_H
#define RUNTIME_GRAPH_GRAPH_H
#include "runtime/base/constant.h"
#include "runtime/base/memory.h"
#include "runtime/base/shape.h"

enum { MAX_OPSET = 27, MAX_VALUES = 1 << 17, MAX_PORTS = 4096 };

enum value_origin { VALUE_UNDEFINED, VALUE_INPUT, VALUE_CONSTANT, VALUE_COMPUTED };

struct value {
    const char *name;
    size_t index;
    enum value_origin origin;
    xgraph_desc desc;                     /* of an input or constant */
    const char *symbols[XGRAPH_MAX_RANK]; /* names of an input's dynamic dimensions, or NULL */
    struct constant *constant;
    const struct node *producer;
};

struct value_list {
    struct value **items;
    size_t count;
};

/* A branch or a loop's body. Its values and nodes belong to the graph, under names of their own. */
struct body {
    const struct body *next;
    const char *name; /* of its attribute */
    struct value_list inputs, outputs;
    const struct node **nodes; /* in the order in which they run */
    size_t node_count;
};

struct node {
    const struct operator_row *op;
    const char *name;
    size_t index, input_count, output_count, attribute_count;
    struct value **inputs, **outputs; /* NULL where an optional one is left out */
    xgraph_attribute *attributes;
    const struct body *bodies;
    struct value_list captures; /* what its bodies read from outside */
};

struct xgraph_graph {
    atomic_int references;
    atomic_bool frozen;
    int opset;
    struct arena arena;
    void *by_name; /* a tsearch tree of values */
    struct value_list values, inputs, outputs;
    size_t node_count;
};

struct xgraph_partition {
    xgraph_graph *graph;
    struct arena arena;
    struct value_list inputs, outputs;
    xgraph_input *input_info;
    const struct node **nodes; /* each after those that it reads from */
    size_t node_count;
};

struct value *graph_find(const xgraph_graph *graph, const char *name);
/* Finds the value of that name, or adds an undefined one. */
xgraph_status graph_mention(xgraph_graph *graph, const char *name, struct value **value);
/* An input of the graph or of a body, which the caller lists as such. */
xgraph_status graph_add_parameter(xgraph_graph *graph, const char *name, struct value **value);
/* The message of a failure does not name the node. */
xgraph_status graph_add_node(xgraph_graph *graph, const xgraph_node *given, struct node **node);
/* For a list that is in malloc's memory. */
xgraph_status value_list_append(struct value_list *list, struct value *value);
/* Takes a reference of its own. */
xgraph_status graph_add_constant(xgraph_graph *graph, const char *name, const xgraph_desc *desc,
                                 struct constant *constant);
void graph_release(xgraph_graph *graph);

#endif
