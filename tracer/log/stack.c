#include "tracer/log/stack.h"

#include "tracer/log/log.h"
#include "tracer/os/module.h"
#include "tracer/os/process.h"
#include "tracer/os/thread.h"

#include <string.h>

enum { MOST_WALKS_TRIED = 6, PASSES_PER_REPLACEMENT = 256 };

/* A source frame's offset is the address of one of these. */
struct known_line {
    struct source_line line;
    unsigned recorded_in;
};

static struct map stacks, lines;
static uint32_t last_id;
static FORK_RESET struct lock interning_lock, recording_lock;
static struct stack *(*mix_in)(struct stack *);
static const char *current_test, *note;
static bool is_more_than_native; /* one of those two has been set */

static uint64_t bits_of(struct record_frame frame)
{
    return (uint64_t)frame.module << 48 | frame.offset;
}

static uint64_t hash_frames(const struct record_frame *frames, unsigned depth, unsigned left_out_module)
{
    uint64_t hash = 0;
    for (unsigned i = 0; i < depth; i++)
        if (frames[i].module != left_out_module)
            hash = hash_word(hash + bits_of(frames[i]));
    return hash;
}

/* Without memcmp, in which ThreadSanitizer would see a race. */
static struct stack *find(const struct record_frame *frames, unsigned depth, uint64_t hash)
{
    struct stack *stack;
    MAP_EACH_WITH (stack, stacks, hash) {
        unsigned same = 0;
        while (stack->depth == depth && same < depth && bits_of(stack->frames[same]) == bits_of(frames[same]))
            same++;
        if (same == depth && stack->depth == depth)
            break;
    }
    return stack;
}

struct stack *stack_mix(const struct stack *native, const struct record_frame *frames, unsigned depth,
                        unsigned interpreter)
{
    uint64_t hash = hash_frames(frames, depth, 0);
    struct stack *stack = find(frames, depth, hash);
    if (likely(stack))
        return stack;
    lock_take(&interning_lock);
    if (!(stack = find(frames, depth, hash))) {
        stack = arena_alloc(sizeof *stack + depth * sizeof *frames);
        *stack = (struct stack){.frames = memcpy(stack + 1, frames, depth * sizeof *frames),
                                .id = ADD(last_id, 1),
                                .depth = depth,
                                .native = native ? native : stack,
                                .path_hash = hash_frames(frames, depth, interpreter)};
        map_publish(&stacks, hash, stack);
    }
    lock_drop(&interning_lock);
    return stack;
}

struct record_frame source_frame(const struct source_line *line, bool may_add)
{
    uint64_t hash =
        hash_bytes(hash_bytes(line->number, line->file, strlen(line->file)), line->function, strlen(line->function));
    struct known_line *known;
    lock_take(&interning_lock);
    MAP_EACH_WITH (known, lines, hash)
        if (known->line.language == line->language && known->line.number == line->number &&
            !strcmp(known->line.function, line->function) && !strcmp(known->line.file, line->file))
            break;
    if (!known && may_add) {
        known = arena_alloc(sizeof *known);
        known->line = (struct source_line){line->language, line->number, arena_copy_string(line->function),
                                           arena_copy_string(line->file)};
        map_publish(&lines, hash, known);
    }
    lock_drop(&interning_lock);
    return (struct record_frame){.offset = (uintptr_t)known, .module = known ? SOURCE_LINE_MODULE : 0};
}

static struct stack *stack_of_address(uintptr_t address)
{
    struct record_frame frame = module_frame(address);
    return stack_mix(NULL, &frame, frame.module != 0, 0);
}

struct stack *stack_of_copy(const struct stack_copy *copy)
{
    struct record_frame frames[STACK_DEPTH];
    return stack_mix(NULL, frames, unwind_copy(copy, frames, STACK_DEPTH), 0);
}

static struct stack *walk(struct registers start, const void *caller, struct cached_walk *cached)
{
    struct record_frame frames[STACK_DEPTH];
    unsigned depth = unwind(start, frames, STACK_DEPTH, cached);
    struct stack *stack = likely(depth) ? stack_mix(NULL, frames, depth, 0) : stack_of_address((uintptr_t)caller);
    if (cached && depth) {
        cached->stack = stack;
        cached->sp = start.sp;
    }
    return stack;
}

/* Through a wrapper or an interpreter, many stacks reach one call at one depth. The word in which a stack differs from
 * one cached walk chooses the next to try. Now and then a walk gives way, so that one from start-up does not stand in
 * front for ever. */
static __attribute__((noinline)) struct stack *capture_slowly(struct cached_walk *cached, uintptr_t difference,
                                                              const struct registers *now, const void *caller)
{
    struct thread *thread = current_thread;
    for (unsigned tried = 1; cached->sp && tried < MOST_WALKS_TRIED; tried++) {
        if (hash_word(++thread->walks_passed) % PASSES_PER_REPLACEMENT == 0)
            break;
        cached = &thread->walks[hash_word(difference + (cached - thread->walks)) % THREAD_CACHED_WALKS];
        if (cached_walk_holds(cached, *now, &difference))
            return cached->stack;
    }
    return walk(*now, caller, cached);
}

void stacks_mix_with(struct stack *(*mix)(struct stack *native))
{
    STORE(mix_in, mix);
    STORE(process.takes_whole_stacks, true);
    STORE(is_more_than_native, true);
}

void stacks_enter_test(const char *test)
{
    STORE(current_test, test);
    STORE(is_more_than_native, true);
}

static __attribute__((noinline)) struct stack *complete(struct stack *native)
{
    struct stack *plain = LOAD(mix_in) ? mix_in(native) : native;
    const char *test = LOAD(current_test);
    struct stack *stack = test ? LOAD(plain->in_test) : NULL;
    if (!test || (stack && stack->test == test))
        return test ? stack : plain;
    stack = arena_alloc(sizeof *stack);
    *stack = (struct stack){.frames = plain->frames,
                            .id = ADD(last_id, 1),
                            .depth = plain->depth,
                            .native = native,
                            .path_hash = plain->path_hash,
                            .test = test,
                            .plain = plain};
    STORE(plain->in_test, stack);
    return stack;
}

/* For a signal handler that interrupts a capture, and for a thread's first. */
static RARELY_CALLED struct stack *capture_without_cache(const void *caller)
{
    struct stack *stack = walk(registers_here(), caller, NULL);
    __asm__ volatile(""); /* no tail call: the walk starts in this frame */
    return stack;
}

__attribute__((noinline)) struct stack *stack_capture(const void *caller)
{
    struct thread *thread = current_thread;
    if (unlikely(!thread || thread->is_capturing))
        return capture_without_cache(caller);
    struct registers now = registers_here();
    thread->is_capturing = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    struct cached_walk *cached = &thread->walks[hash_word(now.sp + (uintptr_t)caller) % THREAD_CACHED_WALKS];
    struct stack *stack = cached->stack;
    uintptr_t difference;
    if (unlikely(!cached_walk_holds(cached, now, &difference)))
        stack = capture_slowly(cached, difference, &(struct registers){now.ip, now.sp, now.bp}, caller);
    if (unlikely(__atomic_load_n(&is_more_than_native, __ATOMIC_RELAXED)))
        stack = complete(stack);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    current_thread->is_capturing = false;
    return stack;
}

void stacks_note(const char *text)
{
    STORE(note, text);
}

static void record_line(struct known_line *known)
{
    struct record_source_line record = {
        {RECORD_SOURCE_LINE, 0}, (uintptr_t)known, known->line.language, known->line.number};
    if (known->recorded_in != process.generation)
        log_append(&record, sizeof record, LOG_STRINGS(known->line.function, known->line.file));
    known->recorded_in = process.generation;
}

static void record_frames(const struct stack *stack)
{
    static union { /* guarded by recording_lock */
        struct record_stack head;
        char room[sizeof(struct record_stack) + (STACK_DEPTH + MOST_SOURCE_FRAMES) * sizeof(struct record_frame)];
    } record;
    record.head = (struct record_stack){{RECORD_STACK, 0}, stack->id, stack->depth};
    for (unsigned i = 0; i < stack->depth; i++) {
        struct record_frame frame = record.head.frames[i] = stack->frames[i];
        if (frame.module == SOURCE_LINE_MODULE)
            record_line((struct known_line *)(uintptr_t)frame.offset);
        else
            module_record(frame.module);
    }
    log_append(&record, sizeof record.head + stack->depth * sizeof *stack->frames, NULL);
}

static void record(struct stack *stack)
{
    static FORK_RESET const char *noted;
    if (LOAD(note) != noted)
        log_append(&(struct record_unchecked){.record.type = RECORD_UNCHECKED, .count = 1},
                   sizeof(struct record_unchecked), LOG_STRINGS(noted = note));
    if (stack->recorded_in == process.generation)
        return;
    if (stack->test) {
        record(stack->plain);
        struct record_test record = {{RECORD_TEST, 0}, stack->id, stack->plain->id};
        log_append(&record, sizeof record, LOG_STRINGS(stack->test, ""));
    } else {
        record_frames(stack);
    }
    STORE(stack->recorded_in, process.generation);
}

uint32_t place_record(struct place place)
{
    if (!place.bits)
        return 0;
    struct stack *stack = place_stack(place) ? place_stack(place) : stack_of_address(place.bits);
    if (LOAD(stack->recorded_in) != process.generation) {
        lock_take(&recording_lock);
        record(stack);
        lock_drop(&recording_lock);
    }
    return stack->id;
}
