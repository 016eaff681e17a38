#include "tracer/base/unwind.h"

#include "tracer/base/frame_rule.h"
#include "tracer/base/module.h"
#include "tracer/base/system.h"
#include "tracer/base/thread.h"

enum { BUCKETS = 1 << 13, MOST_OWN_FRAMES = 64, LARGEST_FRAME_BYTES = 1 << 20 };

struct known_address {
    uintptr_t address;
    unsigned epoch;
    bool ours;
    struct frame_rule rule;
    struct record_frame frame;
    struct known_address *next;
};

struct registers {
    uintptr_t ip, sp, bp;
};

static struct known_address *buckets[BUCKETS];
static unsigned epoch = 1;
static FORK_RESET struct lock learning_lock;

void unwind_forget_rules(void)
{
    ADD(epoch, 1);
}

static struct known_address **bucket_of(uintptr_t address)
{
    return &buckets[(address ^ address >> 13) % BUCKETS];
}

static struct known_address *find(uintptr_t address)
{
    struct known_address *known = LOAD(*bucket_of(address));
    while (known && known->address != address)
        known = known->next;
    return known;
}

/* A stale entry is rewritten in place: a thread that still reads it runs in the old module, and sees no change. */
static __attribute__((noinline)) const struct known_address *learn(uintptr_t address)
{
    unsigned now = LOAD(epoch);
    struct record_frame frame = module_frame(address);
    if (!frame.module)
        return NULL;
    struct frame_rule rule = frame_rule_for(address);
    lock_take(&learning_lock);
    struct known_address *known = find(address);
    if (!known) {
        known = arena_alloc(sizeof *known);
        known->address = address;
        known->ours = module_is_ours(address);
        known->next = *bucket_of(address);
        STORE(*bucket_of(address), known);
    }
    known->rule = rule;
    known->frame = frame;
    STORE(known->epoch, now);
    lock_drop(&learning_lock);
    return known;
}

/* Coroutines and hand-written assembly have wrong unwind tables, so no page is read untried. */
static __attribute__((noinline)) bool extend_readable(struct thread *thread, uintptr_t address)
{
    uintptr_t low = address & -(uintptr_t)PAGE_BYTES, high = low + PAGE_BYTES;
    if (!system_can_read((void *)low, PAGE_BYTES))
        return false;
    if (low - thread->readable_high < LARGEST_FRAME_BYTES &&
        system_can_read((void *)thread->readable_high, low - thread->readable_high))
        low = thread->readable_low;
    else if (thread->readable_low - high < LARGEST_FRAME_BYTES &&
             system_can_read((void *)high, thread->readable_low - high))
        high = thread->readable_high;
    thread->readable_low = low;
    thread->readable_high = high;
    return true;
}

ALWAYS_INLINE uintptr_t read_stack(struct thread *thread, uintptr_t address)
{
    if (unlikely(address % sizeof address))
        return 0;
    if (unlikely(address < thread->readable_low || address >= thread->readable_high) &&
        !extend_readable(thread, address))
        return 0;
    return *(const uintptr_t *)address;
}

ALWAYS_INLINE uintptr_t evaluate(struct thread *thread, struct rule_value value, struct registers callee)
{
    if (value.base == BASE_UNKNOWN)
        return 0;
    uintptr_t result = (value.base == BASE_SP ? callee.sp : callee.bp) + value.offset;
    return value.load ? read_stack(thread, result) : result;
}

ALWAYS_INLINE struct registers step(struct thread *thread, const struct frame_rule *rule, struct registers callee)
{
    struct registers caller = {.sp = evaluate(thread, rule->sp, callee), .bp = evaluate(thread, rule->bp, callee)};
    if (!caller.sp)
        return caller;
    if (rule->ip.base == BASE_UNKNOWN) {
        caller.ip = read_stack(thread, caller.sp - sizeof caller.ip);
    } else {
        bool interrupted_by_signal = rule->sp.load; /* then ip is exact, not a return address */
        caller.ip = evaluate(thread, rule->ip, callee) + interrupted_by_signal;
    }
    return caller;
}

unsigned unwind(struct record_frame *frames, unsigned capacity)
{
    struct thread *thread = thread_self();
    struct registers now;
    __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0" : "=a"(now.ip), "=c"(now.sp), "=d"(now.bp));
    unsigned depth = 0, current_epoch = LOAD(epoch);
    for (unsigned steps = capacity + MOST_OWN_FRAMES; now.ip && depth < capacity && steps; steps--) {
        const struct known_address *known = find(now.ip);
        if (unlikely(!known || LOAD(known->epoch) != current_epoch) && !(known = learn(now.ip)))
            break;
        if (!known->ours)
            frames[depth++] = known->frame;
        now = step(thread, &known->rule, now);
    }
    return depth;
}

static uintptr_t read_copy(const struct stack_copy *copy, uintptr_t address)
{
    uintptr_t word = 0;
    if (copy->size >= sizeof word && address - copy->sp <= copy->size - sizeof word)
        __builtin_memcpy(&word, copy->bytes + (address - copy->sp), sizeof word);
    return word;
}

static uintptr_t evaluate_in_copy(const struct stack_copy *copy, struct rule_value value, struct registers callee)
{
    uintptr_t result = evaluate(NULL, (struct rule_value){value.offset, value.base, false}, callee);
    return value.load ? read_copy(copy, result) : result;
}

unsigned unwind_copy(const struct stack_copy *copy, struct record_frame *frames, unsigned capacity)
{
    struct registers now = {copy->ip, copy->sp, copy->bp};
    unsigned depth = 0;
    for (unsigned steps = capacity; now.ip && now.sp && steps; steps--) {
        const struct known_address *known = learn(now.ip);
        if (!known)
            break;
        if (!known->ours)
            frames[depth++] = known->frame;
        uintptr_t sp = evaluate_in_copy(copy, known->rule.sp, now);
        now = (struct registers){read_copy(copy, sp - sizeof sp), sp, evaluate_in_copy(copy, known->rule.bp, now)};
    }
    return depth;
}
