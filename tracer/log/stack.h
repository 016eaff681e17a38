/* Interned stacks: equal stacks are one pointer, valid for ever and across fork. Any thread may call this. */
#ifndef TRACER_LOG_STACK_H
#define TRACER_LOG_STACK_H
#include "tracer/log/record.h"
#include "tracer/os/place.h"
#include "tracer/os/unwind.h"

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

struct stack *stack_of_copy(const struct stack_copy *copy);

/* Writes the place's stack to this process's log, once, and returns its id there. Nowhere is 0. */
uint32_t place_record(struct place place);

#endif
