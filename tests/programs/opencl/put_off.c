/* What may happen while commands are put off. It runs on idle_loader.c. */
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#include "scenario.h"

#include <sys/resource.h>

extern void (*during_next_enqueue)(void), (*during_next_wait)(void);

enum { PART = BYTES / 4 };

static cl_command_queue other;
static cl_mem buffer;
static cl_event last;
static sem_t may_go, has_gone;

/* The first command of an idle context is never put off. */
static void begin(void)
{
    other = new_queue(&e, 0);
    buffer = new_buffer(&e, 0);
    fill(e.q, buffer, 0, PART, NULL, NULL);
    fill(e.q, buffer, PART, PART, NULL, &last);
}

static void end(void)
{
    CK(clFinish(other));
    CK(clReleaseCommandQueue(other));
    CK(clReleaseEvent(last));
    CK(clReleaseMemObject(buffer));
}

static void *run_when_told(void *function)
{
    await(&may_go);
    ((void (*)(void))function)();
    sem_post(&has_gone);
    return NULL;
}

static void let_thread_go(void)
{
    sem_post(&may_go);
    await(&has_gone);
}

/* Another thread runs `meanwhile` while the driver has the call that `call` makes. */
static void overlap(void (**hook)(void), void (*call)(void), void (*meanwhile)(void))
{
    pthread_t thread;
    CK(sem_init(&may_go, 0, 0) | sem_init(&has_gone, 0, 0));
    CK(pthread_create(&thread, NULL, run_when_told, (void *)meanwhile));
    *hook = let_thread_go;
    call();
    CK(pthread_join(thread, NULL));
}

static void fill_third_part(void)
{
    fill(e.q, buffer, 2 * PART, PART, NULL, NULL);
}

/* The wait covers what was put off before it began, and not what the other thread adds. */
static void wait_beside_a_fill(void (**hook)(void), void (*wait)(void))
{
    begin();
    overlap(hook, wait, fill_third_part);
    fill(other, buffer, 0, bug ? BYTES : 2 * PART, NULL, NULL);
    end();
}

static void finish(void)
{
    CK(clFinish(e.q));
}

static void wait_for_last(void)
{
    CK(clWaitForEvents(1, &last));
}

static void read_two_parts(void)
{
    static char parts[2 * PART];
    CK(clEnqueueReadBuffer(e.q, buffer, CL_TRUE, 0, sizeof parts, parts, 0, NULL, NULL));
}

SCENARIO(fill_during_finish)
{
    wait_beside_a_fill(&during_next_wait, finish);
}

SCENARIO(fill_during_wait_for_event)
{
    wait_beside_a_fill(&during_next_wait, wait_for_last);
}

SCENARIO(fill_during_blocking_read)
{
    wait_beside_a_fill(&during_next_enqueue, read_two_parts);
}

SCENARIO(more_than_the_backlog_holds)
{
    begin();
    fill_third_part();
    for (int i = 0; i < 10000; i++)
        fill(e.q, buffer, 0, PART, NULL, NULL);
    fill(other, buffer, bug ? 2 * PART : 3 * PART, PART, NULL, NULL);
    end();
}

/* Only a call that changes the order waits. */
SCENARIO(queue_changes_its_order)
{
    begin();
    fill_third_part();
    CK(clSetCommandQueueProperty(e.q, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, !bug, NULL));
    fill(bug ? other : e.q, buffer, 2 * PART, PART, NULL, NULL);
    end();
}

static void replace_queues(void)
{
    CK(clFinish(e.q));
    CK(clReleaseCommandQueue(e.q));
    CK(clReleaseCommandQueue(other));
    e.q = new_queue(&e, 0);
    other = new_queue(&e, 0);
}

static void fill_last_part(void)
{
    fill(e.q, buffer, 3 * PART, PART, NULL, NULL);
}

/* The records of the new queues take the place of the old ones. */
SCENARIO(queue_is_released_during_an_enqueue)
{
    begin();
    overlap(&during_next_enqueue, fill_last_part, replace_queues);
    fill(e.q, buffer, 0, PART, NULL, NULL);
    fill(other, buffer, PART, PART, NULL, NULL);
    fill(other, buffer, 3 * PART, PART, NULL, NULL);
    end();
}

static cl_kernel kernel;
static cl_mem target;

static void launch_on_target(void)
{
    launch(e.q, kernel, 1, NULL, NULL);
}

/* A kernel's first launch takes no short cut. */
static void begin_launches(void)
{
    kernel = new_kernel(&e, "any");
    target = new_buffer(&e, 0);
    arg_mem(kernel, 0, target);
    launch_on_target();
    finish();
    begin();
}

static void end_launches(void)
{
    end();
    CK(clReleaseKernel(kernel) | clReleaseMemObject(target));
}

/* The launch finds the backlog closed when it returns. */
SCENARIO(wait_during_a_launch)
{
    begin_launches();
    overlap(&during_next_enqueue, launch_on_target, finish);
    fill(other, bug ? target : buffer, 2 * PART, PART, NULL, NULL);
    end_launches();
}

static void give_buffer_to_kernel(void)
{
    arg_mem(kernel, 0, buffer);
}

/* The launch never had the buffer. */
SCENARIO(argument_is_changed_during_a_launch)
{
    begin_launches();
    overlap(&during_next_enqueue, launch_on_target, give_buffer_to_kernel);
    fill(other, buffer, 2 * PART, PART, NULL, NULL);
    end_launches();
}

static long peak_kibibytes(void)
{
    struct rusage usage;
    CK(getrusage(RUSAGE_SELF, &usage));
    return usage.ru_maxrss;
}

/* Prints by how much the second half of the rounds grew. Each backlog ends in one of the two ways. */
SCENARIO(many_rounds)
{
    enum { ROUNDS = 200000 };
    long halfway = 0;
    for (int round = 0; round < ROUNDS; round++) {
        halfway = round == ROUNDS / 2 ? peak_kibibytes() : halfway;
        begin();
        CK(clEnqueueMarkerWithWaitList(e.q, 3, (cl_event[]){last, last, last}, NULL));
        if (round % 2)
            finish();
        end();
        finish();
    }
    printf("%ld\n", peak_kibibytes() - halfway);
}
