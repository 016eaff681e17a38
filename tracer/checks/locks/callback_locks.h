/* The callback-lock rule: a callback takes a lock that was held across a call which may run it or wait for it.
 * The events that are named here call it, on any thread, holding none of our locks. */
#ifndef TRACER_CHECKS_LOCKS_CALLBACK_LOCKS_H
#define TRACER_CHECKS_LOCKS_CALLBACK_LOCKS_H
#include "tracer/checks/locks/lock_checks.h"
#include "tracer/model/order/command.h"
#include "tracer/model/threads/callback.h"

void callback_locks_registered(struct call *call, struct callback *callback);
void callback_locks_retired(struct callback *callback); /* nothing new is noted for it */
void callback_locks_freed(struct callback *callback);

void callback_locks_signal(struct call *call, struct object *event); /* by the host; takes NULL */

void callback_locks_release(struct call *call, struct object *object);   /* if the thread holds locks */
void callback_locks_wait(struct call *call, const struct command *wait); /* once it is entered */

/* A thread inside a callback takes a lock, or is about to wait for one. */
void check_lock_in_callback(struct lock_call *call);

/* Its wait goes on. Ends the process if the holder is in a driver that has stood still since the last call. `standstill`
 * starts at 0. */
void check_callback_hang(struct lock_call *call, uint64_t *standstill);

#endif
