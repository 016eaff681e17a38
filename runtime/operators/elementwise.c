/* Operators that work on each element by itself. */
#include "runtime/operators/lowering.h"

#include <string.h>

static xgraph_status apply(struct lowering *node, enum function function, xgraph_type type)
{
    return build_elementwise(node->builder, function, type, (int)node->node->input_count, node->in, node->out);
}

static xgraph_status cast(struct builder *builder, const struct view *x, xgraph_type type, struct view *result)
{
    if (x->type != type)
        return build_elementwise(builder, FUNCTION_CAST, type, 1, x, result);
    *result = *x;
    return XGRAPH_OK;
}

xgraph_status lower_arithmetic(struct lowering *node)
{
    return apply(node, node->function, node->in[0].type);
}

xgraph_status lower_predicate(struct lowering *node)
{
    return apply(node, node->function, XGRAPH_BOOL);
}

xgraph_status lower_where(struct lowering *node)
{
    return apply(node, node->function, node->in[1].type);
}

xgraph_status lower_variadic(struct lowering *node)
{
    node->out[0] = node->in[0];
    for (size_t i = 1; i < node->node->input_count; i++)
        TRY(build_binary(node->builder, node->function, node->out, &node->in[i], node->out));
    return XGRAPH_OK;
}

xgraph_status lower_cast(struct lowering *node)
{
    int64_t type = int_attribute(node, "to", 0);
    TRY(type_check(type));
    return cast(node->builder, node->in, (xgraph_type)type, node->out);
}

xgraph_status lower_gelu(struct lowering *node)
{
    const char *approximate = string_attribute(node, "approximate", "none");
    bool by_tanh = !strcmp(approximate, "tanh");
    REQUIRE_MODEL(by_tanh || !strcmp(approximate, "none"), "approximation '%s' is unknown", approximate);
    return apply(node, by_tanh ? FUNCTION_GELU_TANH : FUNCTION_GELU, XGRAPH_FLOAT32);
}

xgraph_status lower_mod(struct lowering *node)
{
    bool as_in_c = int_attribute(node, "fmod", 0);
    REQUIRE_MODEL(as_in_c || node->in[0].type != XGRAPH_FLOAT32, "float32 inputs need fmod=1");
    return apply(node, as_in_c ? FUNCTION_FMOD : FUNCTION_MOD, node->in[0].type);
}

xgraph_status lower_pow(struct lowering *node)
{
    if (node->in[0].type == XGRAPH_FLOAT32)
        TRY(cast(node->builder, &node->in[1], XGRAPH_FLOAT32, &node->in[1]));
    return lower_arithmetic(node);
}
