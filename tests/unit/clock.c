#include "tracer/model/order/clock.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { CHAINS = 300, CLOCKS = 8 };

static struct chain chains[CHAINS];
static struct pair {
    struct clock *clock;
    uint64_t plain[CHAINS];
} pairs[CLOCKS];

static bool note_tick(struct tick tick, void *positions)
{
    raise_to(&((uint64_t *)positions)[tick.chain - chains], tick.position);
    return false;
}

static bool complete_tick(struct tick tick, void *unused)
{
    (void)unused;
    tick.chain->completed = tick.position;
    return false;
}

static bool agree_on_pending_ticks(const struct pair *pair)
{
    uint64_t visited[CHAINS] = {0};
    clock_visit(pair->clock, CLOCK_UNMARKED, note_tick, visited);
    for (int id = 0; id < CHAINS; id++) {
        struct tick last = {&chains[id], pair->plain[id]}, next = {&chains[id], last.position + 1};
        if (visited[id] != (tick_is_pending(last) ? last.position : 0) || clock_includes(pair->clock, next) ||
            (tick_is_pending(last) && !clock_includes(pair->clock, last)))
            return false;
    }
    return true;
}

static void change(struct pair *pair, const struct pair *other, int choice)
{
    if (choice < 60) {
        struct chain *chain = &chains[random() % CHAINS >> random() % 8];
        struct tick tick = {chain, random() % 2 ? ++chain->length : 1 + random() % ++chain->length};
        clock_add(&pair->clock, tick);
        pair->plain[chain->id] = larger(pair->plain[chain->id], tick.position);
    } else if (choice < 85) {
        clock_add_all(&pair->clock, other->clock);
        for (int id = 0; id < CHAINS; id++)
            pair->plain[id] = larger(pair->plain[id], other->plain[id]);
    } else if (choice < 99) {
        struct clock *old = pair->clock;
        *pair = choice < 93 ? *other : (struct pair){0};
        clock_share(pair->clock);
        clock_drop(old);
    } else {
        clock_visit(pair->clock, CLOCK_COMPLETED, complete_tick, NULL);
    }
}

/* A change to one clock must not show in another that shares its branches. */
START_TEST(random_changes_agree_with_plain_vectors)
{
    for (int id = 0; id < CHAINS; id++)
        chains[id].id = id;
    for (int step = 0; step < 100000; step++) {
        struct pair *pair = &pairs[random() % CLOCKS];
        change(pair, &pairs[random() % CLOCKS], (int)(random() % 100));
        if (!agree_on_pending_ticks(pair) || !agree_on_pending_ticks(&pairs[random() % CLOCKS]))
            ck_abort_msg("wrong after step %d", step);
    }
}

START_TEST(a_merge_that_adds_nothing_copies_nothing)
{
    struct clock *all = NULL, *half = NULL;
    for (int id = 0; id < CHAINS; id++) {
        chains[id].id = id;
        clock_add(&all, (struct tick){&chains[id], 2});
        clock_add(&half, (struct tick){&chains[id / 2], 1});
    }
    clock_add_all(&half, all);
    ck_assert_ptr_eq(half, all);
    ck_assert_uint_eq(all->references, 2);
}

START_TEST(a_tick_of_another_order_is_not_included)
{
    struct clock *clock = NULL;
    clock_add(&clock, (struct tick){&chains[0], 5});
    ck_assert(!clock_includes(clock, (struct tick){&(struct chain){.id = chains[0].id}, 1}));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, random_changes_agree_with_plain_vectors);
    tcase_add_test(tests, a_merge_that_adds_nothing_copies_nothing);
    tcase_add_test(tests, a_tick_of_another_order_is_not_included);
}
