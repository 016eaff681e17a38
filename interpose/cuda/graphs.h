/* Graphs. The driver knows their nodes and edges, however they came about, so it is asked for those. What we keep is
 * what each node does, and where the program said so. Any thread may call this. */
#ifndef INTERPOSE_CUDA_GRAPHS_H
#define INTERPOSE_CUDA_GRAPHS_H
#include "interpose/cuda/cuda.h"
#include "tracer/events/recordings.h"

/* What a node does. It never changes, and graphs and plans share it. */
struct work {
    uint32_t holders; /* atomic */
    const char *function;
    struct place place;
    struct signature *signature;
    struct object_ref kernel, signals, awaits;
    bool touches_any_memory, waits_for_unknown, tells_unseen;
    struct plan *child;
    uint32_t touch_count;
    struct touch touches[];
};

/* A graph as it was at one moment. Each step comes after those that it waits for. */
struct plan {
    ARRAY(struct step {
        const void *node;
        struct work *work; /* NULL for a node that only orders */
        struct part edges;
        bool is_disabled;
    })
    steps;
    ARRAY(uint32_t) edges;
};

/* plans.c. All of these take NULL. */

/* The roles between these two describe a node as they would a command. The second takes the call's draft. */
void work_begin(struct call *call);
struct work *work_end(struct call *call);

struct work *work_of_child(struct call *call, const void *graph);
struct work *work_hold(struct work *work);
void work_drop(struct work *work);

struct plan *plan_of(struct call *call, const void *graph); /* NULL if the driver does not tell */
void plan_free(struct plan *plan);

/* graphs.c */

struct object *graph_create(struct call *call, const void *handle);
void graph_set_work(struct call *call, const void *graph, const void *node, struct work *work); /* takes `work` */
struct work *graph_hold_work(const void *graph, const void *node);                              /* NULL if not known */

/* These describe the call's draft. */
void node_launches(struct call *call, const struct cuda_kernel_node *kernel, bool may_name_kernel);
void node_fills(struct call *call, const struct cuda_memset_node *fill);
void node_is(struct call *call, const struct cuda_node *node);

/* What the call has described, or NULL for a type of node that says nothing. */
struct work *node_work(struct call *call, const struct cuda_node *node);

#define DESCRIBES(expression) BEFORE_CALL(work_begin(&call)), BEFORE_CALL(expression)
#define LAUNCHES(version) DESCRIBES(node_launches(&call, nodeParams, (version) > 1))
#define COPIES DESCRIBES(cuda_copy_3d(&call, &scratch, copyParams, true))
#define FILLS DESCRIBES(node_fills(&call, memsetParams))
#define RECORDS DESCRIBES(cuda_record_event(&call, &scratch, hEvent))
#define AWAITS DESCRIBES(cuda_wait_for_event(&call, hEvent))

/* clang-format off */
#define GRAPH (void *) hGraph
#define NODE (void *) hNode
#define KERNEL_NODE (const struct cuda_kernel_node *) nodeParams
#define COPY_NODE (const struct cuda_copy_3d *) copyParams
#define FILL_NODE (const struct cuda_memset_node *) memsetParams
#define ANY_NODE (const struct cuda_node *) nodeParams
/* clang-format on */

#endif
