#include "tracer/os/map.h"
#include "tests/unit/unit.h"
#include "tracer/os/array.h"

#include <pthread.h>
#include <stdlib.h>

enum { ITEMS = 3000, THREADS = 4 };

static struct map map;
static char items[ITEMS];

static size_t count_with(uint64_t key)
{
    size_t count = 0;
    char *item;
    MAP_EACH_WITH (item, map, key)
        count++;
    return count;
}

START_TEST(a_map_of_zeros_is_empty)
{
    char *item;
    map_remove(&map, 1, items);
    ck_assert_ptr_null(map_find(&map, 0));
    MAP_EACH (item, map)
        ck_abort();
    map_clear(&map);
}

START_TEST(items_that_share_a_key_come_and_go_singly)
{
    for (int i = 0; i < 3; i++)
        map_add(&map, 0, &items[i]);
    map_remove(&map, 0, &items[1]);
    map_remove(&map, 0, &items[1]);
    map_remove(&map, 1, &items[0]);
    ck_assert_uint_eq(count_with(0), 2);
    map_replace(&map, 0, &items[2], &items[3]);
    map_remove(&map, 0, &items[0]);
    ck_assert_ptr_eq(map_find(&map, 0), &items[3]);
    ck_assert_uint_eq(map.count, 1);
}

/* With few items the table stays small, so runs of slots wrap around its end. */
START_TEST(random_changes_agree_with_a_plain_list)
{
    const int used = _i ? ITEMS : 6;
    static uint64_t key_of[ITEMS]; /* 0 while it is not in the map */
    for (int step = 0; step < 100000; step++) {
        int index = (int)(random() % used), probe = (int)(random() % used);
        if (key_of[index])
            map_remove(&map, key_of[index], &items[index]);
        key_of[index] = key_of[index] ? 0 : 1 + random() % 1000;
        if (key_of[index])
            map_add(&map, key_of[index], &items[index]);
        char *item;
        MAP_EACH_WITH (item, map, key_of[probe])
            if (item == &items[probe])
                break;
        if (!item != !key_of[probe])
            ck_abort_msg("item %d is wrong after step %d", probe, step);
    }
    size_t count = map.count;
    char *item;
    MAP_EACH (item, map) {
        ck_assert_uint_ne(key_of[item - items], 0);
        key_of[item - items] = 0;
        count--;
    }
    ck_assert_uint_eq(count, 0);
    ck_assert_mem_eq(key_of, (uint64_t[ITEMS]){0}, sizeof key_of);
}

START_TEST(a_search_outlasts_the_growth_of_a_published_map)
{
    map_publish(&map, 0, &items[0]);
    struct map_search search = map_search(&map, 0);
    for (int i = 1; i < ITEMS; i++)
        map_publish(&map, i, &items[i]);
    ck_assert_ptr_eq(map_next(&search), &items[0]);
    for (int i = 0; i < ITEMS; i++)
        ck_assert_ptr_eq(map_find(&map, i), &items[i]);
}

static struct shared_map shared;

static void *count_each_key(void *unused)
{
    for (uint64_t key = 0; key < ITEMS; key++)
        shared_map_unlock(&shared, key, (void *)((uintptr_t)shared_map_lock(&shared, key) + 1));
    return unused;
}

START_TEST(a_shared_map_loses_no_thread_s_change)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, count_each_key, NULL), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (uint64_t key = 0; key < ITEMS; key++) {
        ck_assert_uint_eq((uintptr_t)shared_map_lock(&shared, key), THREADS);
        shared_map_unlock(&shared, key, NULL);
    }
    for (int i = 0; i < MAP_SHARDS; i++)
        ck_assert_uint_eq(shared.shards[i].others.count, 0);
}

START_TEST(an_array_keeps_its_items_in_order_as_it_grows)
{
    ARRAY(int) numbers = {0};
    int expected = 0;
    for (int i = 0; i < 100000; i++)
        *ARRAY_NEXT(numbers) = i;
    ARRAY_EACH (number, numbers)
        expected += *number == expected;
    ck_assert_int_eq(expected, 100000);
    ARRAY_FREE(numbers);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_map_of_zeros_is_empty);
    tcase_add_test(tests, items_that_share_a_key_come_and_go_singly);
    tcase_add_loop_test(tests, random_changes_agree_with_a_plain_list, 0, 2);
    tcase_add_test(tests, a_search_outlasts_the_growth_of_a_published_map);
    tcase_add_test(tests, a_shared_map_loses_no_thread_s_change);
    tcase_add_test(tests, an_array_keeps_its_items_in_order_as_it_grows);
}
