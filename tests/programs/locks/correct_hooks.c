/* Right uses of locks that could break the hooks: before start-up, across forks, under cancellation, and by C11. */
#include "correct.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>

static pthread_mutex_t early = PTHREAD_MUTEX_INITIALIZER;
static pthread_spinlock_t spin;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static _Atomic int done;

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
