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

/* Made on first use. NULL for an object with no context. */
struct storage *memory_storage(struct object *object);

/* The same, but such an object gets one in `domain`. */
struct storage *memory_storage_in(struct object *object, struct domain *domain);

void memory_died(struct object *object);

#endif
