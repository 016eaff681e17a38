/* What spirv_flow.c knows of one value in a kernel. */
#ifndef TRACER_MODEL_OBJECTS_SPIRV_VALUE_H
#define TRACER_MODEL_OBJECTS_SPIRV_VALUE_H
#include <stdbool.h>
#include <stdint.h>

enum { ANYWHERE = 1 << 24 };

/* What a pointer, or a number that is made from one, may point into. */
struct value {
    uint64_t sources;
    uint32_t variable;     /* a private one, or 0 */
    uint32_t offset, span; /* in the variable: from `offset` up to `span` further on */
    bool is_mixed;         /* it may also point to memory that is no source */
};

static inline struct value mixed(struct value value)
{
    value.is_mixed = true;
    return value;
}

/* For one of several values that a pointer may take. */
static inline struct value one_of_several(struct value value)
{
    return value.sources ? value : mixed(value);
}

static inline struct value anywhere_in(struct value value)
{
    return (struct value){value.sources, value.variable, 0, value.variable ? ANYWHERE : 0, value.is_mixed};
}

static inline struct value moved(struct value pointer, uint64_t bytes, uint64_t span)
{
    if (pointer.offset + bytes + pointer.span + span >= ANYWHERE)
        return anywhere_in(pointer);
    return (struct value){pointer.sources, pointer.variable, pointer.offset + bytes, pointer.span + span,
                          pointer.is_mixed};
}

#endif
