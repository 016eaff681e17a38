/* How sure it is that two accesses to the same bytes conflict. For checks that were deferred: hold no lock. */
#ifndef TRACER_CHECKS_COMMANDS_CONFLICT_H
#define TRACER_CHECKS_COMMANDS_CONFLICT_H
#include "tracer/checks/describe.h"
#include "tracer/model/order/domain.h"

/* False if they do not conflict, or if that cannot be told, which is then noted as unchecked. */
bool conflict_weigh(const struct deferred *pair, enum severity *severity);

/* "clEnqueueFillBuffer writes", "argument 0 (in) of kernel twice reads" */
struct name conflict_side_name(const struct side *side);

#endif
