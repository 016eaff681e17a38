#include "tests/ze_driver/memory.h"

#include <search.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/ze_driver/context.h"
#include "tests/ze_driver/device.h"

enum { KEPT_BLOCKS = 32, KEPT_RESIDENT_BYTES = 256 << 10 };

struct block {
    struct object object;
    char *mapping, *start;
    size_t mapped, size;
    struct context *context; /* NULL once freed */
    ze_memory_type_t type;
    uint64_t id;
};

static void *blocks; /* a search tree of mappings */
/* Freed blocks, oldest first. They catch stale pointers, and are handed out again as a real driver's are. */
static struct block *kept[KEPT_BLOCKS];
static size_t kept_count;

static int compare_mappings(const void *left, const void *right)
{
    const struct block *a = left, *b = right;
    if ((uintptr_t)a->mapping + a->mapped <= (uintptr_t)b->mapping)
        return -1;
    return (uintptr_t)b->mapping + b->mapped <= (uintptr_t)a->mapping;
}

static void unmap_block(void *object)
{
    struct block *block = object;
    if (block->mapping == MAP_FAILED)
        return;
    tdelete(block, &blocks, compare_mappings);
    munmap(block->mapping, block->mapped);
}

static struct object_type block_type = {.size = sizeof(struct block), .finalize = unmap_block};

struct block *block_at(const void *address)
{
    struct block key = {.mapping = (char *)address, .mapped = 1};
    struct block **found = tfind(&key, &blocks, compare_mappings);
    return found ? *found : NULL;
}

ze_result_t check_range(const struct block *block, const void *address, size_t size)
{
    if (!block)
        return ZE_RESULT_SUCCESS;
    size_t offset = (uintptr_t)address - (uintptr_t)block->start;
    REQUIRE(block->context, INVALID_ARGUMENT);
    REQUIRE(offset <= block->size && size <= block->size - offset, INVALID_SIZE);
    return ZE_RESULT_SUCCESS;
}

static struct block *live_block_at(const struct context *context, const void *address)
{
    struct block *block = block_at(address);
    return block && block->context == context && check_range(block, address, 1) == ZE_RESULT_SUCCESS ? block : NULL;
}

static struct block *take_kept(size_t index)
{
    struct block *block = kept[index];
    memmove(&kept[index], &kept[index + 1], (--kept_count - index) * sizeof *kept);
    return block;
}

static struct block *obtain_block(size_t mapped)
{
    for (size_t i = kept_count; i-- > 0;)
        if (kept[i]->mapped == mapped && kept[i]->object.references == 1)
            return take_kept(i);
    struct block *block = object_new(&block_type);
    if (!block)
        return NULL;
    block->mapped = mapped;
    block->mapping = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block->mapping != MAP_FAILED && tsearch(block, &blocks, compare_mappings))
        return block;
    release(block);
    return NULL;
}

static size_t round_up(size_t value, size_t power_of_two)
{
    return (value + power_of_two - 1) & ~(power_of_two - 1);
}

static ze_result_t allocate(ze_context_handle_t handle, ze_memory_type_t type, size_t size, size_t alignment,
                            void **out)
{
    static uint64_t last_id;
    LOCK_SCOPE();
    RESOLVE(context, handle);
    REQUIRE(out, INVALID_NULL_POINTER);
    REQUIRE(size && size <= MAX_ALLOCATION_BYTES, UNSUPPORTED_SIZE);
    REQUIRE(!(alignment & (alignment - 1)) && alignment <= MAX_ALLOCATION_BYTES, UNSUPPORTED_ALIGNMENT);
    size_t page = getpagesize();
    alignment = alignment > page ? alignment : page;
    /* Aligning leaves at least a page over at the end, where a kernel's small overrun does no harm. */
    struct block *block = obtain_block(round_up(size, page) + alignment);
    if (!block)
        return type == ZE_MEMORY_TYPE_HOST ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    block->start = block->mapping + (-(uintptr_t)block->mapping & (alignment - 1));
    block->size = size;
    block->context = retain(context);
    block->type = type;
    block->id = ++last_id;
    *out = block->start;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemAllocHost(ze_context_handle_t context, const ze_host_mem_alloc_desc_t *desc, size_t size,
                           size_t alignment, void **out)
{
    REQUIRE(desc, INVALID_NULL_POINTER);
    return allocate(context, ZE_MEMORY_TYPE_HOST, size, alignment, out);
}

ze_result_t zeMemAllocDevice(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *desc, size_t size,
                             size_t alignment, ze_device_handle_t device, void **out)
{
    TRY(check_device(device));
    REQUIRE(desc, INVALID_NULL_POINTER);
    return allocate(context, ZE_MEMORY_TYPE_DEVICE, size, alignment, out);
}

ze_result_t zeMemAllocShared(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *device_desc,
                             const ze_host_mem_alloc_desc_t *host_desc, size_t size, size_t alignment,
                             ze_device_handle_t device, void **out)
{
    if (device)
        TRY(check_device(device));
    REQUIRE(device_desc && host_desc, INVALID_NULL_POINTER);
    return allocate(context, ZE_MEMORY_TYPE_SHARED, size, alignment, out);
}

static ze_result_t free_block(ze_context_handle_t handle, void *memory)
{
    RESOLVE(context, handle);
    REQUIRE(memory, INVALID_NULL_POINTER);
    struct block *block = live_block_at(context, memory);
    REQUIRE(block && block->start == memory, INVALID_ARGUMENT);
    release(block->context);
    block->context = NULL;
    if (block->mapped > KEPT_RESIDENT_BYTES && block->object.references == 1)
        madvise(block->mapping, block->mapped, MADV_DONTNEED);
    if (kept_count == KEPT_BLOCKS)
        release(take_kept(0));
    kept[kept_count++] = block;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemFree(ze_context_handle_t context, void *memory)
{
    LOCK_SCOPE();
    return free_block(context, memory);
}

static bool has_no_pending_command(const void *context)
{
    return ((const struct context *)context)->pending == 0;
}

/* Every free is deferred until the commands that name the block are gone. */
ze_result_t zeMemFreeExt(ze_context_handle_t handle, const ze_memory_free_ext_desc_t *desc, void *memory)
{
    LOCK_SCOPE();
    RESOLVE(context, handle);
    REQUIRE(desc, INVALID_NULL_POINTER);
    if (desc->freePolicy & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE)
        host_wait(context, has_no_pending_command, context, UINT64_MAX);
    return free_block(handle, memory);
}

ze_result_t zeMemGetAllocProperties(ze_context_handle_t handle, const void *memory,
                                    ze_memory_allocation_properties_t *out, ze_device_handle_t *device)
{
    LOCK_SCOPE();
    RESOLVE(context, handle);
    REQUIRE(out, INVALID_NULL_POINTER);
    const struct block *block = live_block_at(context, memory);
    if (block)
        SET_PROPERTIES(out, .type = block->type, .id = block->id, .pageSize = getpagesize());
    else
        SET_PROPERTIES(out, .type = ZE_MEMORY_TYPE_UNKNOWN);
    if (device)
        *device = block && block->type != ZE_MEMORY_TYPE_HOST ? the_device() : NULL;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeMemGetAddressRange(ze_context_handle_t handle, const void *memory, void **start, size_t *size)
{
    LOCK_SCOPE();
    RESOLVE(context, handle);
    const struct block *block = live_block_at(context, memory);
    REQUIRE(block, INVALID_ARGUMENT);
    if (start)
        *start = block->start;
    if (size)
        *size = block->size;
    return ZE_RESULT_SUCCESS;
}
