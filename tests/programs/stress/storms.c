/* Correct programs in which much happens at once. */
#include "stress.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/time.h>

static env e;
static atomic_bool is_over;
static atomic_int callbacks_due;
static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;

static void lock_and_allocate(unsigned *state)
{
    void *volatile block = malloc(1 + rand_r(state) % 5000);
    CK(pthread_mutex_lock(&outer));
    CK(pthread_mutex_lock(&inner));
    xpusan_created("widget", block);
    CK(pthread_mutex_unlock(&inner));
    CK(pthread_mutex_unlock(&outer));
    xpusan_destroyed("widget", block);
    free(block);
}

static void CL_CALLBACK release_event(cl_event event, cl_int status, void *block)
{
    (void)status;
    free(block);
    CK(clReleaseEvent(event));
    callbacks_due--;
}

static void CL_CALLBACK free_block(cl_mem memory, void *block)
{
    (void)memory;
    free(block);
    callbacks_due--;
}

static void await_callbacks(void)
{
    while (callbacks_due)
        nap(1);
}

/* An upload from a block that its callback frees, and more at random, all in order on `queue`. */
static void use_queue(const env *own, cl_command_queue queue, unsigned *state)
{
    cl_int err;
    cl_event done;
    int value = rand_r(state), *source = malloc(BYTES), *backing = calloc(1, BYTES);
    NEED(source && backing);
    set_all(source, N, value);
    cl_mem memory =
        clCreateBuffer(own->ctx, value % 2 ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR, BYTES, backing, &err);
    CK(err);
    callbacks_due += 2;
    CK(clSetMemObjectDestructorCallback(memory, free_block, backing));
    cl_event gate = rand_r(state) % 4 ? NULL : new_gate(own);
    CK(clEnqueueWriteBuffer(queue, memory, CL_FALSE, 0, BYTES, source, gate != NULL, gate ? &gate : NULL, &done));
    CK(clRetainEvent(done));
    CK(clSetEventCallback(done, CL_COMPLETE, release_event, source));
    if (gate)
        CK(clSetUserEventStatus(gate, CL_COMPLETE));
    switch (rand_r(state) % 4) {
    case 0:
        EXPECT(buffer_is(queue, memory, N, value));
        break;
    case 1: {
        int *view = clEnqueueMapBuffer(queue, memory, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, &err);
        EXPECT(view && all_are(view, N, value));
        CK(clEnqueueUnmapMemObject(queue, memory, view, 0, NULL, NULL));
        break;
    }
    case 2: {
        int *shared = new_svm(own, BYTES);
        CK(clEnqueueSVMMemFill(queue, shared, &value, sizeof value, BYTES, 0, NULL, NULL));
        EXPECT(svm_is(queue, shared, N, value));
        clSVMFree(own->ctx, shared);
        break;
    }
    default:
        CK(clFlush(queue));
    }
    if (gate) {
        CK(clWaitForEvents(1, &done));
        CK(clReleaseEvent(gate));
    }
    CK(clReleaseEvent(done));
    CK(clReleaseMemObject(memory));
}

static pthread_barrier_t all_started;

static void *one_of_many(void *number)
{
    unsigned state = seed + (long)number;
    cl_mem memory = new_buffer(&e, 0);
    pthread_barrier_wait(&all_started);
    for (int i = 0; i < 5; i++)
        lock_and_allocate(&state);
    CK(clReleaseMemObject(memory));
    return NULL;
}

SCENARIO(thousand_threads)
{
    e = env_open();
    CK(pthread_barrier_init(&all_started, NULL, 1000));
    for (int round = 0; round < rounds; round++)
        run_threads(one_of_many, 1000, 64 << 10);
    env_close(&e);
}

static long resident_kilobytes(void)
{
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    NEED(file && fscanf(file, "%*d %ld", &pages) == 1 && fclose(file) == 0);
    return pages * 4;
}

/* By its number: on the shared queue, on one of its own, or in contexts of its own. */
static void *use_driver(void *number)
{
    unsigned state = seed * 1000 + (long)number;
    for (int round = 0; round < 10; round++) {
        env own = (long)number % 3 == 2 ? env_open() : e;
        cl_command_queue queue = (long)number % 3 == 1 ? new_queue(&e, 0) : own.q;
        for (int i = 0; i < 10; i++)
            use_queue(&own, queue, &state);
        CK(clFinish(queue));
        if (queue != own.q)
            CK(clReleaseCommandQueue(queue));
        if (own.ctx != e.ctx)
            env_close(&own);
    }
    return NULL;
}

/* Prints by how many kilobytes the process grew in the second half. */
SCENARIO(many_queues)
{
    long halfway = 0;
    e = env_open();
    for (int round = 0; round < 2 * rounds; round++, seed++) {
        halfway = round == rounds ? resident_kilobytes() : halfway;
        run_threads(use_driver, 6, 0);
        await_callbacks();
    }
    printf("%ld\n", resident_kilobytes() - halfway);
    env_close(&e);
}

static void *keep_busy(void *number)
{
    unsigned state = seed + (long)number;
    while (!is_over) {
        if ((long)number % 3 == 0) {
            lock_and_allocate(&state);
        } else if ((long)number % 3 == 1) {
            use_queue(&e, e.q, &state);
        } else {
            void *library = dlopen("libresolv.so.2", RTLD_NOW);
            NEED(library && dlclose(library) == 0);
        }
    }
    return NULL;
}

/* It takes stacks, locks and memory, but nothing that a vanished thread of the program may hold. */
static void live_as_child(void)
{
    pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
    void *volatile block = malloc(100);
    CK(pthread_mutex_lock(&first));
    CK(pthread_mutex_lock(&second));
    xpusan_created("widget", block);
    xpusan_destroyed("widget", block);
    CK(pthread_mutex_unlock(&second));
    CK(pthread_mutex_unlock(&first));
    free(block);
}

SCENARIO(fork_storm)
{
    pthread_t threads[3];
    e = env_open();
    for (int i = 0; i < 3; i++)
        threads[i] = start(keep_busy, i, 0);
    for (int round = 0; round < 30 * rounds; round++) {
        pid_t child = fork();
        if (child == 0) {
            live_as_child();
            if (rand_r(&seed) % 4 == 0)
                execle("/bin/true", "true", NULL, (char *[]){NULL});
            _exit(0);
        }
        rand_r(&seed);
        EXPECT(status_of(child) == 0);
    }
    is_over = true;
    for (int i = 0; i < 3; i++)
        CK(pthread_join(threads[i], NULL));
    CK(clFinish(e.q));
    await_callbacks();
    env_close(&e);
}

static pid_t forked = -1;

static void CL_CALLBACK fork_here(cl_event event, cl_int status, void *unused)
{
    (void)event, (void)status, (void)unused;
    pid_t parents_thread = gettid(), parent = getpid();
    if ((forked = fork()) == 0) {
        live_as_child();
        if (parents_thread != parent)
            _exit(0);
        return;
    }
    EXPECT(status_of(forked) == 0);
    callbacks_due--;
}

/* The child of the main thread's callback returns through the driver and our wrapper. */
SCENARIO(fork_in_callback)
{
    e = env_open();
    cl_event gate = new_gate(&e), done;
    cl_mem memory = new_buffer(&e, 0);
    callbacks_due = 1;
    CK(clSetEventCallback(gate, CL_COMPLETE, fork_here, NULL));
    CK(clSetUserEventStatus(gate, CL_COMPLETE));
    if (forked == 0)
        _exit(0);
    await_callbacks();
    cl_event second_gate = new_gate(&e);
    callbacks_due = 1;
    CK(clEnqueueFillBuffer(e.q, memory, &seed, sizeof seed, 0, BYTES, 1, &second_gate, &done));
    CK(clSetEventCallback(done, CL_COMPLETE, fork_here, NULL));
    open_gate(second_gate);
    await_callbacks();
    CK(clReleaseEvent(done));
    CK(clReleaseEvent(gate));
    CK(clReleaseMemObject(memory));
    env_close(&e);
}

static atomic_int signals_seen;
static void *_Atomic spare_block;

static void on_timer(void (*handler)(int), int microseconds)
{
    CK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL));
    CK(setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL));
}

static void lock_and_free(int number)
{
    static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
    (void)number;
    pthread_mutex_lock(&first);
    pthread_mutex_lock(&second);
    pthread_mutex_unlock(&second);
    pthread_mutex_unlock(&first);
    free(atomic_exchange(&spare_block, NULL));
    signals_seen++;
}

static void keep_xpusan_busy(void)
{
    static char handles[64];
    pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
    char *handle = &handles[rand_r(&seed) % sizeof handles];
    xpusan_created("widget", handle);
    CK(pthread_mutex_lock(&first));
    CK(pthread_mutex_lock(&second));
    CK(pthread_mutex_unlock(&second));
    CK(pthread_mutex_unlock(&first));
    xpusan_destroyed("widget", handle);
}

/* The interrupted code is never inside malloc while there is a block to free, so this is safe without xpusan. */
SCENARIO(handlers_lock_and_free)
{
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    CK(sigprocmask(SIG_BLOCK, &alarm_only, NULL)); /* for the driver's threads */
    e = env_open();
    int *watched = new_svm(&e, BYTES);
    CK(sigprocmask(SIG_UNBLOCK, &alarm_only, NULL));
    on_timer(lock_and_free, 100);
    while (signals_seen < 1000 * rounds) {
        if (!spare_block)
            spare_block = malloc(BYTES);
        keep_xpusan_busy();
    }
    on_timer(SIG_IGN, 0);
    clSVMFree(e.ctx, watched);
    env_close(&e);
}

static void leave(int number)
{
    (void)number;
    if (strcmp(words[0], "exit") == 0)
        exit(0); /* NOLINT(bugprone-signal-handler) */
    _exit(0);
}

/* exit|_exit: prints how many children, each with one finding, ended with the status of a failed run. */
SCENARIO(handlers_leave)
{
    int failed = 0;
    for (int round = 0; round < 10 * rounds; round++) {
        pid_t child = fork();
        if (child == 0) {
            plant_fault();
            on_timer(leave, 200 + rand_r(&seed) % 500);
            for (;;)
                keep_xpusan_busy();
        }
        rand_r(&seed);
        int status = status_of(child);
        NEED(WIFEXITED(status));
        failed += WEXITSTATUS(status) == 66;
    }
    printf("%d\n", failed);
}

static void use_api(int number)
{
    static char handle;
    (void)number;
    if (signals_seen++ % 2 == 0)
        xpusan_created("gadget", &handle);
    else
        xpusan_destroyed("gadget", &handle);
}

SCENARIO(handlers_call_the_api)
{
    keep_xpusan_busy();
    on_timer(use_api, 100);
    while (signals_seen < 1000)
        keep_xpusan_busy();
    on_timer(SIG_IGN, 0);
    if (signals_seen % 2)
        use_api(0);
}

static sem_t ready, never;

static void clean_up(void *handle)
{
    xpusan_destroyed("widget", handle);
    CK(pthread_mutex_unlock(&outer));
}

static void *wait_for_ever(void *number)
{
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    char handle = 0;
    if ((long)number % 4 == 3) /* none of our hooks may act on it */
        CK(pthread_cancel(pthread_self()));
    xpusan_created("widget", &handle);
    CK(pthread_mutex_lock(&outer));
    pthread_cleanup_push(clean_up, &handle);
    CK(sem_post(&ready));
    while ((long)number % 2)
        pthread_cond_wait(&condition, &outer);
    await(&never);
    pthread_cleanup_pop(true);
    return NULL;
}

SCENARIO(cancel_waiters)
{
    CK(sem_init(&ready, 0, 0) || sem_init(&never, 0, 0));
    for (int round = 0; round < 100 * rounds; round++) {
        void *result;
        pthread_t thread = start(wait_for_ever, rand_r(&seed), 0);
        await(&ready);
        pthread_cancel(thread);
        CK(pthread_join(thread, &result));
        EXPECT(result == PTHREAD_CANCELED);
    }
}

static void release_memory(void *memory)
{
    CK(clReleaseMemObject(memory));
}

static void *wait_in_driver(void *gate)
{
    pthread_cleanup_push(release_memory, new_buffer(&e, 0));
    CK(pthread_cancel(pthread_self()));
    clWaitForEvents(1, (cl_event *)gate);
    pthread_cleanup_pop(true);
    return NULL;
}

/* The driver is left with the event locked, so nothing can be released afterwards. */
SCENARIO(cancel_in_driver)
{
    e = env_open();
    cl_event gate = new_gate(&e);
    CK(pthread_join(start(wait_in_driver, (long)&gate, 0), NULL));
}

SCENARIO(exit_while_busy)
{
    e = env_open();
    for (int i = 0; i < 2; i++)
        start(keep_busy, i, 0);
    start(keep_busy, 4, 0);
    nap(20 + rand_r(&seed) % 20);
    exit(0);
}
