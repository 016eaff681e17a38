/* LSTM, GRU and RNN, unrolled. The inputs of all times go through their weights in one product. */
#include "runtime/operators/lowering.h"

#include <stdlib.h>
#include <string.h>

enum { X, WEIGHTS, RECURRENCE, BIAS, LENGTHS, FIRST_HIDDEN, FIRST_CELL, PEEPHOLES };
enum { FORWARD, REVERSE, BIDIRECTIONAL };
enum { HIDDEN, CELL, STATES, MOST_ACTIVATIONS = 3 };

/* One direction. Its views are matrices, with a row for each of the batch or with one for all. */
struct pass {
    struct lowering *node;
    struct builder *builder;
    int64_t times, batch, width;
    enum function activations[MOST_ACTIVATIONS];
    struct view recurrence, recurrent_bias, peepholes; /* the last two may be absent */
    struct view states[STATES];
};

struct cell {
    int gates, states, activation_count;
    const char *activations;
    /* `given` is one time's input times the weights, plus their bias. */
    xgraph_status (*advance)(struct pass *pass, struct view given);
};

static struct view gates_of(const struct pass *pass, const struct view *all, int first, int count)
{
    return view_slice(all, 1, first * pass->width, count * pass->width, 1);
}

/* *sum += hidden x recurrence + bias, for some of the gates. `sum` may be absent. */
static xgraph_status add_recurrence(struct pass *pass, struct view hidden, int first, int count, struct view *sum)
{
    struct view product;
    TRY(build_product(pass->builder, hidden, gates_of(pass, &pass->recurrence, first, count), 1, &product));
    if (pass->recurrent_bias.buffer)
        TRY(BUILD_FUNCTION(pass->builder, FUNCTION_ADD, &product, product,
                           gates_of(pass, &pass->recurrent_bias, first, count)));
    if (sum->buffer)
        TRY(BUILD_FUNCTION(pass->builder, FUNCTION_ADD, &product, product, *sum));
    *sum = product;
    return XGRAPH_OK;
}

static xgraph_status open_gate(struct pass *pass, int activation, struct view *x)
{
    float limit = float_attribute(pass->node, "clip", 0);
    if (limit > 0) {
        TRY(build_with_number(pass->builder, FUNCTION_MIN, *x, limit, x));
        TRY(build_with_number(pass->builder, FUNCTION_MAX, *x, -limit, x));
    }
    return BUILD_FUNCTION(pass->builder, pass->activations[activation], x, *x);
}

static xgraph_status advance_rnn(struct pass *pass, struct view given)
{
    TRY(add_recurrence(pass, pass->states[HIDDEN], 0, 1, &given));
    pass->states[HIDDEN] = given;
    return open_gate(pass, 0, &pass->states[HIDDEN]);
}

static xgraph_status advance_gru(struct pass *pass, struct view given)
{
    enum { UPDATE, RESET, FRESH };
    struct builder *builder = pass->builder;
    struct view *hidden = &pass->states[HIDDEN], gates = gates_of(pass, &given, UPDATE, 2);
    struct view fresh = gates_of(pass, &given, FRESH, 1), part = {0};
    TRY(add_recurrence(pass, *hidden, UPDATE, 2, &gates));
    TRY(open_gate(pass, 0, &gates));
    if (int_attribute(pass->node, "linear_before_reset", 0)) {
        TRY(add_recurrence(pass, *hidden, FRESH, 1, &part));
        TRY(BUILD_FUNCTION(builder, FUNCTION_MULTIPLY_ADD, &fresh, gates_of(pass, &gates, RESET, 1), part, fresh));
    } else {
        TRY(BUILD_FUNCTION(builder, FUNCTION_MUL, &part, gates_of(pass, &gates, RESET, 1), *hidden));
        TRY(add_recurrence(pass, part, FRESH, 1, &fresh));
    }
    TRY(open_gate(pass, 1, &fresh));
    TRY(BUILD_FUNCTION(builder, FUNCTION_SUB, &part, *hidden, fresh));
    return BUILD_FUNCTION(builder, FUNCTION_MULTIPLY_ADD, hidden, gates_of(pass, &gates, UPDATE, 1), part, fresh);
}

/* Without peepholes, `gates` has been opened already. */
static xgraph_status lstm_gate(struct pass *pass, const struct view *gates, int which, struct view *gate)
{
    *gate = gates_of(pass, gates, which, 1);
    if (!pass->peepholes.buffer)
        return XGRAPH_OK;
    TRY(BUILD_FUNCTION(pass->builder, FUNCTION_MULTIPLY_ADD, gate, gates_of(pass, &pass->peepholes, which, 1),
                       pass->states[CELL], *gate));
    return open_gate(pass, 0, gate);
}

static xgraph_status advance_lstm(struct pass *pass, struct view given)
{
    enum { INPUT, OUTPUT, FORGET, FRESH };
    struct builder *builder = pass->builder;
    struct view *cell = &pass->states[CELL], gate;
    TRY(add_recurrence(pass, pass->states[HIDDEN], INPUT, 4, &given));
    struct view gates = gates_of(pass, &given, INPUT, 3), fresh = gates_of(pass, &given, FRESH, 1);
    if (!pass->peepholes.buffer)
        TRY(open_gate(pass, 0, &gates));
    TRY(open_gate(pass, 1, &fresh));
    TRY(lstm_gate(pass, &gates, INPUT, &gate));
    TRY(BUILD_FUNCTION(builder, FUNCTION_MUL, &fresh, gate, fresh));
    TRY(lstm_gate(pass, &gates, FORGET, &gate));
    TRY(BUILD_FUNCTION(builder, FUNCTION_MULTIPLY_ADD, cell, gate, *cell, fresh));
    TRY(lstm_gate(pass, &gates, OUTPUT, &gate));
    TRY(BUILD_FUNCTION(builder, pass->activations[2], &fresh, *cell));
    return BUILD_FUNCTION(builder, FUNCTION_MUL, &pass->states[HIDDEN], gate, fresh);
}

static xgraph_status read_activations(struct pass *pass, const struct cell *cell, int direction)
{
    static const enum function known[] = {FUNCTION_SIGMOID, FUNCTION_TANH, FUNCTION_RELU};
    const char *given = string_attribute(pass->node, "activations", NULL), *word = given ? given : cell->activations;
    for (int i = given ? -direction * cell->activation_count : 0; i < cell->activation_count; i++) {
        size_t length = strcspn(word, " "), which = 0;
        while (which < COUNT_OF(known) && (strlen(function_facts[known[which]].name) != length ||
                                           strncasecmp(word, function_facts[known[which]].name, length) != 0))
            which++;
        REQUIRE(which < COUNT_OF(known), XGRAPH_UNSUPPORTED,
                "activation '%.*s' is not supported: only Sigmoid, Tanh and Relu are", (int)length, word);
        pass->activations[MAX(i, 0)] = known[which];
        word += length + (word[length] == ' ');
    }
    return XGRAPH_OK;
}

/* One direction's part of an input, which must be [directions, rows, columns] or lack the rows. */
static xgraph_status take_direction(struct pass *pass, int input, int direction, struct shape shape, struct view *part)
{
    const struct view *x = &pass->node->in[input];
    *part = *x;
    if (!x->buffer)
        return XGRAPH_OK;
    REQUIRE_MODEL(x->rank == shape.rank && !memcmp(x->dims, shape.dims, shape.rank * sizeof *x->dims),
                  "input %d has shape %s, but must have %s", input, VIEW_TEXT(x), VIEW_TEXT(&shape));
    *part = view_slice(x, 0, direction, 1, 1);
    return build_reshape(pass->builder, part, SHAPE(shape.rank == 3 ? shape.dims[1] : 1, shape.dims[shape.rank - 1]),
                         part);
}

/* Gives the inputs of all times, through the weights. */
static xgraph_status start_pass(struct pass *pass, const struct cell *cell, int directions, int direction,
                                struct view *given)
{
    const struct view *x = pass->node->in;
    int64_t columns = cell->gates * pass->width;
    struct view weights, bias;
    TRY(read_activations(pass, cell, direction));
    TRY(take_direction(pass, WEIGHTS, direction, SHAPE(directions, columns, x->dims[2]), &weights));
    TRY(take_direction(pass, RECURRENCE, direction, SHAPE(directions, columns, pass->width), &pass->recurrence));
    TRY(take_direction(pass, BIAS, direction, SHAPE(directions, 2 * columns), &bias));
    TRY(take_direction(pass, PEEPHOLES, direction, SHAPE(directions, 3 * pass->width), &pass->peepholes));
    for (int i = 0; i < cell->states; i++) {
        TRY(take_direction(pass, FIRST_HIDDEN + i, direction, SHAPE(directions, pass->batch, pass->width),
                           &pass->states[i]));
        if (!pass->states[i].buffer)
            TRY(build_filled(pass->builder, XGRAPH_FLOAT32, 0, SHAPE(pass->batch, pass->width), &pass->states[i]));
    }
    pass->recurrence = view_move_axis(&pass->recurrence, 0, 1);
    pass->recurrent_bias = bias.buffer ? gates_of(pass, &bias, cell->gates, cell->gates) : bias;
    TRY(build_product(pass->builder, *x, view_move_axis(&weights, 0, 1), 1, given));
    return bias.buffer
               ? BUILD_FUNCTION(pass->builder, FUNCTION_ADD, given, *given, gates_of(pass, &bias, 0, cell->gates))
               : XGRAPH_OK;
}

/* Beyond its length, a sequence keeps its states and gives zeros. */
static xgraph_status take_time(struct pass *pass, const struct cell *cell, const struct view *given, int64_t time,
                               struct view *result)
{
    struct view before[STATES] = {pass->states[HIDDEN], pass->states[CELL]}, now = view_slice(given, 0, time, 1, 1);
    struct view goes_on = pass->node->in[LENGTHS];
    TRY(walk_spend(pass->node->walk, MAX_FIXED_TENSORS));
    TRY(build_reshape(pass->builder, &now, SHAPE(pass->batch, given->dims[2]), &now));
    TRY(cell->advance(pass, now));
    *result = pass->states[HIDDEN];
    if (goes_on.buffer) {
        TRY_IN(build_reshape(pass->builder, &goes_on, SHAPE(pass->batch, 1), &goes_on), "the lengths");
        TRY(build_with_number(pass->builder, FUNCTION_GREATER, goes_on, (double)time, &goes_on));
        TRY(build_masked(pass->builder, goes_on, *result, 0, result));
        for (int i = 0; i < cell->states; i++)
            TRY(BUILD_FUNCTION(pass->builder, FUNCTION_WHERE, &pass->states[i], goes_on, pass->states[i], before[i]));
    }
    *result = with_unit_axes(result, 2, 4);
    return XGRAPH_OK;
}

static xgraph_status run_passes(struct pass *pass, const struct cell *cell, int way, struct view *by_time)
{
    struct view *out = pass->node->out, given, results[1 + STATES];
    int directions = way == BIDIRECTIONAL ? 2 : 1;
    for (int direction = 0; direction < directions; direction++) {
        TRY(start_pass(pass, cell, directions, direction, &given));
        for (int64_t i = 0; i < pass->times; i++) {
            int64_t time = direction || way == REVERSE ? pass->times - 1 - i : i;
            TRY(take_time(pass, cell, &given, time, &by_time[time]));
        }
        TRY(build_concat_all(pass->builder, 0, by_time, pass->times, results));
        for (int i = 0; i < cell->states; i++)
            results[1 + i] = with_unit_axes(&pass->states[i], 1, 3);
        for (int i = 0; i <= cell->states; i++) {
            if (direction)
                TRY(build_concat(pass->builder, i ? 0 : 1, out[i], results[i], &results[i]));
            out[i] = results[i];
        }
    }
    return XGRAPH_OK;
}

static xgraph_status unroll(struct lowering *node, const struct cell *cell)
{
    enum { MAX_TIMES = 4096 };
    struct view *in = node->in;
    bool batch_first = int_attribute(node, "layout", 0);
    int way;
    TRY(choice_attribute(node, "direction", "forward reverse bidirectional ", &way));
    REQUIRE(!int_attribute(node, "input_forget", 0), XGRAPH_UNSUPPORTED, "'input_forget' is not supported");
    REQUIRE_MODEL(in[X].rank == 3 && in[RECURRENCE].rank == 3, "shapes %s and %s must both have three axes",
                  VIEW_TEXT(in), VIEW_TEXT(&in[RECURRENCE]));
    for (int i = X; i <= FIRST_CELL && batch_first; i = i == X ? FIRST_HIDDEN : i + 1)
        in[i] = in[i].rank == 3 ? view_move_axis(&in[i], 0, 1) : in[i];
    struct pass pass = {node, node->builder, in[X].dims[0], in[X].dims[1], .width = in[RECURRENCE].dims[2]};
    REQUIRE_MODEL(int_attribute(node, "hidden_size", pass.width) == pass.width,
                  "'hidden_size' does not fit weights of shape %s", VIEW_TEXT(&in[RECURRENCE]));
    REQUIRE(pass.times >= 1 && pass.times <= MAX_TIMES, XGRAPH_UNSUPPORTED,
            "a length of %" PRId64 " is not supported: it must be from 1 to %d", pass.times, MAX_TIMES);
    struct view *by_time = calloc(pass.times, sizeof *by_time);
    REQUIRE_MEMORY(by_time);
    xgraph_status status = run_passes(&pass, cell, way, by_time);
    free(by_time);
    for (int i = 0; i <= cell->states && batch_first && !status; i++)
        node->out[i] = view_move_axis(&node->out[i], i ? 1 : 2, 0);
    return status;
}

xgraph_status lower_gru(struct lowering *node)
{
    return unroll(node, &(struct cell){3, 1, 2, "Sigmoid Tanh", advance_gru});
}

xgraph_status lower_lstm(struct lowering *node)
{
    return unroll(node, &(struct cell){4, 2, 3, "Sigmoid Tanh Tanh", advance_lstm});
}

xgraph_status lower_rnn(struct lowering *node)
{
    return unroll(node, &(struct cell){1, 1, 1, "Tanh", advance_rnn});
}
