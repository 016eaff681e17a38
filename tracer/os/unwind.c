#include "tracer/os/unwind.h"

#include "tracer/limits.h"
#include "tracer/os/frame_rule.h"
#include "tracer/os/interruptions.h"
#include "tracer/os/map.h"
#include "tracer/os/module.h"
#include "tracer/os/system.h"
#include "tracer/os/thread.h"

#include <string.h>

enum { LARGEST_FRAME_BYTES = 1 << 20 };

struct known_address {
    uintptr_t epoch;
    bool ours;
    struct frame_rule rule;
    struct record_frame frame;
};

struct walk {
    struct thread *thread;
    const struct stack_copy *copy; /* if set, this is read instead of the thread's stack */
    struct cached_walk *cached;
    struct registers now;
    uintptr_t link;       /* where there is such a register, and only in a frame that was interrupted */
    bool bp_is_first;     /* no frame has restored it yet */
    uintptr_t bp_address; /* where it was restored from, until a rule depends on it */
};

static struct map known_addresses;
uintptr_t unwind_epoch = 1, unwind_call_through;
void (*unwind_observer)(uintptr_t address);
static FORK_RESET struct lock learning_lock;

void unwind_forget_rules(void)
{
    ADD(unwind_epoch, 1);
}

/* A stale entry is rewritten in place: a thread that still reads it runs in the old module, and sees no change. */
static __attribute__((noinline)) const struct known_address *learn(uintptr_t address)
{
    uintptr_t now = LOAD(unwind_epoch);
    struct record_frame frame = module_frame(address);
    struct frame_rule rule = rule_of_signal_return(address);
    if (!frame.module && !rule.sp.load)
        return NULL;
    if (address == unwind_call_through)
        rule = (struct frame_rule){{0, BASE_SP, false}, {0, BASE_BP, true}, {sizeof address, BASE_BP, true}};
    else if (!rule.sp.load)
        rule = frame_rule_for(address);
    if (unwind_observer && frame.module)
        unwind_observer(address);
    lock_take(&learning_lock);
    struct known_address *known = map_find(&known_addresses, address);
    if (!known) {
        known = arena_alloc(sizeof *known);
        known->ours = module_is_ours(address);
        map_publish(&known_addresses, address, known);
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

static uintptr_t read_copy(const struct stack_copy *copy, uintptr_t address)
{
    uintptr_t word = 0;
    if (copy->size >= sizeof word && address - copy->sp <= copy->size - sizeof word)
        __builtin_memcpy(&word, copy->bytes + (address - copy->sp), sizeof word);
    return word;
}

ALWAYS_INLINE uintptr_t depend_on(struct walk *walk, uintptr_t address)
{
    struct thread *thread = walk->thread;
    if (unlikely(walk->copy))
        return read_copy(walk->copy, address);
    if (unlikely(address % sizeof address))
        return 0;
    if (unlikely(address < thread->readable_low || address >= thread->readable_high) &&
        !extend_readable(thread, address))
        return 0;
    const uintptr_t *word = (const uintptr_t *)address;
    if (walk->cached)
        *ARRAY_NEXT(walk->cached->words) = (struct stack_word){word, *word};
    return *word;
}

/* Most code keeps plain data in that register, which must not spoil a cached walk. So it is read only when needed. */
ALWAYS_INLINE uintptr_t frame_pointer(struct walk *walk)
{
    if (walk->bp_address)
        walk->now.bp = depend_on(walk, walk->bp_address);
    walk->bp_address = 0;
    if (walk->bp_is_first && walk->cached)
        walk->cached->bp_mask = UINTPTR_MAX;
    return walk->now.bp;
}

ALWAYS_INLINE uintptr_t address_in(struct walk *walk, struct rule_value value)
{
    if (value.base == BASE_UNKNOWN)
        return 0;
    if (HAS_LINK_REGISTER && value.base == BASE_LINK)
        return walk->link;
    return (value.base == BASE_SP ? walk->now.sp : frame_pointer(walk)) + value.offset;
}

ALWAYS_INLINE uintptr_t evaluate(struct walk *walk, struct rule_value value)
{
    uintptr_t address = address_in(walk, value);
    return value.load && address ? depend_on(walk, address) : address;
}

ALWAYS_INLINE void step(struct walk *walk, const struct frame_rule *rule)
{
    uintptr_t sp = evaluate(walk, rule->sp), ip = 0;
    bool interrupted_by_signal = rule->sp.load; /* then ip is exact, not a return address */
    if (!HAS_LINK_REGISTER && sp && rule->ip.base == BASE_UNKNOWN)
        ip = depend_on(walk, sp - RETURN_ADDRESS_BELOW_CALLER);
    else if (sp)
        ip = plain_return_address(evaluate(walk, rule->ip)) + interrupted_by_signal;
    if (HAS_LINK_REGISTER)
        walk->link =
            interrupted_by_signal ? depend_on(walk, address_in(walk, rule->ip) - LINK_BELOW_INTERRUPTED_IP) : 0;
    if (rule->bp.base != BASE_BP || rule->bp.offset || rule->bp.load) {
        walk->now.bp = address_in(walk, rule->bp);
        walk->bp_address = rule->bp.load ? walk->now.bp : 0;
        walk->bp_is_first = false;
    }
    walk->now.sp = sp;
    walk->now.ip = ip;
}

/* NULL at the end of the stack. */
ALWAYS_INLINE const struct known_address *frame_at(uintptr_t address, uintptr_t epoch)
{
    const struct known_address *known = map_find(&known_addresses, address);
    return likely(known && LOAD(known->epoch) == epoch) ? known : learn(address);
}

static unsigned walk_up(struct walk *walk, struct record_frame *frames, unsigned capacity)
{
    unsigned depth = 0;
    uintptr_t epoch = LOAD(unwind_epoch);
    for (unsigned steps = capacity + MOST_OWN_FRAMES; walk->now.ip && depth < capacity && steps; steps--) {
        const struct known_address *known = frame_at(walk->now.ip, epoch);
        if (unlikely(!known))
            break;
        if (!known->ours && (!HAS_LINK_REGISTER || known->frame.module))
            frames[depth++] = known->frame;
        step(walk, &known->rule);
    }
    return depth;
}

unsigned unwind(struct registers start, struct record_frame *frames, unsigned capacity, struct cached_walk *cached)
{
    static const uintptr_t zero;
    if (cached) {
        *cached = (struct cached_walk){.bp = start.bp, .epoch = LOAD(unwind_epoch), .words = cached->words};
        cached->words.count = 0;
    }
    unsigned depth =
        walk_up(&(struct walk){thread_self(), .cached = cached, .now = start, .bp_is_first = true}, frames, capacity);
    if (cached)
        cached->last = memcpy(ARRAY_NEXT(cached->words), &(struct stack_word){&zero, 1}, sizeof *cached->last);
    return depth;
}

unsigned unwind_copy(const struct stack_copy *copy, struct record_frame *frames, unsigned capacity)
{
    return walk_up(&(struct walk){.copy = copy, .now = {copy->ip, copy->sp, copy->bp}, .link = copy->link}, frames,
                   capacity);
}

struct search {
    struct walk walk;
    unsigned steps;
    bool is_past_hook;
    bool is_own, is_signal; /* these four describe the frame just stepped over. The hook's frames are not `is_own` */
    uintptr_t low, high;
};

ALWAYS_INLINE struct search search_from_hook(const void *caller)
{
    /* A hook that is reached by a tail call has no frame of another's between it and the next of ours. */
    return (struct search){{thread_self(), .now = registers_here()}, .is_past_hook = module_is_ours((uintptr_t)caller)};
}

static bool search_on(struct search *search)
{
    struct walk *walk = &search->walk;
    const struct known_address *known =
        walk->now.ip && search->steps++ < MOST_SEARCHED_FRAMES ? frame_at(walk->now.ip, LOAD(unwind_epoch)) : NULL;
    if (!known)
        return false;
    search->is_past_hook |= !known->ours;
    search->is_own = known->ours && search->is_past_hook;
    search->is_signal = known->rule.sp.load && known->rule.ip.base != BASE_UNKNOWN;
    search->low = walk->now.sp;
    step(walk, &known->rule);
    search->high = walk->now.sp;
    return true;
}

unsigned unwind_extents(struct frame_extent *extents, unsigned capacity)
{
    struct search search = search_from_hook(NULL);
    unsigned count = 0;
    for (uintptr_t ip = search.walk.now.ip; count < capacity && search_on(&search); ip = search.walk.now.ip)
        if (!module_is_ours(ip))
            extents[count++] = (struct frame_extent){ip, search.low, search.high};
    return count;
}

bool unwind_is_under_own_call(const void *caller)
{
    struct search search = search_from_hook(caller);
    while (search_on(&search) && !search.is_signal)
        if (search.is_own)
            return true;
    return false;
}

bool unwind_is_in_handler_over_own_call(const void *caller)
{
    struct search search = search_from_hook(caller);
    while (search_on(&search) && !search.is_own)
        if (search.is_signal)
            return true;
    return false;
}

bool unwind_has_left(const void *caller, const void *local)
{
    struct search search = search_from_hook(caller);
    while (search_on(&search))
        if (!search.is_signal && search.low <= (uintptr_t)local && (uintptr_t)local < search.high)
            return !search.is_own;
    return false;
}
