/* The calls that libxgraph makes to itself for its memory, commands, instances, borrows and locks. They are exported,
 * and always called through the PLT, so that a preloaded library can wrap them. They are not for applications, and may
 * change with any version. The library also calls its own xgraph_queue_wait through the PLT. */
#ifndef RUNTIME_CORE_TRACED_H
#define RUNTIME_CORE_TRACED_H
#include "runtime/xgraph.h"

#include <pthread.h>

/* All memory of a context, the application's xgraph_allocate included. NULL if there is none. */
void *xgraph_traced_allocate(xgraph_context *context, size_t bytes);
void xgraph_traced_free(xgraph_context *context, void *memory);

struct xgraph_access {
    void *memory;
    size_t bytes;
    bool writes;
};

enum xgraph_command_kind { XGRAPH_COMMAND_WRITE, XGRAPH_COMMAND_READ, XGRAPH_COMMAND_EXECUTE };

/* It lives only until it has been submitted. */
struct xgraph_command {
    enum xgraph_command_kind kind;
    /* A copy: its source and its destination. An execution: its inputs (NULL for a constant one), then its outputs. */
    const struct xgraph_access *accesses;
    size_t access_count;
    struct xgraph_instance *instance; /* of an execution */
};

/* Hands a checked command to the queue's back end. */
xgraph_status xgraph_traced_submit(xgraph_queue *queue, const struct xgraph_command *command);

/* An execution has the instance to itself from enter to leave, which are on one thread. */
void xgraph_traced_enter(const struct xgraph_instance *instance);
void xgraph_traced_leave(const struct xgraph_instance *instance);

/* A tensor begins and ceases to follow a description that it does not own. Borrows of one description nest. */
void xgraph_traced_borrow(const xgraph_desc *desc);
void xgraph_traced_give_back(const xgraph_desc *desc);

/* The locks of the registry and of the instance pools. */
void xgraph_traced_lock(pthread_mutex_t *lock);
void xgraph_traced_unlock(pthread_mutex_t *lock);

#endif
