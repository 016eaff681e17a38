#include "tracer/model/order/order.h"

#include "tracer/os/arena.h"

/* Kept only while `to` is blocked. Holds a reference to `from`. */
struct edge {
    struct node *from, *to;
    struct edge *next_wait, *next_waiter;
};

static void leave_chain(struct order *order, struct node *node)
{
    if (node->own.chain) {
        list_remove(&node->own.chain->pending, &node->in_chain);
        order->load--;
    }
    clock_drop(node->clock);
    node->clock = NULL;
}

void order_end_unused(struct order *order, struct node *node)
{
    if (node->state == NODE_PENDING)
        leave_chain(order, node);
    order->client->unused(node);
}

static void stop_being_leaf(struct order *order, struct node *node)
{
    if (!node->is_leaf)
        return;
    node->is_leaf = false;
    list_remove(&node->lane->leaves, &node->in_lane);
    order_drop(order, node);
}

void order_begin(struct order *order, struct node *node, struct lane *lane)
{
    node->references = 1;
    node->serial = ++order->last_serial;
    node->lane = lane;
    if (lane && lane->barrier)
        order_wait_for(order, node, lane->barrier);
}

void order_wait_for(struct order *order, struct node *node, struct node *earlier)
{
    if (earlier->state == NODE_COMPLETE)
        return;
    if (!node->waits || node->waits->from != earlier) {
        struct edge *edge = arena_alloc(sizeof *edge);
        *edge = (struct edge){.from = order_hold(earlier), .to = node, .next_wait = node->waits};
        node->waits = edge;
        if (earlier->state == NODE_BLOCKED) {
            edge->next_waiter = earlier->waiters;
            earlier->waiters = edge;
            node->blocked_by++;
        }
    }
    if (!node->is_probe && earlier->lane == node->lane)
        stop_being_leaf(order, earlier);
}

void order_wait_for_lane(struct order *order, struct node *node)
{
    for (struct link *link = node->lane->leaves.first, *next; link; link = next) {
        next = link->next;
        order_wait_for(order, node, CONTAINER_OF(link, struct node, in_lane));
    }
}

static bool can_extend(struct tick tick, const struct node *node)
{
    return !node->is_probe && tick_is_pending(tick) && tick.position == tick.chain->length &&
           tick.chain->lane == node->lane;
}

static void fold_fork_into_clock(struct node *node)
{
    if (!tick_is_pending(node->fork))
        return;
    struct clock *folded = NULL;
    clock_add_all(&folded, node->clock);
    clock_add(&folded, node->fork);
    clock_drop(node->clock);
    node->clock = folded;
    node->fork = (struct tick){0};
}

/* With one predecessor, which is the usual case, the clock is shared and nothing is copied. */
static void inherit_clock(struct node *node, struct node *earlier)
{
    if (can_extend(earlier->own, node)) {
        node->fork = earlier->fork;
    } else {
        fold_fork_into_clock(earlier);
        node->fork = earlier->own;
    }
    node->clock = clock_share(earlier->clock);
}

static void merge_clock(struct node *node, const struct node *earlier)
{
    if (earlier->clock && earlier->clock->merged_into != node->serial) {
        earlier->clock->merged_into = node->serial;
        clock_add_all(&node->clock, earlier->clock);
    }
    clock_add(&node->clock, earlier->own);
    clock_add(&node->clock, earlier->fork);
}

/* Returns the chain of a direct predecessor that the node can go on, if there is one. */
static struct chain *build_clock(struct node *node)
{
    struct node *last = NULL;
    struct chain *chain = NULL;
    unsigned count = 0;
    for (const struct edge *edge = node->waits; edge; edge = edge->next_wait) {
        if (edge->from->state != NODE_PENDING)
            continue;
        last = edge->from;
        count++;
        if (can_extend(last->own, node))
            chain = last->own.chain;
    }
    if (count == 1)
        inherit_clock(node, last);
    for (const struct edge *edge = node->waits; count > 1 && edge; edge = edge->next_wait)
        if (edge->from->state == NODE_PENDING)
            merge_clock(node, edge->from);
    return chain;
}

/* Reusing a chain that ends before the node keeps a loop of forks and joins as narrow as one round. */
static struct chain *another_chain(struct order *order, const struct node *node)
{
    struct clock *clock = node->clock;
    while (clock && clock->tried_for_reuse < clock->capacity) {
        struct tick tick = clock->ticks[clock->tried_for_reuse++];
        if (can_extend(tick, node))
            return tick.chain;
    }
    struct chain *chain = LIST_ITEM(order->idle_chains.last, struct chain, link);
    if (chain) {
        list_remove(&order->idle_chains, &chain->link);
    } else {
        chain = arena_alloc(sizeof *chain);
        chain->id = ++order->chain_count;
    }
    chain->lane = node->lane;
    list_append(&order->busy_chains, &chain->link);
    order->load++;
    return chain;
}

static void drop_edges(struct order *order, struct node *node)
{
    for (struct edge *edge; (edge = node->waits);) {
        node->waits = edge->next_wait;
        order_drop(order, edge->from);
        arena_free(edge, sizeof *edge);
    }
}

ALWAYS_INLINE void join_chain(struct order *order, struct node *node, struct chain *chain)
{
    node->own = (struct tick){chain, ++chain->length};
    list_append(&chain->pending, &node->in_chain);
    order->load++;
    order->client->unblocked(node);
}

static void make_pending(struct order *order, struct node *node)
{
    struct chain *chain = build_clock(node);
    drop_edges(order, node);
    STORE(node->state, NODE_PENDING);
    if (!node->is_probe)
        join_chain(order, node, chain ? chain : another_chain(order, node));
}

static void collect_waiters(struct node *node, struct list *ready)
{
    for (struct edge *edge = node->waiters; edge; edge = edge->next_waiter) {
        edge->to->cancelled |= node->cancelled;
        if (--edge->to->blocked_by == 0)
            list_append(ready, &edge->to->in_chain);
    }
    node->waiters = NULL;
}

/* A blocked node holds a reference to itself. */
static void block(struct order *order, struct node *node)
{
    order_hold(node);
    order->blocked_count++;
}

static void unblock_all(struct order *order, struct list *ready)
{
    for (struct node *node; (node = LIST_ITEM(ready->first, struct node, in_chain));) {
        list_remove(ready, &node->in_chain);
        order->blocked_count--;
        make_pending(order, node);
        collect_waiters(node, ready);
        order_drop(order, node);
    }
}

void order_submit(struct order *order, struct node *node, bool holds_back_lane)
{
    struct lane *lane = node->lane;
    if (lane && !node->is_probe) {
        node->is_leaf = true;
        list_append(&lane->leaves, &order_hold(node)->in_lane);
        if (holds_back_lane) {
            if (lane->barrier)
                order_drop(order, lane->barrier);
            lane->barrier = order_hold(node);
        }
    }
    if (node->blocked_by)
        block(order, node);
    else
        make_pending(order, node);
}

void order_append(struct order *order, struct node *node, struct lane *lane)
{
    struct node *last = CONTAINER_OF(lane->leaves.first, struct node, in_lane);
    struct chain *chain = last->own.chain;
    node->serial = ++order->last_serial;
    node->lane = lane;
    node->fork = last->fork;
    node->clock = clock_share(last->clock);
    node->is_leaf = true;
    lane->leaves.first = lane->leaves.last = &order_hold(node)->in_lane;
    last->is_leaf = false;
    order_drop(order, last);
    STORE(node->state, NODE_PENDING);
    join_chain(order, node, chain);
}

static void complete(struct order *order, struct node *node)
{
    order_hold(node);
    leave_chain(order, node);
    STORE(node->state, NODE_COMPLETE);
    stop_being_leaf(order, node);
    if (node->lane && node->lane->barrier == node) {
        node->lane->barrier = NULL;
        order_drop(order, node);
    }
    order->client->completed(node);
    order_drop(order, node);
}

void order_begin_gate(struct order *order, struct node *gate)
{
    order_begin(order, gate, NULL);
    gate->is_shut = true;
    block(order, gate);
}

void order_open_gate(struct order *order, struct node *gate, bool failed)
{
    struct list ready = {0};
    gate->is_shut = false;
    gate->cancelled = failed;
    order->blocked_count--;
    collect_waiters(gate, &ready);
    complete(order, gate);
    order_drop(order, gate);
    unblock_all(order, &ready);
}

void order_bind_gate(struct order *order, struct node *gate, struct node *signaller)
{
    gate->is_shut = false;
    order_wait_for(order, gate, signaller);
    if (gate->blocked_by)
        return;
    struct list ready = {0};
    list_append(&ready, &gate->in_chain);
    unblock_all(order, &ready);
}

struct node *order_blocking_gate(const struct order *order, struct node *node)
{
    for (uint32_t steps = order->blocked_count; !node->is_shut; steps--) {
        const struct edge *edge = node->waits;
        while (edge && edge->from->state != NODE_BLOCKED)
            edge = edge->next_wait;
        if (!edge || !steps)
            return NULL;
        node = edge->from;
    }
    return node;
}

void order_force(struct order *order, struct node *node)
{
    for (struct node *gate; node->state == NODE_BLOCKED && (gate = order_blocking_gate(order, node));)
        order_open_gate(order, gate, false);
}

static void complete_up_to(struct order *order, struct tick tick)
{
    if (!tick_is_pending(tick))
        return;
    struct chain *chain = tick.chain;
    chain->completed = tick.position;
    for (struct node *node;
         (node = LIST_ITEM(chain->pending.first, struct node, in_chain)) && node->own.position <= tick.position;)
        complete(order, node);
    if (chain->completed == chain->length) {
        list_remove(&order->busy_chains, &chain->link);
        list_append(&order->idle_chains, &chain->link);
        order->load--;
    }
}

void order_seen_complete(struct order *order, struct node *node)
{
    order_force(order, order_hold(node));
    if (node->state == NODE_PENDING) {
        struct clock *clock = node->clock;
        for (uint32_t i = 0; clock && !clock->completed && i < clock->capacity; i++)
            complete_up_to(order, clock->ticks[i]);
        if (clock)
            clock->completed = true;
        complete_up_to(order, node->fork);
        if (node->is_probe)
            complete(order, node);
        else
            complete_up_to(order, node->own);
    }
    order_drop(order, node);
}

void order_complete_all_pending(struct order *order)
{
    for (struct chain *chain; (chain = LIST_ITEM(order->busy_chains.first, struct chain, link));)
        complete_up_to(order, (struct tick){chain, chain->length});
}

static struct node *wanted_at(struct tick tick, bool (*wanted)(const struct node *))
{
    if (!tick_is_pending(tick))
        return NULL;
    LIST_EACH_BACKWARDS (struct node, node, tick.chain->pending, in_chain)
        if (node->own.position <= tick.position)
            return wanted(node) ? node : NULL;
    return NULL;
}

struct node *order_find_before(const struct node *node, bool (*wanted)(const struct node *))
{
    struct node *found = wanted_at(node->own, wanted);
    if (!found)
        found = wanted_at(node->fork, wanted);
    for (uint32_t i = 0; !found && node->clock && i < node->clock->capacity; i++)
        found = wanted_at(node->clock->ticks[i], wanted);
    return found;
}
