/* The operators that xgraph knows. To add one, write its lowering and give it a row in table.c. Any thread may call. */
#ifndef RUNTIME_OPERATORS_TABLE_H
#define RUNTIME_OPERATORS_TABLE_H
#include "runtime/graph/graph.h"
#include "runtime/plan/plan.h"

enum { MAX_FIXED_INPUTS = 5, MAX_NODE_INPUTS = 4096, MAX_NODE_OUTPUTS = 3 };

struct lowering;

struct operator_row {
    const char *name;
    /* A letter for each input: f float32, b bool, i int32 or int64, s the same, but needed to work out shapes,
     * a any type, n any number, r a number that is needed for shapes, e any number on its own, - only its shape is read.
     * All inputs with an a, an n or an r have one type. Those after ? are optional, and * repeats the last. */
    const char *inputs;
    size_t outputs;
    /* "name:kind " each: i an int, I ints, f a float, F floats, s a string, t a tensor. A node with any other is refused,
     * which also keeps out the older versions of an operator that meant something else. */
    const char *attributes;
    xgraph_status (*lower)(struct lowering *lowering);
    enum function function;
};

/* Finds the node's row, and checks its attributes and how many tensors it has. */
xgraph_status operator_for(const xgraph_node *node, const struct operator_row **op);
xgraph_status operator_check_types(const struct node *node, const struct view *inputs);
/* Whether some shape depends on that input's elements, given whether one depends on the node's result. */
bool operator_needs_value(const struct operator_row *op, size_t input, bool result_decides_shape);

#endif
