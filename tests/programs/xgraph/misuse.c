/* Misuses of xgraph.h, and correct uses that resemble them, chosen by the first argument. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xgraph.h>

#define MUST(call) ((call) == XGRAPH_OK ? (void)0 : (fprintf(stderr, "%s\n", xgraph_last_error()), exit(3)))

enum { COUNT = 1 << 16, BYTES = COUNT * sizeof(float) };

static xgraph_desc desc = {XGRAPH_FLOAT32, 1, {COUNT}, 0, 0};
static xgraph_context *context;
static xgraph_queue *queue;
static xgraph_executable *relu;
static xgraph_tensor *input, *output;
static float values[COUNT];

static void start(const xgraph_threads *threads, const xgraph_allocator *allocator)
{
    xgraph_graph *graph;
    xgraph_partition *partition;
    xgraph_context_options options = {sizeof options, .thread_count = 1, .threads = threads, .allocator = allocator};
    xgraph_node node = {"Relu", NULL, (const char *[]){"x"}, 1, (const char *[]){"y"}, 1, NULL, 0};
    MUST(xgraph_context_create(&options, &context));
    MUST(xgraph_queue_create(context, 0, &queue));
    MUST(xgraph_graph_create(17, &graph));
    MUST(xgraph_graph_add_input(graph, "x", &desc));
    MUST(xgraph_graph_add_node(graph, &node));
    MUST(xgraph_graph_add_output(graph, "y"));
    MUST(xgraph_partition_create(graph, NULL, 0, NULL, 0, &partition));
    xgraph_graph_destroy(graph);
    MUST(xgraph_compile(context, partition, &desc, NULL, 1, &relu));
    xgraph_partition_destroy(partition);
    MUST(xgraph_tensor_create(context, &desc, XGRAPH_DESC_BORROWED, &input));
    MUST(xgraph_tensor_create(context, &desc, XGRAPH_DESC_OWNED, &output)); /* leak */
    MUST(xgraph_tensor_allocate(input));
    MUST(xgraph_tensor_allocate(output));
}

/* The context goes first: its objects keep it alive. */
static void stop(void)
{
    xgraph_context_destroy(context);
    xgraph_queue_destroy(queue);
    xgraph_executable_destroy(relu);
    xgraph_tensor_destroy(input);
    xgraph_tensor_destroy(output);
}

static void restart(const xgraph_threads *threads, const xgraph_allocator *allocator)
{
    stop();
    start(threads, allocator);
}

static void leak(void)
{
    output = NULL;
}

static void leaked_memory(void)
{
    void *memory;
    MUST(xgraph_allocate(context, BYTES, &memory)); /* leaked_memory */
}

static void destroyed_executable(void)
{
    xgraph_executable_destroy(relu);
    printf("%d\n", xgraph_execute(queue, relu, &input, 1, &output, 1)); /* destroyed_executable */
    relu = NULL;
}

static void destroyed_context(void)
{
    xgraph_queue *another;
    xgraph_context_destroy(context);
    printf("%d\n", xgraph_queue_create(context, 0, &another)); /* destroyed_context */
    context = NULL;
}

static void destroyed_pool(void)
{
    xgraph_pool *pool;
    MUST(xgraph_pool_create(1, &pool));
    xgraph_threads threads = xgraph_pool_threads(pool);
    restart(&threads, NULL);
    xgraph_pool_destroy(pool);
    printf("%d\n", xgraph_execute(queue, relu, &input, 1, &output, 1)); /* destroyed_pool */
}

static void freed_import(void)
{
    void *memory;
    MUST(xgraph_allocate(context, BYTES, &memory));
    MUST(xgraph_tensor_import(input, memory, BYTES));
    xgraph_free(context, memory);
    printf("%d\n", xgraph_execute(queue, relu, &input, 1, &output, 1)); /* freed_import */
}

static xgraph_recording *record_execution(void)
{
    xgraph_recording *recording;
    MUST(xgraph_queue_begin_recording(queue));
    MUST(xgraph_execute(queue, relu, &input, 1, &output, 1));
    MUST(xgraph_queue_end_recording(queue, &recording));
    return recording;
}

static void stale_recording(void)
{
    xgraph_recording *recording = record_execution();
    MUST(xgraph_tensor_allocate(output));
    printf("%d\n", xgraph_queue_replay(queue, recording)); /* stale_recording */
    xgraph_recording_destroy(recording);
}

static void replay_beside_a_queue(void)
{
    xgraph_queue *other;
    xgraph_recording *recording = record_execution();
    MUST(xgraph_queue_create(context, 0, &other));
    MUST(xgraph_queue_write(other, input, values, BYTES));
    MUST(xgraph_queue_replay(queue, recording)); /* replay_beside_a_queue */
    xgraph_queue_destroy(other);
    xgraph_recording_destroy(recording);
}

static void freed_under_replay(void)
{
    void *memory = calloc(1, BYTES);
    xgraph_tensor *rebound;
    xgraph_recording *recording = record_execution();
    MUST(xgraph_tensor_create(context, &desc, XGRAPH_DESC_OWNED, &rebound));
    MUST(xgraph_tensor_import(rebound, memory, BYTES));
    MUST(xgraph_recording_rebind(recording, output, rebound));
    xgraph_tensor_destroy(rebound);
    MUST(xgraph_queue_replay(queue, recording));
    free(memory); /* freed_under_replay */
    xgraph_recording_destroy(recording);
}

static void changed_under_replay(void)
{
    xgraph_recording *recording;
    MUST(xgraph_queue_begin_recording(queue));
    MUST(xgraph_queue_write(queue, input, values, BYTES)); /* changed_under_replay */
    MUST(xgraph_queue_end_recording(queue, &recording));
    MUST(xgraph_queue_replay(queue, recording));
    values[0]++;
    xgraph_recording_destroy(recording);
}

/* A recorded execution does not run, so the freed memory is not touched. */
static void freed_array(void)
{
    void *memory = calloc(1, BYTES);
    MUST(xgraph_tensor_import(input, memory, BYTES));
    free(memory); /* freed_array */
    xgraph_recording_destroy(record_execution());
    puts("1");
}

static void destroyed_twice(void)
{
    xgraph_tensor_destroy(output);
    xgraph_tensor_destroy(output); /* destroyed_twice */
    output = NULL;
}

static void freed_by_libc(void)
{
    void *memory;
    MUST(xgraph_allocate(context, BYTES, &memory));
    free(memory); /* freed_by_libc */
}

static void foreign_memory(void)
{
    xgraph_context *other;
    void *memory;
    MUST(xgraph_context_create(NULL, &other));
    MUST(xgraph_allocate(other, 2 * BYTES, &memory));
    MUST(xgraph_tensor_import(input, (char *)memory + BYTES, BYTES)); /* foreign_memory */
    MUST(xgraph_tensor_allocate(input));
    xgraph_free(other, memory);
    xgraph_context_destroy(other);
}

static void changed_description(void)
{
    desc.dims[0] = 1;
    MUST(xgraph_queue_write(queue, input, values, sizeof *values)); /* changed_description */
}

static void freed_before_wait(void)
{
    void *source = calloc(1, BYTES);
    xgraph_status status = xgraph_queue_write(queue, input, source, BYTES);
    free(source); /* freed_before_wait */
    MUST(status);
}

static void two_queues(void)
{
    xgraph_queue *other;
    MUST(xgraph_queue_create(context, 0, &other));
    MUST(xgraph_queue_write(other, input, values, BYTES));
    MUST(xgraph_execute(queue, relu, &input, 1, &output, 1)); /* two_queues */
    xgraph_queue_destroy(other);
}

static void *wait_on_thread(void *unused)
{
    MUST(xgraph_queue_wait(queue)); /* shared_queue */
    return unused;
}

static void loop_beside_a_wait(void *user, size_t count, void (*body)(void *, size_t), void *argument)
{
    pthread_t thread;
    if (*(bool *)user && (pthread_create(&thread, NULL, wait_on_thread, NULL) || pthread_join(thread, NULL)))
        abort();
    for (size_t i = 0; i < count; i++)
        body(argument, i);
}

static void shared_queue(void)
{
    static bool is_executing;
    restart(&(xgraph_threads){2, loop_beside_a_wait, &is_executing}, NULL);
    is_executing = true;
    MUST(xgraph_execute(queue, relu, &input, 1, &output, 1));
}

static void *allocate_from(void *outer, size_t bytes, size_t alignment)
{
    void *memory;
    (void)alignment;
    MUST(xgraph_allocate(outer, bytes, &memory));
    return memory;
}

static void free_to(void *outer, void *memory)
{
    xgraph_free(outer, memory);
}

static void destroy_visited(xgraph_executable *executable, void *unused)
{
    (void)unused;
    xgraph_executable_destroy(executable);
}

static void run_twice(void)
{
    float *first, *second;
    MUST(xgraph_allocate(context, BYTES, (void **)&first));
    MUST(xgraph_allocate(context, BYTES, (void **)&second));
    MUST(xgraph_desc_pad(&desc, 4));
    MUST(xgraph_desc_pad(&desc, 0));
    MUST(xgraph_tensor_import(input, first, BYTES));
    for (int i = 0; i < 2; i++) {
        second[0] = 7;
        MUST(xgraph_queue_write(queue, input, values, BYTES));
        MUST(xgraph_execute(queue, relu, &input, 1, &output, 1));
        MUST(xgraph_queue_write(queue, input, second, BYTES));
        MUST(xgraph_execute(queue, relu, &input, 1, &output, 1));
        MUST(xgraph_queue_read(queue, output, values, BYTES));
        MUST(xgraph_queue_wait(queue));
    }
    printf("%g\n", values[0]);
    xgraph_free(context, first);
    xgraph_free(context, second);
    xgraph_context_visit(context, destroy_visited, NULL);
    relu = NULL;
}

/* The replay changes the source of a pending command of its own queue, and outlives the queue and a tensor. */
static void replay(void)
{
    xgraph_recording *recording;
    xgraph_tensor *replaced = output;
    MUST(xgraph_queue_write(queue, input, values, BYTES));
    MUST(xgraph_queue_begin_recording(queue));
    MUST(xgraph_execute(queue, relu, &input, 1, &output, 1));
    MUST(xgraph_queue_read(queue, output, values, BYTES));
    MUST(xgraph_queue_end_recording(queue, &recording));
    MUST(xgraph_tensor_create(context, &desc, XGRAPH_DESC_OWNED, &output));
    MUST(xgraph_tensor_allocate(output));
    MUST(xgraph_recording_rebind(recording, replaced, output));
    xgraph_tensor_destroy(replaced);
    MUST(xgraph_queue_replay(queue, recording));
    xgraph_queue_destroy(queue);
    xgraph_recording_destroy(recording);
    MUST(xgraph_queue_create(context, 0, &queue));
}

static xgraph_queue *side_queue;
static float published[COUNT];

static int publish(void *unused)
{
    (void)unused;
    return xgraph_queue_read(side_queue, output, published, BYTES);
}

/* No call waits for the queue: a host task, a second replay and the end of a recording all stand for that. */
static void replay_without_waits(void)
{
    xgraph_recording *with_task, *plain = record_execution();
    float *source = calloc(1, BYTES);
    MUST(xgraph_queue_create(context, 0, &side_queue));
    MUST(xgraph_queue_begin_recording(queue));
    MUST(xgraph_queue_write(queue, input, source, BYTES));
    MUST(xgraph_execute(queue, relu, &input, 1, &output, 1));
    MUST(xgraph_queue_host_task(queue, &(xgraph_host_task){.run = publish}));
    MUST(xgraph_queue_end_recording(queue, &with_task));
    for (int round = 0; round < 3; round++) {
        source[0] = round;
        MUST(xgraph_queue_replay(queue, with_task));
        MUST(xgraph_queue_wait(side_queue));
    }
    MUST(xgraph_queue_replay(queue, plain));
    MUST(xgraph_queue_write(queue, input, source, BYTES));
    MUST(xgraph_queue_replay(queue, plain));
    free(source);
    xgraph_recording_destroy(plain);
    MUST(xgraph_tensor_allocate(output));
    xgraph_recording_destroy(with_task);
    xgraph_queue_destroy(side_queue);
}

static void correct(void)
{
    xgraph_context *outer;
    values[0] = -1;
    replay();
    replay_without_waits();
    run_twice();
    MUST(xgraph_context_create(NULL, &outer));
    restart(NULL, &(xgraph_allocator){allocate_from, free_to, outer});
    replay_without_waits();
    run_twice();
    restart(NULL, NULL);
    xgraph_context_destroy(outer);
}

#define SCENARIO(name) \
    {                  \
#name, name    \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(leak),
        SCENARIO(leaked_memory),
        SCENARIO(destroyed_executable),
        SCENARIO(destroyed_context),
        SCENARIO(destroyed_pool),
        SCENARIO(freed_import),
        SCENARIO(destroyed_twice),
        SCENARIO(freed_by_libc),
        SCENARIO(foreign_memory),
        SCENARIO(changed_description),
        SCENARIO(freed_before_wait),
        SCENARIO(two_queues),
        SCENARIO(shared_queue),
        SCENARIO(correct),
        SCENARIO(stale_recording),
        SCENARIO(replay_beside_a_queue),
        SCENARIO(freed_under_replay),
        SCENARIO(changed_under_replay),
        SCENARIO(freed_array),
    };
    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            start(NULL, NULL);
            scenarios[i].run();
            stop();
            return 0;
        }
    }
    return 2;
}
