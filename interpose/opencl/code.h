/* Finds out what OpenCL kernels declare, in ways that the program cannot observe. */
#ifndef INTERPOSE_OPENCL_CODE_H
#define INTERPOSE_OPENCL_CODE_H
#include "interpose/opencl/opencl.h"
#include "tracer/events/events.h"

/* The signature of a new kernel of `program`, or NULL. */
struct signature *cl_signature_of(cl_kernel kernel, struct object *program);

/* A linked program has no source of its own, so it remembers that of its inputs. */
void cl_code_link(struct call *call, struct object *program, const cl_program *inputs, cl_uint count);

/* A new program is made from these bytes, which drivers need not give back. `device` is NULL for IL. */
void cl_code_give(struct object *program, cl_device_id device, const void *bytes, size_t length);

/* The program is being built again. */
void cl_code_forget(struct object *program);

#endif
