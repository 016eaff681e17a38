/* Interned stacks: equal stacks are one pointer, valid for ever and across fork. Any thread may call this. */
#ifndef TRACER_LOG_STACK_H
#define TRACER_LOG_STACK_H
#include "tracer/limits.h"
#include "tracer/log/record.h"
#include "tracer/os/place.h"
#include "tracer/os/unwind.h"

struct stack {
    struct site *sites; /* what is created here: see model/site.h */
    const struct record_frame *frames;
    uint32_t id, depth;
    unsigned recorded_in;       /* process.generation */
    const struct stack *native; /* the same with no frames of other languages, and in no test */
    uint64_t path_hash;         /* equal for stacks that differ only in their test, or inside an interpreter */
    const char *test;           /* during which it was taken, or NULL */
    struct stack *plain;        /* with a test: the same in none */
    struct stack *in_test;      /* without one: the same in the last test that came here */
};

/* The calling thread's stack. `caller` is our entry point's return address, the one frame that needs no unwinder. */
struct stack *stack_capture(const void *caller);

struct stack *stack_of_copy(const struct stack_copy *copy);

/* A line in a language whose frames have no address. */
struct source_line {
    enum record_language language;
    unsigned number;
    const char *function, *file;
};

/* Its frame. A line that has none yet gets one if `may_add`, and else the frame's module is 0. */
struct record_frame source_frame(const struct source_line *line, bool may_add);

/* `frames` are those of `native` with source frames among them, which the module `interpreter` (or 0) runs. */
struct stack *stack_mix(const struct stack *native, const struct record_frame *frames, unsigned depth,
                        unsigned interpreter);

/* From now on, each captured stack passes through `mix`, on its thread. That is never entered twice at once.
 * The hottest calls take stacks too, since their return address is the same for every line of another language. */
void stacks_mix_with(struct stack *(*mix)(struct stack *native));

/* Stacks belong to this test from now on. It may be NULL, and must stay valid. */
void stacks_enter_test(const char *test);

/* Says in the report what stacks lack, if one is written to the log from now on. The text must stay valid. */
void stacks_note(const char *text);

/* Writes the place's stack to this process's log, once, and returns its id there. Nowhere is 0. */
uint32_t place_record(struct place place);

#endif
