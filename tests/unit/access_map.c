#include "tests/unit/unit.h"
#include "tracer/model/order/command.h"

#include <stdlib.h>

enum { USES = 4000, ORDERS = 2, LANES = 3, RECENT = 40 };

/* A command with one access to plain host memory. */
static struct use {
    struct command command;
    struct access access;
    int visits;
} uses[USES];

static struct storage *host;
static struct lane lanes[ORDERS][LANES];

static void ignore(struct node *node)
{
    (void)node;
}

static void remove_access(struct node *node)
{
    access_remove(&CONTAINER_OF(node, struct use, command.node)->access);
}

static const struct order_client client = {ignore, remove_access, ignore};
static struct order orders[ORDERS] = {{.client = &client}, {.client = &client}};

static struct access *enqueue(int index, int lane, struct use *after, struct region region, enum access_mode mode)
{
    struct use *use = &uses[index];
    struct order *order = &orders[index % ORDERS];
    host = host ? host : storage_new_plain(NULL);
    use->access =
        (struct access){{region, .parameter = "ptr", .mode = mode}, .command = &use->command, .storage = host};
    order_begin(order, &use->command.node, &lanes[index % ORDERS][lane]);
    order_wait_for_lane(order, &use->command.node);
    if (after)
        order_wait_for(order, &use->command.node, &after->command.node);
    order_submit(order, &use->command.node, false);
    return &use->access;
}

static bool count_visit(const struct access *access, void *unused)
{
    (void)unused;
    CONTAINER_OF(access, struct use, access)->visits++;
    return true;
}

static bool conflict(const struct access *earlier, const struct access *later)
{
    struct run first;
    return earlier->is_listed && !order_precedes(&earlier->command->node, &later->command->node) &&
           region_overlap(&earlier->touch.region, &later->touch.region, &first) &&
           larger(earlier->touch.mode, later->touch.mode) == ACCESS_WRITES;
}

/* The second time there is one order, so that whole subtrees are before a search, and are skipped. */
START_TEST(a_search_visits_exactly_the_unordered_conflicts)
{
    int conflicts = 0, stride = _i ? ORDERS : 1;
    for (int index = 0; index < USES; index += stride) {
        int back = ORDERS * (1 + (int)(random() % (_i ? 3 : RECENT)));
        struct use *earlier = back <= index ? &uses[index - back] : NULL;
        struct access *access =
            enqueue(index, (int)(random() % LANES), earlier, region_linear(random() % 200, 1 + random() % 50),
                    random() % 2 ? ACCESS_READS : ACCESS_WRITES);
        access_each_unordered(access, access_run(access), count_visit, NULL);
        for (struct use *other = uses; other < uses + index; other++) {
            if (other->visits != conflict(&other->access, access))
                ck_abort_msg("%d visited %td %d times", index, other - uses, other->visits);
            conflicts += other->visits;
            other->visits = 0;
        }
        access_make_pending(access);
        if (earlier && random() % 100 == 0)
            order_seen_complete(&orders[index % ORDERS], &earlier->command.node);
    }
    ck_assert_int_gt(conflicts, USES / 20);
    for (int i = 0; i < ORDERS; i++)
        order_complete_all_pending(&orders[i]);
    ck_assert_ptr_null(accesses_next(host->accesses, ALL_BYTES, EXPECTED_READERS, NULL));
    ck_assert(!address_space.lent_ranges && !addresses_may_be_known(ALL_BYTES));
}

START_TEST(only_an_equal_access_of_the_same_chain_makes_one_redundant)
{
    const struct region bytes = region_linear(0, 8);
    ck_assert_ptr_null(access_make_pending(enqueue(0, 0, NULL, bytes, ACCESS_WRITES)));
    ck_assert_ptr_null(access_make_pending(enqueue(2, 0, NULL, bytes, ACCESS_READS)));
    ck_assert_ptr_null(access_make_pending(enqueue(4, 0, NULL, region_linear(0, 9), ACCESS_WRITES)));
    ck_assert_ptr_null(access_make_pending(enqueue(6, 1, NULL, bytes, ACCESS_WRITES)));
    ck_assert_ptr_eq(access_make_pending(enqueue(8, 0, NULL, bytes, ACCESS_WRITES)), &uses[0].access);
}

START_TEST(an_access_to_freed_memory_never_comes_back)
{
    struct access *access = enqueue(0, 0, NULL, region_linear(0, 8), ACCESS_READS);
    access_expect(access);
    access_add_source(access);
    ck_assert(!access->source->is_disturbed);
    accesses_forget(host->accesses, (struct run){7, 9});
    access_make_pending(access);
    ck_assert(access->source->is_disturbed && !address_space.lent_ranges);
    ck_assert_ptr_null(accesses_next(host->accesses, ALL_BYTES, EXPECTED_READERS, NULL));
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_search_visits_exactly_the_unordered_conflicts, 0, 2);
    tcase_add_test(tests, only_an_equal_access_of_the_same_chain_makes_one_redundant);
    tcase_add_test(tests, an_access_to_freed_memory_never_comes_back);
}
