/* Walks the calling thread's stack with cached rules. Known frames cost no lock and no system call. */
#ifndef TRACER_OS_UNWIND_H
#define TRACER_OS_UNWIND_H
#include "tracer/os/arch.h"
#include "tracer/os/array.h"
#include "tracer/os/frame.h"

struct stack_word {
    const uintptr_t *address;
    uintptr_t value;
};

/* All that one walk depended on. While it holds, another walk would find the same frames. Checking it takes loads
 * that do not wait for each other, and so a fraction of a walk's time. */
struct cached_walk {
    struct stack *stack; /* what the walk gave */
    uintptr_t sp;        /* 0 while the walk is not to be used */
    uintptr_t bp, bp_mask;
    uintptr_t epoch;
    const struct stack_word *last; /* it never has its value, and so ends the comparison */
    ARRAY(struct stack_word) words;
};

/* Fills `frames`, innermost first and without our own, and returns how many there are. `cached` may be NULL. Its
 * `stack` and `sp` are left to the caller. */
unsigned unwind(struct registers start, struct record_frame *frames, unsigned capacity, struct cached_walk *cached);

/* It changes when a module is unloaded. */
extern uintptr_t unwind_epoch __attribute__((visibility("hidden")));

/* For a walk from the same instruction. It reads only what a new walk would. If the walk does not hold, `difference`
 * tells the stacks apart that leave it in different ways. */
ALWAYS_INLINE bool cached_walk_holds(const struct cached_walk *cached, struct registers now, uintptr_t *difference)
{
    *difference = now.sp;
    if (unlikely(cached->sp != now.sp) || unlikely((cached->bp ^ now.bp) & cached->bp_mask) ||
        unlikely(cached->epoch != LOAD(unwind_epoch)))
        return false;
    const struct stack_word *word = cached->words.at;
#pragma GCC unroll 4
    while ((*difference = *word->address) == word->value)
        word++;
    return likely(word == cached->last);
}

/* A frame's return address, and the part of the stack that holds its variables. */
struct frame_extent {
    uintptr_t ip, low, high;
};

/* Those of the frames that `unwind` would give for the caller. */
unsigned unwind_extents(struct frame_extent *extents, unsigned capacity);

/* If set, it is told of each return address when a walk first meets it. It may be called under any lock. */
extern void (*unwind_observer)(uintptr_t address);

/* For a hook that was called from `caller`: whether a function of ours lies further up the stack, with no signal's
 * delivery in between. */
bool unwind_is_under_own_call(const void *caller);

/* For the same: whether a signal's delivery comes before any function of ours. Both say no if the walk fails. */
bool unwind_is_in_handler_over_own_call(const void *caller);

/* For the same: whether the function of ours that had a variable at `local` is certain to have been left. */
bool unwind_has_left(const void *caller, const void *local);

/* The return address of define_call_through's call, once that is in use. libunwind would misread its frame. */
extern uintptr_t unwind_call_through;

/* A module was unloaded, and another may take its address. */
void unwind_forget_rules(void);

/* A thread's registers and the top of its stack, as they once were. */
struct stack_copy {
    uintptr_t ip, sp, bp, link;
    const char *bytes; /* from `sp` up */
    size_t size;
};

/* Walks a copy, as far as that reaches. */
unsigned unwind_copy(const struct stack_copy *copy, struct record_frame *frames, unsigned capacity);

#endif
