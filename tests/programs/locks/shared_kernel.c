/* Threads that share a kernel, with and without a hand-over. */
#include "one_kernel.h"
#include "own_kernel.h"

static pthread_mutex_t other = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rw = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;

static void use_kernel(void)
{
    arg_int(kernel, 1, 2); /* SET */
    launch(e.q, kernel, N, NULL, NULL);
}

/* Two threads take turns by an atomic, which xpusan does not see, around what it does see. */
static _Atomic int turn;
static void (*first_turn)(void), (*second_turn)(void);

static void take_second_turn(void)
{
    while (!turn)
        nap(1);
    second_turn();
}

static void take_turns(void (*first)(void), void (*second)(void))
{
    set_up();
    first_turn = first;
    second_turn = second;
    pthread_t thread = spawn(take_second_turn);
    first_turn();
    turn = 1;
    join(thread);
    tear_down();
}

SCENARIO(kernel_unprotected)
{
    take_turns(use_kernel, use_kernel);
}

static void use_as_reader(void)
{
    CK(pthread_rwlock_rdlock(&rw));
    use_kernel();
    CK(pthread_rwlock_unlock(&rw));
}

static void use_as_writer(void)
{
    CK(pthread_rwlock_wrlock(&rw));
    use_kernel();
    CK(pthread_rwlock_unlock(&rw));
}

SCENARIO(kernel_under_read_lock)
{
    take_turns(use_as_reader, use_as_reader);
}

SCENARIO(kernel_under_write_lock)
{
    take_turns(use_as_writer, use_as_writer);
}

static void use_then_post(void)
{
    use_kernel();
    CK(sem_post(&may_run));
}

static void wait_then_use(void)
{
    CK(sem_wait(&may_run));
    use_kernel();
}

SCENARIO(kernel_handed_over_by_semaphore)
{
    take_turns(use_then_post, wait_then_use);
}

static void use_then_meet(void)
{
    use_kernel();
    turn = 1;
    pthread_barrier_wait(&barrier);
}

static void meet_then_use(void)
{
    pthread_barrier_wait(&barrier);
    use_kernel();
}

SCENARIO(kernel_handed_over_by_barrier)
{
    CK(pthread_barrier_init(&barrier, NULL, 2));
    take_turns(use_then_meet, meet_then_use);
}

static void pass_through_lock(void)
{
    LOCK(&other);
    UNLOCK(&other);
}

static void use_then_pass(void)
{
    use_kernel();
    pass_through_lock();
}

static void pass_then_use(void)
{
    pass_through_lock();
    use_kernel();
}

SCENARIO(kernel_handed_over_by_a_queue_of_work)
{
    take_turns(use_then_pass, pass_then_use);
}

static void use_and_finish(void)
{
    use_kernel();
    CK(clFinish(e.q));
}

SCENARIO(kernel_seen_complete)
{
    take_turns(use_and_finish, use_kernel);
}

static void only_launch(void)
{
    launch(e.q, kernel, N, NULL, NULL);
}

SCENARIO(kernel_only_launched)
{
    take_turns(only_launch, only_launch);
}

static void set_own(void)
{
    arg_int(kernel, 1, 3); /* OWN */
}

static void override(void)
{
    arg_int(kernel, 1, 4); /* OVERRIDE */
    if (amount)
        only_launch();
}

static void override_on_signal(void)
{
    await(&may_run);
    override();
    CK(sem_post(&has_run));
}

static void override_on_another_thread(void)
{
    on_another_thread(override);
}

static void let_override(void)
{
    CK(sem_post(&may_run));
    await(&has_run);
}

/* In these, the other thread launches too if there is an amount. */
SCENARIO(overridden_by_a_joined_worker)
{
    set_up();
    set_own();
    on_another_thread(override);
    only_launch();
    tear_down();
}

SCENARIO(overridden_by_a_workers_worker)
{
    set_up();
    set_own();
    on_another_thread(override_on_another_thread);
    only_launch();
    tear_down();
}

SCENARIO(overridden_by_an_older_thread_that_is_joined)
{
    set_up();
    pthread_t thread = spawn(override_on_signal);
    set_own();
    let_override();
    join(thread);
    only_launch();
    tear_down();
}

SCENARIO(overridden_by_a_worker_that_runs_on)
{
    set_up();
    set_own();
    pthread_t thread = spawn(override_on_signal);
    let_override();
    only_launch();
    join(thread);
    tear_down();
}

SCENARIO(overridden_by_an_older_thread)
{
    set_up();
    pthread_t thread = spawn(override_on_signal);
    set_own();
    on_another_thread(pass_through_lock);
    let_override();
    only_launch();
    join(thread);
    tear_down();
}

static void wait_for_turn(int own)
{
    while (turn != own)
        nap(1);
}

static void override_in_turn(void)
{
    wait_for_turn(1);
    override();
    turn = 2;
}

SCENARIO(overridden_by_atomics)
{
    set_up();
    pthread_t thread = spawn(override_in_turn);
    set_own();
    turn = 1;
    wait_for_turn(2);
    only_launch();
    join(thread);
    tear_down();
}

static int there[2], back[2];

static void override_on_request(void)
{
    char byte;
    NEED(read(there[0], &byte, 1) == 1);
    override();
    NEED(write(back[1], &byte, 1) == 1);
}

SCENARIO(overridden_by_a_pipe)
{
    char byte = 0;
    set_up();
    NEED(pipe(there) == 0 && pipe(back) == 0);
    pthread_t thread = spawn(override_on_request);
    set_own();
    NEED(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
    only_launch();
    join(thread);
    tear_down();
}

static cl_mem outputs[2];
static int wanted; /* in the first */

/* Only atomics order the two threads. With an amount, the one that set first also launches first. */
static void set_and_launch(void)
{
    static _Atomic int seats;
    int seat = seats++;
    wait_for_turn(seat);
    arg_mem(kernel, 0, outputs[seat]); /* EACH */
    arg_int(kernel, 1, 5 + seat);
    turn++;
    wait_for_turn(amount ? 2 + seat : 3 - seat);
    only_launch();
    turn++;
}

/* The first output is the one that no launch gets. */
static void run_one_routine(const char *name, void (*afterwards)(void))
{
    set_up();
    CK(clReleaseKernel(kernel));
    kernel = own_kernel(&e,
                        "kernel void fill(global int *p, int v) { p[get_global_id(0)] = v; }\n"
                        "kernel void show(global const int *p, int v) { if (*p == v) printf(\"equal\"); }\n",
                        "", name);
    outputs[0] = new_buffer(&e, 0), outputs[1] = buffer;
    pthread_t first = spawn(set_and_launch), second = spawn(set_and_launch);
    join(first);
    join(second);
    afterwards();
    CK(clReleaseMemObject(outputs[0]));
    tear_down();
}

static void fetch_first(void)
{
    EXPECT(buffer_is(e.q, outputs[0], N, wanted)); /* FETCH */
}

static void fetch_second(void)
{
    EXPECT(buffer_is(e.q, outputs[1], N, 6));
}

static void copy_and_fetch_first(void)
{
    CK(clEnqueueCopyBuffer(e.q, outputs[1], outputs[0], 0, 0, BYTES, 0, NULL, NULL));
    wanted = 6;
    fetch_first();
}

static void launch_and_fetch_first(void)
{
    arg_mem(kernel, 0, outputs[0]);
    only_launch();
    wanted = 6;
    fetch_first();
}

SCENARIO(one_routine_misses_its_result)
{
    wanted = 5;
    run_one_routine("fill", fetch_first);
}

SCENARIO(one_routine_reads_the_buffer_that_it_left_alone)
{
    run_one_routine("fill", fetch_first);
}

SCENARIO(one_routine_hands_over)
{
    run_one_routine("fill", fetch_second);
}

SCENARIO(one_routine_copies_the_result)
{
    run_one_routine("fill", copy_and_fetch_first);
}

SCENARIO(one_routine_launches_again)
{
    run_one_routine("fill", launch_and_fetch_first);
}

SCENARIO(one_routine_replaces_an_input)
{
    run_one_routine("show", fetch_first);
}

/* A work queue that is polled under a lock: its jobs are two settings and then two launches, on alternate workers. */
static void poll_for_jobs(void)
{
    static pthread_mutex_t jobs = PTHREAD_MUTEX_INITIALIZER;
    static _Atomic int seats;
    static int job;
    for (int seat = seats++, is_done = 0; !is_done; nap(1)) {
        CK(pthread_mutex_lock(&jobs));
        if (job == seat)
            arg_int(kernel, 1, 5 + job++); /* JOB */
        else if (job == (amount ? 2 + seat : 3 - seat))
            only_launch(), is_done = ++job;
        CK(pthread_mutex_unlock(&jobs));
    }
}

SCENARIO(one_routine_with_a_polled_queue)
{
    set_up();
    pthread_t first = spawn(poll_for_jobs), second = spawn(poll_for_jobs);
    join(first);
    join(second);
    tear_down();
}

static void CL_CALLBACK override_in_callback(cl_event done, cl_int status, void *unused)
{
    (void)done, (void)status, (void)unused;
    override_on_signal();
}

SCENARIO(overridden_by_a_callback)
{
    set_up();
    launch_behind_gate(override_in_callback);
    set_own();
    open_gate(gate);
    let_override();
    only_launch();
    tear_down();
}

static volatile int *flags;

static void override_while_it_runs(void)
{
    while (!flags[0])
        nap(1);
    arg_int(kernel, 1, 9); /* DURING */
    flags[1] = 1;
}

/* For PoCL's basic device, which runs a kernel inside the call that launches it, and on which a mapping outlives its
 * unmap. With an amount, the flags are in an array of the program's. */
SCENARIO(set_during_a_launch)
{
    static _Alignas(4096) int array[N];
    set_up();
    CK(clReleaseKernel(kernel) | clReleaseMemObject(buffer));
    kernel = own_kernel(&e, "kernel void k(global volatile int *p, int v) { p[0] = v; while (!p[1]); }", "", "k");
    buffer = clCreateBuffer(e.ctx, amount ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR, BYTES, array, NULL);
    flags = clEnqueueMapBuffer(e.q, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL);
    CK(clEnqueueUnmapMemObject(e.q, buffer, (void *)flags, 0, NULL, NULL) | clFinish(e.q));
    on_another_thread(set_own);
    arg_mem(kernel, 0, buffer);
    arg_int(kernel, 1, 1);
    pthread_t thread = spawn(override_while_it_runs);
    launch(e.q, kernel, 1, NULL, NULL); /* UNDER WAY */
    join(thread);
    tear_down();
}
