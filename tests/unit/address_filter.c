#include "tracer/model/memory/address_filter.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { RUNS = 12, LINE_BYTES = 64, STEPS = 20000 };

static struct run runs[RUNS];

static uint64_t of_any_magnitude(void)
{
    return (uint64_t)random() * 4 >> (random() % 34);
}

/* Around the border of a cell of every level. */
static struct run random_run(void)
{
    uint64_t begin = (UINT64_C(1) << 40) + (random() % 2 ? of_any_magnitude() : -of_any_magnitude());
    return (struct run){begin, begin + 1 + (of_any_magnitude() >> random() % 16)};
}

static bool shares_a_line(struct run run)
{
    for (const struct run *known = runs; known < runs + RUNS; known++)
        if (known->end && known->begin / LINE_BYTES <= (run.end - 1) / LINE_BYTES &&
            run.begin / LINE_BYTES <= (known->end - 1) / LINE_BYTES)
            return true;
    return false;
}

START_TEST(it_knows_exactly_the_cache_lines_of_its_ranges)
{
    int hits = 0;
    for (int step = 0; step < STEPS; step++) {
        struct run *changed = &runs[random() % RUNS], before = *changed;
        *changed = before.end ? (struct run){0} : random_run();
        struct run edge = before.end ? before : *changed, asked = random_run();
        address_filter_count(edge, before.end ? -1 : 1);
        uint64_t address = (random() % 2 ? edge.begin : edge.end) + random() % (3 * LINE_BYTES) - LINE_BYTES;
        if (addresses_may_be_known(asked) != shares_a_line(asked) ||
            address_may_be_known((void *)address) != shares_a_line((struct run){address, address + 1}))
            ck_abort_msg("wrong in step %d", step);
        hits += shares_a_line(asked);
    }
    ck_assert(hits > STEPS / 10 && hits < STEPS * 9 / 10);
}

/* As with a tagged pointer, or a size that overflows. */
START_TEST(a_range_beyond_the_top_is_known_until_it_goes)
{
    const uint64_t top = UINT64_C(1) << FILTER_TOP_BITS;
    const struct run run = (struct run[]){{top - 8, top + 8}, {5 * top + 100, 5 * top + 200}, {4096, UINT64_MAX}}[_i];
    address_filter_count(run, 1);
    ck_assert(address_may_be_known((void *)run.begin) && address_may_be_known((void *)(run.end - 1)));
    ck_assert(addresses_may_be_known(ALL_BYTES));
    address_filter_count(run, -1);
    ck_assert(!addresses_may_be_known(ALL_BYTES));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, it_knows_exactly_the_cache_lines_of_its_ranges);
    tcase_add_loop_test(tests, a_range_beyond_the_top_is_known_until_it_goes, 0, 3);
}
