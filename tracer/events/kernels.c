#include "tracer/checks/describe.h"
#include "tracer/events/events.h"
#include "tracer/model/memory/memory.h"
#include "tracer/model/objects/kernel.h"

static const void *context_handle(const struct object *object)
{
    return object->context ? object->context->handle : NULL;
}

/* A number may equal a dead handle, so only the kernel's declaration can tell. */
static RARELY_CALLED void check_dead_value(struct call *call, struct object *kernel, uint32_t index,
                                           struct object *dead)
{
    struct signature *signature = kernel->as_kernel->signature;
    if (signature_resolve(signature, context_handle(kernel)) && signature->parameters[index].use != PARAMETER_VALUE)
        check_unreferenced_use(call, dead, argument_name(signature, index).text, NOWHERE);
}

/* Within a platform this waits for the launch, which has the queue. Another platform's driver may crash at once. */
static void check_platform(struct call *call, struct object *object)
{
    const struct object *own = object->context, *other = call->anchor ? call->anchor->context : NULL;
    if (unlikely(own != other) && own && other && platforms_differ(own, other))
        report_cross_context(call, object, "the argument", NOWHERE);
}

bool argument_is_readable(const void *bytes, size_t size)
{
    return array_is_readable(bytes, 1, size);
}

struct object *argument_look_up(struct call *call, struct object *kernel, uint32_t index, const void *handle,
                                const struct object_type *const *types)
{
    struct object *dead = NULL;
    for (; *types; types++) {
        struct object *object = object_find(call->thread, *types, handle);
        if (object && !LOAD(object->dead)) {
            check_platform(call, object);
            return object;
        }
        dead = dead ? dead : object;
    }
    if (dead)
        check_dead_value(call, kernel, index, dead);
    return NULL;
}

struct new_argument on_argument_pointer(struct call *call, const void *pointer, enum pointer_rule rule,
                                        const char *parameter)
{
    struct new_argument value = {.value = (uintptr_t)pointer};
    struct object *block = allocation_find(call->thread, pointer, rule == POINTER_ALLOCATED);
    if (!block) {
        value.is_host_pointer = pointer != NULL;
    } else if (LOAD(block->references) || check_unreferenced_use(call, block, parameter, NOWHERE)) {
        check_platform(call, block);
        value.object = block;
        value.offset = allocation_offset(block, pointer);
        value.is_memory = true;
    }
    return value;
}

void argument_lock(struct call *call, struct object *kernel, struct argument *argument, uint64_t value)
{
    lock_take(&kernel->as_kernel->lock);
    if (process.options.deep)
        check_kernel_is_protected(call, kernel, false);
    note_argument_replaced(kernel->as_kernel, argument, call->thread, value);
}

void on_argument_rejected(struct call *call, struct object *object)
{
    on_use_object(call, object, "the argument", NOWHERE);
}

void on_indirect_pointers(struct call *call, struct object *object, const void *const *pointers, size_t count)
{
    struct kernel *kernel = object ? object->as_kernel : NULL;
    if (!kernel)
        return;
    lock_take(&kernel->lock);
    kernel->indirect_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct object *block = allocation_find(call->thread, pointers[i], false);
        if (!block)
            continue;
        kernel->indirect =
            arena_grow(kernel->indirect, sizeof *kernel->indirect, kernel->indirect_count, &kernel->indirect_capacity);
        kernel->indirect[kernel->indirect_count++] = object_ref(block);
    }
    lock_drop(&kernel->lock);
}

/* Its name is spelt out only when something may be wrong. */
static struct object *use_stored(struct call *call, const struct kernel *kernel, uint32_t index, int refusal)
{
    const struct argument *argument = &kernel->arguments[index];
    struct object *object = object_recall(argument->object);
    if (likely(object_is_plainly_usable(call, object)))
        return object;
    struct name name = argument_name(kernel->signature, index);
    if (!object)
        report_forgotten_use(call, name.text, argument->set.place, refusal);
    return on_use_object(call, object, name.text, argument->set.place);
}

static void access_argument(struct call *call, struct object *memory, const struct kernel *kernel, uint32_t index)
{
    struct storage *storage = memory_storage(memory);
    if (!storage || storage->domain != call->command->domain)
        return;
    if (unlikely(LOAD(storage->wrapped_freed.bits)))
        check_wrapped_memory_exists(call, memory, argument_name(kernel->signature, index).text);
    uint64_t offset = kernel->arguments[index].offset;
    touch_set_run(command_add_touch(call->command, storage), memory, offset, memory->bytes - offset,
                  memory->as_memory.kernel_mode, NULL, index);
}

static void launch_with(struct call *call, struct object *object, uint32_t index, bool is_foreign, int refusal)
{
    struct kernel *kernel = object->as_kernel;
    const struct argument *argument = &kernel->arguments[index];
    if (unlikely(argument->lost.place.bits))
        check_own_argument(call, object, index);
    if (call->command)
        call->command->touches_any_memory |= argument->is_host_pointer;
    /* That a kernel of another context has arguments of that context is no second fault. */
    struct object *stored = argument->object.object && !is_foreign ? use_stored(call, kernel, index, refusal) : NULL;
    if (stored && argument->is_memory && call->command)
        access_argument(call, stored, kernel, index);
}

void on_launch(struct call *call, struct object *object, int refusal)
{
    struct kernel *kernel = object ? object->as_kernel : NULL;
    if (call->command)
        call->command->kernel = object_ref(object);
    if (!kernel) {
        if (call->command)
            call->command->touches_any_memory = true;
        return;
    }
    if (unlikely(kind_is_enabled(KIND_UNINITIALIZED_READ)))
        signature_resolve(kernel->signature, context_handle(object));
    if (call->command)
        call->command->origin.signature = signature_hold(kernel->signature);
    bool is_foreign = call->anchor && call->anchor->context != object->context;
    lock_take(&kernel->lock);
    for (uint32_t index = 0; index < kernel->signature->count; index++)
        launch_with(call, object, index, is_foreign, refusal);
    for (uint32_t i = 0; i < kernel->indirect_count; i++) {
        struct object *block = object_if_alive(kernel->indirect[i]);
        if (block)
            on_access(call, block, region_linear(0, block->bytes), ACCESS_KEEPS, "an indirect pointer");
    }
    if (unlikely(process.options.deep))
        check_kernel_is_protected(call, object, true);
    kernel->launches++;
    lock_drop(&kernel->lock);
}
