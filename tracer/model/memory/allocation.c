#include "tracer/model/memory/allocation.h"

#include "tracer/limits.h"
#include "tracer/model/memory/padding.h"
#include "tracer/model/memory/storage.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/system.h"

/* Guarded by the address space's lock. */
static FORK_RESET struct {
    struct list freed, unused;
    unsigned freed_count;
    uint64_t kept_bytes;
} allocations;

static uint64_t bytes_of(const struct allocation *allocation)
{
    return allocation->range.end - allocation->range.begin;
}

static struct allocation *first_overlap(uintptr_t begin, uintptr_t end)
{
    const struct run run = {begin, end};
    return RANGE_FIRST(address_space.allocations, run, struct allocation, range);
}

/* The driver frees a padded block by an address in front of the allocation. */
static void count_in_filter(const struct allocation *allocation, int change)
{
    uint64_t in_front = process.options.deep ? smaller(allocation->range.begin, GUARD_BYTES) : 0;
    address_filter_count((struct run){allocation->range.begin - in_front, allocation->range.end}, change);
}

const void *allocation_block(const struct allocation *allocation)
{
    return (const void *)(allocation->range.begin - (allocation->is_padded ? GUARD_BYTES : 0));
}

/* Drops the lock for a moment if there is a block to give back. */
static void forget_freed(struct allocation *allocation)
{
    void (*free_kept)(void *) = allocation->free_kept;
    void *block = (void *)allocation_block(allocation);
    range_map_remove(&address_space.allocations, &allocation->range);
    count_in_filter(allocation, -1);
    list_remove(&allocations.freed, &allocation->link);
    list_append(&allocations.unused, &allocation->link);
    allocations.freed_count--;
    if (!free_kept)
        return;
    allocations.kept_bytes -= bytes_of(allocation);
    lock_drop(&address_space.lock);
    free_kept(block);
    lock_take(&address_space.lock);
}

static void mark_freed(struct allocation *allocation)
{
    STORE(allocation->is_live, false);
    list_append(&allocations.freed, &allocation->link);
    allocations.freed_count++;
}

static void forget_oldest(void)
{
    while (allocations.freed_count > REMEMBERED_FREED_ALLOCATIONS ||
           (allocations.freed_count && allocations.kept_bytes > MOST_KEPT_BYTES))
        forget_freed(CONTAINER_OF(allocations.freed.first, struct allocation, link));
}

void allocation_attach(struct object *object, enum allocation_kind kind)
{
    uintptr_t begin = (uintptr_t)object->handle, end = capped_sum(begin, larger(object->bytes, 1));
    lock_take(&address_space.lock);
    for (struct allocation *old; (old = first_overlap(begin, end));) {
        if (old->is_live) /* the driver has let it go with its context */
            mark_freed(old);
        forget_freed(old);
    }
    struct allocation *allocation = LIST_ITEM(allocations.unused.last, struct allocation, link);
    if (allocation)
        list_remove(&allocations.unused, &allocation->link);
    else
        allocation = arena_alloc(sizeof *allocation);
    ARRAY_FREE(allocation->blocks);
    *allocation = (struct allocation){.object = object_ref(object), .kind = kind};
    range_map_add(&address_space.allocations, &allocation->range, (struct run){begin, end});
    count_in_filter(allocation, 1);
    STORE(allocation->is_live, true);
    lock_drop(&address_space.lock);
    object->as_memory.allocation = allocation;
    object->as_memory.offset = begin;
    object->as_memory.kernel_mode = ACCESS_MAY_WRITE;
    object->as_memory.starts_unwritten = kind <= ALLOCATION_MAPPED;
}

void allocations_forget_freed(const void *pointer, uint64_t bytes)
{
    uintptr_t begin = (uintptr_t)pointer, end = capped_sum(begin, bytes);
    lock_take(&address_space.lock);
    for (struct allocation *old; begin < end && (old = first_overlap(begin, end));) {
        begin = old->range.end;
        if (!old->is_live)
            forget_freed(old);
    }
    lock_drop(&address_space.lock);
}

void allocation_died(struct object *object)
{
    struct allocation *allocation = object->as_memory.allocation;
    storage_drop(object->as_memory.storage);
    object->as_memory.storage = NULL;
    lock_take(&address_space.lock);
    if (allocation->is_live && object_recall(allocation->object) == object)
        mark_freed(allocation);
    forget_oldest();
    lock_drop(&address_space.lock);
}

/* A driver may give the memory back to the heap with its context, or when a command frees it. */
static bool surely_still_allocated(const struct allocation *allocation, const struct object *object)
{
    return (!LOAD(allocation->is_being_freed) || allocation->is_on_heap) &&
           (!object->context || LOAD(object->context->references));
}

ALWAYS_INLINE struct object *trusted_object(const struct allocation *allocation, bool is_live, const void *pointer,
                                            bool must_be_allocated)
{
    struct object *object = object_recall(allocation->object);
    if (!object || must_be_allocated)
        return object;
    if (is_live)
        return surely_still_allocated(allocation, object) ? object : NULL;
    bool will_be_kept = LOAD(allocation->is_being_freed) && surely_still_allocated(allocation, object);
    return allocation->is_kept || will_be_kept || !system_can_read(pointer, 1) ? object : NULL;
}

static __attribute__((noinline)) struct object *look_up(struct allocation **cached, struct allocation **nearby,
                                                        const void *pointer, bool must_be_allocated)
{
    uintptr_t address = (uintptr_t)pointer;
    if (!address_may_be_known(pointer))
        return NULL;
    struct allocation found;
    lock_take(&address_space.lock);
    struct allocation *allocation = first_overlap(address, address + 1);
    if (allocation)
        found = *(*cached = *nearby = allocation);
    lock_drop(&address_space.lock);
    return allocation ? trusted_object(&found, found.is_live, pointer, must_be_allocated) : NULL;
}

ALWAYS_INLINE bool holds(const struct allocation *allocation, uintptr_t address)
{
    return allocation && LOAD(allocation->is_live) && address - allocation->range.begin < bytes_of(allocation);
}

/* A pool has more pointers than the cache has room, so an allocation is also kept under the area that it is in. */
struct object *allocation_find(struct thread *thread, const void *pointer, bool must_be_allocated)
{
    enum { AREA_BITS = 21 };
    uintptr_t address = (uintptr_t)pointer;
    struct allocation **cached = &thread->cached_allocations[hash_word(address) % THREAD_CACHED_ALLOCATIONS];
    struct allocation **nearby = &thread->nearby_allocations[(address >> AREA_BITS) % THREAD_CACHED_AREAS];
    if (holds(*cached, address))
        return trusted_object(*cached, true, pointer, must_be_allocated);
    if (holds(*nearby, address))
        return trusted_object(*cached = *nearby, true, pointer, must_be_allocated);
    return look_up(cached, nearby, pointer, must_be_allocated);
}

static bool keep(void *pointer, void (*free_later)(void *), bool is_by_command)
{
    if (free_later && tools_track_the_heap())
        return false;
    lock_take(&address_space.lock);
    uintptr_t address = (uintptr_t)pointer;
    struct allocation *allocation = first_overlap(address + GUARD_BYTES, address + GUARD_BYTES + 1);
    if (!allocation || allocation_block(allocation) != pointer)
        allocation = first_overlap(address, address + 1);
    bool kept = allocation &&
                (is_by_command ? allocation->is_on_heap && LOAD(allocation->is_being_freed) &&
                                     allocation_block(allocation) == pointer
                               : !allocation->is_live) &&
                !allocation->is_kept && (!free_later || bytes_of(allocation) <= MOST_KEPT_BYTES / 2);
    if (kept) {
        allocation->is_kept = true;
        allocation->free_kept = free_later;
        allocations.kept_bytes += free_later ? bytes_of(allocation) : 0;
        forget_oldest();
    }
    lock_drop(&address_space.lock);
    return kept;
}

bool allocation_keep(void *pointer, void (*free_later)(void *))
{
    return keep(pointer, free_later, false);
}

bool allocation_keep_for_command(void *pointer, void (*free_later)(void *))
{
    return keep(pointer, free_later, true);
}

void allocation_is_from_heap(struct object *object)
{
    struct allocation *allocation = object->as_memory.allocation;
    allocation->is_on_heap = !allocation->is_padded && !other_tools.hide_frees && !tools_track_the_heap() &&
                             object->bytes <= MOST_KEPT_BYTES / 2;
}
