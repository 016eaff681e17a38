/* An event or fence: what a wait on it waits for. Guarded by its domain's lock, except where a function says so. */
#ifndef TRACER_MODEL_ORDER_EVENT_H
#define TRACER_MODEL_ORDER_EVENT_H
#include "tracer/model/order/command.h"

/* A signalled event has a command until that is complete. An unsignalled one has a gate once something waits. */
enum event_state { EVENT_SIGNALLED, EVENT_UNSIGNALLED };

enum event_kind {
    EVENT_MANUAL,   /* it stays signalled until it is reset */
    EVENT_RENEWING, /* it stands for the latest command that was given it, and no command needs it to exist */
    EVENT_FOREIGN,  /* others, whom we do not see, may signal and reset it */
};

/* What to wait for, or NULL. */
struct command *event_command(struct object *event);

/* Needs no lock before the command is entered. */
static inline void event_given_to(const struct object *event, struct command *command)
{
    if (unlikely(LOAD(event->as_event.kind) == EVENT_FOREIGN) && !command->resets_event && !command->tells_unseen)
        command_note_telling(command, "signals an event through which others may tell the program that it is complete");
}

/* These two do nothing to a manual event that is signalled already: waits on it go on passing. */
void event_signal_by_command(struct object *event, struct command *command);
void event_signal_by_host(struct object *event, bool failed);

/* For a command that `signals_in_vain`, also when it is unblocked: behind an unknown wait, it may run after a reset. */
void event_doubt_vain_signal(const struct command *command);

/* From now on it counts as foreign. `why` follows the name of the function of `by`. */
void event_give_up(struct object *event, const struct origin *by, const char *why);

/* `by` says who does it. */
void event_reset_by_host(struct object *event, const struct origin *by);

/* A command that resets takes effect as it is entered. That is wrong if it runs much later, so these keep it in the
 * order, or give up. The first is called while it is told what to wait for, and the last while a waiter is. */
void event_reset_follows_signal(struct object *event, struct command *reset);
void event_reset_by_command(struct object *event, struct command *reset);
void event_wait_for_reset(struct object *event, struct command *waiter);

/* The host has seen it signalled, without a wait of ours. */
void event_seen_signalled(struct object *event);

/* For a command that is complete. */
void event_let_go(struct command *command);

/* These two take the lock. */
bool event_is_blocked(struct object *event);
void event_died(struct object *event);

#endif
