/* The state of a pretend Tiger Lake GPU. The program's threads submit to it under one lock (ioctls.c), and a task of its
 * own carries the commands out (streamer.c). It completes events and fences, and runs no kernel, copy or fill. */
#ifndef TESTS_INTEL_GPU_GPU_H
#define TESTS_INTEL_GPU_GPU_H
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum { MOST_BUFFERS = 1 << 16, RINGS = 64, RING_DEPTH = 1 << 14, TICKS_PER_SECOND = 19200000 };

#define GPU_ADDRESS(address) ((address) & ((1ULL << 48) - 1))

struct buffer {
    _Atomic uint64_t cpu_address, gpu_address, bytes; /* no bytes once it is closed */
    uint64_t file_offset;
    uint64_t used_until[RINGS]; /* it is busy until each ring has finished this many batches */
};

/* The batches of one context. */
struct ring {
    _Atomic uint64_t finished, submitted;
    uint64_t batches[RING_DEPTH];
};

extern struct buffer buffers[MOST_BUFFERS];
extern _Atomic uint32_t last_buffer;
extern struct ring rings[RINGS];

uint64_t nanoseconds(void);
uint64_t ticks(void);
void nap(void);
void streamer_start(void);

#pragma GCC visibility pop
#endif
