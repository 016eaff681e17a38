/* Graphs that are being built or changed. */
#include "interpose/cuda/graphs.h"

#include "interpose/cuda/launches.h"

struct graph_node {
    const void *handle;
    struct object *graph;
    struct work *work;
    struct link link;
};

/* The nodes whose work we know. A graph's `as_other` lists its own. */
static FORK_RESET struct {
    struct lock lock;
    struct map by_handle;
} nodes;

struct object *graph_create(struct call *call, const void *handle)
{
    struct object *graph = on_create(call, &cuda_graphs, handle, cuda_driver(call), 0);
    if (graph)
        graph->as_other = arena_alloc(sizeof(struct list));
    return graph;
}

static void forget(struct graph_node *node)
{
    if (!node)
        return;
    map_remove(&nodes.by_handle, (uintptr_t)node->handle, node);
    list_remove(node->graph->as_other, &node->link);
    work_drop(node->work);
    arena_free(node, sizeof *node);
}

void cuda_graph_died(struct object *graph)
{
    struct list *own = graph->as_other;
    lock_take(&nodes.lock);
    while (own->first)
        forget(CONTAINER_OF(own->first, struct graph_node, link));
    lock_drop(&nodes.lock);
    arena_free(own, sizeof *own);
}

/* With no graph, the node stays in the one that it is known to be in. */
void graph_set_work(struct call *call, const void *graph_handle, const void *handle, struct work *work)
{
    struct object *graph = graph_handle ? live_object(call, &cuda_graphs, graph_handle) : NULL;
    lock_take(&nodes.lock);
    struct graph_node *node = map_find(&nodes.by_handle, (uintptr_t)handle);
    graph = node && !graph_handle ? node->graph : graph;
    forget(node);
    if (graph && work) {
        node = arena_alloc(sizeof *node);
        *node = (struct graph_node){handle, graph, .work = work_hold(work)};
        map_add(&nodes.by_handle, (uintptr_t)handle, node);
        list_append(graph->as_other, &node->link);
    }
    lock_drop(&nodes.lock);
    work_drop(work);
}

struct work *graph_hold_work(const void *graph, const void *handle)
{
    lock_take(&nodes.lock);
    const struct graph_node *node = map_find(&nodes.by_handle, (uintptr_t)handle);
    struct work *work = node && node->graph->handle == graph ? work_hold(node->work) : NULL;
    lock_drop(&nodes.lock);
    return work;
}

static void clone_graph(struct call *call, const void *clone, const struct object *original)
{
    ARRAY(const void *) handles = {0};
    graph_create(call, clone);
    if (!original)
        return;
    lock_take(&nodes.lock);
    LIST_EACH (const struct graph_node, node, *(const struct list *)original->as_other, link)
        *ARRAY_NEXT(handles) = node->handle;
    lock_drop(&nodes.lock);
    ARRAY_EACH (handle, handles) {
        void *twin = NULL;
        if (CUDA_ASK(cuGraphNodeFindInClone, &twin, *handle, clone) == 0)
            graph_set_work(call, clone, twin, graph_hold_work(original->handle, *handle));
    }
    ARRAY_FREE(handles);
}

void node_launches(struct call *call, const struct cuda_kernel_node *node, bool may_name_kernel)
{
    if (array_is_readable(node, 1, may_name_kernel ? sizeof *node : offsetof(struct cuda_kernel_node, kernel)))
        cuda_launch(call, node->function || !may_name_kernel ? node->function : node->kernel, node->parameters,
                    node->extra);
}

void node_fills(struct call *call, const struct cuda_memset_node *fill)
{
    if (array_is_readable(fill, 1, sizeof *fill))
        cuda_fill(call, fill, true);
}

void node_is(struct call *call, const struct cuda_node *node)
{
    struct cuda_scratch scratch = {0};
    if (!array_is_readable(node, 1, sizeof *node))
        return;
    if (node->type == GRAPH_KERNEL)
        node_launches(call, &node->kernel, true);
    else if (node->type == GRAPH_MEMCPY)
        cuda_copy_3d(call, &scratch, &node->copy.copy, true);
    else if (node->type == GRAPH_MEMSET)
        node_fills(call, &node->fill);
    else if (node->type == GRAPH_WAIT_EVENT)
        cuda_wait_for_event(call, node->event);
    else if (node->type == GRAPH_EVENT_RECORD)
        cuda_record_event(call, &scratch, node->event);
}

struct work *node_work(struct call *call, const struct cuda_node *node)
{
    if (node->type == GRAPH_CHILD && node->child.ownership != CHILD_GRAPH_IS_MOVED)
        return work_of_child(call, node->child.graph);
    bool is_described =
        node->type <= GRAPH_MEMSET || node->type == GRAPH_WAIT_EVENT || node->type == GRAPH_EVENT_RECORD;
    return is_described ? work_end(call) : NULL;
}

/* A node owns this graph, which the program may go on changing. */
static void give_up_graph(struct call *call, const void *handle)
{
    struct object *graph = object_find(call->thread, &cuda_graphs, handle);
    if (graph)
        object_forget(graph);
}

static void take_results(struct call *call, const struct cuda_node *node)
{
    if (node->type == GRAPH_MEM_ALLOC)
        allocations_forget_freed(node->allocation.pointer, node->allocation.bytes);
    if (node->type == GRAPH_CHILD && node->child.ownership == CHILD_GRAPH_IS_MOVED)
        give_up_graph(call, node->child.graph);
    for (unsigned i = 0; node->type == GRAPH_CONDITIONAL && node->conditional.bodies && i < node->conditional.count;
         i++)
        give_up_graph(call, node->conditional.bodies[i]);
}

static void open_if_child(struct call *call, const void *handle, const struct cuda_node *node)
{
    if (node->type == GRAPH_CHILD) {
        graph_set_work(call, NULL, handle, NULL);
        give_up_graph(call, node->child.graph);
    }
}

/* clang-format off */
#define NEW_NODE (void **) phGraphNode, GRAPH, (const void *) dependencies
#define COUNT (size_t) numDependencies
#define IN_GRAPH SUBJECT(cuda_graphs, hGraph)
#define ADDS(work) IN_GRAPH, ON_SUCCESS(graph_set_work(&call, hGraph, *phGraphNode, work))
#define ADDS_IT ADDS(work_end(&call))
#define ADDS_ANY DESCRIBES(node_is(&call, nodeParams)), ADDS(node_work(&call, nodeParams)), \
    ON_SUCCESS(take_results(&call, nodeParams))
#define SETS(work) ON_SUCCESS(graph_set_work(&call, NULL, hNode, work))
#define SETS_IT SETS(work_end(&call))

CUDA_CALL(cuGraphCreate, , ((void **) phGraph, (unsigned) flags), ON_SUCCESS(graph_create(&call, *phGraph)))
CUDA_CALL(cuGraphClone, , ((void **) phGraphClone, GRAPH), IN_GRAPH,
          ON_SUCCESS(clone_graph(&call, *phGraphClone, scratch.subject)))
CUDA_CALL(cuGraphDestroy, , (GRAPH), DESTROYS(cuda_graphs, hGraph))
CUDA_CALL(cuGraphDestroyNode, , (NODE), BEFORE_CALL(graph_set_work(&call, NULL, hNode, NULL)))

CUDA_CALL(cuGraphAddKernelNode, , (NEW_NODE, COUNT, KERNEL_NODE), LAUNCHES(1), ADDS_IT)
CUDA_CALL(cuGraphAddKernelNode, _v2, (NEW_NODE, COUNT, KERNEL_NODE), LAUNCHES(2), ADDS_IT)
CUDA_CALL(cuGraphAddMemcpyNode, , (NEW_NODE, COUNT, COPY_NODE, (void *) ctx), COPIES, ADDS_IT)
CUDA_CALL(cuGraphAddMemsetNode, , (NEW_NODE, COUNT, FILL_NODE, (void *) ctx), FILLS, ADDS_IT)
CUDA_CALL(cuGraphAddEventRecordNode, , (NEW_NODE, COUNT, EVENT), RECORDS, ADDS_IT)
CUDA_CALL(cuGraphAddEventWaitNode, , (NEW_NODE, COUNT, EVENT), AWAITS, ADDS_IT)
CUDA_CALL(cuGraphAddChildGraphNode, , (NEW_NODE, COUNT, (void *) childGraph), SUBJECT(cuda_graphs, childGraph),
          ADDS(work_of_child(&call, childGraph)))
CUDA_CALL(cuGraphAddMemAllocNode, , (NEW_NODE, COUNT, (const struct cuda_allocation_node *) nodeParams), IN_GRAPH,
          ON_SUCCESS(allocations_forget_freed(nodeParams->pointer, nodeParams->bytes)))
CUDA_CALL(cuGraphAddNode, , (NEW_NODE, COUNT, ANY_NODE), ADDS_ANY)
CUDA_CALL(cuGraphAddNode, _v2, (NEW_NODE, (const void *) dependencyData, COUNT, ANY_NODE), ADDS_ANY)
CUDA_SYMBOL(cuGraphAddNode_v3, cuGraphAddNode_v2, false, (NEW_NODE, (const void *) dependencyData, COUNT, ANY_NODE))

CUDA_CALL(cuGraphKernelNodeSetParams, , (NODE, KERNEL_NODE), LAUNCHES(1), SETS_IT)
CUDA_CALL(cuGraphKernelNodeSetParams, _v2, (NODE, KERNEL_NODE), LAUNCHES(2), SETS_IT)
CUDA_CALL(cuGraphMemcpyNodeSetParams, , (NODE, COPY_NODE), COPIES, SETS_IT)
CUDA_CALL(cuGraphMemsetNodeSetParams, , (NODE, FILL_NODE), FILLS, SETS_IT)
CUDA_CALL(cuGraphEventRecordNodeSetEvent, , (NODE, EVENT), RECORDS, SETS_IT)
CUDA_CALL(cuGraphEventWaitNodeSetEvent, , (NODE, EVENT), AWAITS, SETS_IT)
CUDA_CALL_AND_V2(cuGraphNodeSetParams, (NODE, ANY_NODE), DESCRIBES(node_is(&call, nodeParams)),
                 SETS(node_work(&call, nodeParams)), ON_SUCCESS(take_results(&call, nodeParams)))

/* After these, a node may change in ways that we do not follow. */
CUDA_CALL(cuGraphKernelNodeSetAttribute, , (NODE, (int) attr, (const void *) value),
          ON_SUCCESS(attr == LAUNCH_DEVICE_UPDATABLE ? graph_set_work(&call, NULL, hNode, NULL) : (void) 0))
CUDA_CALL(cuGraphChildGraphNodeGetGraph, , (NODE, (void **) phGraph), SETS(NULL), ON_SUCCESS(give_up_graph(&call, *phGraph)))
CUDA_CALL(cuGraphNodeGetParams, , (NODE, ANY_NODE), ON_SUCCESS(open_if_child(&call, hNode, nodeParams)))
/* clang-format on */
