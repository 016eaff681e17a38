/* Sparse vector clocks over the chains of order.h. The caller does the locking.
 *
 * A clock is a tree by chain number. Clocks share the branches that they agree on, so one that knows a tick more than
 * another costs one path, however many chains it knows. Where that path is long, a few new ticks are stacked on top of
 * the tree instead, and go into it together. */
#ifndef TRACER_MODEL_ORDER_CLOCK_H
#define TRACER_MODEL_ORDER_CLOCK_H
#include "tracer/os/list.h"

#include <stdbool.h>

/* Nodes that are each ordered after the one before. Positions count from 1, and go on when a chain is reused. */
struct chain {
    uint32_t id;
    uint64_t length, completed;
    uint64_t exposed; /* the host may have learned unseen that it is complete up to here */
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
    return tick.chain && tick.position > LOAD(tick.chain->completed);
}

/* What has been done for all ticks of a branch, and need not be done again. */
enum clock_mark { CLOCK_UNMARKED = 0, CLOCK_COMPLETED = 1, CLOCK_EXPOSED = 2, CLOCK_TRIED_FOR_REUSE = 4 };

enum { CLOCK_TICK_BITS = 2, CLOCK_BRANCH_BITS = 3 };

/* NULL is the empty clock. A branch may be lower than its place allows, and then holds the lowest numbers there. */
struct clock {
    uint32_t references;
    uint8_t height, marks;
    uint8_t stacked;              /* how many ticks lie on the tree. With any, this is only the uppermost */
    uint64_t serial, included_in; /* the second is the serial of a branch that knows at least as much */
    union {
        struct tick ticks[1 << CLOCK_TICK_BITS];
        struct clock *branches[1 << CLOCK_BRANCH_BITS];
        struct {
            struct tick top;
            struct clock *under;
        };
    };
};

/* These change the caller's own reference. Others who share the clock keep it as it was. */
void clock_add(struct clock **clock, struct tick tick);
void clock_add_all(struct clock **clock, struct clock *other);

bool clock_includes(const struct clock *clock, struct tick tick);

/* Visits the pending ticks until `visit` returns true, and says whether it did. Skips the branches that have `mark`,
 * and gives it to those that it finishes. After a chain's last tick, it may visit an earlier one too. */
bool clock_visit(struct clock *clock, enum clock_mark mark, bool (*visit)(struct tick, void *), void *argument);

void clock_free(struct clock *clock);

static inline void clock_drop(struct clock *clock)
{
    if (clock && --clock->references == 0)
        clock_free(clock);
}

static inline struct clock *clock_share(struct clock *clock)
{
    if (clock)
        clock->references++;
    return clock;
}

#endif
