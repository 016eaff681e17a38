/* Shared virtual memory, under its core, ARM and unified names, and Intel's unified shared memory. */
#include "interpose/opencl/pointers.h"

#include "interpose/opencl/deep.h"

typedef void(CL_CALLBACK *free_notify)(cl_command_queue, cl_uint, void **, void *);

static const struct callback_kind free_kind = {"a function that frees SVM", TRIGGER_WORK, .must_not_block = false};

static void CL_CALLBACK free_trampoline(cl_command_queue queue, cl_uint count, void **pointers, void *data)
{
    struct callback *callback = data;
    RUN_CALLBACK(callback, free_notify, queue, count, pointers, callback->user_data);
}

/* Returns what cl_free_unpadded_list must free. */
static void *free_by_command(struct call *call, void ***list, cl_uint count)
{
    void *const *pointers = *list;
    void *copy = process.options.deep ? cl_unpad_list(call, list, count) : NULL;
    for (cl_uint i = 0; i < count && array_is_readable(pointers + i, 1, sizeof *pointers); i++)
        on_free_by_command(call, &cl_svm, pointers[i]);
    return copy;
}

static bool needs_mapping(const struct object *block)
{
    return block && block->as_memory.allocation->kind == ALLOCATION_MAPPED;
}

/* Returns the allocation if mapping means something for it. */
static struct object *map(struct call *call, const void *pointer, size_t bytes, cl_map_flags flags)
{
    struct object *block = on_use_pointer(call, pointer, cl_svm_rule(call), "svm_ptr");
    if (block)
        on_access(call, block, region_linear(allocation_offset(block, pointer), bytes),
                  needs_mapping(block) ? cl_map_mode(flags) : ACCESS_KEEPS, "svm_ptr");
    return needs_mapping(block) ? block : NULL;
}

static void unmap(struct call *call, const void *pointer)
{
    struct object *block = on_use_pointer(call, pointer, cl_svm_rule(call), "svm_ptr");
    if (needs_mapping(block))
        on_unmap(call, block, pointer);
}

static enum access_mode migration_mode(cl_mem_migration_flags flags)
{
    return flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED ? ACCESS_WRITES : ACCESS_KEEPS;
}

/* A size of 0 means the whole allocation. */
static void migrate(struct call *call, const void *const *pointers, const size_t *sizes, cl_uint count,
                    enum access_mode mode)
{
    if (!array_is_readable(pointers, count, sizeof *pointers) ||
        (sizes && !array_is_readable(sizes, count, sizeof *sizes)))
        return;
    for (cl_uint i = 0; i < count; i++) {
        if (sizes && sizes[i])
            on_pointer_access(call, pointers[i], region_linear(0, sizes[i]), mode, cl_svm_rule(call), "svm_pointers");
        else
            on_access_somewhere(call, on_use_pointer(call, pointers[i], cl_svm_rule(call), "svm_pointers"), mode,
                                CERTAINTY_KNOWN, "svm_pointers");
    }
}

static void allocate_usm(struct call *call, struct object *context, void **pointer, enum allocation_kind kind,
                         const struct cl_usm_request *request)
{
    bool is_padded = cl_pad_usm(context, pointer, request);
    struct object *block = on_allocate(call, &cl_usm, *pointer, request->bytes, context, kind);
    if (block) {
        block->as_memory.allocation->is_padded = is_padded;
        block->as_memory.allocation->is_coherent = kind >= ALLOCATION_SHARED && !request->takes_device;
    }
    IF_DEEP(cl_prepare_block(call, block));
}

/* Returns what the driver must be given. */
static void *release(struct call *call, struct object_type *type, void *pointer, bool waits)
{
    void *block = cl_unpadded(call, type, pointer);
    if (!call->refusal)
        on_free(call, type, pointer, waits);
    return block;
}

/* It matters with system SVM, where a freed address may come back as plain memory and be valid again. */
static bool takes_svm_from_heap(const struct object *context)
{
    const struct cl_context_data *data = context->as_context.adapter_data;
    if (!data || !data->has_system_svm)
        return false;
    struct asking asking = asking_begin();
    bool is_pocl = cl_is_pocl(context);
    asking_end(asking);
    return is_pocl;
}

static void *allocate_svm(struct call *call, __typeof__(clSVMAlloc) *real, cl_context handle, cl_svm_mem_flags flags,
                          size_t bytes, cl_uint alignment)
{
    struct object *context = on_use(call, &cl_contexts, handle, "context");
    char *whole = NULL, *pointer = NULL;
    if (call_forward(call)) {
        /* Not exchanged afterwards, as USM is: PoCL searches all of a context's blocks to free the newest. */
        size_t padded_bytes = cl_padded_bytes(context, bytes, alignment);
        whole = padded_bytes ? real(handle, flags, padded_bytes, alignment) : NULL;
        pointer = whole ? whole + GUARD_BYTES : real(handle, flags, bytes, alignment);
        call_returned(call);
    }
    bool is_fine = flags & CL_MEM_SVM_FINE_GRAIN_BUFFER;
    struct object *block =
        on_allocate(call, &cl_svm, pointer, bytes, context, is_fine ? ALLOCATION_SHARED : ALLOCATION_MAPPED);
    if (block) {
        block->as_memory.allocation->is_padded = whole != NULL;
        block->as_memory.allocation->is_coherent = is_fine;
        block->as_memory.kernel_mode = cl_kernel_mode(flags);
        if (context && takes_svm_from_heap(context))
            allocation_is_from_heap(block);
        block->as_memory.allocation->has_atomics = (flags & CL_MEM_SVM_ATOMICS) != 0;
    }
    IF_DEEP(cl_prepare_block(call, block));
    call_end(call, pointer, 0);
    return pointer;
}

static void free_svm(struct call *call, __typeof__(clSVMFree) *real, cl_context context, void *pointer)
{
    on_use(call, &cl_contexts, context, "context");
    pointer = release(call, &cl_svm, pointer, false);
    if (call_forward(call)) {
        real(context, pointer);
        call_returned(call);
    }
    call_end(call, true, 0);
}

/* What the host may do with it depends on a type that we do not look up, so it counts as out of the host's reach. */
static void allocate_unified(struct call *call, struct object *context, const void *pointer, size_t bytes)
{
    on_import(call, &cl_svm, pointer, bytes, context, ALLOCATION_DEVICE);
    note_unchecked(NOWHERE, NOWHERE, "mappings and the host's own use of memory from %s went unchecked",
                   call->function);
}

#define ALLOCATES(kind, takes_device, device)      \
    SUBJECT(cl_contexts, context),                 \
        ON_SUCCESS(allocate_usm(                   \
            &call, scratch.subject, &result, kind, \
            &(struct cl_usm_request){(void (*)(void))real, takes_device, device, properties, size, alignment}))
#define FREES(waits) USES(cl_contexts, context), BEFORE_CALL(ptr = release(&call, &cl_usm, ptr, waits))

/* clang-format off */
#define SVM_ROWS(linkage, SUFFIX) \
    WRAPPER(opencl, linkage, void *, clSVMAlloc##SUFFIX, \
            ((cl_context) context, (cl_svm_mem_flags) flags, (size_t) size, (cl_uint) alignment)) \
    { \
        DECLARE_CALL(clSVMAlloc##SUFFIX); \
        return IS_CHECKED(opencl, clSVMAlloc##SUFFIX) ? allocate_svm(&call, real, context, flags, size, alignment) \
                                                      : real(context, flags, size, alignment); \
    } \
    WRAPPER(opencl, linkage, void, clSVMFree##SUFFIX, ((cl_context) context, (void *) svm_pointer)) \
    { \
        DECLARE_CALL(clSVMFree##SUFFIX); \
        IS_CHECKED(opencl, clSVMFree##SUFFIX) ? free_svm(&call, real, context, svm_pointer) : real(context, svm_pointer); \
    } \
    CL_CALL(linkage, clEnqueueSVMFree##SUFFIX, \
            (ON_QUEUE, (cl_uint) num_svm_pointers, (void **) svm_pointers, (free_notify) pfn_free_func, \
             (void *) user_data, EVENT_PARAMETERS), \
            QUEUE(command_queue), \
            BEFORE_CALL(scratch.copy = free_by_command(&call, &svm_pointers, pfn_free_func ? 0 : num_svm_pointers)), \
            phase != BEFORE ? cl_free_unpadded_list(scratch.copy, num_svm_pointers) : (void)0, \
            CALLS_BACK(free, pfn_free_func, user_data, OBJECT(cl_queues, command_queue)), \
            COMMAND_HAS(runs, scratch.callback), NEVER_CALLS_BACK_ON_FAILURE, EVENTS) \
    CL_CALL(linkage, clEnqueueSVMMemcpy##SUFFIX, \
            (ON_QUEUE, (cl_bool) blocking_copy, (void *) dst_ptr, (const void *) src_ptr, (size_t) size, EVENT_PARAMETERS), \
            QUEUE(command_queue), BLOCKS_IF(blocking_copy), COPIES_POINTERS, DOWNLOADS, EVENTS) \
    CL_CALL(linkage, clEnqueueSVMMemFill##SUFFIX, \
            (ON_QUEUE, (void *) svm_ptr, (const void *) pattern, (size_t) pattern_size, (size_t) size, EVENT_PARAMETERS), \
            QUEUE(command_queue), POINTER(WRITES, svm_ptr, size, cl_svm_rule(&call)), EVENTS) \
    CL_CALL(linkage, clEnqueueSVMMap##SUFFIX, \
            (ON_QUEUE, (cl_bool) blocking_map, (cl_map_flags) flags, (void *) svm_ptr, (size_t) size, EVENT_PARAMETERS), \
            QUEUE(command_queue), BLOCKS_IF(blocking_map), BEFORE_CALL(scratch.subject = map(&call, svm_ptr, size, flags)), \
            ON_SUCCESS(on_mapped(&call, scratch.subject, svm_ptr, size)), LETS_HOST_IN(svm_ptr, flags), EVENTS) \
    CL_CALL(linkage, clEnqueueSVMUnmap##SUFFIX, (ON_QUEUE, (void *) svm_ptr, EVENT_PARAMETERS), \
            QUEUE(command_queue), BEFORE_CALL(unmap(&call, svm_ptr)), SHUTS_HOST_OUT(svm_ptr), EVENTS)

SVM_ROWS(EXPORT, )
SVM_ROWS(BY_ADDRESS, ARM)
CL_CALL(EXPORT, clEnqueueSVMMigrateMem,
        (ON_QUEUE, (cl_uint) num_svm_pointers, (const void **) svm_pointers, (const size_t *) sizes,
         (cl_mem_migration_flags) flags, EVENT_PARAMETERS),
        QUEUE(command_queue), BEFORE_CALL(migrate(&call, svm_pointers, sizes, num_svm_pointers, migration_mode(flags))), EVENTS)

CL_MAKE(BY_ADDRESS, void *, clSVMAllocWithPropertiesKHR,
        ((cl_context) context, (const cl_properties *) properties, (cl_uint) svm_type_index, (size_t) size,
         (cl_int *) errcode_ret),
        SUBJECT(cl_contexts, context), ON_SUCCESS(allocate_unified(&call, scratch.subject, result, size)))
/* No flag is defined yet, and one may make it wait. */
CL_CALL(BY_ADDRESS, clSVMFreeWithPropertiesKHR,
        ((cl_context) context, (const cl_properties *) properties, (cl_bitfield) flags, (void *) ptr),
        USES(cl_contexts, context), BEFORE_CALL(ptr = release(&call, &cl_svm, ptr, flags != 0)))
CL_CALL(BY_ADDRESS, clGetSVMPointerInfoKHR,
        ((cl_context) context, (cl_device_id) device, (const void *) ptr, (cl_uint) param_name, INFO_PARAMETERS),
        USES(cl_contexts, context), USES(cl_devices, device),
        ON_SUCCESS(IF_DEEP(cl_correct_block_info(&call, ptr, param_name, param_value))))
CL_CALL(BY_ADDRESS, clGetSVMSuggestedTypeIndexKHR,
        ((cl_context) context, (cl_bitfield) required_capabilities, (cl_bitfield) desired_capabilities,
         (const cl_properties *) properties, (size_t) size, (cl_uint *) suggested_svm_type_index),
        USES(cl_contexts, context))

/* A program's variable is USM that may lie where an allocation was. */
CL_CALL(BY_ADDRESS, clGetDeviceGlobalVariablePointerINTEL,
        ((cl_device_id) device, (cl_program) program, (const char *) name, (size_t *) size_ret, (void **) pointer_ret),
        USES(cl_devices, device), USES(cl_programs, program),
        BEFORE_CALL(pointer_ret && !size_ret && (size_ret = &scratch.bytes)),
        ON_SUCCESS(pointer_ret ? on_plain_range(&call, *pointer_ret, *size_ret) : (void) 0))

#define USM_PARAMETERS (const cl_properties *) properties, (size_t) size, (cl_uint) alignment, (cl_int *) errcode_ret
CL_MAKE(BY_ADDRESS, void *, clHostMemAllocINTEL, ((cl_context) context, USM_PARAMETERS),
        ALLOCATES(ALLOCATION_HOST, false, NULL))
CL_MAKE(BY_ADDRESS, void *, clSharedMemAllocINTEL, ((cl_context) context, (cl_device_id) device, USM_PARAMETERS),
        USES(cl_devices, device), ALLOCATES(ALLOCATION_HOST, true, device))
CL_MAKE(BY_ADDRESS, void *, clDeviceMemAllocINTEL, ((cl_context) context, (cl_device_id) device, USM_PARAMETERS),
        USES(cl_devices, device), ALLOCATES(ALLOCATION_DEVICE, true, device))
CL_CALL(BY_ADDRESS, clMemFreeINTEL, ((cl_context) context, (void *) ptr), FREES(false))
CL_CALL(BY_ADDRESS, clMemBlockingFreeINTEL, ((cl_context) context, (void *) ptr), FREES(true))
CL_CALL(BY_ADDRESS, clGetMemAllocInfoINTEL, ((cl_context) context, (const void *) ptr, (cl_uint) param_name, INFO_PARAMETERS),
        USES(cl_contexts, context), ON_SUCCESS(IF_DEEP(cl_correct_block_info(&call, ptr, param_name, param_value))))
CL_CALL(BY_ADDRESS, clEnqueueMemcpyINTEL,
        (ON_QUEUE, (cl_bool) blocking, (void *) dst_ptr, (const void *) src_ptr, (size_t) size, EVENT_PARAMETERS),
        QUEUE(command_queue), BLOCKS_IF(blocking), COPIES_POINTERS, DOWNLOADS, EVENTS)
CL_CALL(BY_ADDRESS, clEnqueueMemFillINTEL,
        (ON_QUEUE, (void *) dst_ptr, (const void *) pattern, (size_t) pattern_size, (size_t) size, EVENT_PARAMETERS),
        QUEUE(command_queue), POINTER(WRITES, dst_ptr, size, cl_svm_rule(&call)), EVENTS)
CL_CALL(BY_ADDRESS, clEnqueueMemsetINTEL, (ON_QUEUE, (void *) dst_ptr, (cl_int) value, (size_t) size, EVENT_PARAMETERS),
        QUEUE(command_queue), POINTER(WRITES, dst_ptr, size, cl_svm_rule(&call)), EVENTS)
CL_CALL(BY_ADDRESS, clEnqueueMemAdviseINTEL,
        (ON_QUEUE, (const void *) ptr, (size_t) size, (cl_uint) advice, EVENT_PARAMETERS),
        QUEUE(command_queue), POINTER(ACCESS_KEEPS, ptr, size, POINTER_ANY), EVENTS)
CL_CALL(BY_ADDRESS, clEnqueueMigrateMemINTEL,
        (ON_QUEUE, (const void *) ptr, (size_t) size, (cl_mem_migration_flags) flags, EVENT_PARAMETERS),
        QUEUE(command_queue), POINTER(migration_mode(flags), ptr, size, POINTER_ANY), EVENTS)
/* clang-format on */
