/* Who is inside which instance: reentrant-execution and concurrent-use. Any thread may call this, under no lock. */
#ifndef TRACER_CHECKS_ANNOTATIONS_CLAIMS_H
#define TRACER_CHECKS_ANNOTATIONS_CLAIMS_H
#include "tracer/model/objects/object.h"

/* What a use tolerates while it lasts. */
enum claim_mode {
    CLAIM_EXCLUSIVE = 0,
    CLAIM_ALLOWS_NESTING = 1, /* another use on the same thread */
    CLAIM_ALLOWS_THREADS = 2, /* uses on other threads */
    CLAIM_SHARED = CLAIM_ALLOWS_NESTING | CLAIM_ALLOWS_THREADS,
};

struct claim_rule {
    enum claim_mode mode;
    const char *verb;         /* "executed" */
    const char *threads_help; /* what to do about a concurrent use, or NULL for the usual */
};

/* A use that lasts until the wrapped call returns. `object` names it in reports, or else `what` does. */
void claim_for_call(struct call *call, const void *instance, struct object *object, const char *what,
                    const struct claim_rule *rule);
void claim_end_for_call(struct call *call, const void *instance);

/* A use between two calls that the program makes itself. It may fail to make the second. */
void claim_declare(struct call *call, const void *instance, const char *what);
void claim_end_declared(struct call *call, const void *instance);

#endif
