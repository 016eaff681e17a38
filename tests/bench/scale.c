/* scale MODE COUNT [WIDTH] - how costs grow. Prints the peak resident kilobytes, and then the wall-clock nanoseconds
 * for each of COUNT items. WIDTH is a number of queues or threads. */
#include "tests/cases/case.h"

#include <sys/resource.h>
#include <time.h>

enum { MOST_WIDTH = 1024, PLACE_BITS = 10, LAUNCHES_PER_WAIT = 64 };

static env e;
static long count, width = 1;
static cl_event *handles;

static cl_event new_set_event(const env *in)
{
    cl_event event = new_gate(in);
    CK(clSetUserEventStatus(event, CL_COMPLETE));
    return event;
}

static void run_events(void)
{
    for (long i = 0; i < count; i++)
        CK(clReleaseEvent(new_set_event(&e)));
}

static void run_handles(void)
{
    NEED(handles = calloc(count, sizeof *handles));
    for (long i = 0; i < count; i++)
        handles[i] = new_set_event(&e);
    for (long i = 0; i < count; i++)
        CK(clReleaseEvent(handles[i]));
}

/* Each `place` is a stack of its own. */
static __attribute__((noinline)) void at_place(void (*action)(void), long place, int bits)
{
    static volatile int left, right;
    if (!bits) {
        action();
    } else if (place & 1) {
        at_place(action, place >> 1, bits - 1);
        left++;
    } else {
        at_place(action, place >> 1, bits - 1);
        right++;
    }
}

static void leak_one(void)
{
    new_set_event(&e);
}

static void run_leaks(void)
{
    for (long i = 0; i < count; i++)
        at_place(leak_one, i % 1000, PLACE_BITS);
}

static void run_findings(void)
{
    for (long i = 0; i < count; i++)
        at_place(leak_one, i, 2 * PLACE_BITS);
}

static void use_one(void)
{
    CK(clReleaseEvent(new_set_event(&e)));
}

static void run_one_stack(void)
{
    for (long i = 0; i < count; i++)
        at_place(use_one, 0, 2 * PLACE_BITS);
}

static void run_stacks(void)
{
    for (long i = 0; i < count; i++)
        at_place(use_one, i, 2 * PLACE_BITS);
}

static void run_locks(void)
{
    static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_t *locks = calloc(count, sizeof *locks);
    NEED(locks);
    for (long i = 0; i < count; i++) {
        pthread_mutex_lock(&outer);
        pthread_mutex_lock(&locks[i]);
        pthread_mutex_unlock(&locks[i]);
        pthread_mutex_unlock(&outer);
    }
    free(locks);
}

/* The queues take turns on one buffer, each after the event of the one before. */
static void run_commands(void)
{
    cl_command_queue queues[MOST_WIDTH] = {0};
    cl_mem buffer = new_buffer(&e, 0);
    cl_event last = new_set_event(&e);
    for (long i = 0; i < width; i++)
        queues[i] = new_queue(&e, 0);
    for (long i = 0; i < count; i++) {
        cl_event next;
        CK(clEnqueueFillBuffer(queues[i % width], buffer, &i, 4, i % N * 4, 4, 1, &last, &next));
        CK(clReleaseEvent(last));
        last = next;
        if (i % 1024 == 1023 || i == count - 1)
            CK(clWaitForEvents(1, &last));
    }
    for (long i = 0; i < width; i++)
        CK(clReleaseCommandQueue(queues[i]));
    CK(clReleaseEvent(last));
    CK(clReleaseMemObject(buffer));
}

static void *use_once(void *unused)
{
    CK(clReleaseEvent(new_set_event(&e)));
    return unused;
}

static void run_threads(void)
{
    pthread_t *threads = calloc(count, sizeof *threads);
    NEED(threads);
    for (long i = 0; i < count; i++)
        CK(pthread_create(&threads[i], NULL, use_once, NULL));
    for (long i = 0; i < count; i++)
        CK(pthread_join(threads[i], NULL));
    free(threads);
}

/* What one of several threads works on, with nothing shared. */
struct own {
    _Alignas(128) pthread_mutex_t mutex;
    pthread_mutex_t inner;
    long launches;
    env env;
    cl_mem buffer;
    cl_kernel kernel;
    pthread_t thread;
};

static void own_mutex(struct own *own)
{
    pthread_mutex_lock(&own->mutex);
    pthread_mutex_unlock(&own->mutex);
}

static void own_mutex2(struct own *own)
{
    pthread_mutex_lock(&own->mutex);
    pthread_mutex_lock(&own->inner);
    pthread_mutex_unlock(&own->inner);
    pthread_mutex_unlock(&own->mutex);
}

static void own_malloc(struct own *own)
{
    (void)own;
    void *volatile block = malloc(64);
    free(block);
}

static void own_retain(struct own *own)
{
    CK(clRetainMemObject(own->buffer));
    CK(clReleaseMemObject(own->buffer));
}

static void own_setarg(struct own *own)
{
    arg_mem(own->kernel, 0, own->buffer);
}

static void own_create(struct own *own)
{
    CK(clReleaseMemObject(clCreateBuffer(own->env.ctx, CL_MEM_READ_WRITE, 64, NULL, NULL)));
}

static void own_event(struct own *own)
{
    CK(clReleaseEvent(new_set_event(&own->env)));
}

static void own_launch(struct own *own)
{
    cl_event event;
    launch(own->env.q, own->kernel, 1, NULL, &event);
    CK(clReleaseEvent(event));
    if (own->launches++ % LAUNCHES_PER_WAIT == 0 || own->launches > count)
        CK(clFinish(own->env.q));
}

static void (*own_step)(struct own *);
static pthread_barrier_t together;

static void *repeat_own_step(void *argument)
{
    struct own *own = argument;
    own->env = env_open();
    own->buffer = new_buffer(&own->env, 0);
    own->kernel = new_kernel(&own->env, "fill");
    arg_mem(own->kernel, 0, own->buffer);
    arg_int(own->kernel, 1, 1);
    own_step(own); /* a first launch compiles the kernel */
    pthread_barrier_wait(&together);
    for (long i = 0; i < count; i++)
        own_step(own);
    pthread_barrier_wait(&together);
    CK(clReleaseKernel(own->kernel));
    CK(clReleaseMemObject(own->buffer));
    env_close(&own->env);
    return NULL;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static double time_in_threads(void)
{
    static struct own owns[MOST_WIDTH];
    pthread_barrier_init(&together, NULL, width + 1);
    for (long i = 0; i < width; i++)
        CK(pthread_create(&owns[i].thread, NULL, repeat_own_step, &owns[i]));
    pthread_barrier_wait(&together);
    double start = now();
    pthread_barrier_wait(&together);
    double time = now() - start;
    for (long i = 0; i < width; i++)
        CK(pthread_join(owns[i].thread, NULL));
    return time;
}

static const struct mode {
    const char *name;
    void (*run)(void);
    void (*step)(struct own *);
} modes[] = {
    {"events", run_events, NULL},   {"handles", run_handles, NULL},   {"leaks", run_leaks, NULL},
    {"locks", run_locks, NULL},     {"findings", run_findings, NULL}, {"commands", run_commands, NULL},
    {"threads", run_threads, NULL}, {"mutex", NULL, own_mutex},       {"mutex2", NULL, own_mutex2},
    {"malloc", NULL, own_malloc},   {"retain", NULL, own_retain},     {"setarg", NULL, own_setarg},
    {"create", NULL, own_create},   {"event", NULL, own_event},       {"stack", run_one_stack, NULL},
    {"stacks", run_stacks, NULL},   {"launch", NULL, own_launch},     {NULL, NULL, NULL},
};

int main(int argc, char **argv)
{
    NEED(argc == 3 || argc == 4);
    const struct mode *mode = modes;
    while (mode->name && strcmp(mode->name, argv[1]) != 0)
        mode++;
    count = strtol(argv[2], NULL, 10);
    width = argc == 4 ? strtol(argv[3], NULL, 10) : 1;
    NEED(mode->name && count > 0 && width > 0 && width <= MOST_WIDTH);
    e = env_open();
    own_step = mode->step;
    double time = now();
    if (mode->run)
        mode->run();
    time = mode->run ? now() - time : time_in_threads();
    env_close(&e);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n%.1f\n", usage.ru_maxrss, time / count);
    return 0;
}
