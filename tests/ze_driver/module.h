/* Modules and their build logs. A module never changes once built. */
#ifndef ZE_DRIVER_MODULE_H
#define ZE_DRIVER_MODULE_H
#include "tests/ze_driver/object.h"
#include "tests/ze_driver/opencl.h"

struct module {
    struct object object;
    struct spirv spirv;
    cl_program program;
};
extern struct object_type module_type;

/* The API's two-call query for `available` bytes. */
ze_result_t copy_out(size_t *size, void *out, const void *bytes, size_t available);
#endif
