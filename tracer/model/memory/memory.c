#include "tracer/model/memory/memory.h"

#include "tracer/log/finding.h"
#include "tracer/model/memory/allocation.h"
#include "tracer/model/memory/padding.h"

struct storage *memory_storage_in(struct object *object, struct domain *domain)
{
    struct storage *storage = LOAD(object->as_memory.storage);
    if (likely(storage) || !(object->context || domain))
        return storage;
    struct storage *made = storage_new(object->context ? object->context->as_context.domain : domain);
    made->tracks_written = object->as_memory.starts_unwritten && kind_is_enabled(KIND_UNINITIALIZED_READ);
    if (object_is_allocation(object)) {
        made->extent =
            (struct range){.begin = object->as_memory.offset, .end = object->as_memory.offset + object->bytes};
        made->allocation = object->as_memory.allocation;
        made->is_on_host = made->allocation->kind != ALLOCATION_DEVICE;
    }
    if (__atomic_compare_exchange_n(&object->as_memory.storage, &storage, made, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return made;
    storage_drop(made);
    return storage;
}

void memory_set_layout(struct object *object, const struct image_layout *layout)
{
    if (!object)
        return;
    object->as_memory.layout = arena_alloc(sizeof *layout);
    *object->as_memory.layout = *layout;
}

void memory_view(struct object *object, struct object *base, uint64_t offset)
{
    struct storage *storage = object && base ? memory_storage(base) : NULL;
    if (!storage)
        return;
    object->as_memory.storage = storage_hold(storage);
    object->as_memory.offset = base->as_memory.offset + offset;
    object->as_memory.padding = base->as_memory.padding;
}

void memory_wrap(struct thread *thread, struct object *object, const void *host, uint64_t bytes)
{
    if (!object || !object->context)
        return;
    struct object *block = allocation_find(thread, host, false);
    object->as_memory.wraps_shared_block =
        block && !block->dead && block->as_memory.allocation->kind >= ALLOCATION_SHARED;
    if (block && !block->dead && block->context == object->context) {
        memory_view(object, block, allocation_offset(block, host));
        return;
    }
    if (block && !block->dead)
        storage_share(memory_storage(block));
    object->as_memory.offset = (uintptr_t)host;
    storage_wrap(memory_storage(object), (struct run){(uintptr_t)host, capped_sum((uintptr_t)host, bytes)});
}

void memory_died(struct object *object)
{
    struct padding *padding = object->as_memory.padding;
    if (unlikely(padding))
        padding->object_died(padding, object);
    if (object->as_memory.storage && object->parent == object->context)
        storage_abandon(object->as_memory.storage);
    if (padding || (object->as_memory.storage && LOAD(object->as_memory.storage->holders) > 1))
        STORE(object->is_named_elsewhere, true);
    storage_drop(object->as_memory.storage);
    arena_free(object->as_memory.layout, sizeof *object->as_memory.layout);
    object->as_memory.storage = NULL;
    object->as_memory.layout = NULL;
    object->as_memory.padding = NULL;
}
