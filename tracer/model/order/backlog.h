/* Commands that are put off, because they can race with nothing: all that is pending is on their in-order queue, and the
 * host cannot touch their memory. Whoever takes the domain's lock makes them enter the order, so nobody can tell the
 * difference. If a wait for all of them comes first, they never do.
 *
 * All of this is called under that lock, which is then taken with domain_lock_beside_backlog. */
#ifndef TRACER_MODEL_ORDER_BACKLOG_H
#define TRACER_MODEL_ORDER_BACKLOG_H
#include "tracer/model/memory/touch.h"
#include "tracer/os/array.h"

struct held_touch {
    struct touch touch;
    struct storage *storage;
};

struct backlog {
    struct queue *queue; /* whose next command is likely to fit, or NULL. Atomic */
    ARRAY(struct put_off) commands;
    ARRAY(struct held_touch) touches;
    ARRAY(struct object_ref) waits;
    uint64_t added;             /* commands, ever */
    struct command *awaited_by; /* a probe, whose call is under way */
};

/* For a command that has just been submitted: later ones of its queue may be put off behind it. */
void backlog_open_behind(struct command *command);

/* For a draft that only waits for events, touches the device's memory and signals. Says whether the backlog has taken it
 * and what it holds, and then sets its `backlog_ticket`. This one takes the lock itself. */
bool backlog_add(struct command *draft);

/* What is known of a launch before its call is forwarded. */
struct routine_launch {
    struct domain *domain;
    struct object_ref queue, kernel;
    uint64_t overlaps_from;
};

/* The same with no draft, once the call has succeeded. `event` is a new one, or NULL. If the launch no longer fits, it
 * enters the order at once. */
void backlog_add_launch(const struct routine_launch *launch, const struct call *call, struct object *event);

/* Once the backlog has been entered: the command of such a draft, or NULL if it is complete. Fails if others follow it. */
bool backlog_find(const struct command *draft, struct command **command);

/* The first enters a probe. The second is for when its call returns, if it is `awaited_by`. */
void backlog_begin_wait(struct command *probe);
void backlog_end_wait(struct command *probe, bool has_ended);

void backlog_enter_slowly(struct domain *domain); /* for backlog_enter in domain.h */

#endif
