/* The effects on locks. Nothing is known of how such a lock is made, so it cannot be asked who holds it. */
#include "interpose/described/described.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/system.h"

enum { LOCKS_IN_A_WORD = 3 };

/* Within the lock's memory, so that it ends with that. Not at its start, where a pthread mutex may be. */
static const void *identity(const struct act *act)
{
    if ((uintptr_t)act->handle < LOWEST_ADDRESS || act->effect->object.is_int)
        return with_type(act);
    return (const char *)act->handle + 1 + type_of(act->effect)->said->lock_number % LOCKS_IN_A_WORD;
}

static bool begin(struct lock_call *call, const struct invocation *in, const struct act *act)
{
    enum verb verb = act->effect->verb;
    if (in->call.on_driver_thread ||
        !lock_call_begin(call, &type_of(act->effect)->lock, identity(act), in->call.function, in->caller))
        return false;
    call->hold.is_shared = verb == VERB_LOCKS_SHARED || verb == VERB_TRIES_SHARED;
    call->may_give_up = verb == VERB_TRIES || verb == VERB_TRIES_SHARED;
    if (!LOAD(type_of(act->effect)->is_untied) || act->is_open)
        return true;
    return verb == VERB_UNLOCKS && held_find(call->thread, call->hold.lock);
}

void locks_untie(struct invocation *in, struct handle_type *type)
{
    if (!LOAD(type->is_untied) && !__atomic_exchange_n(&type->is_untied, true, __ATOMIC_ACQ_REL))
        note_unchecked(call_place(&in->call), NOWHERE,
                       "%s: from here on a %s may move to another thread while it is held, so those are not checked",
                       in->call.function, type->object.name);
}

/* As most locks do that are free. */
static bool starts_with_zero(const struct act *act)
{
    return !other_tools.valgrind && act->effect->object.source != FROM_TYPE &&
           (uintptr_t)act->handle % sizeof(int) == 0 && system_can_read(act->handle, sizeof(int)) &&
           LOAD(*(const int *)act->handle) == 0;
}

static bool is_held_by_another(const struct lock_call *call)
{
    lock_take(&thread_list.lock);
    bool is_held = lock_holder(&call->hold).number != RECORD_NO_THREAD;
    lock_drop(&thread_list.lock);
    return is_held;
}

static void unlock(struct invocation *in, const struct act *act, struct lock_call *call)
{
    bool sees_every_lock = type_of(act->effect)->said->can_be_tried || !LOAD(in->hook->family->may_lock_unseen);
    if (held_find(call->thread, call->hold.lock) || sees_every_lock || starts_with_zero(act) ||
        is_held_by_another(call))
        on_unlock(call);
    else
        note_unchecked(call_place(&in->call), NOWHERE,
                       "%s: this %s was not seen to be locked. That is a bad unlock, unless a function that is not "
                       "described has taken it",
                       in->call.function, call->hold.type->noun);
}

void lock_before(struct invocation *in, struct act *act)
{
    struct lock_call call;
    if (!begin(&call, in, act) || call.may_give_up)
        return;
    if (act->effect->verb == VERB_UNLOCKS) {
        unlock(in, act, &call);
        return;
    }
    /* Publishing a wait takes a lock that all threads share. */
    act->is_open = act->effect->verb == VERB_HOLDS || locks_of(call.thread)->count || !starts_with_zero(act);
    if (act->is_open)
        on_lock_blocks(&call);
    if (act->effect->verb == VERB_HOLDS) {
        on_lock_wait_ends(&call);
        on_lock_attempted(&call, 0);
    }
}

void lock_after(struct invocation *in, struct act *act, bool succeeded)
{
    struct lock_call call;
    if (act->effect->verb == VERB_UNLOCKS || !begin(&call, in, act))
        return;
    if (act->effect->verb == VERB_HOLDS) {
        if (act->is_open && held_find(call.thread, call.hold.lock))
            on_unlock(&call);
        return;
    }
    if (act->is_open)
        on_lock_wait_ends(&call);
    if (succeeded)
        on_lock_attempted(&call, 0);
}

void lock_created(const struct act *act)
{
    on_lock_create(identity(act));
}

void lock_destroyed(struct invocation *in, const struct act *act)
{
    struct lock_call call;
    if (begin(&call, in, act))
        on_lock_destroy(&call);
}
