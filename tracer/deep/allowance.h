/* Keeps --deep affordable in a loop. A check whose cost grows with the program's memory is made each time until its
 * place has used up an allowance, and then ever more rarely. Any thread may call this, also under a lock. */
#ifndef TRACER_DEEP_ALLOWANCE_H
#define TRACER_DEEP_ALLOWANCE_H
#include "tracer/os/place.h"

#include <stdbool.h>

/* Whether to make the check now. `check` is a constant string that completes "in a loop, ...", for the note on what is
 * left out. `part` tells apart the checks of one call. `bytes` is the cost, in bytes that could be summed instead. */
bool allowance_take(struct place place, const char *check, unsigned part, uint64_t bytes);

#endif
