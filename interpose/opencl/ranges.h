/* The roles that say which bytes a transfer reads and writes. A mode is READS or WRITES. */
#ifndef INTERPOSE_OPENCL_RANGES_H
#define INTERPOSE_OPENCL_RANGES_H
#include "interpose/opencl/opencl.h"

/* Empty if the program's arrays cannot be read. */
struct region cl_rectangle(const size_t *origin, const size_t *size, size_t row_pitch, size_t slice_pitch);

/* The pixels of `size` as they lie in a buffer or in host memory, from `offset` on. Of an image with
 * mipmaps or planes, only the first byte is known. */
struct region cl_pixels(const struct object *image, uint64_t offset, const size_t *size, size_t row_pitch,
                        size_t slice_pitch);

void cl_access_image(struct call *call, struct object *image, const size_t *origin, const size_t *size,
                     enum access_mode mode, const char *parameter);

/* For a command that is given whole objects. */
void cl_access_each(struct call *call, const cl_mem *objects, cl_uint count, enum access_mode mode,
                    enum certainty extent, const char *parameter);

static inline enum access_mode cl_map_mode(cl_map_flags flags)
{
    return flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION) ? ACCESS_WRITES : ACCESS_READS;
}

#define READS ACCESS_READS
#define WRITES ACCESS_WRITES
#define BUFFER(mode, buffer, region) \
    BEFORE_CALL(on_access(&call, on_use(&call, &cl_mems, buffer, #buffer), region, mode, #buffer))
#define BYTES_OF(mode, buffer, offset, size) \
    BEFORE_CALL(on_access_bytes(&call, on_use(&call, &cl_mems, buffer, #buffer), offset, size, mode, #buffer))
#define BUFFERS(mode, extent, objects, count) BEFORE_CALL(cl_access_each(&call, objects, count, mode, extent, #objects))
#define IMAGE(mode, image, origin, size) \
    BEFORE_CALL(cl_access_image(&call, on_use(&call, &cl_mems, image, #image), origin, size, mode, #image))
#define HOST(mode, pointer, region) BEFORE_CALL(on_pointer_access(&call, pointer, region, mode, POINTER_HOST, #pointer))
#define PIXELS(image, offset, size, row_pitch, slice_pitch) \
    cl_pixels(OBJECT(cl_mems, image), offset, size, row_pitch, slice_pitch)

/* The copies and fills, which a command buffer can record too. */
#define COPY_BUFFER_PARAMETERS \
    (cl_mem) src_buffer, (cl_mem)dst_buffer, (size_t)src_offset, (size_t)dst_offset, (size_t)size
#define COPIES_BUFFER BYTES_OF(READS, src_buffer, src_offset, size), BYTES_OF(WRITES, dst_buffer, dst_offset, size)

#define COPY_RECTANGLE_PARAMETERS                                                                      \
    (cl_mem) src_buffer, (cl_mem)dst_buffer, (const size_t *)src_origin, (const size_t *)dst_origin,   \
        (const size_t *)region, (size_t)src_row_pitch, (size_t)src_slice_pitch, (size_t)dst_row_pitch, \
        (size_t)dst_slice_pitch
#define COPIES_RECTANGLE                                                                         \
    BUFFER(READS, src_buffer, cl_rectangle(src_origin, region, src_row_pitch, src_slice_pitch)), \
        BUFFER(WRITES, dst_buffer, cl_rectangle(dst_origin, region, dst_row_pitch, dst_slice_pitch))

#define COPY_IMAGE_PARAMETERS                                                                      \
    (cl_mem) src_image, (cl_mem)dst_image, (const size_t *)src_origin, (const size_t *)dst_origin, \
        (const size_t *)region
#define COPIES_IMAGE IMAGE(READS, src_image, src_origin, region), IMAGE(WRITES, dst_image, dst_origin, region)

#define IMAGE_TO_BUFFER_PARAMETERS \
    (cl_mem) src_image, (cl_mem)dst_buffer, (const size_t *)src_origin, (const size_t *)region, (size_t)dst_offset
#define COPIES_IMAGE_TO_BUFFER                                                                                      \
    IMAGE(READS, src_image, src_origin, region),                                                                    \
        BUFFER(WRITES, dst_buffer, PIXELS(src_image, dst_offset, region, 0, 0)),                                    \
        BEFORE_CALL(call.command &&call.command->touches_any_memory ? on_unseen_writes(OBJECT(cl_mems, dst_buffer)) \
                                                                    : (void)0)

#define BUFFER_TO_IMAGE_PARAMETERS \
    (cl_mem) src_buffer, (cl_mem)dst_image, (size_t)src_offset, (const size_t *)dst_origin, (const size_t *)region
#define COPIES_BUFFER_TO_IMAGE \
    BUFFER(READS, src_buffer, PIXELS(dst_image, src_offset, region, 0, 0)), IMAGE(WRITES, dst_image, dst_origin, region)

#define FILL_BUFFER_PARAMETERS \
    (cl_mem) buffer, (const void *)pattern, (size_t)pattern_size, (size_t)offset, (size_t)size
#define FILLS_BUFFER BYTES_OF(WRITES, buffer, offset, size)

#define FILL_IMAGE_PARAMETERS (cl_mem) image, (const void *)fill_color, (const size_t *)origin, (const size_t *)region
#define FILLS_IMAGE IMAGE(WRITES, image, origin, region)

#endif
