/* The operators that xgraph knows. An elementwise one is a row of kernels/functions.h. To add another, write its
 * lowering and give it a row in table.c. Any thread may call. */
#ifndef RUNTIME_OPERATORS_TABLE_H
#define RUNTIME_OPERATORS_TABLE_H
#include "runtime/graph/graph.h"
#include "runtime/plan/plan.h"

enum { MAX_FIXED_TENSORS = 8, MAX_NODE_TENSORS = 4096 };

/* The type of a view that stands for a sequence of tensors. It is known only while nodes are lowered. */
#define TYPE_SEQUENCE ((xgraph_type)-1)

struct lowering;

struct operator_row {
    const char *name;
    /* A letter for each input. Of one type throughout the node: a any type, n any number, w an integer, r a number that
     * compiling needs. On their own: f float32, b bool, i int32 or int64, e any number, x any type, - only its shape
     * and type are read. Needed for compiling: s an integer, k any type. Not only tensors: q a sequence, l a sequence
     * of which only the length is read, v a tensor or a sequence.
     * Those after ? are optional, and * repeats the last. */
    const char *inputs;
    size_t outputs;
    /* "name:kind " each: i an int, I ints, e an element type, f a float, F floats, s a string, t a tensor, g a graph. A
     * node with any other is refused, which also keeps out the older versions of an operator that meant something else. */
    const char *attributes;
    xgraph_status (*lower)(struct lowering *lowering);
    enum function function;
    float defaults[2]; /* of an elementwise function's attributes */
};

xgraph_status find_operator(const char *name, const struct operator_row **op);
/* Whether the operator takes a graph as that attribute. */
bool operator_takes_graph(const struct operator_row *op, const char *attribute);
/* Finds the node's row, and checks its attributes and how many tensors it has. */
xgraph_status operator_for(const xgraph_node *node, const struct operator_row **op);
xgraph_status operator_check_types(const struct node *node, const struct view *inputs);
/* Whether some shape depends on that input's elements, given whether one depends on the node's result. */
bool operator_needs_value(const struct operator_row *op, size_t input, bool result_decides_shape);

#endif
