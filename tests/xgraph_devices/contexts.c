/* Contexts, threads and memory, and failures after which a context must still work. */
#include "tests/xgraph_devices/scenario.h"

#include <pthread.h>
#include <string.h>

struct job {
    xgraph_queue *queue;
    xgraph_executable *executable;
    xgraph_tensor *x, *y;
    float in[LENGTH], out[LENGTH], factor;
};

static struct job make_job(struct bench *bench, float factor)
{
    struct job job = {bench->queue, add_operator(bench, "Mul", &scalar, &factor), .factor = factor};
    job.x = add_tensor(bench, &vector);
    job.y = add_tensor(bench, &vector);
    return job;
}

static void start_job(struct job *job, int round)
{
    for (int i = 0; i < LENGTH; i++)
        job->in[i] = (float)(round + i);
    OK(xgraph_queue_write(job->queue, job->x, job->in, BYTES));
    execute(job->queue, job->executable, job->x, NULL, job->y);
    OK(xgraph_queue_read(job->queue, job->y, job->out, BYTES));
}

static void finish_job(const struct job *job)
{
    OK(xgraph_queue_wait(job->queue));
    for (int i = 0; i < LENGTH; i++)
        EXPECT(job->out[i] == job->in[i] * job->factor);
}

static void expect_usable(struct bench *bench)
{
    struct job job = make_job(bench, 2);
    start_job(&job, 0);
    finish_job(&job);
}

static void note_device(int device, const char *name, void *last)
{
    EXPECT(*name);
    *(int *)last = device;
}

/* On the first device and the last. */
void use_two_contexts(void)
{
    int last = -1;
    OK(xgraph_list_devices(backend, note_device, &last));
    struct bench benches[] = {open_bench(0), open_bench(last)};
    struct job first = make_job(&benches[0], 2), second = make_job(&benches[1], 3);
    for (int round = 0; round < 3; round++) {
        start_job(&first, round);
        start_job(&second, round);
        finish_job(&first);
        finish_job(&second);
    }
    close_bench(&benches[0]);
    start_job(&second, 0);
    finish_job(&second);
    close_bench(&benches[1]);
}

static void *repeat_job(void *job)
{
    for (int round = 0; round < 50; round++) {
        start_job(job, round);
        finish_job(job);
    }
    return NULL;
}

void execute_on_two_threads(void)
{
    struct bench bench = open_bench(0);
    struct job first = make_job(&bench, 2), second = make_job(&bench, 2);
    pthread_t thread;
    second.executable = first.executable;
    OK(xgraph_queue_create(bench.context, queue_flags, &second.queue));
    EXPECT(!pthread_create(&thread, NULL, repeat_job, &second));
    repeat_job(&first);
    EXPECT(!pthread_join(thread, NULL));
    xgraph_queue_destroy(second.queue);
    close_bench(&bench);
}

static int count_call(void *calls)
{
    ++*(int *)calls;
    return 0;
}

/* A failure comes from the call or from the wait. */
static xgraph_status and_wait(xgraph_status submitted, xgraph_queue *queue)
{
    xgraph_status waited = xgraph_queue_wait(queue);
    return submitted ? submitted : waited;
}

void report_bad_indices(void)
{
    static const char message[] = "node 'Gather' (Gather): index -65 is out of range for 64 elements";
    struct bench bench = open_bench(0);
    xgraph_queue *queue = bench.queue;
    xgraph_tensor *inputs[] = {add_tensor(&bench, &vector), add_tensor(&bench, &indices)};
    xgraph_tensor *y = add_tensor(&bench, &vector);
    xgraph_executable *gather = add_operator(&bench, "Gather", &indices, NULL);
    float values[LENGTH] = {[LENGTH - 1] = 9}, out[LENGTH];
    int32_t at[LENGTH] = {[5] = -LENGTH - 1};
    int calls = 0;
    OK(xgraph_queue_write(queue, inputs[0], values, BYTES));
    OK(xgraph_queue_write(queue, inputs[1], at, BYTES));
    REFUSED(and_wait(xgraph_execute(queue, gather, inputs, 2, &y, 1), queue), XGRAPH_INVALID_ARGUMENT, message);
    for (int tasks = 0; tasks < 2; tasks++) {
        OK(xgraph_queue_begin_recording(queue));
        OK(xgraph_queue_write(queue, inputs[1], at, BYTES));
        execute(queue, gather, inputs[0], inputs[1], y);
        OK(xgraph_queue_read(queue, y, out, BYTES));
        if (tasks)
            submit_task(queue, "count", count_call, &calls, &(xgraph_range){out, BYTES, false}, 1);
        xgraph_recording *recording = end_recording(queue);
        at[5] = -LENGTH - 1;
        REFUSED(and_wait(xgraph_queue_replay(queue, recording), queue), XGRAPH_INVALID_ARGUMENT, message);
        EXPECT(calls == 0);
        at[5] = -1;
        OK(and_wait(xgraph_queue_replay(queue, recording), queue));
        EXPECT(calls == tasks && out[5] == 9 && out[4] == 0);
        xgraph_recording_destroy(recording);
    }
    close_bench(&bench);
}

/* Blocks are never touched, so a driver that lends the host's memory does not really spend it. */
static void exhaust_memory(struct bench *bench)
{
    enum { BLOCK_BYTES = 256 << 20, MAX_BLOCKS = 1 << 14 };
    static void *blocks[MAX_BLOCKS];
    int count = 0;
    for (size_t bytes = BLOCK_BYTES; bytes; bytes /= 2)
        while (xgraph_allocate(bench->context, bytes, &blocks[count]) == XGRAPH_OK)
            EXPECT(++count < MAX_BLOCKS);
    EXPECT(!add_operator(bench, "Mul", &scalar, &(float){2}) && last_error_has("back end cannot allocate"));
    while (count)
        xgraph_free(bench->context, blocks[--count]);
}

/* For devices only. */
void refuse_bad_memory(void)
{
    struct bench bench = open_bench(0);
    xgraph_tensor *x = add_tensor(&bench, &vector);
    _Alignas(64) float values[LENGTH] = {0};
    void *memory;
    REFUSED(xgraph_allocate(bench.context, (size_t)1 << 50, &memory), XGRAPH_OUT_OF_MEMORY, "cannot allocate");
    if (argument && !strcmp(argument, "exhaust"))
        exhaust_memory(&bench);
    OK(xgraph_tensor_import(x, values, BYTES));
    REFUSED(xgraph_queue_write(bench.queue, x, values, BYTES), XGRAPH_INVALID_ARGUMENT,
            "not part of a live allocation");
    OK(xgraph_allocate(bench.context, 2 * (size_t)BYTES, &memory));
    OK(xgraph_tensor_import(x, (float *)memory + 1, BYTES));
    REFUSED(xgraph_queue_write(bench.queue, x, values, BYTES), XGRAPH_INVALID_ARGUMENT, "aligned to 16 bytes");
    OK(xgraph_tensor_import(x, (float *)memory + LENGTH, BYTES));
    OK(and_wait(xgraph_queue_write(bench.queue, x, values, BYTES), bench.queue));
    OK(xgraph_tensor_allocate(x));
    xgraph_free(bench.context, memory);
    expect_usable(&bench);
    close_bench(&bench);
}

/* The test has seen to it that products cannot be built, and that other kernels can. */
void survive_a_failed_build(void)
{
    struct bench bench = open_bench(0);
    for (int attempt = 0; attempt < 2; attempt++)
        EXPECT(!add_operator(&bench, "MatMul", &vector, NULL) && last_error_has("cannot build product.cl"));
    expect_usable(&bench);
    close_bench(&bench);
}
