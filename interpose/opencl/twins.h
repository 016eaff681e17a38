/* The roles that --kernels adds to rows. A launch runs the kernel's twin instead, which is in a program of ours, so
 * the program's own objects answer every query as before. Without --kernels each role costs one test. */
#ifndef INTERPOSE_OPENCL_TWINS_H
#define INTERPOSE_OPENCL_TWINS_H
#include "interpose/opencl/code.h"
#include "interpose/opencl/deep.h"
#include "tracer/events/twins.h"

/* twin_programs.c. All but the first two are called between asking_begin and asking_end. */

/* One kernel's twin, built for one device. */
struct cl_twin {
    struct cl_twin *next;
    const struct signature *signature;
    cl_device_id device;
    unsigned build;
    const struct twin_reply *reply;
    const struct twin_kernel *description;
    cl_program program;     /* NULL if the kernel runs as it is */
    struct watch_room room; /* on its device */
    struct lock lock;
    ARRAY(cl_kernel) idle;
};

/* After a build: the files that it has included may not stay as they are. */
void cl_prepare_twins(struct object *program);

/* The program has been given its binaries, and may make programs of them in this run or a later one. */
void cl_remember_source(struct object *program, const unsigned char *const *binaries, size_t list_bytes);

struct cl_twin *cl_twin_for(struct signature *signature, const struct object *context,
                            cl_device_id device); /* or NULL */

/* Threads may launch one kernel at once, so each takes an instance for itself. */
cl_kernel cl_borrow_twin(struct cl_twin *twin);
void cl_return_twin(struct cl_twin *twin, cl_kernel instance);

/* twin_scratch.c. The first two are called between asking_begin and asking_end. */

uint64_t cl_scratch_room(struct object *context, const struct command *command, uint64_t most_bytes);
struct cl_scratch_buffer *cl_take_scratch(struct object *context, const struct command *command, uint64_t bytes);
cl_mem cl_scratch_handle(const struct cl_scratch_buffer *scratch);
void cl_scratch_is_enqueued(struct cl_scratch_buffer *scratch, bool in_order);
void cl_drop_scratch(void *scratch); /* for cl_spend */
void cl_end_scratch(struct cl_context_data *data);

/* twin_launches.c */

/* Stands in the place of the kernel, when a launch calls one of the next two in place of the real function. */
struct cl_diversion *cl_divert_launch(struct call *call, void (*real)(void), cl_kernel kernel);
__typeof__(clEnqueueNDRangeKernel) cl_diverted_clEnqueueNDRangeKernel;
__typeof__(clEnqueueTask) cl_diverted_clEnqueueTask;
void cl_end_diversion(struct cl_diversion *diversion, bool succeeded, const cl_event *event, cl_command_type type);

/* For the row that sets an argument or another setting. `set` is NULL for clSetKernelArg. */
#define KEEPS(key, is_setting, size, bytes, set) \
    ON_SUCCESS(                                  \
        IF_TWINS(kernel_keep(scratch.subject, (struct kept){key, is_setting, size, bytes, (void (*)(void))(set)})))

/* Comes last in the row of a launch. */
#define RUNS_TWIN(name, type)                                                                                         \
    BEFORE_CALL(IF_TWINS(                                                                                             \
        (kernel = scratch.copy = cl_divert_launch(&call, (void (*)(void))real, kernel), real = cl_diverted_##name))), \
        (phase != BEFORE && unlikely(scratch.copy) ? cl_end_diversion(scratch.copy, phase == SUCCEEDED, event, type)  \
                                                   : (void)0)

#endif
