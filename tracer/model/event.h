/* An event or fence: what a wait on it waits for. Guarded by its domain's lock, except where a function says so. */
#ifndef TRACER_MODEL_EVENT_H
#define TRACER_MODEL_EVENT_H
#include "tracer/model/command.h"

/* A signalled event has a command until that is complete. An unsignalled one has a gate once something waits. */
enum event_state { EVENT_SIGNALLED, EVENT_UNSIGNALLED };

/* What to wait for, or NULL. */
struct command *event_command(struct object *event);

/* These two do nothing to an event that is signalled already: waits on it go on passing. */
void event_signal_by_command(struct object *event, struct command *command);
void event_signal_by_host(struct object *event, bool failed);

void event_reset(struct object *event);

/* For a command that is complete. */
void event_let_go(struct command *command);

/* These two take the lock. */
bool event_is_blocked(struct object *event);
void event_died(struct object *event);

#endif
