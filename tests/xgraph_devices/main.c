/* usage: xgraph_scenarios SCENARIO,... BACKEND regular|immediate [ARGUMENT] */
#include "tests/xgraph_devices/scenario.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const xgraph_desc vector = {XGRAPH_FLOAT32, 1, .dims = {LENGTH}}, scalar = {.type = XGRAPH_FLOAT32};
const xgraph_desc indices = {XGRAPH_INT32, 1, .dims = {LENGTH}};
const char *backend, *argument;
unsigned queue_flags;

void fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: %s is false; the last error: %s\n", file, line, what, xgraph_last_error());
    _Exit(1);
}

bool last_error_has(const char *words)
{
    return strstr(xgraph_last_error(), words);
}

int setting(const char *name, int otherwise)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

struct bench open_bench(int device)
{
    struct bench bench = {0};
    xgraph_context_options options = {.size = sizeof options, .backend = backend, .device = device, .thread_count = 2};
    OK(xgraph_context_create(&options, &bench.context));
    OK(xgraph_queue_create(bench.context, queue_flags, &bench.queue));
    return bench;
}

void close_bench(struct bench *bench)
{
    xgraph_queue_destroy(bench->queue);
    xgraph_context_destroy(bench->context);
    for (int i = 0; i < bench->tensor_count; i++)
        xgraph_tensor_destroy(bench->tensors[i]);
    for (int i = 0; i < bench->executable_count; i++)
        xgraph_executable_destroy(bench->executables[i]);
}

xgraph_tensor *add_tensor(struct bench *bench, const xgraph_desc *desc)
{
    xgraph_tensor **tensor = &bench->tensors[bench->tensor_count++];
    OK(xgraph_tensor_create(bench->context, desc, XGRAPH_DESC_OWNED, tensor));
    OK(xgraph_tensor_allocate(*tensor));
    return *tensor;
}

xgraph_executable *add_operator(struct bench *bench, const char *op, const xgraph_desc *second, const void *constant)
{
    xgraph_graph *graph;
    xgraph_partition *partition;
    xgraph_executable *executable = NULL;
    OK(xgraph_graph_create(17, &graph));
    OK(xgraph_graph_add_input(graph, "a", &vector));
    OK(xgraph_graph_add_input(graph, "b", second));
    OK(xgraph_graph_add_node(graph, &(xgraph_node){op, op, (const char *[]){"a", "b"}, 2, &op, 1, NULL, 0}));
    OK(xgraph_graph_add_output(graph, op));
    OK(xgraph_partition_create(graph, NULL, 0, NULL, 0, &partition));
    if (!xgraph_compile(bench->context, partition, (xgraph_desc[]){vector, *second}, (const void *[]){NULL, constant},
                        2, &executable))
        bench->executables[bench->executable_count++] = executable;
    xgraph_partition_destroy(partition);
    xgraph_graph_destroy(graph);
    return executable;
}

void execute(xgraph_queue *queue, xgraph_executable *executable, xgraph_tensor *a, xgraph_tensor *b,
             xgraph_tensor *result)
{
    EXPECT(executable);
    OK(xgraph_execute(queue, executable, (xgraph_tensor *[]){a, b}, 2, &result, 1));
}

void submit_task(xgraph_queue *queue, const char *name, int (*run)(void *user), void *user, const xgraph_range *ranges,
                 size_t range_count)
{
    OK(xgraph_queue_host_task(queue, &(xgraph_host_task){run, user, name, ranges, range_count}));
}

xgraph_recording *end_recording(xgraph_queue *queue)
{
    xgraph_recording *recording;
    OK(xgraph_queue_end_recording(queue, &recording));
    return recording;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"dot-product", replay_dot_product},     {"diamond", replay_diamond},
        {"host-tasks", replay_host_tasks},       {"misuse", refuse_misuse_of_recordings},
        {"random-graphs", replay_random_graphs}, {"two-contexts", use_two_contexts},
        {"two-threads", execute_on_two_threads}, {"bad-indices", report_bad_indices},
        {"bad-memory", refuse_bad_memory},       {"failed-build", survive_a_failed_build},
    };
    EXPECT(argc >= 4);
    backend = argv[2];
    queue_flags = strcmp(argv[3], "immediate") == 0 ? XGRAPH_QUEUE_IMMEDIATE_LISTS : 0;
    argument = argv[4];
    for (char *name; (name = strsep(&argv[1], ","));) {
        size_t i = 0;
        while (strcmp(name, scenarios[i].name) != 0)
            EXPECT(++i < sizeof scenarios / sizeof *scenarios);
        scenarios[i].run();
    }
    return 0;
}
