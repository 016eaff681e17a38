/* xgraph: a small graph runtime.
 *
 *     graph --partition--> partition --compile for shapes--> executable --execute on a queue--> tensors
 *
 * A call that can fail returns a status, and xgraph_last_error() says why. The library never prints or aborts, and
 * holds no lock while it calls the application. Objects keep alive what they were made from, so they may be
 * destroyed in any order. Destroying NULL does nothing.
 *
 * Contexts, pools, partitions and executables may be used by many threads at once. A graph under construction, a
 * tensor and a queue belong to one thread at a time, but any number of executions may read one tensor. */
#ifndef XGRAPH_H
#define XGRAPH_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xgraph_context xgraph_context;
typedef struct xgraph_executable xgraph_executable;
typedef struct xgraph_graph xgraph_graph;
typedef struct xgraph_partition xgraph_partition;
typedef struct xgraph_pool xgraph_pool;
typedef struct xgraph_queue xgraph_queue;
typedef struct xgraph_recording xgraph_recording;
typedef struct xgraph_tensor xgraph_tensor;

/* ---- Errors ---- */

typedef enum {
    XGRAPH_OK,
    XGRAPH_INVALID_ARGUMENT,
    XGRAPH_INVALID_MODEL,
    XGRAPH_UNSUPPORTED,
    XGRAPH_OUT_OF_MEMORY,
    XGRAPH_IO_ERROR,
    XGRAPH_DEVICE_ERROR,
    XGRAPH_TASK_FAILED,
} xgraph_status;

/* The message of the calling thread's latest failure. */
const char *xgraph_last_error(void);

/* ---- Threads ---- */

/* A thread pool as xgraph sees it. parallel_for calls body(argument, i) once for each i below count, on any threads,
 * and returns when all have returned. While it waits it may run other work, even work that calls xgraph. */
typedef struct {
    int concurrency;
    void (*parallel_for)(void *user, size_t count, void (*body)(void *argument, size_t index), void *argument);
    void *user;
} xgraph_threads;

/* xgraph's own work-stealing pool. `threads` counts the caller; 0 means one for each processor that it may use. */
xgraph_status xgraph_pool_create(int threads, xgraph_pool **pool);
/* Runs the remaining jobs first. Destroy the contexts that were given this pool, and their objects, before it. */
void xgraph_pool_destroy(xgraph_pool *pool);
xgraph_threads xgraph_pool_threads(xgraph_pool *pool);
/* Queues a job. It runs on a worker, in xgraph_pool_wait, or on a thread that is inside this pool's parallel_for. */
xgraph_status xgraph_pool_submit(xgraph_pool *pool, void (*job)(void *argument), void *argument);
/* Runs and waits for all submitted jobs. A job must not call it. */
void xgraph_pool_wait(xgraph_pool *pool);

/* ---- Contexts and their memory ---- */

/* Gives memory that the context's device can use, or NULL. Several threads may call it at once. */
typedef struct {
    void *(*allocate)(void *user, size_t bytes, size_t alignment);
    void (*free)(void *user, void *memory);
    void *user;
} xgraph_allocator;

/* Zero means the default in every field but `size`. Later versions add fields at the end. */
typedef struct {
    size_t size;                       /* sizeof(xgraph_context_options) */
    const char *backend;               /* "cpu" (the default), "opencl" or "level-zero" */
    int device;                        /* which of the back end's devices */
    int thread_count;                  /* for the context's own pool, as in xgraph_pool_create */
    const xgraph_threads *threads;     /* the application's pool instead; copied */
    const xgraph_allocator *allocator; /* for tensors, weights and scratch; copied; "cpu" only */
} xgraph_context_options;

/* Calls `visitor` for each device of a back end. Fails, saying why, if it has none. */
xgraph_status xgraph_list_devices(const char *backend, void (*visitor)(int device, const char *name, void *user),
                                  void *user);

/* `options` may be NULL. */
xgraph_status xgraph_context_create(const xgraph_context_options *options, xgraph_context **context);
void xgraph_context_destroy(xgraph_context *context);

/* Memory of the context's device, for that context alone. Free it before the context is destroyed. */
xgraph_status xgraph_allocate(xgraph_context *context, size_t bytes, void **memory);
void xgraph_free(xgraph_context *context, void *memory);

/* ---- Queues ----
 * A queue runs its commands in order. A command may still be running when the call that submitted it returns: leave
 * the memory that it uses alone until xgraph_queue_wait. Its failure comes from that call or from the wait. */

enum {
    XGRAPH_QUEUE_PROFILE = 1,         /* time each step: see xgraph_executable_step */
    XGRAPH_QUEUE_IMMEDIATE_LISTS = 2, /* on Level Zero, use immediate command lists instead of regular ones */
};

xgraph_status xgraph_queue_create(xgraph_context *context, unsigned flags, xgraph_queue **queue);
/* Drops a recording that has not been ended, and waits. */
void xgraph_queue_destroy(xgraph_queue *queue);
xgraph_status xgraph_queue_wait(xgraph_queue *queue);

/* ---- Tensors ---- */

/* The numbers are ONNX's. A bool is one byte. */
typedef enum { XGRAPH_FLOAT32 = 1, XGRAPH_INT32 = 6, XGRAPH_INT64 = 7, XGRAPH_BOOL = 9 } xgraph_type;

enum { XGRAPH_MAX_RANK = 8, XGRAPH_DYNAMIC = -1 };

/* Describes a row-major tensor. */
typedef struct {
    xgraph_type type;
    int rank;
    int64_t dims[XGRAPH_MAX_RANK];
    int64_t padding; /* unused elements after each innermost row */
    int64_t fixed;   /* not zero: it cannot be resized or padded */
} xgraph_desc;

/* The memory that such a tensor takes, padding included; 0 if the description is not valid. */
size_t xgraph_desc_bytes(const xgraph_desc *desc);
xgraph_status xgraph_desc_resize(xgraph_desc *desc, int rank, const int64_t *dims);
xgraph_status xgraph_desc_pad(xgraph_desc *desc, int64_t padding);

typedef enum {
    /* The tensor has a copy, which becomes fixed when the tensor gets memory. */
    XGRAPH_DESC_OWNED,
    /* The tensor follows the caller's description, and never changes it. Until the tensor is destroyed, its owner
     * keeps it alive and changes it only with xgraph_desc_resize and xgraph_desc_pad. */
    XGRAPH_DESC_BORROWED,
} xgraph_ownership;

/* A new tensor has no memory: allocate or import some. Either replaces the memory that it had. */
xgraph_status xgraph_tensor_create(xgraph_context *context, const xgraph_desc *desc, xgraph_ownership ownership,
                                   xgraph_tensor **tensor);
void xgraph_tensor_destroy(xgraph_tensor *tensor);
xgraph_status xgraph_tensor_allocate(xgraph_tensor *tensor);
/* `memory` stays the caller's. It comes from xgraph_allocate on the tensor's context; on the CPU, the application's
 * own memory will do too. On a device it must be aligned to 16 bytes. */
xgraph_status xgraph_tensor_import(xgraph_tensor *tensor, void *memory, size_t bytes);
const xgraph_desc *xgraph_tensor_desc(const xgraph_tensor *tensor);

/* Commands that copy a whole tensor from and to the host. `bytes` must be xgraph_desc_bytes of its description. */
xgraph_status xgraph_queue_write(xgraph_queue *queue, xgraph_tensor *tensor, const void *source, size_t bytes);
xgraph_status xgraph_queue_read(xgraph_queue *queue, const xgraph_tensor *tensor, void *destination, size_t bytes);

/* ---- Graphs ----
 * Operators, attributes and their meaning are ONNX's. Tensors are joined by name, and nodes may come in any order.
 * All arguments are copied. */

typedef enum {
    XGRAPH_ATTRIBUTE_INTS,
    XGRAPH_ATTRIBUTE_FLOATS,
    XGRAPH_ATTRIBUTE_STRING,
    XGRAPH_ATTRIBUTE_TENSOR,
} xgraph_attribute_kind;

typedef struct {
    const char *name;
    xgraph_attribute_kind kind;
    size_t count;            /* of ints or floats; 1 for a single one */
    const void *data;        /* int64_t[], float[], a C string, or the tensor's elements */
    const xgraph_desc *desc; /* of a tensor */
} xgraph_attribute;

typedef struct {
    const char *op;
    const char *name;          /* for messages and profiles; may be NULL */
    const char *const *inputs; /* "" leaves out an optional one */
    size_t input_count;
    const char *const *outputs;
    size_t output_count;
    const xgraph_attribute *attributes;
    size_t attribute_count;
} xgraph_node;

xgraph_status xgraph_graph_create(int opset, xgraph_graph **graph);
/* Reads an ONNX file. Weights are read when they are compiled, so the files must not be rewritten until then. */
xgraph_status xgraph_graph_load(const char *path, xgraph_graph **graph);
void xgraph_graph_destroy(xgraph_graph *graph);
/* The rank and any dimension may be XGRAPH_DYNAMIC. */
xgraph_status xgraph_graph_add_input(xgraph_graph *graph, const char *name, const xgraph_desc *desc);
xgraph_status xgraph_graph_add_constant(xgraph_graph *graph, const char *name, const xgraph_desc *desc,
                                        const void *data);
xgraph_status xgraph_graph_add_node(xgraph_graph *graph, const xgraph_node *node);
xgraph_status xgraph_graph_add_output(xgraph_graph *graph, const char *name);

/* ---- Partitions ---- */

/* The part of a graph that computes the tensors named in `outputs` from those in `inputs`. Either list may be NULL,
 * for the graph's own. Nothing can be added to the graph afterwards. */
xgraph_status xgraph_partition_create(xgraph_graph *graph, const char *const *inputs, size_t input_count,
                                      const char *const *outputs, size_t output_count, xgraph_partition **partition);
void xgraph_partition_destroy(xgraph_partition *partition);
size_t xgraph_partition_input_count(const xgraph_partition *partition);
size_t xgraph_partition_output_count(const xgraph_partition *partition);

typedef struct {
    const char *name;
    xgraph_desc desc;   /* as declared; an inner tensor has type 0 and a dynamic rank */
    bool decides_shape; /* a shape depends on its elements, so xgraph_compile needs them */
} xgraph_input;

/* Both give NULL for an index that is too large. */
const xgraph_input *xgraph_partition_input(const xgraph_partition *partition, size_t index);
const char *xgraph_partition_output_name(const xgraph_partition *partition, size_t index);

/* ---- Executables ---- */

/* Compiles for one description of each input. `values` may be NULL; where values[i] is not, it points to the
 * elements of input i in host memory, and that input becomes a constant. */
xgraph_status xgraph_compile(xgraph_context *context, const xgraph_partition *partition, const xgraph_desc *inputs,
                             const void *const *values, size_t input_count, xgraph_executable **executable);
void xgraph_executable_destroy(xgraph_executable *executable);
/* NULL for an index that is too large. */
const xgraph_desc *xgraph_executable_output(const xgraph_executable *executable, size_t index);

/* A command that runs the executable. An input that became a constant is NULL here. No output may overlap another
 * tensor of the call. An executable never changes, and each execution has scratch memory of its own: executions may
 * overlap, on several threads or nested on one. */
xgraph_status xgraph_execute(xgraph_queue *queue, xgraph_executable *executable, xgraph_tensor *const *inputs,
                             size_t input_count, xgraph_tensor *const *outputs, size_t output_count);

/* One fused step of an executable, with its totals over the executions on profiling queues. */
typedef struct {
    const char *node;      /* the name of its main node */
    const char *operation; /* such as "MatMul+Bias+Gelu" */
    const char *backend;   /* where it runs */
    double flops;          /* of one run */
    double seconds;
    uint64_t runs;
} xgraph_step;

size_t xgraph_executable_step_count(const xgraph_executable *executable);
xgraph_status xgraph_executable_step(const xgraph_executable *executable, size_t index, xgraph_step *step);

/* Calls `visitor` for each executable that is registered with the context, oldest first. The visitor may call
 * anything: it may visit again, compile (what it adds is not visited), or destroy the executable. */
void xgraph_context_visit(xgraph_context *context, void (*visitor)(xgraph_executable *executable, void *user),
                          void *user);

/* ---- Host tasks and recordings ---- */

typedef struct {
    const void *memory;
    size_t bytes;
    bool writes;
} xgraph_range;

typedef struct {
    int (*run)(void *user); /* anything but 0 is a failure: XGRAPH_TASK_FAILED */
    void *user;
    const char *name; /* for messages and drawings; may be NULL */
    /* The host memory that it shares with other commands. With none, it is ordered with all of them. */
    const xgraph_range *ranges;
    size_t range_count;
} xgraph_host_task;

/* A command that calls the application, on the thread that submits or replays it. The task must leave its own queue,
 * and that queue's recordings, alone. */
xgraph_status xgraph_queue_host_task(xgraph_queue *queue, const xgraph_host_task *task);

/* Between these two calls, the queue's commands do not run: they become the nodes of a graph. One follows another only
 * if they share memory that one of them writes. Meanwhile the queue cannot wait or replay. */
xgraph_status xgraph_queue_begin_recording(xgraph_queue *queue);
xgraph_status xgraph_queue_end_recording(xgraph_queue *queue, xgraph_recording **recording);
/* Waits for its queue first, if a replay may still be running. A recording belongs to its queue's thread. */
void xgraph_recording_destroy(xgraph_recording *recording);

/* A command that runs a recording of this queue, with the results that its commands would give in order. The memory
 * that they use must still exist. If the recording has host tasks, or may still be running, this waits for the queue
 * first. After a failure, no host task that depends on it runs. */
xgraph_status xgraph_queue_replay(xgraph_queue *queue, xgraph_recording *recording);
/* Later replays use the memory of `to` wherever they used that of `from`. Both have the same description. */
xgraph_status xgraph_recording_rebind(xgraph_recording *recording, const xgraph_tensor *from, xgraph_tensor *to);
/* Writes the graph as a Graphviz file. Node nK is the command that was recorded K-th, counting from 0. */
xgraph_status xgraph_recording_write_dot(xgraph_recording *recording, const char *path);

#ifdef __cplusplus
}
#endif
#endif
