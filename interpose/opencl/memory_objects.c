/* Creating, retaining and releasing buffers, images, pipes and samplers. */
#include "interpose/opencl/memory_objects.h"

#include "interpose/opencl/deep.h"

static bool is_from_host(cl_mem_flags flags)
{
    return flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR);
}

/* Properties may import memory that is written elsewhere. */
static void create_buffer(struct call *call, cl_mem *handle, struct object *context, const cl_properties *properties,
                          cl_mem_flags flags, size_t bytes, const void *host)
{
    struct padding *padding =
        process.options.deep ? cl_pad_buffer(call, context, handle, properties, flags, bytes, host) : NULL;
    struct object *buffer = on_create(call, &cl_mems, *handle, context, bytes);
    memory_attach(buffer, cl_kernel_mode(flags), !is_from_host(flags) && !(properties && properties[0]));
    if (flags & CL_MEM_USE_HOST_PTR)
        on_wrap(call, buffer, host, bytes);
    if (padding)
        buffer->as_memory.padding = padding;
}

/* All of these answers are words or shorter, and stay 0 if the driver gives none. */
static uint64_t memory_info(cl_mem memory, cl_mem_info query, size_t bytes)
{
    uint64_t value = 0;
    DRIVER(clGetMemObjectInfo)(memory, query, bytes, &value, NULL);
    return value;
}

static uint64_t image_info(cl_mem image, cl_image_info query, size_t bytes)
{
    uint64_t value = 0;
    DRIVER(clGetImageInfo)(image, query, bytes, &value, NULL);
    return value;
}

/* False where pixels do not map to bytes in one grid: mipmaps, and the planar formats of extensions. */
static bool read_layout(cl_mem image, cl_mem_object_type type, bool has_pitches, struct image_layout *layout)
{
    cl_channel_order order = (cl_channel_order)image_info(image, CL_IMAGE_FORMAT, sizeof(cl_image_format));
    uint64_t height = image_info(image, CL_IMAGE_HEIGHT, sizeof(size_t));
    uint64_t layers = larger(image_info(image, CL_IMAGE_ARRAY_SIZE, sizeof(size_t)), 1);
    *layout = (struct image_layout){
        .element_bytes = image_info(image, CL_IMAGE_ELEMENT_SIZE, sizeof(size_t)),
        .extent = {image_info(image, CL_IMAGE_WIDTH, sizeof(size_t)), 1, 1},
        .is_row_array = type == CL_MEM_OBJECT_IMAGE1D_ARRAY,
    };
    if (layout->is_row_array)
        layout->extent[1] = layers;
    else if (type != CL_MEM_OBJECT_IMAGE1D && type != CL_MEM_OBJECT_IMAGE1D_BUFFER)
        layout->extent[1] = height;
    if (type == CL_MEM_OBJECT_IMAGE2D_ARRAY)
        layout->extent[2] = layers;
    else if (type == CL_MEM_OBJECT_IMAGE3D)
        layout->extent[2] = image_info(image, CL_IMAGE_DEPTH, sizeof(size_t));
    uint64_t row_pitch = has_pitches ? image_info(image, CL_IMAGE_ROW_PITCH, sizeof(size_t)) : 0;
    uint64_t slice_pitch = has_pitches ? image_info(image, CL_IMAGE_SLICE_PITCH, sizeof(size_t)) : 0;
    layout->row_pitch =
        larger(layout->is_row_array ? slice_pitch : row_pitch, layout->extent[0] * layout->element_bytes);
    layout->slice_pitch = larger(slice_pitch, layout->row_pitch * layout->extent[1]);
    return order >= CL_R && order <= CL_ABGR && layout->element_bytes && layout->extent[0] && layout->extent[1] &&
           layout->extent[2] && image_info(image, CL_IMAGE_NUM_MIP_LEVELS, sizeof(cl_uint)) <= 1;
}

static uint64_t layout_bytes(const struct image_layout *layout)
{
    return (layout->extent[2] - 1) * layout->slice_pitch + (layout->extent[1] - 1) * layout->row_pitch +
           layout->extent[0] * layout->element_bytes;
}

void cl_create_memory(struct call *call, cl_mem handle, struct object *context, struct object *base, bool is_blank)
{
    struct asking asking = asking_begin();
    cl_mem_object_type type = memory_info(handle, CL_MEM_TYPE, sizeof type);
    cl_mem_flags flags = memory_info(handle, CL_MEM_FLAGS, sizeof flags);
    uint64_t bytes = memory_info(handle, CL_MEM_SIZE, sizeof(size_t));
    const void *host = base ? NULL : (void *)memory_info(handle, CL_MEM_HOST_PTR, sizeof host);
    bool is_buffer = type == CL_MEM_OBJECT_BUFFER, over_image = base && base->as_memory.layout;
    struct image_layout layout;
    bool has_layout = !is_buffer && type != CL_MEM_OBJECT_PIPE && read_layout(handle, type, base || host, &layout);
    asking_end(asking);

    if (has_layout && over_image)
        layout = *base->as_memory.layout;
    struct object *object =
        on_create(call, &cl_mems, handle, base ? base : context, has_layout ? layout_bytes(&layout) : bytes);
    if (!is_buffer && !has_layout) {
        memory_attach(object, ACCESS_KEEPS, false);
        if (type != CL_MEM_OBJECT_PIPE)
            note_unchecked(call_place(call), NOWHERE,
                           "an image with mipmaps or planes is not checked for races or bounds. Of the memory that it "
                           "is copied to or from, only the first byte is");
        return;
    }
    memory_attach(object, cl_kernel_mode(flags), is_blank && !is_from_host(flags));
    if (has_layout)
        memory_set_layout(object, &layout);
    if (base)
        memory_view(object, base, 0);
    else if (host && (flags & CL_MEM_USE_HOST_PTR))
        on_wrap(call, object, host, object->bytes);
}

static void create_sub_buffer(struct call *call, cl_mem handle, struct object *buffer, cl_mem_flags flags,
                              const cl_buffer_region *region)
{
    struct object *object = on_create(call, &cl_mems, handle, buffer, region->size);
    bool inherits = buffer && !(flags & (CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY));
    memory_attach(object, inherits ? buffer->as_memory.kernel_mode : cl_kernel_mode(flags), false);
    memory_view(object, buffer, region->origin);
}

static cl_mem base_of(const cl_image_desc *description)
{
    return array_is_readable(description, 1, sizeof *description) ? description->buffer : NULL;
}

#define CREATES_BUFFER(properties)                                                                                  \
    SUBJECT(cl_contexts, context), BEFORE_CALL(IF_DEEP(cl_refuse_buffer_over_guard(&call, flags, size, host_ptr))), \
        BEFORE_CALL(on_copy_by_call(&call, flags &CL_MEM_COPY_HOST_PTR ? host_ptr : NULL, size, "host_ptr")),       \
        ON_SUCCESS(create_buffer(&call, &result, scratch.subject, properties, flags, size, host_ptr))
#define CREATES_IMAGE(base, is_blank)                                                                \
    SUBJECT(cl_contexts, context), BEFORE_CALL(on_use(&call, &cl_mems, base, "image_desc->buffer")), \
        ON_SUCCESS(cl_create_memory(&call, result, scratch.subject, OBJECT(cl_mems, base), is_blank))

/* clang-format off */
#define BUFFER_PARAMETERS (cl_mem_flags) flags, (size_t) size, (void *) host_ptr, (cl_int *) errcode_ret
CL_MAKE(EXPORT, cl_mem, clCreateBuffer, ((cl_context) context, BUFFER_PARAMETERS), CREATES_BUFFER(NULL))
CL_MAKE(EXPORT, cl_mem, clCreateBufferWithProperties,
        ((cl_context) context, (const cl_mem_properties *) properties, BUFFER_PARAMETERS), CREATES_BUFFER(properties))
CL_MAKE(BY_ADDRESS, cl_mem, clCreateBufferWithPropertiesINTEL,
        ((cl_context) context, (const cl_properties *) properties, BUFFER_PARAMETERS), CREATES_BUFFER(properties))
CL_MAKE(EXPORT, cl_mem, clCreateSubBuffer,
        ((cl_mem) buffer, (cl_mem_flags) flags, (cl_buffer_create_type) buffer_create_type,
         (const void *) buffer_create_info, (cl_int *) errcode_ret),
        SUBJECT(cl_mems, buffer),
        BEFORE_CALL(IF_DEEP(scratch.deep = cl_redirect_sub_buffer(&call, scratch.subject, &buffer, &flags, &buffer_create_info))),
        phase != BEFORE && scratch.deep ? cl_restore_sub_buffer(scratch.deep, phase == SUCCEEDED, &flags, &buffer_create_info) : (void)0,
        ON_SUCCESS(create_sub_buffer(&call, result, scratch.subject, flags, buffer_create_info)))

#define FORMAT_PARAMETERS (cl_mem_flags) flags, (const cl_image_format *) image_format
CL_MAKE(EXPORT, cl_mem, clCreateImage,
        ((cl_context) context, FORMAT_PARAMETERS, (const cl_image_desc *) image_desc, (void *) host_ptr,
         (cl_int *) errcode_ret),
        CREATES_IMAGE(base_of(image_desc), true))
CL_MAKE(EXPORT, cl_mem, clCreateImageWithProperties,
        ((cl_context) context, (const cl_mem_properties *) properties, FORMAT_PARAMETERS,
         (const cl_image_desc *) image_desc, (void *) host_ptr, (cl_int *) errcode_ret),
        CREATES_IMAGE(base_of(image_desc), !properties || !properties[0]))
CL_MAKE(EXPORT, cl_mem, clCreateImage2D,
        ((cl_context) context, FORMAT_PARAMETERS, (size_t) image_width, (size_t) image_height, (size_t) image_row_pitch,
         (void *) host_ptr, (cl_int *) errcode_ret),
        CREATES_IMAGE(NULL, true))
CL_MAKE(EXPORT, cl_mem, clCreateImage3D,
        ((cl_context) context, FORMAT_PARAMETERS, (size_t) image_width, (size_t) image_height, (size_t) image_depth,
         (size_t) image_row_pitch, (size_t) image_slice_pitch, (void *) host_ptr, (cl_int *) errcode_ret),
        CREATES_IMAGE(NULL, true))
CL_MAKE(EXPORT, cl_mem, clCreatePipe,
        ((cl_context) context, (cl_mem_flags) flags, (cl_uint) pipe_packet_size, (cl_uint) pipe_max_packets,
         (const cl_pipe_properties *) properties, (cl_int *) errcode_ret),
        CREATES_IMPORTED)

#define SETS_MEMORY_DESTRUCTOR \
    SETS_DESTRUCTOR(cl_mems, memobj), BEFORE_CALL(IF_DEEP(cl_redirect_destructor(scratch.subject, &memobj, &pfn_notify, &user_data)))
CL_RETAIN(clRetainMemObject, cl_mem, memobj, cl_mems)
#define RELEASES_MEMORY(type, handle) BEFORE_CALL(on_release_memory(&call, OBJECT(type, handle))), RELEASES(type, handle)
CL_COUNT(clReleaseMemObject, cl_mem, memobj, cl_mems, false, RELEASES_MEMORY)
CL_CALL(EXPORT, clSetMemObjectDestructorCallback, ((cl_mem) memobj, (mem_notify) pfn_notify, (void *) user_data),
        SETS_MEMORY_DESTRUCTOR)
CL_CALL(BY_ADDRESS, clSetMemObjectDestructorAPPLE, ((cl_mem) memobj, (mem_notify) pfn_notify, (void *) user_data),
        SETS_MEMORY_DESTRUCTOR)
CL_CALL(EXPORT, clGetMemObjectInfo, ((cl_mem) memobj, (cl_mem_info) param_name, INFO_PARAMETERS),
        SUBJECT(cl_mems, memobj), BEFORE_CALL(IF_DEEP(cl_redirect_memory_query(scratch.subject, &memobj, param_name))),
        ON_SUCCESS(IF_DEEP(cl_correct_memory_info(scratch.subject, param_name, param_value))))
CL_CALL(EXPORT, clGetImageInfo, ((cl_mem) image, (cl_image_info) param_name, INFO_PARAMETERS), USES(cl_mems, image))
CL_CALL(EXPORT, clGetPipeInfo, ((cl_mem) pipe, (cl_pipe_info) param_name, INFO_PARAMETERS), USES(cl_mems, pipe))
CL_CALL(EXPORT, clGetSupportedImageFormats,
        ((cl_context) context, (cl_mem_flags) flags, (cl_mem_object_type) image_type, (cl_uint) num_entries,
         (cl_image_format *) image_formats, (cl_uint *) num_image_formats),
        USES(cl_contexts, context))
CL_CALL(BY_ADDRESS, clGetImageRequirementsInfoEXT,
        ((cl_context) context, (const cl_properties *) properties, FORMAT_PARAMETERS, (const cl_image_desc *) image_desc,
         (cl_uint) param_name, INFO_PARAMETERS),
        USES(cl_contexts, context))
CL_CALL(BY_ADDRESS, clSetContentSizeBufferPoCL, ((cl_mem) buffer, (cl_mem) content_size_buffer),
        USES(cl_mems, buffer), USES(cl_mems, content_size_buffer))

CL_MAKE(EXPORT, cl_sampler, clCreateSampler,
        ((cl_context) context, (cl_bool) normalized_coords, (cl_addressing_mode) addressing_mode,
         (cl_filter_mode) filter_mode, (cl_int *) errcode_ret),
        SUBJECT(cl_contexts, context), CREATES(cl_samplers))
CL_MAKE(EXPORT, cl_sampler, clCreateSamplerWithProperties,
        ((cl_context) context, (const cl_sampler_properties *) sampler_properties, (cl_int *) errcode_ret),
        SUBJECT(cl_contexts, context), CREATES(cl_samplers))
CL_RETAIN(clRetainSampler, cl_sampler, sampler, cl_samplers)
CL_RELEASE(clReleaseSampler, cl_sampler, sampler, cl_samplers)
CL_CALL(EXPORT, clGetSamplerInfo, ((cl_sampler) sampler, (cl_sampler_info) param_name, INFO_PARAMETERS),
        USES(cl_samplers, sampler))
/* clang-format on */
