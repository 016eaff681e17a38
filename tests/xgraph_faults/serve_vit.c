/* A correct program that leans on each of xgraph's safe designs while it serves the built-in ViT. Its requests borrow
 * one description, run as jobs of a stealing pool, and are counted by a visitor that visits again. */
#include "runtime/command/vit.h"

#include <stdio.h>
#include <stdlib.h>

#define MUST(call) ((call) == XGRAPH_OK ? (void)0 : (fprintf(stderr, "%s\n", xgraph_last_error()), exit(2)))

enum { REQUESTS = 2, CLASSES = 1000 };

static struct {
    xgraph_context *context;
    xgraph_executable *model;
    xgraph_desc image;
} server;

struct request {
    int seed;
    float logits[CLASSES];
};

static void serve(void *argument)
{
    struct request *request = argument;
    size_t bytes = xgraph_desc_bytes(&server.image);
    float *pixels = malloc(bytes);
    for (size_t i = 0; pixels && i < bytes / sizeof *pixels; i++)
        pixels[i] = (float)(i * request->seed % 251) / 251;

    xgraph_queue *queue;
    xgraph_tensor *image, *logits;
    MUST(xgraph_queue_create(server.context, 0, &queue));
    MUST(xgraph_tensor_create(server.context, &server.image, XGRAPH_DESC_BORROWED, &image));
    MUST(xgraph_tensor_import(image, pixels, bytes)); /* import */
    MUST(xgraph_tensor_create(server.context, xgraph_executable_output(server.model, 0), XGRAPH_DESC_OWNED, &logits));
    MUST(xgraph_tensor_import(logits, request->logits, sizeof request->logits));
    MUST(xgraph_execute(queue, server.model, &image, 1, &logits, 1)); /* execute */
    xgraph_queue_destroy(queue);
    xgraph_tensor_destroy(logits);
    xgraph_tensor_destroy(image);
    free(pixels);
}

static void count_model(xgraph_executable *model, void *count)
{
    (void)model;
    ++*(int *)count;
}

static void describe_model(xgraph_executable *model, void *unused)
{
    (void)unused;
    int count = 0;
    xgraph_context_visit(server.context, count_model, &count); /* visit again */
    printf("serving 1 of %d models, in %zu steps\n", count, xgraph_executable_step_count(model));
}

static void start(xgraph_pool *pool)
{
    xgraph_graph *graph;
    xgraph_partition *partition;
    xgraph_threads threads = xgraph_pool_threads(pool);
    threads.concurrency = 2; /* loops go through the pool, whose only thread then steals the same job on every run */
    MUST(xgraph_context_create(&(xgraph_context_options){sizeof(xgraph_context_options), .threads = &threads},
                               &server.context));
    MUST(vit_build(VIT_TINY, &graph));
    MUST(xgraph_partition_create(graph, NULL, 0, NULL, 0, &partition));
    server.image = xgraph_partition_input(partition, 0)->desc;
    MUST(xgraph_compile(server.context, partition, &server.image, NULL, 1, &server.model));
    xgraph_partition_destroy(partition);
    xgraph_graph_destroy(graph);
}

int main(void)
{
    static struct request alone[REQUESTS], queued[REQUESTS];
    xgraph_pool *pool;
    MUST(xgraph_pool_create(1, &pool));
    start(pool);
    for (int i = 0; i < REQUESTS; i++) {
        alone[i].seed = queued[i].seed = i + 1;
        serve(&alone[i]);
    }
    xgraph_context_visit(server.context, describe_model, NULL);
    for (int i = 0; i < REQUESTS; i++)
        MUST(xgraph_pool_submit(pool, serve, &queued[i]));
    xgraph_pool_wait(pool);
    for (int i = 0; i < REQUESTS; i++) {
        int wrong = 0;
        for (int j = 0; j < CLASSES; j++)
            wrong += alone[i].logits[j] != queued[i].logits[j];
        printf("request %d: %d of %d logits wrong\n", i + 1, wrong, CLASSES);
    }
    printf("the description can %sbe padded\n", xgraph_desc_pad(&server.image, 8) == XGRAPH_OK ? "" : "no longer ");
    xgraph_executable_destroy(server.model);
    xgraph_context_destroy(server.context);
    xgraph_pool_destroy(pool);
    return 0;
}
