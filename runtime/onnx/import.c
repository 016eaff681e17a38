/* Reads an ONNX model into a graph, one field at a time. */
#include "runtime/onnx/import.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25, FUNCTION_DEFAULT = 11 };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, GRAPH_SPARSE_INITIALIZER = 15 };

typedef xgraph_status message_reader(struct import *import, const void *message);

static xgraph_status decode_with(message_reader *reader, struct import *import, struct extent extent,
                                 const ProtobufCMessageDescriptor *descriptor)
{
    ProtobufCMessage *message;
    TRY(wire_decode(extent, NULL, descriptor, &message));
    xgraph_status status = reader(import, message);
    wire_free(message);
    return status;
}

static xgraph_status read_opset(struct import *import, const void *message)
{
    const Onnx__OperatorSetIdProto *opset = message;
    import->names_an_opset = true;
    if (import->graph || !is_standard_domain(opset->domain))
        return XGRAPH_OK;
    xgraph_status status = xgraph_graph_create((int)MAX(MIN(opset->version, INT_MAX), 0), &import->graph);
    if (status != XGRAPH_UNSUPPORTED)
        return status;
    TRY(note_lack(&import->lacks, status, NULL, NULL, NULL));
    return xgraph_graph_create(MAX_OPSET, &import->graph); /* to find what else is lacking */
}

static xgraph_status add_constant(struct import *import, const char *name, const Onnx__TensorProto *proto,
                                  struct extent raw)
{
    struct onnx_tensor tensor;
    TRY(onnx_tensor_convert(proto, raw, &import->external, &tensor));
    import->has_narrow_weights |= tensor.stored_type == ONNX_FLOAT16 || tensor.stored_type == ONNX_BFLOAT16;
    xgraph_status status = graph_add_constant(import->graph, name, &tensor.desc, tensor.constant);
    constant_release(tensor.constant);
    return status;
}

xgraph_status import_initializer(struct import *import, const char *name, const Onnx__TensorProto *proto,
                                 struct extent raw)
{
    return note_lack(&import->lacks, add_constant(import, name, proto, raw), "initializer", name, NULL);
}

static xgraph_status read_initializer(struct import *import, struct extent message)
{
    Onnx__TensorProto *proto;
    struct extent raw;
    TRY(onnx_tensor_decode(message, &proto, &raw));
    xgraph_status status = import_initializer(import, or_empty(proto->name), proto, raw);
    wire_free(&proto->base);
    return status;
}

/* A model with narrow weights is run in float32 throughout, its inputs and outputs too. */
static xgraph_status convert_element_type(const struct import *import, int64_t declared, xgraph_type *type)
{
    bool widened = import->has_narrow_weights && declared != ONNX_FLOAT64;
    *type = (xgraph_type)(widened ? type_held_as(declared) : declared);
    return type_check(*type);
}

static xgraph_status convert_type(const struct import *import, const Onnx__TypeProto *type, xgraph_desc *desc,
                                  const char **symbols)
{
    REQUIRE(type && type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE, XGRAPH_UNSUPPORTED,
            "only tensors are supported");
    *desc = (xgraph_desc){.rank = XGRAPH_DYNAMIC};
    TRY(convert_element_type(import, type->tensor_type->elem_type, &desc->type));
    const Onnx__TensorShapeProto *shape = type->tensor_type->shape;
    if (!shape)
        return XGRAPH_OK;
    REQUIRE(shape->n_dim <= XGRAPH_MAX_RANK, XGRAPH_UNSUPPORTED, "its rank is over %d", XGRAPH_MAX_RANK);
    desc->rank = (int)shape->n_dim;
    for (int i = 0; i < desc->rank; i++) {
        const Onnx__TensorShapeProto__Dimension *dim = shape->dim[i];
        bool known = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        desc->dims[i] = known ? dim->dim_value : XGRAPH_DYNAMIC;
        if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM)
            symbols[i] = dim->dim_param;
    }
    return XGRAPH_OK;
}

static xgraph_status read_input(struct import *import, const void *message)
{
    const Onnx__ValueInfoProto *input = message;
    const char *name = or_empty(input->name), *symbols[XGRAPH_MAX_RANK] = {0};
    struct value *value = graph_find(import->graph, name);
    if (value && value->origin == VALUE_CONSTANT)
        return XGRAPH_OK; /* older exporters list their weights as inputs too */
    xgraph_desc desc;
    xgraph_status status = convert_type(import, input->type, &desc, symbols);
    if (status)
        return note_lack(&import->lacks, status, "input", name, NULL);
    TRY(xgraph_graph_add_input(import->graph, name, &desc));
    value = graph_find(import->graph, name);
    for (int i = 0; i < desc.rank; i++) {
        if (*or_empty(symbols[i]) && strcmp(symbols[i], "?") != 0) {
            value->symbols[i] = arena_string(&import->graph->arena, symbols[i]);
            REQUIRE_MEMORY(value->symbols[i]);
        }
    }
    return XGRAPH_OK;
}

static xgraph_status read_output(struct import *import, const void *message)
{
    const Onnx__ValueInfoProto *output = message;
    const Onnx__TypeProto *type = output->type;
    if (type && type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE && type->tensor_type->elem_type)
        TRY(note_lack(&import->lacks, convert_element_type(import, type->tensor_type->elem_type, &(xgraph_type){0}),
                      "output", or_empty(output->name), NULL));
    return xgraph_graph_add_output(import->graph, or_empty(output->name));
}

static xgraph_status read_node(struct import *import, const void *message)
{
    return import_node(import, message);
}

static xgraph_status read_weights(struct import *import, const struct wire_field *field)
{
    if (field->number == GRAPH_SPARSE_INITIALIZER)
        return note_lack(&import->lacks, FAIL(XGRAPH_UNSUPPORTED, "sparse initializers are not supported"), NULL, NULL,
                         NULL);
    return field->number == GRAPH_INITIALIZER ? read_initializer(import, field->payload) : XGRAPH_OK;
}

static xgraph_status read_structure(struct import *import, const struct wire_field *field)
{
    switch (field->number) {
    case GRAPH_NODE:
        return decode_with(read_node, import, field->payload, &onnx__node_proto__descriptor);
    case GRAPH_INPUT:
        return decode_with(read_input, import, field->payload, &onnx__value_info_proto__descriptor);
    case GRAPH_OUTPUT:
        return decode_with(read_output, import, field->payload, &onnx__value_info_proto__descriptor);
    default:
        return XGRAPH_OK;
    }
}

static xgraph_status each_field(struct import *import, struct extent message,
                                xgraph_status (*read)(struct import *, const struct wire_field *))
{
    while (message.bytes) {
        struct wire_field field;
        TRY(wire_next(&message, &field));
        if (field.delimited)
            TRY(read(import, &field));
    }
    return XGRAPH_OK;
}

static xgraph_status read_opsets(struct import *import, const struct wire_field *field)
{
    if (field->number != MODEL_OPSET)
        return XGRAPH_OK;
    return decode_with(read_opset, import, field->payload, &onnx__operator_set_id_proto__descriptor);
}

/* The onnx.proto of the build may be too old to have these. They belong to the latest function. */
static xgraph_status read_defaults(struct import *import, const struct wire_field *field)
{
    struct local_function *function = &import->functions[import->function_count - 1];
    ProtobufCMessage *attribute;
    if (field->number != FUNCTION_DEFAULT)
        return XGRAPH_OK;
    TRY(MAKE_ROOM(function->defaults, function->default_count));
    TRY(wire_decode(field->payload, NULL, &onnx__attribute_proto__descriptor, &attribute));
    function->defaults[function->default_count++] = (Onnx__AttributeProto *)attribute;
    return XGRAPH_OK;
}

static xgraph_status read_functions(struct import *import, const struct wire_field *field)
{
    ProtobufCMessage *proto;
    if (field->number != MODEL_FUNCTION)
        return XGRAPH_OK;
    TRY(MAKE_ROOM(import->functions, import->function_count));
    TRY(wire_decode(field->payload, NULL, &onnx__function_proto__descriptor, &proto));
    const Onnx__FunctionProto *function = (Onnx__FunctionProto *)proto;
    import->functions[import->function_count++] =
        (struct local_function){.proto = function, .bytes = field->payload.bytes};
    for (size_t i = 0; i < function->n_opset_import; i++) /* a model of nothing but calls need not name ONNX's own */
        TRY(read_opset(import, function->opset_import[i]));
    return each_field(import, field->payload, read_defaults);
}

static void free_functions(struct import *import)
{
    for (struct local_function *function = import->functions; import->function_count--; function++) {
        for (size_t i = 0; i < function->default_count; i++)
            wire_free(&function->defaults[i]->base);
        free(function->defaults);
        wire_free((ProtobufCMessage *)&function->proto->base);
    }
    free(import->functions);
}

static xgraph_status read_graph(struct import *import, const struct wire_field *field)
{
    if (field->number != MODEL_GRAPH)
        return XGRAPH_OK;
    TRY(each_field(import, field->payload, read_weights));
    return each_field(import, field->payload, read_structure);
}

static xgraph_status read_model(struct import *import, struct file *file)
{
    struct extent model = {file, 0, file->size};
    TRY(each_field(import, model, read_opsets));
    REQUIRE_MODEL(import->names_an_opset, "the file is cut off or is not an ONNX model: it names no opset");
    TRY(each_field(import, model, read_functions));
    if (!import->graph)
        TRY(xgraph_graph_create(MAX_OPSET, &import->graph));
    return report_lacks(&import->lacks, each_field(import, model, read_graph));
}

xgraph_status xgraph_graph_load(const char *path, xgraph_graph **graph)
{
    REQUIRE_NOT_NULL(path && graph);
    struct file *file;
    TRY_IN(file_open(path, OPEN_PIPE, &file), "%s", path);
    struct import import = {.external.model_path = path};
    xgraph_status status = read_model(&import, file);
    free_functions(&import);
    arena_free(&import.lacks.arena);
    external_files_close(&import.external);
    file_release(file);
    if (status) {
        xgraph_graph_destroy(import.graph);
        error_prefix("%s", path);
        return status;
    }
    *graph = import.graph;
    return XGRAPH_OK;
}
