/* Real runs for the tests of the xpusan command. The first argument names a scenario. */
#include "case.h"
#include "xpusan.h"

static env opened;

static void leak_buffer(void)
{
    new_buffer(&opened, 0); /* LEAK */
}

static void release_twice(void)
{
    cl_mem buffer = new_buffer(&opened, 0);
    clReleaseMemObject(buffer);
    clReleaseMemObject(buffer); /* TWICE */
    puts("went on");
}

static void crash(void)
{
    release_twice();
    abort();
}

/* Holds three more buffers for each line that it reads, and releases them all in the end. */
static void grow(void)
{
    cl_mem held[30];
    int count = 0;
    for (char line[16]; count < 30 && fgets(line, sizeof line, stdin); fprintf(stderr, "holding %d\n", count))
        for (int i = 0; i < 3; i++)
            held[count++] = new_buffer(&opened, 0); /* GROW */
    xpusan_check_leaks();
    while (count > 0)
        clReleaseMemObject(held[--count]);
}

static void *wait_with_a_lock(void *gate)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);            /* HOLDS */
    clWaitForEvents(1, (cl_event *)gate); /* WAITS */
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* The main thread could still set the event, so this is no certain deadlock. */
static void hang(void)
{
    cl_event gate = new_gate(&opened);
    pthread_t waiter;
    pthread_create(&waiter, NULL, wait_with_a_lock, &gate);
    for (int naps = 1;; naps++) {
        nap(100);
        fprintf(stderr, "nap %d\n", naps);
    }
}

static void chain_commands(void)
{
    cl_command_queue second = new_queue(&opened, 0);
    cl_mem buffer = new_buffer(&opened, 0);
    cl_event filled;
    int one = 1, read[N];
    CK(clEnqueueFillBuffer(opened.q, buffer, &one, sizeof one, 0, BYTES, 0, NULL, &filled));
    CK(clFlush(opened.q));
    CK(clEnqueueReadBuffer(second, buffer, CL_TRUE, 0, BYTES, read, 1, &filled, NULL));
    CK(clReleaseEvent(filled));
    CK(clReleaseMemObject(buffer));
    CK(clReleaseCommandQueue(second));
}

/* Each path through the two recursive calls is a stack of its own. */
static __attribute__((noinline)) void leak_from_paths(int depth, int each)
{
    static volatile int calls;
    for (int i = 0; depth == 0 && i < each; i++)
        new_gate(&opened);
    if (depth > 0) {
        leak_from_paths(depth - 1, each);
        leak_from_paths(depth - 1, each);
    }
    calls++;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"leak", leak_buffer}, {"twice", release_twice}, {"crash", crash},
                     {"grow", grow},        {"hang", hang},           {"chain", chain_commands}};
    NEED(argc >= 2);
    opened = env_open();
    if (!strcmp(argv[1], "places") && argc == 4)
        leak_from_paths(atoi(argv[2]), atoi(argv[3]));
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        if (!strcmp(argv[1], scenarios[i].name))
            scenarios[i].run();
    env_close(&opened);
    return case_status;
}
