/* Objects that are memory: buffers, images, their views, and allocations. Any thread may call this. */
#ifndef TRACER_MODEL_MEMORY_MEMORY_H
#define TRACER_MODEL_MEMORY_MEMORY_H
#include "tracer/model/memory/storage.h"

/* An array's layers are its last dimension. Dimensions that it lacks have extent 1. */
struct image_layout {
    uint64_t element_bytes, extent[3], row_pitch, slice_pitch;
    bool is_row_array; /* an array of one-dimensional images */
};

/* Each of these takes a NULL object, and is called before the handle is given to the program. */
static inline void memory_attach(struct object *object, enum access_mode kernel_mode, bool starts_unwritten)
{
    if (object) {
        object->as_memory.kernel_mode = kernel_mode;
        object->as_memory.starts_unwritten = starts_unwritten;
    }
}
void memory_set_layout(struct object *object, const struct image_layout *layout);
void memory_view(struct object *object, struct object *base, uint64_t offset);
void memory_wrap(struct thread *thread, struct object *object, const void *host, uint64_t bytes);

/* Made on first use. An object with no context gets one in `domain`, or none if that is NULL. */
struct storage *memory_storage_in(struct object *object, struct domain *domain);

static inline struct storage *memory_storage(struct object *object)
{
    struct storage *storage = LOAD(object->as_memory.storage);
    return likely(storage) ? storage : memory_storage_in(object, NULL);
}

void memory_died(struct object *object);

#endif
