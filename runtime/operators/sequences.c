/* Sequences of tensors, which exporters use to split and to gather the turns of a loop. Compiling knows each one's
 * length, so a sequence is only a list of views, and costs nothing at run time. */
#include "runtime/operators/lowering.h"

#include <stdlib.h>
#include <string.h>

static struct sequence given_sequence(const struct lowering *node)
{
    return node->walk->sequences[node->in[0].dims[0]];
}

/* Makes the node's result a new sequence, for the caller to fill. */
static xgraph_status add_sequence(struct lowering *node, size_t count, struct view **items)
{
    struct walk *walk = node->walk;
    TRY(walk_spend(walk, count));
    TRY(MAKE_ROOM(walk->sequences, walk->sequence_count));
    TRY(build_scalar(node->builder, XGRAPH_BOOL, 0, node->out)); /* a view with no buffer would count as absent */
    REQUIRE_MEMORY(*items = calloc(count + 1, sizeof **items));
    node->out[0].type = TYPE_SEQUENCE;
    node->out[0].dims[0] = (int64_t)walk->sequence_count;
    walk->sequences[walk->sequence_count++] = (struct sequence){*items, count};
    return XGRAPH_OK;
}

/* The end is a position too, if `or_end`. The default is the last. */
static xgraph_status read_position(struct lowering *node, int input, bool or_end, int64_t *position)
{
    int64_t count = (int64_t)given_sequence(node).count;
    long double given = or_end ? count : -1;
    if (node->in[input].buffer)
        TRY(constant_number(node->builder, &node->in[input], &given));
    *position = (int64_t)given;
    return or_end && *position == count ? XGRAPH_OK : index_resolve(position, count);
}

xgraph_status lower_sequence_construct(struct lowering *node)
{
    struct view *items;
    TRY(add_sequence(node, node->node->input_count, &items));
    memcpy(items, node->in, node->node->input_count * sizeof *items);
    return XGRAPH_OK;
}

xgraph_status lower_sequence_length(struct lowering *node)
{
    return build_scalar(node->builder, XGRAPH_INT64, (double)given_sequence(node).count, node->out);
}

xgraph_status lower_sequence_at(struct lowering *node)
{
    int64_t position;
    TRY(read_position(node, 1, false, &position));
    node->out[0] = given_sequence(node).items[position];
    return XGRAPH_OK;
}

xgraph_status lower_sequence_insert(struct lowering *node)
{
    struct sequence given = given_sequence(node);
    struct view *items;
    int64_t position;
    REQUIRE_MODEL(!given.count || given.items[0].type == node->in[1].type, "a sequence of %s cannot take %s",
                  type_name(given.items[0].type), type_name(node->in[1].type));
    TRY(read_position(node, 2, true, &position));
    TRY(add_sequence(node, given.count + 1, &items));
    for (int64_t i = 0; i <= (int64_t)given.count; i++)
        items[i] = i == position ? node->in[1] : given.items[i - (i > position)];
    return XGRAPH_OK;
}

xgraph_status lower_sequence_erase(struct lowering *node)
{
    struct sequence given = given_sequence(node);
    struct view *items;
    int64_t position;
    TRY(read_position(node, 1, false, &position));
    TRY(add_sequence(node, given.count - 1, &items));
    for (int64_t i = 0; i + 1 < (int64_t)given.count; i++)
        items[i] = given.items[i + (i >= position)];
    return XGRAPH_OK;
}

static xgraph_status drop_axis(struct builder *builder, int axis, struct view *x)
{
    *x = view_move_axis(x, axis, x->rank - 1);
    struct shape shape = shape_of(x);
    shape.rank--;
    return build_reshape(builder, x, shape, x);
}

/* A scalar is the length of each part but the last. */
xgraph_status lower_split_to_sequence(struct lowering *node)
{
    const struct view *x = node->in, *split = &node->in[1];
    const void *lengths = NULL;
    long double each = 1;
    struct view *items;
    int axis;
    TRY(resolve_axis(int_attribute(node, "axis", 0), x->rank, &axis));
    if (split->buffer)
        TRY(split->rank ? builder_elements(node->builder, split, &lengths)
                        : constant_number(node->builder, split, &each));
    REQUIRE_MODEL(each >= 1, "parts of length %Lg are too short", each);
    int64_t whole = x->dims[axis], length = (int64_t)MIN(each, MAX_ELEMENTS), first = 0;
    int64_t parts = lengths ? view_count(split) : divide_up(whole, length);
    TRY(add_sequence(node, parts, &items));
    for (int64_t i = 0; i < parts; i++, first += length) {
        length = lengths ? element_as_int(split->type, lengths, i) : MIN(length, whole - first);
        TRY(take_part(x, axis, first, length, i + 1 == parts, &items[i]));
        if (!split->buffer && !int_attribute(node, "keepdims", 1))
            TRY(drop_axis(node->builder, axis, &items[i]));
    }
    return XGRAPH_OK;
}

xgraph_status lower_concat_from_sequence(struct lowering *node)
{
    struct sequence given = given_sequence(node);
    struct view *items;
    bool stacks = int_attribute(node, "new_axis", 0);
    int axis = 0;
    REQUIRE_MODEL(given.count && find_attribute(node, "axis"), "it needs an axis and a sequence that is not empty");
    TRY(add_sequence(node, given.count, &items)); /* only for joining to overwrite */
    for (size_t i = 0; i < given.count; i++) {
        int rank = given.items[i].rank + stacks;
        REQUIRE(rank <= XGRAPH_MAX_RANK, XGRAPH_UNSUPPORTED, "the result's rank is over %d", XGRAPH_MAX_RANK);
        TRY(resolve_axis(int_attribute(node, "axis", 0), rank, &axis));
        items[i] = with_unit_axes(&given.items[i], 0, rank);
        items[i] = view_move_axis(&items[i], stacks ? rank - 1 : axis, axis);
    }
    return build_concat_all(node->builder, axis, items, given.count, node->out);
}
