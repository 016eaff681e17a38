#include "tracer/model/memory/allocation.h"

#include "tracer/model/memory/padding.h"
#include "tracer/model/memory/storage.h"
#include "tracer/model/memory/watch.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/system.h"

enum { REMEMBERED_FREED = 1024, MOST_KEPT_BYTES = 8 << 20 };

static FORK_RESET struct {
    struct lock lock;
    struct interval_set set; /* of the live and the remembered, which never overlap */
    struct list freed, unused;
    unsigned freed_count;
    uint64_t kept_bytes;
} allocations;

static uint64_t bytes_of(const struct allocation *allocation)
{
    return allocation->interval.end - allocation->interval.begin;
}

static struct allocation *first_overlap(uintptr_t begin, uintptr_t end)
{
    return LIST_ITEM(interval_next(&allocations.set, begin, end, NULL), struct allocation, interval);
}

const void *allocation_block(const struct allocation *allocation)
{
    return (const void *)(allocation->interval.begin - (allocation->is_padded ? GUARD_BYTES : 0));
}

/* Drops the lock for a moment if there is a block to give back. */
static void forget_freed(struct allocation *allocation)
{
    void (*free_kept)(void *) = allocation->free_kept;
    void *block = (void *)allocation_block(allocation);
    watch_remove(&allocations.set, &allocation->interval);
    list_remove(&allocations.freed, &allocation->link);
    list_append(&allocations.unused, &allocation->link);
    allocations.freed_count--;
    if (!free_kept)
        return;
    allocations.kept_bytes -= bytes_of(allocation);
    lock_drop(&allocations.lock);
    free_kept(block);
    lock_take(&allocations.lock);
}

static void mark_freed(struct allocation *allocation)
{
    STORE(allocation->is_live, false);
    list_append(&allocations.freed, &allocation->link);
    allocations.freed_count++;
}

static void forget_oldest(void)
{
    while (allocations.freed_count > REMEMBERED_FREED || allocations.kept_bytes > MOST_KEPT_BYTES)
        forget_freed(CONTAINER_OF(allocations.freed.first, struct allocation, link));
}

void allocation_attach(struct object *object, enum allocation_kind kind)
{
    uintptr_t begin = (uintptr_t)object->handle, end = capped_sum(begin, larger(object->bytes, 1));
    lock_take(&allocations.lock);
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
    *allocation = (struct allocation){.interval = {begin, end}, .object = object_ref(object), .kind = kind};
    STORE(allocation->is_live, true);
    watch_insert(&allocations.set, &allocation->interval);
    lock_drop(&allocations.lock);
    object->as_memory.allocation = allocation;
    object->as_memory.kernel_mode = ACCESS_MAY_WRITE;
    object->as_memory.starts_unwritten = kind <= ALLOCATION_MAPPED;
}

void allocations_forget_freed(const void *pointer, uint64_t bytes)
{
    uintptr_t begin = (uintptr_t)pointer, end = capped_sum(begin, bytes);
    lock_take(&allocations.lock);
    for (struct allocation *old; begin < end && (old = first_overlap(begin, end));) {
        begin = old->interval.end;
        if (!old->is_live)
            forget_freed(old);
    }
    lock_drop(&allocations.lock);
}

void allocation_died(struct object *object)
{
    struct allocation *allocation = object->as_memory.allocation;
    storage_drop(object->as_memory.storage);
    object->as_memory.storage = NULL;
    lock_take(&allocations.lock);
    if (allocation->is_live && object_recall(allocation->object) == object)
        mark_freed(allocation);
    forget_oldest();
    lock_drop(&allocations.lock);
}

/* A driver may give the memory back to the heap with its context, or when a command frees it. */
static bool surely_still_allocated(const struct allocation *allocation, const struct object *object)
{
    return !LOAD(allocation->is_doomed) && (!object->context || LOAD(object->context->references));
}

ALWAYS_INLINE struct object *trusted_object(const struct allocation *allocation, bool is_live, const void *pointer,
                                            bool must_be_allocated)
{
    struct object *object = object_recall(allocation->object);
    if (!object || must_be_allocated)
        return object;
    if (is_live)
        return surely_still_allocated(allocation, object) ? object : NULL;
    return allocation->is_kept || !system_can_read(pointer, 1) ? object : NULL;
}

static __attribute__((noinline)) struct object *look_up(struct allocation **cached, const void *pointer,
                                                        bool must_be_allocated)
{
    uintptr_t address = (uintptr_t)pointer;
    if (!watch_may_overlap(address, address + 1))
        return NULL;
    struct allocation found;
    lock_take(&allocations.lock);
    struct allocation *allocation = first_overlap(address, address + 1);
    if (allocation)
        found = *(*cached = allocation);
    lock_drop(&allocations.lock);
    return allocation ? trusted_object(&found, found.is_live, pointer, must_be_allocated) : NULL;
}

struct object *allocation_find(struct thread *thread, const void *pointer, bool must_be_allocated)
{
    uintptr_t address = (uintptr_t)pointer;
    struct allocation **cached = &thread->cached_allocations[hash_word(address) % THREAD_CACHED_ALLOCATIONS];
    if (*cached && LOAD((*cached)->is_live) && address - (*cached)->interval.begin < bytes_of(*cached))
        return trusted_object(*cached, true, pointer, must_be_allocated);
    return look_up(cached, pointer, must_be_allocated);
}

bool allocation_keep(void *pointer, void (*free_later)(void *))
{
    if (free_later && tools_watch_the_heap())
        return false;
    lock_take(&allocations.lock);
    uintptr_t address = (uintptr_t)pointer;
    struct allocation *allocation = first_overlap(address + GUARD_BYTES, address + GUARD_BYTES + 1);
    if (!allocation || allocation_block(allocation) != pointer)
        allocation = first_overlap(address, address + 1);
    bool kept = allocation && !allocation->is_live && !allocation->is_kept &&
                (!free_later || bytes_of(allocation) <= MOST_KEPT_BYTES / 2);
    if (kept) {
        allocation->is_kept = true;
        allocation->free_kept = free_later;
        allocations.kept_bytes += free_later ? bytes_of(allocation) : 0;
        forget_oldest();
    }
    lock_drop(&allocations.lock);
    return kept;
}
