/* The latest commands that need an object other than memory, in APIs where a command keeps nothing alive. Older ones
 * are let go, which can hide a fault and invents none. Guarded by the lock of the object's domain. */
#ifndef TRACER_MODEL_ORDER_DEPENDENTS_H
#define TRACER_MODEL_ORDER_DEPENDENTS_H
#include "tracer/model/order/command.h"

/* `command` has been entered. `object` may be NULL. */
void users_add(struct object *object, struct command *command);

/* One that is in this state, or NULL. */
struct command *users_find(const struct object *object, enum node_state state);

/* For an object that has died. Takes the lock. */
void users_forget(struct object *object);

#endif
