/* Replays on the host: the commands of one wave are one loop of the context's threads, in which their own loops nest.
 * Host tasks run on the replaying thread. */
#include "runtime/recording/recording.h"

#include <stdio.h>

struct wave {
    xgraph_recording *recording;
    const int *nodes;
    _Atomic xgraph_status status;
    char message[1024]; /* of the first failure, which may be another thread's */
};

static void run_command(void *argument, size_t index)
{
    struct wave *wave = argument;
    xgraph_queue *queue = wave->recording->queue;
    xgraph_status none = XGRAPH_OK;
    xgraph_status status = queue->context->backend->submit(queue, &wave->recording->nodes[wave->nodes[index]].command);
    if (status && atomic_compare_exchange_strong(&wave->status, &none, status))
        snprintf(wave->message, sizeof wave->message, "%s", error_message());
}

static xgraph_status run_wave(xgraph_recording *recording, const int *nodes, size_t count)
{
    const xgraph_threads *threads = &recording->queue->context->threads;
    struct wave wave = {.recording = recording, .nodes = nodes};
    if (count > 1)
        threads->parallel_for(threads->user, count, run_command, &wave);
    else
        run_command(&wave, 0);
    REQUIRE(!wave.status, wave.status, "%s", wave.message);
    return XGRAPH_OK;
}

static bool run_together(const struct node_record *a, const struct node_record *b)
{
    return !a->is_task && !b->is_task && a->wave == b->wave;
}

static xgraph_status run(xgraph_recording *recording)
{
    const int *order = recording->order;
    for (int first = 0, end = 1; first < recording->node_count; first = end++) {
        const struct node_record *node = &recording->nodes[order[first]];
        while (end < recording->node_count && run_together(node, &recording->nodes[order[end]]))
            end++;
        TRY(node->is_task ? host_task_run(recording->queue, &node->task)
                          : run_wave(recording, &order[first], end - first));
    }
    return XGRAPH_OK;
}

const struct replayer wave_replayer = {.run = run};
