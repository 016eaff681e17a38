/* Locks around OpenCL's callbacks, waits and kernels. */
#include "scenarios.h"

static pthread_mutex_t results = PTHREAD_MUTEX_INITIALIZER, other = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rw = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t has_begun, may_run, has_run;
static env e;
static cl_kernel kernel;
static cl_mem buffer;
static cl_event gate, event;

static void set_up(void)
{
    e = env_open();
    kernel = new_kernel(&e, "fill");
    buffer = new_buffer(&e, 0);
    arg_mem(kernel, 0, buffer);
    arg_int(kernel, 1, 1);
    CK(sem_init(&has_begun, 0, 0));
    CK(sem_init(&may_run, 0, 0));
    CK(sem_init(&has_run, 0, 0));
}

static void tear_down(void)
{
    CK(clFinish(e.q));
    if (event)
        CK(clReleaseEvent(event));
    CK(clReleaseMemObject(buffer));
    CK(clReleaseKernel(kernel));
    env_close(&e);
}

static void take_results(void)
{
    LOCK(&results); /* IN CALLBACK */
    UNLOCK(&results);
    CK(sem_post(&has_run));
}

static void CL_CALLBACK on_complete(cl_event done, cl_int status, void *unused)
{
    (void)done, (void)status, (void)unused;
    take_results();
}

static void CL_CALLBACK on_complete_late(cl_event done, cl_int status, void *unused)
{
    CK(sem_post(&has_begun));
    await(&may_run);
    on_complete(done, status, unused);
}

static void CL_CALLBACK on_destroy(cl_mem memory, void *unused)
{
    (void)memory, (void)unused;
    take_results();
}

static void CL_CALLBACK on_destroy_try(cl_mem memory, void *unused)
{
    (void)memory, (void)unused;
    if (pthread_mutex_trylock(&results) == 0)
        UNLOCK(&results);
    CK(sem_post(&has_run));
}

static void launch_behind_gate(void(CL_CALLBACK *callback)(cl_event, cl_int, void *))
{
    gate = new_gate(&e);
    launch(e.q, kernel, N, gate, &event);
    CK(clSetEventCallback(event, CL_COMPLETE, callback, NULL)); /* REGISTERED */
}

/* On PoCL, a wait that begins before the callback does not end before it, and so would really hang. */
static void begin_callback(void)
{
    launch_behind_gate(on_complete_late);
    open_gate(gate);
    await(&has_begun);
}

static void finish_callback(void)
{
    CK(sem_post(&may_run));
    await(&has_run);
    tear_down();
}

SCENARIO(finish_under_lock)
{
    set_up();
    begin_callback();
    LOCK(&results);
    if (amount) { /* the callback comes to the lock before the wait, and else after it */
        CK(sem_post(&may_run));
        nap((int)amount);
    }
    CK(clFinish(e.q)); /* FINISH */
    UNLOCK(&results);
    finish_callback();
}

SCENARIO(wait_for_event_under_lock)
{
    set_up();
    begin_callback();
    LOCK(&results);
    CK(clWaitForEvents(1, &event)); /* WAIT */
    UNLOCK(&results);
    finish_callback();
}

SCENARIO(register_on_complete_event_under_lock)
{
    set_up();
    launch(e.q, kernel, N, NULL, &event);
    CK(clFinish(e.q));
    LOCK(&results);
    CK(clSetEventCallback(event, CL_COMPLETE, on_complete, NULL)); /* DUE */
}

static void release_under(pthread_mutex_t *mutex, void(CL_CALLBACK *callback)(cl_mem, void *))
{
    cl_mem memory = new_buffer(&e, 0);
    CK(clSetMemObjectDestructorCallback(memory, callback, NULL));
    CK(clRetainMemObject(memory));
    LOCK(mutex);
    CK(clReleaseMemObject(memory)); /* RELEASE */
    UNLOCK(mutex);
    CK(clReleaseMemObject(memory));
    finish_callback();
}

SCENARIO(release_under_lock)
{
    set_up();
    release_under(&results, on_destroy);
}

SCENARIO(release_under_another_lock)
{
    set_up();
    release_under(&other, on_destroy);
}

SCENARIO(release_under_recursive_lock)
{
    set_up();
    make_mutex(&results, PTHREAD_MUTEX_RECURSIVE, 0, 0, 0);
    release_under(&results, on_destroy);
}

SCENARIO(callback_only_tries)
{
    set_up();
    release_under(&results, on_destroy_try);
}

SCENARIO(release_another_buffer_under_lock)
{
    set_up();
    cl_mem watched = new_buffer(&e, 0), plain = new_buffer(&e, 0);
    CK(clSetMemObjectDestructorCallback(watched, on_destroy, NULL));
    LOCK(&results);
    CK(clReleaseMemObject(plain));
    UNLOCK(&results);
    CK(clReleaseMemObject(watched));
    finish_callback();
}

SCENARIO(enqueue_under_lock)
{
    set_up();
    LOCK(&results);
    launch_behind_gate(on_complete);
    launch(e.q, kernel, N, NULL, NULL);
    CK(clFlush(e.q));
    UNLOCK(&results);
    open_gate(gate);
    finish_callback();
}

SCENARIO(finish_another_queue_under_lock)
{
    set_up();
    cl_command_queue idle = new_queue(&e, 0);
    launch_behind_gate(on_complete);
    LOCK(&results);
    CK(clFinish(idle));
    UNLOCK(&results);
    open_gate(gate);
    CK(clReleaseCommandQueue(idle));
    finish_callback();
}

SCENARIO(finish_again_under_lock)
{
    set_up();
    begin_callback();
    CK(clFinish(e.q));
    LOCK(&results);
    CK(clFinish(e.q));
    UNLOCK(&results);
    finish_callback();
}

static void open_gate_under_lock(void)
{
    LOCK(&results); /* OPENER */
    open_gate(gate);
    UNLOCK(&results);
}

SCENARIO(gate_opener_needs_the_waiters_lock)
{
    set_up();
    gate = new_gate(&e);
    launch(e.q, kernel, N, gate, NULL);
    LOCK(&results);
    spawn(open_gate_under_lock);
    CK(clFinish(e.q));
}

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

/* The turns stand for a scheduler's whim. With an amount, the thread that set first also launches first. */
static void set_and_launch(void)
{
    static _Atomic int seats;
    int seat = seats++;
    wait_for_turn(seat);
    arg_int(kernel, 1, 5 + seat); /* EACH */
    turn++;
    wait_for_turn(amount ? 2 + seat : 3 - seat);
    only_launch();
    turn++;
}

SCENARIO(one_routine)
{
    set_up();
    pthread_t first = spawn(set_and_launch), second = spawn(set_and_launch);
    join(first);
    join(second);
    tear_down();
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
