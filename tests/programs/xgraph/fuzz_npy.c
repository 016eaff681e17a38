/* Reads any bytes as a .npy file of each type. What is accepted must come back unchanged from the writer. */
#include "runtime/base/shape.h"
#include "runtime/command/npy.h"
#include "tests/programs/xgraph/fuzz.h"

static struct constant *read_as(const char *path, xgraph_type type, xgraph_desc *desc)
{
    struct file *file;
    struct constant *elements;
    if (file_open(path, NO_PIPE, &file))
        abort();
    bool read = succeeded(npy_read(file, type, desc, &elements));
    file_release(file);
    return read ? elements : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const xgraph_type types[] = {XGRAPH_FLOAT32, XGRAPH_INT32, XGRAPH_INT64, XGRAPH_BOOL};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        const char *path = as_file(data, size);
        xgraph_desc desc, desc_again;
        struct constant *elements = read_as(path, types[i], &desc);
        if (!elements)
            continue;
        struct constant *again = npy_write(path, &desc, elements->data) ? NULL : read_as(path, types[i], &desc_again);
        if (!again || !desc_same_layout(&desc, &desc_again) || memcmp(again->data, elements->data, again->bytes) != 0)
            abort();
        constant_release(again);
        constant_release(elements);
    }
    return 0;
}
