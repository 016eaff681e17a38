/* What differs between OpenCL and Level Zero. The rest of runtime/device/ is written once, on top of this table.
 *
 * Each `void *` is the driver's own object. One that has been set is destroyed, even if its maker then failed. Devices
 * may be used by any thread. A stream runs its commands in order, and like a kernel belongs to one thread at a time. */
#ifndef RUNTIME_DEVICE_DRIVER_H
#define RUNTIME_DEVICE_DRIVER_H
#include "runtime/base/memory.h"

enum { LAUNCH_POINTERS = 6, NAME_BYTES = 256 };

struct device_facts {
    char name[NAME_BYTES];
    char compiler[3 * NAME_BYTES]; /* changes whenever a compiled program may no longer fit */
    const char *tuning;            /* its class: a file of kernels/device/tuning/ */
    int64_t units, most_items, local_bytes;
    uint64_t memory_bytes, largest_block;
};

struct code {
    const void *data;
    size_t bytes;
    bool is_compiled; /* it came from `export_module`; otherwise it is OpenCL C or SPIR-V */
    int registers;    /* a limit for each work-item, where the compiler takes one; 0 for none */
};

struct launch {
    void *kernel;
    uint32_t groups, items;
    int pointer_count;
    void *pointers[LAUNCH_POINTERS];
    const void *parameters;
    size_t parameter_bytes;
};

struct driver {
    bool takes_spirv;
    /* Devices are numbered from 0, with GPUs first. */
    xgraph_status (*count_devices)(int *count);
    xgraph_status (*describe)(int number, struct device_facts *facts);
    xgraph_status (*open)(int number, void **device);
    void (*close)(void *device);

    /* The device's allocator. It uses a queue of its own, and `write` has finished when it returns. */
    void *(*allocate)(void *device, size_t bytes);
    void (*free)(void *device, void *memory);
    xgraph_status (*write)(void *device, void *memory, const void *source, size_t bytes);

    xgraph_status (*build_module)(void *device, const struct code *code, void **module);
    /* Gives malloc's memory, or NULL. */
    void *(*export_module)(void *module, size_t *bytes);
    void (*destroy_module)(void *module);
    xgraph_status (*create_kernel)(void *module, const char *entry, uint32_t items, void **kernel);
    void (*destroy_kernel)(void *kernel);
    xgraph_status (*set_arguments)(const struct launch *launch);

    /* `flags` are a queue's. A stream is finished before it is closed. */
    xgraph_status (*open_stream)(void *device, unsigned flags, void **stream);
    void (*close_stream)(void *stream);
    /* The kernel has its arguments. With `nanoseconds`, this waits and times the launch. */
    xgraph_status (*launch)(void *stream, const struct launch *launch, uint64_t *nanoseconds);
    xgraph_status (*copy)(void *stream, void *destination, const void *source, size_t bytes);
    /* Makes sure that the commands so far will run without a further call. */
    xgraph_status (*flush)(void *stream);
    xgraph_status (*finish)(void *stream);

    /* Puts a marker, which starts as NULL, after the commands so far. Its earlier users must have finished. */
    xgraph_status (*signal)(void *stream, void **marker);
    /* Holds back later commands until a marker that has been signalled is reached. */
    xgraph_status (*await)(void *stream, void *marker);
    void (*destroy_marker)(void *marker);

    /* Bakes launches into something that runs with one call on this stream. Leaves `batch` NULL if it cannot. */
    xgraph_status (*record_batch)(void *stream, const struct launch *launches, int count, void **batch);
    /* Its previous run must have finished. */
    xgraph_status (*run_batch)(void *stream, void *batch);
    void (*destroy_batch)(void *batch);
};

extern const struct driver opencl_driver, level_zero_driver;

/* Opens a library and fills in `functions`, an array of pointers, from `names`, in which a zero byte ends each name.
 * Leaves `problem` empty if that worked. The library is never closed: drivers keep threads. */
void load_functions(const char *library, const char *names, void *functions, char problem[NAME_BYTES]);

#endif
