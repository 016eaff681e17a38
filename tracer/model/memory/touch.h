/* Who does what to which bytes. These are plain values, which a report can keep after the command is gone. */
#ifndef TRACER_MODEL_MEMORY_TOUCH_H
#define TRACER_MODEL_MEMORY_TOUCH_H
#include "tracer/model/memory/region.h"
#include "tracer/model/objects/object.h"
#include "tracer/model/objects/signature.h"
#include "tracer/model/order/clock.h"

enum access_mode {
    ACCESS_KEEPS, /* needs the memory to exist, and no more is known */
    ACCESS_READS,
    ACCESS_MAY_WRITE,
    ACCESS_WRITES,
    ACCESS_FREES,
};

/* How sure something about an access is. */
enum certainty {
    CERTAINTY_KNOWN,    /* the call says so */
    CERTAINTY_DECLARED, /* a kernel's code or the memory's flags allow it */
    CERTAINTY_UNKNOWN,
};

/* Where a command comes from. */
struct origin {
    struct api *api;
    const char *function;
    struct place place;
    struct place replayed; /* for a recorded command, the call that ran the recording */
    int thread;
    uint32_t queue_number : 30;
    uint32_t is_out_of_order : 1;
    uint32_t signals_in_vain : 1; /* its event was signalled already */
    const struct object_type *queue_type;
    struct signature *signature; /* of the kernel that it launches. Whoever keeps an origin holds this */
    struct object_ref event;
};

static inline bool share_a_queue(const struct origin *a, const struct origin *b)
{
    return a->queue_type == b->queue_type && a->queue_number == b->queue_number;
}

struct touch {
    struct region region;     /* in the storage */
    uint64_t object_begin;    /* where the object starts in the storage */
    struct object_ref object; /* none for plain host memory */
    const char *parameter;    /* the API's parameter, or NULL for a kernel's argument */
    uint32_t argument;
    uint8_t mode;        /* enum access_mode; for a kernel's argument, as far as the memory's own flags tell */
    uint8_t extent;      /* enum certainty: it touches all of its region, some of it, or perhaps none */
    bool is_beside_zero; /* another argument of a scanned kernel is 0, and may be the length */
};

/* Field by field and in place: copying a struct that was just built stalls the processor, at each step on its way. */
ALWAYS_INLINE void touch_set_run(struct touch *touch, struct object *memory, uint64_t offset, uint64_t bytes,
                                 enum access_mode mode, const char *parameter, uint32_t argument)
{
    touch->object_begin = memory->as_memory.offset;
    touch->region.begin = touch->object_begin + offset;
    touch->region.end = capped_sum(touch->region.begin, bytes);
    touch->region.row_bytes = bytes;
    touch->region.rows = touch->region.slices = 1;
    touch->region.row_pitch = touch->region.slice_pitch = 0;
    touch->object = object_ref(memory);
    touch->parameter = parameter;
    touch->argument = argument;
    touch->mode = mode;
    touch->extent = parameter ? CERTAINTY_KNOWN : CERTAINTY_DECLARED;
    touch->is_beside_zero = false;
}

/* A kernel's argument reaches from its offset to the end of the memory. */
ALWAYS_INLINE void touch_set_argument(struct touch *touch, struct object *memory, uint64_t offset, uint32_t index)
{
    touch_set_run(touch, memory, offset, larger(memory->bytes - offset, 1), memory->as_memory.kernel_mode, NULL, index);
}

/* A kernel may touch any part of its region, and a transfer touches all of it. */
static inline bool touch_is_exact(const struct touch *touch)
{
    return touch->extent == CERTAINTY_KNOWN;
}

/* What it does, with what the kernel declares if that is known by now. */
static inline enum access_mode touch_mode(const struct origin *origin, const struct touch *touch)
{
    if (touch->parameter || touch->mode <= ACCESS_READS || !signature_is_known(origin->signature))
        return touch->mode;
    switch (origin->signature->parameters[touch->argument].use) {
    case PARAMETER_MAY_WRITE:
    case PARAMETER_POINTER:
    case PARAMETER_ATOMIC:
        return touch->mode;
    case PARAMETER_WRITE:
        return ACCESS_WRITES;
    case PARAMETER_READ:
        return ACCESS_READS;
    default:
        return ACCESS_KEEPS;
    }
}

/* How sure touch_mode is. */
static inline enum certainty touch_direction(const struct origin *origin, const struct touch *touch)
{
    if (touch_mode(origin, touch) != ACCESS_MAY_WRITE)
        return touch->parameter ? CERTAINTY_KNOWN : CERTAINTY_DECLARED;
    bool is_declared = touch->parameter ? touch->extent != CERTAINTY_UNKNOWN
                                        : signature_is_known(origin->signature) &&
                                              origin->signature->parameters[touch->argument].use != PARAMETER_POINTER;
    return is_declared ? CERTAINTY_DECLARED : CERTAINTY_UNKNOWN;
}

/* For a scanned signature, once that has been resolved. */
static inline enum reach touch_reach(const struct signature *signature, const struct touch *touch)
{
    if (touch->parameter) /* a library's call names it, and gives no size */
        return REACH_LIKELY_FIRST;
    return signature_is_known(signature) ? signature->parameters[touch->argument].reach : REACH_UNTOLD;
}

/* How sure it is that the kernel needs this memory at all. A structure may hold an old pointer beside a size of 0, and a
 * plain one may be the end of the block before. With an offset that the kernel adds, a pointer may lie in any block. */
static inline enum certainty touch_need(const struct signature *signature, const struct touch *touch)
{
    if (!touch->parameter && (touch->argument >= signature->count || !touch->object.object))
        return CERTAINTY_DECLARED;
    enum reach reach = !touch->parameter && signature->is_scanned ? touch_reach(signature, touch) : REACH_FIRST;
    if (reach == REACH_UNTOLD)
        return CERTAINTY_UNKNOWN;
    return reach == REACH_FIRST || (reach > REACH_ELSEWHERE && !touch->is_beside_zero &&
                                    !signature->parameters[touch->argument].is_member)
               ? CERTAINTY_KNOWN
               : CERTAINTY_DECLARED;
}

struct side {
    struct origin origin;
    struct touch touch;
    const void *context; /* the handle */
    struct tick tick;    /* of its command, if that is pending */
    bool may_be_over;    /* the program may have learned so from a flag in memory */
};

#endif
