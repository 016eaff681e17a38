/* `xgraph run`: load, compile, execute, and write the outputs. */
#include "runtime/base/clock.h"
#include "runtime/command/command.h"
#include "runtime/command/npy.h"
#include "runtime/command/vit.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct session {
    const struct options *options;
    struct arena arena;
    xgraph_context *context;
    xgraph_queue *queue;
    xgraph_graph *graph;
    xgraph_partition *partition;
    xgraph_executable *executable;
    xgraph_recording *recording;
    size_t inputs, outputs;
    /* Both hold the inputs, then the outputs. */
    struct host_tensor *host;
    xgraph_tensor **tensors;
};

static const char *model_name(const struct session *session)
{
    return session->options->model ? session->options->model : "the built-in ViT";
}

static xgraph_status load(struct session *session)
{
    const struct options *options = session->options;
    xgraph_context_options wanted = {.size = sizeof wanted,
                                     .backend = options->backend,
                                     .device = options->device,
                                     .thread_count = options->threads};
    CALL(xgraph_context_create(&wanted, &session->context));
    unsigned flags =
        (options->profile ? XGRAPH_QUEUE_PROFILE : 0) | (options->immediate_lists ? XGRAPH_QUEUE_IMMEDIATE_LISTS : 0);
    CALL(xgraph_queue_create(session->context, flags, &session->queue));
    CALL(options->model ? xgraph_graph_load(options->model, &session->graph) : vit_build(VIT_TINY, &session->graph));
    TRY_IN(adopt_error(xgraph_partition_create(session->graph, NULL, 0, NULL, 0, &session->partition)), "%s",
           model_name(session));
    size_t inputs = xgraph_partition_input_count(session->partition);
    size_t outputs = xgraph_partition_output_count(session->partition);
    session->host = arena_allocate(&session->arena, inputs + outputs, sizeof *session->host);
    session->tensors = arena_allocate(&session->arena, inputs + outputs, sizeof *session->tensors);
    REQUIRE_MEMORY(session->host && session->tensors);
    session->inputs = inputs;
    session->outputs = outputs;
    return read_inputs(options, session->partition, session->host);
}

static xgraph_status add_tensor(struct session *session, size_t index)
{
    CALL(xgraph_tensor_create(session->context, &session->host[index].desc, XGRAPH_DESC_OWNED,
                              &session->tensors[index]));
    CALL(xgraph_tensor_allocate(session->tensors[index]));
    return XGRAPH_OK;
}

static xgraph_status compile(struct session *session)
{
    xgraph_desc *descs = arena_allocate(&session->arena, session->inputs, sizeof *descs);
    const void **values = arena_allocate(&session->arena, session->inputs, sizeof *values);
    REQUIRE_MEMORY(descs && values);
    for (size_t i = 0; i < session->inputs; i++) {
        descs[i] = session->host[i].desc;
        if (xgraph_partition_input(session->partition, i)->decides_shape)
            values[i] = session->host[i].elements->data;
    }
    CALL(xgraph_compile(session->context, session->partition, descs, values, session->inputs, &session->executable));

    for (size_t i = 0; i < session->inputs; i++) {
        const struct constant *elements = session->host[i].elements;
        if (values[i])
            continue;
        TRY(add_tensor(session, i));
        CALL(xgraph_queue_write(session->queue, session->tensors[i], elements->data, elements->bytes));
    }
    for (size_t i = 0; i < session->outputs; i++) {
        session->host[session->inputs + i].desc = *xgraph_executable_output(session->executable, i);
        TRY(add_tensor(session, session->inputs + i));
    }
    CALL(xgraph_queue_wait(session->queue));
    for (struct host_tensor *input = session->host; input < session->host + session->inputs; input++) {
        constant_release(input->elements);
        input->elements = NULL;
    }
    return XGRAPH_OK;
}

static xgraph_status submit(struct session *session)
{
    return xgraph_execute(session->queue, session->executable, session->tensors, session->inputs,
                          session->tensors + session->inputs, session->outputs);
}

static xgraph_status record(struct session *session)
{
    CALL(xgraph_queue_begin_recording(session->queue));
    CALL(submit(session));
    CALL(xgraph_queue_end_recording(session->queue, &session->recording));
    return XGRAPH_OK;
}

static xgraph_status execute(struct session *session, double *milliseconds)
{
    uint64_t start = clock_nanoseconds();
    CALL(session->recording ? xgraph_queue_replay(session->queue, session->recording) : submit(session));
    CALL(xgraph_queue_wait(session->queue));
    *milliseconds = (double)(clock_nanoseconds() - start) * 1e-6;
    return XGRAPH_OK;
}

static xgraph_status make_folders(const char *folder)
{
    char path[PATH_MAX];
    size_t length = strlen(folder);
    REQUIRE_ARGUMENT(length && length < sizeof path - 64, "the name of the output folder is empty or too long");
    for (size_t end = 1; end <= length; end++) {
        if (end < length && folder[end] != '/')
            continue;
        snprintf(path, sizeof path, "%.*s", (int)end, folder);
        REQUIRE(!mkdir(path, 0777) || errno == EEXIST, XGRAPH_IO_ERROR, "%s: %s", path, strerror(errno));
    }
    return XGRAPH_OK;
}

static xgraph_status deliver_output(struct session *session, size_t index)
{
    struct host_tensor *host = &session->host[session->inputs + index];
    TRY(constant_create(NULL, desc_bytes(&host->desc), &host->elements));
    CALL(xgraph_queue_read(session->queue, session->tensors[session->inputs + index], host->elements->data,
                           host->elements->bytes));
    CALL(xgraph_queue_wait(session->queue));
    if (session->options->output_dir) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/output_%zu.npy", session->options->output_dir, index);
        TRY(npy_write(path, &host->desc, host->elements->data));
    }
    enum { SHOWN = 4 };
    int64_t count = shape_count(host->desc.rank, host->desc.dims);
    print_name(xgraph_partition_output_name(session->partition, index));
    printf(": %s", desc_text(&host->desc).text);
    for (int64_t i = 0; i < MIN(count, SHOWN); i++)
        printf(" %.*g", host->desc.type == XGRAPH_FLOAT32 ? 4 : 16,
               element_as_double(host->desc.type, host->elements->data, i));
    puts(count > SHOWN ? " ..." : "");
    return XGRAPH_OK;
}

static int smaller_first(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void drop_executable(struct session *session)
{
    xgraph_recording_destroy(session->recording);
    xgraph_executable_destroy(session->executable);
    session->recording = NULL;
    session->executable = NULL;
}

static xgraph_status run_session(struct session *session)
{
    const struct options *options = session->options;
    int runs = MAX(options->repeat, 1);
    double *times = arena_allocate(&session->arena, runs, sizeof *times);
    REQUIRE_MEMORY(times);
    TRY(load(session));
    TRY_IN(compile(session), "%s", model_name(session));
    if (options->replay)
        TRY(record(session));
    if (options->output_dir)
        TRY(make_folders(options->output_dir));
    for (int i = 0; i < runs; i++)
        TRY_IN(execute(session, &times[i]), "%s", model_name(session));
    if (!options->profile) /* the outputs' copies then add nothing to the peak of memory */
        drop_executable(session);
    for (size_t i = 0; i < session->outputs; i++)
        TRY(deliver_output(session, i));
    if (options->profile)
        TRY(print_profile(session->executable));
    qsort(times, runs, sizeof *times, smaller_first);
    if (options->repeat)
        printf("best_ms=%.3f median_ms=%.3f\n", times[0], (times[(runs - 1) / 2] + times[runs / 2]) / 2);
    return XGRAPH_OK;
}

xgraph_status run_model(const struct options *options)
{
    struct session session = {.options = options};
    xgraph_status status = run_session(&session);
    xgraph_recording_destroy(session.recording);
    xgraph_queue_destroy(session.queue);
    for (size_t i = 0; i < session.inputs + session.outputs; i++) {
        xgraph_tensor_destroy(session.tensors[i]);
        constant_release(session.host[i].elements);
    }
    xgraph_executable_destroy(session.executable);
    xgraph_partition_destroy(session.partition);
    xgraph_graph_destroy(session.graph);
    xgraph_context_destroy(session.context);
    arena_free(&session.arena);
    return status;
}
