/* A back end is one table. To add one, give it a sub-folder of runtime/ and a row in context.c. The core has checked
 * every argument, and holds no lock, when it calls these. */
#ifndef RUNTIME_CORE_BACKEND_H
#define RUNTIME_CORE_BACKEND_H
#include "runtime/core/traced.h"
#include "runtime/plan/plan.h"

/* An entry marked optional may be NULL. Each `close` and `discard` is called if its object's pointer has been set,
 * even by an opening function that then failed. */
struct backend {
    const char *name;
    /* Optional: it has one device, of its own name. */
    xgraph_status (*list)(const struct backend *backend, void (*visitor)(int device, const char *name, void *user),
                          void *user);
    /* Sets context->device. */
    xgraph_status (*open)(xgraph_context *context, int device);
    void (*close)(xgraph_context *context); /* optional */

    /* The context's default allocator: addresses that can be added to, aligned to MEMORY_ALIGNMENT. Back ends take
     * their own memory with context_allocate, like everyone else. */
    void *(*allocate)(xgraph_context *context, size_t bytes);
    void (*free)(xgraph_context *context, void *memory);
    /* Optional. Checks that a tensor's memory is of a kind that the device can use. */
    xgraph_status (*check_memory)(xgraph_context *context, const void *memory, size_t bytes);

    /* Optional: all are. The back end runs any other step with cpu_evaluate. */
    bool (*supports)(const xgraph_context *context, const struct step *step);
    /* Copies the plan's constants to the device, and sets executable->program and workspace_bytes. */
    xgraph_status (*compile)(xgraph_executable *executable);
    void (*discard)(xgraph_executable *executable);
    /* Optional. They look after instance->state, for what executions must not share, such as kernel arguments. */
    xgraph_status (*open_instance)(struct xgraph_instance *instance);
    void (*close_instance)(struct xgraph_instance *instance);

    /* Optional. They look after queue->state. */
    xgraph_status (*open_queue)(xgraph_queue *queue);
    void (*close_queue)(xgraph_queue *queue);
    /* Commands run in order. Whatever `submit` needs of the command and of instance->buffers, it takes at once. */
    xgraph_status (*submit)(xgraph_queue *queue, const struct xgraph_command *command);
    /* NULL if `submit` runs the command to its end. Otherwise the queue keeps instances until this has returned. */
    xgraph_status (*wait)(xgraph_queue *queue);
    const struct replayer *replayer; /* NULL if `wait` is: recordings then go through `submit` */
};

#endif
