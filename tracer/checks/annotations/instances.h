/* Who is inside which instance: reentrant-execution and concurrent-use. Any thread may call this, under no lock. */
#ifndef TRACER_CHECKS_ANNOTATIONS_INSTANCES_H
#define TRACER_CHECKS_ANNOTATIONS_INSTANCES_H
#include "tracer/model/objects/object.h"

/* What a use tolerates while it lasts. */
enum use_mode {
    USE_EXCLUSIVE = 0,
    USE_ALLOWS_NESTING = 1, /* another use on the same thread */
    USE_ALLOWS_THREADS = 2, /* uses on other threads */
    USE_SHARED = USE_ALLOWS_NESTING | USE_ALLOWS_THREADS,
};

struct use_rule {
    enum use_mode mode;
    const char *verb;         /* "executed" */
    const char *threads_help; /* what to do about a concurrent use, or NULL for the usual */
};

/* A use that lasts until the wrapped call returns. `object` names it in reports, or else `what` does. */
void instance_enter_for_call(struct call *call, const void *instance, struct object *object, const char *what,
                             const struct use_rule *rule);
void instance_leave_for_call(struct call *call, const void *instance);

/* A use between two calls that the program makes itself. It may fail to make the second. */
void instance_enter(struct call *call, const void *instance, const char *what);
void instance_leave(struct call *call, const void *instance);

/* The object works in memory of the thread that created it, and the call is on another. */
void report_scratchpad_of_other_thread(struct call *call, struct object *object);

#endif
