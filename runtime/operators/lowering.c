#include "runtime/operators/lowering.h"

#include <string.h>

const xgraph_attribute *find_attribute(const struct lowering *node, const char *name)
{
    for (size_t i = 0; i < node->node->attribute_count; i++)
        if (!strcmp(node->node->attributes[i].name, name))
            return &node->node->attributes[i];
    return NULL;
}

int64_t int_attribute(const struct lowering *node, const char *name, int64_t otherwise)
{
    const xgraph_attribute *attribute = find_attribute(node, name);
    return attribute ? *(const int64_t *)attribute->data : otherwise;
}

float float_attribute(const struct lowering *node, const char *name, float otherwise)
{
    const xgraph_attribute *attribute = find_attribute(node, name);
    return attribute ? *(const float *)attribute->data : otherwise;
}

const char *string_attribute(const struct lowering *node, const char *name, const char *otherwise)
{
    const xgraph_attribute *attribute = find_attribute(node, name);
    return attribute ? attribute->data : otherwise;
}

xgraph_status choice_attribute(const struct lowering *node, const char *name, const char *words, int *choice)
{
    const char *given = string_attribute(node, name, NULL);
    *choice = 0;
    for (const char *word = words; *word; word = strchr(word, ' ') + 1, ++*choice)
        if (!given || (strlen(given) == strcspn(word, " ") && !strncmp(word, given, strlen(given))))
            return XGRAPH_OK;
    return FAIL(XGRAPH_INVALID_MODEL, "%s '%s' is unknown: it is none of %.*s", name, given, (int)strlen(words) - 1,
                words);
}

static xgraph_status read_ints(const char *name, xgraph_type type, const void *elements, size_t count,
                               struct ints *ints)
{
    REQUIRE_MODEL(count <= COUNT_OF(ints->at), "'%s' has too many elements (%zu)", name, count);
    *ints = (struct ints){.given = true, .count = (int)count};
    for (int i = 0; i < ints->count; i++)
        ints->at[i] = element_as_int(type, elements, i);
    return XGRAPH_OK;
}

xgraph_status ints_attribute(const struct lowering *node, const char *name, struct ints *ints)
{
    const xgraph_attribute *attribute = find_attribute(node, name);
    *ints = (struct ints){0};
    return attribute ? read_ints(name, XGRAPH_INT64, attribute->data, attribute->count, ints) : XGRAPH_OK;
}

xgraph_status ints_operand(struct lowering *node, int input, const char *name, struct ints *ints)
{
    const struct view *view = &node->in[input];
    if (!view->buffer)
        return ints_attribute(node, name, ints);
    const void *elements = NULL;
    if (view_count(view) <= (int64_t)COUNT_OF(ints->at))
        TRY(builder_elements(node->builder, view, &elements));
    return read_ints(name, view->type, elements, view_count(view), ints);
}

xgraph_status shape_operand(struct lowering *node, int input, struct shape *shape)
{
    struct ints dims;
    TRY(ints_operand(node, input, "shape", &dims));
    REQUIRE(dims.count <= XGRAPH_MAX_RANK, XGRAPH_UNSUPPORTED, "rank %d is over %d", dims.count, XGRAPH_MAX_RANK);
    shape->rank = dims.count;
    memcpy(shape->dims, dims.at, sizeof shape->dims);
    return XGRAPH_OK;
}

xgraph_status constant_number(struct builder *builder, const struct view *view, long double *number)
{
    const void *element;
    REQUIRE_MODEL(view_count(view) == 1, "an input of shape %s must be a scalar", VIEW_TEXT(view));
    TRY(builder_elements(builder, view, &element));
    *number = view->type == XGRAPH_FLOAT32 ? (long double)*(const float *)element
                                           : (long double)element_as_int(view->type, element, 0);
    return XGRAPH_OK;
}

xgraph_status resolve_axis(int64_t given, int rank, int *axis)
{
    REQUIRE_MODEL(given >= -rank && given < rank, "axis %" PRId64 " is out of range for rank %d", given, rank);
    *axis = (int)(given < 0 ? given + rank : given);
    return XGRAPH_OK;
}

xgraph_status resolve_axes(const struct ints *given, int rank, bool chosen[XGRAPH_MAX_RANK])
{
    memset(chosen, 0, XGRAPH_MAX_RANK * sizeof *chosen);
    for (int i = 0; i < given->count; i++) {
        int axis;
        TRY(resolve_axis(given->at[i], rank, &axis));
        REQUIRE_MODEL(!chosen[axis], "axis %d is named twice", axis);
        chosen[axis] = true;
    }
    return XGRAPH_OK;
}

bool wants_output(const struct lowering *node, size_t output)
{
    return output < node->node->output_count && node->node->outputs[output];
}

int64_t count_between(const struct view *view, int from, int to)
{
    return shape_count(to - from, view->dims + from);
}

struct view with_unit_axes(const struct view *view, int before, int rank)
{
    struct view wide = *view;
    wide.rank = rank;
    for (int i = 0; i < rank; i++) {
        bool own = i >= before && i - before < view->rank;
        wide.dims[i] = own ? view->dims[i - before] : 1;
        wide.strides[i] = own ? view->strides[i - before] : 0;
    }
    return wide;
}
