/* With --deep: host memory that a call is given must end within its heap block. Any thread may call this.
 *
 * A hook on malloc would cost every run. So the block is found in glibc's own records, and only when it is needed. */
#ifndef TRACER_DEEP_HEAP_BLOCKS_H
#define TRACER_DEEP_HEAP_BLOCKS_H
#include "tracer/model/memory/region.h"
#include "tracer/model/objects/object.h"

/* `holder` is the object that was made over the memory, or NULL. */
void check_heap_block(struct call *call, struct run run, const char *parameter, struct object *holder);

#endif
