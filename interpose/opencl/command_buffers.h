/* cl_khr_command_buffer. Version 0.9.5 put a `properties` parameter into the recording calls and kept their names, so
 * their rows are compiled twice, and the driver's version picks one set when the program asks for an address. */
#ifndef INTERPOSE_OPENCL_COMMAND_BUFFERS_H
#define INTERPOSE_OPENCL_COMMAND_BUFFERS_H
#include "interpose/opencl/pointers.h"
#include "tracer/events/recordings.h"

extern struct object_type cl_command_buffers;

/* It only tells the two sets of entries apart. */
extern struct api cl_early_command_buffers;

/* The address to give the program, or NULL if this is no recording call. */
void *cl_bind_recording_call(const cl_platform_id *platform, const char *name, void *real);

static inline struct recording *cl_recording_of(const struct object *command_buffer)
{
    return command_buffer ? command_buffer->as_other : NULL;
}

#define RECORDS(entries, name, parameters, ...)                                                                       \
    WRAPPER(entries, BY_ADDRESS, cl_int, name, parameters)                                                            \
    STATUS_WRAPPER_BODY(                                                                                              \
        opencl, cl_int, name, parameters, struct cl_scratch, true, SUBJECT(cl_command_buffers, command_buffer),       \
        USES(cl_queues, command_queue), BEFORE_CALL(on_record(&call, cl_recording_of(scratch.subject))), __VA_ARGS__, \
        ON_SUCCESS(on_recorded(&call, cl_recording_of(scratch.subject), sync_point ? *sync_point : UINT32_MAX,        \
                               sync_point_wait_list, num_sync_points_in_wait_list)))

/* clang-format off */
#define INTO_BUFFER (void *) command_buffer, (cl_command_queue) command_queue
#define SYNC_POINTS \
    (cl_uint) num_sync_points_in_wait_list, (const cl_uint *) sync_point_wait_list, (cl_uint *) sync_point, \
    (void *) mutable_handle

/* The arguments after `entries` are the parameters that each call starts with. A launch always had properties. */
#define RECORDING_ROWS(entries, ...) \
    RECORDS(entries, clCommandBarrierWithWaitListKHR, (__VA_ARGS__, SYNC_POINTS), \
            COMMAND_HAS(waits_for_queue, num_sync_points_in_wait_list == 0), COMMAND_HAS(holds_back_queue, true)) \
    RECORDS(entries, clCommandCopyBufferKHR, (__VA_ARGS__, COPY_BUFFER_PARAMETERS, SYNC_POINTS), COPIES_BUFFER) \
    RECORDS(entries, clCommandCopyBufferRectKHR, (__VA_ARGS__, COPY_RECTANGLE_PARAMETERS, SYNC_POINTS), COPIES_RECTANGLE) \
    RECORDS(entries, clCommandCopyBufferToImageKHR, (__VA_ARGS__, BUFFER_TO_IMAGE_PARAMETERS, SYNC_POINTS), \
            COPIES_BUFFER_TO_IMAGE) \
    RECORDS(entries, clCommandCopyImageKHR, (__VA_ARGS__, COPY_IMAGE_PARAMETERS, SYNC_POINTS), COPIES_IMAGE) \
    RECORDS(entries, clCommandCopyImageToBufferKHR, (__VA_ARGS__, IMAGE_TO_BUFFER_PARAMETERS, SYNC_POINTS), \
            COPIES_IMAGE_TO_BUFFER) \
    RECORDS(entries, clCommandFillBufferKHR, (__VA_ARGS__, FILL_BUFFER_PARAMETERS, SYNC_POINTS), FILLS_BUFFER) \
    RECORDS(entries, clCommandFillImageKHR, (__VA_ARGS__, FILL_IMAGE_PARAMETERS, SYNC_POINTS), FILLS_IMAGE) \
    RECORDS(entries, clCommandSVMMemcpyKHR, \
            (__VA_ARGS__, (void *) dst_ptr, (const void *) src_ptr, (size_t) size, SYNC_POINTS), COPIES_POINTERS) \
    RECORDS(entries, clCommandSVMMemFillKHR, \
            (__VA_ARGS__, (void *) svm_ptr, (const void *) pattern, (size_t) pattern_size, (size_t) size, SYNC_POINTS), \
            POINTER(WRITES, svm_ptr, size, cl_svm_rule(&call)))
/* clang-format on */

#endif
