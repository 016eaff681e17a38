/* The ordering engine: which commands are sure to run before which. It knows nothing of memory or of any API.
 * The caller does the locking.
 *
 * A node is BLOCKED while it depends on a shut gate, PENDING from then until the host has seen it complete, and then
 * COMPLETE. A complete node is before every node that becomes pending later: that is the host's clock. Pending nodes
 * are compared by vector clocks over chains. */
#ifndef TRACER_MODEL_ORDER_ORDER_H
#define TRACER_MODEL_ORDER_ORDER_H
#include "tracer/model/order/clock.h"

enum node_state { NODE_BLOCKED, NODE_PENDING, NODE_COMPLETE };

/* A queue's part in ordering. All zero is an empty one. It must outlive its nodes. */
struct lane {
    struct node *barrier; /* holds back everything later */
    struct list leaves;   /* together they come after all of the lane's nodes */
};

struct node {
    uint8_t state;  /* enum node_state */
    bool is_shut;   /* a gate that nothing has opened or been bound to */
    bool is_probe;  /* waits like a command, but nothing can wait for it */
    bool cancelled; /* behind a gate that failed */
    bool is_leaf, is_barrier, is_passed;
    bool is_followed;     /* by a pending one that is no probe */
    bool is_under_way;    /* its call has yet to reach the driver, or to return */
    bool follows_unknown; /* it also waits for something that is no node */
    uint32_t references, blocked_by;
    uint64_t serial;
    uint64_t overlaps_from; /* the first serial that was given out during its call, or 0 */
    struct lane *lane;
    struct tick own, fork;    /* `fork` is one more tick for a shared clock, all of which is before it */
    struct tick unknown_wait; /* the last node, up to this one, that follows something unknown */
    struct clock *clock;
    struct edge *waits, *waiters;
    struct link in_chain, in_lane;
};

struct order {
    const struct order_client {
        void (*unblocked)(struct node *node); /* it has just become pending. Not called for probes */
        void (*completed)(struct node *node);
        void (*unused)(struct node *node); /* its last reference is gone */
    } * client;
    struct list busy_chains, idle_chains;
    uint64_t last_serial;
    uint32_t chain_count, blocked_count;
    uint32_t load;      /* pending nodes and busy chains */
    bool has_cancelled; /* a gate has failed since no node was blocked */
};

/* A node is zeroed, begun, told what it waits for, and submitted. The caller gets a reference if it has none. `lane` may be NULL.
 *
 * Of two calls on one lane that overlap in time, the driver may have taken either first. So a node does not wait for a
 * blocked one of such a call: it could run before that one's gate opens. */
void order_begin(struct order *order, struct node *node, struct lane *lane);
void order_wait_for(struct order *order, struct node *node, struct node *earlier);
void order_wait_for_lane(struct order *order, struct node *node);
void order_submit(struct order *order, struct node *node, bool holds_back_lane);

static inline bool order_may_overtake(const struct node *node, const struct node *earlier)
{
    return earlier->state == NODE_BLOCKED &&
           (earlier->is_under_way || (node->overlaps_from && earlier->serial >= node->overlaps_from));
}

/* A short cut through those four, for a node that waits for its lane alone, holds nothing back and is no probe. It needs
 * a lane that ends in one pending node, at the end of its chain. */
static inline bool order_can_append(const struct lane *lane)
{
    const struct node *last = LIST_ITEM(lane->leaves.first, struct node, in_lane);
    return likely(last && !last->in_lane.next && !lane->barrier && last->state == NODE_PENDING &&
                  last->own.position == last->own.chain->length && last->own.chain->lane == lane);
}
void order_append(struct order *order, struct node *node, struct lane *lane);

/* A pending probe comes after this node too, whose chain is the only busy one. */
static inline void order_stretch_probe(struct node *probe, const struct node *node)
{
    probe->fork = node->own;
}

/* No node will join the lane, so it need not keep its last ones. */
void order_close_lane(struct order *order, struct lane *lane);

/* A gate is an event with no signal yet. The host opens it, or it is bound to the node that will. */
void order_begin_gate(struct order *order, struct node *gate);
void order_open_gate(struct order *order, struct node *gate, bool failed);
void order_bind_gate(struct order *order, struct node *gate, struct node *signaller);

/* A shut gate that a blocked node depends on, or NULL if it waits in a cycle. */
struct node *order_blocking_gate(const struct order *order, struct node *node);

/* For a blocked node that has run all the same: opens the gates whose signals we missed. If it may have failed instead,
 * with another gate, they fail too: nothing can then be said of what waits for them. */
void order_force(struct order *order, struct node *node);

/* The host knows that this node has run, or has started, and so that all before it have run. */
void order_seen_complete(struct order *order, struct node *node);
void order_seen_started(struct order *order, struct node *node);
void order_complete_all_pending(struct order *order);

/* The host may learn unseen that this pending node has started. The second says whether it may so know a node complete. */
void order_expose(struct node *node);
static inline bool order_is_exposed(const struct node *node)
{
    const struct chain *chain = LOAD(node->own.chain);
    return chain && node->own.position <= LOAD(chain->exposed);
}

/* For a pending node and a pending tick, which may be of another order. */
static inline bool order_is_before_fork(const struct node *node, struct tick tick)
{
    return (tick.chain == node->fork.chain && tick.position <= node->fork.position) ||
           clock_includes(node->clock, tick);
}

static inline bool order_includes(const struct node *node, struct tick tick)
{
    return tick.chain == node->own.chain ? tick.position <= node->own.position : order_is_before_fork(node, tick);
}

static inline bool order_precedes(const struct node *first, const struct node *second)
{
    return first != second && order_includes(second, first->own);
}

/* Whether a pending node comes after a wait for something unknown, which may be the end of any other. */
static inline bool order_is_adrift(const struct node *node)
{
    return node->follows_unknown || tick_is_pending(node->unknown_wait);
}

/* The same for one other pending node of the order, which that wait is not before. */
static inline bool order_may_follow_unseen(const struct node *node, const struct node *other)
{
    return order_is_adrift(node) && (node->follows_unknown || !order_includes(other, node->unknown_wait));
}

/* For a pending node: false if all other pending ones are ordered with it. */
static inline bool order_may_be_beside_others(const struct order *order, const struct node *node)
{
    return !node->own.chain || order->busy_chains.first != order->busy_chains.last;
}

/* Whether no node is blocked, and the lane ends in one that comes after all other pending ones. */
bool order_lane_follows_all(const struct order *order, const struct lane *lane);

/* The first for which `wanted` holds, among each chain's last referenced node that is this one or before it. */
struct node *order_find_before(const struct node *node, bool (*wanted)(const struct node *));

/* Visits a pending node and the pending ones before it, each chain from its end, until `visit` gives false there. */
void order_each_up_to(const struct node *node, bool (*visit)(struct node *));

static inline struct node *order_hold(struct node *node)
{
    node->references++;
    return node;
}

void order_end_unused(struct order *order, struct node *node);

static inline void order_drop(struct order *order, struct node *node)
{
    if (!--node->references)
        order_end_unused(order, node);
}

#endif
