/* Where something happened: a whole stack (log/stack.h), or on hot paths only a return address. */
#ifndef TRACER_OS_PLACE_H
#define TRACER_OS_PLACE_H
#include "tracer/os/compiler.h"

struct stack;

/* All zero is nowhere. */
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

#endif
