#include "tracer/model/order/order.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

enum { NODES = 64, LANES = 4, IN_ORDER_LANES = 2 };
#define BIT(index) (UINT64_C(1) << (index))

static struct node nodes[NODES];
static struct lane lanes[LANES];
static uint64_t unused;

/* The same as sets of nodes. */
static struct plain {
    int count;
    uint64_t before[NODES], in_lane[LANES], barriers[LANES];
    uint64_t shut, complete, held;
} plain;

static void ignore(struct node *node)
{
    (void)node;
}

static void note_unused(struct node *node)
{
    if (node >= nodes && node < nodes + NODES)
        unused |= BIT(node - nodes);
}

static struct order order = {.client = &(struct order_client){ignore, ignore, note_unused}};

static uint64_t with_all_before(uint64_t set)
{
    for (uint64_t todo = set; todo;) {
        int index = __builtin_ctzll(todo);
        todo = (todo & ~BIT(index)) | (plain.before[index] & ~set);
        set |= plain.before[index];
    }
    return set;
}

static int random_of(uint64_t set)
{
    int index = (int)(random() % NODES);
    while (set && !(set & BIT(index)))
        index = (index + 1) % NODES;
    return set ? index : -1;
}

static void add_command(void)
{
    int index = plain.count++, lane = (int)(random() % LANES), waits = (int)(random() % 5) - 2;
    bool joins = lane < IN_ORDER_LANES || random() % 8 == 0, holds_back = random() % 8 == 0;
    struct node *node = &nodes[index];
    plain.before[index] = joins ? plain.in_lane[lane] : plain.barriers[lane];
    if (joins && waits <= 0 && !holds_back && order_can_append(&lanes[lane])) {
        node->references = 1;
        order_append(&order, node, &lanes[lane]);
    } else {
        order_begin(&order, node, &lanes[lane]);
        if (joins)
            order_wait_for_lane(&order, node);
        for (int earlier; waits-- > 0 && (earlier = random_of(plain.held)) >= 0;) {
            order_wait_for(&order, node, &nodes[earlier]);
            plain.before[index] |= BIT(earlier);
        }
        order_submit(&order, node, holds_back);
    }
    plain.held |= BIT(index);
    plain.in_lane[lane] |= BIT(index);
    plain.barriers[lane] |= holds_back ? BIT(index) : 0;
}

static void add_gate(void)
{
    order_begin_gate(&order, &nodes[plain.count]);
    plain.shut |= BIT(plain.count);
    plain.held |= BIT(plain.count++);
}

static void open_or_bind(int gate, int signaller)
{
    if (signaller < 0 || with_all_before(BIT(signaller)) & BIT(gate)) {
        order_open_gate(&order, &nodes[gate], false);
        plain.complete |= BIT(gate);
    } else {
        order_bind_gate(&order, &nodes[gate], &nodes[signaller]);
        plain.before[gate] = BIT(signaller);
    }
    plain.shut &= ~BIT(gate);
}

static void random_step(void)
{
    int choice = (int)(random() % 100), some = random_of(plain.held), gate = random_of(plain.shut);
    if (choice < 55 || some < 0) {
        add_command();
    } else if (choice < 60) {
        add_gate();
    } else if (choice < 70 && gate >= 0) {
        open_or_bind(gate, choice % 2 ? some : -1);
    } else if (choice < 77 && !(with_all_before(BIT(some)) & plain.shut)) {
        (choice % 2 ? order_seen_complete : order_seen_started)(&order, &nodes[some]);
        plain.complete |= with_all_before(choice % 2 ? BIT(some) : plain.before[some]);
    } else if (!(plain.shut & BIT(some))) {
        order_drop(&order, &nodes[some]);
        plain.held &= ~BIT(some);
    }
}

static bool agrees_on(int index)
{
    const struct node *node = &nodes[index];
    uint64_t before = with_all_before(BIT(index));
    if (node->state != (plain.complete & BIT(index) ? NODE_COMPLETE
                        : before & plain.shut       ? NODE_BLOCKED
                                                    : NODE_PENDING))
        return false;
    for (int other = 0; other < plain.count && node->state == NODE_PENDING; other++) {
        if (other == index || !(plain.held & ~plain.complete & BIT(other)) || nodes[other].state != NODE_PENDING)
            continue;
        bool precedes = before & BIT(other), follows = order_precedes(node, &nodes[other]);
        if (order_precedes(&nodes[other], node) != precedes ||
            (!precedes && !follows && !order_may_be_beside_others(&order, node)))
            return false;
    }
    return !(unused & BIT(index));
}

static void end_graph(void)
{
    while (plain.shut)
        open_or_bind(random_of(plain.shut), -1);
    order_complete_all_pending(&order);
    for (int index = 0; index < NODES; index++)
        if (plain.held & BIT(index))
            order_drop(&order, &nodes[index]);
    ck_assert(unused == UINT64_MAX && !order.load && !order.blocked_count);
    memset(nodes, 0, sizeof nodes);
    plain = (struct plain){0};
    unused = 0;
}

START_TEST(random_graphs_agree_with_reachability_and_leave_nothing_behind)
{
    for (int graph = 0; graph < 2000; graph++) {
        while (plain.count < NODES) {
            random_step();
            for (int index = 0; index < plain.count; index++)
                if (plain.held & BIT(index) && !agrees_on(index))
                    ck_abort_msg("node %d of %d is wrong in graph %d", index, plain.count, graph);
        }
        end_graph();
    }
}

static struct node *enqueue(struct node *node, struct lane *lane, struct node *after)
{
    order_begin(&order, node, lane);
    order_wait_for_lane(&order, node);
    if (after)
        order_wait_for(&order, node, after);
    order_submit(&order, node, false);
    return node;
}

START_TEST(a_call_that_overlaps_a_blocked_one_follows_only_what_is_before_both)
{
    struct node *gate = &nodes[0], *overlapping = &nodes[3];
    order_begin_gate(&order, gate);
    struct node *first = enqueue(&nodes[1], lanes, NULL);
    overlapping->overlaps_from = order.last_serial + 1;
    struct node *blocked = enqueue(&nodes[2], lanes, gate);
    enqueue(overlapping, lanes, NULL);
    struct node *last = enqueue(&nodes[4], lanes, NULL);
    ck_assert(overlapping->state == NODE_PENDING && order_precedes(first, overlapping));
    ck_assert_ptr_eq(order_blocking_gate(&order, last), gate);
    order_open_gate(&order, gate, false);
    ck_assert(order_precedes(blocked, last) && order_precedes(overlapping, last));
}

START_TEST(a_failed_gate_cancels_only_what_waits_for_it)
{
    order_begin_gate(&order, &nodes[0]);
    enqueue(&nodes[1], &lanes[0], &nodes[0]);
    enqueue(&nodes[2], &lanes[1], NULL);
    enqueue(&nodes[3], &lanes[1], &nodes[1]);
    order_open_gate(&order, &nodes[0], true);
    ck_assert(nodes[1].cancelled && !nodes[2].cancelled && nodes[3].cancelled);
}

START_TEST(a_loop_of_forks_and_joins_stays_narrow)
{
    enum { ROUNDS = 1000 };
    static struct node loop[ROUNDS][3];
    for (int round = 0; round < ROUNDS; round++) {
        struct node *fork = enqueue(&loop[round][0], &lanes[0], NULL);
        enqueue(&loop[round][2], &lanes[0], enqueue(&loop[round][1], &lanes[1], fork));
    }
    ck_assert_uint_eq(order.chain_count, 2);
}

START_TEST(a_loop_that_joins_ever_new_lanes_stays_narrow_once_their_nodes_are_unused)
{
    enum { ROUNDS = 1000 };
    static struct node loop[ROUNDS][2];
    static struct lane own[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        struct node *task = enqueue(&loop[round][0], &own[round], NULL);
        order_close_lane(&order, &own[round]);
        enqueue(&loop[round][1], &lanes[0], task);
        order_drop(&order, task);
    }
    ck_assert_uint_eq(order.chain_count, 2);
}

START_TEST(an_unused_node_that_nothing_follows_keeps_the_order_busy)
{
    enqueue(&nodes[0], &lanes[0], NULL);
    order_close_lane(&order, &lanes[0]);
    order_drop(&order, &nodes[0]);
    ck_assert(unused == BIT(0) && order.busy_chains.first);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, random_graphs_agree_with_reachability_and_leave_nothing_behind);
    tcase_add_test(tests, a_call_that_overlaps_a_blocked_one_follows_only_what_is_before_both);
    tcase_add_test(tests, a_failed_gate_cancels_only_what_waits_for_it);
    tcase_add_test(tests, a_loop_of_forks_and_joins_stays_narrow);
    tcase_add_test(tests, a_loop_that_joins_ever_new_lanes_stays_narrow_once_their_nodes_are_unused);
    tcase_add_test(tests, an_unused_node_that_nothing_follows_keeps_the_order_busy);
}
