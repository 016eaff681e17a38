/* A thread must not wait for a lock that it holds, and only the holder may let go of one. */
#include "tracer/checks/locks/lock_checks.h"

static struct finding *finding_at_lock(struct lock_call *call, enum finding_kind kind, enum severity severity,
                                       const char *role)
{
    if (!kind_is_enabled(kind))
        return NULL;
    struct finding *finding = finding_begin(kind, severity, call->hold.type->api, lock_call_place(call), NOWHERE);
    if (!finding)
        return NULL;
    finding_facts(finding, FACT("function", call->function), FACT("thread", call->thread->number),
                  LOCK_FACT("lock", &call->hold));
    finding_part(finding, role, call->hold.place, call->thread->number);
    finding_add_callbacks(finding);
    return finding;
}

static void report_relock(struct lock_call *call, const struct hold *first, enum finding_kind kind,
                          enum severity severity, const char *outcome)
{
    struct finding *finding = finding_at_lock(call, kind, severity, "locked");
    if (!finding)
        return;
    finding_rule(finding, "relock", FACT("outcome", outcome), FACT("is_shared", (bool)first->is_shared),
                 FACT("is_once", call->hold.type->is_once), FACT("in_callback", call->thread->callback_depth != 0));
    if (first->place.bits)
        finding_part(finding, "held", first->place, call->thread->number);
    finding_end(finding);
}

bool check_relock(struct lock_call *call)
{
    const struct hold *wanted = &call->hold, *first = held_find(call->thread, wanted->lock), unlisted = {0};
    const struct lock_type *type = wanted->type;
    if (!first || !hold_is_confirmed(call->thread, first) ||
        (first->is_shared && !wanted->is_shared && unlisted_readers(wanted) < 0))
        first = lock_owner(wanted) == call->thread->system_id ? &unlisted : NULL;
    if (!first || type->relock == RELOCK_COUNTS)
        return false;
    if (!holds_exclude(first, wanted)) {
        if (type->writers_first && !call->may_give_up)
            report_relock(call, first, KIND_DOUBLE_LOCK, SEVERITY_WARNING, "writers-first");
    } else if (type->relock == RELOCK_CHECKED) {
        report_relock(call, first, KIND_API_ERROR, SEVERITY_WARNING, "fails");
    } else if (call->may_give_up) {
        report_relock(call, first, KIND_DOUBLE_LOCK, SEVERITY_WARNING, "gives-up");
    } else if (type->relock == RELOCK_FAILS && !first->is_shared) {
        report_relock(call, first, KIND_DOUBLE_LOCK, SEVERITY_ERROR, "fails-here");
    } else {
        report_relock(call, first, KIND_DOUBLE_LOCK, SEVERITY_ERROR, "hangs");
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

static void add_holder(struct finding *finding, struct holder holder)
{
    finding_facts(finding, FACT("holder", holder.number), FACT("has_ended", !holder.thread));
    if (holder.place.bits)
        finding_part(finding, "held/taking", holder.place, holder.number);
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
    if (owner == call->thread->system_id ||
        (owner == LOCK_OWNER_UNKNOWN &&
         (locks_of(call->thread)->overflows || call->thread->was_seen_late || unlisted_readers(lock) > 0)))
        return;
    bool is_refused = type->relock == RELOCK_COUNTS || type->relock == RELOCK_CHECKED || type->outlives_owner;
    struct holder holder = find_holder(lock, !is_refused);
    bool is_held = owner > 0 || holder.number != RECORD_NO_THREAD;
    if (owner != LOCK_IS_FREE && ((!is_held && type->owner) || may_be_inherited(holder)))
        return;
    bool is_checked = type->relock == RELOCK_CHECKED;
    bool may_be_a_test = type->relock == RELOCK_COUNTS && type->owner && !is_held; /* POSIX has it fail */
    struct finding *finding =
        finding_at_lock(call, is_checked ? KIND_API_ERROR : KIND_BAD_UNLOCK,
                        is_checked || may_be_a_test ? SEVERITY_WARNING : SEVERITY_ERROR, "unlocked");
    if (!finding)
        return;
    finding_rule(finding, is_held ? "others-lock" : "not-locked");
    if (is_held)
        add_holder(finding, holder);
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
    struct finding *finding = finding_at_lock(call, KIND_BAD_UNLOCK, SEVERITY_ERROR, "destroyed");
    if (!finding)
        return;
    finding_rule(finding, "destroyed-held");
    add_holder(finding, holder);
    finding_end(finding);
}
