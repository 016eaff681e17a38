/* Faults that Valgrind, ASan or TSan must find beside xpusan. The first ones need only silent_driver.c. */
#include "../opencl/scenario.h"

#include <sched.h>
#include <stdatomic.h>

static int shared;
static cl_event gate;
static atomic_int turn;

/* Relaxed exchanges, which no race detector takes for an edge or for a race. */
static void pass_turn(void)
{
    atomic_fetch_add_explicit(&turn, 1, memory_order_relaxed);
}

static void await_turn(int wanted)
{
    while (atomic_load_explicit(&turn, memory_order_relaxed) < wanted)
        sched_yield();
}

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    CK(pthread_create(&thread, NULL, function, NULL));
    return thread;
}

SCENARIO(svm_is_used_after_free)
{
    volatile int *block = clSVMAlloc(e.ctx, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, BYTES, 0);
    NEED(block);
    block[1] = 1;
    clSVMFree(e.ctx, (void *)block);
    if (bug)
        block[1] = 2;
}

static void *write_and_signal(void *unused)
{
    await_turn(1);
    if (!bug)
        shared = 1;
    CK(clSetUserEventStatus(gate, CL_COMPLETE));
    if (bug)
        shared = 1;
    pass_turn();
    return unused;
}

SCENARIO(wait_follows_signal)
{
    cl_event marker;
    gate = new_gate(&e);
    pthread_t thread = start(write_and_signal);
    CK(clEnqueueMarkerWithWaitList(e.q, 1, &gate, &marker));
    pass_turn();
    CK(clWaitForEvents(1, &marker));
    await_turn(2);
    EXPECT(shared == 1);
    CK(pthread_join(thread, NULL));
    CK(clReleaseEvent(marker));
    CK(clReleaseEvent(gate));
}

static void *write_and_enqueue(void *unused)
{
    cl_event marker;
    if (!bug)
        shared = 1;
    CK(clEnqueueMarkerWithWaitList(e.q, 0, NULL, &marker));
    CK(clReleaseEvent(marker));
    if (bug)
        shared = 1;
    pass_turn();
    await_turn(2);
    return unused;
}

SCENARIO(finish_follows_enqueue)
{
    pthread_t thread = start(write_and_enqueue);
    await_turn(1);
    CK(clFinish(e.q));
    EXPECT(shared == 1);
    pass_turn();
    CK(pthread_join(thread, NULL));
}

static void CL_CALLBACK read_shared(cl_event event, cl_int status, void *unused)
{
    (void)event, (void)status, (void)unused;
    EXPECT(shared == 1);
    pass_turn();
}

static void *signal_in_turn(void *unused)
{
    await_turn(1);
    CK(clSetUserEventStatus(gate, CL_COMPLETE));
    return unused;
}

SCENARIO(callback_follows_registration)
{
    gate = new_gate(&e);
    pthread_t thread = start(signal_in_turn);
    if (!bug)
        shared = 1;
    CK(clSetEventCallback(gate, CL_COMPLETE, read_shared, NULL));
    if (bug)
        shared = 1;
    pass_turn();
    await_turn(2);
    CK(pthread_join(thread, NULL));
    CK(clReleaseEvent(gate));
}

/* Our memory passes from thread to thread, and each writes a finding through the same draft. */
static void *churn(void *unused)
{
    for (int round = 0; round < 4; round++) {
        cl_event event = new_gate(&e);
        CK(clReleaseEvent(event));
        if (bug && round == 3)
            clReleaseEvent(event);
    }
    return unused;
}

static void *churn_elsewhere(void *unused)
{
    await_turn(1);
    return churn(unused);
}

SCENARIO(threads_share_our_memory)
{
    pthread_t thread = start(churn_elsewhere);
    churn(NULL);
    pass_turn();
    CK(pthread_join(thread, NULL));
}

#ifndef SILENT_DRIVER
static void *compute(void *unused)
{
    enum { COUNT = 16 * N };
    cl_command_queue queue = new_queue(&e, 0);
    int *values = malloc(COUNT * sizeof(int)); /* partly unset, as padding is */
    cl_mem buffer = clCreateBuffer(e.ctx, CL_MEM_READ_WRITE, COUNT * sizeof(int), NULL, &err);
    cl_kernel add = new_kernel(&e, "add");
    NEED(values && buffer);
    arg_mem(add, 0, buffer);
    arg_int(add, 1, 2);
    for (int round = 0; round < 4; round++) {
        set_all(values, N, round);
        CK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, COUNT * sizeof(int), values, 0, NULL, NULL));
        launch(queue, add, N, NULL, NULL);
        CK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, COUNT * sizeof(int), values, 0, NULL, NULL));
        CK(clFinish(queue));
        EXPECT(all_are(values, N, round + 2));
    }
    free(values);
    CK(clReleaseKernel(add));
    CK(clReleaseMemObject(buffer));
    CK(clReleaseCommandQueue(queue));
    return unused;
}

SCENARIO(kernel_runs_on_another_thread)
{
    CK(pthread_join(start(compute), NULL));
}

SCENARIO(upload_is_freed)
{
    cl_mem buffer = new_buffer(&e, 0);
    int *values = calloc(N, sizeof(int));
    CK(clEnqueueWriteBuffer(e.q, buffer, !bug, 0, BYTES, values, 0, NULL, NULL));
    free(values);
    CK(clFinish(e.q));
    CK(clReleaseMemObject(buffer));
}

static void CL_CALLBACK ignore(cl_event event, cl_int status, void *data)
{
    (void)event, (void)status, (void)data;
}

static void *register_and_forget(void *unused)
{
    void *data = malloc(77);
    if (bug)
        *(volatile char *)data = 0;
    else
        CK(clSetEventCallback(gate, CL_COMPLETE, ignore, data));
    return unused; /* NOLINT(clang-analyzer-unix.Malloc): the fault */
}

SCENARIO(only_a_callback_holds_its_data)
{
    gate = new_gate(&e);
    CK(pthread_join(start(register_and_forget), NULL));
}
#endif
