/* If and Loop. Compiling decides them: a branch takes the node's place, and a loop is unrolled. */
#include "runtime/operators/lowering.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TURNS = 4096 };
/* A loop's node has these two inputs, and its body too. The body's outputs start with the condition. */
enum { LOOP_COUNT, LOOP_CONDITION, LOOP_CARRIED };

static xgraph_status find_body(const struct lowering *node, const char *name, size_t inputs, size_t outputs,
                               const struct body **body)
{
    *body = node->node->bodies;
    while (*body && strcmp((*body)->name, name) != 0)
        *body = (*body)->next;
    REQUIRE_MODEL(*body, "it has no '%s'", name);
    REQUIRE_MODEL((*body)->inputs.count == inputs && (*body)->outputs.count == outputs,
                  "its '%s' must have %zu inputs and %zu outputs", name, inputs, outputs);
    return XGRAPH_OK;
}

static xgraph_status run_body(struct lowering *node, const struct body *body, const struct view *in, struct view *out)
{
    const char *name = node->builder->node;
    TRY(walk_spend(node->walk, body->inputs.count + body->outputs.count));
    for (size_t i = 0; i < body->inputs.count; i++)
        node->walk->views[body->inputs.items[i]->index] = in[i];
    TRY(walk_nodes(node->walk, body->nodes, body->node_count));
    for (size_t i = 0; i < body->outputs.count; i++)
        TRY(walk_value(node->walk, body->outputs.items[i], &out[i]));
    node->builder->node = name;
    return XGRAPH_OK;
}

static xgraph_status decide(struct builder *builder, const struct view *view, long double *number)
{
    REQUIRE_MODEL(view->type != TYPE_SEQUENCE, "a condition is a sequence");
    REQUIRE(is_constant(builder->plan, view), XGRAPH_UNSUPPORTED,
            "a condition or count that compiling cannot decide is not supported");
    return constant_number(builder, view, number);
}

xgraph_status lower_if(struct lowering *node)
{
    long double condition;
    const struct body *body;
    TRY(decide(node->builder, node->in, &condition));
    TRY(find_body(node, condition != 0 ? "then_branch" : "else_branch", 0, node->node->output_count, &body));
    return run_body(node, body, NULL, node->out);
}

struct loop {
    const struct body *body;
    size_t carried, stacked, turns;
    struct view *results; /* of the latest turn */
    struct view **stacks; /* for each output that is stacked, its slice from each turn */
};

static xgraph_status take_turn(struct lowering *node, struct loop *loop)
{
    REQUIRE(loop->turns < MAX_TURNS, XGRAPH_UNSUPPORTED, "a loop of over %d turns is not supported", MAX_TURNS);
    TRY(build_scalar(node->builder, XGRAPH_INT64, (double)loop->turns, &node->in[LOOP_COUNT]));
    TRY(run_body(node, loop->body, node->in, loop->results));
    memcpy(&node->in[LOOP_CONDITION], loop->results, (1 + loop->carried) * sizeof *node->in);
    for (size_t i = 0; i < loop->stacked; i++) {
        const struct view *slice = &loop->results[1 + loop->carried + i];
        REQUIRE_MODEL(slice->type != TYPE_SEQUENCE, "a sequence cannot be stacked");
        REQUIRE(slice->rank < XGRAPH_MAX_RANK, XGRAPH_UNSUPPORTED, "the result's rank is over %d", XGRAPH_MAX_RANK);
        TRY(MAKE_ROOM(loop->stacks[i], loop->turns));
        loop->stacks[i][loop->turns] = with_unit_axes(slice, 1, slice->rank + 1);
        REQUIRE_MODEL(slice->type == loop->stacks[i][0].type, "an output changes its type between turns");
    }
    loop->turns++;
    return XGRAPH_OK;
}

static xgraph_status unroll(struct lowering *node, struct loop *loop)
{
    long double count = MAX_TURNS + 1, goes_on = 1;
    bool conditional = node->in[LOOP_CONDITION].buffer;
    if (node->in[LOOP_COUNT].buffer)
        TRY(decide(node->builder, &node->in[LOOP_COUNT], &count));
    if (!conditional)
        TRY(build_scalar(node->builder, XGRAPH_BOOL, 1, &node->in[LOOP_CONDITION]));
    while (loop->turns < count) {
        if (conditional)
            TRY(decide(node->builder, &node->in[LOOP_CONDITION], &goes_on));
        if (goes_on == 0)
            break;
        TRY(take_turn(node, loop));
    }
    memcpy(node->out, &node->in[LOOP_CARRIED], loop->carried * sizeof *node->out);
    REQUIRE(loop->turns || !loop->stacked, XGRAPH_UNSUPPORTED, "stacking the outputs of no turns is not supported");
    for (size_t i = 0; i < loop->stacked; i++)
        TRY(build_concat_all(node->builder, 0, loop->stacks[i], loop->turns, &node->out[loop->carried + i]));
    return XGRAPH_OK;
}

xgraph_status lower_loop(struct lowering *node)
{
    size_t outputs = node->node->output_count;
    struct loop loop = {.carried = MAX(node->node->input_count, LOOP_CARRIED) - LOOP_CARRIED};
    REQUIRE_MODEL(outputs >= loop.carried, "it carries %zu values, but has %zu outputs", loop.carried, outputs);
    TRY(find_body(node, "body", LOOP_CARRIED + loop.carried, 1 + outputs, &loop.body));
    loop.stacked = outputs - loop.carried;
    loop.results = calloc(1 + outputs, sizeof *loop.results);
    loop.stacks = calloc(1 + loop.stacked, sizeof *loop.stacks);
    xgraph_status status = loop.results && loop.stacks ? unroll(node, &loop) : OUT_OF_MEMORY();
    for (size_t i = 0; loop.stacks && i < loop.stacked; i++)
        free(loop.stacks[i]);
    free(loop.stacks);
    free(loop.results);
    return status;
}
