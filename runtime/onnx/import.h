/* The state of reading one ONNX model. For runtime/onnx/ only. */
#ifndef RUNTIME_ONNX_IMPORT_H
#define RUNTIME_ONNX_IMPORT_H
#include "onnx.pb-c.h"
#include "runtime/graph/graph.h"
#include "runtime/onnx/lacks.h"
#include "runtime/onnx/tensor.h"
#include "runtime/onnx/wire.h"

#include <string.h>

struct local_function {
    const Onnx__FunctionProto *proto;
    Onnx__AttributeProto **defaults;
    size_t default_count, bytes;
};

struct import {
    xgraph_graph *graph;
    struct external_files external;
    struct lacks lacks;
    struct local_function *functions;
    size_t function_count;
    unsigned scopes;      /* how many calls and bodies there have been */
    size_t inlining_work; /* bytes copied and names compared */
    bool names_an_opset, has_narrow_weights;
};

static inline bool is_standard_domain(const char *domain)
{
    return !*or_empty(domain) || !strcmp(domain, "ai.onnx");
}

/* Both succeed if they only note a lack. */
xgraph_status import_initializer(struct import *import, const char *name, const Onnx__TensorProto *proto,
                                 struct extent raw);
xgraph_status import_node(struct import *import, const Onnx__NodeProto *proto);

#endif
