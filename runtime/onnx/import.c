/* Reads an ONNX model into a graph, one field at a time. */
#include "onnx.pb-c.h"
#include "runtime/graph/graph.h"
#include "runtime/onnx/tensor.h"
#include "runtime/onnx/wire.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { MODEL_GRAPH = 7, MODEL_OPSET = 8 };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, GRAPH_SPARSE_INITIALIZER = 15 };

struct import {
    xgraph_graph *graph;
    struct external_files external;
    bool names_an_opset;
};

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

static bool is_standard_domain(const char *domain)
{
    return !*or_empty(domain) || !strcmp(domain, "ai.onnx");
}

static xgraph_status read_opset(struct import *import, const void *message)
{
    const Onnx__OperatorSetIdProto *opset = message;
    import->names_an_opset = true;
    if (import->graph || !is_standard_domain(opset->domain))
        return XGRAPH_OK;
    return xgraph_graph_create((int)MAX(MIN(opset->version, INT_MAX), 0), &import->graph);
}

static xgraph_status add_initializer(struct import *import, const Onnx__TensorProto *proto, struct extent raw)
{
    struct onnx_tensor tensor;
    TRY_IN(onnx_tensor_convert(proto, raw, &import->external, &tensor), "initializer '%s'", or_empty(proto->name));
    xgraph_status status = graph_add_constant(import->graph, proto->name, &tensor.desc, tensor.constant);
    constant_release(tensor.constant);
    return status;
}

static xgraph_status read_initializer(struct import *import, struct extent message)
{
    Onnx__TensorProto *proto;
    struct extent raw;
    TRY(onnx_tensor_decode(message, &proto, &raw));
    xgraph_status status = add_initializer(import, proto, raw);
    wire_free(&proto->base);
    return status;
}

static xgraph_status convert_type(const Onnx__TypeProto *type, xgraph_desc *desc, const char **symbols)
{
    REQUIRE(type && type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE, XGRAPH_UNSUPPORTED,
            "only tensors are supported");
    TRY(type_check(type->tensor_type->elem_type));
    *desc = (xgraph_desc){.type = (xgraph_type)type->tensor_type->elem_type, .rank = XGRAPH_DYNAMIC};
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
    TRY_IN(convert_type(input->type, &desc, symbols), "input '%s'", name);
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
    return xgraph_graph_add_output(import->graph, or_empty(((const Onnx__ValueInfoProto *)message)->name));
}

static xgraph_status convert_tensor_attribute(struct import *import, const Onnx__TensorProto *proto,
                                              struct arena *scratch, xgraph_attribute *attribute)
{
    REQUIRE_MODEL(proto, "it has no tensor");
    struct onnx_tensor tensor;
    TRY(onnx_tensor_convert(proto, (struct extent){0}, &import->external, &tensor));
    void *data = arena_allocate(scratch, 1, tensor.constant->bytes);
    *attribute = (xgraph_attribute){.kind = XGRAPH_ATTRIBUTE_TENSOR, .data = data};
    attribute->desc = arena_copy(scratch, &tensor.desc, sizeof tensor.desc);
    xgraph_status status = data && attribute->desc ? constant_read(tensor.constant, data) : OUT_OF_MEMORY();
    constant_release(tensor.constant);
    return status;
}

static xgraph_status convert_string_attribute(ProtobufCBinaryData text, struct arena *scratch,
                                              xgraph_attribute *attribute)
{
    char *terminated = arena_allocate(scratch, 1, text.len + 1);
    REQUIRE_MEMORY(terminated);
    if (text.len)
        memcpy(terminated, text.data, text.len);
    *attribute = (xgraph_attribute){.kind = XGRAPH_ATTRIBUTE_STRING, .data = terminated};
    return XGRAPH_OK;
}

static xgraph_status convert_attribute(struct import *import, const Onnx__AttributeProto *proto, struct arena *scratch,
                                       xgraph_attribute *attribute)
{
    switch (proto->type) {
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT:
        *attribute = (xgraph_attribute){.kind = XGRAPH_ATTRIBUTE_INTS, .count = 1, .data = &proto->i};
        return XGRAPH_OK;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS:
        *attribute = (xgraph_attribute){.kind = XGRAPH_ATTRIBUTE_INTS, .count = proto->n_ints, .data = proto->ints};
        return XGRAPH_OK;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT:
        *attribute = (xgraph_attribute){.kind = XGRAPH_ATTRIBUTE_FLOATS, .count = 1, .data = &proto->f};
        return XGRAPH_OK;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS:
        *attribute =
            (xgraph_attribute){.kind = XGRAPH_ATTRIBUTE_FLOATS, .count = proto->n_floats, .data = proto->floats};
        return XGRAPH_OK;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING:
        return convert_string_attribute(proto->s, scratch, attribute);
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR:
        return convert_tensor_attribute(import, proto->t, scratch, attribute);
    default:
        return FAIL(XGRAPH_UNSUPPORTED, "only numbers, strings and tensors are supported");
    }
}

static xgraph_status add_node(struct import *import, const Onnx__NodeProto *proto, struct arena *scratch)
{
    char op[128];
    bool standard = is_standard_domain(proto->domain);
    snprintf(op, sizeof op, "%s%s%s", standard ? "" : proto->domain, standard ? "" : ".", or_empty(proto->op_type));
    const char *name = *or_empty(proto->name) || !proto->n_output ? or_empty(proto->name) : proto->output[0];

    xgraph_attribute *attributes = arena_allocate(scratch, proto->n_attribute, sizeof *attributes);
    REQUIRE_MEMORY(attributes);
    for (size_t i = 0; i < proto->n_attribute; i++) {
        const char *key = or_empty(proto->attribute[i]->name);
        TRY_IN(convert_attribute(import, proto->attribute[i], scratch, &attributes[i]),
               "node '%s' (%s): attribute '%s'", name, op, key);
        attributes[i].name = key;
    }
    xgraph_node node = {
        .op = op,
        .name = name,
        .inputs = (const char *const *)proto->input,
        .input_count = proto->n_input,
        .outputs = (const char *const *)proto->output,
        .output_count = proto->n_output,
        .attributes = attributes,
        .attribute_count = proto->n_attribute,
    };
    return xgraph_graph_add_node(import->graph, &node);
}

static xgraph_status read_node(struct import *import, const void *message)
{
    struct arena scratch = {0};
    xgraph_status status = add_node(import, message, &scratch);
    arena_free(&scratch);
    return status;
}

static xgraph_status read_weights(struct import *import, const struct wire_field *field)
{
    REQUIRE(field->number != GRAPH_SPARSE_INITIALIZER, XGRAPH_UNSUPPORTED, "sparse initializers are not supported");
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
    REQUIRE(import->graph, XGRAPH_UNSUPPORTED, "it uses only operators outside ai.onnx, which are not supported");
    return each_field(import, model, read_graph);
}

xgraph_status xgraph_graph_load(const char *path, xgraph_graph **graph)
{
    REQUIRE_NOT_NULL(path && graph);
    struct file *file;
    TRY_IN(file_open(path, &file), "%s", path);
    struct import import = {.external.model_path = path};
    xgraph_status status = read_model(&import, file);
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
