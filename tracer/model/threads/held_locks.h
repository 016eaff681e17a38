/* The program's locks, and which thread holds which. A thread changes only its own list.
 *
 * A list can be wrong: a lock may be freed while it is held, or released where we do not look. So a listed lock's
 * memory is never written, and is read only with care, and no finding rests on the list alone if the lock can tell. */
#ifndef TRACER_MODEL_THREADS_HELD_LOCKS_H
#define TRACER_MODEL_THREADS_HELD_LOCKS_H
#include "tracer/log/stack.h"
#include "tracer/model/threads/thread_model.h"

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
    bool is_once;           /* held only once, so its place in the order means nothing */

    /* The system's id of the thread that holds it, or one of the two constants above. May be NULL. */
    int (*owner)(const void *lock);
    unsigned (*readers)(const void *lock); /* how many shared holds it has. May be NULL */
};

static inline int lock_owner(const struct hold *hold)
{
    return hold->type->owner ? hold->type->owner(hold->lock) : LOCK_OWNER_UNKNOWN;
}

static inline bool holds_exclude(const struct hold *a, const struct hold *b)
{
    return !a->is_shared || !b->is_shared;
}

#define HELD_EACH(item, thread) \
    for (struct hold *item = locks_of(thread)->held; item < locks_of(thread)->held + locks_of(thread)->count; item++)

static inline struct hold *held_find(struct thread *thread, const void *lock)
{
    for (unsigned i = LOAD(locks_of(thread)->count); i-- > 0;)
        if (locks_of(thread)->held[i].lock == lock)
            return &locks_of(thread)->held[i];
    return NULL;
}

/* The list must have room. Volatile keeps the count first, for a signal handler that takes a lock. It also keeps the
 * compiler from copying by way of the stack in vectors, which triples the cost of a lock. */
ALWAYS_INLINE void held_push(struct thread *thread, const struct hold *hold)
{
    unsigned index = locks_of(thread)->count;
    struct hold *slot = &locks_of(thread)->held[index];
    *(volatile unsigned *)&locks_of(thread)->count = index + 1;
    *(const void *volatile *)&slot->lock = hold->lock;
    *(const struct lock_type *volatile *)&slot->type = hold->type;
    *(volatile uintptr_t *)&slot->place.bits = hold->place.bits;
    slot->is_shared = hold->is_shared;
    slot->has_made_locks = false;
    slot->repeats = 0;
    slot->former_id = 0;
}

void held_remove(struct thread *thread, struct hold *hold);
void held_remove_within(struct thread *thread, uintptr_t begin, uintptr_t end);

/* A cache makes an entry's lock under its own, and takes it before it lets others see the entry. That cannot wait.
 * The second says so of a lock's first acquisition, while the hold under which it was made lasts. */
void held_note_new_lock(struct thread *thread, const void *lock);
bool held_takes_new_lock(struct thread *thread, const void *lock);

/* Whether the lock itself agrees. The first is for a lock that is known to be readable. */
bool hold_is_confirmed(const struct thread *thread, const struct hold *hold);
bool hold_is_still_true(const struct thread *thread, const struct hold *hold);

/* How many more shared holds a lock has than the lists show. Below 0, a list has one of an earlier lock. */
int unlisted_readers(const struct hold *hold);

/* These two are called under the thread list's lock. The first gives the hold by which `thread` keeps out `wanted`. */
struct hold *held_against(struct thread *thread, const struct hold *wanted);

struct holder {
    struct thread *thread; /* NULL if it has ended, or is unknown */
    int number;            /* RECORD_NO_THREAD if it is unknown */
    struct place place;
};
struct holder lock_holder(const struct hold *wanted);

void held_locks_thread_ending(struct thread *thread);

/* The thread that came along into this process may hold more locks than its list has room for. */
extern bool forked_with_unlisted_locks;

/* Fork handlers. */
void held_locks_before_fork(void);
void held_locks_in_parent(void);
void held_locks_in_child(void); /* while the thread still has its old system_id */

#endif
