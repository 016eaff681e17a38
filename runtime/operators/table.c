#include "runtime/operators/table.h"

#include "runtime/operators/lowering.h"

#include <string.h>

#pragma GCC diagnostic ignored "-Wmissing-field-initializers" /* most rows need no function */

#define WINDOW "auto_pad:s dilations:I kernel_shape:I pads:I strides:I "
#define REDUCTION "axes:I keepdims:i noop_with_empty_axes:i "
#define RECURRENT "activations:s clip:f direction:s hidden_size:i layout:i "
#define EXTREME "axis:i keepdims:i select_last_index:i "

static const struct operator_row operators[] = {
    {"ArgMax", "n", 1, EXTREME, lower_arg_extreme, FUNCTION_MAX},
    {"ArgMin", "n", 1, EXTREME, lower_arg_extreme, FUNCTION_MIN},
    {"Attention", "fff?xffi", 4,
     "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode:i scale:f softcap:f softmax_precision:i "
     "left_window_size:i right_window_size:i ",
     lower_attention},
    {"AveragePool", "f", 1, WINDOW "ceil_mode:i count_include_pad:i ", lower_average_pool},
    {"BatchNormalization", "fffff", 3, "epsilon:f momentum:f training_mode:i is_test:i spatial:i ", lower_batch_norm},
    {"Cast", "a", 1, "to:e saturate:i round_mode:s ", lower_cast},
    {"CastLike", "a-", 1, "saturate:i round_mode:s ", lower_cast_like},
    {"Clip", "n?nn", 1, "min:f max:f ", lower_clip},
    {"Concat", "a*", 1, "axis:i ", lower_concat},
    {"ConcatFromSequence", "q", 1, "axis:i new_axis:i ", lower_concat_from_sequence},
    {"Constant", "", 1, "value:t value_float:f value_floats:F value_int:i value_ints:I ", lower_constant},
    {"ConstantOfShape", "s", 1, "value:t ", lower_constant_of_shape},
    {"Conv", "ff?f", 1, WINDOW "group:i ", lower_conv},
    {"ConvTranspose", "ff?f", 1, WINDOW "group:i output_padding:I output_shape:I ", lower_conv_transpose},
    {"CumSum", "ns", 1, "exclusive:i reverse:i ", lower_cumulative_sum},
    {"DepthToSpace", "a", 1, "blocksize:i mode:s ", lower_depth_to_space},
    {"Dropout", "f?kk", 2, "ratio:f seed:i ", lower_dropout},
    {"Einsum", "f*", 1, "equation:s ", lower_einsum},
    {"Expand", "as", 1, "", lower_expand},
    {"EyeLike", "-", 1, "dtype:e k:i ", lower_eye_like},
    {"Flatten", "a", 1, "axis:i ", lower_flatten},
    {"GRU", "fff?fif", 2, RECURRENT "linear_before_reset:i ", lower_gru},
    {"Gather", "ai", 1, "axis:i ", lower_gather},
    {"GatherElements", "ai", 1, "axis:i ", lower_gather_elements},
    {"GatherND", "ai", 1, "batch_dims:i ", lower_gather_nd},
    {"Gelu", "f", 1, "approximate:s ", lower_gelu},
    {"Gemm", "ff?f", 1, "alpha:f beta:f transA:i transB:i ", lower_gemm},
    {"GlobalAveragePool", "f", 1, "", lower_global_pool, AVERAGE},
    {"GlobalMaxPool", "f", 1, "", lower_global_pool, FUNCTION_MAX},
    {"GridSample", "ff", 1, "align_corners:i mode:s padding_mode:s ", lower_grid_sample},
    {"GroupNormalization", "fff", 1, "epsilon:f num_groups:i stash_type:i ", lower_group_norm},
    {"Hardmax", "f", 1, "axis:i ", lower_softmax, FUNCTION_MAX},
    {"Identity", "v", 1, "", lower_identity},
    {"If", "k", MAX_NODE_TENSORS, "then_branch:g else_branch:g ", lower_if},
    {"InstanceNormalization", "fff", 1, "epsilon:f ", lower_instance_norm},
    {"IsInf", "f", 1, "detect_negative:i detect_positive:i ", lower_is_inf},
    {"LRN", "f", 1, "alpha:f beta:f bias:f size:i ", lower_response_norm},
    {"LSTM", "fff?fifff", 3, RECURRENT "input_forget:i ", lower_lstm},
    {"LayerNormalization", "ff?f", 3, "axis:i epsilon:f stash_type:i ", lower_layer_norm, FUNCTION_SUB},
    {"LogSoftmax", "f", 1, "axis:i ", lower_softmax, FUNCTION_LOG},
    {"Loop", "?kkv*", MAX_NODE_TENSORS, "body:g ", lower_loop},
    {"LpNormalization", "f", 1, "axis:i p:i ", lower_lp_norm},
    {"MatMul", "ff", 1, "", lower_matmul},
    {"MaxPool", "f", 2, WINDOW "ceil_mode:i storage_order:i ", lower_max_pool},
    {"Mean", "f*", 1, "", lower_mean, FUNCTION_ADD},
    {"Mod", "nn", 1, "fmod:i ", lower_mod},
    {"OneHot", "ekx", 1, "axis:i ", lower_one_hot},
    {"PRelu", "ff", 1, "", lower_prelu},
    {"Pad", "a?sas", 1, "mode:s pads:I value:f ", lower_pad},
    {"Pow", "ne", 1, "", lower_pow},
    {"RMSNormalization", "ff", 1, "axis:i epsilon:f stash_type:i ", lower_layer_norm},
    {"RNN", "fff?fif", 2, RECURRENT, lower_rnn},
    {"Range", "rrr", 1, "", lower_range},
    {"ReduceL1", "n?s", 1, REDUCTION, lower_reduce_sum_of, FUNCTION_ABS},
    {"ReduceL2", "f?s", 1, REDUCTION, lower_reduce_l2, FUNCTION_SQUARE},
    {"ReduceLogSum", "f?s", 1, REDUCTION, lower_reduce_log_sum, FUNCTION_ADD},
    {"ReduceLogSumExp", "f?s", 1, REDUCTION, lower_reduce_log_sum_exp},
    {"ReduceMax", "a?s", 1, REDUCTION, lower_reduce, FUNCTION_MAX},
    {"ReduceMean", "n?s", 1, REDUCTION, lower_reduce, AVERAGE},
    {"ReduceMin", "a?s", 1, REDUCTION, lower_reduce, FUNCTION_MIN},
    {"ReduceProd", "n?s", 1, REDUCTION, lower_reduce, FUNCTION_MUL},
    {"ReduceSum", "n?s", 1, REDUCTION, lower_reduce, FUNCTION_ADD},
    {"ReduceSumSquare", "n?s", 1, REDUCTION, lower_reduce_sum_of, FUNCTION_SQUARE},
    {"Reshape", "as", 1, "allowzero:i ", lower_reshape},
    {"Resize", "f?kks", 1,
     "antialias:i axes:I coordinate_transformation_mode:s cubic_coeff_a:f exclude_outside:i extrapolation_value:f "
     "keep_aspect_ratio_policy:s mode:s nearest_mode:s ",
     lower_resize},
    {"RotaryEmbedding", "fff?i", 1, "interleaved:i num_heads:i rotary_embedding_dim:i ", lower_rotary_embedding},
    {"Scatter", "aia", 1, "axis:i ", lower_scatter_elements},
    {"ScatterElements", "aia", 1, "axis:i reduction:s ", lower_scatter_elements},
    {"ScatterND", "aia", 1, "reduction:s ", lower_scatter_nd},
    {"SequenceAt", "qs", 1, "", lower_sequence_at},
    {"SequenceConstruct", "a*", 1, "", lower_sequence_construct},
    {"SequenceEmpty", "", 1, "dtype:e ", lower_sequence_construct},
    {"SequenceErase", "q?s", 1, "", lower_sequence_erase},
    {"SequenceInsert", "qx?s", 1, "", lower_sequence_insert},
    {"SequenceLength", "l", 1, "", lower_sequence_length},
    {"Shape", "-", 1, "start:i end:i ", lower_shape},
    {"Size", "-", 1, "", lower_size},
    {"Slice", "a?ssss", 1, "starts:I ends:I axes:I ", lower_slice},
    {"Softmax", "f", 1, "axis:i ", lower_softmax},
    {"SpaceToDepth", "a", 1, "blocksize:i ", lower_space_to_depth},
    {"Split", "a?s", MAX_NODE_TENSORS, "axis:i num_outputs:i split:I ", lower_split},
    {"SplitToSequence", "a?s", 1, "axis:i keepdims:i ", lower_split_to_sequence},
    {"Squeeze", "a?s", 1, "axes:I ", lower_squeeze},
    {"Sum", "f*", 1, "", lower_function, FUNCTION_ADD},
    {"Tile", "as", 1, "", lower_tile},
    {"TopK", "n?s", 2, "axis:i k:i largest:i sorted:i ", lower_top_k},
    {"Transpose", "a", 1, "perm:I ", lower_transpose},
    {"Trilu", "a?i", 1, "upper:i ", lower_trilu},
    {"Unsqueeze", "a?s", 1, "axes:I ", lower_unsqueeze},
    {"Upsample", "fk", 1, "mode:s ", lower_resize},
};

#define FIRST(first, ...) first
#define OTHERS(first, ...) __VA_ARGS__
#define FUNCTION_ROW(id, name, class, inputs, attributes, real, integer) \
    {name, inputs, 1, FIRST attributes, lower_function, FUNCTION_##id, {OTHERS attributes}},

static const struct operator_row functions[] = {EACH_FUNCTION(FUNCTION_ROW)};

xgraph_status find_operator(const char *name, const struct operator_row **op)
{
    for (*op = operators; *op < operators + COUNT_OF(operators); ++*op)
        if (!strcmp((*op)->name, name))
            return XGRAPH_OK;
    for (*op = functions; *op < functions + COUNT_OF(functions); ++*op)
        if (*(*op)->inputs && !strcmp((*op)->name, name))
            return XGRAPH_OK;
    return FAIL(XGRAPH_UNSUPPORTED, "this operator is not supported");
}

/* '\0' if the operator has no such input. */
static char input_letter(const struct operator_row *op, size_t input)
{
    for (const char *letter = op->inputs; *letter; letter++)
        if (*letter != '?' && (letter[1] == '*' || !input--))
            return *letter;
    return '\0';
}

/* '\0' if the operator has no such attribute. */
static char attribute_letter(const struct operator_row *op, const char *name)
{
    for (const char *entry = op->attributes; *entry; entry = strchr(entry, ' ') + 1) {
        size_t length = strcspn(entry, ":");
        if (!strncmp(entry, name, length) && !name[length])
            return entry[length + 1];
    }
    return '\0';
}

bool operator_takes_graph(const struct operator_row *op, const char *attribute)
{
    return attribute_letter(op, attribute) == 'g';
}

static xgraph_status check_attribute(const struct operator_row *op, const xgraph_attribute *attribute)
{
    static const char *const letters_by_kind[] = {"iIe", "fF", "s", "t"};
    REQUIRE_ARGUMENT(attribute->name, "an attribute has no name");
    char letter = attribute_letter(op, attribute->name);
    REQUIRE(letter, XGRAPH_UNSUPPORTED, "attribute '%s' is not supported", attribute->name);
    bool fits = (size_t)attribute->kind < COUNT_OF(letters_by_kind) && strchr(letters_by_kind[attribute->kind], letter);
    REQUIRE_MODEL(fits && (!strchr("ief", letter) || attribute->count == 1), "attribute '%s' has the wrong type",
                  attribute->name);
    return letter == 'e' && attribute->data ? type_check(type_held_as(*(const int64_t *)attribute->data)) : XGRAPH_OK;
}

static xgraph_status check_tensors(const struct operator_row *op, const xgraph_node *node)
{
    REQUIRE(node->input_count <= MAX_NODE_TENSORS, XGRAPH_UNSUPPORTED, "it has over %d inputs", MAX_NODE_TENSORS);
    size_t required = strcspn(op->inputs, "?*");
    const char *repeated = strchr(op->inputs, '*');
    for (size_t i = 0; i < MAX(required, node->input_count); i++) {
        bool optional = i >= required && !(repeated && input_letter(op, i) == repeated[-1]);
        REQUIRE_MODEL(optional || (i < node->input_count && *node->inputs[i]), "input %zu is missing", i);
    }
    REQUIRE_MODEL(!node->input_count || input_letter(op, node->input_count - 1), "it has too many inputs");
    REQUIRE_MODEL(node->output_count && (*node->outputs[0] || op->outputs > 1), "it has no output");
    REQUIRE_MODEL(node->output_count <= op->outputs, "it has too many outputs");
    return XGRAPH_OK;
}

xgraph_status operator_for(const xgraph_node *node, const struct operator_row **op)
{
    TRY(find_operator(node->op, op));
    for (size_t i = 0; i < node->attribute_count; i++)
        TRY(check_attribute(*op, &node->attributes[i]));
    return check_tensors(*op, node);
}

/* NULL if the type fits the letter. */
static const char *wanted_instead(char letter, xgraph_type type)
{
    if (letter != 'v' && (type == TYPE_SEQUENCE) != (letter == 'q' || letter == 'l'))
        return type == TYPE_SEQUENCE ? "a tensor" : "a sequence";
    if (letter == 'f' && type != XGRAPH_FLOAT32)
        return "float32";
    if (letter == 'b' && type != XGRAPH_BOOL)
        return "bool";
    if (strchr("isw", letter) && type != XGRAPH_INT32 && type != XGRAPH_INT64)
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
        if (!wanted && strchr("anrw", letter)) {
            first = first ? first : &inputs[i];
            wanted = first->type == inputs[i].type ? wanted : type_name(first->type);
        }
        REQUIRE_MODEL(!wanted, "input '%s' is %s, but must be %s", node->inputs[i]->name,
                      inputs[i].type == TYPE_SEQUENCE ? "a sequence" : type_name(inputs[i].type), wanted);
    }
    return XGRAPH_OK;
}

bool operator_needs_value(const struct operator_row *op, size_t input, bool result_decides_shape)
{
    char letter = input_letter(op, input);
    return strchr("srk", letter) || (result_decides_shape && !strchr("-l", letter));
}
