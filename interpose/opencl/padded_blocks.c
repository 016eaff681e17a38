/* Guard bytes around SVM and USM: the program gets a pointer into a larger block, which every call but a free takes. */
#include "interpose/opencl/deep.h"

static void *extension(const struct object *context, const char *name)
{
    return DRIVER(clGetExtensionFunctionAddressForPlatform)((cl_platform_id)context->as_context.platform, name);
}

usm_copy_function *cl_usm_copier(const struct object *context)
{
    struct cl_context_data *data = cl_data_of(context);
    if (!LOAD(data->usm_copier))
        STORE(data->usm_copier, extension(context, "clEnqueueMemcpyINTEL"));
    return LOAD(data->usm_copier);
}

static void *allocate(cl_context context, const struct cl_block_request *request, size_t bytes)
{
    if (request->type == &cl_svm)
        return DRIVER(clSVMAlloc)(context, request->flags, bytes, request->alignment);
    if (request->takes_device)
        return ((clDeviceMemAllocINTEL_fn)request->function)(context, request->device, request->properties, bytes,
                                                             request->alignment, NULL);
    return ((clHostMemAllocINTEL_fn)request->function)(context, request->properties, bytes, request->alignment, NULL);
}

bool cl_pad_block(const struct object *context, void **pointer, const struct cl_block_request *request)
{
    if (!context || !*pointer || request->alignment > GUARD_BYTES || !kind_is_enabled(KIND_OUT_OF_BOUNDS))
        return false;
    if (current_thread->callback_depth) /* freeing the first block may wait for the device */
        return false;
    cl_context handle = (cl_context)context->handle;
    struct asking asking = asking_begin();
    clMemFreeINTEL_fn free_usm = request->type == &cl_usm ? extension(context, "clMemFreeINTEL") : NULL;
    char *whole = request->type == &cl_svm || free_usm
                      ? allocate(handle, request, capped_sum(request->bytes, 2 * GUARD_BYTES))
                      : NULL;
    if (whole) {
        if (free_usm)
            free_usm(handle, *pointer);
        else
            DRIVER(clSVMFree)(handle, *pointer);
        *pointer = whole + GUARD_BYTES;
    }
    asking_end(asking);
    return whole != NULL;
}

bool cl_is_padded_block(const struct object *block)
{
    return block && !LOAD(block->dead) && block->as_memory.allocation->is_padded;
}

void *cl_unpadded(struct call *call, const struct object_type *type, void *pointer)
{
    bool moves = unlikely(process.options.deep) && cl_is_padded_block(object_find(call->thread, type, pointer));
    return moves ? (char *)pointer - GUARD_BYTES : pointer;
}

void *cl_unpad_list(struct call *call, void ***pointers, cl_uint count)
{
    if (!array_is_readable(*pointers, count, sizeof **pointers))
        return NULL;
    void **copy = arena_alloc(count * sizeof *copy);
    for (cl_uint i = 0; i < count; i++)
        copy[i] = cl_unpadded(call, &cl_svm, (*pointers)[i]);
    return *pointers = copy;
}

void cl_free_unpadded_list(void *copy, cl_uint count)
{
    arena_free(copy, count * sizeof(void *));
}

void cl_correct_block_info(struct call *call, const void *pointer, cl_uint query, void *value)
{
    const struct object *block = value ? allocation_find(call->thread, pointer, true) : NULL;
    if (!cl_is_padded_block(block))
        return;
    /* The answer is 0 for a pointer that is no USM of this context. */
    if (query == CL_MEM_ALLOC_BASE_PTR_INTEL && *(void **)value)
        *(const void **)value = block->handle;
    else if (query == CL_MEM_ALLOC_SIZE_INTEL && *(size_t *)value)
        *(size_t *)value = block->bytes;
}
