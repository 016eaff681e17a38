/* The events of command lists and buffers that are recorded once and executed many times. As in events.h, every
 * function takes NULL objects and recordings. */
#ifndef TRACER_EVENTS_RECORDINGS_H
#define TRACER_EVENTS_RECORDINGS_H
#include "tracer/events/events.h"
#include "tracer/model/order/recording.h"

/* Begins a command as on_command does, but one that does not run yet. The usual roles then describe it. */
void on_record(struct call *call, struct recording *recording);

/* Its call has succeeded. It gets `label`, and waits for the earlier commands that have the labels in `after`. */
void on_recorded(struct call *call, struct recording *recording, uint32_t label, const uint32_t *after, uint32_t count);

/* Its launches have been given other kernels or arguments. */
void on_recording_edited(struct call *call, struct recording *recording);

/* Its commands have been given other events, so the recorded ones may be gone by the next execution. */
void on_recording_events_replaced(struct recording *recording);

/* The driver has told the program that its last execution is over. */
void on_recording_idle(struct recording *recording);

void on_recording_copied(struct recording *copy, const struct recording *original);

/* The call needs all that the recording names. `refusal` is the status for a stored handle that was released so long
 * ago that its type is forgotten. */
void on_recording_use(struct call *call, struct recording *recording, int refusal);

/* The same, and the call's command executes it, after those that it was given before. It then stands for their end. */
void on_replay(struct call *call, struct recording *recording, int refusal);

/* For commands.c, under the domain's lock: enters the copies, and then the command. The second forgets them. */
void replay_enter(struct command *command);
void replay_discard(struct command *command);

#endif
