/* A driver's stream, with kernel objects of its own so that no other thread can change their arguments. One thread at
 * a time may use it. */
#ifndef RUNTIME_DEVICE_STREAM_H
#define RUNTIME_DEVICE_STREAM_H
#include "runtime/device/downloads.h"
#include "runtime/device/program.h"

struct stream {
    struct device *device;
    void *native;
    unsigned flags;
    struct own_kernel *kernels;
    size_t kernel_count;
    struct downloads downloads; /* in a queue's own stream, those of its recordings' lanes too */
};

/* The addresses that a call's places are counted from. */
struct areas {
    char *constants, *workspace, *staging;
    void *const *buffers;
};

/* `stream` needs stream_close if it has been set. That waits, and takes NULL. */
xgraph_status stream_open(struct device *device, unsigned flags, struct stream **stream);
void stream_close(struct stream *stream);

struct areas areas_of(const struct xgraph_instance *instance);
/* All but the kernel. */
struct launch resolve_call(const struct call *call, const struct areas *areas);
/* With `nanoseconds`, this waits and times the call. */
xgraph_status stream_call(struct stream *stream, const struct call *call, const struct areas *areas,
                          uint64_t *nanoseconds);
/* Needs a flush to be sure to start. A step that runs on the CPU waits for the stream. */
xgraph_status stream_submit(struct stream *stream, const struct xgraph_command *command);

xgraph_status clear_fault(const struct xgraph_instance *instance);
/* Fails if an execution on this instance met a bad index or divisor since the last check. They must have finished. */
xgraph_status check_fault(struct stream *stream, const struct xgraph_instance *instance);

#endif
