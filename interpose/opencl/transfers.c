/* The commands that read, write, copy, fill and map buffers and images. */
#include "interpose/opencl/deep.h"
#include "interpose/opencl/ranges.h"

static bool is_triple(const size_t *numbers)
{
    return array_is_readable(numbers, 3, sizeof *numbers);
}

struct region cl_rectangle(const size_t *origin, const size_t *size, size_t row_pitch, size_t slice_pitch)
{
    return is_triple(origin) && is_triple(size) ? region_box(origin, size, row_pitch, slice_pitch)
                                                : region_linear(0, 0);
}

struct region cl_pixels(const struct object *image, uint64_t offset, const size_t *size, size_t row_pitch,
                        size_t slice_pitch)
{
    const struct image_layout *layout = image ? image->as_memory.layout : NULL;
    if (!layout || !is_triple(size))
        return region_linear(offset, image && !layout);
    const uint64_t origin[3] = {offset, 0, 0},
                   bytes[3] = {capped_product(size[0], layout->element_bytes), size[1], size[2]};
    if (layout->is_row_array)
        return region_box(origin, bytes, slice_pitch ? slice_pitch : row_pitch, 0);
    return region_box(origin, bytes, row_pitch, slice_pitch);
}

void cl_access_image(struct call *call, struct object *image, const size_t *origin, const size_t *size,
                     enum access_mode mode, const char *parameter)
{
    if (image && !image->as_memory.layout && call->command)
        call->command->touches_any_memory = true;
    if (is_triple(origin) && is_triple(size))
        on_image_access(call, image, origin, size, mode, parameter);
}

void cl_access_each(struct call *call, const cl_mem *objects, cl_uint count, enum access_mode mode,
                    enum certainty extent, const char *parameter)
{
    if (array_is_readable(objects, count, sizeof(cl_mem)))
        for (cl_uint i = 0; i < count; i++)
            on_access_somewhere(call, on_use(call, &cl_mems, objects[i], parameter), mode, extent, parameter);
}

static void map_image(struct call *call, cl_mem handle, const void *view, const size_t *size, const size_t *row_pitch,
                      const size_t *slice_pitch)
{
    struct object *image = live_object(call, &cl_mems, handle);
    on_mapped(call, image, view,
              cl_pixels(image, 0, size, row_pitch ? *row_pitch : 0, slice_pitch ? *slice_pitch : 0).end);
}

/* clang-format off */
CL_CALL(EXPORT, clEnqueueReadBuffer,
        (ON_QUEUE, (cl_mem) buffer, (cl_bool) blocking_read, (size_t) offset, (size_t) size, (void *) ptr,
         EVENT_PARAMETERS),
        QUEUE(command_queue), BLOCKS_IF(blocking_read), BYTES_OF(READS, buffer, offset, size),
        HOST(WRITES, ptr, region_linear(0, size)), DOWNLOADS, EVENTS)
CL_CALL(EXPORT, clEnqueueWriteBuffer,
        (ON_QUEUE, (cl_mem) buffer, (cl_bool) blocking_write, (size_t) offset, (size_t) size, (const void *) ptr,
         EVENT_PARAMETERS),
        QUEUE(command_queue), BLOCKS_IF(blocking_write), BYTES_OF(WRITES, buffer, offset, size),
        HOST(READS, ptr, region_linear(0, size)), EVENTS)

/* A read may wait for a kernel that is enqueued later, so --deep must not wait for it as for other downloads. */
#define PIPE_PARAMETERS ON_QUEUE, (cl_program) program, (const char *) pipe_symbol
CL_CALL(BY_ADDRESS, clEnqueueReadHostPipeINTEL,
        (PIPE_PARAMETERS, (cl_bool) blocking_read, (void *) ptr, (size_t) size, EVENT_PARAMETERS),
        QUEUE(command_queue), USES(cl_programs, program), BLOCKS_IF(blocking_read),
        HOST(WRITES, ptr, region_linear(0, size)), EVENTS)
CL_CALL(BY_ADDRESS, clEnqueueWriteHostPipeINTEL,
        (PIPE_PARAMETERS, (cl_bool) blocking_write, (const void *) ptr, (size_t) size, EVENT_PARAMETERS),
        QUEUE(command_queue), USES(cl_programs, program), BLOCKS_IF(blocking_write),
        HOST(READS, ptr, region_linear(0, size)), EVENTS)

#define RECTANGLE_PARAMETERS \
    (const size_t *) buffer_origin, (const size_t *) host_origin, (const size_t *) region, (size_t) buffer_row_pitch, \
    (size_t) buffer_slice_pitch, (size_t) host_row_pitch, (size_t) host_slice_pitch
#define RECTANGLE_OF(side) cl_rectangle(side##_origin, region, side##_row_pitch, side##_slice_pitch)
CL_CALL(EXPORT, clEnqueueReadBufferRect,
        (ON_QUEUE, (cl_mem) buffer, (cl_bool) blocking_read, RECTANGLE_PARAMETERS, (void *) ptr, EVENT_PARAMETERS),
        QUEUE(command_queue), BLOCKS_IF(blocking_read), BUFFER(READS, buffer, RECTANGLE_OF(buffer)),
        HOST(WRITES, ptr, RECTANGLE_OF(host)), DOWNLOADS, EVENTS)
CL_CALL(EXPORT, clEnqueueWriteBufferRect,
        (ON_QUEUE, (cl_mem) buffer, (cl_bool) blocking_write, RECTANGLE_PARAMETERS, (const void *) ptr, EVENT_PARAMETERS),
        QUEUE(command_queue), BLOCKS_IF(blocking_write), BUFFER(WRITES, buffer, RECTANGLE_OF(buffer)),
        HOST(READS, ptr, RECTANGLE_OF(host)), EVENTS)

#define PIXEL_PARAMETERS (const size_t *) origin, (const size_t *) region, (size_t) row_pitch, (size_t) slice_pitch
CL_CALL(EXPORT, clEnqueueReadImage,
        (ON_QUEUE, (cl_mem) image, (cl_bool) blocking_read, PIXEL_PARAMETERS, (void *) ptr, EVENT_PARAMETERS),
        QUEUE(command_queue), BLOCKS_IF(blocking_read), IMAGE(READS, image, origin, region),
        HOST(WRITES, ptr, PIXELS(image, 0, region, row_pitch, slice_pitch)), DOWNLOADS, EVENTS)
CL_CALL(EXPORT, clEnqueueWriteImage,
        (ON_QUEUE, (cl_mem) image, (cl_bool) blocking_write, PIXEL_PARAMETERS, (const void *) ptr, EVENT_PARAMETERS),
        QUEUE(command_queue), BLOCKS_IF(blocking_write), IMAGE(WRITES, image, origin, region),
        HOST(READS, ptr, PIXELS(image, 0, region, row_pitch, slice_pitch)), EVENTS)

CL_CALL(EXPORT, clEnqueueCopyBuffer, (ON_QUEUE, COPY_BUFFER_PARAMETERS, EVENT_PARAMETERS),
        QUEUE(command_queue), COPIES_BUFFER, EVENTS)
CL_CALL(EXPORT, clEnqueueCopyBufferRect, (ON_QUEUE, COPY_RECTANGLE_PARAMETERS, EVENT_PARAMETERS),
        QUEUE(command_queue), COPIES_RECTANGLE, EVENTS)
CL_CALL(EXPORT, clEnqueueCopyImage, (ON_QUEUE, COPY_IMAGE_PARAMETERS, EVENT_PARAMETERS),
        QUEUE(command_queue), COPIES_IMAGE, EVENTS)
CL_CALL(EXPORT, clEnqueueCopyImageToBuffer, (ON_QUEUE, IMAGE_TO_BUFFER_PARAMETERS, EVENT_PARAMETERS),
        QUEUE(command_queue), COPIES_IMAGE_TO_BUFFER, EVENTS)
CL_CALL(EXPORT, clEnqueueCopyBufferToImage, (ON_QUEUE, BUFFER_TO_IMAGE_PARAMETERS, EVENT_PARAMETERS),
        QUEUE(command_queue), COPIES_BUFFER_TO_IMAGE, EVENTS)
CL_CALL(EXPORT, clEnqueueFillBuffer, (ON_QUEUE, FILL_BUFFER_PARAMETERS, EVENT_PARAMETERS),
        QUEUE(command_queue), FILLS_BUFFER, EVENTS)
CL_CALL(EXPORT, clEnqueueFillImage, (ON_QUEUE, FILL_IMAGE_PARAMETERS, EVENT_PARAMETERS),
        QUEUE(command_queue), FILLS_IMAGE, EVENTS)
CL_CALL(BY_ADDRESS, clEnqueueGenerateMipmapIMG,
        (ON_QUEUE, (cl_mem) src_image, (cl_mem) dst_image, (cl_uint) mipmap_filter_mode, (const size_t *) array_region,
         (const size_t *) mip_region, EVENT_PARAMETERS),
        QUEUE(command_queue), BEFORE_CALL(cl_access_each(&call, &src_image, 1, READS, CERTAINTY_DECLARED, "src_image")),
        BEFORE_CALL(cl_access_each(&call, &dst_image, 1, ACCESS_MAY_WRITE, CERTAINTY_DECLARED, "dst_image")), EVENTS)

CL_MAKE(EXPORT, void *, clEnqueueMapBuffer,
        (ON_QUEUE, (cl_mem) buffer, (cl_bool) blocking_map, (cl_map_flags) map_flags, (size_t) offset, (size_t) size,
         EVENT_PARAMETERS, (cl_int *) errcode_ret),
        QUEUE(command_queue), BLOCKS_IF(blocking_map), BUFFER(cl_map_mode(map_flags), buffer, region_linear(offset, size)),
        ON_SUCCESS(on_mapped(&call, OBJECT(cl_mems, buffer), result, size)), LETS_HOST_INTO(buffer, map_flags), EVENTS)
CL_MAKE(EXPORT, void *, clEnqueueMapImage,
        (ON_QUEUE, (cl_mem) image, (cl_bool) blocking_map, (cl_map_flags) map_flags, (const size_t *) origin,
         (const size_t *) region, (size_t *) image_row_pitch, (size_t *) image_slice_pitch, EVENT_PARAMETERS,
         (cl_int *) errcode_ret),
        QUEUE(command_queue), BLOCKS_IF(blocking_map), IMAGE(cl_map_mode(map_flags), image, origin, region),
        ON_SUCCESS(map_image(&call, image, result, region, image_row_pitch, image_slice_pitch)),
        LETS_HOST_INTO(image, map_flags), EVENTS)
CL_CALL(EXPORT, clEnqueueUnmapMemObject, (ON_QUEUE, (cl_mem) memobj, (void *) mapped_ptr, EVENT_PARAMETERS),
        QUEUE(command_queue), SUBJECT(cl_mems, memobj), BEFORE_CALL(on_unmap(&call, scratch.subject, mapped_ptr)),
        SHUTS_HOST_OUT(mapped_ptr), EVENTS)

/* A driver may find that nothing needs to move. */
#define MIGRATES \
    (flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED ? BUFFERS(WRITES, CERTAINTY_KNOWN, mem_objects, num_mem_objects) \
                                                     : BUFFERS(READS, CERTAINTY_UNKNOWN, mem_objects, num_mem_objects))
#define MIGRATE_PARAMETERS \
    (ON_QUEUE, (cl_uint) num_mem_objects, (const cl_mem *) mem_objects, (cl_bitfield) flags, EVENT_PARAMETERS)
CL_CALL(EXPORT, clEnqueueMigrateMemObjects, MIGRATE_PARAMETERS,
        QUEUE(command_queue), MIGRATES, EVENTS)
CL_CALL(BY_ADDRESS, clEnqueueMigrateMemObjectEXT, MIGRATE_PARAMETERS,
        QUEUE(command_queue), MIGRATES, EVENTS)
/* clang-format on */
