/* The parts of the xgraph command. It has its own copy of the error message, beside the library's. */
#ifndef RUNTIME_COMMAND_COMMAND_H
#define RUNTIME_COMMAND_COMMAND_H
#include "runtime/base/constant.h"
#include "runtime/base/memory.h"
#include "runtime/base/shape.h"

/* TRY for a function of the library. */
#define CALL(call) TRY(adopt_error(call))

static inline xgraph_status adopt_error(xgraph_status status)
{
    return status ? FAIL(status, "%s", xgraph_last_error()) : status;
}

struct options {
    const char *model, *backend, *output_dir;
    const char **inputs; /* NAME=FILE */
    size_t input_count;
    int device, threads, repeat;
    bool profile, replay, immediate_lists;
};

struct host_tensor {
    xgraph_desc desc;
    struct constant *elements;
};

/* Fills in one tensor for each of the partition's inputs, from its file or with seeded values. */
xgraph_status read_inputs(const struct options *options, const xgraph_partition *partition,
                          struct host_tensor *tensors);
xgraph_status print_devices(const struct options *options);
xgraph_status run_model(const struct options *options);
xgraph_status print_profile(const xgraph_executable *executable);
/* Prints a name from a model without its control characters. */
void print_name(const char *name);

#endif
