#include "runtime/onnx/tensor.h"

#include "onnx.pb-c.h"
#include "runtime/base/memory.h"
#include "runtime/base/shape.h"
#include "runtime/onnx/wire.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ONNX's raw data is used as it is");

enum { FIELD_RAW_DATA = 9, MAX_FILES_KEPT_OPEN = 256 };

void external_files_close(struct external_files *external)
{
    for (size_t i = 0; i < external->count; i++)
        file_release(external->files[i]);
    free(external->files);
}

static bool climbs_out(const char *location)
{
    for (const char *part = location; *part; part += strcspn(part, "/"), part += strspn(part, "/"))
        if (strcspn(part, "/") == 2 && !strncmp(part, "..", 2))
            return true;
    return *location == '/';
}

static bool is_inside(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return !strncmp(path, folder, length) && (path[length] == '/' || length == 1);
}

/* A link may lead into the folder that the model itself links to, as in Hugging Face's cache, and nowhere else. */
static xgraph_status resolve(const char *model_path, const char *location, char path[PATH_MAX])
{
    char model[PATH_MAX], folder[PATH_MAX], joined[PATH_MAX];
    REQUIRE_MODEL(!climbs_out(location), "the path leaves the model's folder");
    snprintf(model, sizeof model, "%s", model_path);
    REQUIRE(realpath(dirname(model), folder) && realpath(model_path, model), XGRAPH_IO_ERROR, "%s", strerror(errno));
    REQUIRE_MODEL(snprintf(joined, sizeof joined, "%s/%s", folder, location) < PATH_MAX, "the path is too long");
    REQUIRE(realpath(joined, path), XGRAPH_IO_ERROR, "%s", strerror(errno));
    REQUIRE_MODEL(is_inside(path, folder) || is_inside(path, dirname(model)), "the path leaves the model's folder");
    return XGRAPH_OK;
}

static xgraph_status open_external(struct external_files *external, const char *location, struct file **file)
{
    char path[PATH_MAX];
    TRY(resolve(external->model_path, location, path));
    for (size_t i = 0; i < external->count; i++) {
        *file = external->files[i];
        if (!strcmp((*file)->path, path))
            return XGRAPH_OK;
    }
    TRY(MAKE_ROOM(external->files, external->count));
    TRY(file_open(path, NO_PIPE, file));
    external->files[external->count++] = *file;
    return XGRAPH_OK;
}

static const char *external_entry(const Onnx__TensorProto *proto, const char *key)
{
    for (size_t i = 0; i < proto->n_external_data; i++)
        if (!strcmp(or_empty(proto->external_data[i]->key), key))
            return or_empty(proto->external_data[i]->value);
    return NULL;
}

/* Leaves `number` alone if there is no such entry. */
static xgraph_status external_number(const Onnx__TensorProto *proto, const char *key, uint64_t *number)
{
    const char *text = external_entry(proto, key);
    if (!text)
        return XGRAPH_OK;
    REQUIRE_MODEL(*text && !text[strspn(text, "0123456789")], "its %s '%s' is not a number", key, text);
    *number = strtoull(text, NULL, 10);
    return XGRAPH_OK;
}

static xgraph_status locate_external(const Onnx__TensorProto *proto, struct external_files *external,
                                     const char *location, struct extent *extent)
{
    TRY(open_external(external, location, &extent->file));
    TRY(external_number(proto, "offset", &extent->offset));
    TRY(external_number(proto, "length", &extent->bytes));
    uint64_t size = extent->file->size;
    REQUIRE_MODEL(extent->offset <= size && extent->bytes <= size - extent->offset,
                  "the file is cut off: it has %" PRIu64 " bytes, and the tensor is %" PRIu64 " bytes at %" PRIu64,
                  size, extent->bytes, extent->offset);
    return XGRAPH_OK;
}

static int narrow_type_of(const struct onnx_tensor *tensor)
{
    return tensor->stored_type == ONNX_FLOAT16 || tensor->stored_type == ONNX_BFLOAT16 ? tensor->stored_type : 0;
}

static uint64_t stored_bytes(const struct onnx_tensor *tensor)
{
    size_t held = desc_bytes(&tensor->desc);
    return narrow_type_of(tensor) ? held / 2 : tensor->stored_type == ONNX_FLOAT64 ? held * 2 : held;
}

static xgraph_status check_size(const struct onnx_tensor *tensor, uint64_t bytes)
{
    REQUIRE_MODEL(bytes == stored_bytes(tensor), "%s%s needs %" PRIu64 " bytes of data, but has %" PRIu64,
                  type_name(tensor->stored_type), shape_text(tensor->desc.rank, tensor->desc.dims).text,
                  stored_bytes(tensor), bytes);
    return XGRAPH_OK;
}

static xgraph_status copy_elements(const void *elements, size_t bytes, struct onnx_tensor *tensor)
{
    TRY(check_size(tensor, bytes));
    TRY(constant_create(NULL, desc_bytes(&tensor->desc), &tensor->constant));
    char *held = tensor->constant->data;
    for (size_t i = 0; tensor->stored_type == ONNX_FLOAT64 && i < bytes / sizeof(double); i++) {
        double wide;
        memcpy(&wide, (const char *)elements + i * sizeof wide, sizeof wide);
        element_set_double(XGRAPH_FLOAT32, held, (int64_t)i, wide);
    }
    if (bytes && tensor->stored_type != ONNX_FLOAT64)
        memcpy(held + tensor->constant->bytes - bytes, elements, bytes);
    if (narrow_type_of(tensor))
        widen_in_place(tensor->stored_type, held, bytes / sizeof(uint16_t));
    return XGRAPH_OK;
}

/* Elements of one or two bytes each take an int32 there. */
static xgraph_status copy_small_elements(const Onnx__TensorProto *proto, struct onnx_tensor *tensor)
{
    size_t size = narrow_type_of(tensor) ? sizeof(uint16_t) : 1;
    char *packed = malloc(proto->n_int32_data * size + 1);
    REQUIRE_MEMORY(packed);
    for (size_t i = 0; i < proto->n_int32_data; i++)
        memcpy(packed + i * size, size == 1 ? &(int32_t){proto->int32_data[i] != 0} : &proto->int32_data[i], size);
    xgraph_status status = copy_elements(packed, proto->n_int32_data * size, tensor);
    free(packed);
    return status;
}

static xgraph_status copy_inline_data(const Onnx__TensorProto *proto, struct onnx_tensor *tensor)
{
    if (proto->has_raw_data)
        return copy_elements(proto->raw_data.data, proto->raw_data.len, tensor);
    switch (tensor->stored_type) {
    case XGRAPH_FLOAT32:
        return copy_elements(proto->float_data, proto->n_float_data * sizeof(float), tensor);
    case ONNX_FLOAT64:
        return copy_elements(proto->double_data, proto->n_double_data * sizeof(double), tensor);
    case XGRAPH_INT64:
        return copy_elements(proto->int64_data, proto->n_int64_data * sizeof(int64_t), tensor);
    case XGRAPH_INT32:
        return copy_elements(proto->int32_data, proto->n_int32_data * sizeof(int32_t), tensor);
    default:
        return copy_small_elements(proto, tensor);
    }
}

static xgraph_status read_doubles(struct extent raw, struct onnx_tensor *tensor)
{
    void *doubles = malloc(raw.bytes + 1);
    REQUIRE_MEMORY(doubles);
    xgraph_status status = file_read(raw.file, raw.offset, raw.bytes, doubles);
    if (!status)
        status = copy_elements(doubles, raw.bytes, tensor);
    free(doubles);
    return status;
}

/* A model may have a file for each tensor, and so more files than a process may keep open. */
static xgraph_status read_and_close_last(struct external_files *external, struct onnx_tensor *tensor)
{
    xgraph_status status = constant_load(&tensor->constant);
    file_release(external->files[--external->count]);
    if (status)
        constant_release(tensor->constant);
    return status;
}

xgraph_status onnx_tensor_convert(const Onnx__TensorProto *proto, struct extent raw, struct external_files *external,
                                  struct onnx_tensor *tensor)
{
    TRY(type_check(type_held_as(proto->data_type)));
    TRY(shape_check((int64_t)proto->n_dims, proto->dims));
    *tensor =
        (struct onnx_tensor){.desc = {.type = (xgraph_type)type_held_as(proto->data_type), .rank = (int)proto->n_dims},
                             .stored_type = proto->data_type};
    for (size_t i = 0; i < proto->n_dims; i++)
        tensor->desc.dims[i] = proto->dims[i];

    if (proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL) {
        const char *location = or_empty(external_entry(proto, "location"));
        raw = (struct extent){.bytes = stored_bytes(tensor)};
        TRY_IN(locate_external(proto, external, location, &raw), "external data '%s'", location);
    }
    if (!raw.file)
        return copy_inline_data(proto, tensor);
    TRY(check_size(tensor, raw.bytes));
    TRY(tensor->stored_type == ONNX_FLOAT64 ? read_doubles(raw, tensor)
                                            : constant_in_file(raw, narrow_type_of(tensor), &tensor->constant));
    return external->count > MAX_FILES_KEPT_OPEN ? read_and_close_last(external, tensor) : XGRAPH_OK;
}

xgraph_status onnx_tensor_decode(struct extent message, Onnx__TensorProto **proto, struct extent *raw)
{
    struct extent raw_field = {.offset = message.offset};
    *raw = (struct extent){0};
    for (struct extent rest = message; rest.bytes;) {
        uint64_t start = rest.offset;
        struct wire_field field;
        TRY(wire_next(&rest, &field));
        if (field.number == FIELD_RAW_DATA && field.delimited) {
            *raw = field.payload;
            raw_field = (struct extent){.offset = start, .bytes = rest.offset - start};
        }
    }
    ProtobufCMessage *decoded;
    TRY(wire_decode(message, &raw_field, &onnx__tensor_proto__descriptor, &decoded));
    *proto = (Onnx__TensorProto *)decoded;
    return XGRAPH_OK;
}

xgraph_status onnx_tensor_read(struct file *file, struct onnx_tensor *tensor)
{
    Onnx__TensorProto *proto;
    struct extent raw;
    TRY(onnx_tensor_decode((struct extent){file, 0, file->size}, &proto, &raw));
    struct external_files external = {.model_path = file->path};
    xgraph_status status = onnx_tensor_convert(proto, raw, &external, tensor);
    external_files_close(&external);
    wire_free(&proto->base);
    TRY(status);
    status = constant_load(&tensor->constant);
    if (status)
        constant_release(tensor->constant);
    return status;
}
