/* Guard bytes around buffers. A hidden buffer, the whole, holds the program's bytes and both guards.
 *
 * The program gets a sub-buffer of it. PoCL, though, makes no image over a sub-buffer, and its older versions mishandle
 * one in native kernels and some copies. Its CPU devices work in place, so there the two are ordinary buffers over
 * one piece of host memory. On other CPU devices, the whole is made over such memory, except on rusticl, which would
 * then make no image over the buffer.
 *
 * A driver knows a buffer over SVM by the first byte of its block, so the whole of such a buffer is made over that. */
#include "interpose/opencl/deep.h"
#include "tracer/os/system.h"

#include <string.h>
#include <sys/mman.h>

enum {
    POINTER_FLAGS = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR,
    HOST_FLAGS = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS,
    KERNEL_FLAGS = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY,
};

enum method { NOT_CHOSEN, NO_PADDING, AS_SUB_BUFFER, OVER_HOST_MEMORY };

struct padded_buffer {
    struct padding padding;
    enum method method;
    cl_mem whole, inner;
    cl_mem_flags flags; /* as the driver reported them for the program's own buffer */
    size_t bytes;
    const void *host;    /* the allocation that it is made over, or NULL */
    cl_uint sub_buffers; /* atomic: the program's, for each of which we hold a reference to `inner` */
    struct run in_place; /* its bytes, if they are in memory of ours */
    bool was_mapped;
    bool holds_context; /* the whole shows in the context's reference count */
};

struct request {
    cl_context context;
    const cl_properties *properties;
    cl_mem_flags flags;
    size_t bytes;
    const void *contents;
    char *block;    /* the driver's, if the buffer is made over a padded allocation */
    bool is_filled; /* as fresh memory */
};

static bool is_on_platform(const struct object *context, const char *wanted)
{
    char name[64] = "";
    DRIVER(clGetPlatformInfo)((cl_platform_id)context->as_context.platform, CL_PLATFORM_NAME, sizeof name, name, NULL);
    return strcmp(name, wanted) == 0;
}

bool cl_is_pocl(const struct object *context)
{
    return is_on_platform(context, "Portable Computing Language");
}

static enum method choose_method(const struct object *context)
{
    const struct cl_context_data *data = cl_data_of(context);
    if (cl_is_pocl(context))
        return data->device_types & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM)
                   ? NO_PADDING
                   : OVER_HOST_MEMORY;
    /* A driver moves a buffer between devices as one, so sub-buffers would no longer be independent. */
    return data->device_count == 1 ? AS_SUB_BUFFER : NO_PADDING;
}

static cl_mem create_whole(const struct request *request, cl_mem_flags pointer_flags, void *host)
{
    cl_mem_flags flags = (request->flags & KERNEL_FLAGS) | pointer_flags;
    size_t bytes = request->bytes + 2 * GUARD_BYTES;
    if (request->properties)
        return DRIVER(clCreateBufferWithProperties)(request->context, request->properties, flags, bytes, host, NULL);
    return DRIVER(clCreateBuffer)(request->context, flags, bytes, host, NULL);
}

static void write_first_bytes(const struct request *request, char *into)
{
    if (request->contents)
        memcpy(into, request->contents, request->bytes);
    else if (request->is_filled)
        fresh_memory_fill(into, request->bytes);
}

static cl_mem create_in_driver(const struct request *request)
{
    cl_mem_flags flags = request->flags & POINTER_FLAGS;
    if (!request->contents && !request->is_filled)
        return create_whole(request, flags, request->block);
    size_t staged_bytes = request->bytes + 2 * GUARD_BYTES;
    char *staged = arena_try_alloc(staged_bytes);
    if (!staged)
        return NULL;
    write_first_bytes(request, staged + GUARD_BYTES);
    cl_mem whole = create_whole(request, flags | CL_MEM_COPY_HOST_PTR, staged);
    arena_free(staged, staged_bytes);
    return whole;
}

static void make_sub_buffer(struct padded_buffer *padded, const struct request *request)
{
    if (padded->whole)
        padded->inner =
            DRIVER(clCreateSubBuffer)(padded->whole, request->flags & ~POINTER_FLAGS, CL_BUFFER_CREATE_TYPE_REGION,
                                      &(cl_buffer_region){GUARD_BYTES, request->bytes}, NULL);
}

struct host_memory {
    char *start;
    size_t bytes, counted_slack_bytes;
    uint32_t holders; /* atomic */
};

static size_t counted_slack_bytes; /* atomic */

static void CL_CALLBACK drop_host_memory(cl_mem buffer, void *data)
{
    struct host_memory *memory = data;
    (void)buffer;
    if (ADD(memory->holders, -1))
        return;
    SYSTEM(munmap, memory->start, memory->bytes);
    ADD(counted_slack_bytes, -memory->counted_slack_bytes);
    arena_free(memory, sizeof *memory);
}

static cl_mem holding(struct host_memory *memory, cl_mem buffer)
{
    if (memory && buffer) {
        ADD(memory->holders, 1);
        DRIVER(clSetMemObjectDestructorCallback)(buffer, drop_host_memory, memory);
    }
    return buffer;
}

/* Addresses beyond the guards cost no memory, and make a longer overrun a finding rather than a crash. */
static struct host_memory *new_host_memory(size_t buffer_bytes, char **whole)
{
    bool is_small = buffer_bytes < ALWAYS_SLACK_FROM_BYTES;
    size_t counted = is_small ? FRONT_SLACK_BYTES + BACK_SLACK_BYTES : 0;
    bool has_slack = !is_small || LOAD(counted_slack_bytes) < MOST_SLACK_BYTES;
    size_t bytes = buffer_bytes + 2 * GUARD_BYTES + (has_slack ? FRONT_SLACK_BYTES + BACK_SLACK_BYTES : 0);
    char *start = system_map_for_program(bytes);
    if (!start)
        return NULL;
    if (is_small) /* the slack would be resident too */
        SYSTEM(madvise, start, bytes, MADV_NOHUGEPAGE);
    struct host_memory *memory = arena_alloc(sizeof *memory);
    *memory = (struct host_memory){start, bytes, has_slack ? counted : 0, .holders = 1};
    ADD(counted_slack_bytes, memory->counted_slack_bytes);
    *whole = start + (has_slack ? FRONT_SLACK_BYTES : 0);
    return memory;
}

static void make_over_host_memory(struct padded_buffer *padded, const struct request *request)
{
    char *whole = request->block;
    struct host_memory *memory = whole ? NULL : new_host_memory(request->bytes, &whole);
    if (!whole)
        return;
    char *inner = whole + GUARD_BYTES;
    cl_mem_flags flags = (request->flags & ~POINTER_FLAGS) | CL_MEM_USE_HOST_PTR;
    write_first_bytes(request, inner);
    if (memory)
        padded->in_place = (struct run){(uintptr_t)inner, (uintptr_t)inner + request->bytes};
    padded->whole = holding(memory, create_whole(request, CL_MEM_USE_HOST_PTR, whole));
    if (padded->method == AS_SUB_BUFFER)
        make_sub_buffer(padded, request);
    else if (padded->whole)
        padded->inner = holding(memory, DRIVER(clCreateBuffer)(request->context, flags, request->bytes, inner, NULL));
    if (memory)
        drop_host_memory(NULL, memory);
}

cl_uint cl_context_references(cl_context context)
{
    cl_uint count = 0;
    DRIVER(clGetContextInfo)(context, CL_CONTEXT_REFERENCE_COUNT, sizeof count, &count, NULL);
    return count;
}

/* PoCL counts a context's buffers among its references, and other drivers may. */
static bool counts_in_context(const struct padded_buffer *padded, cl_context context, cl_uint references_before)
{
    return padded->method == OVER_HOST_MEMORY || cl_context_references(context) > references_before;
}

static bool is_plain(const cl_properties *properties, cl_mem_flags flags)
{
    return !(properties && properties[0]) && !(flags & ~(cl_mem_flags)(POINTER_FLAGS | HOST_FLAGS | KERNEL_FLAGS));
}

static const struct object *padded_block_under(const struct object *context, cl_mem_flags flags, const void *host)
{
    const struct object *block = flags & CL_MEM_USE_HOST_PTR ? allocation_find(current_thread, host, false) : NULL;
    return block && cl_is_padded_block(block) && block->handle == host && block->context == context ? block : NULL;
}

void cl_refuse_buffer_over_guard(struct call *call, cl_mem_flags flags, size_t bytes, const void *host)
{
    const struct object *block = padded_block_under(call->anchor, flags, host);
    if (block && bytes > block->bytes && !call->refusal)
        call->refusal = CL_INVALID_BUFFER_SIZE;
}

static void object_died(struct padding *padding, struct object *object);

struct padding *cl_pad_buffer(struct call *call, const struct object *context, cl_mem *handle,
                              const cl_properties *properties, cl_mem_flags flags, size_t bytes, const void *host)
{
    const struct object *block = padded_block_under(context, flags, host);
    if (!context || !is_plain(properties, flags) || ((flags & CL_MEM_USE_HOST_PTR) && !block) ||
        !kind_is_enabled(KIND_OUT_OF_BOUNDS))
        return NULL;
    struct cl_context_data *data = cl_data_of(context);
    struct request request = {(cl_context)context->handle,
                              properties,
                              flags,
                              bytes,
                              flags & CL_MEM_COPY_HOST_PTR ? host : NULL,
                              block ? (char *)host - GUARD_BYTES : NULL,
                              !host && fresh_memory_is_due(call, bytes)};
    struct asking asking = asking_begin();
    if (LOAD(data->padding_method) == NOT_CHOSEN)
        STORE(data->padding_method, choose_method(context));
    struct padded_buffer padded = {{!block || block->bytes == bytes, object_died},
                                   LOAD(data->padding_method),
                                   .bytes = bytes,
                                   .host = block ? host : NULL};
    if (block && padded.method == NO_PADDING)
        padded.method = AS_SUB_BUFFER;
    DRIVER(clGetMemObjectInfo)(*handle, CL_MEM_FLAGS, sizeof padded.flags, &padded.flags, NULL);
    request.flags |= padded.flags & KERNEL_FLAGS; /* the driver may have filled in the default */
    cl_uint references = cl_context_references(request.context);
    if (padded.method == AS_SUB_BUFFER && (block || !cl_runs_on_host(context) || is_on_platform(context, "rusticl"))) {
        padded.whole = create_in_driver(&request);
        make_sub_buffer(&padded, &request);
    } else if (padded.method != NO_PADDING) {
        make_over_host_memory(&padded, &request);
    }
    if (padded.inner) {
        DRIVER(clReleaseMemObject)(*handle);
        *handle = padded.inner;
        padded.holds_context = counts_in_context(&padded, request.context, references);
        ADD(data->hidden_references, padded.holds_context);
    } else if (padded.whole) {
        DRIVER(clReleaseMemObject)(padded.whole);
    }
    asking_end(asking);
    return padded.inner ? memcpy(arena_alloc(sizeof padded), &padded, sizeof padded) : NULL;
}

/* For the buffer, its sub-buffers and its images. */
static struct padded_buffer *padded_of(const struct object *memory)
{
    return memory ? LIST_ITEM(memory->as_memory.padding, struct padded_buffer, padding) : NULL;
}

/* For the buffer alone, and only where the driver takes it for a sub-buffer. */
static struct padded_buffer *disguised(const struct object *buffer)
{
    struct padded_buffer *padded = padded_of(buffer);
    return padded && padded->method == AS_SUB_BUFFER && padded->inner == buffer->handle ? padded : NULL;
}

static bool is_redirected_sub_buffer(const struct object *memory)
{
    return !memory->as_memory.layout && memory->parent->type == &cl_mems && disguised(memory->parent);
}

static void object_died(struct padding *padding, struct object *object)
{
    struct padded_buffer *padded = CONTAINER_OF(padding, struct padded_buffer, padding);
    struct asking asking = asking_begin();
    if (object->handle == padded->inner) {
        if (padded->was_mapped)
            fences_remove(padded->in_place);
        ADD(cl_data_of(object)->hidden_references, -(cl_uint)padded->holds_context);
        DRIVER(clReleaseMemObject)(padded->whole);
        arena_free(padded, sizeof *padded);
    } else if (is_redirected_sub_buffer(object)) {
        ADD(padded->sub_buffers, -1);
        DRIVER(clReleaseMemObject)(padded->inner);
    }
    asking_end(asking);
}

/* Until its first map, the program has no pointer to it. */
void cl_fence_buffer(struct call *call, struct object *memory, const void *view)
{
    static FORK_RESET struct lock lock;
    struct padded_buffer *padded = padded_of(memory);
    if (!padded || (uintptr_t)view < padded->in_place.begin || (uintptr_t)view >= padded->in_place.end)
        return;
    while (memory->parent->type == &cl_mems)
        memory = memory->parent;
    lock_take(&lock);
    if (!padded->was_mapped)
        fence_add(call, memory, padded->in_place, padded->flags & CL_MEM_ALLOC_HOST_PTR ? FENCE_PINNED : FENCE_MAPPED);
    padded->was_mapped = true;
    lock_drop(&lock);
}

cl_mem cl_whole_buffer(struct object *buffer)
{
    const struct padded_buffer *padded = padded_of(buffer);
    return padded ? padded->whole : NULL;
}

struct redirection {
    cl_buffer_region region;
    const void *own_region;
    cl_mem_flags own_flags;
    struct padded_buffer *parent;
};

/* A sub-buffer has no sub-buffers, so the program's are made in the whole. That has no limits for the host. */
void *cl_redirect_sub_buffer(struct call *call, struct object *buffer, cl_mem *handle, cl_mem_flags *flags,
                             const void **region)
{
    struct padded_buffer *padded = disguised(buffer);
    if (!padded)
        return NULL;
    cl_mem_flags allowed = padded->flags & HOST_FLAGS, wanted = *flags & HOST_FLAGS;
    if (allowed && wanted && wanted != allowed && wanted != CL_MEM_HOST_NO_ACCESS)
        call->refusal = CL_INVALID_VALUE;
    struct redirection *redirection = arena_alloc(sizeof *redirection);
    *redirection = (struct redirection){.own_region = *region, .own_flags = *flags, .parent = padded};
    if (array_is_readable(*region, 1, sizeof(cl_buffer_region))) {
        cl_buffer_region moved = *(const cl_buffer_region *)*region;
        if (moved.size && capped_sum(moved.origin, moved.size) > padded->bytes)
            moved = (cl_buffer_region){0, padded->bytes + 2 * GUARD_BYTES}; /* too large for the whole as well */
        redirection->region = (cl_buffer_region){capped_sum(moved.origin, GUARD_BYTES), moved.size};
        *region = &redirection->region;
    }
    *flags |= wanted ? 0 : allowed;
    *handle = padded->whole;
    return redirection;
}

void cl_restore_sub_buffer(void *data, bool succeeded, cl_mem_flags *flags, const void **region)
{
    struct redirection *redirection = data;
    struct asking asking = asking_begin();
    if (succeeded) { /* a child keeps its parent alive */
        DRIVER(clRetainMemObject)(redirection->parent->inner);
        ADD(redirection->parent->sub_buffers, 1);
    }
    asking_end(asking);
    *flags = redirection->own_flags;
    *region = redirection->own_region;
    arena_free(redirection, sizeof *redirection);
}

struct destructor {
    cl_mem handle;
    mem_notify function;
    void *data;
};

static void CL_CALLBACK whole_destroyed(cl_mem whole, void *data)
{
    struct destructor destructor = *(struct destructor *)data;
    (void)whole;
    arena_free(data, sizeof destructor);
    destructor.function(destructor.handle, destructor.data);
}

/* The callback must also wait for the commands on the program's sub-buffers, which hold only the whole. */
void cl_redirect_destructor(struct object *buffer, cl_mem *handle, mem_notify *function, void **data)
{
    const struct padded_buffer *padded = disguised(buffer);
    if (!padded || !*function)
        return;
    struct destructor *destructor = arena_alloc(sizeof *destructor);
    *destructor = (struct destructor){*handle, *function, *data};
    *handle = padded->whole;
    *function = whole_destroyed;
    *data = destructor;
}

void cl_redirect_memory_query(struct object *memory, cl_mem *handle, cl_mem_info query)
{
    const struct padded_buffer *padded = padded_of(memory);
    if (padded && padded->inner == *handle &&
        (query == CL_MEM_PROPERTIES || query == CL_MEM_USES_SVM_POINTER || query == CL_MEM_ASSOCIATED_MEMOBJECT ||
         query == CL_MEM_OFFSET))
        *handle = padded->whole;
}

/* Some drivers count a buffer's children among its references, as they then do for the whole. */
static cl_uint surplus_references(const struct padded_buffer *padded)
{
    cl_uint of_whole = 0;
    struct asking asking = asking_begin();
    DRIVER(clGetMemObjectInfo)(padded->whole, CL_MEM_REFERENCE_COUNT, sizeof of_whole, &of_whole, NULL);
    asking_end(asking);
    return of_whole > 1 ? 0 : LOAD(padded->sub_buffers);
}

void cl_correct_memory_info(struct object *memory, cl_mem_info query, void *value)
{
    const struct padded_buffer *padded = padded_of(memory);
    if (!padded || !value)
        return;
    cl_mem_flags *flags = value;
    if (query == CL_MEM_FLAGS && memory->handle == padded->inner)
        *flags = padded->flags;
    else if (query == CL_MEM_FLAGS && (*flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)))
        *flags = (*flags & ~POINTER_FLAGS) | (padded->flags & POINTER_FLAGS);
    else if (query == CL_MEM_REFERENCE_COUNT && disguised(memory))
        *(cl_uint *)value -= surplus_references(padded);
    else if (query == CL_MEM_HOST_PTR && (!padded->host || memory->handle == padded->inner))
        *(const void **)value = padded->host;
    else if (query == CL_MEM_ASSOCIATED_MEMOBJECT && is_redirected_sub_buffer(memory))
        *(cl_mem *)value = padded->inner;
    else if (query == CL_MEM_OFFSET && is_redirected_sub_buffer(memory))
        *(size_t *)value -= GUARD_BYTES;
}

void cl_correct_context_info(const struct object *context, cl_context_info query, void *value)
{
    cl_uint *count = value;
    if (context && value && query == CL_CONTEXT_REFERENCE_COUNT)
        *count -= smaller(LOAD(cl_data_of(context)->hidden_references), larger(*count, 1) - 1);
}
