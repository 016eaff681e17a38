/* With --deep, an adapter puts guard bytes on both sides of the program's buffers and allocations. */
#ifndef TRACER_MODEL_MEMORY_PADDING_H
#define TRACER_MODEL_MEMORY_PADDING_H

struct object;

/* A whole page, so that padding keeps every alignment up to that. */
enum { GUARD_BYTES = 4096 };

/* Says that a buffer's storage has guards. The adapter embeds it in its own record, and takes it away again. */
struct padding {
    void (*object_died)(struct padding *padding, struct object *object); /* the buffer, or before it a view of it */
};

#endif
