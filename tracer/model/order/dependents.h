/* The commands that need an object other than memory, in APIs where a command keeps nothing alive. Guarded by the lock
 * of the object's domain. */
#ifndef TRACER_MODEL_ORDER_DEPENDENTS_H
#define TRACER_MODEL_ORDER_DEPENDENTS_H
#include "tracer/model/order/command.h"

/* Some may be complete. One that a later one stands for may be left out. */
struct dependents {
    ARRAY(struct command *) commands;
    uint32_t next_sweep;
};

/* `command` has been entered. `object` may be NULL. */
void dependents_add(struct object *object, struct command *command);

/* The next one in this state from `*index` on, or NULL. */
struct command *dependents_next(const struct object *object, enum node_state state, uint32_t *index);

static inline struct command *dependents_find(const struct object *object, enum node_state state)
{
    return dependents_next(object, state, &(uint32_t){0});
}

/* For an object that has died. Takes the lock. */
void dependents_forget(struct object *object);

#endif
