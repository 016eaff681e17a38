/* Commands that were recorded to be executed later, any number of times. Each is kept as its adapter built it, and
 * never entered: an execution enters copies. Guarded by its domain's lock, except where a function says otherwise. */
#ifndef TRACER_MODEL_RECORDING_H
#define TRACER_MODEL_RECORDING_H
#include "tracer/model/command.h"

struct recorded {
    struct command *command;
    uint32_t label;                  /* by which later ones name it, if the API has such */
    uint32_t first_edge, edge_count; /* its part of the recording's edges */
};

struct recording {
    struct domain *domain;
    bool in_order;
    bool was_edited; /* in ways that we do not follow, so that its kernels and their memory are unknown */
    struct recorded *items;
    uint32_t *edges;      /* the indexes of the items that an item waits for */
    struct object **kept; /* pinned, in APIs where a recorded command keeps its objects alive */
    uint32_t count, capacity, edge_count, edge_capacity, kept_count, kept_capacity;

    /* An execution has a lane of its own, so that barriers end with it. One that follows the last on its queue takes
     * over that lane: a new one each time would widen the clocks without end. */
    struct queue *lane;
    uint32_t lane_queue_number;
    const struct object_type *lane_queue_type;
};

/* These three take the lock themselves, and the last two take NULL. The first gives NULL if there is no context. */
struct recording *recording_new(const struct object *owner, bool in_order);
void recording_clear(struct recording *recording);
void recording_free(struct recording *recording);

/* Takes over the command. */
void recording_add(struct recording *recording, struct command *command, uint32_t label);

/* The last item waits for the one with this label. False if there is none. */
bool recording_add_edge(struct recording *recording, uint32_t label);

/* A copy of a recorded command, for `queue`, which may be NULL. */
struct command *recording_copy_command(const struct recording *recording, const struct command *recorded,
                                       struct queue *queue);

#endif
