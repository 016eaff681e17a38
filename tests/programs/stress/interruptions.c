/* Calls that a signal or a jump cuts into, and threads that exit cuts short. */
#include "stress.h"

#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>

static env e;
static cl_mem memory;
static cl_event gate;
static sigjmp_buf way_out;
static pthread_t waiter;
static sem_t ready, never;
static atomic_bool is_over;

static void release_in_handler(int number)
{
    (void)number;
    sem_post(&ready);
    clReleaseMemObject(memory);
}

static void *interrupt_then_open(void *unused)
{
    nap(100);
    CK(pthread_kill(waiter, SIGUSR1));
    await(&ready);
    CK(clSetUserEventStatus(gate, CL_COMPLETE));
    return unused;
}

/* With a word, the handler has a stack of its own. */
SCENARIO(handler_releases_during_a_wait)
{
    static char stack[1 << 16];
    e = env_open(); /* first, as PoCL's LLVM installs handlers */
    CK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL));
    struct sigaction action = {.sa_handler = release_in_handler, .sa_flags = words[0] ? SA_ONSTACK : 0};
    CK(sigaction(SIGUSR1, &action, NULL));
    memory = new_buffer(&e, 0);
    gate = new_gate(&e);
    waiter = pthread_self();
    pthread_t other = start(interrupt_then_open, 0, 0);
    CK(clWaitForEvents(1, &gate));
    CK(pthread_join(other, NULL));
    CK(clReleaseEvent(gate));
    env_close(&e);
}

static void open_in_handler(int number)
{
    (void)number;
    CK(clSetUserEventStatus(gate, CL_COMPLETE));
}

/* NUMBER: the signal, which a timer sends. PoCL's LLVM puts its own handler ahead of that for SIGTERM. */
SCENARIO(handler_sets_the_event)
{
    timer_t timer;
    struct sigevent notice = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = atoi(words[0])};
    CK(sigaction(notice.sigev_signo, &(struct sigaction){.sa_handler = open_in_handler}, NULL));
    e = env_open();
    CK(clReleaseKernel(new_kernel(&e, "fill")));
    gate = new_gate(&e);
    CK(timer_create(CLOCK_MONOTONIC, &notice, &timer));
    CK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 1}, NULL));
    CK(clWaitForEvents(1, &gate));
    puts("went on");
    CK(clReleaseEvent(gate));
    env_close(&e);
}

static void jump_out(int number)
{
    siglongjmp(way_out, number);
}

/* The driver faults on the place for the result, before it has taken a lock. */
static void *jump_then_release(void *unused)
{
    signal(SIGSEGV, jump_out);
    if (!sigsetjmp(way_out, true))
        clGetDeviceInfo(e.dev, CL_DEVICE_ADDRESS_BITS, sizeof(cl_uint), (void *)8, NULL);
    CK(clReleaseMemObject(memory));
    CK(sem_post(&ready));
    await(&never);
    return unused;
}

SCENARIO(thread_jumps_out_of_the_driver)
{
    e = env_open();
    memory = new_buffer(&e, 0);
    start(jump_then_release, 0, 0);
    await(&ready);
    env_close(&e);
}

static void CL_CALLBACK jump_from_callback(cl_event event, cl_int status, void *unused)
{
    (void)event, (void)status, (void)unused;
    jump_out(1);
}

static __attribute__((noinline)) void finish_deep_down(void)
{
    volatile char room[1 << 14];
    room[0] = 0;
    CK(clFinish(e.q) + room[0]);
}

/* PoCL runs the callback of a complete event at once. With a word, a buffer leaks. */
SCENARIO(callback_jumps_out)
{
    e = env_open();
    gate = new_gate(&e);
    CK(clSetUserEventStatus(gate, CL_COMPLETE));
    if (!sigsetjmp(way_out, false)) {
        clSetEventCallback(gate, CL_COMPLETE, jump_from_callback, NULL);
        NEED(!"the callback has run");
    }
    finish_deep_down();
    if (words[0])
        new_buffer(&e, 0);
    CK(clReleaseEvent(gate));
    env_close(&e);
}

static void CL_CALLBACK finish_by_tail_call(cl_event event, cl_int status, void *queue)
{
    (void)event, (void)status;
    clFinish(queue);
}

SCENARIO(callback_blocks)
{
    e = env_open();
    gate = new_gate(&e);
    CK(clSetUserEventStatus(gate, CL_COMPLETE));
    CK(clSetEventCallback(gate, CL_COMPLETE, finish_by_tail_call, e.q));
    CK(clReleaseEvent(gate));
    env_close(&e);
}

/* New locks each time, so that xpusan takes a lock of its own. */
static void *nest_locks(void *unused)
{
    do {
        pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
        pthread_mutex_lock(&first);
        pthread_mutex_lock(&second);
        pthread_mutex_unlock(&second);
        pthread_mutex_unlock(&first);
        pthread_mutex_destroy(&second);
    } while (!is_over);
    return unused;
}

static void *nest_until_cancelled(void *unused)
{
    CK(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL)); /* NOLINT(cert-pos47-c) */
    CK(sem_post(&ready));
    return nest_locks(unused);
}

static void *nest_until_signalled(void *unused)
{
    if (!sigsetjmp(way_out, true)) {
        CK(sem_post(&ready));
        nest_locks(NULL);
    }
    return unused;
}

/* cancel|jump: threads are torn out of their locking at any moment, beside one that goes on. */
SCENARIO(lockers_are_torn_away)
{
    bool cancels = strcmp(words[0], "cancel") == 0;
    signal(SIGUSR1, jump_out);
    pthread_t steady = start(nest_locks, 0, 0);
    for (int round = 0; round < 100; round++) {
        pthread_t thread = start(cancels ? nest_until_cancelled : nest_until_signalled, 0, 0);
        await(&ready);
        usleep(100 + rand_r(&seed) % 200);
        CK(cancels ? pthread_cancel(thread) : pthread_kill(thread, SIGUSR1));
        CK(pthread_join(thread, NULL));
    }
    is_over = true;
    CK(pthread_join(steady, NULL));
}

static void CL_CALLBACK release_much_later(cl_event event, cl_int status, void *unused)
{
    (void)status, (void)unused;
    CK(sem_post(&ready));
    await(&never);
    CK(clReleaseMemObject(memory));
    CK(clReleaseEvent(event));
}

SCENARIO(exit_beside_a_callback)
{
    cl_event done;
    e = env_open();
    memory = new_buffer(&e, 0);
    gate = new_gate(&e);
    CK(clEnqueueFillBuffer(e.q, memory, &seed, sizeof seed, 0, BYTES, 1, &gate, &done));
    CK(clSetEventCallback(done, CL_COMPLETE, release_much_later, NULL));
    open_gate(gate);
    await(&ready);
    CK(clReleaseCommandQueue(e.q));
    CK(clReleaseContext(e.ctx));
}

static char handles[1000];

static void *hold_handles(void *count)
{
    for (long i = 0; i < (long)count; i++)
        xpusan_created("widget", &handles[i]);
    CK(sem_post(&ready));
    if (strcmp(words[0], "parks") == 0)
        await(&never);
    while (strcmp(words[0], "works") == 0)
        nap(1000);
    return NULL;
}

/* parks|works|ends COUNT: what a thread does while it holds that many handles. */
SCENARIO(exit_beside_a_holder)
{
    pthread_t holder = start(hold_handles, atoi(words[1]), 0);
    await(&ready);
    if (strcmp(words[0], "ends") == 0)
        CK(pthread_join(holder, NULL));
    nap(100);
}

static struct {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    _Atomic int added, taken;
} work = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0};

static int has_word(const char *word)
{
    return strstr(words[0], word) != NULL;
}

static void *take_work(void *unused)
{
    while (has_word("idle")) { /* it takes all, and releases none */
        CK(pthread_mutex_lock(&work.lock));
        work.taken = work.added;
        CK(pthread_cond_wait(&work.filled, &work.lock));
        CK(pthread_mutex_unlock(&work.lock));
    }
    while (!work.added)
        nap(1);
    if (has_word("tooled")) { /* its first job needs a handle of its own */
        xpusan_created("tool", &work);
        xpusan_destroyed("tool", &work);
    }
    if (has_word("begun"))
        xpusan_destroyed("widget", &handles[0]);
    work.taken = 1;
    while (has_word("sleeps"))
        nap(1000);
    await(&never);
    return unused;
}

static void *add_work(void *count)
{
    for (long i = 0; i < (long)count; i++)
        xpusan_created("widget", &handles[i]);
    if (!has_word("atomic"))
        CK(pthread_mutex_lock(&work.lock));
    work.added = (int)(long)count;
    if (has_word("condition"))
        CK(pthread_cond_signal(&work.filled));
    if (has_word("semaphore"))
        CK(sem_post(&ready));
    if (!has_word("atomic"))
        CK(pthread_mutex_unlock(&work.lock));
    if (has_word("producer"))
        await(&never);
    return NULL;
}

/* WORDS COUNT: how the handles were queued, and what the worker does meanwhile. */
SCENARIO(exit_beside_a_queue_of_work)
{
    long count = atoi(words[1]);
    start(has_word("producer") ? add_work : take_work, count, 0);
    if (has_word("ended"))
        CK(pthread_join(start(add_work, count, 0), NULL));
    else if (!has_word("producer"))
        add_work((void *)count);
    while (!(has_word("producer") ? work.added : work.taken))
        nap(1);
    if (has_word("producer"))
        xpusan_destroyed("widget", &handles[0]);
    nap(100);
}

static int jobs[2];

static void *work_through_pipe(void *unused)
{
    size_t bytes;
    for (cl_mem buffer; read(jobs[0], &buffer, sizeof buffer) > 0; CK(clReleaseMemObject(buffer))) {
        CK(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof bytes, &bytes, NULL));
        work.taken++;
        nap(60000);
    }
    return unused;
}

SCENARIO(exit_beside_a_pipe_of_buffers)
{
    e = env_open();
    CK(pipe(jobs));
    start(work_through_pipe, 0, 0);
    for (volatile int i = 0; i < 3; i++) /* not unrolled, so that all come from one place */
        NEED(write(jobs[1], (cl_mem[]){new_buffer(&e, 0)}, sizeof(cl_mem)) > 0);
    env_close(&e);
    while (!work.taken)
        nap(1);
}

static void *wait_then_release(void *unused)
{
    CK(clWaitForEvents(1, &gate));
    CK(clReleaseEvent(gate));
    return unused;
}

SCENARIO(exit_beside_a_thread_that_was_given_a_handle)
{
    e = env_open();
    gate = new_gate(&e);
    new_buffer(&e, 0);
    env_close(&e);
    start(wait_then_release, 0, 0);
    nap(200);
}

static void CL_CALLBACK take_long(void *unused)
{
    (void)unused;
    nap(60000);
}

static void CL_CALLBACK wake_worker(cl_event event, cl_int status, void *unused)
{
    (void)event, (void)status, (void)unused;
    CK(sem_post(&never));
}

static void *await_first_job(void *unused)
{
    cl_event done;
    CK(clEnqueueNativeKernel(e.q, take_long, NULL, 0, 0, NULL, NULL, 0, NULL, &done));
    CK(clSetEventCallback(done, CL_COMPLETE, wake_worker, NULL));
    CK(clReleaseEvent(done) | clReleaseCommandQueue(e.q) | clReleaseContext(e.ctx));
    work.taken = 1;
    await(&never);
    return unused;
}

SCENARIO(exit_beside_a_worker_that_a_callback_will_wake)
{
    e = env_open();
    for (int i = 0; i < 900; i++)
        xpusan_created("widget", &handles[i]);
    start(await_first_job, 0, 0);
    while (!work.taken)
        nap(1);
    nap(100);
}
