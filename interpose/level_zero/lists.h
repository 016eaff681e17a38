/* Command lists, and the roles of the calls that append to them. */
#ifndef INTERPOSE_LEVEL_ZERO_LISTS_H
#define INTERPOSE_LEVEL_ZERO_LISTS_H
#include "interpose/level_zero/level_zero.h"
#include "tracer/events/annotations.h"
#include "tracer/events/recordings.h"

/* An immediate list has a queue, and a regular one a recording. */
struct ze_list {
    struct queue *queue;
    struct recording *recording;
    int changed_by; /* the last thread. Atomic */
};

static inline struct ze_list *ze_list_of(const struct object *list)
{
    static struct ze_list unknown;
    return list && list->as_other ? list->as_other : &unknown;
}

/* Begins a command, and returns the list. */
struct object *ze_begin_append(struct call *call, ze_command_list_handle_t handle);

static inline void ze_end_append(struct call *call, struct recording *recording)
{
    if (recording)
        on_recorded(call, recording, 0, NULL, 0);
}

/* transfers.c: for memory of which only the start is known. */
void ze_access_from(struct call *call, const void *pointer, enum access_mode mode, const char *parameter);

/* No other thread may use the list during the call. */
void ze_enter_list(struct call *call, struct object *list);
#define HAS_LIST_TO_ITSELF                                     \
    (!scratch.subject  ? (void)0                               \
     : phase == BEFORE ? ze_enter_list(&call, scratch.subject) \
                       : instance_leave_for_call(&call, hCommandList))

#define EVENT_PARAMETERS (ze_event_handle_t) hSignalEvent, (uint32_t)numWaitEvents, (ze_event_handle_t *)phWaitEvents

/* APPENDS comes first in the row of a command, and EVENTS last. */
#define APPENDS APPENDS_FROM_ANY_THREAD, HAS_LIST_TO_ITSELF
#define APPENDS_FROM_ANY_THREAD                                          \
    BEFORE_CALL(scratch.subject = ze_begin_append(&call, hCommandList)), \
        ON_SUCCESS(ze_end_append(&call, ze_list_of(scratch.subject)->recording))
#define WAITS(count, events) BEFORE_CALL((count) ? on_wait_list(&call, &ze_events, events, count, #events) : (void)0)
#define SIGNALS(type, event) BEFORE_CALL((event) ? ze_signal(&call, &(type), event, #event) : (void)0)
#define EVENTS WAITS(numWaitEvents, phWaitEvents), SIGNALS(ze_events, hSignalEvent)

static inline void ze_signal(struct call *call, const struct object_type *type, const void *event,
                             const char *parameter)
{
    struct object *object = on_use(call, type, event, parameter);
    if (!call->refusal)
        on_signal(call, object);
}

#endif
