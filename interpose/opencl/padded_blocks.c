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

size_t cl_padded_bytes(const struct object *context, size_t bytes, cl_uint alignment)
{
    bool pads = process.options.deep && context && bytes && alignment <= GUARD_BYTES;
    return pads && kind_is_enabled(KIND_OUT_OF_BOUNDS) ? capped_sum(bytes, 2 * GUARD_BYTES) : 0;
}

bool cl_pad_usm(const struct object *context, void **pointer, const struct cl_usm_request *request)
{
    size_t bytes = cl_padded_bytes(context, request->bytes, request->alignment);
    if (!bytes || current_thread->callback_depth) /* freeing the first block may wait for the device */
        return false;
    cl_context handle = (cl_context)context->handle;
    struct asking asking = asking_begin();
    clMemFreeINTEL_fn free_usm = extension(context, "clMemFreeINTEL");
    char *whole = NULL;
    if (free_usm && request->takes_device)
        whole = ((clDeviceMemAllocINTEL_fn)request->function)(handle, request->device, request->properties, bytes,
                                                              request->alignment, NULL);
    else if (free_usm)
        whole =
            ((clHostMemAllocINTEL_fn)request->function)(handle, request->properties, bytes, request->alignment, NULL);
    if (whole) {
        free_usm(handle, *pointer);
        *pointer = whole + GUARD_BYTES;
    }
    asking_end(asking);
    return whole != NULL;
}

void cl_prepare_block(struct call *call, struct object *block)
{
    if (!block || !block->context)
        return;
    if ((block->as_memory.allocation->kind >= ALLOCATION_SHARED || cl_runs_on_host(block->context)) &&
        fresh_memory_is_due(call, block->bytes))
        fresh_memory_fill((void *)block->handle, block->bytes);
    const struct allocation *allocation = block->as_memory.allocation;
    if (allocation->is_padded && cl_runs_on_host(block->context))
        fence_add(call, block, range_run(&allocation->range),
                  allocation->kind == ALLOCATION_DEVICE   ? FENCE_DEVICE
                  : allocation->kind == ALLOCATION_MAPPED ? FENCE_MAPPED
                                                          : FENCE_SHARED);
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
