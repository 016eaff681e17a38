/* Work that orders a stream through something other than an event: words in memory, semaphores and graphics APIs. */
#include "interpose/cuda/cuda.h"

/* The last value that a stream was told to write to a word of device memory. */
struct word {
    struct object *mark;
    struct object_ref block;
    const void *address;
    uint64_t value;
};

enum { REMEMBERED_WORDS = 256 };

static FORK_RESET struct {
    struct lock lock;
    struct word words[REMEMBERED_WORDS];
    uintptr_t count;
} written;

/* What the thread's last wait has taken. It must outlast that call. */
static THREAD_LOCAL struct object_ref taken_mark;

static struct word *word_at(const void *address)
{
    return &written.words[hash_word((uintptr_t)address) % REMEMBERED_WORDS];
}

/* The host may fill a later copy's source before it lets the stream go on. */
static void wait_for_unknown(struct call *call)
{
    if (call->command)
        call->command->waits_for_unknown = call->command->touches_any_memory = true;
}

/* The word that it writes may be part of a later copy's source. */
static void tell_others(struct call *call)
{
    if (!call->command || call->command->tells_unseen)
        return;
    call->command->touches_any_memory = true;
    command_note_telling(call->command, "signals to the host or to another process or API");
}

/* Whether the write is pending, and no later command may change its word. */
static bool is_last_write(const struct word *word, size_t bytes, struct object *block)
{
    struct domain *domain = domain_of(block);
    domain_lock(domain);
    const struct command *write = word->mark->as_event.command;
    struct access_map *map = memory_storage(block)->accesses;
    const struct run run = {(uintptr_t)word->address, (uintptr_t)word->address + bytes};
    bool is_last = write;
    accesses_lock(map);
    ACCESSES_EACH (other, map, run, EXPECTED_WRITERS)
        is_last = is_last && other->command->node.serial < write->node.serial;
    accesses_unlock(map);
    domain_unlock(domain);
    return is_last;
}

/* A wait for the very value that a stream has been told to write follows that write. An earlier write may end a wait
 * for a lower value, and one that the wait is still to come for is not known yet. Once a write has been waited for, by a
 * stream or by the host, the program may have reset the word and be setting it in another way. */
static void wait_for_word(struct call *call, const struct cuda_memory_operation *wait)
{
    struct object *block = on_use_pointer(call, wait->address, POINTER_ANY, "the address");
    struct word word = {0}, *slot = word_at(wait->address);
    lock_take(&written.lock);
    if (slot->address == wait->address) {
        word = *slot;
        *slot = (struct word){0};
    }
    lock_drop(&written.lock);
    struct object *spent = word.mark;
    size_t bytes = wait->operation == OPERATION_WAIT_32 ? sizeof(uint32_t) : sizeof(uint64_t);
    if (word.mark && block && object_if_alive(word.block) == block && word.value == wait->value &&
        (wait->flags & ~WAIT_FLUSHES) <= WAIT_EQUAL && !call->command->wait_count &&
        is_last_write(&word, bytes, block)) {
        spent = object_if_alive(taken_mark);
        command_add_wait(call->command, taken_mark = object_ref(word.mark));
    } else {
        wait_for_unknown(call);
    }
    if (spent)
        object_forget(spent);
}

/* A kernel may poll the word, and so may the host by copying it. */
static void write_word(struct call *call, const struct cuda_memory_operation *write)
{
    struct object *block = on_use_pointer(call, write->address, POINTER_ANY, "the address");
    bool is_private = block && block->type == &cuda_memory && block->as_memory.allocation->kind == ALLOCATION_DEVICE;
    if (!is_private || call->command->origin.event.object) {
        tell_others(call);
        return;
    }
    struct object *mark = cuda_create_mark(call, (const void *)ADD(written.count, 1));
    on_signal(call, mark);
    call->command->flag_count = 1;
    struct word *slot = word_at(write->address);
    lock_take(&written.lock);
    struct object *spent = slot->mark;
    *slot = (struct word){mark, object_ref(block), write->address, write->value};
    lock_drop(&written.lock);
    if (spent)
        object_forget(spent);
}

static void operate(struct call *call, const struct cuda_memory_operation *operations, unsigned count)
{
    if (!call->command || call->command->is_recorded || !array_is_readable(operations, count, sizeof *operations))
        return;
    for (unsigned i = 0; i < count; i++) {
        struct cuda_memory_operation one = operations[i];
        if (one.operation == OPERATION_WAIT_32 || one.operation == OPERATION_WRITE_32)
            one.value = (uint32_t)one.value;
        if (one.operation == OPERATION_WAIT_32 || one.operation == OPERATION_WAIT_64)
            wait_for_word(call, &one);
        else if (one.operation == OPERATION_WRITE_32 || one.operation == OPERATION_WRITE_64)
            write_word(call, &one);
        else if (one.operation != OPERATION_FLUSH && one.operation != OPERATION_BARRIER)
            tell_others(call);
    }
}

/* clang-format off */
#define ON_STREAM_BY_TYPE ON_STREAM(hStream), IS_NO_NODE_IF(true)
#define ON_WORD(name, Value, what) \
    CUDA_STREAM_CALL_AND_V2(name, (STREAM, (const void *) addr, (Value) value, (unsigned) flags), ON_STREAM_BY_TYPE, \
        BEFORE_CALL(operate(&call, &(struct cuda_memory_operation){what, addr, value, .flags = flags}, 1)))

ON_WORD(cuStreamWaitValue32, uint32_t, OPERATION_WAIT_32)
ON_WORD(cuStreamWaitValue64, uint64_t, OPERATION_WAIT_64)
ON_WORD(cuStreamWriteValue32, uint32_t, OPERATION_WRITE_32)
ON_WORD(cuStreamWriteValue64, uint64_t, OPERATION_WRITE_64)
CUDA_STREAM_CALL_AND_V2(cuStreamBatchMemOp,
                        (STREAM, (unsigned) count, (const struct cuda_memory_operation *) paramArray, (unsigned) flags),
                        ON_STREAM_BY_TYPE, BEFORE_CALL(operate(&call, paramArray, count)))

#define SEMAPHORES (const void *) extSemArray, (const void *) paramsArray, (unsigned) numExtSems, STREAM
CUDA_STREAM_CALL(cuSignalExternalSemaphoresAsync, , _ptsz, (SEMAPHORES), ON_STREAM_BY_TYPE, BEFORE_CALL(tell_others(&call)))
CUDA_STREAM_CALL(cuWaitExternalSemaphoresAsync, , _ptsz, (SEMAPHORES), ON_STREAM_BY_TYPE, BEFORE_CALL(wait_for_unknown(&call)))

#define RESOURCES (unsigned) count, (void *) resources, STREAM
CUDA_STREAM_CALL(cuGraphicsMapResources, , _ptsz, (RESOURCES), ON_STREAM_BY_TYPE, BEFORE_CALL(wait_for_unknown(&call)))
CUDA_STREAM_CALL(cuGraphicsUnmapResources, , _ptsz, (RESOURCES), ON_STREAM_BY_TYPE, BEFORE_CALL(tell_others(&call)))
/* clang-format on */
