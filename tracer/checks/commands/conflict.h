/* The one rule that makes an error, a warning or a note of two accesses to the same bytes, by how sure they are.
 * For checks that were deferred: hold no lock. */
#ifndef TRACER_CHECKS_COMMANDS_CONFLICT_H
#define TRACER_CHECKS_COMMANDS_CONFLICT_H
#include "tracer/checks/describe.h"
#include "tracer/model/order/domain.h"

/* False if they do not conflict, or if that cannot be told, which is then noted as unchecked. */
bool conflict_weigh(const struct deferred *pair, enum severity *severity);

static inline bool conflict_may_be_over(const struct deferred *pair)
{
    return pair->earlier.may_be_over || pair->later.may_be_over;
}

/* The facts `key`, who accesses the memory, and `key`_does, as in "reads". */
#define SIDE_FACTS(key, side)                                       \
    FACT(key, accessor_name(&(side)->origin, &(side)->touch).text), \
        FACT(key "_does", mode_verb(touch_mode(&(side)->origin, &(side)->touch)))

#endif
