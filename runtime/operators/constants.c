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
        return build_zeros(node->builder, shape, node->out);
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

/* A long double holds every int64 on the processors that xgraph runs on. */
static xgraph_status read_number(struct lowering *node, int input, long double *number)
{
    const struct view *view = &node->in[input];
    const void *element;
    REQUIRE_MODEL(view_count(view) == 1, "input %d must be a scalar", input);
    TRY(builder_elements(node->builder, view, &element));
    *number = view->type == XGRAPH_FLOAT32 ? (long double)*(const float *)element
                                           : (long double)element_as_int(view->type, element, 0);
    return XGRAPH_OK;
}

xgraph_status lower_range(struct lowering *node)
{
    long double start, limit, delta;
    TRY(read_number(node, 0, &start));
    TRY(read_number(node, 1, &limit));
    TRY(read_number(node, 2, &delta));
    REQUIRE_MODEL(delta != 0, "its step is zero");
    long double count = ceill((limit - start) / delta);
    REQUIRE(count <= MAX_ELEMENTS && builder_affords(node->builder, (double)MAX(count, 0) * sizeof(int64_t)),
            XGRAPH_UNSUPPORTED, "the range is over the limit for constants computed at compile time");

    xgraph_desc desc = {.type = node->in[0].type, .rank = 1, .dims = {count > 0 ? (int64_t)count : 0}};
    void *elements;
    TRY(build_constant(node->builder, &desc, NULL, node->out));
    TRY(plan_load_constant(node->builder->plan, node->out[0].buffer, &elements));
    for (int64_t i = 0; i < desc.dims[0]; i++) {
        if (desc.type == XGRAPH_FLOAT32)
            element_set_double(desc.type, elements, i, (double)(start + i * delta));
        else
            element_set_int(desc.type, elements, i, (int64_t)(start + i * delta));
    }
    return XGRAPH_OK;
}
