/* Tells the model about new buffers and images. */
#ifndef INTERPOSE_OPENCL_MEMORY_OBJECTS_H
#define INTERPOSE_OPENCL_MEMORY_OBJECTS_H
#include "interpose/opencl/opencl.h"

/* For anything but a plain buffer: asks the driver what it is. `base` is the object that it is made over, or NULL. */
void cl_create_memory(struct call *call, cl_mem handle, struct object *context, struct object *base, bool is_blank);

#define CREATES_IMPORTED \
    SUBJECT(cl_contexts, context), ON_SUCCESS(cl_create_memory(&call, result, scratch.subject, NULL, false))

#endif
