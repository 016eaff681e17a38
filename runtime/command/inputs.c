#include "runtime/command/command.h"
#include "runtime/command/npy.h"
#include "runtime/command/seeded.h"
#include "runtime/onnx/tensor.h"

#include <stdio.h>
#include <string.h>

/* A pipe's name tells nothing. An ONNX tensor starts with the key of its dimensions or of its type. */
static bool holds_onnx_tensor(const struct file *file)
{
    enum { DIMS_KEY = 0x08, PACKED_DIMS_KEY = 0x0a, TYPE_KEY = 0x10 };
    const char *extension = strrchr(file->path, '.');
    uint8_t first;
    if (file->was_pipe && !file_read(file, 0, 1, &first))
        return first == DIMS_KEY || first == PACKED_DIMS_KEY || first == TYPE_KEY;
    return extension && !strcasecmp(extension, ".pb");
}

static xgraph_status read_open_file(struct file *file, xgraph_type type, struct host_tensor *tensor)
{
    if (!holds_onnx_tensor(file))
        return npy_read(file, type, &tensor->desc, &tensor->elements);
    struct onnx_tensor read;
    TRY(onnx_tensor_read(file, &read));
    *tensor = (struct host_tensor){read.desc, read.constant};
    return XGRAPH_OK;
}

static xgraph_status read_file(const char *path, xgraph_type type, struct host_tensor *tensor)
{
    struct file *file;
    TRY(file_open(path, ANY_PIPE, &file));
    xgraph_status status = read_open_file(file, type, tensor);
    file_release(file);
    return status;
}

static xgraph_status unknown_input(const xgraph_partition *partition, const char *argument)
{
    char names[512] = "";
    const xgraph_input *input;
    for (size_t i = 0; (input = xgraph_partition_input(partition, i)); i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s'%s'", i ? ", " : "", input->name);
    return FAIL(XGRAPH_INVALID_ARGUMENT, "the model has no input '%.*s': it takes %s", (int)strcspn(argument, "="),
                argument, *names ? names : "none");
}

/* Either half of NAME=FILE may hold a '=' too. */
static xgraph_status read_argument(const char *argument, const xgraph_partition *partition, struct host_tensor *tensors)
{
    const xgraph_input *input;
    for (size_t i = 0; (input = xgraph_partition_input(partition, i)); i++) {
        size_t length = strlen(input->name);
        if (strncmp(argument, input->name, length) != 0 || argument[length] != '=')
            continue;
        const char *path = argument + length + 1;
        REQUIRE_ARGUMENT(!tensors[i].elements, "input '%s' is given twice", input->name);
        TRY_IN(read_file(path, input->desc.type, &tensors[i]), "input '%s': %s", input->name, path);
        return XGRAPH_OK;
    }
    return unknown_input(partition, argument);
}

/* A dynamic dimension follows the same one of another input, as a mask follows its tokens. Otherwise it is 1. */
static int64_t choose_dimension(const xgraph_partition *partition, const struct host_tensor *tensors, int axis)
{
    const xgraph_input *other;
    for (size_t i = 0; (other = xgraph_partition_input(partition, i)); i++)
        if (tensors[i].elements && axis < MIN(other->desc.rank, tensors[i].desc.rank) &&
            other->desc.dims[axis] == XGRAPH_DYNAMIC)
            return tensors[i].desc.dims[axis];
    return 1;
}

/* Integers are 0 or 1, which suits indices and masks alike. */
static xgraph_status seed_input(const xgraph_partition *partition, struct host_tensor *tensors, size_t index)
{
    const xgraph_input *input = xgraph_partition_input(partition, index);
    xgraph_desc desc = input->desc;
    REQUIRE_ARGUMENT(!input->decides_shape, "a shape depends on its elements, so give it with --input");
    REQUIRE_ARGUMENT(desc.rank != XGRAPH_DYNAMIC, "the model does not say its shape, so give it with --input");
    for (int axis = 0; axis < desc.rank; axis++)
        if (desc.dims[axis] == XGRAPH_DYNAMIC)
            desc.dims[axis] = choose_dimension(partition, tensors, axis);
    TRY(desc_check(&desc));
    struct constant *elements;
    TRY(constant_create(NULL, desc_bytes(&desc), &elements));
    tensors[index] = (struct host_tensor){desc, elements};
    uint64_t seed = index + 1;
    for (int64_t i = 0, count = shape_count(desc.rank, desc.dims); i < count; i++) {
        float value = seeded_float(&seed);
        element_set_double(desc.type, elements->data, i,
                           desc.type == XGRAPH_FLOAT32 ? value : (double)(i == 0 || value > 0));
    }
    return XGRAPH_OK;
}

xgraph_status read_inputs(const struct options *options, const xgraph_partition *partition, struct host_tensor *tensors)
{
    for (size_t i = 0; i < options->input_count; i++)
        TRY(read_argument(options->inputs[i], partition, tensors));
    const xgraph_input *input;
    for (size_t i = 0; (input = xgraph_partition_input(partition, i)); i++) {
        if (tensors[i].elements)
            continue;
        TRY_IN(seed_input(partition, tensors, i), "input '%s'", input->name);
        if (options->input_count) { /* more likely forgotten than meant */
            error_set("input '%s' was not given, and has seeded values", input->name);
            fprintf(stderr, "xgraph: %s\n", error_message());
        }
    }
    return XGRAPH_OK;
}
