/* The program's locks, and which thread holds which. A thread changes only its own list.
 *
 * A list can be wrong: a lock may be freed while it is held, or released where we do not look. So a listed lock's
 * memory is never written, and is read only with care, and no finding rests on the list alone if the lock can tell. */
#ifndef TRACER_MODEL_THREADS_HELD_LOCKS_H
#define TRACER_MODEL_THREADS_HELD_LOCKS_H
#include "tracer/log/stack.h"
#include "tracer/os/thread.h"

enum { LOCK_IS_FREE = 0, LOCK_OWNER_UNKNOWN = -1 };

/* What happens when the holder asks again, other than for a second shared hold. */
enum relock {
    RELOCK_HANGS,
    RELOCK_COUNTS,
    RELOCK_FAILS,   /* though the API promises nothing */
    RELOCK_CHECKED, /* it fails, as does a stranger's unlock, and the program has asked for that */
};

struct lock_type {
    const char *api;    /* as in the JSON */
    const char *noun;   /* "mutex" */
    const char *prefix; /* of its short names: "M" */
    enum relock relock;
    bool writers_first;     /* a waiting writer holds back even a reader that holds the lock already */
    bool outlives_owner;    /* robust */
    bool between_processes; /* a forked child does not inherit it */
    bool is_once;           /* held only once in its life, so its place in the order means nothing */

    /* The system's id of the thread that holds it, or one of the two constants above. May be NULL. */
    int (*owner)(const void *lock);
};

static inline int lock_owner(const struct hold *hold)
{
    return hold->type->owner ? hold->type->owner(hold->lock) : LOCK_OWNER_UNKNOWN;
}

/* Equal for all holds of one lock in one of its lives. Even, so that a bit is left for is_shared. */
static inline uint64_t lock_identity(const struct hold *hold)
{
    return ((uintptr_t)hold->lock * 0x9e3779b97f4a7c15U + hold->life) << 1;
}

static inline bool holds_exclude(const struct hold *a, const struct hold *b)
{
    return !a->is_shared || !b->is_shared;
}

static inline uint64_t lock_new_life(struct thread *thread)
{
    enum { LIVES_PER_THREAD_BITS = 36 };
    return ((uint64_t)thread->number << LIVES_PER_THREAD_BITS) + ++thread->locks.lives_begun;
}

/* Many locks are made and unmade with no call, as std::mutex is. So a lock's life is best kept in a word of its own
 * that starts as zero. */
uint64_t lock_life_in(struct thread *thread, uint64_t *word);

/* For a lock with no such word, whose every life begins with lock_begin_life. Neither takes a lock. */
uint64_t lock_life_at(const void *lock);
void lock_begin_life(const void *lock);

/* For short names. */
uint32_t lock_number(const struct hold *hold);

#define HELD_EACH(item, thread) \
    for (struct hold *item = (thread)->locks.held; item < (thread)->locks.held + (thread)->locks.count; item++)

static inline struct hold *held_find(struct thread *thread, const void *lock)
{
    for (unsigned i = LOAD(thread->locks.count); i-- > 0;)
        if (thread->locks.held[i].lock == lock)
            return &thread->locks.held[i];
    return NULL;
}

/* The list must have room. Volatile keeps the count first, for a signal handler that takes a lock. It also keeps the
 * compiler from copying by way of the stack in vectors, which triples the cost of a lock. */
ALWAYS_INLINE void held_push(struct thread *thread, const struct hold *hold)
{
    unsigned index = thread->locks.count;
    struct hold *slot = &thread->locks.held[index];
    *(volatile unsigned *)&thread->locks.count = index + 1;
    *(const void *volatile *)&slot->lock = hold->lock;
    *(volatile uint64_t *)&slot->life = hold->life;
    *(const struct lock_type *volatile *)&slot->type = hold->type;
    *(volatile uintptr_t *)&slot->place.bits = hold->place.bits;
    slot->is_shared = hold->is_shared;
    slot->repeats = 0;
    slot->former_id = 0;
}

void held_remove(struct thread *thread, struct hold *hold);

/* Whether the lock itself agrees. The first is for a lock that is known to be readable. */
bool hold_is_confirmed(const struct thread *thread, const struct hold *hold);
bool hold_is_still_true(const struct thread *thread, const struct hold *hold);

/* These two are called under the thread list's lock. The first gives the hold by which `thread` keeps out `wanted`. */
struct hold *held_against(struct thread *thread, const struct hold *wanted);

struct holder {
    struct thread *thread; /* NULL if it has ended, or is unknown */
    int number;            /* RECORD_NO_THREAD if it is unknown */
    struct place place;
};
struct holder lock_holder(const struct hold *wanted);

void held_locks_thread_ending(struct thread *thread);

/* Fork handlers. */
void held_locks_before_fork(void);
void held_locks_in_parent(void);
void held_locks_in_child(void); /* while the thread still has its old system_id */

#endif
