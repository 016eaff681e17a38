/* What launches touch, on the test driver. KERNELS is the PTX of kernels.cu. ../cuda/scenario.h has the rules, and here a
 * kind also has its severity. A NOTED scenario is correct, and gets one note. */
#include "../cuda/scenario.h"
#include "stand_ins.h"

#define NOTED(name) CORRECT(name)
#define LAUNCH(stream, name, ...) \
    OK_IF_FIXED(cuLaunchKernel(kernel(name), 1, 1, 1, N, 1, 1, 0, stream, (void *[]){__VA_ARGS__}, NULL))
#define INT(value) (&(int){value})
#define FLOATS(pointer) ((float *)(pointer))

struct job {
    CUdeviceptr unused, in;
    int count;
    CUdeviceptr out;
};

struct outputs {
    CUdeviceptr each[4];
    int count;
};

static CUfunction kernel(const char *name)
{
    static CUmodule loaded;
    CUfunction function;
    if (!loaded)
        OK(cuModuleLoad(&loaded, getenv("KERNELS")));
    OK(cuModuleGetFunction(&function, loaded, name));
    return function;
}

static void order_if_fixed(void)
{
    if (!bug)
        order(first, second);
}

FAULTY(sure_write, "queue-race error")
{
    CUdeviceptr middle = new_buffer(), out = new_buffer();
    OK(fill(first, middle));
    order_if_fixed();
    OK(twice(second, middle, out)); /* sure_write */
}

FAULTY(in_a_structure, "queue-race warning")
{
    struct job job = {0, new_buffer(), N, new_buffer()};
    LAUNCH(first, "in_structure", &job); /* in_a_structure */
    order_if_fixed();
    OK(copy(second, new_buffer(), job.out));
}

FAULTY(all_of_a_scatter_is_cleared, "queue-race warning")
{
    CUdeviceptr places = new_buffer(), out = new_buffer();
    OK(set(first, out));
    order_if_fixed();
    LAUNCH(second, "scatter", &places, &out); /* all_of_a_scatter_is_cleared */
}

CORRECT(two_readers)
{
    CUdeviceptr in = new_buffer();
    OK(twice(first, in, new_buffer()));
    OK(twice(second, in, new_buffer()));
}

CORRECT(unused_slot)
{
    struct job job = {new_buffer(), new_buffer(), N, new_buffer()};
    OK(set(first, job.unused));
    LAUNCH(second, "in_structure", &job);
    OK(cuMemFree(job.unused));
    LAUNCH(second, "in_structure", &job);
}

NOTED(slots_past_the_count)
{
    struct outputs to = {{new_buffer(), new_buffer()}, 1};
    OK(set(first, to.each[1]));
    LAUNCH(second, "counted", &to);
    LAUNCH(second, "indexed", &to);
    OK(cuMemFree(to.each[1]));
    LAUNCH(second, "counted", &to);
}

NOTED(one_pointer_and_two_offsets)
{
    CUdeviceptr data = new_bytes(2 * BYTES);
    for (int half = 0; half < 2; half++) {
        OK(set(half ? second : first, data + half * BYTES));
        LAUNCH(half ? second : first, "at_offset", &data, INT(half * N));
    }
}

NOTED(parts_of_an_unknown_pool)
{
    CUdeviceptr pool = new_bytes(3 * BYTES);
    OK(fill(first, pool + BYTES));
    OK(fill(second, pool + 2 * BYTES));
    OK(set(second, pool + 2 * BYTES));
}

FAULTY(one_part_of_an_unknown_pool, "queue-race error")
{
    CUdeviceptr pool = new_bytes(3 * BYTES);
    OK(fill(first, pool + BYTES));
    order_if_fixed();
    OK(fill(second, pool + BYTES)); /* one_part_of_an_unknown_pool */
}

CORRECT(atomics_on_both_streams)
{
    CUdeviceptr in = new_buffer(), total = new_buffer();
    LAUNCH(first, "count_positive", &in, &total);
    LAUNCH(second, "count_positive", &in, &total);
}

FAULTY(atomics_beside_a_fill, "queue-race warning")
{
    CUdeviceptr in = new_buffer(), total = new_buffer();
    OK(fill(first, total));
    order_if_fixed();
    LAUNCH(second, "count_positive", &in, &total); /* atomics_beside_a_fill */
}

NOTED(kernel_that_waits_for_a_flag)
{
    CUdeviceptr flag = new_buffer(), data = new_buffer();
    LAUNCH(second, "after_flag", &flag, &data);
    OK(fill(first, data));
    OK(set(first, flag));
}

FAULTY(freed_argument, "use-after-release error")
{
    CUdeviceptr in = new_buffer(), out = new_buffer();
    OK(cuMemFree(in));
    LAUNCH(first, "guarded", &out, INT(bug ? N : 0), &in); /* freed_argument */
}

FAULTY(freed_member, "use-after-release warning")
{
    struct job job = {0, new_buffer(), N, new_buffer()};
    if (bug)
        OK(cuMemFree(job.in));
    LAUNCH(first, "in_structure", &job); /* freed_member */
}

FAULTY(freed_in_stream_order, "free-in-flight error")
{
    struct outputs to = {{new_buffer()}, 1};
    OK(cuMemAllocAsync(&to.each[1], BYTES, second));
    order(second, first);
    if (bug)
        LAUNCH(first, "guarded", &to.each[0], INT(N), &to.each[1]);
    else
        LAUNCH(first, "counted", &to);
    OK(cuMemFreeAsync(to.each[1], second)); /* freed_in_stream_order */
}

FAULTY(freed_under_a_graph, "use-after-release error")
{
    struct outputs to = {{new_buffer(), new_buffer()}, 1};
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
    if (bug)
        LAUNCH(first, "scatter", &to.each[1], &to.each[0]);
    else
        LAUNCH(first, "counted", &to);
    OK(cuStreamEndCapture(first, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuMemFree(to.each[1]));
    OK_IF_FIXED(cuGraphLaunch(executable, first)); /* freed_under_a_graph */
}

FAULTY(module_unloaded_and_its_handles_reused, "queue-race error")
{
    CUdeviceptr data = new_buffer();
    for (int round = 0; round < 100; round++) {
        OK(twice(first, data, data));
        OK(cuModuleUnload(module));
        load_kernels();
    }
    OK(fill(first, data));
    order_if_fixed();
    OK(fill(second, data)); /* module_unloaded_and_its_handles_reused */
}

static CUdeviceptr block(CUdeviceptr pointer, int64_t change)
{
    int before = blocks_reported;
    report_block(pointer, change, 0, 0, (struct device){1, 0});
    EXPECT(blocks_reported == before + 1);
    return pointer;
}

CORRECT(neighbouring_blocks)
{
    CUdeviceptr segment = new_bytes(3 * BYTES), dropped = block(segment + 2 * BYTES, BYTES);
    OK(fill(first, block(segment, BYTES)));
    OK(fill(second, block(segment + BYTES, BYTES)));
    block(dropped, -BYTES);
    LAUNCH(first, "indexed", &(struct outputs){{segment, dropped}, 1});
    LAUNCH(second, "indexed", &(struct outputs){{segment + BYTES, dropped}, 1});
}

FAULTY(block_among_many_of_one_stream, "queue-race error")
{
    enum { BLOCKS = 500 };
    CUdeviceptr segment = new_bytes(BLOCKS * BYTES);
    for (int i = 0; i < 3 * BLOCKS; i++) {
        CUdeviceptr tensor = block(segment + i * 7 % BLOCKS * BYTES, BYTES);
        OK(fill(first, tensor));
        if (i % 3 == 0 && i < 2 * BLOCKS)
            block(tensor, -BYTES);
        if (i == BLOCKS)
            OK(cuStreamSynchronize(first));
    }
    order_if_fixed();
    OK(twice(second, segment + 123 * BYTES, new_buffer())); /* block_among_many_of_one_stream */
    OK(cuMemFree(segment));
}

FAULTY(own_lock_around_a_frameworks, "lock-order warning")
{
    static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;
    block(new_buffer(), BYTES);
    for (int i = 0; i < 1000; i++) /* a thread's first locks take the slow way */
        nest(NULL, &a);
    pthread_mutex_lock(&a);
    nest(NULL, &b);
    pthread_mutex_unlock(&a);
    if (!bug) {
        nest(&b, &a); /* its own order is not followed */
        return;
    }
    pthread_mutex_lock(&b);
    nest(NULL, &a); /* own_lock_around_a_frameworks */
    pthread_mutex_unlock(&b);
}

NOTED(two_views_of_one_block)
{
    CUdeviceptr tensor = block(new_bytes(4 * BYTES), 2 * BYTES);
    OK(fill(first, tensor));
    OK(fill(second, tensor + BYTES));
}

FAULTY(block_cut_up_anew, "queue-race warning")
{
    CUdeviceptr old = block(new_bytes(4 * BYTES), 4 * BYTES);
    OK(twice(first, old, new_buffer()));
    order_if_fixed();
    block(old, -4 * BYTES);
    OK(fill(second, block(old + BYTES, BYTES))); /* block_cut_up_anew */
}

/* Into the upper or lower half of each column of a matrix with 16 rows. */
static void multiply(CUstream stream, CUdeviceptr a, CUdeviceptr c, int first_row)
{
    library_stream = stream;
    OK(cublasSgemm_v2(NULL, 0, 0, 8, 16, 16, NULL, FLOATS(a), 16, FLOATS(a), 16, NULL, FLOATS(c) + first_row, 16));
}

FAULTY(products_that_share_rows, "queue-race error")
{
    CUdeviceptr weights = new_buffer(), out = new_buffer();
    multiply(first, weights, out, 0);
    multiply(second, weights, out, bug ? 7 : 8); /* products_that_share_rows */
}

FAULTY(vector_too_long, "out-of-bounds error")
{
    library_stream = first;
    OK_IF_FIXED(cublasSscal_v2(NULL, N / 2 + bug, NULL, FLOATS(new_buffer()), 2)); /* vector_too_long */
}

NOTED(library_call_with_no_row)
{
    CUdeviceptr x = new_buffer(), y = new_buffer();
    for (int i = 0; i < 2; i++) {
        library_stream = i ? second : first;
        OK(cublasSrot_v2(NULL, N, FLOATS(x), 1, FLOATS(y), 1, NULL, NULL));
    }
}

static struct descriptor *above(struct descriptor *upper, int attribute, struct descriptor *lower)
{
    OK(cudnnBackendSetAttribute(upper, attribute, TYPE_DESCRIPTOR, 1, &lower));
    return upper;
}

static void convolve(CUstream stream, CUdeviceptr x, CUdeviceptr w, CUdeviceptr y)
{
    static struct descriptor tensors[3], operation, graph, heuristics, configuration, plan, pack;
    const int64_t numbers[] = {'w', 'x', 'y'};
    int64_t count;
    for (int i = 0; i < 3; i++) {
        OK(cudnnBackendSetAttribute(&tensors[i], TENSOR_NUMBER, TYPE_INT64, 1, &numbers[i]));
        above(&operation, FORWARD_W + i, &tensors[i]);
    }
    above(&heuristics, HEURISTICS_GRAPH, above(&graph, GRAPH_OPERATIONS, &operation));
    OK(cudnnBackendGetAttribute(&heuristics, HEURISTICS_RESULTS, TYPE_DESCRIPTOR, 1, &count,
                                (void *[]){&configuration}));
    OK(cudnnBackendSetAttribute(&pack, PACK_POINTERS, TYPE_POINTER, 3, (CUdeviceptr[]){y, x, w}));
    OK(cudnnBackendSetAttribute(&pack, PACK_NUMBERS, TYPE_INT64, 3, (int64_t[]){'y', 'x', 'w'}));
    library_stream = stream;
    OK(cudnnBackendExecute(NULL, above(&plan, PLAN_CONFIGURATION, &configuration), &pack));
}

FAULTY(convolution_of_a_pending_output, "queue-race warning")
{
    CUdeviceptr x = new_buffer(), w = new_buffer(), y = new_buffer();
    convolve(first, x, w, y);
    convolve(second, bug ? y : x, w, new_buffer()); /* convolution_of_a_pending_output */
}

/* The pointer may be meant for any other block. */
FAULTY(free_under_a_kernel_that_adds_an_offset, "free-in-flight warning")
{
    CUdeviceptr data;
    OK(cuMemAllocAsync(&data, BYTES, first));
    OK(cuStreamSynchronize(first));
    LAUNCH(first, "at_offset", &data, INT(N)); /* free_under_a_kernel_that_adds_an_offset */
    OK(cuMemFreeAsync(data, bug ? second : first));
}

FAULTY(free_under_an_empty_launch, "free-in-flight warning")
{
    CUdeviceptr data;
    OK(cuMemAllocAsync(&data, BYTES, first));
    OK(cuStreamSynchronize(first));
    LAUNCH(first, "stencil", &(CUdeviceptr){new_buffer()}, &data, INT(0)); /* free_under_an_empty_launch */
    OK(cuMemFreeAsync(data, bug ? second : first));
}

FAULTY(graph_of_an_empty_launch, "use-after-release warning")
{
    CUdeviceptr data = new_buffer();
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
    LAUNCH(first, "guarded", &data, INT(0), &(CUdeviceptr){0});
    OK(cuStreamEndCapture(first, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    if (bug)
        OK(cuMemFree(data));
    OK(cuGraphLaunch(executable, first)); /* graph_of_an_empty_launch */
}

CORRECT(pointer_that_only_lies_on_another_device)
{
    CUcontext other;
    OK(cuDevicePrimaryCtxRetain(&other, 1));
    OK(cuCtxSetCurrent(other));
    CUdeviceptr theirs = new_buffer();
    OK(cuCtxSetCurrent(context));
    LAUNCH(first, "at_offset", &theirs, INT(N));
    LAUNCH(first, "guarded", &theirs, INT(0), &theirs);
}

FAULTY(behind_a_kernel_that_waits, "queue-race warning")
{
    CUdeviceptr data = new_buffer(), flag = new_buffer();
    OK(fill(first, data));
    LAUNCH(second, "after_flag", &flag, &(CUdeviceptr){new_buffer()});
    order_if_fixed();
    OK(twice(second, data, new_buffer())); /* behind_a_kernel_that_waits */
}

FAULTY(both_are_behind_a_kernel_that_waits, "queue-race error")
{
    CUdeviceptr data = new_buffer(), flag = new_buffer();
    LAUNCH(first, "after_flag", &flag, &(CUdeviceptr){new_buffer()});
    order(first, second);
    OK(fill(first, data));
    order_if_fixed();
    OK(twice(second, data, new_buffer())); /* both_are_behind_a_kernel_that_waits */
}
