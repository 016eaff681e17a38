/* The lock graph, against a matrix of the nestings and a search that tries every path. */
#include "tests/unit/unit.h"
#include "tracer/model/threads/lock_arcs.h"

#include <stdlib.h>
#include <string.h>

enum { LOCKS = LONGEST_LOCK_CYCLE - 1, ROUNDS = 300, LOCK_BYTES = 8, MOST_NESTINGS = 40 };

static const struct lock_type type = {.api = "test", .noun = "lock", .prefix = "L"};
static _Alignas(16) char memory[1 << 16][LOCK_BYTES];
static unsigned seed = 1;

/* `outer` is a third lock that is held, or -1. */
static struct nesting {
    int held, wanted, outer;
    bool held_is_shared, wanted_is_shared, outer_is_shared;
} nestings[MOST_NESTINGS];
static unsigned nesting_count;

static int below(int bound)
{
    return rand_r(&seed) % bound;
}

static int index_of(const struct hold *hold)
{
    return (int)(((const char *)hold->lock - memory[0]) / LOCK_BYTES);
}

/* Its places are `mark`. */
static struct lock_cycle *nest(struct nesting nesting, uintptr_t mark)
{
    struct thread *thread = thread_self();
    locks_of(thread)->count = 0;
    held_push(thread, &(struct hold){memory[nesting.held], &type, {mark}, .is_shared = nesting.held_is_shared});
    if (nesting.outer >= 0)
        held_push(thread, &(struct hold){memory[nesting.outer], &type, .is_shared = nesting.outer_is_shared});
    return lock_graph_add(thread, &locks_of(thread)->held[0],
                          &(struct hold){memory[nesting.wanted], &type, {mark}, .is_shared = nesting.wanted_is_shared});
}

static struct lock_cycle *nest_plainly(int held, int wanted)
{
    return nest((struct nesting){held, wanted, .outer = -1}, 0);
}

static void forget(int first, int count)
{
    lock_graph_forget((uintptr_t)memory[first], (uintptr_t)memory[first] + (size_t)count * LOCK_BYTES);
}

static void shuffle(int *order, int count)
{
    for (int i = 0; i < count; i++) {
        int other = below(i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

/* The fewest arcs from one lock to another, or 0. */
static unsigned distance(bool arcs[LOCKS][LOCKS], int from, int to)
{
    bool reached[LOCKS] = {0}, next[LOCKS];
    reached[from] = true;
    for (unsigned length = 1; length <= LOCKS; length++) {
        memcpy(next, reached, sizeof next);
        for (int i = 0; i < LOCKS * LOCKS; i++)
            next[i % LOCKS] |= reached[i / LOCKS] && arcs[i / LOCKS][i % LOCKS];
        memcpy(reached, next, sizeof next);
        if (reached[to])
            return length;
    }
    return 0;
}

START_TEST(a_new_nesting_gives_the_shortest_cycle_through_it_while_locks_come_and_go)
{
    unsigned cycles = 0;
    for (int round = 0; round < ROUNDS; round++) {
        bool arcs[LOCKS][LOCKS] = {0};
        forget(0, LOCKS);
        for (int step = 0; step < 200; step++) {
            int held = below(LOCKS), wanted = below(LOCKS);
            if (held == wanted || below(2 + round % 8) == 0) {
                forget(held, 1);
                for (int other = 0; other < LOCKS; other++)
                    arcs[held][other] = arcs[other][held] = false;
                continue;
            }
            unsigned back = arcs[held][wanted] ? 0 : distance(arcs, wanted, held);
            arcs[held][wanted] = true;
            struct lock_cycle *cycle = nest_plainly(held, wanted);
            ck_assert_uint_eq(cycle ? cycle->length - 1 : 0, back);
            for (unsigned i = 0; cycle && i < cycle->length; i++) {
                const struct lock_step *at = &cycle->steps[i];
                ck_assert(arcs[index_of(&at->held)][index_of(&at->wanted)]);
                ck_assert(at->wanted.lock == cycle->steps[(i + 1) % cycle->length].held.lock);
                ck_assert(i || (index_of(&at->held) == held && index_of(&at->wanted) == wanted));
            }
            cycles += cycle != NULL;
            arena_free(cycle, sizeof *cycle);
        }
    }
    ck_assert_uint_gt(cycles, ROUNDS);
}
END_TEST

/* Whether two threads can hold their locks at once, and the first has to wait if it wants the second's. */
static bool go_together(const struct nesting *a, const struct nesting *b)
{
    return !(a->held == b->held || (a->wanted == b->held && a->wanted_is_shared && b->held_is_shared) ||
             (a->outer == b->held && !(a->outer_is_shared && b->held_is_shared)) ||
             (a->outer >= 0 && a->outer == b->outer && !(a->outer_is_shared && b->outer_is_shared)));
}

START_TEST(with_readers_and_outer_locks_each_cycle_can_deadlock_and_no_pair_is_missed)
{
    enum { FEW = 6 };
    unsigned long_cycles = 0, pairs = 0;
    for (int round = 0; round < 10 * ROUNDS; round++) {
        unsigned times[FEW][FEW] = {0};
        forget(0, LOCKS);
        for (nesting_count = 0; nesting_count < MOST_NESTINGS / 2;) {
            struct nesting fresh = {below(FEW), below(FEW), below(FEW + 1) - 1, !below(4), !below(4), !below(3)};
            if (fresh.held == fresh.wanted || fresh.outer == fresh.held || fresh.outer == fresh.wanted ||
                times[fresh.held][fresh.wanted] == MOST_NESTINGS_OF_A_PAIR)
                continue;
            bool is_new = !times[fresh.held][fresh.wanted]++, closes_pair = false;
            for (const struct nesting *old = nestings; old < nestings + nesting_count; old++)
                closes_pair |= old->held == fresh.wanted && old->wanted == fresh.held && go_together(old, &fresh) &&
                               go_together(&fresh, old);
            nestings[nesting_count] = fresh;
            struct lock_cycle *cycle = nest(fresh, nesting_count++);
            ck_assert(!(is_new && closes_pair) || (cycle && cycle->length == 2));
            for (unsigned i = 0; cycle && i < cycle->length; i++)
                for (unsigned k = 0; k < cycle->length; k++)
                    ck_assert(i == k || go_together(&nestings[cycle->steps[i].held.place.bits],
                                                    &nestings[cycle->steps[k].held.place.bits]));
            pairs += closes_pair;
            long_cycles += cycle && cycle->length > 2;
            arena_free(cycle, sizeof *cycle);
        }
    }
    ck_assert(pairs > ROUNDS && long_cycles > ROUNDS);
}
END_TEST

/* The order is that of the addresses, the opposite one, or has nothing to do with them. */
START_TEST(a_large_order_has_no_cycle_until_one_nesting_goes_against_it)
{
    enum { MANY = 3000, NESTINGS = 20 * MANY };
    static int order[MANY], earlier[NESTINGS], later[NESTINGS];
    shuffle(order, MANY);
    for (int i = 0; _i < 2 && i < MANY; i++)
        order[i] = _i ? MANY - 1 - i : i;
    int cycles = 0;
    for (int i = 0; i < NESTINGS; i++) {
        int a = below(MANY), b = (a + 1 + below(MANY - 1)) % MANY;
        earlier[i] = order[a < b ? a : b];
        later[i] = order[a < b ? b : a];
        cycles += nest_plainly(earlier[i], later[i]) != NULL;
    }
    ck_assert_int_eq(cycles, 0);
    for (int i = 0; i < 100; i++) { /* by way of a lock that comes and goes */
        ck_assert_ptr_null(nest_plainly(later[i], MANY));
        struct lock_cycle *cycle = nest_plainly(MANY, earlier[i]);
        ck_assert(cycle && cycle->length == 3);
        forget(MANY, 1);
    }
}
END_TEST

/* Each lock goes between the last two, which halves the room there. */
START_TEST(locks_that_are_put_between_others_again_and_again_keep_ranks_of_their_own)
{
    enum { MANY = 20000 };
    int bounds[2] = {0, 1}, cycles = 0;
    for (int i = 2; i < MANY; i++) {
        cycles += nest_plainly(bounds[0], i) || nest_plainly(i, bounds[1]);
        bounds[_i < 2 ? _i : i % 2] = i;
    }
    ck_assert_int_eq(cycles, 0);
    ck_assert_uint_lt(lock_graph_new_search(), 2 * MANY); /* at most one for each nesting, to move a lock */
    struct lock_cycle *cycle = nest_plainly(bounds[1], bounds[0]);
    ck_assert(cycle && cycle->length == 2);
}
END_TEST

START_TEST(forgetting_memory_forgets_just_the_locks_that_begin_in_it)
{
    enum { MANY = 1000 };
    uint32_t numbers[MANY];
    for (int round = 0; round < ROUNDS; round++) {
        int first = below(MANY), count = 1 + below(MANY - first), wrong = 0;
        for (int i = 0; i < MANY; i++)
            numbers[i] = lock_number(&(struct hold){.lock = memory[i]});
        ck_assert(lock_graph_may_know((uintptr_t)memory[first], (uintptr_t)memory[first] + 1));
        forget(first, count);
        ck_assert_uint_eq(known_locks.count, MANY - count);
        for (int i = 0; i < MANY; i++)
            wrong +=
                (lock_number(&(struct hold){.lock = memory[i]}) != numbers[i]) != (i >= first && i < first + count);
        ck_assert_int_eq(wrong, 0);
    }
}
END_TEST

START_TEST(a_chain_leaves_the_cache_with_one_of_its_locks)
{
    const struct hold outer = {.lock = memory[0]}, inner = {.lock = memory[1]};
    for (int gone = 0; gone < 2; gone++) {
        ck_assert_ptr_null(nest_plainly(0, 1));
        chain_remember(chain_extend(chain_extend(chain_start(), &outer), &inner));
        ck_assert(chain_is_known(chain_extend(chain_extend(chain_start(), &outer), &inner)));
        ck_assert(!chain_is_known(chain_extend(chain_extend(chain_start(), &inner), &outer)));
        forget(gone, 1);
        ck_assert(!chain_is_known(chain_extend(chain_extend(chain_start(), &outer), &inner)));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_new_nesting_gives_the_shortest_cycle_through_it_while_locks_come_and_go);
    tcase_add_test(tests, with_readers_and_outer_locks_each_cycle_can_deadlock_and_no_pair_is_missed);
    tcase_add_loop_test(tests, a_large_order_has_no_cycle_until_one_nesting_goes_against_it, 0, 3);
    tcase_add_loop_test(tests, locks_that_are_put_between_others_again_and_again_keep_ranks_of_their_own, 0, 3);
    tcase_add_test(tests, forgetting_memory_forgets_just_the_locks_that_begin_in_it);
    tcase_add_test(tests, a_chain_leaves_the_cache_with_one_of_its_locks);
}
