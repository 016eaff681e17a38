#include "interpose/cuda/backlog.h"

#include "interpose/cuda/pools.h"
#include "tracer/limits.h"
#include "tracer/os/other_tools.h"

/* How many items of each sort there were when a command had been added. */
struct counts {
    uint32_t words, operands, blocks;
};

struct work {
    const char *function; /* NULL if its call has failed */
    struct stack *stack;
    struct signature *signature;
    int thread;
    struct counts ends;
};

struct word {
    const void *pointer;
    struct kernel_word at;
};

struct block_change {
    const void *pointer;
    int64_t change;
};

enum { CACHED_KERNELS = 256 };
struct cached_kernel {
    const void *handle;
    struct cuda_kernel *kernel;
    uint64_t round;
};

/* Nothing is added while another call is under way, and such a call empties it first. So the streams, allocations and
 * pending commands are the same when work enters the model as when it was put off. */
static FORK_RESET struct {
    struct lock lock;
    bool is_refused; /* the command that is being added */
    uint32_t calls_under_way;
    struct object *stream; /* or NULL: then it is empty */
    ARRAY(struct work) work;
    ARRAY(struct word) words;
    ARRAY(struct operand) operands;
    ARRAY(struct block_change) blocks;
    ARRAY(struct signature *) held;
    uint64_t round; /* how often it has been emptied */
    struct cached_kernel kernels[CACHED_KERNELS];
    struct object *mark; /* for the last command that has entered the model during a wait for it */
} backlog;

static bool is_live(struct call *call, const void *pointer)
{
    const struct object *memory = allocation_find(call->thread, pointer, true);
    return memory && LOAD(memory->references);
}

static void enter(const struct work *work, struct counts begins, bool is_awaited)
{
    struct call call = {&cuda, work->function, .thread = current_thread, work->stack, .anchor = backlog.stream};
    on_command(&call, backlog.stream, backlog.stream->as_queue);
    call.command->origin.thread = work->thread;
    call.command->origin.signature = signature_hold(work->signature);
    for (const struct word *word = backlog.words.at + begins.words; word < backlog.words.at + work->ends.words; word++)
        cuda_touch_word(&call, word->at, word->pointer);
    for (uint32_t i = begins.operands; i < work->ends.operands; i++)
        if (is_live(&call, backlog.operands.at[i].pointer))
            cuda_touch_operand(&call, &backlog.operands.at[i]);
    if (is_awaited)
        on_signal(&call, backlog.mark);
    command_before_forward(&call);
    command_after_return(&call, true);
}

static void note_blocks(uint32_t begin, uint32_t end)
{
    for (uint32_t i = begin; i < end; i++)
        cuda_note_block(current_thread, backlog.blocks.at[i].pointer, backlog.blocks.at[i].change);
}

static bool is_in_call(int number)
{
    bool is_found = false;
    lock_take(&thread_list.lock);
    LIST_EACH (const struct thread, thread, thread_list.live, link)
        is_found |= thread->number == number && LOAD(thread->forwarded);
    lock_drop(&thread_list.lock);
    return is_found;
}

/* Another thread's launch may have yet to reach the driver. Then it can outlast a wait that seems to cover it. */
static void count_kernels(struct activity *kernels)
{
    int own = current_thread->number, asked = own;
    ADD(kernels->begun, 1);
    ARRAY_EACH (work, backlog.work) {
        if (likely(work->thread == own || work->thread == asked || !work->signature))
            continue;
        asked = work->thread;
        if (!kernels->may_outlast_waits && is_in_call(asked))
            STORE(kernels->may_outlast_waits, true);
    }
}

/* A function that we do not know may have waited for it. */
static void empty(bool is_complete)
{
    struct counts done = {0};
    is_complete |= LOAD(cuda.has_unknown_calls);
    for (uint32_t i = 0; !is_complete && i < backlog.work.count; i++) {
        const struct work *work = &backlog.work.at[i];
        note_blocks(done.blocks, work->ends.blocks);
        if (work->function)
            enter(work, done, LOAD(backlog.calls_under_way));
        done = work->ends;
    }
    note_blocks(done.blocks, backlog.blocks.count);
    if (backlog.held.count)
        count_kernels(&domain_of(backlog.stream)->kernels);
    ARRAY_EACH (signature, backlog.held)
        signature_drop(*signature);
    backlog.round++;
    backlog.held.count = backlog.work.count = backlog.words.count = backlog.operands.count = backlog.blocks.count = 0;
    STORE(backlog.stream, NULL);
}

static bool is_full(void)
{
    return backlog.work.count + backlog.words.count + backlog.operands.count + backlog.blocks.count >=
           MOST_BACKLOG_ITEMS;
}

static __attribute__((noinline)) bool turn_to(struct call *call, struct object *stream)
{
    if (LOAD(backlog.calls_under_way) || LOAD(cuda_open_captures) || process.options.deep || other_tools.valgrind)
        return false;
    call_stack(call); /* not under the lock */
    lock_take(&backlog.lock);
    if (!backlog.mark)
        backlog.mark = cuda_create_mark(call, &backlog);
    if (backlog.stream != stream) {
        empty(false);
        if (!LOAD(backlog.calls_under_way) && !LOAD(cuda_open_captures) && LOAD(stream->references) &&
            queue_follows_all(stream))
            STORE(backlog.stream, stream);
    }
    bool has_turned = backlog.stream;
    lock_drop(&backlog.lock);
    return has_turned;
}

bool cuda_backlog_is_for(struct call *call, struct cuda_scratch *scratch, void *stream)
{
    cuda_find_stream(call, scratch, stream);
    if (!scratch->stream || call->refusal || call->unusual || call->thread->callback_depth ||
        LOAD(cuda.has_unknown_calls))
        return false;
    return likely(LOAD(backlog.stream) == scratch->stream) || turn_to(call, scratch->stream);
}

bool cuda_backlog_begin(struct call *call, const struct cuda_scratch *scratch)
{
    call_stack(call);
    lock_take(&backlog.lock);
    backlog.is_refused = false;
    if (likely(backlog.stream == scratch->stream && !LOAD(backlog.calls_under_way) && !is_full()))
        return true;
    lock_drop(&backlog.lock);
    return false;
}

struct cuda_kernel *cuda_backlog_begin_launch(struct call *call, const struct cuda_scratch *scratch, const void *handle)
{
    struct cached_kernel *cached = &backlog.kernels[hash_word((uintptr_t)handle) % CACHED_KERNELS];
    if (!handle || !cuda_backlog_begin(call, scratch))
        return NULL;
    if (likely(cached->handle == handle && cached->round == backlog.round))
        return cached->kernel;
    lock_drop(&backlog.lock);
    struct cuda_kernel *kernel = cuda_kernel_hold(handle);
    if (!kernel)
        return NULL;
    if (!cuda_backlog_begin(call, scratch)) {
        signature_drop(kernel->signature);
        return NULL;
    }
    *ARRAY_NEXT(backlog.held) = kernel->signature;
    if (kernel->ends_in_sight)
        *cached = (struct cached_kernel){handle, kernel, backlog.round};
    return kernel;
}

/* Whether a command may use it with no finding and no note. */
ALWAYS_INLINE bool is_plain(struct object *memory, const void *pointer, bool has_size)
{
    if (!memory || !LOAD(memory->references) || memory->as_memory.allocation->kind != ALLOCATION_DEVICE ||
        (memory->parent != backlog.stream->parent && cuda_has_several_contexts()))
        return false;
    cuda_used(memory);
    return has_size || pointer == memory->handle || LOAD(memory->as_memory.allocation->has_blocks) ||
           LOAD(memory_storage(memory)->own_accesses.is_crowded);
}

void cuda_backlog_add_word(struct object *memory, struct kernel_word word, const void *pointer)
{
    backlog.is_refused |= !is_plain(memory, pointer, false);
    *ARRAY_NEXT(backlog.words) = (struct word){pointer, word};
}

void cuda_backlog_add_operand(struct call *call, const struct operand *operand)
{
    struct object *memory = allocation_find(call->thread, operand->pointer, false);
    backlog.is_refused |= !is_plain(memory, operand->pointer, !region_is_empty(&operand->region)) ||
                          operand->region.end > memory->bytes - allocation_offset(memory, operand->pointer) ||
                          cuda_unmapped(memory, operand->pointer, &operand->region);
    *ARRAY_NEXT(backlog.operands) = *operand;
}

/* What was added of a refused command belongs to none. The model takes that one, and so empties the backlog. */
bool cuda_backlog_end(struct call *call, struct cuda_scratch *scratch, const char *function,
                      struct signature *signature)
{
    bool is_in = !backlog.is_refused;
    if (likely(is_in)) {
        *ARRAY_NEXT(backlog.work) =
            (struct work){function, call->stack, signature, call->thread->number,
                          .ends = {backlog.words.count, backlog.operands.count, backlog.blocks.count}};
        scratch->backlog = BACKLOG_HAS_IT;
        forwarding_begins(call->thread, call->function, true); /* under the lock, for is_in_call */
    } else {
        empty(false);
    }
    lock_drop(&backlog.lock);
    return is_in;
}

void cuda_backlog_add_block(struct thread *thread, const void *pointer, int64_t change)
{
    lock_take(&backlog.lock);
    if (unlikely(is_full()))
        empty(false);
    if (backlog.work.count)
        *ARRAY_NEXT(backlog.blocks) = (struct block_change){pointer, change};
    else
        cuda_note_block(thread, pointer, change);
    lock_drop(&backlog.lock);
}

void cuda_backlog_enter(void)
{
    lock_take(&backlog.lock);
    empty(false);
    lock_drop(&backlog.lock);
}

void cuda_backlog_pause(struct cuda_scratch *scratch)
{
    lock_take(&backlog.lock);
    const struct object *stream = backlog.stream, *awaited = scratch->awaited;
    scratch->backlog =
        stream && awaited && (awaited == stream || awaited == stream->parent) ? BACKLOG_IS_AWAITED : BACKLOG_IS_PAUSED;
    if (stream && scratch->backlog == BACKLOG_IS_PAUSED)
        empty(false);
    ADD(backlog.calls_under_way, 1);
    lock_drop(&backlog.lock);
}

/* Another thread's call may have made it enter the model meanwhile, behind the wait's own command. */
static void end_wait(bool succeeded)
{
    lock_take(&backlog.lock);
    if (backlog.stream)
        empty(succeeded);
    if (succeeded)
        on_seen_complete(backlog.mark);
    lock_drop(&backlog.lock);
}

/* Once it is in the model, it can only be forgotten with the rest. */
static RARELY_CALLED void take_back(struct call *call)
{
    lock_take(&backlog.lock);
    uint32_t after = backlog.work.count;
    while (after && backlog.work.at[after - 1].thread != call->thread->number)
        after--;
    if (after)
        backlog.work.at[after - 1].function = NULL;
    else
        on_context_idle(backlog.mark);
    lock_drop(&backlog.lock);
}

void cuda_backlog_call_ends(struct call *call, const struct cuda_scratch *scratch, int status)
{
    if (scratch->backlog == BACKLOG_HAS_IT)
        take_back(call);
    if (scratch->backlog == BACKLOG_IS_AWAITED)
        end_wait(status == 0);
    cuda_call_end(call, status);
    if (scratch->backlog != BACKLOG_HAS_IT)
        ADD(backlog.calls_under_way, -1);
}
