/* Builds and runs SPIR-V on the first OpenCL device that takes it and can use any host address.
 * The OpenCL loader is opened by the first build. Any thread may call these, with or without the driver's lock. */
#ifndef ZE_DRIVER_OPENCL_H
#define ZE_DRIVER_OPENCL_H
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>

#include "tests/ze_driver/spirv.h"

struct opencl_kernel {
    cl_kernel kernel;
    pthread_mutex_t lock; /* from setting its arguments until it is enqueued */
};

struct argument {
    size_t size; /* 0 until it is set */
    void *value; /* the pointer itself, or the bytes of a value, or NULL for local memory */
};

struct launch {
    struct opencl_kernel *kernel;
    const struct signature *signature;
    size_t offset[3], group_size[3];
    const ze_group_count_t *groups;
    struct argument *arguments;
};

/* NULL on failure. *log is NULL or text that the caller frees. */
cl_program opencl_build(struct spirv module, char **log);
void opencl_release_program(cl_program program);
bool opencl_create_kernel(cl_program program, const char *name, struct opencl_kernel *out);
void opencl_release_kernel(struct opencl_kernel *kernel);
size_t opencl_local_bytes(const struct opencl_kernel *kernel);
/* Returns when the kernel has finished. A failure is explained on stderr. */
bool opencl_run(const struct launch *launch);
#endif
