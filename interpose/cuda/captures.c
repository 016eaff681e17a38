/* Stream capture. The driver tells whether a stream is being captured, and which node a call has made. */
#include "interpose/cuda/graphs.h"

struct capture {
    const struct object *origin;
    struct object_ref graph; /* if the capture has made it, so that it ends with a capture that fails */
};

static FORK_RESET struct {
    struct lock lock;
    ARRAY(struct capture) open;
} captures;

FORK_RESET uint32_t cuda_open_captures;

struct capture_state {
    int status;
    const void *graph, *last_node; /* the second if the next node would wait for just one */
};

static struct capture_state ask(const void *stream)
{
    struct capture_state state = {CAPTURE_NONE, NULL, NULL};
    const void **nodes = NULL, *edge_data;
    uint64_t id;
    size_t count = 0;
    if (stream == LEGACY_STREAM)
        return state;
    if (CUDA_ASK(cuStreamGetCaptureInfo_v3, stream, &state.status, &id, &state.graph, &nodes, &edge_data, &count) == -1)
        CUDA_ASK(cuStreamGetCaptureInfo_v2, stream, &state.status, &id, &state.graph, &nodes, &count);
    if (state.status != CAPTURE_ACTIVE)
        state.graph = NULL;
    else if (count == 1)
        state.last_node = nodes[0];
    return state;
}

bool cuda_capture_begins_work(struct call *call, struct cuda_scratch *scratch)
{
    struct capture_state state = ask(scratch->stream_handle);
    if (state.status == CAPTURE_NONE)
        return false;
    scratch->graph = state.graph;
    scratch->last_node = state.last_node;
    work_begin(call);
    return true;
}

void cuda_capture_ends_work(struct call *call, const struct cuda_scratch *scratch)
{
    struct capture_state state = ask(scratch->stream_handle);
    if (state.last_node && state.last_node != scratch->last_node)
        graph_set_work(call, scratch->graph, state.last_node, work_end(call));
}

static void begin(struct call *call, const struct cuda_scratch *scratch, bool makes_graph)
{
    struct object *graph = makes_graph ? graph_create(call, ask(scratch->stream_handle).graph) : NULL;
    lock_take(&captures.lock);
    *ARRAY_NEXT(captures.open) = (struct capture){scratch->stream, object_ref(graph)};
    STORE(cuda_open_captures, captures.open.count);
    lock_drop(&captures.lock);
}

/* A call that fails ends the capture too, unless it was the wrong one to make. */
static void end(struct call *call, const struct cuda_scratch *scratch, bool succeeded)
{
    struct object *graph = NULL;
    if (!succeeded && (call->refusal || !scratch->stream || ask(scratch->stream_handle).status != CAPTURE_NONE))
        return;
    lock_take(&captures.lock);
    for (uint32_t i = captures.open.count; i-- > 0;) {
        if (captures.open.at[i].origin == scratch->stream) {
            graph = object_if_alive(captures.open.at[i].graph);
            captures.open.at[i] = captures.open.at[--captures.open.count];
            break;
        }
    }
    STORE(cuda_open_captures, captures.open.count);
    lock_drop(&captures.lock);
    if (graph && !succeeded)
        object_forget(graph);
}

/* Its nodes get other parameters, which we would not see. */
static void recapture(struct call *call, const void *handle)
{
    struct object *graph = live_object(call, &cuda_graphs, handle);
    if (graph)
        object_forget(graph);
}

/* clang-format off */
#define OF_STREAM BEFORE_CALL(cuda_find_stream(&call, &scratch, hStream))
#define BEGINS(makes_graph) OF_STREAM, ON_SUCCESS(begin(&call, &scratch, makes_graph))
#define MODE (int) mode

CUDA_STREAM_CALL(cuStreamBeginCapture, , _ptsz, (STREAM), BEGINS(true))
CUDA_STREAM_CALL(cuStreamBeginCapture, _v2, _ptsz, (STREAM, MODE), BEGINS(true))
CUDA_STREAM_CALL(cuStreamBeginCaptureToGraph, , _ptsz,
                 (STREAM, GRAPH, (const void *) dependencies, (const void *) dependencyData, (size_t) numDependencies, MODE),
                 SUBJECT(cuda_graphs, hGraph), BEGINS(false))
CUDA_STREAM_CALL(cuStreamBeginRecaptureToGraph, , _ptsz, (STREAM, MODE, GRAPH, (void *) callbackFunc, (void *) userData),
                 SUBJECT(cuda_graphs, hGraph), BEGINS(false), ON_SUCCESS(recapture(&call, hGraph)))
CUDA_STREAM_CALL(cuStreamEndCapture, , _ptsz, (STREAM, (void **) phGraph), OF_STREAM,
                 AFTER_CALL(end(&call, &scratch, result == 0)))

/* What is captured runs when a graphics API submits it. */
CUDA_STREAM_CALL(cuStreamBeginCaptureToCig, , _ptsz, (STREAM, (void *) streamCigCaptureParams),
                 ON_SUCCESS(on_order_lost(&call, cuda_driver(&call), "hands work to a graphics API", true)))
/* clang-format on */
