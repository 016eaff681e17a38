/* Locks around OpenCL's callbacks and waits. */
#include "one_kernel.h"

static pthread_mutex_t results = PTHREAD_MUTEX_INITIALIZER, other = PTHREAD_MUTEX_INITIALIZER;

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

/* On PoCL, a wait that begins before the callback does not end before it, and so would really hang. */
static void begin_callback(void)
{
    launch_behind_gate(on_complete_late); /* REGISTERED */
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
