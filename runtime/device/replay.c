/* Independent nodes go to different lanes, which are streams; an edge between two lanes is a marker. Lane 0 is the
 * queue's own stream, so a graph without branches needs no marker. The replaying thread runs each host task once it has
 * submitted all that does not depend on a task. Nothing ever waits for a signal that has yet to be submitted. */
#include "runtime/device/replay.h"

#include "runtime/device/lanes.h"

#include <stdlib.h>

/* An execution has a kernel object for each launch, whose arguments are set once. */
struct prepared_node {
    int lane;
    bool signals;
    void *marker, *batch;
    struct launch *launches;
    int launch_count;
};

struct replay {
    const struct driver *driver;
    struct lane lanes[LANES];
    void *start; /* a marker */
    struct prepared_node nodes[];
};

static void drop_launches(const struct driver *driver, struct prepared_node *prepared)
{
    if (prepared->batch)
        driver->destroy_batch(prepared->batch);
    for (int i = 0; i < prepared->launch_count; i++)
        driver->destroy_kernel(prepared->launches[i].kernel);
    free(prepared->launches);
    *prepared = (struct prepared_node){prepared->lane, prepared->signals, .marker = prepared->marker};
}

/* A command that gets no launches here is submitted as if it had not been recorded. */
static xgraph_status prepare_launches(struct stream *stream, const struct xgraph_instance *instance,
                                      struct prepared_node *prepared)
{
    const struct driver *driver = stream->device->driver;
    const struct program *program = instance->executable->program;
    struct areas areas = areas_of(instance);
    if (program->uses_cpu || !program->call_count || stream->flags & XGRAPH_QUEUE_PROFILE)
        return XGRAPH_OK;
    prepared->launches = calloc(program->call_count, sizeof *prepared->launches);
    REQUIRE_MEMORY(prepared->launches);
    for (int i = 0; i < program->call_count; i++) {
        const struct kernel *kernel = program->calls[i].kernel;
        struct launch *launch = &prepared->launches[i];
        *launch = resolve_call(&program->calls[i], &areas);
        TRY(driver->create_kernel(kernel->module, kernel->entry, kernel->items, &launch->kernel));
        prepared->launch_count++;
        TRY(driver->set_arguments(launch));
    }
    return driver->record_batch(stream->native, prepared->launches, prepared->launch_count, &prepared->batch);
}

/* A node continues the lane of a node that it follows, directly or through a host task. Failing that, it takes the
 * lane that was used longest ago. */
static int choose_lane(const struct replay *replay, const xgraph_recording *recording, const struct node_record *node)
{
    int chosen = -1;
    if (node->is_task)
        return TASK_LANE;
    for (int i = 0; i < node->before_count; i++) {
        int before = node->before[i];
        const struct node_record *earlier = &recording->nodes[before];
        if (earlier->is_task && earlier->before_count)
            before = earlier->before[0];
        int lane = replay->nodes[before].lane;
        if (lane != TASK_LANE && replay->lanes[lane].last == before && (chosen < 0 || lane < chosen))
            chosen = lane;
    }
    if (chosen >= 0)
        return chosen;
    chosen = 0;
    for (int lane = 1; lane < DEVICE_LANES; lane++)
        if (replay->lanes[lane].last < replay->lanes[chosen].last)
            chosen = lane;
    return chosen;
}

static xgraph_status prepare_node(struct replay *replay, xgraph_recording *recording, int number)
{
    const struct node_record *node = &recording->nodes[number];
    struct prepared_node *prepared = &replay->nodes[number];
    int chosen = choose_lane(replay, recording, node);
    struct lane *lane = &replay->lanes[chosen];
    if (node->rebound || chosen != prepared->lane)
        drop_launches(replay->driver, prepared);
    prepared->lane = chosen;
    prepared->signals = false;
    lane->last = number;
    for (int i = 0; i < node->before_count; i++)
        replay->nodes[node->before[i]].signals |= replay->nodes[node->before[i]].lane != chosen;

    TRY(lanes_open(replay->lanes, chosen));
    if (!node->command.instance || prepared->launches)
        return XGRAPH_OK;
    xgraph_status status = prepare_launches(lane->stream, node->command.instance, prepared);
    if (status)
        drop_launches(replay->driver, prepared);
    return status;
}

static xgraph_status prepare(xgraph_recording *recording)
{
    if (!recording->state)
        recording->state = calloc(1, sizeof(struct replay) + recording->node_count * sizeof(struct prepared_node));
    struct replay *replay = recording->state;
    REQUIRE_MEMORY(replay);
    replay->lanes[0].stream = recording->queue->state;
    replay->driver = replay->lanes[0].stream->device->driver;
    for (int i = 0; i < LANES; i++)
        replay->lanes[i].last = -1;
    for (int i = 0; i < recording->node_count; i++)
        TRY(prepare_node(replay, recording, recording->order[i]));
    return XGRAPH_OK;
}

/* All that a host task follows has finished. It must not see the results of an execution that has failed. */
static xgraph_status settle_ancestors(struct replay *replay, xgraph_recording *recording, int task)
{
    recording_mark_ancestors(recording, task);
    for (const struct node_record *node = recording->nodes; node < recording->nodes + task; node++) {
        if (node->marked && node->command.instance)
            TRY(check_fault(replay->lanes[TASK_LANE].stream, node->command.instance));
        else if (node->marked)
            downloads_forget(&replay->lanes[0].stream->downloads, node);
    }
    return XGRAPH_OK;
}

static xgraph_status run_node(struct replay *replay, xgraph_recording *recording, int number)
{
    const struct driver *driver = replay->driver;
    const struct node_record *node = &recording->nodes[number];
    struct prepared_node *prepared = &replay->nodes[number];
    struct stream *stream = replay->lanes[prepared->lane].stream;
    for (int i = 0; i < node->before_count; i++) {
        const struct prepared_node *before = &replay->nodes[node->before[i]];
        if (before->lane != prepared->lane && before->lane != TASK_LANE)
            TRY(driver->await(stream->native, before->marker));
    }
    if (node->is_task) {
        TRY(driver->finish(stream->native));
        TRY(settle_ancestors(replay, recording, number));
        return host_task_run(recording->queue, &node->task);
    }
    if (downloads_hold_back(&replay->lanes[0].stream->downloads, &node->command, node))
        TRY(lanes_finish(replay->lanes, 0));
    if (prepared->batch)
        TRY(driver->run_batch(stream->native, prepared->batch));
    for (int i = 0; i < prepared->launch_count && !prepared->batch; i++)
        TRY(driver->launch(stream->native, &prepared->launches[i], NULL));
    if (!prepared->launches)
        TRY(stream_submit(stream, &node->command));
    return prepared->signals ? driver->signal(stream->native, &prepared->marker) : driver->flush(stream->native);
}

static bool is_side_lane(const struct replay *replay, int lane)
{
    return lane > 0 && lane < DEVICE_LANES && replay->lanes[lane].last >= 0;
}

static xgraph_status run_nodes(struct replay *replay, xgraph_recording *recording)
{
    const struct driver *driver = replay->driver;
    void *own = replay->lanes[0].stream->native;
    if (is_side_lane(replay, 1))
        TRY(driver->signal(own, &replay->start));
    for (int i = 1; is_side_lane(replay, i); i++)
        TRY(driver->await(replay->lanes[i].stream->native, replay->start));
    for (int i = 0; i < recording->node_count; i++)
        TRY(run_node(replay, recording, recording->order[i]));
    for (int i = 1; is_side_lane(replay, i); i++) {
        TRY(driver->signal(replay->lanes[i].stream->native, &replay->lanes[i].end));
        TRY(driver->await(own, replay->lanes[i].end));
    }
    return driver->flush(own);
}

static xgraph_status run(xgraph_recording *recording)
{
    struct replay *replay = recording->state;
    xgraph_status status = run_nodes(replay, recording);
    /* The lanes have not been joined, so later commands of the queue would not wait for them. */
    return status ? latest_failure(status, lanes_finish(replay->lanes, 0)) : status;
}

static xgraph_status settle(xgraph_recording *recording)
{
    const struct replay *replay = recording->state;
    xgraph_status status = lanes_finish(replay->lanes, 1);
    for (int i = 0; i < recording->node_count; i++)
        if (recording->nodes[i].command.instance)
            status = latest_failure(status, check_fault(replay->lanes[0].stream, recording->nodes[i].command.instance));
    return status;
}

static void destroy_marker(const struct replay *replay, void *marker)
{
    if (marker)
        replay->driver->destroy_marker(marker);
}

static void discard(xgraph_recording *recording)
{
    struct replay *replay = recording->state;
    for (int i = 0; i < recording->node_count; i++)
        drop_launches(replay->driver, &replay->nodes[i]);
    lanes_close(replay->lanes);
    for (int i = 0; i < recording->node_count; i++)
        destroy_marker(replay, replay->nodes[i].marker);
    for (int i = 0; i < LANES; i++)
        destroy_marker(replay, replay->lanes[i].end);
    destroy_marker(replay, replay->start);
    free(replay);
}

const struct replayer device_replayer = {prepare, run, settle, discard};
