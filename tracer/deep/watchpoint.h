/* Finds who writes to memory, with the processor's debug registers. The kernel records the writer in a buffer, so
 * the program gets no signal, loses no descriptor, and has no page protected. Any thread may call this, one at a time
 * for one set. All but the first take NULL. */
#ifndef TRACER_DEEP_WATCHPOINT_H
#define TRACER_DEEP_WATCHPOINT_H
#include "tracer/log/stack.h"

struct watchpoints;

/* Watches the first two and the last two words, on the program's present threads. On failure, `why` is set. */
struct watchpoints *watchpoints_set(const void *memory, size_t bytes, const char **why);
void watchpoints_remove(struct watchpoints *watchpoints);

/* Forgets the writes so far. */
void watchpoints_clear(struct watchpoints *watchpoints);

/* The first write to a watched word that now differs from `old`, which is a copy of the memory; or NULL. */
struct stack *watchpoints_writer(struct watchpoints *watchpoints, const void *old, size_t bytes, int *thread);

#endif
