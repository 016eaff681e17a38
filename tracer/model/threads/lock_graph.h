/* Which locks have been taken while which others were held, and the cycles in that order. Any thread may call this.
 *
 * A lock is known by its address alone, as its bytes are the program's. So the graph must hear when one is gone. */
#ifndef TRACER_MODEL_THREADS_LOCK_GRAPH_H
#define TRACER_MODEL_THREADS_LOCK_GRAPH_H
#include "tracer/model/threads/handover.h"
#include "tracer/os/process.h"

/* One thread waited for `wanted` while it had `held`. */
struct lock_step {
    struct hold held, wanted;
    struct moment moment;
    bool held_was_initialized, held_is_freeable;
};

/* Each step wants what the next one holds. */
struct lock_cycle {
    unsigned length;
    struct lock_step steps[LONGEST_LOCK_CYCLE];
};

/* Adds that the calling thread took `wanted` while it had `held`, one of its list. If that is news and closes a cycle
 * in which all threads could be waiting at once, returns it, for the caller to give to arena_free. */
struct lock_cycle *lock_graph_add(struct thread *thread, const struct hold *held, const struct hold *wanted);

/* For short names. It also tells a lock from earlier ones at its address. */
uint32_t lock_number(const struct hold *hold);

/* The locks in this memory are gone. This takes no lock unless one of them may be known. */
void lock_graph_forget(uintptr_t begin, uintptr_t end);
void lock_graph_forget_unloaded(void);

/* A call has made this lock, so another call will tell when a new one takes its place. */
void lock_graph_initialized(const void *lock);

extern __attribute__((visibility("hidden"))) struct known_locks {
    unsigned count, freeable; /* while none is in memory that can be freed, a free has nothing to tell */
} known_locks;

/* Addresses are folded into slots of 16 bytes. A bit says whether a known lock may begin in one. */
enum { SLOT_SHIFT = 4, SLOTS = 1 << 24, SLOTS_PER_WORD = 64 };
extern __attribute__((visibility("hidden"))) uint64_t used_slots[SLOTS / SLOTS_PER_WORD];

/* The same for pages, in few enough bits to stay in the processor's cache. They are never cleared. */
enum { LOCK_PAGE_SHIFT = 12, LOCK_PAGES = 1 << 15 };
extern __attribute__((visibility("hidden"))) uint64_t used_pages[LOCK_PAGES / SLOTS_PER_WORD];

ALWAYS_INLINE bool lock_graph_may_know(uintptr_t begin, uintptr_t end)
{
    size_t page = begin >> LOCK_PAGE_SHIFT;
    if (likely(page == (end - 1) >> LOCK_PAGE_SHIFT) &&
        !(LOAD(used_pages[page % LOCK_PAGES / SLOTS_PER_WORD]) >> page % SLOTS_PER_WORD & 1))
        return false;
    size_t first = begin >> SLOT_SHIFT, last = (end - 1) >> SLOT_SHIFT, skipped = first % SLOTS_PER_WORD;
    uint64_t low = LOAD(used_slots[first % SLOTS / SLOTS_PER_WORD]);
    uint64_t high = LOAD(used_slots[last % SLOTS / SLOTS_PER_WORD]);
    uint64_t from_first = low >> skipped | high << 1 << (SLOTS_PER_WORD - 1 - skipped);
    return last - first >= SLOTS_PER_WORD || from_first << (SLOTS_PER_WORD - 1 - (last - first));
}

/* A chain is a thread's held locks and the one that it takes. Those in this cache need no second look. */
enum { CHAIN_SETS = 1 << 15, CHAIN_WAYS = 8, CHAIN_SALTS = 1 << 13 };
extern __attribute__((visibility("hidden"))) uint64_t known_chains[CHAIN_SETS][CHAIN_WAYS];
extern __attribute__((visibility("hidden"))) uint64_t chain_salts[CHAIN_SALTS];

/* It changes when the lock is forgotten, which puts that lock's chains out of the cache. */
ALWAYS_INLINE uint64_t *chain_salt(const void *lock)
{
    return &chain_salts[(uintptr_t)lock / sizeof(void *) % CHAIN_SALTS];
}

/* A forked child learns the order anew. */
ALWAYS_INLINE uint64_t chain_start(void)
{
    return (uint64_t)process.generation << 48;
}

ALWAYS_INLINE uint64_t chain_extend(uint64_t chain, const struct hold *hold)
{
    return hash_word(chain + (uintptr_t)hold->lock + hold->is_shared + LOAD(*chain_salt(hold->lock)));
}

ALWAYS_INLINE bool chain_is_known(uint64_t chain)
{
    for (unsigned way = 0; way < CHAIN_WAYS; way++)
        if (likely(__atomic_load_n(&known_chains[chain % CHAIN_SETS][way], __ATOMIC_RELAXED) == chain))
            return true;
    return false;
}

void chain_remember(uint64_t chain);

#endif
