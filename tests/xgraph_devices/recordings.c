/* Recordings whose results are known. All numbers are small integers, so that floats hold them exactly. */
#include "tests/xgraph_devices/scenario.h"

#include <malloc.h>
#include <stdio.h>

enum { WARM_UP = 100, ALLOWED_GROWTH = 16 << 10 };

static int replay_count(void)
{
    return setting("REPLAYS", 1000);
}

/* One leaked block in each replay would be more than the allowance. */
static void expect_flat_memory(int replay)
{
    static size_t after_warm_up;
    struct mallinfo2 heap = mallinfo2();
    if (replay == WARM_UP)
        after_warm_up = heap.uordblks + heap.hblkhd;
    if (replay > WARM_UP && replay == replay_count() - 1) {
        printf("the heap grew by %td bytes\n", (ptrdiff_t)(heap.uordblks + heap.hblkhd - after_warm_up));
        EXPECT(heap.uordblks + heap.hblkhd <= after_warm_up + ALLOWED_GROWTH);
    }
}

struct dot_product {
    float a[LENGTH], b[LENGTH], result;
    int filled, checked;
};

static int fill_factors(void *user)
{
    struct dot_product *dot = user;
    dot->filled++;
    for (int i = 0; i < LENGTH; i++) {
        dot->a[i] = (float)i;
        dot->b[i] = (float)dot->filled;
    }
    return 0;
}

static int check_product(void *user)
{
    struct dot_product *dot = user;
    int expected = ++dot->checked * (LENGTH * (LENGTH - 1) / 2);
    return dot->result != (float)expected;
}

void replay_dot_product(void)
{
    struct bench bench = open_bench(0);
    struct dot_product dot = {0};
    xgraph_tensor *a = add_tensor(&bench, &vector), *b = add_tensor(&bench, &vector),
                  *sum = add_tensor(&bench, &scalar);
    OK(xgraph_queue_begin_recording(bench.queue));
    submit_task(bench.queue, "fill", fill_factors, &dot, (xgraph_range[]){{dot.a, BYTES, true}, {dot.b, BYTES, true}},
                2);
    OK(xgraph_queue_write(bench.queue, a, dot.a, BYTES));
    OK(xgraph_queue_write(bench.queue, b, dot.b, BYTES));
    execute(bench.queue, add_operator(&bench, "MatMul", &vector, NULL), a, b, sum);
    OK(xgraph_queue_read(bench.queue, sum, &dot.result, sizeof dot.result));
    submit_task(bench.queue, "check", check_product, &dot, &(xgraph_range){&dot.result, sizeof dot.result, false}, 1);
    xgraph_recording *recording = end_recording(bench.queue);
    EXPECT(dot.filled == 0);
    for (int i = 0; i < replay_count(); i++) {
        OK(xgraph_queue_replay(bench.queue, recording));
        expect_flat_memory(i);
    }
    EXPECT(dot.checked == replay_count());
    xgraph_recording_destroy(recording);
    close_bench(&bench);
}

/* y = x * k - (x + k), where k is one of two tensors. The drawing goes to the argument's path. */
void replay_diamond(void)
{
    struct bench bench = open_bench(0);
    xgraph_tensor *x = add_tensor(&bench, &vector), *y = add_tensor(&bench, &vector), *factors[2];
    xgraph_tensor *left = add_tensor(&bench, &vector), *right = add_tensor(&bench, &vector);
    static const float ks[] = {3, 5};
    float in[LENGTH] = {0}, out[LENGTH];
    for (int i = 0; i < 2; i++)
        OK(xgraph_queue_write(bench.queue, factors[i] = add_tensor(&bench, &scalar), &ks[i], sizeof *ks));
    OK(xgraph_queue_begin_recording(bench.queue));
    OK(xgraph_queue_write(bench.queue, x, in, BYTES));
    execute(bench.queue, add_operator(&bench, "Mul", &scalar, NULL), x, factors[0], left);
    execute(bench.queue, add_operator(&bench, "Add", &scalar, NULL), x, factors[0], right);
    execute(bench.queue, add_operator(&bench, "Sub", &vector, NULL), left, right, y);
    OK(xgraph_queue_read(bench.queue, y, out, BYTES));
    xgraph_recording *recording = end_recording(bench.queue);
    if (argument)
        OK(xgraph_recording_write_dot(recording, argument));
    for (int replay = 0, bound = 0; replay < replay_count(); replay++) {
        if (replay % 10 == 9) {
            OK(xgraph_recording_rebind(recording, factors[bound], factors[!bound]));
            bound = !bound;
        }
        for (int i = 0; i < LENGTH; i++)
            in[i] = (float)(replay + i);
        OK(xgraph_queue_replay(bench.queue, recording));
        OK(xgraph_queue_wait(bench.queue));
        for (int i = 0; i < LENGTH; i++)
            EXPECT(out[i] == in[i] * ks[bound] - (in[i] + ks[bound]));
        expect_flat_memory(replay);
    }
    close_bench(&bench);
    xgraph_recording_destroy(recording);
}

struct chain {
    float values[LENGTH];
    int calls, failing_call;
};

static int add_one(void *user)
{
    struct chain *chain = user;
    for (int i = 0; i < LENGTH; i++)
        chain->values[i]++;
    return ++chain->calls == chain->failing_call ? 7 : 0;
}

/* Tasks come first, between kernels, in a row and last. Each of them fails once, while a side branch runs. */
void replay_host_tasks(void)
{
    enum { TASKS = 4 };
    struct bench bench = open_bench(0);
    struct chain chain;
    xgraph_tensor *x = add_tensor(&bench, &vector), *y = add_tensor(&bench, &vector);
    xgraph_tensor *side = add_tensor(&bench, &vector);
    xgraph_executable *twice = add_operator(&bench, "Mul", &scalar, &(float){2});
    const xgraph_range values = {chain.values, BYTES, true};
    OK(xgraph_queue_begin_recording(bench.queue));
    for (int round = 0; round < 2; round++) {
        submit_task(bench.queue, "before", add_one, &chain, &values, 1);
        OK(xgraph_queue_write(bench.queue, x, chain.values, BYTES));
        execute(bench.queue, twice, x, NULL, y);
        execute(bench.queue, twice, x, NULL, side);
        OK(xgraph_queue_read(bench.queue, y, chain.values, BYTES));
        submit_task(bench.queue, "after \"y\" &", add_one, &chain, &values, round == 0);
    }
    xgraph_recording *recording = end_recording(bench.queue);
    if (argument)
        OK(xgraph_recording_write_dot(recording, argument));
    for (int failing = 1; failing <= TASKS; failing++) {
        chain = (struct chain){.failing_call = failing};
        REFUSED(xgraph_queue_replay(bench.queue, recording), XGRAPH_TASK_FAILED,
                failing % 2 ? "host task 'before' failed with 7" : "host task 'after");
        EXPECT(chain.calls == failing);
        chain = (struct chain){0};
        OK(xgraph_queue_replay(bench.queue, recording));
        EXPECT(chain.calls == TASKS && chain.values[LENGTH - 1] == (1 * 2 + 1 + 1) * 2 + 1);
    }
    chain = (struct chain){.failing_call = 2};
    EXPECT(xgraph_queue_replay(bench.queue, recording) == XGRAPH_TASK_FAILED);
    xgraph_recording_destroy(recording);
    close_bench(&bench);
}

static int wait_for_own_queue(void *queue)
{
    REFUSED(xgraph_queue_wait(queue), XGRAPH_INVALID_ARGUMENT, "a host task cannot use the queue that runs it");
    return 0;
}

void refuse_misuse_of_recordings(void)
{
    struct bench bench = open_bench(0);
    xgraph_queue *queue = bench.queue, *other;
    xgraph_tensor *x = add_tensor(&bench, &vector), *y = add_tensor(&bench, &vector);
    xgraph_tensor *unused = add_tensor(&bench, &vector);
    xgraph_executable *twice = add_operator(&bench, "Mul", &scalar, &(float){2});
    xgraph_recording *recording;
    float values[LENGTH] = {21};
    REFUSED(xgraph_queue_end_recording(queue, &recording), XGRAPH_INVALID_ARGUMENT, "is not recording");
    OK(xgraph_queue_begin_recording(queue));
    REFUSED(xgraph_queue_begin_recording(queue), XGRAPH_INVALID_ARGUMENT, "already recording");
    OK(xgraph_queue_write(queue, x, values, BYTES));
    REFUSED(xgraph_queue_wait(queue), XGRAPH_INVALID_ARGUMENT, "cannot wait while it is recording");
    REFUSED(xgraph_execute(queue, twice, (xgraph_tensor *[]){x, NULL}, 2, &x, 1), XGRAPH_INVALID_ARGUMENT, "overlaps");
    execute(queue, twice, x, NULL, y);
    OK(xgraph_queue_read(queue, y, values, BYTES));
    submit_task(queue, NULL, wait_for_own_queue, queue, NULL, 0);
    recording = end_recording(queue);

    REFUSED(xgraph_recording_rebind(recording, x, y), XGRAPH_INVALID_ARGUMENT, "would overlap");
    REFUSED(xgraph_recording_rebind(recording, unused, x), XGRAPH_INVALID_ARGUMENT, "does not use");
    REFUSED(xgraph_recording_rebind(recording, x, add_tensor(&bench, &indices)), XGRAPH_INVALID_ARGUMENT,
            "int32[64] cannot take the place of float32[64]");
    REFUSED(xgraph_recording_write_dot(recording, "/dev/full"), XGRAPH_IO_ERROR, "No space left");
    OK(xgraph_queue_create(bench.context, queue_flags, &other));
    REFUSED(xgraph_queue_replay(other, recording), XGRAPH_INVALID_ARGUMENT, "another queue");
    OK(xgraph_queue_replay(queue, recording));
    EXPECT(values[0] == 42);

    OK(xgraph_queue_begin_recording(queue));
    REFUSED(xgraph_queue_replay(queue, recording), XGRAPH_INVALID_ARGUMENT, "cannot be recorded");
    xgraph_recording_destroy(recording);
    OK(xgraph_queue_replay(queue, recording = end_recording(queue)));
    xgraph_recording_destroy(recording);
    OK(xgraph_queue_begin_recording(other));
    execute(other, twice, x, NULL, y);
    xgraph_queue_destroy(other);
    close_bench(&bench);
}
