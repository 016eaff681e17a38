/* Orders of locks that cannot hang, locks that end, and very many of them. */
#include "correct.h"

#include <dlfcn.h>
#include <sys/mman.h>

static pthread_mutex_t gates[2];
static pthread_rwlock_t rw2 = PTHREAD_RWLOCK_INITIALIZER;

SCENARIO(common_outer_lock)
{
    LOCK(&gates[0]);
    nest(&a, &b);
    nest(&b, &a);
    UNLOCK(&gates[0]);
}

SCENARIO(outer_lock_common_to_each_pair)
{
    for (int i = 0; i < 2; i++) {
        LOCK(&gates[i]);
        nest(&a, &b);
        UNLOCK(&gates[i]);
    }
    LOCK(&gates[0]);
    LOCK(&gates[1]);
    nest(&b, &a);
    UNLOCK(&gates[1]);
    UNLOCK(&gates[0]);
}

SCENARIO(outer_lock_on_two_of_three)
{
    LOCK(&gates[0]);
    nest(&a, &b);
    nest(&b, &c);
    UNLOCK(&gates[0]);
    nest(&c, &a);
}

SCENARIO(outer_lock_read_and_written)
{
    CK(pthread_rwlock_rdlock(&rw));
    nest(&a, &b);
    CK(pthread_rwlock_unlock(&rw));
    CK(pthread_rwlock_wrlock(&rw));
    nest(&b, &a);
    CK(pthread_rwlock_unlock(&rw));
}

SCENARIO(readers_in_both_orders)
{
    for (int i = 0; i < 2; i++) {
        CK(pthread_rwlock_rdlock(i ? &rw : &rw2));
        CK(pthread_rwlock_rdlock(i ? &rw2 : &rw));
        CK(pthread_rwlock_unlock(&rw));
        CK(pthread_rwlock_unlock(&rw2));
    }
}

SCENARIO(other_order_may_give_up)
{
    struct timespec real = in_ms(CLOCK_REALTIME, 9000), steady = in_ms(CLOCK_MONOTONIC, 9000);
    nest(&a, &b);
    LOCK(&b);
    CK(pthread_mutex_trylock(&a));
    UNLOCK(&a);
    CK(pthread_mutex_timedlock(&a, &real));
    UNLOCK(&a);
    CK(pthread_mutex_clocklock(&a, CLOCK_MONOTONIC, &steady));
    UNLOCK(&a);
    UNLOCK(&b);
}

/* As in a cache: nobody can find the entry before `a` is released. */
SCENARIO(new_entry_is_locked_under_its_table)
{
    LOCK(&a);
    CK(pthread_rwlock_init(&rw, NULL));
    CK(pthread_mutex_init(&b, NULL));
    LOCK(&gates[0]);
    CK(pthread_mutex_init(&c, NULL));
    UNLOCK(&gates[0]);
    CK(pthread_rwlock_wrlock(&rw));
    UNLOCK(&a);
    LOCK(&a);
    UNLOCK(&a);
    CK(pthread_rwlock_unlock(&rw));
}

SCENARIO(recursion_is_no_new_order)
{
    make_mutex(&a, PTHREAD_MUTEX_RECURSIVE, 0, 0, 0);
    LOCK(&a);
    LOCK(&b);
    for (int i = 0; i < 1000; i++)
        LOCK(&a);
    UNLOCK(&b);
    for (int i = 0; i <= 1000; i++)
        UNLOCK(&a);
    CK(pthread_mutex_destroy(&a));
}

SCENARIO(hand_over_hand)
{
    static pthread_mutex_t nodes[300];
    LOCK(&nodes[0]);
    for (size_t i = 1; i < COUNT_OF(nodes); i++) {
        LOCK(&nodes[i]);
        UNLOCK(&nodes[i - 1]);
    }
    UNLOCK(&nodes[COUNT_OF(nodes) - 1]);
}

SCENARIO(new_locks_at_old_addresses)
{
    for (int life = 0; life < 4; life++) {
        memset(gates, 0, sizeof gates);
        nest(&gates[life % 2], &gates[!(life % 2)]);
    }
    for (int life = 0; life < 4; life++) {
        make_mutex(&a, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, 0, 0);
        nest(life % 2 ? &a : &b, life % 2 ? &b : &a);
    }
}

static void nest_gates(void)
{
    nest(&gates[0], &gates[1]);
}

/* Through free, realloc and munmap, in a small block and at the end of a large one. */
SCENARIO(new_locks_in_memory_that_was_freed)
{
    for (int round = 0; round < 12; round++) {
        size_t count = round / 4 ? 100000 : 2, bytes = count * sizeof a;
        pthread_mutex_t *locks =
            round < 8 ? malloc(bytes) : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        locks[count - 1] = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        if (round % 2) {
            nest(&a, &locks[count - 1]);
        } else {
            LOCK(&locks[count - 1]);
            LOCK(&a);
            UNLOCK(&locks[count - 1]);
            UNLOCK(&a);
        }
        if (round < 8)
            free(round % 4 < 2 ? locks : realloc(locks, 1));
        else
            CK(munmap(locks, bytes));
    }
}

static void nest_own_lock(void)
{
    static __thread pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    total++ % 2 ? nest(&a, &own) : nest(&own, &a);
}

SCENARIO(new_locks_on_the_stack_of_an_ended_thread)
{
    for (int i = 0; i < 4; i++)
        on_another_thread(nest_own_lock);
}

static void nest_plugins_lock(void)
{
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
    NEED(plugin);
    pthread_mutex_t *own = dlsym(plugin, "lock");
    total++ % 2 ? nest(&a, own) : nest(own, &a);
    CK(dlclose(plugin));
}

SCENARIO(new_locks_in_a_reopened_library)
{
    for (int i = 0; i < 4; i++)
        on_another_thread(nest_plugins_lock);
}

SCENARIO(no_byte_of_a_lock_changes)
{
    static const pthread_mutex_t new_mutex = PTHREAD_MUTEX_INITIALIZER;
    static const pthread_rwlock_t new_rwlock = PTHREAD_RWLOCK_INITIALIZER;
    CK(pthread_rwlock_rdlock(&rw));
    nest_gates();
    CK(pthread_rwlock_unlock(&rw));
    EXPECT(!memcmp(gates[1].__size, new_mutex.__size, sizeof a) && !memcmp(rw.__size, new_rwlock.__size, sizeof rw));
}

SCENARIO(ring_through_a_destroyed_lock)
{
    nest(&a, &b);
    nest(&b, &c);
    CK(pthread_mutex_destroy(&b));
    nest(&c, &a);
}

SCENARIO(unmapped_while_held)
{
    for (int i = 0; i < 200; i++) {
        pthread_mutex_t *mutex = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        NEED(mutex != MAP_FAILED);
        LOCK(&a);
        LOCK(&mutex[i % 100]);
        UNLOCK(&a);
        CK(munmap(mutex, 4096));
    }
}

SCENARIO(holds_very_many)
{
    static pthread_mutex_t shards[200];
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        LOCK(&shards[i]);
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        UNLOCK(&shards[i]);
}

/* The rest have a size, and print the most memory that they used, in KB, and their processor time in ms. */

static void print_cost(void)
{
    char status[4096] = ""; /* the peak that getrusage tells starts at that of the process before exec */
    FILE *file = fopen("/proc/self/status", "r");
    NEED(file && fread(status, 1, sizeof status - 1, file) && fclose(file) == 0);
    const char *peak = strstr(status, "VmHWM:");
    NEED(peak);
    printf("%ld %ld\n", strtol(peak + strlen("VmHWM:"), NULL, 10), (long)(clock() / (CLOCKS_PER_SEC / 1000)));
}

SCENARIO(many_locks)
{
    pthread_mutex_t *many = calloc(amount, sizeof *many);
    for (long i = 0; i < amount; i++) {
        nest(&a, &many[i]);
        nest(&many[i], &b);
    }
    free(many);
    print_cost();
}

SCENARIO(many_lives)
{
    for (long i = 0; i < amount; i++) {
        pthread_mutex_t local = PTHREAD_MUTEX_INITIALIZER;
        nest(&a, &local);
    }
    print_cost();
}

SCENARIO(many_pairs)
{
    static pthread_mutex_t accounts[100];
    unsigned seed = 1;
    for (long i = 0; i < amount; i++) {
        size_t from = rand_r(&seed) % COUNT_OF(accounts), to = rand_r(&seed) % COUNT_OF(accounts);
        if (from < to)
            nest(&accounts[from], &accounts[to]);
    }
    print_cost();
}

static void queue_up(void)
{
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 1000; i++)
        nest(&own, &a);
}

SCENARIO(many_threads)
{
    pthread_t *threads = calloc(amount, sizeof *threads);
    CK(pthread_barrier_init(&barrier, NULL, amount));
    for (long i = 0; i < amount; i++)
        threads[i] = spawn(queue_up);
    for (long i = 0; i < amount; i++)
        join(threads[i]);
    free(threads);
    print_cost();
}
