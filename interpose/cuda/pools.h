/* The blocks that a framework's allocator has made of its allocations. Any thread may call this. */
#ifndef INTERPOSE_CUDA_POOLS_H
#define INTERPOSE_CUDA_POOLS_H
#include "interpose/cuda/cuda.h"

/* For an allocation that `has_blocks`: the end of the block that the pointer is in, or 0 if that part is free. */
uint64_t cuda_block_end(struct object *segment, const void *pointer);

/* `change` is its size, and negative if it is taken back. It takes the place of all that it overlaps. */
void cuda_note_block(struct thread *thread, const void *pointer, int64_t change);

#endif
