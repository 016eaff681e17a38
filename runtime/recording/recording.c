#include "runtime/recording/recording.h"

#include <stdlib.h>

xgraph_status xgraph_queue_begin_recording(xgraph_queue *queue)
{
    REQUIRE_NOT_NULL(queue);
    TRY(queue_check_outside_task(queue));
    REQUIRE_ARGUMENT(!queue->recording, "the queue is already recording");
    xgraph_recording *made = malloc(sizeof *made);
    REQUIRE_MEMORY(made);
    const struct replayer *replayer = queue->context->backend->replayer;
    *made = (xgraph_recording){.queue = queue, .replayer = replayer ? replayer : &wave_replayer};
    queue->references++;
    queue->recording = made;
    return XGRAPH_OK;
}

static xgraph_status add_node(xgraph_recording *recording, struct node_record node)
{
    REQUIRE_MEMORY(node.accesses);
    TRY(MAKE_ROOM(recording->nodes, recording->node_count));
    node.command.accesses = node.accesses;
    recording->nodes[recording->node_count++] = node;
    return XGRAPH_OK;
}

xgraph_status recording_add(xgraph_recording *recording, const struct xgraph_command *command)
{
    struct xgraph_access *accesses =
        command->instance ? command->instance->accesses
                          : arena_copy(&recording->arena, command->accesses, command->access_count * sizeof *accesses);
    TRY(add_node(recording, (struct node_record){.command = *command, .accesses = accesses}));
    if (command->instance)
        command->instance->executable->references++;
    return XGRAPH_OK;
}

static xgraph_status add_task(xgraph_recording *recording, const xgraph_host_task *task)
{
    struct node_record node = {
        .is_task = true,
        .task = {.run = task->run, .user = task->user, .name = arena_string(&recording->arena, task->name)},
        .command.access_count = task->range_count,
        .accesses = arena_allocate(&recording->arena, task->range_count, sizeof *node.accesses),
    };
    REQUIRE_MEMORY(node.task.name && node.accesses);
    for (size_t i = 0; i < task->range_count; i++) {
        const xgraph_range *range = &task->ranges[i];
        node.accesses[i] = (struct xgraph_access){(void *)range->memory, range->bytes, range->writes};
    }
    recording->has_tasks = true;
    return add_node(recording, node);
}

xgraph_status host_task_run(xgraph_queue *queue, const xgraph_host_task *task)
{
    queue->in_task = true;
    int result = task->run(task->user);
    queue->in_task = false;
    REQUIRE(!result, XGRAPH_TASK_FAILED, "host task '%s' failed with %d", task->name, result);
    return XGRAPH_OK;
}

xgraph_status xgraph_queue_host_task(xgraph_queue *queue, const xgraph_host_task *task)
{
    REQUIRE_NOT_NULL(queue && task && task->run && (task->ranges || !task->range_count));
    TRY(queue_check_outside_task(queue));
    xgraph_host_task named = *task;
    named.name = task->name ? task->name : "unnamed";
    if (queue->recording)
        return add_task(queue->recording, &named);
    TRY(xgraph_queue_wait(queue));
    return host_task_run(queue, &named);
}

static xgraph_status prepare(xgraph_recording *recording)
{
    if (recording->prepared)
        return XGRAPH_OK;
    TRY(recording_derive_edges(recording));
    if (recording->replayer->prepare)
        TRY(recording->replayer->prepare(recording));
    for (int i = 0; i < recording->node_count; i++)
        recording->nodes[i].rebound = false;
    recording->prepared = true;
    return XGRAPH_OK;
}

xgraph_status xgraph_queue_end_recording(xgraph_queue *queue, xgraph_recording **recording)
{
    REQUIRE_NOT_NULL(queue && recording);
    REQUIRE_ARGUMENT(queue->recording, "the queue is not recording");
    xgraph_recording *made = queue->recording;
    queue->recording = NULL;
    xgraph_status status = prepare(made);
    if (status)
        recording_free(made);
    else
        *recording = made;
    return status;
}

/* The accesses that are to tensors: a write has its second, a read its first, an execution all. */
static bool is_tensor(const struct node_record *node, size_t access)
{
    enum xgraph_command_kind kind = node->command.kind;
    return !node->is_task && (kind == XGRAPH_COMMAND_EXECUTE || access == (kind == XGRAPH_COMMAND_WRITE));
}

static xgraph_status check_tensors_are_alive(const xgraph_recording *recording)
{
    xgraph_context *context = recording->queue->context;
    for (int n = 0; context->backend->check_memory && n < recording->node_count; n++) {
        const struct node_record *node = &recording->nodes[n];
        for (size_t i = 0; i < node->command.access_count; i++)
            if (is_tensor(node, i))
                TRY_IN(context->backend->check_memory(context, node->accesses[i].memory, node->accesses[i].bytes),
                       "recorded command %d", n);
    }
    return XGRAPH_OK;
}

xgraph_status xgraph_queue_replay(xgraph_queue *queue, xgraph_recording *recording)
{
    REQUIRE_NOT_NULL(queue && recording);
    REQUIRE_ARGUMENT(recording->queue == queue, "the recording was made on another queue");
    TRY(queue_check_outside_task(queue));
    REQUIRE_ARGUMENT(!queue->recording, "a replay cannot be recorded");
    TRY(check_tensors_are_alive(recording));
    if (recording->pending || recording->has_tasks)
        TRY(xgraph_queue_wait(queue));
    TRY(prepare(recording));
    if (recording->replayer->settle) {
        recording->pending = true;
        recording->next_pending = queue->replayed;
        queue->replayed = recording;
    }
    return recording->replayer->run(recording);
}

xgraph_status recordings_settle(xgraph_queue *queue)
{
    xgraph_status status = XGRAPH_OK;
    for (; queue->replayed; queue->replayed = queue->replayed->next_pending) {
        queue->replayed->pending = false;
        status = latest_failure(status, queue->replayed->replayer->settle(queue->replayed));
    }
    return status;
}

static bool uses(const struct node_record *node, size_t access, const struct xgraph_access *tensor)
{
    return is_tensor(node, access) && node->accesses[access].memory == tensor->memory &&
           node->accesses[access].bytes == tensor->bytes;
}

static xgraph_status check_rebinding(const xgraph_recording *recording, const struct xgraph_access *from,
                                     const struct xgraph_access *to)
{
    bool found = false;
    for (int n = 0; n < recording->node_count; n++) {
        const struct node_record *node = &recording->nodes[n];
        for (size_t i = 0; i < node->command.access_count; i++) {
            if (!uses(node, i, from))
                continue;
            found = true;
            for (size_t other = 0; node->command.instance && other < node->command.access_count; other++)
                REQUIRE_ARGUMENT(uses(node, other, from) || !accesses_overlap(to, &node->accesses[other]) ||
                                     !(node->accesses[i].writes || node->accesses[other].writes),
                                 "an output of recorded command %d would overlap another of its tensors", n);
        }
    }
    REQUIRE_ARGUMENT(found, "the recording does not use the tensor that is to be replaced");
    return XGRAPH_OK;
}

xgraph_status xgraph_recording_rebind(xgraph_recording *recording, const xgraph_tensor *from, xgraph_tensor *to)
{
    REQUIRE_NOT_NULL(recording && from && to);
    TRY(queue_check_outside_task(recording->queue));
    struct xgraph_access old, new;
    TRY(tensor_access(from, recording->queue, false, &old));
    TRY(tensor_access(to, recording->queue, false, &new));
    REQUIRE_ARGUMENT(desc_same_layout(from->desc, to->desc), "%s cannot take the place of %s", desc_text(to->desc).text,
                     desc_text(from->desc).text);
    TRY(check_rebinding(recording, &old, &new));
    for (struct node_record *node = recording->nodes; node < recording->nodes + recording->node_count; node++) {
        for (size_t i = 0; i < node->command.access_count; i++) {
            if (uses(node, i, &old)) {
                node->accesses[i].memory = new.memory;
                node->rebound = true;
            }
        }
        if (node->rebound && node->command.instance)
            instance_bind_ports(node->command.instance);
    }
    recording->prepared = false;
    return XGRAPH_OK;
}

void recording_free(xgraph_recording *recording)
{
    if (recording->state)
        recording->replayer->discard(recording);
    for (int i = 0; i < recording->node_count; i++) {
        struct xgraph_instance *instance = recording->nodes[i].command.instance;
        if (instance) {
            xgraph_executable *executable = instance->executable;
            instance_give_back(instance);
            executable_release(executable);
        }
        free(recording->nodes[i].before);
    }
    free(recording->nodes);
    arena_free(&recording->arena);
    queue_release(recording->queue);
    free(recording);
}

void xgraph_recording_destroy(xgraph_recording *recording)
{
    if (!recording)
        return;
    if (recording->pending) {
        xgraph_queue *queue = recording->queue;
        xgraph_recording *unfinished = queue->recording;
        queue->recording = NULL; /* so that it may wait */
        xgraph_queue_wait(queue);
        queue->recording = unfinished;
    }
    recording_free(recording);
}
