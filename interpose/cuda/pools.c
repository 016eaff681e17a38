/* PyTorch's caching allocator tells its profiler of every block that it hands out or takes back. Other pools have no
 * such hook: launches.c takes a pointer into one for a single byte. */
#include "interpose/cuda/pools.h"

enum { TORCH_CUDA_DEVICE = 1 };
struct torch_device {
    int8_t type, index;
};

static struct api torch = {.name = "torch", .soname = "libc10.so"};

static FORK_RESET struct {
    struct lock lock;
    struct range_map map;
} blocks;

uint64_t cuda_block_end(const void *pointer)
{
    lock_take(&blocks.lock);
    const struct range *block =
        range_map_next(&blocks.map, (struct run){(uintptr_t)pointer, (uintptr_t)pointer + 1}, NULL);
    uint64_t end = block ? block->end : 0;
    lock_drop(&blocks.lock);
    return end;
}

/* `change` is its size, and negative if it is taken back. */
static void note_block(struct thread *thread, const void *pointer, int64_t change)
{
    struct run run = {(uintptr_t)pointer, capped_sum((uintptr_t)pointer, change > 0 ? change : 1)};
    struct object *segment = change > 0 ? allocation_find(thread, pointer, false) : NULL;
    lock_take(&blocks.lock);
    for (struct range *old; (old = range_map_next(&blocks.map, run, NULL));) {
        range_map_remove(&blocks.map, old);
        arena_free(old, sizeof *old);
    }
    if (segment && LOAD(segment->references)) {
        range_map_add(&blocks.map, arena_alloc(sizeof(struct range)), run);
        STORE(segment->as_memory.allocation->has_blocks, true);
    }
    lock_drop(&blocks.lock);
}

#define HOOK(name, parameters)                                                              \
    WRAPPER(torch, NEWER, void, name, parameters)                                           \
    {                                                                                       \
        __typeof__(wrap_##name) *real = entry_real(&entry_##name, CALLER);                  \
        struct call call;                                                                   \
        if (device.type == TORCH_CUDA_DEVICE && LOAD(cuda.used_in) == process.generation && \
            call_begin(&call, &cuda, "PyTorch's allocator", CALLER))                        \
            note_block(call.thread, pointer, change);                                       \
        real(PASSED parameters);                                                            \
    }

/* clang-format off */
HOOK(_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE,
     ((void *) pointer, (int64_t) change, (size_t) allocated, (size_t) reserved, (struct torch_device) device))
/* clang-format on */
