/* Programs that use locks rightly, in ways that could fool or break the hooks. */
#include "scenarios.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>

static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER, c = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t gates[2], early = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rw = PTHREAD_RWLOCK_INITIALIZER, rw2 = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spin;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_barrier_t barrier;
static _Atomic int done;
static long total;

static void nest(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
    LOCK(outer);
    LOCK(inner);
    UNLOCK(inner);
    UNLOCK(outer);
}

static void reap(pid_t child)
{
    int status;
    NEED(waitpid(child, &status, 0) == child);
    EXPECT(status == 0);
}

static void lock_early(void)
{
    LOCK(&early);
}

static void unlock_early(void)
{
    UNLOCK(&early);
}

/* Before any constructor, xpusan's too. */
static void before_constructors(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "locked_before_start") == 0)
        lock_early();
    else if (argc > 1 && strcmp(argv[1], "read_before_start") == 0)
        CK(pthread_rwlock_rdlock(&rw));
    else
        CK(pthread_atfork(lock_early, unlock_early, unlock_early));
}
static void (*const preinit)(int, char **) __attribute__((used, section(".preinit_array"))) = before_constructors;

SCENARIO(locked_before_start)
{
    unlock_early();
    nest(&a, &early);
}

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

SCENARIO(every_way_into_a_rwlock)
{
    struct timespec real = in_ms(CLOCK_REALTIME, 9000), steady = in_ms(CLOCK_MONOTONIC, 9000);
    CK(pthread_rwlock_tryrdlock(&rw));
    CK(pthread_rwlock_timedrdlock(&rw, &real));
    CK(pthread_rwlock_clockrdlock(&rw, CLOCK_MONOTONIC, &steady));
    EXPECT(pthread_rwlock_trywrlock(&rw) == EBUSY);
    for (int i = 0; i < 3; i++)
        CK(pthread_rwlock_unlock(&rw));
    CK(pthread_rwlock_trywrlock(&rw));
    CK(pthread_rwlock_unlock(&rw));
    CK(pthread_rwlock_timedwrlock(&rw, &real));
    CK(pthread_rwlock_unlock(&rw));
    CK(pthread_rwlock_clockwrlock(&rw, CLOCK_MONOTONIC, &steady));
    CK(pthread_rwlock_unlock(&rw));
    CK(pthread_rwlock_destroy(&rw));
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

static void read_for_a_while(void)
{
    CK(pthread_rwlock_rdlock(&rw));
    done = 1;
    nap(100);
    CK(pthread_rwlock_unlock(&rw));
}

static pthread_t spawn_reader(void)
{
    pthread_t reader = spawn(read_for_a_while);
    while (!done)
        nap(1);
    return reader;
}

SCENARIO(child_replaces_a_read_lock)
{
    CK(pthread_rwlock_rdlock(&rw));
    pid_t child = fork();
    if (child == 0) {
        rw = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
        pthread_t reader = spawn_reader();
        CK(pthread_rwlock_wrlock(&rw));
        CK(pthread_rwlock_unlock(&rw));
        join(reader);
        _exit(0);
    }
    CK(pthread_rwlock_unlock(&rw));
    reap(child);
}

SCENARIO(read_before_start)
{
    pthread_t reader = spawn_reader();
    CK(pthread_rwlock_unlock(&rw));
    join(reader);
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

static void lock_a(void)
{
    LOCK(&a);
}

SCENARIO(robust_owner_dies)
{
    make_mutex(&a, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, 0, 0);
    on_another_thread(lock_a);
    EXPECT(pthread_mutex_lock(&a) == EOWNERDEAD);
    CK(pthread_mutex_consistent(&a));
    UNLOCK(&a);
    on_another_thread(lock_a);
    EXPECT(pthread_mutex_lock(&a) == EOWNERDEAD);
    UNLOCK(&a);
    for (int i = 0; i < 2; i++)
        EXPECT(pthread_mutex_lock(&a) == ENOTRECOVERABLE);
    CK(pthread_mutex_destroy(&a));
}

static void wait_long_for_a(void)
{
    errno = EILSEQ;
    nest(&b, &a);
    EXPECT(errno == EILSEQ);
}

SCENARIO(long_wait)
{
    LOCK(&a);
    pthread_t waiter = spawn(wait_long_for_a);
    nap(800);
    UNLOCK(&a);
    join(waiter);
}

SCENARIO(parent_holds_shared_mutex)
{
    pthread_mutex_t *mutex = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    NEED(mutex != MAP_FAILED);
    make_mutex(mutex, PTHREAD_MUTEX_NORMAL, 0, PTHREAD_PROCESS_SHARED, 0);
    LOCK(mutex);
    pid_t child = fork();
    if (child == 0) {
        nest(&a, mutex);
        _exit(0);
    }
    nap(700);
    UNLOCK(mutex);
    reap(child);
}

static void count_under_each_lock(void)
{
    for (int i = 0; i < 5000; i++) {
        LOCK(&a);
        LOCK(&b);
        total++;
        UNLOCK(&a);
        UNLOCK(&b);
        CK(i % 4 ? pthread_rwlock_rdlock(&rw) : pthread_rwlock_wrlock(&rw));
        CK(pthread_spin_lock(&spin));
        done++;
        CK(pthread_spin_unlock(&spin));
        CK(pthread_rwlock_unlock(&rw));
    }
}

SCENARIO(contention_on_small_stacks)
{
    pthread_attr_t attributes;
    pthread_t threads[4];
    CK(pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE));
    CK(pthread_attr_init(&attributes));
    CK(pthread_attr_setstacksize(&attributes, amount ? amount : 16384));
    for (int i = 0; i < 4; i++)
        CK(pthread_create(&threads[i], &attributes, call_function, (void *)count_under_each_lock));
    for (int i = 0; i < 4; i++)
        join(threads[i]);
    EXPECT(total == 20000 && done == 20000);
    CK(pthread_spin_destroy(&spin));
}

static void unlock_mutex(void *mutex)
{
    UNLOCK(mutex);
}

static void wait_for_ever(void)
{
    LOCK(&a);
    pthread_cleanup_push(unlock_mutex, &a);
    pthread_barrier_wait(&barrier);
    for (;;)
        CK(pthread_cond_wait(&condition, &a));
    pthread_cleanup_pop(0);
}

static void initialize_for_ever(void)
{
    CK(pthread_once(&once, wait_for_ever));
}

static void count(void)
{
    total++;
}

SCENARIO(cancelled_in_a_wait_in_an_initializer)
{
    CK(pthread_barrier_init(&barrier, NULL, 2));
    pthread_t thread = spawn(initialize_for_ever);
    pthread_barrier_wait(&barrier);
    nest(&a, &b);
    CK(pthread_cancel(thread));
    CK(pthread_once(&once, count));
    join(thread);
    nest(&a, &b);
    EXPECT(total == 1);
}

static void lock_all(void)
{
    LOCK(&a);
    CK(pthread_rwlock_rdlock(&rw));
    CK(pthread_spin_lock(&spin));
}

static void unlock_all(void)
{
    CK(pthread_spin_unlock(&spin));
    CK(pthread_rwlock_unlock(&rw));
    UNLOCK(&a);
}

static void churn(void)
{
    while (!done) {
        pthread_mutex_t *fresh = calloc(1, sizeof *fresh);
        nest(&a, fresh);
        CK(pthread_mutex_destroy(fresh));
        free(fresh);
        sched_yield();
    }
}

SCENARIO(forks_with_handlers)
{
    CK(pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE));
    CK(pthread_atfork(lock_all, unlock_all, unlock_all));
    pthread_t other = spawn(churn);
    for (int i = 0; i < 30; i++) {
        pid_t child = fork();
        if (child == 0) {
            nest(&a, &b);
            _exit(0);
        }
        reap(child);
    }
    done = 1;
    join(other);
}

static void hold_a_and_b_meanwhile(void)
{
    LOCK(&a);
    LOCK(&b);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    UNLOCK(&b);
    UNLOCK(&a);
}

SCENARIO(child_tidies_up_after_lost_threads)
{
    CK(pthread_barrier_init(&barrier, NULL, 2));
    pthread_t holder = spawn(hold_a_and_b_meanwhile);
    pthread_barrier_wait(&barrier);
    LOCK(&c);
    pid_t child = fork();
    if (child == 0) {
        UNLOCK(&a);
        pthread_mutex_destroy(&b);
        CK(pthread_mutex_init(&b, NULL));
        c = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        nest(&a, &b);
        nest(&b, &c);
        _exit(0);
    }
    UNLOCK(&c);
    pthread_barrier_wait(&barrier);
    join(holder);
    reap(child);
}

static mtx_t c11;
static cnd_t c11_condition;

static int signal_c11(void *unused)
{
    static once_flag flag = ONCE_FLAG_INIT;
    (void)unused;
    call_once(&flag, count);
    call_once(&flag, count);
    CK(mtx_lock(&c11));
    done = 1;
    CK(cnd_signal(&c11_condition));
    CK(mtx_unlock(&c11));
    return -7;
}

SCENARIO(c11_threads)
{
    struct timespec soon = in_ms(CLOCK_REALTIME, 1);
    thrd_t thread;
    int status;
    CK(mtx_init(&c11, mtx_timed));
    CK(cnd_init(&c11_condition));
    CK(mtx_timedlock(&c11, &soon));
    EXPECT(mtx_trylock(&c11) == thrd_busy);
    EXPECT(cnd_timedwait(&c11_condition, &c11, &soon) == thrd_timedout);
    CK(thrd_create(&thread, signal_c11, NULL));
    while (!done)
        CK(cnd_wait(&c11_condition, &c11));
    CK(mtx_unlock(&c11));
    CK(thrd_join(thread, &status));
    EXPECT(status == -7 && total == 1);
    mtx_destroy(&c11);
}

int old_wait(pthread_cond_t *, pthread_mutex_t *), old_signal(pthread_cond_t *);
__asm__(".symver old_wait, pthread_cond_wait@GLIBC_2.2.5");
__asm__(".symver old_signal, pthread_cond_signal@GLIBC_2.2.5");

static void signal_the_old_way(void)
{
    LOCK(&a);
    done = 1;
    CK(old_signal(&condition));
    UNLOCK(&a);
}

SCENARIO(old_conditions)
{
    LOCK(&a);
    pthread_t thread = spawn(signal_the_old_way);
    while (!done)
        CK(old_wait(&condition, &a));
    UNLOCK(&a);
    join(thread);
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
