/* Sparse vector clocks over the chains of order.h, which alone uses them. A clock is shared once it is built. */
#ifndef TRACER_MODEL_ORDER_CLOCK_H
#define TRACER_MODEL_ORDER_CLOCK_H
#include "tracer/os/list.h"

#include <stdbool.h>

/* Nodes that are each ordered after the one before. Positions count from 1, and go on when a chain is reused. */
struct chain {
    uint32_t id;
    uint64_t length, completed;
    const struct lane *lane;
    struct list pending;
    struct link link; /* in the busy or the idle chains */
};

/* A chain up to and including a position. All zero is nothing. */
struct tick {
    struct chain *chain;
    uint64_t position;
};

static inline bool tick_is_pending(struct tick tick)
{
    return tick.chain && tick.position > tick.chain->completed;
}

/* A hash table of ticks. NULL is the empty clock. */
struct clock {
    uint32_t references, count, capacity;
    uint32_t tried_for_reuse; /* the ticks before this index are no chain's end any more */
    uint64_t merged_into;     /* the serial of the node that last took it in */
    bool completed;
    struct tick ticks[];
};

/* Adds a pending tick to a clock that is not shared yet. */
void clock_add(struct clock **clock, struct tick tick);
void clock_add_all(struct clock **clock, const struct clock *other);

bool clock_includes(const struct clock *clock, struct tick tick);
void clock_drop(struct clock *clock);

static inline struct clock *clock_share(struct clock *clock)
{
    if (clock)
        clock->references++;
    return clock;
}

#endif
