/* The threads that still run when the process exits, and what they may be about to release. For the thread that exits,
 * under no lock. */
#ifndef TRACER_CHECKS_LIFETIME_RUNNING_THREADS_H
#define TRACER_CHECKS_LIFETIME_RUNNING_THREADS_H
#include "tracer/model/objects/object.h"

/* A thread that might release a handle. */
struct releaser {
    enum { RELEASER_NONE, RELEASER_IDLE, RELEASER_AT_WORK } state; /* an idle one may have kept it for its next job */
    int thread;                                                    /* RECORD_NO_THREAD for a callback that is due */
};

/* An interpreter does not finalize what its daemon threads hold, and they may be gone or stopped by now. Atomic. */
extern bool interpreter_has_started_threads;

void running_threads_list(void);
struct releaser possible_releaser(const struct object *object);

#endif
