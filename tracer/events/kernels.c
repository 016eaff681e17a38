#include "tracer/checks/describe.h"
#include "tracer/events/events.h"
#include "tracer/model/memory/memory.h"
#include "tracer/model/objects/kernel.h"

static const void *context_handle(const struct object *object)
{
    return object->context ? object->context->handle : NULL;
}

/* A number may equal a handle, so only the kernel's declaration can tell. */
static RARELY_CALLED bool is_declared_an_object(struct object *kernel, uint32_t index)
{
    struct signature *signature = kernel->as_kernel->signature;
    return signature_resolve(signature, context_handle(kernel)) && signature->parameters[index].use != PARAMETER_VALUE;
}

/* Within a platform the check waits for the launch, which has the queue. Another platform's driver may crash at once. */
static bool is_of_other_platform(const struct call *call, const struct object *object)
{
    const struct object *own = object->context, *other = call->anchor ? call->anchor->context : NULL;
    return unlikely(own != other) && own && other && platforms_differ(own, other);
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
            if (is_of_other_platform(call, object) && is_declared_an_object(kernel, index))
                report_cross_context(call, object, "the argument", NOWHERE);
            return object;
        }
        dead = dead ? dead : object;
    }
    if (dead && is_declared_an_object(kernel, index))
        check_unreferenced_use(call, dead, argument_name(kernel->as_kernel->signature, index).text, NOWHERE);
    return NULL;
}

struct new_argument on_argument_pointer(struct call *call, struct object *kernel, uint32_t index, const void *pointer,
                                        enum pointer_rule rule, const char *parameter)
{
    struct new_argument value = {.value = (uintptr_t)pointer};
    struct object *block = allocation_find(call->thread, pointer, rule == POINTER_ALLOCATED);
    if (!block) {
        value.is_host_pointer = pointer != NULL;
    } else if (LOAD(block->references) ||
               (!argument_may_be_an_end(kernel_with(kernel, index) ? kernel->as_kernel->signature : NULL, index, block,
                                        allocation_offset(block, pointer)) &&
                check_unreferenced_use(call, block, parameter, NOWHERE))) {
        if (is_of_other_platform(call, block))
            report_cross_context(call, block, "the argument", NOWHERE);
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
    note_argument_replaced(call, kernel, argument, value);
}

void argument_take_members(struct call *call, struct object *object, uint32_t index, const void *bytes, size_t size)
{
    struct kernel *kernel = object->as_kernel;
    for (uint32_t i = kernel->signature->count; i < kernel->signature->total; i++) {
        const struct parameter *member = &kernel->signature->parameters[i];
        const void *pointer = NULL;
        if (member->argument != index)
            continue;
        if (bytes && member->offset + sizeof pointer <= size &&
            argument_is_readable((const char *)bytes + member->offset, sizeof pointer))
            __builtin_memcpy(&pointer, (const char *)bytes + member->offset, sizeof pointer);
        struct object *block = pointer ? allocation_find(call->thread, pointer, false) : NULL;
        struct new_argument value = {.value = (uintptr_t)pointer};
        if (block && LOAD(block->references) && block->context == object->context)
            value = (struct new_argument){block, .value = value.value, .offset = allocation_offset(block, pointer),
                                          .is_memory = true};
        argument_store(&kernel->arguments[i], kernel, call->thread, kernel->arguments[index].set.place, &value);
        kernel->arguments[index].word_size = 0; /* so that it never takes the short cut */
    }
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
    kernel->indirect.count = 0;
    kernel->indirect_set = call_place(call);
    for (size_t i = 0; i < count; i++) {
        struct object *block = allocation_find(call->thread, pointers[i], false);
        if (block)
            *ARRAY_NEXT(kernel->indirect) = object_ref(block);
    }
    lock_drop(&kernel->lock);
}

/* For an argument that is wrong if it is one. Where nothing tells, that is a warning. */
static RARELY_CALLED bool is_surely_an_object(struct call *call, struct signature *signature, uint32_t index,
                                              const struct argument *argument)
{
    if (!argument->word_size)
        return true;
    if (signature_resolve(signature, call->anchor ? context_handle(call->anchor) : NULL))
        return signature->parameters[index].use != PARAMETER_VALUE;
    struct object *object = object_recall(argument->object);
    if (!object || LOAD(object->dead))
        report_doubtful_use(call, object, argument_name(signature, index).text, argument->set.place);
    else
        note_unchecked(call_place(call), NOWHERE,
                       "%s equals %s, which it may not use. Nothing tells whether the argument is a number",
                       argument_name(signature, index).text, object_name(object).text);
    return false;
}

/* Its name is spelt out only when something may be wrong. */
static RARELY_CALLED struct object *use_stored(struct call *call, struct signature *signature, uint32_t index,
                                               const struct argument *argument, int refusal)
{
    struct object *object = object_recall(argument->object);
    struct storage *storage = object && argument->is_memory ? LOAD(object->as_memory.storage) : NULL;
    bool lacks_memory = storage && LOAD(storage->wrapped_freed.bits);
    bool is_wrong = !object || LOAD(object->dead) || lacks_memory ||
                    (call->anchor && object->context && call->anchor->context != object->context);
    struct name name = argument_name(signature, index);
    if (is_wrong && index >= signature->count) /* a structure may hold a pointer that it no longer needs */
        return NULL;
    if (is_wrong && !is_surely_an_object(call, signature, index, argument))
        return NULL;
    if (!object)
        report_forgotten_use(call, name.text, argument->set.place, refusal);
    object = on_use_object(call, object, name.text, argument->set.place);
    if (object && lacks_memory)
        check_wrapped_memory_exists(call, object, storage, name.text);
    return object;
}

ALWAYS_INLINE void launch_with(struct call *call, struct signature *signature, uint32_t index,
                               const struct argument *argument, int refusal)
{
    struct object *object = object_recall(argument->object);
    bool is_plain = object_is_plainly_usable(call, object);
    struct storage *storage = is_plain && argument->is_memory ? memory_storage(object) : NULL;
    if (unlikely(!is_plain || (storage && LOAD(storage->wrapped_freed.bits)))) {
        object = use_stored(call, signature, index, argument, refusal);
        storage = object && argument->is_memory ? memory_storage(object) : NULL;
    }
    if (storage && likely(call->command && storage->domain == call->command->domain))
        touch_set_argument(command_add_touch(call->command, storage), object, argument->offset, index);
}

/* Its length is not known, so only the block that holds its first byte is needed. */
static RARELY_CALLED void launch_with_plain(struct command *command, const struct signature *signature, uint32_t index,
                                            const struct argument *argument)
{
    command->touches_any_memory = true;
    bool may_be_number = argument->word_size && !signature_is_known(signature);
    if (argument->set.value && argument->set.value != UINT64_MAX && !may_be_number)
        *command_add_touch(command, command->domain->host) =
            (struct touch){region_linear(argument->set.value, 1), .argument = index, .mode = ACCESS_KEEPS,
                           .extent = CERTAINTY_DECLARED};
}

static void launch(struct call *call, struct signature *signature, const struct argument *arguments, int refusal)
{
    count_launch(call->thread);
    if (unlikely(kind_is_enabled(KIND_UNINITIALIZED_READ)) && call->anchor)
        signature_resolve(signature, context_handle(call->anchor));
    if (call->command)
        call->command->origin.signature = signature_hold(signature);
    for (uint32_t index = 0; arguments && index < signature->total; index++) {
        if (arguments[index].object.object)
            launch_with(call, signature, index, &arguments[index], refusal);
        else if (unlikely(arguments[index].is_host_pointer) && call->command)
            launch_with_plain(call->command, signature, index, &arguments[index]);
    }
}

static __attribute__((noinline)) void use_indirect_pointers(struct call *call, struct object *kernel)
{
    ARRAY_EACH (indirect, kernel->as_kernel->indirect) {
        struct object *block = object_if_alive(*indirect);
        if (block)
            on_access(call, block, region_linear(0, block->bytes), ACCESS_KEEPS, "an indirect pointer");
        else
            check_freed_indirect(call, kernel, *indirect);
    }
}

void on_launch(struct call *call, struct object *object, int refusal)
{
    struct kernel *kernel = object ? object->as_kernel : NULL;
    if (call->command)
        call->command->kernel = object_ref(object);
    if (unlikely(!kernel || LOAD(kernel->reaches_plain_memory)) && call->command)
        call->command->touches_any_memory = true;
    if (!kernel)
        return;
    lock_take(&kernel->lock);
    for (uint32_t index = 0; index < kernel->signature->count; index++)
        if (unlikely(kernel->arguments[index].lost.place.bits))
            check_own_argument(call, object, index);
    /* That a kernel of another context has arguments of that context is no second fault. */
    bool is_foreign = unlikely(call->anchor && call->anchor->context != object->context);
    launch(call, kernel->signature, is_foreign ? NULL : kernel->arguments, refusal);
    if (unlikely(kernel->indirect.count))
        use_indirect_pointers(call, object);
    if (unlikely(kernel->is_shared))
        note_shared_launch(call, object);
    kernel->launches++;
    lock_drop(&kernel->lock);
}
