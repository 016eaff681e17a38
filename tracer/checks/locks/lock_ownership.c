/* A thread must not wait for a lock that it holds, and only the holder may let go of one. */
#include "tracer/checks/locks/lock_checks.h"

static struct finding *finding_at_lock(struct lock_call *call, enum finding_kind kind, enum severity severity,
                                       const char *role, const char *heading)
{
    if (!kind_is_enabled(kind))
        return NULL;
    struct finding *finding = finding_begin(kind, severity, call->hold.type->api, lock_call_place(call), NOWHERE);
    if (!finding)
        return NULL;
    finding_message(finding, "%s: ", call->function);
    finding_part(finding, role, call->hold.place, call->thread->number, "%s", heading);
    finding_add_callbacks(finding);
    return finding;
}

static void report_relock(struct lock_call *call, const struct hold *first, enum finding_kind kind,
                          enum severity severity, const char *outcome)
{
    struct finding *finding = finding_at_lock(call, kind, severity, "locked", "taken again");
    if (!finding)
        return;
    struct name name = lock_name(&call->hold);
    finding_message(finding, "thread T%d already holds %s%s, %s", call->thread->number, name.text, lock_mode(first),
                    outcome);
    if (first->place.bits)
        finding_part(finding, "held", first->place, call->thread->number, "%s first taken", name.text);
    if (call->hold.type->is_once)
        finding_help(finding, "the initializer must not call anything that needs its own result.");
    else if (call->thread->callback_depth)
        finding_help(finding, "unlock before the call that runs the callback, or keep the lock out of the callback.");
    else if (first->is_shared)
        finding_help(finding, "let go of the read lock first, or take the lock for writing from the start.");
    else
        finding_help(finding, "unlock before calling code that takes the same lock, and on every early return.");
    finding_end(finding);
}

bool check_relock(struct lock_call *call)
{
    const struct hold *wanted = &call->hold, *first = held_find(call->thread, wanted->lock), unlisted = {0};
    const struct lock_type *type = wanted->type;
    if (!first || first->life != wanted->life || !hold_is_confirmed(call->thread, first))
        first = lock_owner(wanted) == call->thread->system_id ? &unlisted : NULL;
    if (!first || type->relock == RELOCK_COUNTS)
        return false;
    if (!holds_exclude(first, wanted)) {
        if (type->writers_first && !call->may_give_up)
            report_relock(call, first, KIND_DOUBLE_LOCK, SEVERITY_WARNING,
                          "which prefers writers: the thread hangs if a writer comes between the two");
    } else if (type->relock == RELOCK_CHECKED) {
        report_relock(call, first, KIND_API_ERROR, SEVERITY_WARNING, "so the call fails");
    } else if (call->may_give_up) {
        report_relock(call, first, KIND_DOUBLE_LOCK, SEVERITY_WARNING, "so the call cannot succeed");
    } else if (type->relock == RELOCK_FAILS && !first->is_shared) {
        report_relock(call, first, KIND_DOUBLE_LOCK, SEVERITY_ERROR, "so the call fails here and may hang elsewhere");
    } else {
        report_relock(call, first, KIND_DOUBLE_LOCK, SEVERITY_ERROR, "and would wait for itself for ever");
        return kind_is_enabled(KIND_DOUBLE_LOCK);
    }
    return false;
}

/* With `is_released`, the holder's list learns that the lock is no longer its own. */
static struct holder find_holder(const struct hold *lock, bool is_released)
{
    lock_take(&thread_list.lock);
    struct holder holder = lock_holder(lock);
    struct hold *listed = holder.thread && is_released ? held_find(holder.thread, lock->lock) : NULL;
    const void *expected = lock->lock;
    if (listed)
        __atomic_compare_exchange_n(&listed->lock, &expected, NULL, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    lock_drop(&thread_list.lock);
    return holder;
}

static void add_holder(struct finding *finding, const struct hold *lock, struct holder holder)
{
    if (holder.number == RECORD_NO_THREAD)
        finding_message(finding, "another thread or process");
    else
        finding_message(finding, "thread T%d%s", holder.number, holder.thread ? "" : ", which has ended");
    if (holder.place.bits)
        finding_part(finding, "held", holder.place, holder.number, "%s taken", lock_name(lock).text);
}

/* A forked child may tidy up after its parent's threads. */
static bool may_be_inherited(struct holder holder)
{
    return holder.number == RECORD_NO_THREAD && process.generation > 1;
}

void check_unlisted_unlock(struct lock_call *call)
{
    const struct hold *lock = &call->hold;
    const struct lock_type *type = lock->type;
    int owner = lock_owner(lock);
    if (owner == call->thread->system_id || (owner == LOCK_OWNER_UNKNOWN && call->thread->locks.overflows))
        return;
    bool is_refused = type->relock == RELOCK_COUNTS || type->relock == RELOCK_CHECKED || type->outlives_owner;
    struct holder holder = find_holder(lock, !is_refused);
    bool is_held = owner > 0 || holder.number != RECORD_NO_THREAD;
    if (owner != LOCK_IS_FREE && ((!is_held && type->owner) || may_be_inherited(holder)))
        return;
    bool is_checked = type->relock == RELOCK_CHECKED;
    struct finding *finding = finding_at_lock(call, is_checked ? KIND_API_ERROR : KIND_BAD_UNLOCK,
                                              is_checked ? SEVERITY_WARNING : SEVERITY_ERROR, "unlocked", "released");
    if (!finding)
        return;
    finding_message(finding, "thread T%d releases %s, which is %s", call->thread->number, lock_name(lock).text,
                    is_held ? "held by " : "not locked");
    if (is_held)
        add_holder(finding, lock, holder);
    finding_help(finding, is_held
                              ? "unlock on the thread that locked. To signal another thread, use a semaphore or a "
                                "condition variable."
                              : "look for a path that unlocks twice, or that skips the lock or ignores its failure.");
    finding_end(finding);
}

void check_not_held(struct lock_call *call)
{
    const struct hold *lock = &call->hold;
    int owner = lock_owner(lock);
    if (owner == LOCK_IS_FREE)
        return;
    struct holder holder = find_holder(lock, false);
    const struct hold *own = held_find(call->thread, lock->lock);
    if (holder.number == RECORD_NO_THREAD || (own && own->former_id) || (!holder.thread && lock->type->outlives_owner))
        return;
    struct finding *finding = finding_at_lock(call, KIND_BAD_UNLOCK, SEVERITY_ERROR, "destroyed", "destroyed");
    if (!finding)
        return;
    finding_message(finding, "%s is destroyed while it is held by ", lock_name(lock).text);
    add_holder(finding, lock, holder);
    finding_help(finding, "unlock it first, and make sure that no other thread still uses it.");
    finding_end(finding);
}
