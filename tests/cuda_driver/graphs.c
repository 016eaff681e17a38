/* Graphs and stream capture. A launch runs the nodes in the order in which they were made. */
#include "driver.h"

enum { MOST_NODES = 128 };

struct CUgraphNode_st {
    struct operation operation;
    struct dependencies dependencies;
    CUgraph graph, child;
    CUgraphNode original;
    bool is_disabled;
};

struct CUgraph_st {
    size_t count;
    CUgraphNode nodes[MOST_NODES];
    CUstream origin, streams; /* of its capture */
    bool is_invalidated;
    CUuserObject owned;
};

/* One graph and its clones may own one. Its destructor runs after the work that is pending at its last release. */
struct CUuserObject_st {
    struct operation destructor;
    unsigned references;
};

CUresult cuUserObjectCreate(CUuserObject *object, void *data, CUhostFn destroy, unsigned count, unsigned flags)
{
    *object = malloc(sizeof **object);
    **object = (struct CUuserObject_st){{.function = destroy, .data = data}, count};
    return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags)
{
    graph->owned = object;
    object->references += flags & CU_GRAPH_USER_OBJECT_MOVE ? 0 : count;
    return CUDA_SUCCESS;
}

static CUgraphNode add(CUgraph graph, const CUgraphNode *dependencies, size_t count, struct operation operation)
{
    CUgraphNode node = graph->nodes[graph->count++] = malloc(sizeof *node);
    *node = (struct CUgraphNode_st){operation, .graph = graph};
    while (node->dependencies.count < count)
        node->dependencies.nodes[node->dependencies.count++] = *dependencies++;
    return node;
}

static CUgraphNode twin_in(CUgraph clone, CUgraphNode original)
{
    for (size_t i = 0; i < clone->count; i++)
        if (clone->nodes[i]->original == original)
            return clone->nodes[i];
    return NULL;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    *graph = calloc(1, sizeof **graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *clone, CUgraph graph)
{
    cuGraphCreate(clone, 0);
    if (graph->owned)
        cuGraphRetainUserObject(*clone, graph->owned, 1, 0);
    for (size_t i = 0; i < graph->count; i++) {
        CUgraphNode node = graph->nodes[i];
        CUgraphNode twin = add(*clone, node->dependencies.nodes, node->dependencies.count, node->operation);
        twin->original = node;
        if (node->child)
            cuGraphClone(&twin->child, node->child);
    }
    for (size_t i = 0; i < graph->count; i++)
        for (size_t k = 0; k < graph->nodes[i]->dependencies.count; k++)
            (*clone)->nodes[i]->dependencies.nodes[k] = twin_in(*clone, graph->nodes[i]->dependencies.nodes[k]);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeFindInClone(CUgraphNode *twin, CUgraphNode original, CUgraph clone)
{
    return (*twin = twin_in(clone, original)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->nodes[i]->child)
            cuGraphDestroy(graph->nodes[i]->child);
        free(graph->nodes[i]);
    }
    if (graph->owned && !--graph->owned->references) {
        ENTER;
        engine_submit(&graph->owned->destructor);
        free(graph->owned);
    }
    free(graph);
    return CUDA_SUCCESS;
}

#define ADDS(name, operation, ...)                                                   \
    CUresult name(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, \
                  size_t count __VA_OPT__(, ) __VA_ARGS__)                           \
    {                                                                                \
        *node = add(graph, dependencies, count, operation);                          \
        return CUDA_SUCCESS;                                                         \
    }
#define OF_TYPE(name, ...) ((struct operation){.type = CU_GRAPH_NODE_TYPE_##name, __VA_ARGS__})

ADDS(cuGraphAddEmptyNode, OF_TYPE(EMPTY))
ADDS(cuGraphAddKernelNode_v2, OF_TYPE(KERNEL), const CUDA_KERNEL_NODE_PARAMS *kernel)
ADDS(cuGraphAddMemcpyNode, copy_of(copy), const CUDA_MEMCPY3D *copy, CUcontext context)
ADDS(cuGraphAddMemsetNode, fill_of(fill), const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context)
ADDS(cuGraphAddHostNode, OF_TYPE(HOST, .function = host->fn, .data = host->userData), const CUDA_HOST_NODE_PARAMS *host)
ADDS(cuGraphAddEventRecordNode, OF_TYPE(EVENT_RECORD), CUevent event)
ADDS(cuGraphAddEventWaitNode, OF_TYPE(WAIT_EVENT), CUevent event)

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count,
                                  CUgraph child)
{
    *node = add(graph, dependencies, count, OF_TYPE(GRAPH));
    return cuGraphClone(&(*node)->child, child);
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child)
{
    *child = node->child;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *data, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i]->dependencies.nodes[to[i]->dependencies.count++] = from[i];
    return CUDA_SUCCESS;
}

CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill)
{
    node->operation = fill_of(fill);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    *type = node->operation.type;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    for (size_t i = 0; nodes && i < graph->count && i < *count; i++)
        nodes[i] = graph->nodes[i];
    *count = graph->count;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data, size_t *count)
{
    size_t found = 0;
    for (size_t i = 0; i < graph->count; i++) {
        for (size_t k = 0; k < graph->nodes[i]->dependencies.count; k++, found++) {
            if (from && found < *count) {
                from[found] = graph->nodes[i]->dependencies.nodes[k];
                to[found] = graph->nodes[i];
            }
        }
    }
    *count = found;
    return CUDA_SUCCESS;
}

/* An executable graph is a clone. */
CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
    return cuGraphClone((CUgraph *)executable, graph);
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    return cuGraphDestroy((CUgraph)executable);
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *result)
{
    CUgraph own = (CUgraph)executable;
    if (own->count != graph->count)
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    for (size_t i = 0; i < graph->count; i++)
        own->nodes[i]->operation = graph->nodes[i]->operation;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill,
                                        CUcontext context)
{
    return cuGraphMemsetNodeSetParams(twin_in((CUgraph)executable, node), fill);
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    return twin_in((CUgraph)executable, node) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned is_enabled)
{
    twin_in((CUgraph)executable, node)->is_disabled = !is_enabled;
    return CUDA_SUCCESS;
}

static void submit(CUgraph graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->nodes[i]->child)
            submit(graph->nodes[i]->child);
        else if (!graph->nodes[i]->is_disabled)
            engine_submit(&graph->nodes[i]->operation);
    }
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    ENTER;
    submit((CUgraph)executable);
    return CUDA_SUCCESS;
}

CUresult capture_add(struct capture *capture, const struct operation *operation)
{
    if (capture->graph->is_invalidated)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    CUgraphNode node = add(capture->graph, capture->last.nodes, capture->last.count, *operation);
    capture->last = (struct dependencies){1, {node}};
    return CUDA_SUCCESS;
}

CUresult capture_join(CUstream stream, const struct capture *event)
{
    struct dependencies *last = &stream->capture.last;
    if (!stream->capture.graph) {
        stream->capture = (struct capture){.graph = event->graph};
        stream->next_captured = event->graph->streams;
        event->graph->streams = stream;
    }
    for (size_t i = 0; i < event->last.count; i++) {
        size_t k = 0;
        while (k < last->count && last->nodes[k] != event->last.nodes[i])
            k++;
        last->nodes[k] = event->last.nodes[i];
        last->count += k == last->count;
    }
    return CUDA_SUCCESS;
}

CUresult capture_invalidate(CUgraph graph)
{
    graph->is_invalidated = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode)
{
    ENTER;
    struct capture capture = {0};
    if (stream_of(handle)->capture.graph)
        return CUDA_ERROR_ILLEGAL_STATE;
    cuGraphCreate(&capture.graph, 0);
    capture.graph->origin = stream_of(handle);
    return capture_join(stream_of(handle), &capture);
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *result)
{
    ENTER;
    CUgraph graph = stream_of(handle)->capture.graph;
    *result = NULL;
    if (!graph || graph->origin != stream_of(handle))
        return graph ? CUDA_ERROR_STREAM_CAPTURE_UNMATCHED : CUDA_ERROR_ILLEGAL_STATE;
    for (CUstream stream = graph->streams; stream; stream = stream->next_captured)
        stream->capture.graph = NULL;
    if (graph->is_invalidated) {
        cuGraphDestroy(graph);
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    *result = graph;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                                   const CUgraphNode **nodes, const CUgraphEdgeData **data, size_t *count)
{
    ENTER;
    const struct capture *capture = &stream_of(handle)->capture;
    *status = !capture->graph                  ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->graph->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                               : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (*status == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        *id = (cuuint64_t)capture->graph;
        *graph = capture->graph;
        *nodes = capture->last.nodes;
        *data = NULL;
        *count = capture->last.count;
    }
    return CUDA_SUCCESS;
}
