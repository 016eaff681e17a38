/* The threads that still run when the process exits. What they hold, they may be about to release. For the thread that
 * exits, under no lock. */
#ifndef TRACER_CHECKS_LIFETIME_SURVIVORS_H
#define TRACER_CHECKS_LIFETIME_SURVIVORS_H
#include "tracer/model/objects/object.h"

struct survivor {
    int number;   /* no thread's, for a callback that is due */
    bool is_busy; /* else it waits for another thread of the program, as those of a pool do between jobs */
};

void survivors_list(void);

/* The one that made the object, a busy one that has used it lately, or a driver's that runs a callback; or NULL. */
const struct survivor *survivor_with(const struct object *object);

#endif
