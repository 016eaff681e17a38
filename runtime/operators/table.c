#include "runtime/operators/table.h"

#include "runtime/operators/lowering.h"

#include <string.h>

#define WINDOW "auto_pad:s dilations:I kernel_shape:I pads:I strides:I "

static const struct operator_row operators[] = {
    {"Add", "nn", 1, "", lower_arithmetic, FUNCTION_ADD},
    {"And", "bb", 1, "", lower_predicate, FUNCTION_AND},
    {"Cast", "a", 1, "to:i saturate:i ", lower_cast, FUNCTION_CAST},
    {"Concat", "a*", 1, "axis:i ", lower_concat, 0},
    {"Constant", "", 1, "value:t value_float:f value_floats:F value_int:i value_ints:I ", lower_constant, 0},
    {"ConstantOfShape", "s", 1, "value:t ", lower_constant_of_shape, 0},
    {"Conv", "ff?f", 1, WINDOW "group:i ", lower_conv, 0},
    {"Div", "nn", 1, "", lower_arithmetic, FUNCTION_DIV},
    {"Equal", "aa", 1, "", lower_predicate, FUNCTION_EQUAL},
    {"Erf", "f", 1, "", lower_arithmetic, FUNCTION_ERF},
    {"Expand", "as", 1, "", lower_expand, 0},
    {"Flatten", "a", 1, "axis:i ", lower_flatten, 0},
    {"Gather", "ai", 1, "axis:i ", lower_gather, 0},
    {"GatherElements", "ai", 1, "axis:i ", lower_gather_elements, 0},
    {"GatherND", "ai", 1, "batch_dims:i ", lower_gather_nd, 0},
    {"Gelu", "f", 1, "approximate:s ", lower_gelu, 0},
    {"Gemm", "ff?f", 1, "alpha:f beta:f transA:i transB:i ", lower_gemm, 0},
    {"GlobalAveragePool", "f", 1, "", lower_global_average_pool, 0},
    {"GreaterOrEqual", "nn", 1, "", lower_predicate, FUNCTION_GREATER_OR_EQUAL},
    {"Identity", "a", 1, "", lower_identity, 0},
    {"IsNaN", "f", 1, "", lower_predicate, FUNCTION_IS_NAN},
    {"LayerNormalization", "ff?f", 3, "axis:i epsilon:f stash_type:i ", lower_layer_norm, 0},
    {"MatMul", "ff", 1, "", lower_matmul, 0},
    {"Max", "n*", 1, "", lower_variadic, FUNCTION_MAX},
    {"MaxPool", "f", 2, WINDOW "ceil_mode:i storage_order:i ", lower_max_pool, 0},
    {"Mod", "nn", 1, "fmod:i ", lower_mod, 0},
    {"Mul", "nn", 1, "", lower_arithmetic, FUNCTION_MUL},
    {"Pow", "ne", 1, "", lower_pow, FUNCTION_POW},
    {"Range", "rrr", 1, "", lower_range, 0},
    {"ReduceMean", "f?s", 1, "axes:I keepdims:i noop_with_empty_axes:i ", lower_reduce_mean, 0},
    {"Relu", "f", 1, "", lower_arithmetic, FUNCTION_RELU},
    {"Reshape", "as", 1, "allowzero:i ", lower_reshape, 0},
    {"Shape", "-", 1, "start:i end:i ", lower_shape, 0},
    {"Slice", "a?ssss", 1, "starts:I ends:I axes:I ", lower_slice, 0},
    {"Softmax", "f", 1, "axis:i ", lower_softmax, 0},
    {"Sqrt", "f", 1, "", lower_arithmetic, FUNCTION_SQRT},
    {"Squeeze", "a?s", 1, "axes:I ", lower_squeeze, 0},
    {"Sub", "nn", 1, "", lower_arithmetic, FUNCTION_SUB},
    {"Tanh", "f", 1, "", lower_arithmetic, FUNCTION_TANH},
    {"Transpose", "a", 1, "perm:I ", lower_transpose, 0},
    {"Unsqueeze", "a?s", 1, "axes:I ", lower_unsqueeze, 0},
    {"Where", "baa", 1, "", lower_where, FUNCTION_WHERE},
};

/* '\0' if the operator has no such input. */
static char input_letter(const struct operator_row *op, size_t input)
{
    for (const char *letter = op->inputs; *letter; letter++)
        if (*letter != '?' && (letter[1] == '*' || !input--))
            return *letter;
    return '\0';
}

static xgraph_status check_attribute(const struct operator_row *op, const xgraph_attribute *attribute)
{
    static const char letters[] = "iIfFs.t"; /* two places for each kind: a single one, and a list */
    REQUIRE_ARGUMENT(attribute->name, "an attribute has no name");
    for (const char *entry = op->attributes; *entry; entry = strchr(entry, ' ') + 1) {
        size_t length = strcspn(entry, ":");
        if (strncmp(entry, attribute->name, length) != 0 || attribute->name[length])
            continue;
        char letter = entry[length + 1];
        bool single = letter == 'i' || letter == 'f';
        REQUIRE_MODEL(attribute->kind == (strchr(letters, letter) - letters) / 2 && (!single || attribute->count == 1),
                      "attribute '%s' has the wrong type", attribute->name);
        return XGRAPH_OK;
    }
    return FAIL(XGRAPH_UNSUPPORTED, "attribute '%s' is not supported", attribute->name);
}

static xgraph_status check_tensors(const struct operator_row *op, const xgraph_node *node)
{
    size_t required = strchr(op->inputs, '*') ? MAX(node->input_count, 1) : strcspn(op->inputs, "?");
    REQUIRE(node->input_count <= MAX_NODE_INPUTS, XGRAPH_UNSUPPORTED, "it has over %d inputs", MAX_NODE_INPUTS);
    for (size_t i = 0; i < required; i++)
        REQUIRE_MODEL(i < node->input_count && *node->inputs[i], "input %zu is missing", i);
    REQUIRE_MODEL(!node->input_count || input_letter(op, node->input_count - 1), "it has too many inputs");
    REQUIRE_MODEL(node->output_count && *node->outputs[0], "it has no output");
    REQUIRE_MODEL(node->output_count <= op->outputs, "it has too many outputs");
    return XGRAPH_OK;
}

xgraph_status operator_for(const xgraph_node *node, const struct operator_row **op)
{
    for (*op = operators; *op < operators + COUNT_OF(operators); ++*op) {
        if (strcmp((*op)->name, node->op) != 0)
            continue;
        for (size_t i = 0; i < node->attribute_count; i++)
            TRY(check_attribute(*op, &node->attributes[i]));
        return check_tensors(*op, node);
    }
    return FAIL(XGRAPH_UNSUPPORTED, "this operator is not supported");
}

/* NULL if the type fits the letter. */
static const char *wanted_instead(char letter, xgraph_type type)
{
    if (letter == 'f' && type != XGRAPH_FLOAT32)
        return "float32";
    if (letter == 'b' && type != XGRAPH_BOOL)
        return "bool";
    if (strchr("is", letter) && type != XGRAPH_INT32 && type != XGRAPH_INT64)
        return "int32 or int64";
    return strchr("nre", letter) && type == XGRAPH_BOOL ? "a number" : NULL;
}

xgraph_status operator_check_types(const struct node *node, const struct view *inputs)
{
    const struct view *first = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        char letter = input_letter(node->op, i);
        const char *wanted = wanted_instead(letter, inputs[i].type);
        if (strchr("anr", letter)) {
            first = first ? first : &inputs[i];
            wanted = first->type == inputs[i].type ? wanted : type_name(first->type);
        }
        REQUIRE_MODEL(!wanted, "input '%s' is %s, but must be %s", node->inputs[i]->name, type_name(inputs[i].type),
                      wanted);
    }
    return XGRAPH_OK;
}

bool operator_needs_value(const struct operator_row *op, size_t input, bool result_decides_shape)
{
    char letter = input_letter(op, input);
    return letter == 's' || letter == 'r' || (result_decides_shape && letter != '-');
}
