/* A libcuda.so.1 for tests with no GPU, written from the documented behaviour of the calls that the tests make.
 *
 * It has two devices. One thread runs all work in the order of its calls, which is one of the orders that CUDA allows.
 * Kernels are described by their PTX and do nothing. The host cannot touch device memory, and freed handles and
 * addresses come back at once. One lock guards everything. */
#ifndef TESTS_CUDA_DRIVER_DRIVER_H
#define TESTS_CUDA_DRIVER_DRIVER_H
#define __CUDA_API_VERSION_INTERNAL /* NOLINT: it declares every version of each function */
#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

enum { DEVICE_COUNT = 2, MOST_DEPENDENCIES = 16 };

struct operation {
    CUgraphNodeType type;
    char *to;
    const char *from; /* NULL for a fill */
    size_t width, height, depth, to_pitch, from_pitch, to_slice, from_slice;
    unsigned value;
    bool owns_source;
    CUhostFn function;
    void *data;
};

struct dependencies {
    size_t count;
    CUgraphNode nodes[MOST_DEPENDENCIES];
};

/* Of a stream, or of an event that was recorded in one. */
struct capture {
    CUgraph graph;
    struct dependencies last;
};

struct CUctx_st {
    CUdevice device;
    int references;
};

struct CUstream_st {
    CUcontext context;
    struct capture capture;
    CUstream next_captured;
};

struct CUevent_st {
    CUcontext context;
    uint64_t ticket;
    struct capture capture;
};

/* engine.c. A public function starts with ENTER, which fails in a host function. */
CUresult enter(void);
void leave(const CUresult *entered);
#define ENTER                                                   \
    __attribute__((cleanup(leave))) CUresult entered = enter(); \
    if (entered)                                                \
    return entered
#define EXPORT_AS(name, function) __typeof__(function) name __attribute__((alias(#function)))

uint64_t engine_submit(const struct operation *operation);
uint64_t engine_last_ticket(void);
bool engine_is_done(uint64_t ticket);
void engine_wait(uint64_t ticket);

/* streams.c */
CUcontext current_context(void);
CUstream stream_of(CUstream handle);
CUresult stream_submit(CUstream handle, const struct operation *operation);
CUresult stream_wait(CUstream handle);

/* memory.c */
void memory_free_all(CUcontext context);
struct operation copy_of(const CUDA_MEMCPY3D *copy);
struct operation fill_of(const CUDA_MEMSET_NODE_PARAMS *fill);

/* graphs.c */
CUresult capture_add(struct capture *capture, const struct operation *operation);
CUresult capture_join(CUstream stream, const struct capture *event);
CUresult capture_invalidate(CUgraph graph);

#endif
