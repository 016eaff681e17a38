/* A kernel object and the arguments that are stored in it. They hold no reference. Guarded by `lock`. */
#ifndef TRACER_MODEL_OBJECTS_KERNEL_H
#define TRACER_MODEL_OBJECTS_KERNEL_H
#include "tracer/model/objects/object.h"
#include "tracer/model/objects/signature.h"
#include "tracer/model/threads/handover.h"
#include "tracer/os/array.h"

/* One thread's setting of one argument. */
struct setting {
    struct place place; /* nowhere if there is none */
    uint64_t value;     /* a hash of the bytes */
    uint64_t launches;  /* of the kernel, before it */
    int thread;
    unsigned unlocks; /* by that thread, before it */
};

struct kernel_use {
    struct moment moment;
    struct place place;
};

struct argument {
    struct object_ref object;
    uint64_t offset; /* of a pointer, in its allocation */
    bool is_memory;
    bool is_host_pointer; /* into memory that we know nothing about */
    bool is_local;        /* surely local memory, and no null pointer. Its value is its size */
    uint8_t word_size;    /* of a value of up to 8 bytes that the driver took last, or 0. It will read as many again */
    struct setting set;
    struct setting lost;            /* another thread replaced this one before any launch had used it */
    struct moment replaced;         /* while there is such a one: of `set`, */
    struct kernel_use launch_since; /* and the last launch by either of the two threads */
};

/* What its next launch must look into. Most launches have nothing, and ask the driver nothing. */
enum doubt { DOUBT_ARGUMENTS = 1, DOUBT_LOCAL_MEMORY = 2, DOUBT_SHAPE = 4 }; /* the last is never settled */

/* With --kernels, an argument or another setting as the program gave it, to be given to the kernel's twin too. */
struct kept {
    uint32_t key; /* the argument's index, or the adapter's name for the setting */
    bool is_setting;
    size_t size;
    const void *bytes; /* may be NULL */
    void (*set)(void); /* the API's function, where it has several */
};
typedef ARRAY(struct kept) kept_list;

struct kernel {
    struct lock lock;
    uint8_t doubts; /* atomic */
    bool is_shared; /* a second thread has set an argument, or --deep is on */
    struct signature *signature;
    uint64_t launches;
    struct kernel_use last_set, last_launch; /* with --deep */
    ARRAY(struct object_ref) indirect;       /* allocations that it reaches through pointers in memory */
    struct place indirect_set;
    bool reaches_plain_memory; /* through such pointers too. Atomic */
    kept_list kept;
    struct {
        const struct thread *thread;
        struct place place;
        bool may_tell; /* others can learn of its end before its call has returned */
    } launcher;        /* the latest, if it is shared */
    struct argument arguments[];
};

static inline unsigned kernel_doubts(const struct object *object)
{
    return likely(object && object->as_kernel) ? LOAD(object->as_kernel->doubts) : 0;
}

static inline void kernel_settle(struct kernel *kernel, enum doubt doubt)
{
    __atomic_and_fetch(&kernel->doubts, ~doubt, __ATOMIC_RELAXED);
}

/* `signature` may be NULL, which leaves the kernel's arguments unchecked. */
void kernel_attach(struct object *object, struct signature *signature);
void kernel_attach_copy(struct object *object, const struct object *original);
void kernel_died(struct object *object);

/* The first two take NULL, and the lock. They copy the bytes, as the driver is never called under that. */
void kernel_keep(struct object *object, struct kept kept);
kept_list kernel_copy_kept(const struct object *object);
void kept_list_free(kept_list *list);

#endif
