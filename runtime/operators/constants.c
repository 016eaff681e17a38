/* Operators whose result is known once the shapes are. */
#include "runtime/operators/lowering.h"

#include <math.h>
#include <string.h>

xgraph_status lower_constant(struct lowering *node)
{
    REQUIRE_MODEL(node->node->attribute_count == 1, "it needs exactly one value");
    const xgraph_attribute *value = node->node->attributes;
    if (value->kind == XGRAPH_ATTRIBUTE_TENSOR)
        return build_constant(node->builder, value->desc, value->data, node->out);
    xgraph_desc desc = {
        .type = value->kind == XGRAPH_ATTRIBUTE_INTS ? XGRAPH_INT64 : XGRAPH_FLOAT32,
        .rank = !strcmp(value->name, "value_ints") || !strcmp(value->name, "value_floats"),
        .dims = {(int64_t)value->count},
    };
    return build_constant(node->builder, &desc, value->data, node->out);
}

xgraph_status lower_constant_of_shape(struct lowering *node)
{
    struct shape shape;
    TRY(shape_operand(node, 0, &shape));
    const xgraph_attribute *value = find_attribute(node, "value");
    if (!value)
        return build_filled(node->builder, XGRAPH_FLOAT32, 0, shape, node->out);
    REQUIRE_MODEL(shape_count(value->desc->rank, value->desc->dims) == 1, "its value must have one element");
    TRY(build_constant(node->builder, &(xgraph_desc){.type = value->desc->type}, value->data, node->out));
    return broadcast_to(node->out, shape, node->out);
}

xgraph_status lower_shape(struct lowering *node)
{
    int rank = node->in[0].rank;
    int64_t bounds[] = {int_attribute(node, "start", 0), int_attribute(node, "end", rank)};
    for (int i = 0; i < 2; i++)
        bounds[i] = bounds[i] < 0 ? MAX(bounds[i] + rank, 0) : MIN(bounds[i], rank);
    xgraph_desc desc = {.type = XGRAPH_INT64, .rank = 1, .dims = {MAX(bounds[1] - bounds[0], 0)}};
    return build_constant(node->builder, &desc, node->in[0].dims + bounds[0], node->out);
}

xgraph_status lower_size(struct lowering *node)
{
    return build_scalar(node->builder, XGRAPH_INT64, (double)view_count(node->in), node->out);
}

xgraph_status build_diagonals(struct builder *builder, int64_t rows, int64_t columns, struct view *result)
{
    TRY(shape_check(2, (int64_t[]){rows, columns}));
    TRY(build_sequence(builder, -rows, rows + columns, result));
    *result = (struct view){result->buffer, XGRAPH_INT64, 2, rows, {rows, columns}, {-1, 1}};
    return XGRAPH_OK;
}

xgraph_status lower_eye_like(struct lowering *node)
{
    REQUIRE_MODEL(node->in[0].rank == 2, "shape %s is not that of a matrix", VIEW_TEXT(node->in));
    TRY(build_diagonals(node->builder, node->in[0].dims[0], node->in[0].dims[1], node->out));
    TRY(build_with_number(node->builder, FUNCTION_EQUAL, node->out[0], (double)int_attribute(node, "k", 0), node->out));
    return build_cast(node->builder, node->out[0], type_held_as(int_attribute(node, "dtype", node->in[0].type)),
                      node->out);
}

xgraph_status lower_range(struct lowering *node)
{
    long double start, limit, delta;
    TRY(constant_number(node->builder, &node->in[0], &start));
    TRY(constant_number(node->builder, &node->in[1], &limit));
    TRY(constant_number(node->builder, &node->in[2], &delta));
    REQUIRE_MODEL(delta != 0, "its step is zero");
    long double count = ceill((limit - start) / delta);
    REQUIRE(count <= MAX_ELEMENTS, XGRAPH_UNSUPPORTED, "the range is over the limit of %" PRId64 " elements",
            MAX_ELEMENTS);

    xgraph_desc desc = {.type = node->in[0].type, .rank = 1, .dims = {count > 0 ? (int64_t)count : 0}};
    void *elements;
    TRY(build_table(node->builder, desc.type, SHAPE(desc.dims[0]), &elements, node->out));
    for (int64_t i = 0; i < desc.dims[0]; i++) {
        if (desc.type == XGRAPH_FLOAT32)
            element_set_double(desc.type, elements, i, (double)(start + i * delta));
        else
            element_set_int(desc.type, elements, i, (int64_t)(start + i * delta));
    }
    return XGRAPH_OK;
}
