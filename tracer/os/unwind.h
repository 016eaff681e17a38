/* Walks the calling thread's stack with cached rules. Known frames cost no lock and no system call. */
#ifndef TRACER_OS_UNWIND_H
#define TRACER_OS_UNWIND_H
#include "tracer/os/compiler.h"
#include "tracer/os/frame.h"

#include <stdbool.h>

struct registers {
    uintptr_t ip, sp, bp;
};

/* They can be walked from until the function that this is inlined into returns. */
ALWAYS_INLINE struct registers registers_here(void)
{
    struct registers now;
    __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0" : "=a"(now.ip), "=c"(now.sp), "=d"(now.bp));
    return now;
}

/* All that one walk depended on. While it holds, another walk would find the same frames. Checking it takes loads
 * that do not wait for each other, and so a fraction of a walk's time. */
struct trail {
    struct stack *stack; /* what the walk gave; NULL if the trail is not to be used */
    uintptr_t sp, bp;
    bool needs_bp;
    unsigned epoch;
    uint32_t count, capacity;
    struct stack_word {
        const uintptr_t *address;
        uintptr_t value;
    } * words;
};

/* Fills `frames`, innermost first and without our own, and returns how many there are. `trail` may be NULL. */
unsigned unwind(struct registers start, struct record_frame *frames, unsigned capacity, struct trail *trail);

extern unsigned unwind_epoch __attribute__((visibility("hidden")));

/* For a trail from the same instruction. It reads only what a walk would. If the trail does not hold, `turn` tells the
 * stacks apart that leave it in different ways. */
ALWAYS_INLINE bool trail_holds(const struct trail *trail, struct registers now, uintptr_t *turn)
{
    *turn = now.sp;
    if (unlikely(trail->sp != now.sp) || unlikely(trail->needs_bp && trail->bp != now.bp) ||
        unlikely(trail->epoch != LOAD(unwind_epoch)))
        return false;
    const struct stack_word *word = trail->words, *end = word + trail->count;
    for (; word < end; word++)
        if (unlikely((*turn = *word->address) != word->value))
            return false;
    return true;
}

/* For a hook that was called from `caller`: whether a function of ours lies further up the stack, with no signal's
 * delivery in between. */
bool unwind_is_under_own_call(const void *caller);

/* For the same: whether a signal's delivery comes before any function of ours. Both say no if the walk fails. */
bool unwind_is_in_handler_over_own_call(const void *caller);

/* For the same: whether the function of ours that had a variable at `local` is certain to have been left. */
bool unwind_has_left(const void *caller, const void *local);

/* A module was unloaded, and another may take its address. */
void unwind_forget_rules(void);

/* A thread's registers and the top of its stack, as they once were. */
struct stack_copy {
    uintptr_t ip, sp, bp;
    const char *bytes; /* from `sp` up */
    size_t size;
};

/* Walks a copy, as far as that reaches. */
unsigned unwind_copy(const struct stack_copy *copy, struct record_frame *frames, unsigned capacity);

#endif
