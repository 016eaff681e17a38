/* Waits that look endless and are not: around forks, failed events, crowds and threads that the C library starts. */
#define _GNU_SOURCE
#include "correct.h"

#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>

enum { PAST_THE_SECOND_LOOK_US = 800000 };

static env e;
static cl_event gates[2];
static sem_t has_happened;

static void in_child(void (*function)(void))
{
    int status;
    if (fork() == 0) {
        function();
        _exit(case_status);
    }
    EXPECT(wait(&status) > 0 && status == 0);
}

static void open_with_gates(void)
{
    e = env_open();
    for (int i = 0; i < 2; i++)
        gates[i] = new_gate(&e);
}

static void close_with_gates(void)
{
    CK(clReleaseEvent(gates[0]) | clReleaseEvent(gates[1]));
    env_close(&e);
}

SCENARIO(one_of_two_gates_fails)
{
    cl_event done;
    open_with_gates();
    CK(clEnqueueMarkerWithWaitList(e.q, 2, gates, &done));
    CK(clSetUserEventStatus(gates[0], -1));
    EXPECT(clWaitForEvents(1, &done) != CL_SUCCESS);
    CK(clSetUserEventStatus(gates[1], -1));
    CK(clReleaseEvent(done));
    close_with_gates();
}

static void read_for_a_while(void)
{
    CK(pthread_rwlock_rdlock(&rw));
    CK(sem_post(&has_happened));
    usleep(PAST_THE_SECOND_LOOK_US);
    CK(pthread_rwlock_unlock(&rw));
}

static void write_to_a_new_lock(void)
{
    rw = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    pthread_t reader = spawn(read_for_a_while);
    CK(sem_wait(&has_happened));
    CK(pthread_rwlock_wrlock(&rw));
    CK(pthread_rwlock_unlock(&rw));
    join(reader);
}

SCENARIO(child_replaces_a_held_lock)
{
    CK(pthread_rwlock_wrlock(&rw));
    in_child(write_to_a_new_lock);
    CK(pthread_rwlock_unlock(&rw));
}

static pthread_mutex_t shards[70];

static void take_last_shard(void)
{
    LOCK(&shards[COUNT_OF(shards) - 1]);
    UNLOCK(&shards[COUNT_OF(shards) - 1]);
}

static void unlock_shards(void)
{
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        UNLOCK(&shards[i]);
}

static void unlock_shards_late(void)
{
    pthread_t worker = spawn(take_last_shard);
    usleep(PAST_THE_SECOND_LOOK_US);
    unlock_shards();
    join(worker);
}

SCENARIO(fork_under_many_locks)
{
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        LOCK(&shards[i]);
    in_child(unlock_shards_late);
    unlock_shards();
}

static void open_gate_when_asked(void)
{
    CK(sem_wait(&has_happened));
    usleep(300000);
    CK(clSetUserEventStatus(gates[0], CL_COMPLETE));
}

static pthread_t worker;
static int has_worker;

static void restart_worker(void)
{
    if (has_worker)
        worker = spawn(open_gate_when_asked);
}

/* As a library's constructor does, ahead of xpusan's. */
static void register_handler(void)
{
    pthread_atfork(NULL, restart_worker, NULL);
}
__attribute__((used, section(".preinit_array"))) static void (*const early)(void) = register_handler;

SCENARIO(worker_from_a_fork_handler_opens_the_gate)
{
    has_worker = 1;
    in_child(warm_up);
    has_worker = 0;
    open_with_gates();
    CK(clEnqueueMarkerWithWaitList(e.q, 1, gates, NULL));
    CK(sem_post(&has_happened));
    CK(clFinish(e.q));
    join(worker);
    close_with_gates();
}

static void pass_gate(void)
{
    LOCK(&a);
    UNLOCK(&a);
}

SCENARIO(thousands_wait_for_one_lock)
{
    static pthread_t threads[3000];
    LOCK(&a);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = spawn(pass_gate);
    sleep(2);
    UNLOCK(&a);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join(threads[i]);
}

static _Atomic int has_ended;

static void keep_reading(void)
{
    while (!has_ended) {
        CK(pthread_rwlock_rdlock(&rw));
        usleep(has_ended ? 0 : 4000000);
        CK(pthread_rwlock_unlock(&rw));
    }
}

SCENARIO(preferred_writer_among_slow_readers)
{
    pthread_t readers[16];
    rw = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    for (size_t i = 0; i < COUNT_OF(readers); i++, usleep(90000))
        readers[i] = spawn(keep_reading);
    CK(pthread_rwlock_wrlock(&rw));
    has_ended = 1;
    CK(pthread_rwlock_unlock(&rw));
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        join(readers[i]);
}

static void read_without_pause(void)
{
    while (!has_ended)
        CK(pthread_rwlock_rdlock(&rw) | pthread_rwlock_unlock(&rw));
}

static void flush_under_read_lock(union sigval unused)
{
    (void)unused;
    CK(pthread_rwlock_rdlock(&rw));
    CK(clFlush(e.q));
    CK(pthread_rwlock_unlock(&rw));
    CK(sem_post(&has_happened));
}

SCENARIO(timer_thread_is_first_seen_under_a_read_lock)
{
    timer_t timer;
    struct sigevent notice = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = flush_under_read_lock};
    e = env_open();
    pthread_t reader = spawn(read_without_pause);
    CK(timer_create(CLOCK_MONOTONIC, &notice, &timer));
    for (int tick = 0; tick < 2000; tick++) {
        CK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 200000}, NULL));
        CK(sem_wait(&has_happened));
    }
    has_ended = 1;
    join(reader);
    env_close(&e);
}

static void CL_CALLBACK pass_gate_when_freed(cl_mem memory, void *unused)
{
    (void)memory, (void)unused;
    pass_gate();
}

static void release_a_buffer(void)
{
    cl_mem buffer = clCreateBuffer(e.ctx, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
    CK(clSetMemObjectDestructorCallback(buffer, pass_gate_when_freed, NULL));
    CK(clReleaseMemObject(buffer));
}

static void add_slow_work(void)
{
    usleep(300000);
    CK(clEnqueueMarkerWithWaitList(e.q, 1, &gates[1], NULL));
    CK(clSetUserEventStatus(gates[0], CL_COMPLETE));
    sleep(3);
    CK(clSetUserEventStatus(gates[1], CL_COMPLETE));
}

/* PoCL's clFinish also waits for what is enqueued meanwhile. */
SCENARIO(callback_waits_behind_a_long_finish)
{
    open_with_gates();
    CK(clEnqueueMarkerWithWaitList(e.q, 1, gates, NULL));
    LOCK(&a);
    pthread_t releaser = spawn(release_a_buffer), feeder = spawn(add_slow_work);
    CK(clFinish(e.q));
    UNLOCK(&a);
    join(releaser);
    join(feeder);
    CK(clFinish(e.q));
    close_with_gates();
}

SCENARIO(recursive_mutex_is_unlocked_until_that_fails)
{
    make_mutex(&b, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED, PTHREAD_PROCESS_PRIVATE, PTHREAD_PRIO_NONE);
    LOCK(&b);
    LOCK(&b);
    while (pthread_mutex_unlock(&b) == 0)
        total++;
    EXPECT(total == 2);
}
