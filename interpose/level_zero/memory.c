/* Allocations, other kinds of memory, images and samplers. */
#include "interpose/level_zero/level_zero.h"
#include "tracer/base/module.h"

static void allocate(struct call *call, const void *pointer, size_t bytes, struct object *context,
                     enum allocation_kind kind)
{
    static const char *const pooling_libraries[] = {"libumf", "libur_", "libpi_", NULL};
    struct object *block = on_allocate(call, &ze_memory, pointer, bytes, context, kind);
    if (block)
        block->as_memory.allocation->is_pool = module_name_matches(module_file_name(call->caller), pooling_libraries);
}

/* Drivers let this call close an IPC mapping too. */
static void free_memory(struct call *call, const void *pointer, bool waits)
{
    if (call->refusal)
        return;
    if (live_object(call, &ze_ipc_memory, pointer))
        on_release(call, &ze_ipc_memory, pointer, "ptr");
    else
        on_free(call, &ze_memory, pointer, waits);
}

/* A handle that is opened again may give the same address. */
static void open_mapping(struct call *call, const void *pointer, struct object *context)
{
    struct object *mapping = live_object(call, &ze_ipc_memory, pointer);
    if (!mapping || !object_retain(mapping, call_place(call)))
        on_create(call, &ze_ipc_memory, pointer, context, 0);
}

#define ALLOCATES(kind) IN_CONTEXT, ON_SUCCESS(allocate(&call, *pptr, size, scratch.subject, kind))
#define USES_POINTER(pointer) BEFORE_CALL(on_use_pointer(&call, pointer, POINTER_HOST, #pointer))

/* clang-format off */
#define NEW_BLOCK (size_t) size, (size_t) alignment
#define RANGE (const void *) ptr, (size_t) size
#define IMAGE (ze_image_handle_t) hImage

ZE_CALL(EXPORT, zeMemAllocShared,
        (CONTEXT, (const ze_device_mem_alloc_desc_t *) device_desc, (const ze_host_mem_alloc_desc_t *) host_desc,
         NEW_BLOCK, DEVICE, (void **) pptr),
        ALLOCATES(ALLOCATION_SHARED), DESCRIBED_BY(device_desc), DESCRIBED_BY(host_desc))
ZE_CALL(EXPORT, zeMemAllocDevice,
        (CONTEXT, (const ze_device_mem_alloc_desc_t *) device_desc, NEW_BLOCK, DEVICE, (void **) pptr),
        ALLOCATES(ALLOCATION_DEVICE), DESCRIBED_BY(device_desc))
ZE_CALL(EXPORT, zeMemAllocHost, (CONTEXT, (const ze_host_mem_alloc_desc_t *) host_desc, NEW_BLOCK, (void **) pptr),
        ALLOCATES(ALLOCATION_HOST), DESCRIBED_BY(host_desc))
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
ZE_NEEDS_NO_CHECK(zexDriverImportExternalPointer);
ZE_NEEDS_NO_CHECK(zexDriverReleaseImportedPointer);
ZE_NEEDS_NO_CHECK(zexDriverGetHostPointerBaseAddress);

ZE_CALL(EXPORT, zeMemGetIpcHandle, (CONTEXT, (const void *) ptr, (ze_ipc_mem_handle_t *) pIpcHandle),
        IN_CONTEXT, USES_POINTER(ptr))
ZE_CALL(NEWER, zeMemGetIpcHandleWithProperties, (CONTEXT, (const void *) ptr, (void *) pNext, (void *) pIpcHandle),
        IN_CONTEXT, USES_POINTER(ptr))
ZE_CALL(NEWER, zeMemGetIpcHandleFromFileDescriptorExp, (CONTEXT, (uint64_t) handle, (void *) pIpcHandle), IN_CONTEXT)
ZE_CALL(NEWER, zeMemGetFileDescriptorFromIpcHandleExp, (CONTEXT, (ze_ipc_mem_handle_t) ipcHandle, (uint64_t *) pHandle),
        IN_CONTEXT)
ZE_CALL(NEWER, zeMemPutIpcHandle, (CONTEXT, (ze_ipc_mem_handle_t) handle), IN_CONTEXT)
ZE_CALL(EXPORT, zeMemOpenIpcHandle,
        (CONTEXT, DEVICE, (ze_ipc_mem_handle_t) handle, (ze_ipc_memory_flags_t) flags, (void **) pptr),
        IN_CONTEXT, ON_SUCCESS(open_mapping(&call, *pptr, scratch.subject)))
ZE_CALL(EXPORT, zeMemCloseIpcHandle, (CONTEXT, (const void *) ptr), IN_CONTEXT, DESTROYS(ze_ipc_memory, ptr))

#define PHYSICAL (ze_physical_mem_handle_t) hPhysicalMemory
ZE_CALL(EXPORT, zeVirtualMemReserve, (CONTEXT, (const void *) pStart, (size_t) size, (void **) pptr),
        IN_CONTEXT, CREATES(ze_virtual_memory, pptr))
ZE_CALL(EXPORT, zeVirtualMemFree, (CONTEXT, RANGE), IN_CONTEXT, DESTROYS(ze_virtual_memory, ptr))
ZE_CALL(EXPORT, zeVirtualMemQueryPageSize, (CONTEXT, DEVICE, (size_t) size, (size_t *) pagesize), IN_CONTEXT)
ZE_CALL(EXPORT, zeVirtualMemMap, (CONTEXT, RANGE, PHYSICAL, (size_t) offset, (ze_memory_access_attribute_t) access),
        IN_CONTEXT, USES(ze_physical_memory, hPhysicalMemory))
ZE_CALL(EXPORT, zeVirtualMemUnmap, (CONTEXT, RANGE), IN_CONTEXT)
ZE_CALL(EXPORT, zeVirtualMemSetAccessAttribute, (CONTEXT, RANGE, (ze_memory_access_attribute_t) access), IN_CONTEXT)
ZE_CALL(EXPORT, zeVirtualMemGetAccessAttribute,
        (CONTEXT, RANGE, (ze_memory_access_attribute_t *) access, (size_t *) outSize), IN_CONTEXT)
ZE_CALL(EXPORT, zePhysicalMemCreate,
        (CONTEXT, DEVICE, (ze_physical_mem_desc_t *) desc, (ze_physical_mem_handle_t *) phPhysicalMemory),
        IN_CONTEXT, CREATES(ze_physical_memory, phPhysicalMemory))
ZE_CALL(EXPORT, zePhysicalMemDestroy, (CONTEXT, PHYSICAL), IN_CONTEXT, DESTROYS(ze_physical_memory, hPhysicalMemory))
ZE_CALL(NEWER, zePhysicalMemGetProperties, (CONTEXT, PHYSICAL, (void *) pMemProperties),
        IN_CONTEXT, USES(ze_physical_memory, hPhysicalMemory))

ZE_NEEDS_NO_CHECK(zeImageGetProperties);
ZE_CALL(EXPORT, zeImageCreate, (CONTEXT, DEVICE, (const ze_image_desc_t *) desc, (ze_image_handle_t *) phImage),
        IN_CONTEXT, DESCRIBED_BY(desc), CREATES(ze_images, phImage))
#define CREATES_VIEW(linkage, name) \
    ZE_CALL(linkage, name, (CONTEXT, DEVICE, (const ze_image_desc_t *) desc, IMAGE, (ze_image_handle_t *) phImageView), \
            IN_CONTEXT, USES(ze_images, hImage), DESCRIBED_BY(desc), CREATES(ze_images, phImageView))
CREATES_VIEW(EXPORT, zeImageViewCreateExp)
CREATES_VIEW(NEWER, zeImageViewCreateExt)
ZE_CALL(EXPORT, zeImageDestroy, ((ze_image_handle_t) hImage), DESTROYS(ze_images, hImage))
ZE_CALL(EXPORT, zeImageGetMemoryPropertiesExp, (IMAGE, (ze_image_memory_properties_exp_t *) pMemoryProperties),
        USES(ze_images, hImage))
ZE_CALL(EXPORT, zeImageGetAllocPropertiesExt,
        (CONTEXT, IMAGE, (ze_image_allocation_ext_properties_t *) pImageAllocProperties),
        IN_CONTEXT, USES(ze_images, hImage))
ZE_CALL(NEWER, zeImageGetDeviceOffsetExp, (IMAGE, (uint64_t *) pDeviceOffset), USES(ze_images, hImage))
ZE_CALL(EXPORT, zeContextMakeImageResident, (CONTEXT, DEVICE, IMAGE), IN_CONTEXT, USES(ze_images, hImage))
ZE_CALL(EXPORT, zeContextEvictImage, (CONTEXT, DEVICE, IMAGE), IN_CONTEXT, USES(ze_images, hImage))

ZE_CALL(EXPORT, zeSamplerCreate, (CONTEXT, DEVICE, (const ze_sampler_desc_t *) desc, (ze_sampler_handle_t *) phSampler),
        IN_CONTEXT, DESCRIBED_BY(desc), CREATES(ze_samplers, phSampler))
ZE_CALL(EXPORT, zeSamplerDestroy, ((ze_sampler_handle_t) hSampler), DESTROYS(ze_samplers, hSampler))
/* clang-format on */
