/* With --deep, an adapter puts guard bytes on both sides of the program's buffers and allocations. */
#ifndef TRACER_MODEL_MEMORY_PADDING_H
#define TRACER_MODEL_MEMORY_PADDING_H
#include "tracer/limits.h"

#include <stdbool.h>

struct object;

/* Of a buffer and its views. The adapter embeds it in its own record. */
struct padding {
    bool has_guards; /* not if the buffer is made over the start of a longer allocation */
    void (*object_died)(struct padding *padding, struct object *object); /* the buffer, or before it a view of it */
};

#endif
