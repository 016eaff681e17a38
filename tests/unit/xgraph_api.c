/* The promises of xgraph.h, on a small vision transformer. */
#include "runtime/command/seeded.h"
#include "runtime/command/vit.h"
#include "tests/unit/unit.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) ck_assert_msg((call) == XGRAPH_OK, "%s", xgraph_last_error())
#define REFUSED(call, words)                                                          \
    do {                                                                              \
        ck_assert((call) != XGRAPH_OK);                                               \
        ck_assert_msg(strstr(xgraph_last_error(), words), "%s", xgraph_last_error()); \
    } while (0)

/* The products of a narrower model would be too small to share out among threads. */
enum { SIDE = 32, PIXELS = 3 * SIDE * SIDE, WIDTH = 64, CLASSES = 10, REQUESTS = 4 };

static const xgraph_desc image_desc = {XGRAPH_FLOAT32, 4, .dims = {1, 3, SIDE, SIDE}};
static xgraph_partition *partition;
static xgraph_context *context;
static xgraph_executable *executable;

static struct request {
    float image[PIXELS], logits[CLASSES], expected[CLASSES];
    int depth; /* how many requests its thread was already inside */
} requests[REQUESTS];

static atomic_int allocations, live_blocks, allocations_left;

static void *counted_allocate(void *user, size_t bytes, size_t alignment)
{
    (void)user;
    void *memory;
    if (atomic_fetch_sub(&allocations_left, 1) <= 0 || posix_memalign(&memory, alignment, bytes))
        return NULL;
    allocations++;
    live_blocks++;
    return memset(memory, 0xff, bytes); /* NaN, for whoever reads before writing */
}

static void counted_free(void *user, void *memory)
{
    (void)user;
    live_blocks--;
    free(memory);
}

static xgraph_tensor *wrap(xgraph_context *owner, const xgraph_desc *desc, void *memory)
{
    xgraph_tensor *tensor;
    OK(xgraph_tensor_create(owner, desc, XGRAPH_DESC_OWNED, &tensor));
    OK(xgraph_tensor_import(tensor, memory, xgraph_desc_bytes(desc)));
    return tensor;
}

static xgraph_status execute_once(xgraph_tensor *input, float *logits)
{
    xgraph_queue *queue;
    OK(xgraph_queue_create(context, 0, &queue));
    xgraph_tensor *output = wrap(context, xgraph_executable_output(executable, 0), logits);
    xgraph_status status = xgraph_execute(queue, executable, &input, 1, &output, 1);
    xgraph_queue_destroy(queue);
    xgraph_tensor_destroy(output);
    xgraph_tensor_destroy(input);
    return status;
}

static void serve(void *argument)
{
    static _Thread_local int depth;
    struct request *request = argument;
    request->depth = depth++;
    OK(execute_once(wrap(context, &image_desc, request->image), request->logits));
    depth--;
}

static void open_context(const xgraph_threads *threads, int thread_count)
{
    xgraph_executable_destroy(executable);
    xgraph_context_destroy(context);
    xgraph_allocator allocator = {counted_allocate, counted_free, NULL};
    OK(xgraph_context_create(
        &(xgraph_context_options){sizeof(xgraph_context_options), .thread_count = thread_count, threads, &allocator},
        &context));
    OK(xgraph_compile(context, partition, &image_desc, NULL, 1, &executable));
}

static void set_up(void)
{
    xgraph_graph *graph;
    allocations_left = 1 << 20;
    OK(vit_build((struct vit_size){SIDE, .patch = 8, .width = WIDTH, .heads = 2, .layers = 2, CLASSES}, &graph));
    OK(xgraph_partition_create(graph, NULL, 0, NULL, 0, &partition));
    xgraph_graph_destroy(graph);
    open_context(NULL, 1);
    uint64_t seed = 1;
    for (struct request *request = requests; request < requests + REQUESTS; request++) {
        for (int i = 0; i < PIXELS; i++)
            request->image[i] = seeded_float(&seed);
        OK(execute_once(wrap(context, &image_desc, request->image), request->expected));
        ck_assert(request == requests || request->expected[0] < request[-1].expected[0] ||
                  request->expected[0] > request[-1].expected[0]);
    }
}

static void tear_down(void)
{
    xgraph_context_destroy(context); /* before its executable, which any order must allow */
    xgraph_partition_destroy(partition);
    xgraph_executable_destroy(executable);
    context = NULL, executable = NULL;
    ck_assert_int_eq(live_blocks, 0);
}

static void expect_results(int count)
{
    for (int i = 0; i < count; i++)
        ck_assert_mem_eq(requests[i].logits, requests[i].expected, sizeof requests[i].logits);
}

static void *serve_repeatedly(void *request)
{
    for (int i = 0; i < 10; i++) {
        serve(request);
        ck_assert_mem_eq(((struct request *)request)->logits, ((struct request *)request)->expected,
                         CLASSES * sizeof(float));
    }
    return NULL;
}

START_TEST(many_threads_execute_one_executable_with_the_results_of_one)
{
    open_context(NULL, 3);
    pthread_t threads[REQUESTS];
    for (int i = 0; i < REQUESTS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, serve_repeatedly, &requests[i]), 0);
    for (int i = 0; i < REQUESTS; i++)
        pthread_join(threads[i], NULL);
    expect_results(REQUESTS);
}

START_TEST(a_request_stolen_inside_an_execution_leaves_both_results_right)
{
    xgraph_pool *pool;
    OK(xgraph_pool_create(_i, &pool));
    xgraph_threads threads = xgraph_pool_threads(pool);
    open_context(&threads, 0);
    for (int i = 0; i < REQUESTS; i++)
        OK(xgraph_pool_submit(pool, serve, &requests[i]));
    xgraph_pool_wait(pool);
    expect_results(REQUESTS);
    ck_assert(_i > 1 || requests[1].depth == 1);
    open_context(NULL, 1);
    xgraph_pool_destroy(pool);
}

/* An application's pool, which runs the indices backwards and serves another request in between. */
static void meddling_parallel_for(void *user, size_t count, void (*body)(void *, size_t), void *argument)
{
    static int calls;
    while (count--) {
        if (++calls == 7)
            serve(user);
        body(argument, count);
    }
}

START_TEST(the_applications_pool_may_run_anything_in_any_order)
{
    open_context(&(xgraph_threads){4, meddling_parallel_for, &requests[1]}, 0);
    serve(&requests[0]);
    expect_results(2);
    ck_assert_int_eq(requests[1].depth, 1);
}

static void count_index(void *counts, size_t index)
{
    ((atomic_int *)counts)[index]++;
}

static struct {
    xgraph_threads threads;
    atomic_int counts[1000];
} nested;

static void run_inner_loop(void *counts, size_t index)
{
    (void)index;
    nested.threads.parallel_for(nested.threads.user, 1000, count_index, counts);
}

START_TEST(nested_loops_of_the_pool_run_each_index_once)
{
    xgraph_pool *pool;
    OK(xgraph_pool_create(4, &pool));
    nested.threads = xgraph_pool_threads(pool);
    nested.threads.parallel_for(nested.threads.user, 50, run_inner_loop, nested.counts);
    xgraph_pool_destroy(pool);
    for (int i = 0; i < 1000; i++)
        ck_assert_int_eq(nested.counts[i], 50);
}

START_TEST(importing_leaves_a_borrowed_description_free_and_fixes_an_owned_one)
{
    xgraph_desc desc = image_desc;
    xgraph_tensor *borrower, *owner = wrap(context, &desc, requests[0].image);
    OK(xgraph_tensor_create(context, &desc, XGRAPH_DESC_BORROWED, &borrower));
    OK(xgraph_tensor_import(borrower, requests[0].image, sizeof requests[0].image));
    ck_assert_mem_eq(&desc, &image_desc, sizeof desc);
    OK(xgraph_desc_resize(&desc, 2, (int64_t[]){PIXELS, 1}));
    OK(xgraph_desc_pad(&desc, 1));
    ck_assert_uint_eq(xgraph_desc_bytes(xgraph_tensor_desc(borrower)), 2 * sizeof requests[0].image);
    REFUSED(execute_once(borrower, requests[0].logits), "needs 24576 bytes, but its memory has 12288");

    desc = *xgraph_tensor_desc(owner);
    REFUSED(xgraph_desc_pad(&desc, 1), "is fixed");
    xgraph_tensor_destroy(owner);
}

START_TEST(padding_of_an_input_is_never_read)
{
    static float padded[3 * SIDE][SIDE + 5];
    xgraph_desc desc = image_desc;
    OK(xgraph_desc_pad(&desc, 5));
    memset(padded, 0xff, sizeof padded);
    for (int row = 0; row < 3 * SIDE; row++)
        memcpy(padded[row], requests[0].image + row * SIDE, SIDE * sizeof(float));
    REFUSED(execute_once(wrap(context, &desc, padded), requests[0].logits), "padded by 5, but was compiled as");
    xgraph_executable_destroy(executable);
    OK(xgraph_compile(context, partition, &desc, NULL, 1, &executable));
    OK(execute_once(wrap(context, &desc, padded), requests[0].logits));
    expect_results(1);
}

static void count_executable(xgraph_executable *visited, void *count)
{
    *(int *)count += xgraph_executable_step_count(visited) > 0;
}

static void replace_executable(xgraph_executable *visited, void *count)
{
    ck_assert_ptr_eq(visited, executable);
    OK(xgraph_compile(context, partition, &image_desc, NULL, 1, &executable));
    xgraph_context_visit(context, count_executable, count);
    xgraph_executable_destroy(visited);
    xgraph_context_visit(context, count_executable, count);
}

START_TEST(a_visitor_may_visit_compile_and_destroy)
{
    int count = 0;
    xgraph_context_visit(context, replace_executable, &count);
    ck_assert_int_eq(count, 2 + 1);
    serve(&requests[0]);
    expect_results(1);
}

START_TEST(a_steady_run_takes_no_memory_and_is_profiled_step_by_step)
{
    xgraph_queue *queue;
    OK(xgraph_queue_create(context, XGRAPH_QUEUE_PROFILE, &queue));
    xgraph_tensor *input = wrap(context, &image_desc, requests[0].image), *output;
    OK(xgraph_tensor_create(context, xgraph_executable_output(executable, 0), XGRAPH_DESC_OWNED, &output));
    OK(xgraph_tensor_allocate(output));
    int before = allocations;
    for (int i = 0; i < 3; i++)
        OK(xgraph_execute(queue, executable, &input, 1, &output, 1));
    OK(xgraph_queue_read(queue, output, requests[0].logits, sizeof requests[0].logits));
    OK(xgraph_queue_wait(queue));
    ck_assert_int_eq(allocations, before);
    expect_results(1);
    xgraph_step step;
    OK(xgraph_executable_step(executable, 0, &step));
    ck_assert(!strcmp(step.operation, "Conv+Bias") && step.runs == 3 && step.seconds > 0);
    ck_assert_double_eq(step.flops, 2.0 * PIXELS * WIDTH);
    xgraph_tensor_destroy(input), xgraph_tensor_destroy(output), xgraph_queue_destroy(queue);
}

START_TEST(exhausted_memory_is_an_error_and_leaves_the_context_usable)
{
    xgraph_executable_destroy(executable);
    allocations_left = 0;
    REFUSED(xgraph_compile(context, partition, &image_desc, NULL, 1, &executable), "out of memory");
    allocations_left = 1;
    OK(xgraph_compile(context, partition, &image_desc, NULL, 1, &executable));
    REFUSED(execute_once(wrap(context, &image_desc, requests[0].image), requests[0].logits), "out of memory");
    allocations_left = 1;
    serve(&requests[0]);
    expect_results(1);
}

START_TEST(misuse_is_refused_with_its_cause)
{
    xgraph_context *other;
    xgraph_tensor *empty;
    float *image = requests[0].image, *logits = requests[0].logits;
    OK(xgraph_context_create(NULL, &other));
    REFUSED(execute_once(wrap(other, &image_desc, image), logits), "input 'image': the tensor and the queue belong to");
    xgraph_context_destroy(other);
    REFUSED(execute_once(wrap(context, &image_desc, image), image + 8), "output 'logits' overlaps");
    REFUSED(execute_once(NULL, logits), "the tensor is NULL");
    OK(xgraph_tensor_create(context, &image_desc, XGRAPH_DESC_OWNED, &empty));
    REFUSED(xgraph_tensor_import(empty, image, 4), "needs 12288 bytes");
    REFUSED(xgraph_tensor_import(empty, (char *)image + 1, sizeof requests), "not aligned");
    REFUSED(execute_once(empty, logits), "has no memory");
    REFUSED(xgraph_context_create(&(xgraph_context_options){0}, &other), "size");
    REFUSED(xgraph_compile(context, partition, NULL, NULL, 0, &(xgraph_executable *){NULL}), "has 1 inputs, not 0");
}

static void add_square(xgraph_graph *graph, const char *from, const char *to)
{
    OK(xgraph_graph_add_node(graph, &(xgraph_node){"Mul", NULL, (const char *[]){from, from}, 2, &to, 1, NULL, 0}));
}

START_TEST(a_partition_computes_only_the_middle_of_a_graph_given_in_any_order)
{
    xgraph_graph *graph;
    xgraph_partition *middle;
    xgraph_desc desc = {XGRAPH_FLOAT32, 1, .dims = {2}};
    OK(xgraph_graph_create(17, &graph));
    add_square(graph, "c", "d"), add_square(graph, "b", "c"), add_square(graph, "a", "b");
    OK(xgraph_graph_add_input(graph, "a", &desc));
    OK(xgraph_partition_create(graph, (const char *[]){"b"}, 1, (const char *[]){"c"}, 1, &middle));
    REFUSED(xgraph_graph_add_output(graph, "d"), "cannot change");
    xgraph_executable_destroy(executable);
    OK(xgraph_compile(context, middle, &desc, NULL, 1, &executable));
    xgraph_partition_destroy(middle), xgraph_graph_destroy(graph);
    float result[2];
    OK(execute_once(wrap(context, &desc, (float[]){2, 3}), result));
    ck_assert(result[0] == 4 && result[1] == 9);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, many_threads_execute_one_executable_with_the_results_of_one);
    tcase_add_loop_test(tests, a_request_stolen_inside_an_execution_leaves_both_results_right, 1, 4);
    tcase_add_test(tests, the_applications_pool_may_run_anything_in_any_order);
    tcase_add_test(tests, nested_loops_of_the_pool_run_each_index_once);
    tcase_add_test(tests, importing_leaves_a_borrowed_description_free_and_fixes_an_owned_one);
    tcase_add_test(tests, padding_of_an_input_is_never_read);
    tcase_add_test(tests, a_visitor_may_visit_compile_and_destroy);
    tcase_add_test(tests, a_steady_run_takes_no_memory_and_is_profiled_step_by_step);
    tcase_add_test(tests, exhausted_memory_is_an_error_and_leaves_the_context_usable);
    tcase_add_test(tests, misuse_is_refused_with_its_cause);
    tcase_add_test(tests, a_partition_computes_only_the_middle_of_a_graph_given_in_any_order);
}
