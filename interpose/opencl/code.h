/* Finds out what OpenCL kernels declare, in ways that the program cannot observe. */
#ifndef INTERPOSE_OPENCL_CODE_H
#define INTERPOSE_OPENCL_CODE_H
#include "interpose/opencl/opencl.h"
#include "tracer/events/events.h"

/* NUL-terminated, with room for more options. Empty where the driver gave nothing. */
struct blob {
    char *bytes;
    size_t length, capacity;
};

/* What one program was compiled from. */
struct unit {
    struct unit *next;
    struct blob source, binary, options; /* the second may be SPIR-V */
    struct blob headers, constants;      /* with --kernels: names and texts that end in NUL, and TWIN_CONSTANTS */
};

struct cl_code {
    struct code code;
    cl_device_id device;
    struct unit *units;
    struct cl_twins *twins; /* with --kernels */
    bool is_given;          /* its one unit is a binary that the program gave us, which no build changes */
};

struct blob blob_new(size_t length);
void blob_free(struct blob blob);

/* These two are for between asking_begin and asking_end. */
struct cl_code *cl_code_of(struct object *program);
#define ASK_BLOB(function, ...)                                                                   \
    (__extension__({                                                                              \
        size_t length = 0;                                                                        \
        DRIVER(function)(__VA_ARGS__, 0, NULL, &length);                                          \
        struct blob blob = blob_new(length);                                                      \
        if (blob.length && DRIVER(function)(__VA_ARGS__, length, blob.bytes, NULL) != CL_SUCCESS) \
            blob.length = 0;                                                                      \
        blob;                                                                                     \
    }))

/* The signature of a new kernel of `program`, or NULL. */
struct signature *cl_signature_of(cl_kernel kernel, struct object *program);

/* A linked program has no source of its own, so it remembers that of its inputs. */
void cl_code_link(struct call *call, struct object *program, const cl_program *inputs, cl_uint count);

/* A new program is made from these bytes, which drivers need not give back. `device` is NULL for IL. */
void cl_code_give(struct object *program, cl_device_id device, const void *bytes, size_t length);

/* With --kernels: what else a program is compiled from. */
void cl_code_add_headers(struct object *program, const cl_program *headers, const char *const *names, cl_uint count);
void cl_code_specialize(struct object *program, cl_uint id, size_t size, const void *value);

/* twin_programs.c. The first takes NULL. */
void cl_end_twins(struct cl_twins *twins);
void cl_outdate_twins(struct cl_twins *twins);

/* The program is being built again. */
void cl_code_forget(struct object *program);

#endif
