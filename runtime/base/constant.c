#include "runtime/base/constant.h"

#include "runtime/base/shape.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* malloc would keep the memory of a freed one, beside the packed weights that take its place. */
enum { LEAST_MAPPED_BYTES = 1 << 17 };

static void *map_memory(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

xgraph_status constant_create(const void *source, size_t bytes, struct constant **constant)
{
    struct constant *made = (bytes < LEAST_MAPPED_BYTES ? malloc : map_memory)(sizeof *made + bytes);
    REQUIRE_MEMORY(made);
    *made = (struct constant){.references = 1, .bytes = bytes, .data = made + 1};
    if (source)
        memcpy(made->data, source, bytes);
    *constant = made;
    return XGRAPH_OK;
}

xgraph_status constant_in_file(struct extent extent, int narrow_type, struct constant **constant)
{
    struct constant *made = malloc(sizeof *made);
    REQUIRE_MEMORY(made);
    *made = (struct constant){.references = 1,
                              .bytes = extent.bytes * (narrow_type ? 2 : 1),
                              .file = file_retain(extent.file),
                              .offset = extent.offset,
                              .narrow_type = narrow_type};
    *constant = made;
    return XGRAPH_OK;
}

void widen_in_place(int narrow_type, void *floats, size_t count)
{
    char *bytes = floats;
    for (size_t i = 0; i < count; i++) {
        uint16_t narrow;
        memcpy(&narrow, bytes + (count + i) * sizeof narrow, sizeof narrow);
        if (narrow_type == ONNX_FLOAT16)
            memcpy(bytes + i * sizeof(float), &(float){float_from_half(narrow)}, sizeof(float));
        else
            memcpy(bytes + i * sizeof(float), &(uint32_t){(uint32_t)narrow << 16}, sizeof(float));
    }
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
    size_t factor = constant->narrow_type ? 2 : 1, stored = bytes / factor;
    TRY_IN(file_read(constant->file, constant->offset + start / factor, stored, (char *)destination + bytes - stored),
           "%s", constant->file->path);
    if (constant->narrow_type)
        widen_in_place(constant->narrow_type, destination, bytes / sizeof(float));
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
    if (constant->data && constant->bytes >= LEAST_MAPPED_BYTES)
        munmap(constant, sizeof *constant + constant->bytes);
    else
        free(constant);
}
