/* A recording is a graph whose nodes are a queue's commands and host tasks. It belongs to its queue's thread. */
#ifndef RUNTIME_RECORDING_RECORDING_H
#define RUNTIME_RECORDING_RECORDING_H
#include "runtime/core/objects.h"

struct node_record {
    bool is_task;
    xgraph_host_task task;
    struct xgraph_command command;  /* a task has only its accesses; an execution owns its instance */
    struct xgraph_access *accesses; /* the command's */
    int *before;                    /* the earlier nodes that it directly follows, the latest first */
    int before_count;
    int wave;     /* nodes of one wave are independent, and follow only those of earlier waves */
    int phase;    /* the most host tasks on a path that leads to it */
    bool rebound; /* its memory has changed since the recording was last prepared */
    bool marked;
};

struct xgraph_recording {
    xgraph_queue *queue;
    const struct replayer *replayer;
    struct arena arena;
    struct node_record *nodes;
    int node_count;
    int *order;    /* by phase, with host tasks last in each, and then by wave */
    bool prepared; /* edges, order and state are up to date */
    bool has_tasks;
    bool pending; /* it has been replayed since the queue's last wait */
    xgraph_recording *next_pending;
    void *state; /* the replayer's */
};

/* How a back end replays. `prepare` and `run` are called only while the recording is not pending. */
struct replayer {
    /* Optional. Makes recording->state, or brings it up to date. */
    xgraph_status (*prepare)(xgraph_recording *recording);
    xgraph_status (*run)(xgraph_recording *recording);
    /* Optional. Called after the queue's own wait. */
    xgraph_status (*settle)(xgraph_recording *recording);
    /* Called if the state has been set. */
    void (*discard)(xgraph_recording *recording);
};

/* waves.c: for back ends that run a command as they submit it. */
extern const struct replayer wave_replayer;

/* recording.c, for the core. Adding an execution takes over its instance, if it succeeds. */
xgraph_status recording_add(xgraph_recording *recording, const struct xgraph_command *command);
xgraph_status recordings_settle(xgraph_queue *queue);
void recording_free(xgraph_recording *recording);
xgraph_status host_task_run(xgraph_queue *queue, const xgraph_host_task *task);

/* edges.c. Derives `before`, the waves, the phases and the order. */
xgraph_status recording_derive_edges(xgraph_recording *recording);
/* Sets `marked` in just those earlier nodes that this one follows, directly or not. */
void recording_mark_ancestors(xgraph_recording *recording, int number);

#endif
