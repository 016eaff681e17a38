/* Two launches that share an input make xpusan build the source again, wherever the second one is made. */
#include "stress.h"

#include <stdbool.h>
#include <sys/mman.h>
#include <ucontext.h>

static env e;
static cl_command_queue queues[2];
static cl_kernel kernel;
static cl_mem input, outputs[2];

static void set_up(void)
{
    e = env_open();
    kernel = new_kernel(&e, "twice");
    input = new_buffer(&e, 1);
    arg_mem(kernel, 0, input);
    for (int i = 0; i < 2; i++) {
        queues[i] = new_queue(&e, 0);
        outputs[i] = new_buffer(&e, 0);
    }
}

static void launch_both(void)
{
    for (int i = 0; i < 2; i++) {
        arg_mem(kernel, 1, outputs[i]);
        launch(queues[i], kernel, N, NULL, NULL);
    }
}

static void tear_down(void)
{
    for (int i = 0; i < 2; i++) {
        EXPECT(buffer_is(queues[i], outputs[i], N, 2));
        CK(clReleaseMemObject(outputs[i]));
        CK(clReleaseCommandQueue(queues[i]));
    }
    CK(clReleaseMemObject(input));
    CK(clReleaseKernel(kernel));
    env_close(&e);
}

static void *launch_on_thread(void *is_cancelled)
{
    if (is_cancelled)
        CK(pthread_cancel(pthread_self()));
    launch_both();
    CK(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL));
    return NULL;
}

static void launch_and_join(bool is_cancelled, size_t stack_bytes)
{
    void *result;
    set_up();
    CK(pthread_join(start(launch_on_thread, is_cancelled, stack_bytes), &result));
    NEED(result != PTHREAD_CANCELED);
    tear_down();
}

SCENARIO(on_a_small_stack)
{
    launch_and_join(false, 16 << 10);
}

SCENARIO(with_a_cancellation_pending)
{
    launch_and_join(true, 0);
}

SCENARIO(in_a_coroutine)
{
    enum { GUARD_BYTES = 1 << 20, STACK_BYTES = 16 << 10 };
    ucontext_t scheduler, coroutine;
    char *stack =
        (char *)mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + GUARD_BYTES;
    CK(mprotect(stack, STACK_BYTES, PROT_READ | PROT_WRITE));
    set_up();
    CK(getcontext(&coroutine));
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, launch_both, 0);
    CK(swapcontext(&scheduler, &coroutine));
    tear_down();
}

static void *call_exit(void *unused)
{
    (void)unused;
    exit(0);
}

/* The handlers run after the compiler's destructors. With a word, another thread exits. */
SCENARIO(at_exit)
{
    NEED(atexit(tear_down) == 0 && atexit(launch_both) == 0);
    set_up();
    arg_mem(kernel, 1, outputs[0]);
    launch(e.q, kernel, N, NULL, NULL); /* the driver compiles at the first launch */
    CK(clFinish(e.q));
    if (words[0])
        run_threads(call_exit, 1, 0);
}
