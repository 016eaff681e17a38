/* Device, managed, pinned, registered and virtual memory, pools, and memory that processes share. */
#include "interpose/cuda/cuda.h"

uintptr_t cuda_lowest_address = UINT64_C(1) << FILTER_TOP_BITS;

static enum residence ask_residence(const void *pointer)
{
    unsigned type = 0, is_managed = 0;
    int attributes[] = {POINTER_MEMORY_TYPE, POINTER_IS_MANAGED};
    void *answers[] = {&type, &is_managed};
    if (CUDA_ASK(cuPointerGetAttributes, COUNT_OF(attributes), attributes, answers, pointer) != 0 || !type)
        return IN_PAGEABLE_MEMORY;
    return is_managed ? IN_MANAGED_MEMORY : type == MEMORY_TYPE_HOST ? IN_PINNED_MEMORY : IN_DEVICE_MEMORY;
}

/* A pool's blocks belong to no context. */
static bool is_from_pool(const struct object *block)
{
    return block->type == &cuda_memory && block->parent == block->context;
}

struct whereabouts cuda_locate(struct call *call, const void *pointer)
{
    struct object *block = allocation_find(call->thread, pointer, false);
    if (block && LOAD(block->references)) {
        enum allocation_kind kind = block->as_memory.allocation->kind;
        return (struct whereabouts){kind == ALLOCATION_DEVICE ? IN_DEVICE_MEMORY
                                    : kind == ALLOCATION_HOST ? IN_PINNED_MEMORY
                                                              : IN_MANAGED_MEMORY,
                                    block};
    }
    /* Freed addresses may have gone to something that has no row, such as a module's variable. A pool keeps its own. */
    enum residence residence = ask_residence(pointer);
    if (block && block->type != &cuda_registered_memory && (residence == IN_PAGEABLE_MEMORY || is_from_pool(block)))
        return (struct whereabouts){IN_DEVICE_MEMORY, block};
    if (block)
        allocations_forget_freed(pointer, 1);
    return (struct whereabouts){residence, NULL};
}

static struct object *allocate_under(struct call *call, struct object *parent, struct object_type *type,
                                     const void *pointer, size_t bytes, enum allocation_kind kind)
{
    struct object *block = on_import(call, type, pointer, bytes, parent, kind);
    if (!block)
        return NULL;
    uintptr_t lowest = LOAD(cuda_lowest_address);
    while ((uintptr_t)pointer < lowest &&
           !__atomic_compare_exchange_n(&cuda_lowest_address, &lowest, (uintptr_t)pointer, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
        continue;
    struct allocation *allocation = block->as_memory.allocation;
    allocation->is_coherent = allocation->is_reached_directly = kind == ALLOCATION_HOST;
    allocation->is_programs_own = type == &cuda_registered_memory;
    allocation->is_pool = type == &cuda_reservations;
    if (kind == ALLOCATION_HOST && process.options.deep) /* downloads are followed among the accesses to plain memory */
        storage_share(memory_storage(block));
    return block;
}

static void allocate(struct call *call, struct object_type *type, const void *pointer, size_t bytes,
                     enum allocation_kind kind)
{
    struct object *context = cuda_current_context(call);
    if (context)
        allocate_under(call, context, type, pointer, bytes, kind);
    else
        allocations_forget_freed(pointer, bytes);
}

/* Until the stream gets here, the block may still be its last owner's. */
static void allocate_in_order(struct call *call, const void *pointer, size_t bytes, enum residence residence)
{
    if (!call->command || call->command->is_recorded) {
        allocations_forget_freed(pointer, bytes);
        return;
    }
    struct object *block = allocate_under(call, cuda_driver(call), &cuda_memory, pointer, bytes,
                                          residence == IN_PINNED_MEMORY    ? ALLOCATION_HOST
                                          : residence == IN_MANAGED_MEMORY ? ALLOCATION_SHARED
                                                                           : ALLOCATION_DEVICE);
    if (block && block->as_memory.allocation->kind == ALLOCATION_DEVICE)
        on_access(call, block, region_linear(0, bytes), ACCESS_MAY_WRITE, "the new block");
}

static struct object *block_at(struct call *call, const void *pointer)
{
    struct object *block = allocation_find(call->thread, pointer, true);
    return block && block->handle == pointer ? block : NULL;
}

/* Whether it is sure what the free does. If not, the driver is the judge: see judge_free. */
static bool is_plain_free(const struct object *block, const struct object_type *type)
{
    return block && block->type == type && (LOAD(block->references) || is_from_pool(block));
}

static struct object *begin_free(struct call *call, const struct object_type *type, const void *pointer)
{
    struct object *block = block_at(call, pointer);
    if (!is_plain_free(block, type))
        return NULL;
    if (type == &cuda_ipc_memory && LOAD(block->references) > 1)
        return cuda_destroy_begins(call, type, pointer);
    bool is_pinned = LOAD(block->references) && object_pin(block);
    on_free(call, type, pointer, !is_from_pool(block));
    if (!is_pinned)
        return NULL;
    STORE(block->as_memory.allocation->is_being_freed, true);
    if (!is_from_pool(block))
        cuda_wait_for_context(call, block->parent);
    return block;
}

static void judge_free(struct call *call, const struct object_type *type, const void *pointer, int status)
{
    struct object *block = block_at(call, pointer);
    if (!pointer || call->refusal || LOAD(cuda_context_has_lapsed) ||
        (block && block->type == type && LOAD(block->references)))
        return;
    if (status == STATUS_INVALID_VALUE || status == STATUS_HOST_MEMORY_NOT_REGISTERED)
        on_free(call, type, pointer, true);
    else if (status == 0 && block && block->type != type)
        object_forget(block);
}

static void end_free(struct call *call, const struct object_type *type, const void *pointer, struct object *block,
                     int status)
{
    if (!block)
        judge_free(call, type, pointer, status);
    if (pointer && status == 0 && !block)
        on_context_idle(cuda_driver(call));
    else if (status == 0 && call->command)
        cuda_other_contexts_may_be_idle(call);
    bool stays_programs_own = block && type == &cuda_registered_memory && status == 0;
    size_t bytes = block ? block->bytes : 0;
    cuda_destroy_ends(call, block, status);
    if (stays_programs_own)
        allocations_forget_freed(pointer, bytes);
}

/* Returns the block if the stream's command frees it. */
static struct object *free_in_order(struct call *call, const void *pointer)
{
    struct object *block = block_at(call, pointer);
    if (!is_plain_free(block, &cuda_memory) || (call->command && call->command->is_recorded))
        return NULL;
    on_free_by_command(call, &cuda_memory, pointer);
    return block;
}

/* A handle that is opened again gives the same address, and counts. */
static void open_mapping(struct call *call, const void *pointer)
{
    void *base = NULL;
    size_t bytes = 0;
    struct object *mapping = live_object(call, &cuda_ipc_memory, pointer);
    if (mapping && LOAD(mapping->references))
        object_retain(mapping, call_place(call));
    else if (CUDA_ASK(cuMemGetAddressRange_v2, &base, &bytes, pointer) == 0 && base == pointer)
        allocate(call, &cuda_ipc_memory, pointer, bytes, ALLOCATION_DEVICE);
}

/* The program may free reservations that adjoin with one call. */
static void free_addresses(struct call *call, const char *pointer, size_t bytes)
{
    cuda_forget_unmapped(pointer, bytes);
    for (size_t done = 0; done < bytes;) {
        struct object *block = block_at(call, pointer + done);
        if (!block || block->type != &cuda_reservations || !block->bytes)
            return;
        done += block->bytes;
        object_release(block, call_place(call), call->thread->number);
    }
}

/* The program can now store the address where any kernel finds it. */
static void give_to_kernels(struct call *call, const void *pointer)
{
    struct object *block = allocation_find(call->thread, pointer, false);
    if (block && LOAD(block->references))
        STORE(block->as_memory.allocation->is_reached_directly, false);
}

static void use_pointer(struct call *call, const void *pointer)
{
    on_use_object(call, cuda_locate(call, pointer).block, "the pointer", NOWHERE);
}

/* clang-format off */
#define ALLOCATES(type, pointer, bytes, kind) ON_SUCCESS(allocate(&call, &(type), pointer, bytes, ALLOCATION_##kind))
#define FREES(type, pointer) \
    BEFORE_CALL(scratch.ending = begin_free(&call, &(type), pointer)), \
    AFTER_CALL(end_free(&call, &(type), pointer, scratch.ending, result))
#define USES_POINTER(pointer) BEFORE_CALL(use_pointer(&call, pointer))
#define NEW_BLOCK (void **) dptr, (size_t) bytesize
#define POINTER (const void *) dptr
#define FLAGS (unsigned long long) flags

CUDA_CALL(cuMemAlloc, _v2, (NEW_BLOCK), ALLOCATES(cuda_memory, *dptr, bytesize, DEVICE))
CUDA_CALL(cuMemAllocPitch, _v2,
          ((void **) dptr, (size_t *) pPitch, (size_t) WidthInBytes, (size_t) Height, (unsigned) ElementSizeBytes),
          ALLOCATES(cuda_memory, *dptr, *pPitch * Height, DEVICE))
CUDA_CALL(cuMemAllocManaged, , (NEW_BLOCK, (unsigned) flags), ALLOCATES(cuda_memory, *dptr, bytesize, SHARED))
CUDA_CALL(cuMemFree, _v2, (POINTER), FREES(cuda_memory, dptr))

CUDA_CALL(cuMemAllocHost, _v2, (NEW_BLOCK), ALLOCATES(cuda_pinned_memory, *dptr, bytesize, HOST))
CUDA_CALL(cuMemHostAlloc, , (NEW_BLOCK, (unsigned) Flags), ALLOCATES(cuda_pinned_memory, *dptr, bytesize, HOST))
CUDA_CALL(cuMemFreeHost, , (POINTER), FREES(cuda_pinned_memory, dptr))
CUDA_CALL_AND_V2(cuMemHostRegister, (POINTER, (size_t) bytesize, (unsigned) Flags),
                 ALLOCATES(cuda_registered_memory, dptr, bytesize, HOST))
/* Programs try this on memory that may not be registered. */
CUDA_CALL(cuMemHostUnregister, , (POINTER),
          BEFORE_CALL(scratch.ending = begin_free(&call, &cuda_registered_memory, dptr)),
          AFTER_CALL(scratch.ending || result == 0 ? end_free(&call, &cuda_registered_memory, dptr, scratch.ending, result)
                                                   : (void) 0))
CUDA_CALL(cuMemHostGetDevicePointer, _v2, ((void **) pdptr, (const void *) p, (unsigned) Flags),
          ON_SUCCESS(give_to_kernels(&call, p)))
CUDA_CALL(cuPointerSetAttribute, , ((const void *) value, (int) attribute, POINTER),
          ON_SUCCESS(attribute == POINTER_SYNC_MEMOPS ? STORE(cuda_copies_are_synchronous, true) : (void) 0))

CUDA_STREAM_CALL(cuMemAllocAsync, , _ptsz, (NEW_BLOCK, STREAM), ON_STREAM(hStream), IS_NO_NODE_IF(true),
                 ON_SUCCESS(allocate_in_order(&call, *dptr, bytesize, IN_DEVICE_MEMORY)))
CUDA_STREAM_CALL(cuMemAllocFromPoolAsync, , _ptsz, (NEW_BLOCK, (void *) pool, STREAM),
                 ON_STREAM(hStream), IS_NO_NODE_IF(true), SUBJECT(cuda_pools, pool),
                 ON_SUCCESS(allocate_in_order(&call, *dptr, bytesize, ask_residence(*dptr))))
CUDA_STREAM_CALL(cuMemFreeAsync, , _ptsz, (POINTER, STREAM), ON_STREAM(hStream), IS_NO_NODE_IF(true),
                 BEFORE_CALL(scratch.subject = free_in_order(&call, dptr)),
                 AFTER_CALL(scratch.subject ? (void) 0 : judge_free(&call, &cuda_memory, dptr, result)))

#define SHAREABLE (void *) handle, (int) handleType, FLAGS
#define NEW_POOL CREATES(cuda_pools, *pool, cuda_driver(&call))
#define GIVES_POOL ON_SUCCESS(on_reveal(&call, &cuda_pools, *pool))
CUDA_CALL(cuMemPoolCreate, , ((void **) pool, (const void *) poolProps), NEW_POOL)
CUDA_CALL(cuMemPoolImportFromShareableHandle, , ((void **) pool, SHAREABLE), NEW_POOL)
CUDA_CALL(cuMemPoolDestroy, , ((void *) pool), DESTROYS(cuda_pools, pool))
CUDA_CALL(cuDeviceGetMemPool, , ((void **) pool, (int) dev), GIVES_POOL)
CUDA_CALL(cuDeviceGetDefaultMemPool, , ((void **) pool, (int) dev), GIVES_POOL)
CUDA_CALL(cuMemGetMemPool, , ((void **) pool, (void *) location, (int) type), GIVES_POOL)
CUDA_CALL(cuMemGetDefaultMemPool, , ((void **) pool, (void *) location, (int) type), GIVES_POOL)
CUDA_CALL(cuMemPoolImportPointer, , ((void **) ptr_out, (void *) pool, (void *) shareData), SUBJECT(cuda_pools, pool),
          ON_SUCCESS(allocations_forget_freed(*ptr_out, UINT64_MAX)))

CUDA_CALL(cuIpcGetMemHandle, , ((void *) pHandle, POINTER), USES_POINTER(dptr))
CUDA_CALL_AND_V2(cuIpcOpenMemHandle, ((void **) pdptr, (struct cuda_ipc_handle) handle, (unsigned) Flags),
                 ON_SUCCESS(open_mapping(&call, *pdptr)))
CUDA_CALL(cuIpcCloseMemHandle, , (POINTER), FREES(cuda_ipc_memory, dptr))

CUDA_CALL(cuMemAddressReserve, , (NEW_BLOCK, (size_t) alignment, (const void *) addr, FLAGS),
          ON_SUCCESS(allocate_under(&call, cuda_driver(&call), &cuda_reservations, *dptr, bytesize, ALLOCATION_DEVICE)))
CUDA_CALL(cuMemAddressFree, , (POINTER, (size_t) size), ON_SUCCESS(free_addresses(&call, dptr, size)))

CUDA_CALL(cuArrayDestroy, , ((void *) hArray), MAY_WAIT)
CUDA_CALL(cuMipmappedArrayDestroy, , ((void *) hMipmappedArray), MAY_WAIT)

/* These move pages and change no byte. They count for what they order. */
#define RANGES (void *) dptrs, (size_t *) sizes, (size_t) count
#define PLACES (void *) prefetchLocs, (size_t *) prefetchLocIdxs, (size_t) numPrefetchLocs
CUDA_STREAM_CALL(cuMemPrefetchAsync, , _ptsz, (POINTER, (size_t) count, (int) dstDevice, STREAM),
                 ON_STREAM(hStream), USES_POINTER(dptr))
CUDA_STREAM_CALL(cuMemPrefetchAsync, _v2, _ptsz,
                 (POINTER, (size_t) count, (struct cuda_location) location, (unsigned) flags, STREAM),
                 ON_STREAM(hStream), USES_POINTER(dptr))
CUDA_STREAM_CALL(cuStreamAttachMemAsync, , _ptsz, (STREAM, POINTER, (size_t) length, (unsigned) flags),
                 ON_STREAM(hStream), USES_POINTER(dptr))
CUDA_STREAM_CALL(cuMemPrefetchBatchAsync, , _ptsz, (RANGES, PLACES, FLAGS, STREAM), ON_STREAM(hStream))
CUDA_STREAM_CALL(cuMemMapArrayAsync, , _ptsz, ((void *) mapInfoList, (unsigned) count, STREAM), ON_STREAM(hStream))
/* clang-format on */
