/* Programs that misuse locks. */
#include "scenarios.h"

#include <sys/wait.h>
#include <threads.h>

static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER, c = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rw = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spin;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_barrier_t barrier;
static mtx_t c11;

static void lock_a_twice(void)
{
    LOCK(&a); /* FIRST */
    LOCK(&a); /* AGAIN */
}

SCENARIO(relock)
{
    lock_a_twice();
}

SCENARIO(relock_on_a_thread)
{
    on_another_thread(lock_a_twice);
}

SCENARIO(relock_adaptive)
{
    make_mutex(&a, PTHREAD_MUTEX_ADAPTIVE_NP, 0, 0, 0);
    lock_a_twice();
}

SCENARIO(relock_robust)
{
    make_mutex(&a, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, 0, 0);
    lock_a_twice();
}

SCENARIO(relock_shared)
{
    make_mutex(&a, PTHREAD_MUTEX_NORMAL, 0, PTHREAD_PROCESS_SHARED, 0);
    lock_a_twice();
}

SCENARIO(relock_inheriting)
{
    make_mutex(&a, PTHREAD_MUTEX_NORMAL, 0, 0, PTHREAD_PRIO_INHERIT);
    lock_a_twice();
}

SCENARIO(relock_on_a_small_stack)
{
    pthread_attr_t attributes;
    pthread_t thread;
    CK(pthread_attr_init(&attributes));
    CK(pthread_attr_setstacksize(&attributes, 16384));
    CK(pthread_create(&thread, &attributes, call_function, (void *)lock_a_twice));
    join(thread);
}

SCENARIO(relock_after_try)
{
    CK(pthread_mutex_trylock(&a)); /* TRIED */
    LOCK(&b);
    LOCK(&a);
}

SCENARIO(relock_after_condition_wait)
{
    struct timespec deadline = in_ms(CLOCK_REALTIME, 1);
    LOCK(&a); /* BEFORE WAIT */
    EXPECT(pthread_cond_timedwait(&condition, &a, &deadline) == ETIMEDOUT);
    LOCK(&a);
}

SCENARIO(relock_in_forked_child)
{
    LOCK(&a); /* BEFORE FORK */
    if (fork() == 0)
        LOCK(&a);
    NEED(wait(NULL) > 0);
}

SCENARIO(relock_with_time_limit)
{
    struct timespec deadline = in_ms(CLOCK_MONOTONIC, 1);
    LOCK(&a);
    EXPECT(pthread_mutex_clocklock(&a, CLOCK_MONOTONIC, &deadline) == ETIMEDOUT); /* TIMED */
}

SCENARIO(misuse_error_checking)
{
    make_mutex(&a, PTHREAD_MUTEX_ERRORCHECK, 0, 0, 0);
    LOCK(&a);
    EXPECT(pthread_mutex_lock(&a) == EDEADLK);
    UNLOCK(&a);
    EXPECT(pthread_mutex_unlock(&a) == EPERM);
}

SCENARIO(read_then_write)
{
    CK(pthread_rwlock_rdlock(&rw));
    CK(pthread_rwlock_wrlock(&rw)); /* UPGRADE */
}

SCENARIO(write_then_read)
{
    CK(pthread_rwlock_wrlock(&rw));
    EXPECT(pthread_rwlock_rdlock(&rw) == EDEADLK); /* DOWNGRADE */
    puts("went on");
}

SCENARIO(write_twice)
{
    CK(pthread_rwlock_wrlock(&rw));
    EXPECT(pthread_rwlock_wrlock(&rw) == EDEADLK); /* REWRITE */
}

SCENARIO(read_twice_where_writers_come_first)
{
    rw = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    CK(pthread_rwlock_rdlock(&rw));
    CK(pthread_rwlock_rdlock(&rw)); /* REREAD */
}

SCENARIO(relock_spin)
{
    CK(pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE));
    CK(pthread_spin_lock(&spin));
    CK(pthread_spin_lock(&spin)); /* RESPIN */
}

static int lock_c11_twice(void *unused)
{
    (void)unused;
    CK(mtx_lock(&c11));
    return mtx_lock(&c11); /* C11 */
}

SCENARIO(relock_c11)
{
    thrd_t thread;
    CK(mtx_init(&c11, mtx_plain));
    CK(thrd_create(&thread, lock_c11_twice, NULL));
    CK(thrd_join(thread, NULL));
}

SCENARIO(reenter_once)
{
    CK(pthread_once(&once, reenter_once)); /* ONCE */
}

static void unlock_a(void)
{
    pthread_mutex_unlock(&a); /* UNLOCK */
}

static void lock_a(void)
{
    LOCK(&a); /* HOLD */
}

static void unlock_a_soon(void)
{
    nap(20);
    unlock_a();
}

SCENARIO(lock_as_signal)
{
    LOCK(&a);
    pthread_t worker = spawn(unlock_a_soon);
    LOCK(&a);
    UNLOCK(&a);
    join(worker);
    puts("went on");
}

SCENARIO(unlock_twice)
{
    lock_a();
    UNLOCK(&a);
    unlock_a();
}

SCENARIO(unlock_for_another_thread)
{
    lock_a();
    on_another_thread(unlock_a);
    LOCK(&a);
    UNLOCK(&a);
}

SCENARIO(unlock_for_an_ended_thread)
{
    on_another_thread(lock_a);
    unlock_a();
}

SCENARIO(unlock_recursive_for_another_thread)
{
    make_mutex(&a, PTHREAD_MUTEX_RECURSIVE, 0, 0, 0);
    lock_a();
    on_another_thread(unlock_a);
    UNLOCK(&a);
}

static void unlock_rw(void)
{
    pthread_rwlock_unlock(&rw); /* UNLOCK RW */
}

SCENARIO(unlock_free_rwlock)
{
    unlock_rw();
}

SCENARIO(unlock_for_a_reader)
{
    CK(pthread_rwlock_rdlock(&rw));
    on_another_thread(unlock_rw);
}

SCENARIO(unlock_for_a_writer)
{
    CK(pthread_rwlock_wrlock(&rw));
    on_another_thread(unlock_rw);
}

static void unlock_spin(void)
{
    CK(pthread_spin_unlock(&spin)); /* UNLOCK SPIN */
}

SCENARIO(unlock_spin_for_another_thread)
{
    CK(pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE));
    CK(pthread_spin_lock(&spin));
    on_another_thread(unlock_spin);
    CK(pthread_spin_lock(&spin));
    CK(pthread_spin_unlock(&spin));
}

SCENARIO(wait_without_the_mutex)
{
    struct timespec deadline = in_ms(CLOCK_REALTIME, 1);
    pthread_cond_timedwait(&condition, &a, &deadline); /* BARE WAIT */
    UNLOCK(&a);
}

SCENARIO(destroy_held_mutex)
{
    lock_a();
    EXPECT(pthread_mutex_destroy(&a) == EBUSY); /* DESTROY */
    UNLOCK(&a);
}

SCENARIO(destroy_held_rwlock)
{
    CK(pthread_rwlock_rdlock(&rw));
    pthread_rwlock_destroy(&rw); /* DESTROY RW */
}

static void nest(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
    LOCK(outer); /* OUTER */
    LOCK(inner); /* INNER */
    UNLOCK(inner);
    UNLOCK(outer);
}

static void nest_b_a(void)
{
    nest(&b, &a);
}

SCENARIO(two_orders)
{
    for (int i = 0; i < 100; i++) {
        nest(&a, &b);
        on_another_thread(nest_b_a);
    }
}

static pthread_mutex_t *pair;

static void nest_pair(void)
{
    nest(&pair[0], &pair[1]);
}

static void nest_pair_backwards_later(void)
{
    nap(100);
    nest(&pair[1], &pair[0]);
}

SCENARIO(two_orders_on_the_heap)
{
    pair = calloc(2, sizeof *pair);
    on_another_thread(nest_pair);
    free(malloc(2 * sizeof *pair));
    nest_pair_backwards_later();
}

/* 0: its table's lock is released before its first use. 1: another is made meanwhile. 2: it is used a second time. */
SCENARIO(two_orders_with_a_new_lock)
{
    LOCK(&a);
    CK(pthread_mutex_init(&b, NULL));
    if (amount == 2) {
        LOCK(&b);
        UNLOCK(&b);
    } else {
        UNLOCK(&a);
        LOCK(&a);
    }
    if (amount == 1)
        CK(pthread_mutex_init(&c, NULL));
    LOCK(&b);
    UNLOCK(&b);
    UNLOCK(&a);
    on_another_thread(nest_b_a);
}

/* 0: the threads run side by side. 1: one after the other, with locks that a call has made. 2: with no such call. */
SCENARIO(two_orders_on_the_stack)
{
    pthread_mutex_t locals[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
    for (int i = 0; amount == 1 && i < 2; i++)
        CK(pthread_mutex_init(&locals[i], NULL));
    pair = locals;
    pthread_t first = spawn(nest_pair);
    if (amount)
        join(first);
    on_another_thread(nest_pair_backwards_later);
    if (!amount)
        join(first);
    pair = NULL;
}

SCENARIO(long_ring)
{
    static pthread_mutex_t ring[13];
    for (size_t i = 0; i < COUNT_OF(ring) - 1; i++)
        nest(&ring[i], &ring[i + 1]);
    nest(&ring[COUNT_OF(ring) - 1], &ring[0]);
}

SCENARIO(three_in_a_ring)
{
    nest(&a, &b);
    nest(&b, &c);
    nest(&c, &a);
}

SCENARIO(two_orders_in_a_forked_child)
{
    nest(&a, &b);
    if (fork() == 0) {
        nest(&a, &b);
        nest(&b, &a);
        exit(0);
    }
    NEED(wait(NULL) > 0);
}

SCENARIO(outer_lock_left_out_once)
{
    LOCK(&gate);
    nest(&a, &b);
    nest(&b, &a);
    UNLOCK(&gate);
    nest(&a, &b);
}

SCENARIO(outer_lock_only_read)
{
    CK(pthread_rwlock_rdlock(&rw));
    nest(&a, &b);
    nest(&b, &a);
    unlock_rw();
}

SCENARIO(outer_lock_tried)
{
    CK(pthread_mutex_trylock(&a));
    LOCK(&b);
    UNLOCK(&a);
    UNLOCK(&b);
    nest(&b, &a);
}

SCENARIO(reader_against_writer)
{
    CK(pthread_rwlock_rdlock(&rw));
    lock_a();
    UNLOCK(&a);
    unlock_rw();
    LOCK(&a);
    CK(pthread_rwlock_wrlock(&rw));
    unlock_rw();
    UNLOCK(&a);
}

SCENARIO(wait_on_the_outer_mutex)
{
    struct timespec deadline = in_ms(CLOCK_REALTIME, 1);
    LOCK(&a);
    LOCK(&b);
    pthread_cond_timedwait(&condition, &a, &deadline); /* OUTER WAIT */
    UNLOCK(&b);
    UNLOCK(&a);
}

SCENARIO(ring_among_many)
{
    static pthread_mutex_t many[5000];
    for (size_t i = 0; i < COUNT_OF(many); i++)
        nest(&a, &many[i]);
    nest(&many[4000], &b);
    nest(&b, &c);
    nest(&c, &a);
}

static pthread_mutex_t forks[20];

static void dine(void)
{
    static _Atomic long seats;
    long seat = seats++;
    warm_up();
    LOCK(&forks[seat]); /* LEFT */
    pthread_barrier_wait(&barrier);
    LOCK(&forks[(seat + 1) % amount]); /* RIGHT */
}

SCENARIO(philosophers)
{
    CK(pthread_barrier_init(&barrier, NULL, amount));
    for (long i = 1; i < amount; i++)
        spawn(dine);
    dine();
}

/* No barrier: both threads are on their short cuts, and meet by chance. */
static void nest_b_a_for_ever(void)
{
    for (;;)
        nest_b_a();
}

SCENARIO(race_into_deadlock)
{
    spawn(nest_b_a_for_ever);
    for (;;)
        nest(&a, &b);
}

static void read_then_lock_a(void)
{
    CK(pthread_rwlock_rdlock(&rw));
    pthread_barrier_wait(&barrier);
    lock_a();
}

SCENARIO(writer_waits_for_blocked_reader)
{
    CK(pthread_barrier_init(&barrier, NULL, 2));
    LOCK(&a);
    spawn(read_then_lock_a);
    pthread_barrier_wait(&barrier);
    CK(pthread_rwlock_wrlock(&rw));
}

static void meet_then_lock_a(void)
{
    pthread_barrier_wait(&barrier);
    lock_a();
}

static void initialize(void)
{
    CK(pthread_once(&once, meet_then_lock_a));
}

SCENARIO(initializer_needs_the_waiters_lock)
{
    CK(pthread_barrier_init(&barrier, NULL, 2));
    LOCK(&a);
    spawn(initialize);
    pthread_barrier_wait(&barrier);
    initialize();
}

static void signal_then_lock_a(void)
{
    LOCK(&b);
    CK(pthread_cond_signal(&condition));
    lock_a();
}

SCENARIO(condition_needs_its_mutex_back)
{
    LOCK(&a);
    LOCK(&b);
    spawn(signal_then_lock_a);
    for (;;)
        CK(pthread_cond_wait(&condition, &b));
}

static void write_rw(void)
{
    CK(pthread_rwlock_wrlock(&rw));
}

SCENARIO(reader_behind_a_waiting_writer)
{
    rw = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    CK(pthread_barrier_init(&barrier, NULL, 2));
    LOCK(&a);
    spawn(read_then_lock_a);
    pthread_barrier_wait(&barrier);
    spawn(write_rw);
    for (;; nap(10)) { /* until it comes after the writer */
        CK(pthread_rwlock_rdlock(&rw));
        unlock_rw();
    }
}

SCENARIO(join_under_its_lock)
{
    LOCK(&a);
    on_another_thread(lock_a);
}

SCENARIO(holder_ended)
{
    on_another_thread(lock_a);
    LOCK(&a);
}

static void hold_a_for_ever(void)
{
    LOCK(&a); /* FOR EVER */
    pthread_barrier_wait(&barrier);
    LOCK(&c);
    for (;;)
        CK(pthread_cond_wait(&condition, &c));
}

SCENARIO(holder_lost_in_fork)
{
    CK(pthread_barrier_init(&barrier, NULL, 2));
    spawn(hold_a_for_ever);
    pthread_barrier_wait(&barrier);
    if (fork() == 0)
        lock_a();
    NEED(wait(NULL) > 0);
}

static void stop_the_launcher(void)
{
    nap(1000);
    CK(kill(getppid(), SIGTERM));
}

SCENARIO(hang_until_stopped)
{
    CK(pthread_barrier_init(&barrier, NULL, 2));
    spawn(hold_a_for_ever);
    pthread_barrier_wait(&barrier);
    spawn(stop_the_launcher);
    LOCK(&b);
    lock_a();
}
