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

static void complete_up_to(struct order *order, struct tick tick);

static bool has_no_past_elsewhere(const struct node *node)
{
    return !node->clock && !tick_is_pending(node->fork);
}

/* Nothing is before it, and a later node stands for it. */
static bool is_all_of_its_past(const struct node *node)
{
    const struct chain *chain = node->own.chain;
    return node->is_followed && chain && chain->completed + 1 == chain->length && node->own.position == chain->length &&
           has_no_past_elsewhere(node) && !order_is_adrift(node);
}

/* Once such a node is unused, nothing can tell whether it is complete. To say so keeps its followers' clocks small. */
void order_end_unused(struct order *order, struct node *node)
{
    if (node->state == NODE_PENDING) {
        bool counts_as_complete = is_all_of_its_past(node);
        leave_chain(order, node);
        if (unlikely(counts_as_complete))
            complete_up_to(order, node->own);
    }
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

void order_close_lane(struct order *order, struct lane *lane)
{
    while (lane->leaves.first)
        stop_being_leaf(order, CONTAINER_OF(lane->leaves.first, struct node, in_lane));
}

/* Waits for a node of the lane. In place of one that it may overtake, it waits for what that follows in the lane. */
static void wait_in_lane(struct order *order, struct node *node, struct node *earlier, struct list *passed)
{
    if (!order_may_overtake(node, earlier)) {
        order_wait_for(order, node, earlier);
    } else if (!earlier->is_passed) {
        earlier->is_passed = true;
        list_append(passed, &earlier->in_chain);
    }
}

static void wait_behind(struct order *order, struct node *node, struct list *passed)
{
    LIST_EACH (const struct node, earlier, *passed, in_chain)
        for (const struct edge *edge = earlier->waits; edge; edge = edge->next_wait)
            if (edge->from->lane == node->lane)
                wait_in_lane(order, node, edge->from, passed);
    LIST_EACH (struct node, earlier, *passed, in_chain)
        earlier->is_passed = false;
}

static struct node *barrier_before(const struct node *node)
{
    struct node *last = NULL;
    for (const struct edge *edge = node->waits; edge; edge = edge->next_wait)
        if (edge->from->lane == node->lane && edge->from->is_barrier && (!last || edge->from->serial > last->serial))
            last = edge->from;
    return last;
}

void order_begin(struct order *order, struct node *node, struct lane *lane)
{
    node->references = larger(node->references, 1U);
    STORE(order->last_serial, node->serial = order->last_serial + 1);
    node->lane = lane;
    struct node *barrier = lane ? lane->barrier : NULL;
    while (barrier && order_may_overtake(node, barrier))
        barrier = barrier_before(barrier);
    if (barrier)
        order_wait_for(order, node, barrier);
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
    struct list passed = {0};
    for (struct link *link = node->lane->leaves.first, *next; link; link = next) {
        next = link->next;
        wait_in_lane(order, node, CONTAINER_OF(link, struct node, in_lane), &passed);
    }
    wait_behind(order, node, &passed);
}

static bool can_extend(struct tick tick, const struct node *node)
{
    return !node->is_probe && tick_is_pending(tick) && tick.position == tick.chain->length &&
           tick.chain->lane == node->lane;
}

static void add_to_clock(struct node *node, struct tick tick, const struct chain *own)
{
    if (tick.chain != own)
        clock_add(&node->clock, tick);
}

/* With one predecessor, which is the usual case, the clock is shared and nothing is copied. */
static void inherit_clock(struct node *node, struct node *earlier, const struct chain *own)
{
    if (!own) {
        clock_add(&earlier->clock, earlier->fork);
        earlier->fork = (struct tick){0};
    }
    node->fork = own ? earlier->fork : earlier->own;
    node->clock = clock_share(earlier->clock);
}

/* `first` goes first, as its clock tends to know most of what the others do. */
static void merge_clocks(struct node *node, const struct node *first, const struct chain *own)
{
    node->clock = clock_share(first->clock);
    for (const struct edge *edge = node->waits; edge; edge = edge->next_wait)
        if (edge->from->state == NODE_PENDING)
            clock_add_all(&node->clock, edge->from->clock);
    for (const struct edge *edge = node->waits; edge; edge = edge->next_wait) {
        if (edge->from->state != NODE_PENDING)
            continue;
        add_to_clock(node, edge->from->own, own);
        add_to_clock(node, edge->from->fork, own);
    }
}

/* A node keeps one unknown wait. After two, it counts as one itself. */
static void inherit_unknown_wait(struct node *node, const struct node *earlier)
{
    struct tick *own = &node->unknown_wait, other = earlier->unknown_wait;
    if (!tick_is_pending(other))
        return;
    node->follows_unknown |= own->chain && own->chain != other.chain;
    if (other.position > own->position)
        *own = other;
}

static uint64_t pending_length(const struct chain *chain)
{
    return chain->length - chain->completed;
}

/* Returns the longest chain of a direct predecessor that the node can go on, if there is one. */
static struct chain *build_clock(struct node *node)
{
    struct node *first = NULL, *ends[2] = {0};
    struct chain *chain = NULL;
    unsigned count = 0;
    for (const struct edge *edge = node->waits; edge; edge = edge->next_wait) {
        struct node *earlier = edge->from;
        if (earlier->state != NODE_PENDING)
            continue;
        ends[count++ > 0] = earlier;
        earlier->is_followed |= !node->is_probe;
        inherit_unknown_wait(node, earlier);
        if (can_extend(earlier->own, node) && (!chain || pending_length(earlier->own.chain) > pending_length(chain)))
            chain = earlier->own.chain;
        if (!chain || chain == earlier->own.chain)
            first = earlier;
    }
    if (count == 1)
        inherit_clock(node, first, chain);
    else if (count == 2 && chain && ends[0]->own.chain != ends[1]->own.chain && has_no_past_elsewhere(ends[0]) &&
             has_no_past_elsewhere(ends[1]))
        node->fork = ends[ends[0]->own.chain == chain]->own; /* the other chain's tick is all that there is to know */
    else if (count)
        merge_clocks(node, first, chain);
    return chain;
}

static bool take_if_free(struct tick tick, void *argument)
{
    struct node *node = argument;
    if (can_extend(tick, node))
        node->own = (struct tick){tick.chain, tick.position + 1};
    return node->own.chain;
}

/* Reusing a chain that ends before the node keeps a loop of forks and joins as narrow as one round. */
static struct chain *another_chain(struct order *order, struct node *node)
{
    if (clock_visit(node->clock, CLOCK_TRIED_FOR_REUSE, take_if_free, node))
        return node->own.chain;
    struct chain *chain = LIST_ITEM(order->idle_chains.last, struct chain, link);
    if (chain) {
        list_remove(&order->idle_chains, &chain->link);
    } else {
        chain = arena_alloc(sizeof *chain);
        chain->id = order->chain_count++;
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

/* The caller has made the chain one longer. */
ALWAYS_INLINE void join_chain(struct order *order, struct node *node, struct chain *chain)
{
    node->own.position = chain->length;
    STORE(node->own.chain, chain);
    if (unlikely(node->follows_unknown))
        node->unknown_wait = node->own;
    list_append(&chain->pending, &node->in_chain);
    order->load++;
    order->client->unblocked(node);
}

static void make_pending(struct order *order, struct node *node)
{
    struct chain *chain = build_clock(node);
    if (!node->is_probe) {
        chain = chain ? chain : another_chain(order, node);
        chain->length++;
    }
    drop_edges(order, node);
    STORE(node->state, NODE_PENDING);
    if (!node->is_probe)
        join_chain(order, node, chain);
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
    if (!order->blocked_count++)
        order->has_cancelled = false;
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
            node->is_barrier = true;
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
    STORE(order->last_serial, node->serial = order->last_serial + 1);
    node->lane = lane;
    node->fork = last->fork;
    node->unknown_wait = last->unknown_wait;
    node->clock = clock_share(last->clock);
    node->is_leaf = true;
    lane->leaves.first = lane->leaves.last = &order_hold(node)->in_lane;
    last->is_leaf = false;
    chain->length++;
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
    order->has_cancelled |= failed;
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
        order_open_gate(order, gate, order->has_cancelled);
}

static void complete_up_to(struct order *order, struct tick tick)
{
    if (!tick_is_pending(tick))
        return;
    struct chain *chain = tick.chain;
    STORE(chain->completed, tick.position);
    for (struct node *node;
         (node = LIST_ITEM(chain->pending.first, struct node, in_chain)) && node->own.position <= tick.position;)
        complete(order, node);
    if (chain->completed == chain->length) {
        list_remove(&order->busy_chains, &chain->link);
        list_append(&order->idle_chains, &chain->link);
        order->load--;
    }
}

/* Visits ticks that together stand for all that is before a pending node. */
static bool visit_before(const struct node *node, enum clock_mark mark, bool (*visit)(struct tick, void *),
                         void *argument)
{
    struct tick previous = {node->own.chain, node->own.position - 1};
    return clock_visit(node->clock, mark, visit, argument) ||
           (tick_is_pending(node->fork) && visit(node->fork, argument)) ||
           (tick_is_pending(previous) && visit(previous, argument));
}

static bool complete_tick(struct tick tick, void *order)
{
    complete_up_to(order, tick);
    return false;
}

void order_seen_started(struct order *order, struct node *node)
{
    if (order_hold(node)->state == NODE_PENDING)
        visit_before(node, CLOCK_COMPLETED, complete_tick, order);
    order_drop(order, node);
}

void order_seen_complete(struct order *order, struct node *node)
{
    order_force(order, order_hold(node));
    order_seen_started(order, node);
    if (node->state == NODE_PENDING && node->is_probe)
        complete(order, node);
    else if (node->state == NODE_PENDING)
        complete_up_to(order, node->own);
    order_drop(order, node);
}

static bool expose_tick(struct tick tick, void *unused)
{
    (void)unused;
    raise_to(&tick.chain->exposed, tick.position);
    return false;
}

void order_expose(struct node *node)
{
    visit_before(node, CLOCK_EXPOSED, expose_tick, NULL);
}

void order_complete_all_pending(struct order *order)
{
    for (struct chain *chain; (chain = LIST_ITEM(order->busy_chains.first, struct chain, link));)
        complete_up_to(order, (struct tick){chain, chain->length});
}

bool order_lane_follows_all(const struct order *order, const struct lane *lane)
{
    const struct node *last = LIST_ITEM(lane->leaves.last, struct node, in_lane);
    if (order->blocked_count)
        return false;
    LIST_EACH (struct chain, chain, order->busy_chains, link)
        if (!last || !order_includes(last, (struct tick){chain, chain->length}))
            return false;
    return true;
}

struct node_search {
    bool (*wanted)(const struct node *);
    struct node *found;
};

static bool is_wanted_at(struct tick tick, void *argument)
{
    struct node_search *search = argument;
    LIST_EACH_BACKWARDS (struct node, node, tick.chain->pending, in_chain)
        if (node->own.position <= tick.position)
            return search->wanted(node) && (search->found = node);
    return false;
}

struct node *order_find_before(const struct node *node, bool (*wanted)(const struct node *))
{
    struct node_search search = {wanted, NULL};
    if (!node->own.chain || !is_wanted_at(node->own, &search))
        visit_before(node, CLOCK_UNMARKED, is_wanted_at, &search);
    return search.found;
}

static bool visit_chain(struct tick tick, void *argument)
{
    bool (**visit)(struct node *) = argument;
    LIST_EACH_BACKWARDS (struct node, node, tick.chain->pending, in_chain)
        if (node->own.position <= tick.position && !(*visit)(node))
            break;
    return false;
}

void order_each_up_to(const struct node *node, bool (*visit)(struct node *))
{
    if (node->own.chain)
        visit_chain(node->own, &visit);
    visit_before(node, CLOCK_UNMARKED, visit_chain, &visit);
}
