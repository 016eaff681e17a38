/* Whether the call that an earlier stack of a thread was taken in is still running, going by a later stack of it.
 * Both say no when a stack is too deep to tell. Any thread may call this. */
#ifndef TRACER_LOG_NESTING_H
#define TRACER_LOG_NESTING_H
#include "tracer/log/stack.h"

/* `later` passes through the very call that `earlier` starts with. */
bool stack_is_within(const struct stack *later, const struct stack *earlier);

/* Both start at `address`, and `later` passes through the activation of that function which `earlier` was taken in. */
bool stack_recurses_in(const struct stack *later, const struct stack *earlier, const void *address);

#endif
