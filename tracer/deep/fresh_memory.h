/* With --deep, new memory holds a pattern that spoils a result if it is read. Fresh pages would give zeros, which often
 * pass for right. Any thread may call this. */
#ifndef TRACER_DEEP_FRESH_MEMORY_H
#define TRACER_DEEP_FRESH_MEMORY_H
#include "tracer/model/objects/call.h"

/* Whether a block that this call makes is to be filled. */
bool fresh_memory_is_due(struct call *call, uint64_t bytes);
void fresh_memory_fill(void *memory, uint64_t bytes);

#endif
