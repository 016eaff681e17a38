/* What is mapped in reserved addresses. Races are judged by the reservation, so a mapping only has a lifetime. */
#include "interpose/cuda/cuda.h"

struct mapped {
    struct range range;
    struct object_ref object;
};

static FORK_RESET struct {
    struct lock lock;
    struct range_map live, unmapped;
} mappings;

static struct run run_of(const void *pointer, uint64_t bytes)
{
    return (struct run){(uintptr_t)pointer, capped_sum((uintptr_t)pointer, bytes)};
}

/* Removes one that overlaps the run. */
static struct mapped *take(struct range_map *map, struct run run)
{
    lock_take(&mappings.lock);
    struct mapped *mapped = RANGE_FIRST(*map, run, struct mapped, range);
    if (mapped)
        range_map_remove(map, &mapped->range);
    lock_drop(&mappings.lock);
    return mapped;
}

static void put(struct range_map *map, struct mapped *mapped, struct run run)
{
    lock_take(&mappings.lock);
    range_map_add(map, &mapped->range, run);
    lock_drop(&mappings.lock);
}

void cuda_forget_unmapped(const void *pointer, uint64_t bytes)
{
    for (struct mapped *old; (old = take(&mappings.unmapped, run_of(pointer, bytes)));)
        arena_free(old, sizeof *old);
}

struct object *cuda_unmapped(const struct object *memory, const void *pointer, const struct region *region)
{
    if (likely(!memory || memory->type != &cuda_reservations) || !LOAD(mappings.unmapped.root) ||
        LOAD(cuda.has_unknown_calls))
        return NULL;
    const struct run run = run_of(pointer, region_is_empty(region) ? 1 : region->row_bytes);
    lock_take(&mappings.lock);
    const struct mapped *mapped = RANGE_FIRST(mappings.unmapped, run, struct mapped, range);
    struct object *object = mapped ? object_recall(mapped->object) : NULL;
    lock_drop(&mappings.lock);
    return object;
}

bool cuda_check_mapped(struct call *call, const struct object *memory, const void *pointer, const struct region *region,
                       const char *parameter)
{
    struct object *mapping = region_is_empty(region) ? NULL : cuda_unmapped(memory, pointer, region);
    return !mapping || on_use_object(call, mapping, parameter, NOWHERE);
}

static void unmap(struct call *call, const void *pointer, size_t bytes)
{
    for (struct mapped *mapped; (mapped = take(&mappings.live, run_of(pointer, bytes)));) {
        struct object *object = object_if_alive(mapped->object);
        if (object)
            object_release(object, call_place(call), call->thread->number);
        put(&mappings.unmapped, mapped, range_run(&mapped->range));
    }
}

static void map(struct call *call, const void *pointer, size_t bytes)
{
    cuda_forget_unmapped(pointer, bytes);
    struct object *object = cuda_create_hidden(call, &cuda_mappings, pointer, cuda_driver(call));
    struct mapped *mapped = arena_alloc(sizeof *mapped);
    mapped->object = object_ref(object);
    put(&mappings.live, mapped, run_of(pointer, bytes));
}

/* clang-format off */
#define RANGE (const void *) ptr, (size_t) size
CUDA_CALL(cuMemMap, , (RANGE, (size_t) offset, (unsigned long long) handle, (unsigned long long) flags),
          ON_SUCCESS(map(&call, ptr, size)))
CUDA_CALL(cuMemUnmap, , (RANGE), MAY_WAIT, ON_SUCCESS(unmap(&call, ptr, size)))
/* clang-format on */
