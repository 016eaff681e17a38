/* PyTorch's caching allocator tells its profiler of every block that it hands out or takes back. Other pools have no
 * such hook: launches.c takes a pointer into one for a single byte. */
#include "interpose/cuda/pools.h"

#include "interpose/cuda/backlog.h"
#include "interpose/python/interpreter.h"
#include "tracer/events/locks.h"
#include "tracer/options/libraries.h"

#include <link.h>
#include <string.h>

enum { TORCH_CUDA_DEVICE = 1 };
struct torch_device {
    int8_t type, index;
};

static struct api torch = {.name = "torch", .soname = "libc10.so"};

/* The index of the first block that ends after the address. */
static uint32_t first_after(const struct allocation *allocation, uintptr_t address)
{
    uint32_t low = 0;
    for (uint32_t high = allocation->blocks.count; low < high;) {
        uint32_t middle = (low + high) / 2;
        bool is_before = allocation->blocks.at[middle].end <= address;
        low = is_before ? middle + 1 : low;
        high = is_before ? high : middle;
    }
    return low;
}

uint64_t cuda_block_end(struct object *segment, const void *pointer)
{
    const struct allocation *allocation = segment->as_memory.allocation;
    lock_take(&segment->lock);
    uint32_t index = first_after(allocation, (uintptr_t)pointer);
    const struct run *block = index < allocation->blocks.count ? &allocation->blocks.at[index] : NULL;
    uint64_t end = block && block->begin <= (uintptr_t)pointer ? block->end : 0;
    lock_drop(&segment->lock);
    return end;
}

/* PyTorch takes the GIL under its own locks. */
static int note_if_torch(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    const struct interpreter *python = LOAD(interpreter);
    for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++) {
        uintptr_t begin = library->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && (part->p_flags & PF_X) &&
            (library_is(library->dlpi_name, LIBRARY_LOCKS_EACH_OBJECT) ||
             (python && python->evaluator - begin < part->p_memsz)))
            on_code_orders_own_locks(begin, part->p_memsz);
    }
    return 0;
}

static RARELY_CALLED void note_segment(struct object *segment)
{
    static bool was_seen;
    if (!__atomic_exchange_n(&was_seen, true, __ATOMIC_RELAXED))
        dl_iterate_phdr(note_if_torch, NULL);
    STORE(memory_storage(segment)->own_accesses.is_crowded, true);
    STORE(segment->as_memory.allocation->has_blocks, true);
}

void cuda_note_block(struct thread *thread, const void *pointer, int64_t change)
{
    struct run run = {(uintptr_t)pointer, capped_sum((uintptr_t)pointer, change > 0 ? change : 1)};
    struct object *segment = allocation_find(thread, pointer, true);
    if (!segment || !LOAD(segment->references))
        return;
    struct allocation *allocation = segment->as_memory.allocation;
    if (unlikely(!LOAD(allocation->has_blocks)))
        note_segment(segment);
    lock_take(&segment->lock);
    uint32_t first = first_after(allocation, run.begin), end = first, count = allocation->blocks.count,
             added = change > 0;
    while (end < count && allocation->blocks.at[end].begin < run.end)
        end++;
    (void)ARRAY_NEXT(allocation->blocks);
    struct run *blocks = allocation->blocks.at;
    memmove(blocks + first + added, blocks + end, (count - end) * sizeof *blocks);
    if (added)
        blocks[first] = run;
    allocation->blocks.count = count - (end - first) + added;
    lock_drop(&segment->lock);
}

#define HOOK(name, parameters)                                                              \
    WRAPPER(torch, NEWER, void, name, parameters)                                           \
    {                                                                                       \
        __typeof__(wrap_##name) *real = entry_real(&entry_##name, CALLER);                  \
        struct call call;                                                                   \
        if (device.type == TORCH_CUDA_DEVICE && LOAD(cuda.used_in) == process.generation && \
            call_begin(&call, &cuda, "PyTorch's allocator", CALLER))                        \
            cuda_backlog_add_block(call.thread, pointer, change);                           \
        real(PASSED parameters);                                                            \
    }

/* clang-format off */
HOOK(_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE,
     ((void *) pointer, (int64_t) change, (size_t) allocated, (size_t) reserved, (struct torch_device) device))
/* clang-format on */
