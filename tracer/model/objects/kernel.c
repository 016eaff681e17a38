#include "tracer/model/objects/kernel.h"

#include "tracer/log/finding.h"

#include <string.h>

static size_t bytes_for(const struct signature *signature)
{
    return sizeof(struct kernel) + signature->total * sizeof(struct argument);
}

void kernel_attach(struct object *object, struct signature *signature)
{
    if (!object || !signature)
        return;
    object->as_kernel = arena_alloc(bytes_for(signature));
    object->as_kernel->signature = signature_hold(signature);
    object->as_kernel->is_shared = process.options.deep;
    object->as_kernel->doubts = (kind_is_enabled(KIND_BAD_LAUNCH) ? DOUBT_ARGUMENTS | DOUBT_LOCAL_MEMORY : 0) |
                                (kind_is_enabled(KIND_API_ERROR) || process.options.deep ? DOUBT_SHAPE : 0);
}

void kernel_attach_copy(struct object *object, const struct object *original)
{
    struct kernel *from = original ? original->as_kernel : NULL;
    if (!object || !from)
        return;
    kernel_attach(object, from->signature);
    object->as_kernel->kept = kernel_copy_kept(original);
    lock_take(&from->lock);
    for (uint32_t i = 0; i < from->signature->total; i++) {
        struct argument *argument = &object->as_kernel->arguments[i];
        *argument = from->arguments[i];
        argument->set.thread = RECORD_NO_THREAD;
        argument->lost.place = NOWHERE;
    }
    ARRAY_EACH (indirect, from->indirect)
        *ARRAY_NEXT(object->as_kernel->indirect) = *indirect;
    object->as_kernel->indirect_set = from->indirect_set;
    object->as_kernel->reaches_plain_memory = from->reaches_plain_memory;
    lock_drop(&from->lock);
}

void kernel_died(struct object *object)
{
    struct kernel *kernel = object->as_kernel;
    if (!kernel)
        return;
    object->as_kernel = NULL;
    struct signature *signature = kernel->signature;
    ARRAY_FREE(kernel->indirect);
    kept_list_free(&kernel->kept);
    arena_free(kernel, bytes_for(signature));
    signature_drop(signature);
}

static struct kept copy_of(struct kept kept)
{
    kept.bytes = kept.bytes && kept.size ? memcpy(arena_alloc(kept.size), kept.bytes, kept.size) : NULL;
    return kept;
}

void kernel_keep(struct object *object, struct kept kept)
{
    struct kernel *kernel = object ? object->as_kernel : NULL;
    if (!kernel)
        return;
    lock_take(&kernel->lock);
    struct kept *old = NULL;
    ARRAY_EACH (item, kernel->kept)
        old = item->key == kept.key && item->is_setting == kept.is_setting ? item : old;
    if (old)
        arena_free((void *)old->bytes, old->size);
    *(old ? old : ARRAY_NEXT(kernel->kept)) = copy_of(kept);
    lock_drop(&kernel->lock);
}

kept_list kernel_copy_kept(const struct object *object)
{
    kept_list copy = {0};
    struct kernel *kernel = object ? object->as_kernel : NULL;
    if (!kernel)
        return copy;
    lock_take(&kernel->lock);
    ARRAY_EACH (kept, kernel->kept)
        *ARRAY_NEXT(copy) = copy_of(*kept);
    lock_drop(&kernel->lock);
    return copy;
}

void kept_list_free(kept_list *list)
{
    ARRAY_EACH (kept, *list)
        arena_free((void *)kept->bytes, kept->size);
    ARRAY_FREE(*list);
}
