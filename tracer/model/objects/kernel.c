#include "tracer/model/objects/kernel.h"

#include "tracer/log/finding.h"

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
    object->as_kernel->doubts = (kind_is_enabled(KIND_BAD_LAUNCH) ? DOUBT_ARGUMENTS | DOUBT_LOCAL_MEMORY : 0) |
                                (kind_is_enabled(KIND_API_ERROR) || process.options.deep ? DOUBT_SHAPE : 0);
}

void kernel_attach_copy(struct object *object, const struct object *original)
{
    struct kernel *from = original ? original->as_kernel : NULL;
    if (!object || !from)
        return;
    kernel_attach(object, from->signature);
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
    arena_free(kernel, bytes_for(signature));
    signature_drop(signature);
}
