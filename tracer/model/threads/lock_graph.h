/* Which locks have been taken while which others were held, and the cycles in that order. Any thread may call this. */
#ifndef TRACER_MODEL_THREADS_LOCK_GRAPH_H
#define TRACER_MODEL_THREADS_LOCK_GRAPH_H
#include "tracer/model/threads/held_locks.h"
#include "tracer/os/process.h"

enum { LONGEST_CYCLE = 12, CHAIN_SETS = 1 << 15, CHAIN_WAYS = 8 };

/* One thread waited for `wanted` while it had `held`. */
struct lock_step {
    struct hold held, wanted;
    int thread;
};

/* Each step wants what the next one holds. */
struct lock_cycle {
    unsigned length;
    struct lock_step steps[LONGEST_CYCLE];
};

/* A chain is a thread's held locks and the one that it takes. Those in this cache need no second look. */
extern __attribute__((visibility("hidden"))) uint64_t known_chains[CHAIN_SETS][CHAIN_WAYS];

/* A forked child learns the order anew. */
ALWAYS_INLINE uint64_t chain_start(void)
{
    return process.generation;
}

ALWAYS_INLINE uint64_t chain_extend(uint64_t chain, const struct hold *hold)
{
    return hash_word(chain + lock_identity(hold) + hold->is_shared);
}

ALWAYS_INLINE bool chain_is_known(uint64_t chain)
{
    for (unsigned way = 0; way < CHAIN_WAYS; way++)
        if (likely(__atomic_load_n(&known_chains[chain % CHAIN_SETS][way], __ATOMIC_RELAXED) == chain))
            return true;
    return false;
}

void chain_remember(uint64_t chain);

/* Adds that the calling thread took `wanted` while it had `held`, one of its list. If that is news and closes a cycle
 * in which all threads could be waiting at once, returns it, for the caller to give to arena_free. */
struct lock_cycle *lock_graph_add(struct thread *thread, const struct hold *held, const struct hold *wanted);

/* The lock at this address is gone. */
void lock_graph_forget(const void *lock);

#endif
