/* The objects behind xgraph.h's handles, for the core and the back ends. xgraph.h says which threads may use each. */
#ifndef RUNTIME_CORE_OBJECTS_H
#define RUNTIME_CORE_OBJECTS_H
#include "runtime/core/backend.h"

/* A context's live executables, oldest first. It holds no reference to them. */
struct registry {
    pthread_mutex_t lock;
    xgraph_executable *oldest;
    uint64_t added;
};

struct xgraph_context {
    atomic_int references;
    const struct backend *backend;
    void *device;               /* the back end's */
    xgraph_allocator allocator; /* the application's, or all zeros */
    xgraph_threads threads;
    xgraph_pool *own_pool;
    struct registry registry;
};

struct xgraph_queue {
    xgraph_context *context;
    unsigned flags;
    struct xgraph_instance *in_flight; /* each holds a reference to its executable */
    void *state;                       /* the back end's */
    int references;                    /* the application's, and its recordings' */
    xgraph_recording *recording;       /* the one that is being made */
    xgraph_recording *replayed;        /* those that are pending */
    bool in_task;
};

struct xgraph_tensor {
    xgraph_context *context;
    const xgraph_desc *desc; /* `own_desc`, or the borrowed one */
    xgraph_desc own_desc;
    void *memory;
    size_t bytes;
    bool owns_memory;
};

struct step_record {
    struct step_label label;
    const char *backend;
    _Atomic uint64_t nanoseconds, runs;
};

/* After compiling, only the bookkeeping below `records` changes, and no result depends on that. */
struct xgraph_executable {
    xgraph_context *context;
    const struct backend *backend;
    struct plan plan;
    void *program;          /* the back end's */
    size_t workspace_bytes; /* what the back end needs in each instance, besides the plan's scratch */
    struct step_record *records;

    atomic_int references;
    pthread_mutex_t lock; /* guards `idle` */
    struct xgraph_instance *idle;
    xgraph_executable *younger; /* this and `serial` are the registry's */
    uint64_t serial;
};

/* All that one execution writes, other than its outputs. */
struct xgraph_instance {
    xgraph_executable *executable;
    struct xgraph_instance *next;
    void *memory, *workspace;
    void *state;                    /* the back end's */
    struct xgraph_access *accesses; /* of the current execution */
    void *buffers[];                /* the address of each of the plan's buffers but the constants */
};

/* context.c */
xgraph_context *context_retain(xgraph_context *context);
void context_release(xgraph_context *context);
xgraph_status context_allocate(xgraph_context *context, size_t bytes, void **memory);
/* `memory` may be NULL. */
void context_free(xgraph_context *context, void *memory);

/* executable.c */
void executable_release(xgraph_executable *executable);
/* Back ends call this for each step that they have run on a profiling queue. */
void executable_record(xgraph_executable *executable, int step, uint64_t nanoseconds);

/* execute.c */
bool accesses_overlap(const struct xgraph_access *a, const struct xgraph_access *b);
/* Points the instance's input and output buffers at its accesses. */
void instance_bind_ports(struct xgraph_instance *instance);

/* instance.c */
xgraph_status instance_create(xgraph_executable *executable, struct xgraph_instance **instance);
/* Destroys a whole list. */
void instances_destroy(struct xgraph_instance *first);

/* instance_pool.c */
xgraph_status instance_take(xgraph_executable *executable, struct xgraph_instance **instance);
void instance_give_back(struct xgraph_instance *instance);

/* queue.c */
void queue_release(xgraph_queue *queue);
xgraph_status queue_check_outside_task(const xgraph_queue *queue);
/* Submits a command, or records it. */
xgraph_status queue_submit(xgraph_queue *queue, const struct xgraph_command *command);

/* registry.c */
void registry_add(struct registry *registry, xgraph_executable *executable);
void registry_remove(struct registry *registry, xgraph_executable *executable);
/* Needs the registry's lock. Gives a reference to the oldest executable whose serial is in (after, last], or NULL. */
xgraph_executable *registry_retain_next(struct registry *registry, uint64_t after, uint64_t last);

/* tensor.c */
void tensor_set_memory(xgraph_tensor *tensor, void *memory, size_t bytes, bool owned);
/* Checks that the tensor can be used on the queue as it is now described. */
xgraph_status tensor_access(const xgraph_tensor *tensor, const xgraph_queue *queue, bool writes,
                            struct xgraph_access *access);
xgraph_status tensor_check_import(const xgraph_tensor *tensor, const void *memory, size_t bytes);

#endif
