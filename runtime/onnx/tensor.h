/* Turns ONNX's TensorProto into constants, wherever it keeps its elements. */
#ifndef RUNTIME_ONNX_TENSOR_H
#define RUNTIME_ONNX_TENSOR_H
#include "runtime/base/constant.h"

struct Onnx__TensorProto;

/* The external-data files of one model that stay open. */
struct external_files {
    const char *model_path;
    struct file **files;
    size_t count;
};

void external_files_close(struct external_files *external);

struct onnx_tensor {
    xgraph_desc desc; /* float32 for every kind of float */
    int stored_type;
    struct constant *constant; /* the caller releases it */
};

/* Decodes the TensorProto in `message` without reading its raw data, which `raw` then locates. */
xgraph_status onnx_tensor_decode(struct extent message, struct Onnx__TensorProto **proto, struct extent *raw);
/* `raw` is as onnx_tensor_decode left it, or all zeros. */
xgraph_status onnx_tensor_convert(const struct Onnx__TensorProto *proto, struct extent raw,
                                  struct external_files *external, struct onnx_tensor *tensor);
/* Reads a file that is one TensorProto into host memory. */
xgraph_status onnx_tensor_read(struct file *file, struct onnx_tensor *tensor);

#endif
