/* Memory and copies. A device address is in pages that nobody may touch, and its bytes lie DEVICE_BYTES further on. */
#include "driver.h"

#include <sys/mman.h>

enum { DEVICE_BYTES = 256 << 20, ALIGNMENT = 512, MOST_BLOCKS = 4096 };
enum kind { FREE, DEVICE, POOL, RESERVED, IMPORTED, MANAGED, PINNED, REGISTERED };

static struct block {
    char *first;
    size_t bytes;
    enum kind kind;
    bool is_on_device;
    CUcontext context;
} blocks[MOST_BLOCKS];
static size_t block_count, device_bytes_used;
static char *device;

static struct block *block_at(CUdeviceptr address)
{
    for (struct block *block = blocks; block < blocks + block_count; block++)
        if (block->kind != FREE && address - (CUdeviceptr)block->first < block->bytes)
            return block;
    return NULL;
}

static char *bytes_at(CUdeviceptr address)
{
    return (char *)address + (device && address - (CUdeviceptr)device < DEVICE_BYTES ? DEVICE_BYTES : 0);
}

static char *map(size_t bytes)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static CUresult allocate(void *result, size_t bytes, enum kind kind)
{
    bool is_on_device = kind < MANAGED;
    struct block *block = blocks;
    if (!device)
        mprotect(device = map(2L * DEVICE_BYTES), DEVICE_BYTES, PROT_NONE);
    while (block < blocks + block_count &&
           !(block->kind == FREE && block->is_on_device == is_on_device && (!is_on_device || block->bytes == bytes)))
        block++;
    if (block == blocks + MOST_BLOCKS || bytes > DEVICE_BYTES - device_bytes_used)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (!is_on_device) {
        block->first = kind == REGISTERED ? *(char **)result : map(bytes);
    } else if (block == blocks + block_count) {
        block->first = device + device_bytes_used;
        device_bytes_used += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    }
    block_count += block == blocks + block_count;
    *block = (struct block){block->first, bytes, kind, is_on_device,
                            kind == POOL || kind == RESERVED ? NULL : current_context()};
    *(char **)result = block->first;
    return CUDA_SUCCESS;
}

static void give_back(struct block *block)
{
    if (block->kind == MANAGED || block->kind == PINNED)
        munmap(block->first, block->bytes);
    block->kind = FREE;
}

static CUresult release(CUdeviceptr address, unsigned kinds)
{
    struct block *block = block_at(address);
    if (!address)
        return CUDA_SUCCESS;
    if (!block || (CUdeviceptr)block->first != address || !(kinds >> block->kind & 1))
        return CUDA_ERROR_INVALID_VALUE;
    if (block->kind != POOL)
        engine_wait(engine_last_ticket());
    give_back(block);
    return CUDA_SUCCESS;
}

void memory_free_all(CUcontext context)
{
    for (struct block *block = blocks; block < blocks + block_count; block++)
        if (block->context == context)
            give_back(block);
}

#define ALLOCATOR(name, parameters, result, kind) \
    CUresult name parameters                      \
    {                                             \
        ENTER;                                    \
        return allocate(result, bytes, kind);     \
    }
#define DEALLOCATOR(name, parameters, kinds)         \
    CUresult name parameters                         \
    {                                                \
        ENTER;                                       \
        return release((CUdeviceptr)pointer, kinds); \
    }

/* clang-format off */
ALLOCATOR(cuMemAlloc_v2, (CUdeviceptr *result, size_t bytes), result, DEVICE)
ALLOCATOR(cuMemAllocManaged, (CUdeviceptr *result, size_t bytes, unsigned flags), result, MANAGED)
ALLOCATOR(cuMemAllocHost_v2, (void **result, size_t bytes), result, PINNED)
ALLOCATOR(cuMemHostRegister_v2, (void *pointer, size_t bytes, unsigned flags), &pointer, REGISTERED)
ALLOCATOR(cuMemAllocAsync, (CUdeviceptr *result, size_t bytes, CUstream stream), result, POOL)
ALLOCATOR(cuMemAddressReserve, (CUdeviceptr *result, size_t bytes, size_t alignment, CUdeviceptr wanted, unsigned long long flags),
          result, RESERVED)
DEALLOCATOR(cuMemFree_v2, (CUdeviceptr pointer), 1 << DEVICE | 1 << POOL | 1 << MANAGED)
DEALLOCATOR(cuMemFreeHost, (void *pointer), 1 << PINNED)
DEALLOCATOR(cuMemHostUnregister, (void *pointer), 1 << REGISTERED)
DEALLOCATOR(cuMemFreeAsync, (CUdeviceptr pointer, CUstream stream), 1 << POOL)
DEALLOCATOR(cuMemAddressFree, (CUdeviceptr pointer, size_t bytes), 1 << RESERVED)
DEALLOCATOR(cuIpcCloseMemHandle, (CUdeviceptr pointer), 1 << IMPORTED)
/* clang-format on */

/* Reserved addresses have their bytes from the start. */
CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *properties,
                     unsigned long long flags)
{
    *handle = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    return handle ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemSetAccess(CUdeviceptr pointer, size_t bytes, const CUmemAccessDesc *access, size_t count)
{
    ENTER;
    return block_at(pointer) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemMap(CUdeviceptr pointer, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    return cuMemSetAccess(pointer, bytes, NULL, 0);
}

CUresult cuMemUnmap(CUdeviceptr pointer, size_t bytes)
{
    return cuCtxSynchronize();
}

/* A handle carries the size alone: what it opens is a block of its own. */
CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr pointer)
{
    size_t bytes = 0;
    CUresult status = cuMemGetAddressRange_v2(&pointer, &bytes, pointer);
    memcpy(handle, &bytes, sizeof bytes);
    return status;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *result, CUipcMemHandle handle, unsigned flags)
{
    ENTER;
    size_t bytes;
    memcpy(&bytes, &handle, sizeof bytes);
    return allocate(result, bytes, IMPORTED);
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *first, size_t *bytes, CUdeviceptr pointer)
{
    ENTER;
    const struct block *block = block_at(pointer);
    if (!block)
        return CUDA_ERROR_NOT_FOUND;
    *first = (CUdeviceptr)block->first;
    *bytes = block->bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *result, void *pointer, unsigned flags)
{
    *result = (CUdeviceptr)pointer;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **answers, CUdeviceptr pointer)
{
    ENTER;
    const struct block *block = block_at(pointer);
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)answers[i] = !block ? 0 : block->kind <= MANAGED ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
            *(unsigned *)answers[i] = block && block->kind == MANAGED;
        else
            return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}

/* A variable has no call that allocates it. */
CUresult cuModuleGetGlobal_v2(CUdeviceptr *result, size_t *bytes, CUmodule module, const char *name)
{
    ENTER;
    return allocate(result, *bytes = 1024, DEVICE);
}

#define FIRST_BYTE(copy, side)                                                                                   \
    (((copy)->side##MemoryType == CU_MEMORYTYPE_HOST ? (CUdeviceptr)(copy)->side##Host : (copy)->side##Device) + \
     ((copy)->side##Z * (copy)->side##Height + (copy)->side##Y) * (copy)->side##Pitch + (copy)->side##XInBytes)

struct operation copy_of(const CUDA_MEMCPY3D *copy)
{
    return (struct operation){CU_GRAPH_NODE_TYPE_MEMCPY,
                              bytes_at(FIRST_BYTE(copy, dst)),
                              bytes_at(FIRST_BYTE(copy, src)),
                              copy->WidthInBytes,
                              copy->Height,
                              copy->Depth,
                              copy->dstPitch,
                              copy->srcPitch,
                              copy->dstPitch * copy->dstHeight,
                              .from_slice = copy->srcPitch * copy->srcHeight};
}

struct operation fill_of(const CUDA_MEMSET_NODE_PARAMS *fill)
{
    return (struct operation){CU_GRAPH_NODE_TYPE_MEMSET,
                              bytes_at(fill->dst),
                              NULL,
                              fill->width * fill->elementSize,
                              fill->height,
                              1,
                              fill->pitch,
                              .value = fill->value};
}

static bool fits(CUdeviceptr first, size_t bytes)
{
    const struct block *block = block_at(first);
    if (!block)
        return bytes_at(first) == (char *)first;
    return block->kind == RESERVED || first + bytes <= (CUdeviceptr)block->first + block->bytes;
}

static CUresult copy(const CUDA_MEMCPY3D *box, CUstream stream, bool waits)
{
    ENTER;
    struct operation work = copy_of(box);
    size_t rows = work.height - 1, slices = work.depth - 1;
    size_t read = slices * work.from_slice + rows * work.from_pitch + work.width;
    if (!fits(FIRST_BYTE(box, src), read) ||
        !fits(FIRST_BYTE(box, dst), slices * work.to_slice + rows * work.to_pitch + work.width))
        return CUDA_ERROR_INVALID_VALUE;
    bool is_captured = stream_of(stream)->capture.graph;
    if ((work.owns_source = !block_at(FIRST_BYTE(box, src)) && !is_captured))
        work.from = memcpy(malloc(read), work.from, read);
    CUresult status = stream_submit(stream, &work);
    return !status && !is_captured && (waits || !block_at(FIRST_BYTE(box, dst))) ? stream_wait(stream) : status;
}

static CUresult copy_run(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream, bool waits)
{
    return copy(&(CUDA_MEMCPY3D){.srcDevice = from, .dstDevice = to, .WidthInBytes = bytes, .Height = 1, .Depth = 1},
                stream, waits);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return copy_run(to, from, bytes, NULL, true);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes)
{
    return cuMemcpy(to, (CUdeviceptr)from, bytes);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return copy_run(to, from, bytes, stream, false);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    return cuMemcpyAsync(to, (CUdeviceptr)from, bytes, stream);
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes)
{
    return cuMemcpy(to, from, bytes);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *box, CUstream stream)
{
    return copy(box, stream, false);
}

#define SIDE(side)                                                                                             \
    .side##XInBytes = box->side##XInBytes, .side##Y = box->side##Y, .side##MemoryType = box->side##MemoryType, \
    .side##Host = box->side##Host, .side##Device = box->side##Device, .side##Pitch = box->side##Pitch

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *box, CUstream stream)
{
    return copy(
        &(CUDA_MEMCPY3D){SIDE(src), SIDE(dst), .WidthInBytes = box->WidthInBytes, .Height = box->Height, .Depth = 1},
        stream, false);
}

CUresult cuMemcpyBatchAsync_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                               CUmemcpyAttributes *attributes, size_t *indexes, size_t attribute_count, CUstream stream)
{
    CUresult status = CUDA_SUCCESS;
    for (size_t i = 0; i < count && !status; i++)
        status = cuMemcpyAsync(to[i], from[i], sizes[i], stream);
    return status;
}

CUresult cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height, CUstream stream)
{
    ENTER;
    struct operation work = fill_of(&(CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height});
    if (!fits(to, (height - 1) * pitch + work.width))
        return CUDA_ERROR_INVALID_VALUE;
    return width ? stream_submit(stream, &work) : CUDA_SUCCESS;
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    return cuMemsetD2D32Async(to, 0, value, count, 1, stream);
}

CUresult cuMemsetD32Async_ptsz(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    return cuMemsetD32Async(to, value, count, stream ? stream : CU_STREAM_PER_THREAD);
}

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count)
{
    return cuMemsetD32Async(to, value, count, NULL);
}
