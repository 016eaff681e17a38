/* Memory objects that the program names by pointers, also interior ones: SVM and USM. The handle is the first byte.
 * Any thread may call this. */
#ifndef TRACER_MODEL_MEMORY_ALLOCATION_H
#define TRACER_MODEL_MEMORY_ALLOCATION_H
#include "tracer/model/memory/range_map.h"
#include "tracer/model/objects/object.h"
#include "tracer/os/array.h"

enum allocation_kind {
    ALLOCATION_DEVICE, /* the host cannot touch it */
    ALLOCATION_MAPPED, /* the host may touch it while it is mapped */
    ALLOCATION_SHARED, /* the host may always touch it */
    ALLOCATION_HOST,   /* the same, and most drivers take it for plain host memory in other contexts */
};

/* What a call takes for a pointer. */
enum pointer_rule {
    POINTER_HOST,      /* the call is not meant for allocations, though the pointer may be in one */
    POINTER_ANY,       /* plain host memory, or an allocation of the call's context */
    POINTER_ALLOCATED, /* only such an allocation */
};

/* Reused but never freed, so a stale pointer stays readable. */
struct allocation {
    struct range range;
    struct object_ref object;
    enum allocation_kind kind;
    bool is_live;
    bool is_pool;             /* a library hands it out in parts that we do not see */
    bool has_blocks;          /* ... or that we do: a kernel's touch then ends where its part does */
    bool has_atomics;         /* it is made for kernels that run at once */
    bool is_coherent;         /* the host sees what a kernel writes there while that runs */
    bool is_reached_directly; /* a kernel that uses it is given a pointer to it, and finds none in memory */
    bool is_programs_own;     /* the driver only knows of it, and the program frees it as any other memory */
    bool is_being_freed;      /* a command that frees it has been enqueued */
    bool is_on_heap;          /* the driver's free of it will be seen and held back, also where a command does it */
    bool is_kept;             /* it is freed, but nobody else can get its address */
    bool is_padded;           /* the driver's block begins GUARD_BYTES earlier */
    bool is_announced;        /* to Memcheck */
    ARRAY(struct run) blocks; /* with `has_blocks`: those in use, in order. The object's lock guards them */
    void (*free_kept)(void *);
    struct link link;
};

void allocation_attach(struct object *object, enum allocation_kind kind);
void allocation_died(struct object *object);

static inline bool object_is_allocation(const struct object *object)
{
    return object->type->died == allocation_died;
}

/* For a memory object. */
static inline bool object_is_image(const struct object *object)
{
    return object->as_memory.layout && !object_is_allocation(object);
}

/* The first byte of the driver's block. */
const void *allocation_block(const struct allocation *allocation);

static inline uint64_t allocation_offset(const struct object *object, const void *pointer)
{
    return (uintptr_t)pointer - (uintptr_t)object->handle;
}

/* The allocation, live or freed, that the pointer is in. A freed address may by now be somebody else's plain memory,
 * so one is returned only if that is ruled out, or if the caller knows that the pointer is no plain memory. */
struct object *allocation_find(struct thread *thread, const void *pointer, bool must_be_allocated);

/* The driver has given these addresses to something that is no allocation, so freed ones there mean nothing now. */
void allocations_forget_freed(const void *pointer, uint64_t bytes);

/* Holds back the heap block of an allocation that was just freed, so that a later use is sure to be one. If it
 * returns true, `free_later` gets the block some time, unless it is NULL. */
bool allocation_keep(void *pointer, void (*free_later)(void *));

/* The same for any block that a driver frees, which may be that of an allocation that a command frees. */
bool allocation_keep_for_command(void *pointer, void (*free_later)(void *));

/* For a new allocation that the driver is known to have taken from the C library's heap. */
void allocation_is_from_heap(struct object *object);

#endif
