#include "tracer/log/nesting.h"

#include "tracer/os/frame_rule.h"

static bool same_frame(struct record_frame a, struct record_frame b)
{
    return a.module == b.module && a.offset == b.offset;
}

/* Whether frame `at` of `later` has the callers of the first frame of `earlier`. */
static bool has_same_callers(const struct stack *later, unsigned at, const struct stack *earlier)
{
    unsigned length = later->depth - at;
    if (later->depth == STACK_DEPTH ? length < 2 || length > earlier->depth : length != earlier->depth)
        return false;
    for (unsigned i = 1; i < length; i++)
        if (!same_frame(later->frames[at + i], earlier->frames[i]))
            return false;
    return true;
}

bool stack_is_within(const struct stack *later, const struct stack *earlier)
{
    later = later->native, earlier = earlier->native;
    for (unsigned at = 1; at < later->depth; at++)
        if (has_same_callers(later, at, earlier) && same_frame(later->frames[at], earlier->frames[0]))
            return true;
    return false;
}

bool stack_recurses_in(const struct stack *later, const struct stack *earlier, const void *address)
{
    later = later->native, earlier = earlier->native;
    /* A recursion that fills the stack looks the same at every depth. */
    if (!later->depth || !earlier->depth || later == earlier || !same_frame(later->frames[0], earlier->frames[0]))
        return false;
    struct record_frame first = earlier->frames[0];
    uintptr_t function = function_start((uintptr_t)address), module_base = (uintptr_t)address - first.offset;
    for (unsigned at = 1; function && at < later->depth; at++)
        if (later->frames[at].module == first.module && has_same_callers(later, at, earlier) &&
            function_start(module_base + later->frames[at].offset) == function)
            return true;
    return false;
}
