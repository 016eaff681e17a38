/* What a launch touches. The driver tells where a kernel's arguments lie, but not which are pointers, so every word that
 * points into an allocation is taken for one. What the kernel does with it is found out only if that comes to matter. */
#include "interpose/cuda/backlog.h"
#include "interpose/cuda/code.h"
#include "interpose/cuda/pools.h"
#include "tracer/limits.h"

#include <string.h>

enum { EXTRA_END, EXTRA_BUFFER, EXTRA_BUFFER_BYTES };

THREAD_LOCAL struct library_call *current_library_call;

static void note_unknown_pool(struct object *memory)
{
    static FORK_RESET bool was_noted;
    struct access_map *accesses = &memory_storage(memory)->own_accesses;
    if (!LOAD(accesses->is_crowded))
        STORE(accesses->is_crowded, true);
    if (!LOAD(was_noted) && !__atomic_exchange_n(&was_noted, true, __ATOMIC_RELAXED))
        note_unchecked(NOWHERE, NOWHERE,
                       "kernels get pointers into the middle of an allocation, as from a pool that xpusan does not "
                       "know. Only the byte at such a pointer was checked for races");
}

/* `name` is that of a library's operand, or NULL for a word of the kernel's parameters. */
static void touch_from(struct call *call, struct object *memory, const void *pointer, enum access_mode mode,
                       const char *name, struct kernel_word word)
{
    uint64_t offset = allocation_offset(memory, pointer), bytes = offset ? 1 : memory->bytes;
    if (LOAD(memory->as_memory.allocation->has_blocks)) {
        uint64_t end = cuda_block_end(memory, pointer);
        if (!end)
            return;
        bytes = end - (uintptr_t)pointer;
    } else if (offset) {
        note_unknown_pool(memory);
    }
    struct touch *touch = command_add_touch(call->command, memory_storage(memory));
    touch_set_run(touch, memory, offset, bytes, mode, name, word.index);
    touch->extent = CERTAINTY_DECLARED;
    touch->is_beside_zero = word.is_beside_zero;
}

/* Only what the kernel does at the pointer itself counts: the end of one array may be the start of a freed one. */
static RARELY_CALLED void check_freed(struct call *call, struct signature *signature, struct kernel_word word,
                                      const void *pointer)
{
    struct touch touch = {.argument = word.index, .is_beside_zero = word.is_beside_zero};
    if (!kind_is_enabled(KIND_USE_AFTER_RELEASE) || !signature_resolve(signature, cuda_driver(call)->handle) ||
        touch_reach(signature, &touch) < REACH_LIKELY_FIRST)
        return;
    struct object *memory = cuda_locate(call, pointer).block;
    if (memory && LOAD(memory->references))
        memory = cuda_unmapped(memory, pointer, &(struct region){0});
    if (!memory)
        return;
    touch.object = object_ref(memory);
    if (touch_need(signature, &touch) == CERTAINTY_KNOWN)
        on_use_object(call, memory, argument_name(signature, word.index).text, NOWHERE);
    else if (!word.is_beside_zero)
        report_doubtful_use(call, memory, argument_name(signature, word.index).text, NOWHERE);
}

void cuda_touch_word(struct call *call, struct kernel_word word, const void *pointer)
{
    struct object *memory = allocation_find(call->thread, pointer, true);
    if (memory && LOAD(memory->references))
        touch_from(call, memory, pointer, ACCESS_MAY_WRITE, NULL, word);
}

void cuda_touch_operand(struct call *call, const struct operand *operand)
{
    struct object *memory = cuda_locate(call, operand->pointer).block;
    if (!cuda_check_mapped(call, memory, operand->pointer, &operand->region, operand->name))
        return;
    bool is_whole = memory && (memory->type != &cuda_reservations && memory->type != &cuda_registered_memory);
    if (memory && !region_is_empty(&operand->region) &&
        (is_whole || allocation_offset(memory, operand->pointer) + operand->region.end <= memory->bytes))
        on_pointer_access(call, operand->pointer, operand->region, operand->mode, POINTER_ALLOCATED, operand->name);
    else if (memory && on_use_object(call, memory, operand->name, NOWHERE))
        touch_from(call, memory, operand->pointer, operand->mode, operand->name, (struct kernel_word){0});
}

/* The arguments as the call has them: each by itself, or all in one buffer. */
struct arguments {
    void **each;
    const char *buffer;
    size_t buffer_bytes;
};

static struct arguments arguments_of(void **parameters, void **extra)
{
    struct arguments arguments = {.each = parameters};
    for (; !parameters && extra && (extra[0] == (void *)EXTRA_BUFFER || extra[0] == (void *)EXTRA_BUFFER_BYTES);
         extra += 2)
        if (extra[0] == (void *)EXTRA_BUFFER)
            arguments.buffer = extra[1];
        else if (extra[1])
            arguments.buffer_bytes = *(const size_t *)extra[1];
    return arguments;
}

static const char *bytes_of(const struct arguments *arguments, uint32_t index, uint32_t offset, uint32_t bytes)
{
    if (arguments->each)
        return arguments->each[index];
    return arguments->buffer && offset + bytes <= arguments->buffer_bytes ? arguments->buffer + offset : NULL;
}

static bool has_zero(struct cuda_kernel *kernel, const struct arguments *arguments)
{
    ARRAY_EACH (argument, kernel->arguments) {
        const char *bytes = bytes_of(arguments, argument->index, argument->offset, argument->bytes);
        if (bytes && ((argument->bytes == sizeof(uint32_t) && !memcmp(bytes, &(uint32_t){0}, sizeof(uint32_t))) ||
                      (argument->bytes == sizeof(uint64_t) && !memcmp(bytes, &(uint64_t){0}, sizeof(uint64_t)))))
            return true;
    }
    return false;
}

struct scan {
    struct call *call;
    struct cuda_kernel *kernel;
    struct arguments arguments;
    bool is_for_backlog;
    struct run skipped; /* the last segment that take_word has left out */
    uint32_t operands;  /* a bit for each of the library call's that the kernel is given */
};

static void find_operands(struct scan *scan, const struct library_call *library, const void *pointer)
{
    for (unsigned i = 0; i < library->count; i++) {
        const struct operand *operand = &library->operands[i];
        if ((library->given | scan->operands) >> i & 1 ||
            (uintptr_t)pointer - (uintptr_t)operand->pointer >= larger(operand->region.end, 1))
            continue;
        scan->operands |= 1U << i;
        if (scan->is_for_backlog)
            cuda_backlog_add_operand(scan->call, operand);
        else
            cuda_touch_operand(scan->call, operand);
    }
}

/* A pointer into a part of a framework's pool that is free counts for nothing, mapped or not. */
static bool is_gone(const struct object *memory, const void *pointer)
{
    return !LOAD(memory->references) ||
           (unlikely(memory->type == &cuda_reservations) && !LOAD(memory->as_memory.allocation->has_blocks) &&
            cuda_unmapped(memory, pointer, &(struct region){0}));
}

/* PyTorch passes hundreds of tensors in tables that kernels index, and of which their code tells nothing. The first
 * stands for all, as it is enough for the note. */
static void take_word(struct scan *scan, struct kernel_word word, const void *pointer, bool skips_blocks)
{
    struct signature *signature = scan->kernel->signature;
    if (signature_is_known(signature) && signature->parameters[word.index].use == PARAMETER_VALUE)
        return;
    struct object *memory = allocation_find(scan->call->thread, pointer, true);
    if (!memory)
        return;
    if (skips_blocks && LOAD(memory->as_memory.allocation->has_blocks))
        scan->skipped = range_run(&memory->as_memory.allocation->range);
    else if (scan->is_for_backlog)
        cuda_backlog_add_word(is_gone(memory, pointer) ? NULL : memory, word, pointer);
    else if (!is_gone(memory, pointer))
        touch_from(scan->call, memory, pointer, ACCESS_MAY_WRITE, NULL, word);
    else
        check_freed(scan->call, signature, word, pointer);
}

static void scan_arguments(struct scan *scan)
{
    const struct library_call *library =
        current_library_call && current_library_call->count ? current_library_call : NULL;
    const uintptr_t lowest = LOAD(cuda_lowest_address), span = (UINT64_C(1) << FILTER_TOP_BITS) - lowest;
    const bool is_beside_zero = !library && has_zero(scan->kernel, &scan->arguments);
    ARRAY_EACH (argument, scan->kernel->arguments) {
        const char *bytes = bytes_of(&scan->arguments, argument->index, argument->offset, argument->bytes);
        const uint32_t end = argument->bytes;
        bool skips_blocks = false, is_structure = end > KERNEL_WORD_BYTES; /* whose words are mostly no pointers */
        for (uint32_t at = -argument->offset % KERNEL_WORD_BYTES; bytes && at + KERNEL_WORD_BYTES <= end;
             at += KERNEL_WORD_BYTES) {
            const void *pointer;
            memcpy(&pointer, bytes + at, sizeof pointer);
            if (likely((uintptr_t)pointer - lowest >= span) ||
                (skips_blocks && scan->skipped.begin <= (uintptr_t)pointer && (uintptr_t)pointer < scan->skipped.end) ||
                (is_structure && !address_may_be_known(pointer)))
                continue;
            if (library)
                find_operands(scan, library, pointer);
            else
                take_word(scan, (struct kernel_word){(argument->offset + at) / KERNEL_WORD_BYTES, is_beside_zero},
                          pointer, skips_blocks);
            skips_blocks = end >= SMALLEST_POINTER_TABLE_BYTES;
        }
    }
}

void cuda_launch(struct call *call, const void *handle, void **parameters, void **extra)
{
    struct command *command = call->command;
    if (!command)
        return;
    struct scan scan = {call, cuda_kernel_hold(handle), .arguments = arguments_of(parameters, extra)};
    if (unlikely(!scan.kernel)) {
        command->touches_any_memory = true;
        note_unchecked(NOWHERE, NOWHERE,
                       "the driver does not describe a kernel's arguments, so its memory went unchecked");
        return;
    }
    command->origin.signature = scan.kernel->signature;
    scan_arguments(&scan);
    if (current_library_call) {
        command->origin.function = current_library_call->function;
        current_library_call->given |= scan.operands;
    }
}

void cuda_put_off_launch(struct call *call, struct cuda_scratch *scratch, void *stream, const void *handle,
                         void **parameters, void **extra)
{
    struct cuda_kernel *kernel =
        cuda_backlog_is_for(call, scratch, stream) ? cuda_backlog_begin_launch(call, scratch, handle) : NULL;
    if (!kernel)
        return;
    struct library_call *library = current_library_call;
    struct scan scan = {call, kernel, arguments_of(parameters, extra), .is_for_backlog = true};
    scan_arguments(&scan);
    if (cuda_backlog_end(call, scratch, library ? library->function : call->function, kernel->signature) && library)
        library->given |= scan.operands;
}
