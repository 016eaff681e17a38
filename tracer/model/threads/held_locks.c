#include "tracer/model/threads/held_locks.h"

#include "tracer/os/system.h"

/* The latest locks whose holders ended. Guarded by the thread list's lock. */
static FORK_RESET struct {
    struct abandoned {
        struct hold hold;
        int thread;
    } locks[MOST_ABANDONED_LOCKS];
    unsigned count;
} abandoned;

bool forked_with_unlisted_locks;

void held_remove(struct thread *thread, struct hold *hold)
{
    for (const struct hold *last = locks_of(thread)->held + locks_of(thread)->count - 1; hold < last; hold++)
        hold[0] = hold[1];
    locks_of(thread)->count--;
}

void held_remove_within(struct thread *thread, uintptr_t begin, uintptr_t end)
{
    for (unsigned i = locks_of(thread)->count; i-- > 0;)
        if ((uintptr_t)locks_of(thread)->held[i].lock - begin < end - begin)
            held_remove(thread, &locks_of(thread)->held[i]);
}

void held_note_new_lock(struct thread *thread, const void *lock)
{
    if (!locks_of(thread)->count)
        return;
    struct hold *guard = &locks_of(thread)->held[locks_of(thread)->count - 1];
    struct new_lock *made = locks_of(thread)->made;
    for (unsigned i = MOST_NEW_LOCKS - 1; i > 0; i--) {
        bool is_of_earlier_hold = made[i - 1].guard == guard->lock && !guard->has_made_locks;
        made[i] = is_of_earlier_hold ? (struct new_lock){0} : made[i - 1];
    }
    made[0] = (struct new_lock){lock, guard->lock};
    guard->has_made_locks = true;
}

bool held_takes_new_lock(struct thread *thread, const void *lock)
{
    for (struct new_lock *made = locks_of(thread)->made; made < locks_of(thread)->made + MOST_NEW_LOCKS; made++) {
        if (made->lock == lock) {
            const struct hold *guard = held_find(thread, made->guard);
            made->lock = NULL;
            return guard && guard->has_made_locks;
        }
    }
    return false;
}

bool hold_is_confirmed(const struct thread *thread, const struct hold *hold)
{
    int owner = lock_owner(hold);
    if (owner == LOCK_OWNER_UNKNOWN) /* a forked child may have put a new lock in its place */
        return !hold->former_id || hold->is_shared || !hold->type->owner;
    return owner != LOCK_IS_FREE && (owner == thread->system_id || owner == hold->former_id);
}

bool hold_is_still_true(const struct thread *thread, const struct hold *hold)
{
    enum { LARGEST_LOCK_BYTES = 56 };
    return hold->lock && system_can_read(hold->lock, 1) &&
           /* A small lock at the end of a mapping is given the benefit of the doubt. */
           (!system_can_read(hold->lock, LARGEST_LOCK_BYTES) || hold_is_confirmed(thread, hold));
}

int unlisted_readers(const struct hold *hold)
{
    if (!hold->type->readers)
        return 0;
    unsigned before = hold->type->readers(hold->lock), listed = 0;
    lock_take(&thread_list.lock);
    LIST_EACH (struct thread, thread, thread_list.live, link) {
        const struct hold *found = held_find(thread, hold->lock);
        listed += found && found->is_shared ? 1 + found->repeats : 0;
    }
    lock_drop(&thread_list.lock);
    return (int)(larger(before, hold->type->readers(hold->lock)) - listed);
}

struct hold *held_against(struct thread *thread, const struct hold *wanted)
{
    struct hold *listed = held_find(thread, wanted->lock);
    if (!listed)
        return NULL;
    struct hold hold = *listed; /* a thread that runs may be rewriting it */
    hold.lock = wanted->lock;
    hold.type = wanted->type;
    return holds_exclude(&hold, wanted) && hold_is_confirmed(thread, &hold) ? listed : NULL;
}

struct holder lock_holder(const struct hold *wanted)
{
    int owner = lock_owner(wanted);
    LIST_EACH (struct thread, thread, thread_list.live, link) {
        const struct hold *hold = held_against(thread, wanted);
        if (hold || (owner > 0 && LOAD(thread->system_id) == owner))
            return (struct holder){thread, thread->number, hold ? hold->place : NOWHERE};
    }
    for (unsigned age = 1; age <= smaller(abandoned.count, MOST_ABANDONED_LOCKS); age++) {
        const struct abandoned *left = &abandoned.locks[(abandoned.count - age) % MOST_ABANDONED_LOCKS];
        if (left->hold.lock == wanted->lock && owner != LOCK_IS_FREE &&
            (owner == LOCK_OWNER_UNKNOWN || owner == left->hold.former_id))
            return (struct holder){NULL, left->thread, left->hold.place};
    }
    return (struct holder){.number = RECORD_NO_THREAD};
}

void held_locks_thread_ending(struct thread *thread)
{
    if (!locks_of(thread)->count)
        return;
    lock_take(&thread_list.lock);
    HELD_EACH (hold, thread) {
        struct abandoned *left = &abandoned.locks[abandoned.count++ % MOST_ABANDONED_LOCKS];
        *left = (struct abandoned){*hold, thread->number};
        left->hold.former_id = thread->system_id;
    }
    lock_drop(&thread_list.lock);
}

/* Handlers that were registered before ours, such as an allocator's, run between ours. In the child they would find
 * our own locks as the vanished threads left them, so we look away. */
void held_locks_before_fork(void)
{
    struct thread *thread = current_thread;
    if (thread && !thread->in_driver)
        thread->in_driver = thread->paused_for_fork = true;
}

void held_locks_in_parent(void)
{
    struct thread *thread = current_thread;
    if (thread && thread->paused_for_fork)
        thread->in_driver = thread->paused_for_fork = false;
}

void held_locks_in_child(void)
{
    struct thread *thread = current_thread;
    held_locks_in_parent();
    forked_with_unlisted_locks |= thread && locks_of(thread)->overflows;
    for (unsigned i = thread ? locks_of(thread)->count : 0; i-- > 0;) {
        struct hold *hold = &locks_of(thread)->held[i];
        if (hold->type->between_processes)
            held_remove(thread, hold);
        else if (!hold->former_id)
            hold->former_id = thread->system_id;
    }
}
