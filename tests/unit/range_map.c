#include "tracer/model/memory/range_map.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { ITEMS = 200, SPACE = 1000, MANY = 1 << 16 };

static struct range_map map;
static struct item {
    struct range range;
    bool is_in;
} items[MANY];

static struct run random_run(void)
{
    uint64_t begin = random() % SPACE;
    return (struct run){begin, begin + 1 + random() % (random() % 8 ? 10 : SPACE)};
}

static int count_overlaps(struct run run)
{
    int count = 0;
    for (const struct item *item = items; item < items + ITEMS; item++)
        count += item->is_in && item->range.begin < run.end && run.begin < item->range.end;
    return count;
}

static void take_out(struct item *item)
{
    range_map_remove(&map, &item->range);
    item->is_in = false;
}

/* The second time, a search removes some of what it finds as it goes. */
START_TEST(a_search_finds_each_overlap_once_and_in_order)
{
    for (int step = 0; step < 30000; step++) {
        struct item *changed = &items[random() % ITEMS];
        if (changed->is_in) {
            take_out(changed);
        } else {
            range_map_add(&map, &changed->range, random_run());
            changed->is_in = true;
        }
        struct run run = random_run();
        int missing = count_overlaps(run);
        uint64_t last_begin = 0;
        RANGE_EACH (struct item, item, map, run, range) {
            if (!item->is_in || item->range.begin < last_begin || item->range.begin >= run.end ||
                item->range.end <= run.begin)
                ck_abort_msg("a wrong range in step %d", step);
            last_begin = item->range.begin;
            missing--;
            if (_i && random() % 16 == 0)
                take_out(item);
        }
        if (missing)
            ck_abort_msg("%d are missing in step %d", missing, step);
    }
}

START_TEST(an_empty_run_overlaps_nothing)
{
    range_map_add(&map, &items[0].range, ALL_BYTES);
    ck_assert_ptr_null(range_map_next(&map, (struct run){5, 5}, NULL));
}

START_TEST(an_equal_range_takes_the_place_of_the_old_one)
{
    for (int i = 0; i < 2 * ITEMS; i++) {
        items[i].range = (struct range){i % ITEMS / 4, i % ITEMS + 1, .key = i % ITEMS};
        ck_assert_ptr_eq(range_map_put(&map, &items[i].range), i < ITEMS ? NULL : &items[i - ITEMS].range);
    }
    int expected = ITEMS;
    RANGE_EACH (struct item, item, map, ALL_BYTES, range) {
        ck_assert_int_eq(item - items, expected++);
    }
    ck_assert_int_eq(expected, 2 * ITEMS);
}

static unsigned depth_of(const struct range *tree)
{
    return tree ? 1 + larger(depth_of(tree->left), depth_of(tree->right)) : 0;
}

START_TEST(ranges_that_come_in_order_or_are_all_alike_keep_it_shallow)
{
    for (uint64_t i = 0; i < MANY; i++)
        range_map_add(&map, &items[i].range, (struct run){i * _i, i * _i + 1});
    ck_assert_uint_lt(depth_of(map.root), 64);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_search_finds_each_overlap_once_and_in_order, 0, 2);
    tcase_add_test(tests, an_empty_run_overlaps_nothing);
    tcase_add_test(tests, an_equal_range_takes_the_place_of_the_old_one);
    tcase_add_loop_test(tests, ranges_that_come_in_order_or_are_all_alike_keep_it_shallow, 0, 2);
}
