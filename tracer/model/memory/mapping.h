/* A part of a storage that is mapped, and the host's view of it. Guarded by the lock of the storage's domain. */
#ifndef TRACER_MODEL_MEMORY_MAPPING_H
#define TRACER_MODEL_MEMORY_MAPPING_H
#include "tracer/model/memory/storage.h"

struct mapping {
    struct side side;
    struct range in_storage, view; /* the second is in the address space */
    uint64_t arrival;
    unsigned holders; /* the storage, and the accesses that will begin and end it */
    bool is_active;   /* its map command is pending or complete at a known place in the order, and its unmap is not */
    bool is_ending;   /* an unmap has been enqueued */
    bool shares_view; /* with another mapping, so either may keep it. Guarded by the address space's lock */
};

/* Where a buffer's last mapping was. Guarded by the address space's lock. */
struct ended_view {
    struct range range;
    struct object_ref memory;
    struct origin unmap;
};

/* `map` is the access of the command that begins it. */
struct mapping *mapping_begin(struct access *map, struct run view);

/* One that an unmap of this pointer would end, or NULL. */
struct mapping *mapping_find(const struct object *memory, const void *pointer);

/* For the access of a map or an unmap whose command is now pending. */
void mapping_change(struct access *access);

void mapping_end(struct mapping *mapping, struct storage *storage);
void mapping_drop(struct mapping *mapping);
void mapping_forget_ended(struct storage *storage);

#endif
