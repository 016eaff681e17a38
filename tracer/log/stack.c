#include "tracer/log/stack.h"

#include "tracer/log/log.h"
#include "tracer/os/arena.h"
#include "tracer/os/lock.h"
#include "tracer/os/module.h"
#include "tracer/os/process.h"
#include "tracer/os/thread.h"
#include "tracer/os/unwind.h"

#include <string.h>

enum { BUCKETS = 1 << 16, MOST_TRAILS_TRIED = 6, PASSES_PER_REPLACEMENT = 256 };

static struct stack *buckets[BUCKETS];
static uint32_t last_id;
static FORK_RESET struct lock interning_lock, recording_lock;

static uint64_t bits_of(struct record_frame frame)
{
    uint64_t bits;
    __builtin_memcpy(&bits, &frame, sizeof bits);
    return bits;
}

static struct stack *find(const struct record_frame *frames, unsigned depth, uint64_t hash)
{
    for (struct stack *stack = LOAD(buckets[hash % BUCKETS]); stack; stack = stack->next) {
        if (stack->hash != hash || stack->depth != depth)
            continue;
        unsigned same = 0;
        while (same < depth && bits_of(stack->frames[same]) == bits_of(frames[same]))
            same++;
        if (same == depth)
            return stack;
    }
    return NULL;
}

static struct stack *intern(const struct record_frame *frames, unsigned depth)
{
    uint64_t hash = 0;
    for (unsigned i = 0; i < depth; i++)
        hash = (hash << 7 | hash >> 57) + bits_of(frames[i]);
    hash = hash_word(hash);
    struct stack *stack = find(frames, depth, hash);
    if (likely(stack))
        return stack;

    lock_take(&interning_lock);
    stack = find(frames, depth, hash);
    if (!stack) {
        stack = arena_alloc(sizeof *stack + depth * sizeof *frames);
        *stack = (struct stack){.next = buckets[hash % BUCKETS], .hash = hash, .id = ++last_id, .depth = depth};
        memcpy(stack->frames, frames, depth * sizeof *frames);
        STORE(buckets[hash % BUCKETS], stack);
    }
    lock_drop(&interning_lock);
    return stack;
}

static struct stack *stack_of_address(uintptr_t address)
{
    struct record_frame frame = module_frame(address);
    return intern(&frame, frame.module != 0);
}

static struct stack *walk(struct registers start, const void *caller, struct trail *trail)
{
    struct record_frame frames[STACK_DEPTH];
    unsigned depth = unwind(start, frames, STACK_DEPTH, trail);
    struct stack *stack = likely(depth) ? intern(frames, depth) : stack_of_address((uintptr_t)caller);
    if (trail && depth)
        trail->stack = stack;
    return stack;
}

/* Through a wrapper or an interpreter, many stacks reach one call at one depth. Where a stack leaves one trail chooses
 * the next to try. Now and then a trail gives way, so that one from start-up does not stand in front for ever. */
static __attribute__((noinline)) struct stack *capture_slowly(struct thread *thread, unsigned slot, uintptr_t turn,
                                                              const struct registers *now, const void *caller)
{
    struct trail *trail = &thread->trails[slot];
    for (unsigned tried = 1; trail->stack && tried < MOST_TRAILS_TRIED; tried++) {
        if (hash_word(++thread->trails_passed) % PASSES_PER_REPLACEMENT == 0)
            break;
        slot = hash_word(turn + slot) % THREAD_TRAILS;
        trail = &thread->trails[slot];
        if (trail->stack && trail_holds(trail, *now, &turn))
            return trail->stack;
    }
    return walk(*now, caller, trail);
}

static RARELY_CALLED struct stack *capture_in_signal_handler(const void *caller)
{
    struct stack *stack = walk(registers_here(), caller, NULL);
    __asm__ volatile(""); /* no tail call: the walk starts in this frame */
    return stack;
}

__attribute__((noinline)) struct stack *stack_capture(const void *caller)
{
    struct thread *thread = thread_self();
    if (unlikely(thread->is_capturing))
        return capture_in_signal_handler(caller);
    struct registers now = registers_here();
    thread->is_capturing = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    unsigned slot = hash_word(now.sp + (uintptr_t)caller) % THREAD_TRAILS;
    struct stack *stack = thread->trails[slot].stack;
    uintptr_t turn = 0;
    if (unlikely(!stack || !trail_holds(&thread->trails[slot], now, &turn)))
        stack = capture_slowly(thread, slot, turn, &(struct registers){now.ip, now.sp, now.bp}, caller);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->is_capturing = false;
    return stack;
}

struct stack *stack_of_copy(const struct stack_copy *copy)
{
    struct record_frame frames[STACK_DEPTH];
    return intern(frames, unwind_copy(copy, frames, STACK_DEPTH));
}

static void record(struct stack *stack)
{
    union {
        struct record_stack head;
        char room[sizeof(struct record_stack) + STACK_DEPTH * sizeof(struct record_frame)];
    } record = {.head = {.record.type = RECORD_STACK, .id = stack->id, .depth = stack->depth}};
    for (unsigned i = 0; i < stack->depth; i++) {
        record.head.frames[i] = stack->frames[i];
        module_record(stack->frames[i].module);
    }
    log_append(&record, sizeof record.head + stack->depth * sizeof *stack->frames, NULL);
    STORE(stack->recorded_in, process.generation);
}

uint32_t place_record(struct place place)
{
    if (!place.bits)
        return 0;
    struct stack *stack = place_stack(place) ? place_stack(place) : stack_of_address(place.bits);
    if (LOAD(stack->recorded_in) != process.generation) {
        lock_take(&recording_lock);
        if (stack->recorded_in != process.generation)
            record(stack);
        lock_drop(&recording_lock);
    }
    return stack->id;
}
