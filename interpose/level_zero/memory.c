/* Allocations, and other kinds of memory. */
#include "interpose/level_zero/level_zero.h"
#include "tracer/events/deep.h"
#include "tracer/options/libraries.h"
#include "tracer/os/module.h"

/* The bytes from the pointer to the end of the driver's block, or 0 if it does not tell. */
static size_t ask_extent(ze_context_handle_t context, const void *pointer)
{
    void *base = NULL;
    size_t bytes = 0;
    bool is_told = ASK_DRIVER(zeMemGetAddressRange, context, pointer, &base, &bytes) == ZE_RESULT_SUCCESS;
    size_t offset = (uintptr_t)pointer - (uintptr_t)base;
    return is_told && offset < bytes ? bytes - offset : 0;
}

static void allocate(struct call *call, const void *pointer, size_t bytes, struct object *context,
                     enum allocation_kind kind, const void *desc)
{
    const void *chain = desc ? ((const ze_base_desc_t *)desc)->pNext : NULL;
    bool is_from_file = ze_find_extension(chain, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD);
    if (is_from_file && context) /* Intel's driver maps all of it, whatever the size */
        bytes = larger(bytes, ask_extent((ze_context_handle_t)context->handle, pointer));
    if (is_from_file || ze_find_extension(chain, ZE_EXTENSION_SYSTEM_MEMORY)) {
        on_import(call, &ze_memory, pointer, bytes, context, kind);
        return;
    }
    struct object *block = on_allocate(call, &ze_memory, pointer, bytes, context, kind);
    if (!block)
        return;
    if (kind >= ALLOCATION_SHARED && fresh_memory_is_due(call, bytes))
        fresh_memory_fill((void *)pointer, bytes);
    block->as_memory.allocation->is_coherent = kind == ALLOCATION_HOST;
    block->as_memory.allocation->is_pool = library_is(module_file_name(call->caller), LIBRARY_POOLS_MEMORY);
    if (ze_find_extension(chain, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC))
        on_unseen_writes(block);
}

void ze_range_ends(struct call *call, const void *pointer, uint64_t bytes)
{
    if (!call->refusal && bytes)
        check_host_free(call, (struct run){(uintptr_t)pointer, capped_sum((uintptr_t)pointer, bytes)}, false);
    call->api = &level_zero;
}

static void close_mapping(struct call *call, const void *pointer, bool waits)
{
    const struct object *mapping = live_object(call, &ze_ipc_memory, pointer);
    if (!waits && mapping && mapping->context && LOAD(mapping->references) == 1 && LOAD(mapping->context->references))
        ze_range_ends(call, pointer, ask_extent((ze_context_handle_t)mapping->context->handle, pointer));
    if (waits && mapping)
        on_context_idle(mapping->context);
    on_release(call, &ze_ipc_memory, pointer, "ptr");
}

/* Drivers let this call close an IPC mapping too. */
static void free_memory(struct call *call, const void *pointer, bool waits)
{
    if (call->refusal)
        return;
    if (live_object(call, &ze_ipc_memory, pointer))
        close_mapping(call, pointer, waits);
    else
        on_free(call, &ze_memory, pointer, waits);
}

/* The reverse holds too: programs close what they have imported from a file. */
static bool closes_allocation(struct call *call, const void *pointer)
{
    return !live_object(call, &ze_ipc_memory, pointer) && live_object(call, &ze_memory, pointer);
}

/* A handle that is opened again may give the same address. */
static void open_mapping(struct call *call, const void *pointer, ze_context_handle_t handle, struct object *context)
{
    size_t bytes = ask_extent(handle, pointer);
    on_plain_range(call, pointer, bytes ? bytes : UINT64_MAX);
    struct object *mapping = live_object(call, &ze_ipc_memory, pointer);
    if (!mapping || !object_retain(mapping, call_place(call)))
        on_create(call, &ze_ipc_memory, pointer, context, 0);
}

#define ALLOCATES(kind, desc) \
    IN_CONTEXT, DESCRIBED_BY(desc), ON_SUCCESS(allocate(&call, *pptr, size, scratch.subject, kind, desc))
#define OPENS_MAPPING IN_CONTEXT, ON_SUCCESS(open_mapping(&call, *pptr, hContext, scratch.subject))
#define UNMAPS IN_CONTEXT, BEFORE_CALL(ze_range_ends(&call, ptr, size))
#define EXPORTS(pointer) BEFORE_CALL(on_unseen_writes(on_use_pointer(&call, pointer, POINTER_HOST, #pointer)))
#define USES_POINTER(pointer) BEFORE_CALL(on_use_pointer(&call, pointer, POINTER_HOST, #pointer))

/* clang-format off */
#define NEW_BLOCK (size_t) size, (size_t) alignment
#define RANGE (const void *) ptr, (size_t) size

ZE_CALL(EXPORT, zeMemAllocShared,
        (CONTEXT, (const ze_device_mem_alloc_desc_t *) device_desc, (const ze_host_mem_alloc_desc_t *) host_desc,
         NEW_BLOCK, DEVICE, (void **) pptr),
        ALLOCATES(ALLOCATION_SHARED, device_desc), DESCRIBED_BY(host_desc))
ZE_CALL(EXPORT, zeMemAllocDevice,
        (CONTEXT, (const ze_device_mem_alloc_desc_t *) device_desc, NEW_BLOCK, DEVICE, (void **) pptr),
        ALLOCATES(ALLOCATION_DEVICE, device_desc))
ZE_CALL(EXPORT, zeMemAllocHost, (CONTEXT, (const ze_host_mem_alloc_desc_t *) host_desc, NEW_BLOCK, (void **) pptr),
        ALLOCATES(ALLOCATION_HOST, host_desc))
ZE_CALL(EXPORT, zeMemFree, (CONTEXT, (void *) ptr), IN_CONTEXT, BEFORE_CALL(free_memory(&call, ptr, false)))
/* Either policy, blocking or deferred, keeps the memory for the commands that use it. */
ZE_CALL(EXPORT, zeMemFreeExt, (CONTEXT, (const ze_memory_free_ext_desc_t *) pMemFreeDesc, (void *) ptr),
        IN_CONTEXT, BEFORE_CALL(pMemFreeDesc ? free_memory(&call, ptr, pMemFreeDesc->freePolicy != 0) : (void) 0))

/* These two are how programs ask whether a pointer is an allocation at all. */
ZE_CALL(EXPORT, zeMemGetAllocProperties,
        (CONTEXT, (const void *) ptr, (ze_memory_allocation_properties_t *) pMemAllocProperties,
         (ze_device_handle_t *) phDevice), IN_CONTEXT)
ZE_CALL(EXPORT, zeMemGetAddressRange, (CONTEXT, (const void *) ptr, (void **) pBase, (size_t *) pSize), IN_CONTEXT)
ZE_CALL(NEWER, zeMemSetAtomicAccessAttributeExp, (CONTEXT, DEVICE, RANGE, (uint32_t) attr), IN_CONTEXT, USES_POINTER(ptr))
ZE_CALL(NEWER, zeMemGetAtomicAccessAttributeExp, (CONTEXT, DEVICE, RANGE, (void *) pAttr), IN_CONTEXT, USES_POINTER(ptr))
ZE_CALL(NEWER, zeMemGetPitchFor2dImage,
        (CONTEXT, DEVICE, (size_t) imageWidth, (size_t) imageHeight, (unsigned) elementSizeInBytes, (size_t *) rowPitch),
        IN_CONTEXT)
ZE_CALL(EXPORT, zeContextMakeMemoryResident, (CONTEXT, DEVICE, (void *) ptr, (size_t) size), IN_CONTEXT, USES_POINTER(ptr))
ZE_CALL(EXPORT, zeContextEvictMemory, (CONTEXT, DEVICE, (void *) ptr, (size_t) size), IN_CONTEXT, USES_POINTER(ptr))
ZE_CALL(BY_ADDRESS, zexMemFreeRegisterCallbackExt, (CONTEXT, (void *) hFreeCallbackDesc, (void *) ptr),
        IN_CONTEXT, USES_POINTER(ptr))
ZE_NEEDS_NO_CHECK(zexDriverImportExternalPointer);
ZE_NEEDS_NO_CHECK(zexDriverReleaseImportedPointer);
ZE_NEEDS_NO_CHECK(zexDriverGetHostPointerBaseAddress);

ZE_CALL(EXPORT, zeMemGetIpcHandle, (CONTEXT, (const void *) ptr, (ze_ipc_mem_handle_t *) pIpcHandle),
        IN_CONTEXT, EXPORTS(ptr))
ZE_CALL(NEWER, zeMemGetIpcHandleWithProperties, (CONTEXT, (const void *) ptr, (void *) pNext, (void *) pIpcHandle),
        IN_CONTEXT, EXPORTS(ptr))
ZE_CALL(BY_ADDRESS, zexMemGetIpcHandles,
        (CONTEXT, (const void *) ptr, (uint32_t *) numIpcHandles, (ze_ipc_mem_handle_t *) pIpcHandles),
        IN_CONTEXT, EXPORTS(ptr))
ZE_CALL(NEWER, zeMemGetIpcHandleFromFileDescriptorExp, (CONTEXT, (uint64_t) handle, (void *) pIpcHandle), IN_CONTEXT)
ZE_CALL(NEWER, zeMemGetFileDescriptorFromIpcHandleExp, (CONTEXT, (ze_ipc_mem_handle_t) ipcHandle, (uint64_t *) pHandle),
        IN_CONTEXT)
ZE_CALL(NEWER, zeMemPutIpcHandle, (CONTEXT, (ze_ipc_mem_handle_t) handle), IN_CONTEXT)
ZE_CALL(EXPORT, zeMemOpenIpcHandle,
        (CONTEXT, DEVICE, (ze_ipc_mem_handle_t) handle, (ze_ipc_memory_flags_t) flags, (void **) pptr),
        OPENS_MAPPING)
ZE_CALL(BY_ADDRESS, zexMemOpenIpcHandles,
        (CONTEXT, DEVICE, (uint32_t) numIpcHandles, (ze_ipc_mem_handle_t *) pIpcHandles, (ze_ipc_memory_flags_t) flags,
         (void **) pptr),
        OPENS_MAPPING)
ZE_CALL(EXPORT, zeMemCloseIpcHandle, (CONTEXT, (const void *) ptr), IN_CONTEXT,
        BEFORE_CALL(closes_allocation(&call, ptr) ? free_memory(&call, ptr, false) : close_mapping(&call, ptr, false)),
        FORGETS_IF_REFUSED(ze_ipc_memory, ptr))

#define PHYSICAL (ze_physical_mem_handle_t) hPhysicalMemory
ZE_CALL(EXPORT, zeVirtualMemReserve, (CONTEXT, (const void *) pStart, (size_t) size, (void **) pptr),
        IN_CONTEXT, CREATES(ze_virtual_memory, pptr), ON_SUCCESS(on_plain_range(&call, *pptr, size)))
ZE_CALL(EXPORT, zeVirtualMemFree, (CONTEXT, RANGE), UNMAPS, DESTROYS(ze_virtual_memory, ptr))
ZE_CALL(EXPORT, zeVirtualMemQueryPageSize, (CONTEXT, DEVICE, (size_t) size, (size_t *) pagesize), IN_CONTEXT)
ZE_CALL(EXPORT, zeVirtualMemMap, (CONTEXT, RANGE, PHYSICAL, (size_t) offset, (ze_memory_access_attribute_t) access),
        IN_CONTEXT, USES(ze_physical_memory, hPhysicalMemory))
ZE_CALL(EXPORT, zeVirtualMemUnmap, (CONTEXT, RANGE), UNMAPS)
ZE_CALL(EXPORT, zeVirtualMemSetAccessAttribute, (CONTEXT, RANGE, (ze_memory_access_attribute_t) access), IN_CONTEXT)
ZE_CALL(EXPORT, zeVirtualMemGetAccessAttribute,
        (CONTEXT, RANGE, (ze_memory_access_attribute_t *) access, (size_t *) outSize), IN_CONTEXT)
ZE_CALL(EXPORT, zePhysicalMemCreate,
        (CONTEXT, DEVICE, (ze_physical_mem_desc_t *) desc, (ze_physical_mem_handle_t *) phPhysicalMemory),
        IN_CONTEXT, CREATES(ze_physical_memory, phPhysicalMemory))
ZE_CALL(EXPORT, zePhysicalMemDestroy, (CONTEXT, PHYSICAL), IN_CONTEXT, DESTROYS(ze_physical_memory, hPhysicalMemory))
ZE_CALL(NEWER, zePhysicalMemGetProperties, (CONTEXT, PHYSICAL, (void *) pMemProperties),
        IN_CONTEXT, USES(ze_physical_memory, hPhysicalMemory))
/* clang-format on */
