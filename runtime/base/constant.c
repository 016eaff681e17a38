#include "runtime/base/constant.h"

#include <stdlib.h>
#include <string.h>

xgraph_status constant_create(const void *source, size_t bytes, struct constant **constant)
{
    struct constant *made = malloc(sizeof *made + bytes);
    REQUIRE_MEMORY(made);
    *made = (struct constant){.references = 1, .bytes = bytes, .data = made + 1};
    if (source)
        memcpy(made->data, source, bytes);
    *constant = made;
    return XGRAPH_OK;
}

xgraph_status constant_in_file(struct extent extent, struct constant **constant)
{
    struct constant *made = malloc(sizeof *made);
    REQUIRE_MEMORY(made);
    *made = (struct constant){
        .references = 1, .bytes = extent.bytes, .file = file_retain(extent.file), .offset = extent.offset};
    *constant = made;
    return XGRAPH_OK;
}

xgraph_status constant_read(const struct constant *constant, void *destination)
{
    return constant_read_part(constant, 0, constant->bytes, destination);
}

xgraph_status constant_read_part(const struct constant *constant, size_t start, size_t bytes, void *destination)
{
    if (constant->data) {
        memcpy(destination, (const char *)constant->data + start, bytes);
        return XGRAPH_OK;
    }
    TRY_IN(file_read(constant->file, constant->offset + start, bytes, destination), "%s", constant->file->path);
    return file_check_unchanged(constant->file);
}

xgraph_status constant_load(struct constant **constant)
{
    if ((*constant)->data)
        return XGRAPH_OK;
    struct constant *loaded;
    TRY(constant_create(NULL, (*constant)->bytes, &loaded));
    xgraph_status status = constant_read(*constant, loaded->data);
    constant_release(status ? loaded : *constant);
    if (!status)
        *constant = loaded;
    return status;
}

struct constant *constant_retain(struct constant *constant)
{
    constant->references++;
    return constant;
}

void constant_release(struct constant *constant)
{
    if (!constant || --constant->references)
        return;
    file_release(constant->file);
    free(constant);
}
