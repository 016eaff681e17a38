/* The threads that still run when the process exits, and what they may be about to release. For the thread that exits,
 * under no lock. */
#ifndef TRACER_CHECKS_LIFETIME_RUNNING_THREADS_H
#define TRACER_CHECKS_LIFETIME_RUNNING_THREADS_H
#include "tracer/model/objects/object.h"

/* A thread that might release a handle, and how many handles of one place it accounts for. More have piled up. */
struct releaser {
    int thread;            /* RECORD_NO_THREAD for a callback that is due */
    uint64_t most_handles; /* 0 if there is no such thread */
};

/* An interpreter does not finalize what its daemon threads hold, and they may be gone or stopped by now. Atomic. */
extern bool interpreter_has_started_threads;

void running_threads_list(void);
struct releaser possible_releaser(const struct object *object);

#endif
