/* Interned stacks: equal stacks are one pointer, valid for ever and across fork. Any thread may call this. */
#ifndef TRACER_LOG_STACK_H
#define TRACER_LOG_STACK_H
#include "tracer/log/record.h"

#include <stdbool.h>
#include <stddef.h>

enum { STACK_DEPTH = 64 };

struct stack {
    struct stack *next;
    uint64_t hash;
    struct site *sites; /* what is created here: see model/site.h */
    uint32_t id, depth;
    unsigned recorded_in; /* process.generation */
    struct record_frame frames[];
};

/* The calling thread's stack. `caller` is our entry point's return address, the one frame that needs no unwinder. */
struct stack *stack_capture(const void *caller);

/* A thread's registers and the top of its stack, as they once were. */
struct stack_copy {
    uintptr_t ip, sp, bp;
    const char *bytes; /* from `sp` up */
    size_t size;
};
struct stack *stack_of_copy(const struct stack_copy *copy);

/* Where something happened: a whole stack, or on hot paths only a return address. All zero is nowhere. */
struct place {
    uintptr_t bits;
};

#define PLACE_IS_STACK (1ULL << 63)
#define NOWHERE ((struct place){0})

static inline struct place place_of_stack(const struct stack *stack)
{
    return (struct place){(uintptr_t)stack | PLACE_IS_STACK};
}

static inline struct place place_of_address(const void *return_address)
{
    return (struct place){(uintptr_t)return_address};
}

/* NULL unless it is a whole stack. */
static inline struct stack *place_stack(struct place place)
{
    return place.bits & PLACE_IS_STACK ? (struct stack *)(place.bits & ~PLACE_IS_STACK) : NULL;
}

/* Writes the place's stack to this process's log, once, and returns its id there. Nowhere is 0. */
uint32_t place_record(struct place place);

#endif
