/* The events of setting a kernel's arguments: see events.h. Drivers do that in a few nanoseconds, so the usual case is
 * inline. */
#ifndef TRACER_EVENTS_ARGUMENTS_H
#define TRACER_EVENTS_ARGUMENTS_H
#include "tracer/model/memory/allocation.h"
#include "tracer/model/objects/kernel.h"

/* A kernel's argument, between the two halves of setting it. */
struct new_argument {
    struct object *object;
    const void *bytes; /* if set, `value` is their size */
    uint64_t value, offset;
    uint8_t word_size; /* see struct argument */
    bool is_memory, is_host_pointer, is_local;
};

static inline struct kernel *kernel_with(const struct object *object, uint32_t index)
{
    struct kernel *kernel = object ? object->as_kernel : NULL;
    return kernel && index < kernel->signature->count ? kernel : NULL;
}

static inline bool is_declared_a_value(const struct kernel *kernel, uint32_t index)
{
    return LOAD(kernel->signature->known) && kernel->signature->parameters[index].use == PARAMETER_VALUE;
}

bool argument_is_readable(const void *bytes, size_t size);

/* Whether `bytes` are a word that may be read before the driver has seen it. A driver refuses a wrong size unread. */
ALWAYS_INLINE bool argument_is_word(const struct object *object, uint32_t index, const void *bytes, size_t size)
{
    const struct kernel *kernel = kernel_with(object, index);
    return bytes && size == sizeof(void *) &&
           (likely(kernel && kernel->arguments[index].word_size == size) || argument_is_readable(bytes, size));
}

/* The live object, of one of `types`, that a word may be a handle of. */
struct object *argument_look_up(struct call *call, struct object *kernel, uint32_t index, const void *handle,
                                const struct object_type *const *types);

/* The bytes may be a handle of one of `types`, which end in NULL and of which the first is memory. */
ALWAYS_INLINE struct new_argument on_argument_bytes(struct call *call, struct object *kernel, uint32_t index,
                                                    const void *bytes, size_t size,
                                                    const struct object_type *const *types)
{
    enum { LARGEST_HASHED_BYTES = 4096 };
    const void *handle;
    if (!kernel_with(kernel, index) || !argument_is_word(kernel, index, bytes, size))
        return (struct new_argument){.bytes = size <= LARGEST_HASHED_BYTES ? bytes : NULL,
                                     .value = size,
                                     .word_size = bytes && size < sizeof handle ? size : 0,
                                     .is_local = !bytes && size != sizeof handle};
    __builtin_memcpy(&handle, bytes, sizeof handle);
    if (is_declared_a_value(kernel->as_kernel, index))
        return (struct new_argument){.value = (uintptr_t)handle, .word_size = sizeof handle};
    struct object *object = object_find_cached(call->thread, types[0], handle);
    if (unlikely(!object || object->context != kernel->context))
        object = argument_look_up(call, kernel, index, handle, types);
    return (struct new_argument){object, .value = (uintptr_t)handle, .word_size = sizeof handle,
                                 .is_memory = object && object->type == types[0]};
}

struct new_argument on_argument_pointer(struct call *call, struct object *kernel, uint32_t index, const void *pointer,
                                        enum pointer_rule rule, const char *parameter);

/* Takes the kernel's lock, and checks how threads share it. */
void argument_lock(struct call *call, struct object *kernel, struct argument *argument, uint64_t value);

/* A thread that sets its own argument again needs no lock: with any other at work, the driver's copy tears too. */
ALWAYS_INLINE bool argument_is_own(const struct argument *argument, const struct thread *thread)
{
    return likely(argument->set.thread == thread->number) && likely(!argument->lost.place.bits);
}

/* Bindings set every argument for each launch. One that stays as it was is not worth another whole stack. */
ALWAYS_INLINE bool argument_keeps_place(const struct argument *argument, const struct thread *thread, uint64_t value,
                                        const struct object *object)
{
    return place_stack(argument->set.place) && !process.options.deep && argument_is_own(argument, thread) &&
           argument->set.value == value && object_recall(argument->object) == object;
}

ALWAYS_INLINE void argument_store(struct argument *argument, const struct kernel *kernel, const struct thread *thread,
                                  struct place place, const struct new_argument *value)
{
    argument->set.place = place;
    argument->set.value = value->value;
    argument->set.launches = kernel->launches;
    argument->set.thread = thread->number;
    argument->set.unlocks = locks_of(thread)->unlocks;
    argument->object = object_lasting_ref(value->object);
    argument->offset = value->offset;
    argument->is_memory = value->is_memory;
    argument->is_host_pointer = value->is_host_pointer;
}

/* Local memory is given as a size with no bytes. */
ALWAYS_INLINE unsigned argument_raises_doubts(const struct argument *argument, const struct new_argument *value)
{
    if (value->object)
        return value->is_memory && object_is_image(value->object) ? DOUBT_ARGUMENTS : 0;
    if (value->is_host_pointer)
        return DOUBT_ARGUMENTS;
    return !value->bytes && !value->word_size && value->value > argument->set.value ? DOUBT_LOCAL_MEMORY : 0;
}

/* A value that is shorter than a word counts as one. */
ALWAYS_INLINE struct low_words low_words_of(const void *bytes, size_t size)
{
    struct low_words low = {0};
    for (size_t at = 0; at < smaller(size, FOLLOWED_ARGUMENT_WORDS * ARGUMENT_WORD_BYTES); at += ARGUMENT_WORD_BYTES) {
        int32_t word = 0;
        size_t lacking = sizeof word - smaller(size - at, sizeof word);
        if (likely(!lacking))
            __builtin_memcpy(&word, (const char *)bytes + at, sizeof word);
        else
            __builtin_memcpy((char *)&word + lacking, (const char *)bytes + at, size - at);
        word >>= 8 * lacking;
        word = word > LARGEST_SIZE ? 0 : word;
        low.not_positive |= (uint64_t)(word <= 0) << at / ARGUMENT_WORD_BYTES;
        low.not_large |= (uint64_t)(word < LEAST_LARGE_NUMBER) << at / ARGUMENT_WORD_BYTES;
    }
    return low;
}

ALWAYS_INLINE struct low_words argument_low_words(const struct new_argument *value)
{
    if (value->bytes)
        return low_words_of(value->bytes, value->value);
    return value->word_size ? low_words_of(&value->value, sizeof value->value)
                            : (struct low_words){UINT64_MAX, UINT64_MAX};
}

ALWAYS_INLINE bool are_newly_low(const struct kernel *kernel, uint32_t index, struct low_words words)
{
    const struct low_words *known = &kernel->signature->parameters[index].low_words;
    return words.not_large &&
           unlikely((words.not_large & ~LOAD(known->not_large)) | (words.not_positive & ~LOAD(known->not_positive)));
}

ALWAYS_INLINE void on_argument_set(struct call *call, struct object *object, uint32_t index, struct new_argument *value)
{
    struct kernel *kernel = kernel_with(object, index);
    if (!kernel)
        return;
    struct low_words low_words = argument_low_words(value);
    if (are_newly_low(kernel, index, low_words))
        signature_add_low_words(kernel->signature, index, low_words);
    if (value->bytes) /* only now has the driver vouched for their size */
        value->value = hash_bytes(0, value->bytes, value->value);
    struct argument *argument = &kernel->arguments[index];
    unsigned doubts = argument_raises_doubts(argument, value);
    if (unlikely(doubts))
        STORE(kernel->doubts, LOAD(kernel->doubts) | doubts);
    struct place place = argument_keeps_place(argument, call->thread, value->value, value->object)
                             ? argument->set.place
                             : call_brief_place(call);
    bool locks = !argument_is_own(argument, call->thread) || process.options.deep;
    if (unlikely(locks))
        argument_lock(call, object, argument, value->value);
    argument_store(argument, kernel, call->thread, place, value);
    argument->word_size = value->word_size;
    argument->is_local = value->is_local;
    if (unlikely(locks))
        lock_drop(&kernel->lock);
}

void argument_take_members(struct call *call, struct object *kernel, uint32_t index, const void *bytes, size_t size);

/* After on_argument_set, as the bytes may be a structure that holds pointers. */
ALWAYS_INLINE void on_argument_members(struct call *call, struct object *object, uint32_t index, const void *bytes,
                                       size_t size)
{
    const struct kernel *kernel = kernel_with(object, index);
    if (kernel && unlikely(kernel->signature->total != kernel->signature->count))
        argument_take_members(call, object, index, bytes, size);
}

/* A short cut, for a thread's own argument and either a number that can be no handle, or memory that it has used lately. */
struct routine_argument {
    struct kernel *kernel;
    struct argument *argument;
    struct object *memory;
    uint64_t value;
    struct place place;
};

ALWAYS_INLINE bool argument_is_simple(struct routine_argument *routine, struct thread *thread, struct object *kernel,
                                      uint32_t index, const void *bytes, size_t size,
                                      const struct object_type *const *types)
{
    const void *word;
    routine->kernel = kernel_with(kernel, index);
    if (unlikely(!routine->kernel || !bytes))
        return false;
    routine->argument = &routine->kernel->arguments[index];
    routine->memory = NULL;
    if (!argument_is_own(routine->argument, thread) || unlikely(size != routine->argument->word_size))
        return false;
    if (unlikely(size != sizeof word)) {
        int32_t number;
        if (size != sizeof number)
            return false;
        __builtin_memcpy(&number, bytes, sizeof number);
        routine->value = hash_bytes(0, &number, sizeof number);
        return !are_newly_low(routine->kernel, index, low_words_of(&number, sizeof number));
    }
    __builtin_memcpy(&word, bytes, sizeof word);
    routine->value = (uintptr_t)word;
    routine->memory = object_find_cached(thread, types[0], word);
    if (likely(routine->memory))
        return likely(routine->memory->context == kernel->context) &&
               likely(!is_declared_a_value(routine->kernel, index));
    while (*types && !may_be_handle(*types, word))
        types++;
    return !*types && !are_newly_low(routine->kernel, index, low_words_of(&word, sizeof word));
}

ALWAYS_INLINE bool argument_is_routine(struct routine_argument *routine, struct thread *thread, struct object *kernel,
                                       uint32_t index, const void *bytes, size_t size,
                                       const struct object_type *const *types, const void *caller)
{
    if (!argument_is_simple(routine, thread, kernel, index, bytes, size, types))
        return false;
    routine->place = place_of_address(caller);
    if (likely(!process.takes_whole_stacks))
        return true;
    routine->place = routine->argument->set.place;
    return argument_keeps_place(routine->argument, thread, routine->value, routine->memory);
}

ALWAYS_INLINE void on_routine_argument_set(const struct routine_argument *routine, const struct thread *thread)
{
    argument_store(
        routine->argument, routine->kernel, thread, routine->place,
        &(struct new_argument){routine->memory, .value = routine->value, .is_memory = routine->memory != NULL});
}

/* `shapes` is of enum odd_shape. `kernel` may be NULL. */
ALWAYS_INLINE void on_launch_shape(const struct object *kernel, unsigned shapes)
{
    if (unlikely(shapes) && kernel && kernel->as_kernel)
        signature_add_shapes(kernel->as_kernel->signature, shapes);
}

/* The driver has refused this object, or NULL, as an argument. */
void on_argument_rejected(struct call *call, struct object *object);
void on_indirect_pointers(struct call *call, struct object *kernel, const void *const *pointers, size_t count);

#endif
