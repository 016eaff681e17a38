/* The role that says what is wrong with a launch. */
#ifndef INTERPOSE_OPENCL_BAD_LAUNCHES_H
#define INTERPOSE_OPENCL_BAD_LAUNCHES_H
#include "interpose/opencl/opencl.h"

/* The program's own parameters, which may be garbage. */
struct cl_shape {
    cl_uint dimensions;
    const size_t *offset, *global, *local;
};

/* `queue` may be NULL for a recorded launch. The first is for a kernel that has doubts, and returns whether it has
 * named a reason for which the driver may refuse it. */
bool cl_vet_launch(struct call *call, cl_command_queue queue, struct object *kernel, struct cl_shape shape);
void cl_explain_launch(struct call *call, cl_command_queue queue, struct object *kernel, struct cl_shape shape,
                       cl_int status);

/* For one that the driver has accepted. */
ALWAYS_INLINE unsigned cl_odd_shapes(struct cl_shape shape)
{
    unsigned odd = shape.global ? 0 : SHAPE_MAY_BE_EMPTY;
    for (cl_uint i = 0; shape.global && i < shape.dimensions; i++)
        odd |= (shape.global[i] ? 0 : SHAPE_MAY_BE_EMPTY) | (shape.offset && shape.offset[i] ? SHAPE_HAS_OFFSET : 0);
    return odd;
}

#define GIVEN_SHAPE ((struct cl_shape){work_dim, global_work_offset, global_work_size, local_work_size})
#define TASK_SHAPE ((struct cl_shape){1, NULL, (const size_t[]){1}, (const size_t[]){1}})

/* Comes after LAUNCHES. */
#define HAS_SHAPE(shape)                                                                              \
    BEFORE_CALL(unlikely(kernel_doubts(scratch.kernel)) &&                                            \
                (scratch.is_explained = cl_vet_launch(&call, command_queue, scratch.kernel, shape))), \
        ON_SUCCESS(on_launch_shape(scratch.kernel, cl_odd_shapes(shape))),                            \
        ON_FAILURE(scratch.is_explained ? (void)0                                                     \
                                        : cl_explain_launch(&call, command_queue, scratch.kernel, shape, result))

#endif
