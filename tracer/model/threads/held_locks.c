#include "tracer/model/threads/held_locks.h"

#include "tracer/os/system.h"

enum { LIFE_BUCKETS = 1 << 14, NUMBER_BUCKETS = 1 << 12, MOST_ABANDONED = 64 };

/* Locks that share a bucket cut each other's lives short. That loses their history, and invents none. */
static uint32_t lives[LIFE_BUCKETS];

/* The latest locks whose holders ended. Guarded by the thread list's lock. */
static FORK_RESET struct {
    struct abandoned {
        struct hold hold;
        int thread;
    } locks[MOST_ABANDONED];
    unsigned count;
} abandoned;

uint64_t lock_life_in(struct thread *thread, uint64_t *word)
{
    uint64_t life = LOAD(*word);
    if (likely(life))
        return life;
    uint64_t fresh = lock_new_life(thread);
    return __atomic_compare_exchange_n(word, &life, fresh, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) ? fresh : life;
}

static uint32_t *life_bucket(const void *lock)
{
    return &lives[hash_word((uintptr_t)lock) % LIFE_BUCKETS];
}

uint64_t lock_life_at(const void *lock)
{
    return LOAD(*life_bucket(lock));
}

void lock_begin_life(const void *lock)
{
    ADD(*life_bucket(lock), 1);
}

uint32_t lock_number(const struct hold *hold)
{
    enum { PROBES = 8 };
    static uint64_t numbered[NUMBER_BUCKETS]; /* the high half of a hash, and the number */
    static uint32_t last_number;
    uint64_t hash = hash_word(lock_identity(hold)), *slot = NULL;
    for (unsigned probe = 0; probe < PROBES; probe++) {
        slot = &numbered[(hash + probe) % NUMBER_BUCKETS];
        uint64_t known = LOAD(*slot);
        if (!known)
            break;
        if (known >> 32 == hash >> 32)
            return (uint32_t)known;
    }
    uint64_t known = LOAD(*slot), fresh = (hash >> 32 << 32) + ADD(last_number, 1);
    while (known >> 32 != hash >> 32)
        if (__atomic_compare_exchange_n(slot, &known, fresh, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            return (uint32_t)fresh;
    return (uint32_t)known;
}

void held_remove(struct thread *thread, struct hold *hold)
{
    for (const struct hold *last = thread->locks.held + thread->locks.count - 1; hold < last; hold++)
        hold[0] = hold[1];
    thread->locks.count--;
}

bool hold_is_confirmed(const struct thread *thread, const struct hold *hold)
{
    int owner = lock_owner(hold);
    return owner == LOCK_OWNER_UNKNOWN ||
           (owner != LOCK_IS_FREE && (owner == thread->system_id || owner == hold->former_id));
}

bool hold_is_still_true(const struct thread *thread, const struct hold *hold)
{
    enum { LARGEST_LOCK_BYTES = 56 };
    return hold->lock && system_can_read(hold->lock, 1) &&
           /* A small lock at the end of a mapping is given the benefit of the doubt. */
           (!system_can_read(hold->lock, LARGEST_LOCK_BYTES) || hold_is_confirmed(thread, hold));
}

struct hold *held_against(struct thread *thread, const struct hold *wanted)
{
    struct hold *listed = held_find(thread, wanted->lock);
    if (!listed)
        return NULL;
    struct hold hold = *listed; /* a thread that runs may be rewriting it */
    hold.lock = wanted->lock;
    hold.type = wanted->type;
    return hold.life == wanted->life && holds_exclude(&hold, wanted) && hold_is_confirmed(thread, &hold) ? listed
                                                                                                         : NULL;
}

struct holder lock_holder(const struct hold *wanted)
{
    int owner = lock_owner(wanted);
    LIST_EACH (struct thread, thread, thread_list.live, link) {
        const struct hold *hold = held_against(thread, wanted);
        if (hold || (owner > 0 && LOAD(thread->system_id) == owner))
            return (struct holder){thread, thread->number, hold ? hold->place : NOWHERE};
    }
    for (unsigned age = 1; age <= smaller(abandoned.count, MOST_ABANDONED); age++) {
        const struct abandoned *left = &abandoned.locks[(abandoned.count - age) % MOST_ABANDONED];
        if (lock_identity(&left->hold) == lock_identity(wanted) && owner != LOCK_IS_FREE &&
            (owner == LOCK_OWNER_UNKNOWN || owner == left->hold.former_id))
            return (struct holder){NULL, left->thread, left->hold.place};
    }
    return (struct holder){.number = RECORD_NO_THREAD};
}

void held_locks_thread_ending(struct thread *thread)
{
    if (!thread->locks.count && !thread->locks.wanted.lock)
        return;
    lock_take(&thread_list.lock);
    thread->locks.wanted.lock = NULL;
    HELD_EACH (hold, thread) {
        struct abandoned *left = &abandoned.locks[abandoned.count++ % MOST_ABANDONED];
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
        thread->in_driver = thread->locks.paused_for_fork = true;
}

void held_locks_in_parent(void)
{
    struct thread *thread = current_thread;
    if (thread && thread->locks.paused_for_fork)
        thread->in_driver = thread->locks.paused_for_fork = false;
}

void held_locks_in_child(void)
{
    struct thread *thread = current_thread;
    held_locks_in_parent();
    for (unsigned i = thread ? thread->locks.count : 0; i-- > 0;) {
        struct hold *hold = &thread->locks.held[i];
        if (hold->type->between_processes)
            held_remove(thread, hold);
        else if (!hold->former_id)
            hold->former_id = thread->system_id;
    }
}
