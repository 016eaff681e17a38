/* A described call, from its thunk to its return. See define_call_through. */
#include "interpose/described/described.h"
#include "interpose/described/hooks.h"

#include <unwind.h>

/* The calls that one thread has begun, newest first. A coroutine may end one on another thread, hence the lock.
 * An abandoned call may yet return, so its record is kept until another call is made at its place on the stack. */
struct strand {
    struct lock lock;
    struct invocation *open, *abandoned;
};

struct route {
    void *target;
    struct invocation *record;
};

static THREAD_LOCAL struct strand *own_strand;

static size_t bytes_for(const struct hook *hook)
{
    return sizeof(struct invocation) + hook->function->effect_count * sizeof(struct act);
}

static void discard(struct invocation *in)
{
    for (struct invocation *next; in; in = next) {
        next = in->tail;
        arena_free(in, bytes_for(in->hook));
    }
}

static void unlink_from(struct invocation **link, const struct invocation *in)
{
    while (*link && *link != in)
        link = &(*link)->older;
    if (*link)
        *link = in->older;
}

static void discard_abandoned_at(struct strand *strand, const uintptr_t *stack)
{
    struct invocation *in = strand->abandoned;
    while (in && in->stack != stack)
        in = in->older;
    unlink_from(&strand->abandoned, in);
    discard(in);
}

static bool is_tail_call(const struct invocation *in)
{
    return in->caller == described_thunks_returns;
}

/* A callback that ends in a call returns straight to the library, which got to it through a pointer. That is taken for
 * the program's call where it enters a function that is still running. */
static bool is_made_by_library(const struct invocation *in)
{
    uintptr_t caller = (uintptr_t)in->caller;
    bool is_inside = caller >= in->hook->library_start && caller < in->hook->library_end, repeats = false;
    for (const struct invocation *outer = in->strand->open; outer; outer = outer->older) {
        is_inside |= outer->hook->family == in->hook->family && caller >= outer->hook->library_start &&
                     caller < outer->hook->library_end;
        repeats |= outer->hook == in->hook;
    }
    return is_tail_call(in) || (is_inside && (!repeats || call_is_direct(in->caller)));
}

static void join_strand(struct invocation *in)
{
    struct strand *strand = in->strand = own_strand ? own_strand : (own_strand = arena_alloc(sizeof *own_strand));
    lock_take(&strand->lock);
    if (!is_tail_call(in))
        discard_abandoned_at(strand, in->stack);
    in->is_internal = is_made_by_library(in);
    for (const struct invocation *outer = strand->open; outer; outer = outer->older)
        if (outer->hook->family == in->hook->family)
            effects_compare(in, outer);
    in->older = strand->open;
    strand->open = in;
    lock_drop(&strand->lock);
}

static uintptr_t do_nothing(void)
{
    return 0;
}

static struct route begin(const struct hook *hook, const uintptr_t *registers, const uintptr_t *stack,
                          const void *caller, uintptr_t bp)
{
    struct call call;
    const struct invocation *outer = own_strand ? LOAD(own_strand->open) : NULL;
    if ((outer && outer->hides_locks) || (hook->only_uses && interrupts_own_work()))
        return (struct route){hook->real, NULL};
    if (LOAD(hook->family->is_off) || !call_begin(&call, &hook->family->api, hook->name, caller))
        return (struct route){hook->real, NULL};
    struct invocation *in = arena_alloc(bytes_for(hook));
    *in = (struct invocation){bp,   caller,       described_thunks_unwinds,        stack,
                              hook, .call = call, .generation = process.generation};
    effects_read(in, registers, stack);
    join_strand(in);
    effects_before(in);
    void *target = in->is_refused ? (void *)do_nothing : hook->real;
    if (!is_tail_call(in))
        return (struct route){target, in};
    struct invocation *host = (struct invocation *)bp;
    in->tail = host->tail;
    host->tail = in;
    return (struct route){target, NULL};
}

static __attribute__((noinline)) struct route enter_slowly(const struct hook *hook, const uintptr_t *registers,
                                                           const uintptr_t *stack, const void *caller, uintptr_t bp)
{
    struct wide_vectors vectors;
    if (described.has_wide_vectors)
        wide_vectors_save(&vectors);
    int saved_errno = errno;
    struct route route = begin(hook, registers, stack, caller, bp);
    errno = saved_errno;
    if (described.has_wide_vectors)
        wide_vectors_restore(&vectors);
    return route;
}

/* It calls nothing of the C library. */
ALWAYS_INLINE bool uses_are_plain(const struct hook *hook, const uintptr_t *registers)
{
    struct thread *thread = current_thread;
    if (!hook->only_uses || !call_is_routine(thread, &hook->family->api))
        return false;
    for (const struct effect *effect = hook->effects; effect < hook->effects + hook->function->effect_count; effect++) {
        const void *handle = as_handle(effect->object, registers[effect->object.index]);
        const struct object *object = object_find(thread, &type_of(effect)->object, handle);
        if (unlikely(object && !LOAD(object->references)) || unlikely(LOAD(*loan_count(handle))))
            return false;
    }
    return true;
}

struct route described_enter(unsigned index, const uintptr_t *registers, const uintptr_t *stack, const void *caller,
                             uintptr_t bp)
{
    const struct hook *hook = &hooks[index];
    if (likely(uses_are_plain(hook, registers)))
        return (struct route){hook->real, NULL};
    return enter_slowly(hook, registers, stack, caller, bp);
}

/* A forked child has none of its parent's records. */
static bool is_still_checked(struct invocation *in)
{
    in->call.thread = thread_self();
    if (in->hides_locks)
        in->call.thread->in_driver = in->hides_locks = false;
    return in->generation == process.generation && LOAD(process.checking);
}

static void end(struct invocation *in, uintptr_t result)
{
    lock_take(&in->strand->lock);
    unlink_from(in->is_abandoned ? &in->strand->abandoned : &in->strand->open, in);
    lock_drop(&in->strand->lock);
    if (is_still_checked(in)) {
        effects_after(in, result);
        if (!in->is_abandoned)
            call_end(&in->call, true, 0);
    }
}

void described_leave(struct invocation *host, uintptr_t result)
{
    struct wide_vectors vectors;
    if (described.has_wide_vectors)
        wide_vectors_save(&vectors);
    int saved_errno = errno;
    for (struct invocation *in = host->tail; in; in = in->tail)
        end(in, result);
    end(host, result);
    discard(host);
    errno = saved_errno;
    if (described.has_wide_vectors)
        wide_vectors_restore(&vectors);
}

/* Nothing says how far a jump or an exception goes. So all of the thread's calls give up what lasts until they return:
 * one that goes on is checked less, and none that has ended can cause a finding. */
void described_calls_abandon(void)
{
    struct strand *strand = own_strand;
    if (likely(!strand) || interrupts_own_work())
        return;
    int saved_errno = errno;
    for (struct invocation *in; LOAD(strand->open);) {
        lock_take(&strand->lock);
        if ((in = strand->open)) {
            strand->open = in->older;
            in->is_abandoned = true;
            if (!is_tail_call(in)) {
                in->older = strand->abandoned;
                strand->abandoned = in;
            }
        }
        lock_drop(&strand->lock);
        if (in && is_still_checked(in)) {
            effects_abandon(in);
            call_end(&in->call, true, 0);
        }
    }
    errno = saved_errno;
}

_Unwind_Reason_Code described_unwind(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        described_calls_abandon();
    return _URC_CONTINUE_UNWIND;
}
