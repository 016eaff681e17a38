/* Finds out how many bytes of host memory a oneDNN memory object stands for, with --deep. */
#include "interpose/onednn/onednn.h"
#include "tracer/events/deep.h"

enum { MOST_DIMENSIONS = 12, FORMAT_BLOCKED = 2, FIRST_TYPE_OF_FOUR_BITS = 11 };
enum { QUERY_STRIDES = 14, QUERY_DIMENSION_COUNT = 256, QUERY_DATA_TYPE = 258, QUERY_PADDED = 260, QUERY_FORMAT = 262 };

/* The start of oneDNN 2's descriptor, which later versions answer queries about. */
struct layout {
    int count;
    int64_t dimensions[MOST_DIMENSIONS];
    int data_type;
    int64_t padded[MOST_DIMENSIONS], padded_offsets[MOST_DIMENSIONS], offset;
    int format;
    int64_t strides[MOST_DIMENSIONS];
};

static bool read_layout(const struct onednn_target *target, const void *desc, struct layout *layout)
{
    if (target->major == 2) {
        *layout = *(const struct layout *)desc;
        return true;
    }
    const int64_t *padded = NULL, *strides = NULL;
    int (*query)(const void *, int, void *) = target->extents.query;
    if (!query || query(desc, QUERY_DIMENSION_COUNT, &layout->count) ||
        query(desc, QUERY_DATA_TYPE, &layout->data_type) || query(desc, QUERY_FORMAT, &layout->format) ||
        query(desc, QUERY_PADDED, &padded) || query(desc, QUERY_STRIDES, &strides) || !strides)
        return false;
    for (int i = 0; i < layout->count && i < MOST_DIMENSIONS; i++) {
        layout->padded[i] = padded[i];
        layout->strides[i] = strides[i];
    }
    return true;
}

/* The library's own size counts a whole stride after the last row, which a view into a larger array need not have. */
static uint64_t least_bytes(const struct onednn_target *target, const void *desc)
{
    struct layout layout = {0};
    if (!read_layout(target, desc, &layout) || layout.format != FORMAT_BLOCKED || layout.count > MOST_DIMENSIONS)
        return 0;
    uint64_t bytes = target->extents.type_bytes(layout.data_type);
    for (int i = 0; i < layout.count; i++)
        if (layout.strides[i] || layout.padded[i] <= 0) /* a stride of 0 repeats the same elements */
            bytes = capped_product(bytes, layout.padded[i] > 0 ? layout.padded[i] : 0);
    return smaller(layout.data_type >= FIRST_TYPE_OF_FOUR_BITS ? bytes / 2 : bytes, target->extents.bytes(desc));
}

void onednn_check_extent(struct call *call, const struct onednn_target *target, struct object *memory)
{
    const struct onednn_extent_functions *ask = &target->extents;
    const void *desc = NULL, *engine = NULL;
    void *data = NULL;
    int kind = 0;
    /* On other engines, the handle of its data may be that of a buffer. */
    if (!memory || target->cpu_runtime == RUNTIME_SYCL || !ask->desc_of || !ask->engine_of || !ask->kind_of ||
        !ask->bytes || !ask->type_bytes || !target->get_data_handle || ask->engine_of(memory->handle, &engine) ||
        !engine || ask->kind_of(engine, &kind) || kind != ENGINE_CPU || ask->desc_of(memory->handle, &desc) ||
        target->get_data_handle(memory->handle, &data) || !data)
        return;
    uint64_t bytes = least_bytes(target, desc);
    if (bytes)
        check_heap_block(call, (struct run){(uintptr_t)data, capped_sum((uintptr_t)data, bytes)},
                         name_printf("the data of %s", object_name(memory).text).text, memory);
}
