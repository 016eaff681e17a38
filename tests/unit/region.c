#include "tracer/model/memory/region.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { SPACE = 1024, ROUNDS = 20000 };

struct box {
    struct region region;
    bool has[SPACE];
};

/* Few pitches, so that two boxes often share one. */
static struct box random_box(void)
{
    const uint64_t origin[3] = {random() % 8, random() % 3, random() % 2};
    const uint64_t size[3] = {1 + random() % 8, 1 + random() % 4, 1 + random() % 3};
    uint64_t row_pitch = (uint64_t[]){size[0], 8, 12, 16}[random() % 4];
    uint64_t slice_pitch = row_pitch * (size[1] + random() % 2) + (random() % 4 ? 0 : 3);
    struct box box = {.region = region_box(origin, size, row_pitch, slice_pitch)};
    for (uint64_t z = origin[2]; z < origin[2] + size[2]; z++)
        for (uint64_t y = origin[1]; y < origin[1] + size[1]; y++)
            for (uint64_t x = origin[0]; x < origin[0] + size[0]; x++)
                box.has[z * slice_pitch + y * row_pitch + x] = true;
    return box;
}

/* The first run that ends after `from`, or an empty one. */
static struct run run_of(const bool *has, uint64_t from)
{
    while (from < SPACE && !has[from])
        from++;
    struct run run = {from, from};
    while (run.end < SPACE && has[run.end])
        run.end++;
    while (run.begin < run.end && run.begin && has[run.begin - 1])
        run.begin--;
    return run;
}

static bool is_right(bool is_found, struct run found, struct run expected)
{
    return is_found ? found.begin == expected.begin && found.end == expected.end : expected.begin == expected.end;
}

START_TEST(the_runs_of_a_box_are_its_bytes)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct box box = random_box();
        uint64_t from = random() % (box.region.end + 2), to = from + 1 + random() % 12;
        struct run run, expected = run_of(box.has, from);
        bool is_found = region_next_run(&box.region, from, &run);
        if (!is_right(is_found, run, expected) ||
            region_covers(&box.region, (struct run){from, to}) != (box.has[from] && to <= expected.end))
            ck_abort_msg("wrong in round %d", round);
    }
}

START_TEST(two_boxes_overlap_at_their_first_common_run)
{
    int overlaps = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct box a = random_box(), b = random_box();
        bool both[SPACE];
        for (int i = 0; i < SPACE; i++)
            both[i] = a.has[i] && b.has[i];
        struct run first;
        bool is_found = region_overlap(&a.region, &b.region, &first);
        if (!is_right(is_found, first, run_of(both, 0)))
            ck_abort_msg("wrong in round %d", round);
        overlaps += is_found;
    }
    ck_assert(overlaps > ROUNDS / 10 && overlaps < ROUNDS * 9 / 10);
}

START_TEST(a_packed_box_equals_a_run)
{
    struct region box = region_box((uint64_t[]){0, 0, 1}, (uint64_t[]){4, 3, 2}, 0, 0), run = region_linear(12, 24);
    ck_assert(region_equals(&box, &run));
}

START_TEST(a_box_with_no_size_or_too_small_a_pitch_is_empty)
{
    const uint64_t origin[3] = {1, 1, 1}, size[3] = {4, 3, 2};
    struct region boxes[] = {region_box(origin, (uint64_t[]){4, 0, 2}, 0, 0), region_box(origin, size, 3, 0),
                             region_box(origin, size, 4, 11)};
    ck_assert(region_is_empty(&boxes[_i]));
}

START_TEST(an_overflow_ends_at_the_last_address)
{
    const uint64_t huge = UINT64_C(1) << 63;
    struct region regions[] = {region_linear(huge, huge),
                               region_box((uint64_t[]){0, 4, 0}, (uint64_t[]){1, 1, 1}, huge, 0),
                               region_box((uint64_t[]){0, 0, 0}, (uint64_t[]){1, 1, 3}, 1, huge)};
    ck_assert_uint_eq(regions[_i].end, UINT64_MAX);
    ck_assert(!region_is_empty(&regions[_i]));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_runs_of_a_box_are_its_bytes);
    tcase_add_test(tests, two_boxes_overlap_at_their_first_common_run);
    tcase_add_test(tests, a_packed_box_equals_a_run);
    tcase_add_loop_test(tests, a_box_with_no_size_or_too_small_a_pitch_is_empty, 0, 3);
    tcase_add_loop_test(tests, an_overflow_ends_at_the_last_address, 0, 3);
}
