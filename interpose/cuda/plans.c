/* What nodes do, and the order in which a graph's nodes run. */
#include "interpose/cuda/graphs.h"

static size_t work_bytes(uint32_t touch_count)
{
    return sizeof(struct work) + touch_count * sizeof(struct touch);
}

static struct work *work_new(struct call *call, uint32_t touch_count)
{
    struct work *work = arena_alloc(work_bytes(touch_count));
    *work = (struct work){1, call->function, call_place(call), .touch_count = touch_count};
    return work;
}

struct work *work_hold(struct work *work)
{
    if (work)
        ADD(work->holders, 1);
    return work;
}

void work_drop(struct work *work)
{
    if (!work || ADD(work->holders, -1))
        return;
    signature_drop(work->signature);
    plan_free(work->child);
    arena_free(work, work_bytes(work->touch_count));
}

void work_begin(struct call *call)
{
    struct object *driver = cuda_driver(call);
    on_use_object(call, driver, "the driver", NOWHERE);
    on_record(call, &(struct recording){.domain = domain_of(driver)});
}

struct work *work_end(struct call *call)
{
    struct command *command = call->command;
    if (!command)
        return NULL;
    struct work *work = work_new(call, command->touches.count);
    work->signature = signature_hold(command->origin.signature);
    work->kernel = command->kernel;
    work->signals = command->origin.event;
    work->awaits = command->wait_count ? command->waits[0] : object_ref(NULL);
    work->touches_any_memory = command->touches_any_memory;
    work->waits_for_unknown = command->waits_for_unknown;
    for (uint32_t i = 0; i < work->touch_count; i++)
        work->touches[i] = command->touches.at[i].touch;
    draft_discard(command);
    call->command = NULL;
    return work;
}

struct work *work_of_child(struct call *call, const void *graph)
{
    struct plan *child = plan_of(call, graph);
    struct work *work = child ? work_new(call, 0) : NULL;
    if (work)
        work->child = child;
    return work;
}

/* For a node that no call has described. */
static struct work *work_of_type(struct call *call, const void *node)
{
    int type = -1;
    CUDA_ASK(cuGraphNodeGetType, node, &type);
    if (type == GRAPH_EMPTY || type == GRAPH_MEM_ALLOC || type == GRAPH_MEM_FREE)
        return NULL;
    bool only_computes =
        type == GRAPH_KERNEL || type == GRAPH_MEMCPY || type == GRAPH_MEMSET || type == GRAPH_CONDITIONAL;
    struct work *work = work_new(call, 0);
    work->function = "a node of a graph";
    work->touches_any_memory = true;
    work->tells_unseen = !only_computes;
    work->waits_for_unknown = !only_computes && type != GRAPH_HOST;
    note_unchecked(work->place, NOWHERE, "%s",
                   only_computes ? "a graph has conditional nodes, or others whose memory went unchecked"
                                 : "a graph has host nodes, or others that signal: what comes before them was not "
                                   "checked against work outside the graph");
    return work;
}

/* The nodes and edges as the driver lists them, and for each node the edges that lead to it. */
struct listing {
    size_t node_count, edge_count, bytes;
    const void **nodes, **from, **to;
    uint64_t *edge_data;
    uint32_t *first_edge, *next_edge, *sources, *steps, *path; /* edges and steps count from 1 */
};

static int ask_edges(const void *graph, struct listing *listing)
{
    int status =
        CUDA_ASK(cuGraphGetEdges_v2, graph, listing->from, listing->to, listing->edge_data, &listing->edge_count);
    return status == -1 ? CUDA_ASK(cuGraphGetEdges, graph, listing->from, listing->to, &listing->edge_count) : status;
}

static bool link_edges(struct listing *listing)
{
    struct map indexes = {0};
    bool are_known = true;
    for (size_t i = 0; i < listing->node_count; i++)
        map_add(&indexes, (uintptr_t)listing->nodes[i], &listing->nodes[i]);
    for (size_t i = 0; are_known && i < listing->edge_count; i++) {
        const void **from = map_find(&indexes, (uintptr_t)listing->from[i]);
        const void **to = map_find(&indexes, (uintptr_t)listing->to[i]);
        are_known = from && to;
        if (are_known) {
            listing->sources[i] = from - listing->nodes;
            listing->next_edge[i] = listing->first_edge[to - listing->nodes];
            listing->first_edge[to - listing->nodes] = i + 1;
        }
    }
    map_clear(&indexes);
    return are_known;
}

static bool list(const void *graph, struct listing *listing)
{
    if (CUDA_ASK(cuGraphGetNodes, graph, NULL, &listing->node_count) != 0 || ask_edges(graph, listing) != 0)
        return false;
    size_t nodes = listing->node_count, edges = listing->edge_count;
    if (!nodes)
        return true;
    listing->bytes = (nodes + 3 * edges) * sizeof(void *) + (3 * nodes + 2 * edges) * sizeof(uint32_t);
    listing->nodes = arena_alloc(listing->bytes);
    listing->from = listing->nodes + nodes;
    listing->to = listing->from + edges;
    listing->edge_data = (uint64_t *)(listing->to + edges);
    listing->first_edge = (uint32_t *)(listing->edge_data + edges);
    listing->steps = listing->first_edge + nodes;
    listing->path = listing->steps + nodes;
    listing->next_edge = listing->path + nodes;
    listing->sources = listing->next_edge + edges;
    return CUDA_ASK(cuGraphGetNodes, graph, listing->nodes, &listing->node_count) == 0 &&
           (!edges || ask_edges(graph, listing) == 0) && link_edges(listing);
}

static void add_step(struct call *call, struct plan *plan, const void *graph, struct listing *listing, uint32_t index)
{
    const void *node = listing->nodes[index];
    struct work *work = graph_hold_work(graph, node);
    struct step step = {node, work ? work : work_of_type(call, node), .edges = {plan->edges.count, 0}};
    for (uint32_t edge = listing->first_edge[index]; edge; edge = listing->next_edge[edge - 1], step.edges.count++)
        *ARRAY_NEXT(plan->edges) = listing->steps[listing->sources[edge - 1]] - 1;
    *ARRAY_NEXT(plan->steps) = step;
    listing->steps[index] = plan->steps.count;
}

/* Keeps the order in which the nodes were made, as far as the edges allow. False for a cycle. */
static bool sort(struct call *call, struct plan *plan, const void *graph, struct listing *listing)
{
    for (uint32_t next = 0, depth = 0; depth || next < listing->node_count;) {
        if (!depth)
            listing->path[depth++] = next++;
        uint32_t index = listing->path[depth - 1], edge = listing->first_edge[index];
        while (edge && listing->steps[listing->sources[edge - 1]])
            edge = listing->next_edge[edge - 1];
        if (edge && depth == listing->node_count)
            return false;
        if (edge) {
            listing->path[depth++] = listing->sources[edge - 1];
            continue;
        }
        if (!listing->steps[index])
            add_step(call, plan, graph, listing, index);
        depth--;
    }
    return true;
}

struct plan *plan_of(struct call *call, const void *graph)
{
    struct listing listing = {0};
    struct plan *plan = arena_alloc(sizeof *plan);
    if (!list(graph, &listing) || !sort(call, plan, graph, &listing)) {
        plan_free(plan);
        plan = NULL;
    }
    arena_free(listing.nodes, listing.bytes);
    return plan;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    ARRAY_EACH (step, plan->steps)
        work_drop(step->work);
    ARRAY_FREE(plan->steps);
    ARRAY_FREE(plan->edges);
    arena_free(plan, sizeof *plan);
}
