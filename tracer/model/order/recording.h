/* Commands that were recorded to be executed later, any number of times. They are kept in flat arrays, from which each
 * execution makes commands. Guarded by its domain's lock, except where a function says otherwise. */
#ifndef TRACER_MODEL_ORDER_RECORDING_H
#define TRACER_MODEL_ORDER_RECORDING_H
#include "tracer/model/order/draft.h"

/* An item's part of one of the recording's arrays. */
struct part {
    uint32_t first, count;
};
#define PART_EACH(index, part) for (uint32_t index = (part).first; (index) < (part).first + (part).count; (index)++)

struct recorded {
    const char *function;
    struct place place;
    struct signature *signature;
    struct object_ref event, kernel;
    struct part touches, waits, edges;
    uint32_t label; /* by which later ones name it, if the API has such */
    bool waits_for_queue : 1, holds_back_queue : 1, waits_for_unknown : 1, touches_any_memory : 1, resets_event : 1;
    bool tells_unseen : 1, may_outlive_event : 1;
};

struct recording {
    struct domain *domain;
    struct object *owner;
    bool in_order;
    bool was_edited;       /* in ways that we do not follow, so that its kernels and their memory are unknown */
    uint32_t run_by_call;  /* so many of its first items are complete when the call that executes it returns */
    uint32_t told_of;      /* so many of its first items end with the last that `tells_unseen` */
    const char *stored_as; /* what reports call its memory, if not by command and parameter */
    ARRAY(struct recorded) items;
    ARRAY(struct touch) touches;
    ARRAY(struct object_ref) waits;
    ARRAY(uint32_t) edges;       /* the indexes of the items that an item waits for */
    ARRAY(struct object *) kept; /* pinned, in APIs where a recorded command keeps its objects alive */

    /* An execution has a lane of its own, so that barriers end with it. One that follows the last on its queue takes
     * over that lane: a new one each time would widen the clocks without end. */
    struct queue *lane;
    uint32_t lane_queue_number;
    const struct object_type *lane_queue_type;
};

/* These three take the lock themselves, and the last two take NULL. The first gives NULL if there is no context. */
struct recording *recording_new(struct object *owner, bool in_order);
void recording_clear(struct recording *recording);
void recording_free(struct recording *recording);

/* Ends the draft. */
struct recorded *recording_add(struct recording *recording, struct command *draft, uint32_t label);

/* The last item waits for the one with this label. False if there is none. */
bool recording_add_edge(struct recording *recording, uint32_t label);

/* Into an empty one, of an API whose recordings keep nothing alive. */
void recording_copy(struct recording *copy, const struct recording *original);

/* Touches with the bytes, object and `argument` of `from` get the bytes and object of `to`. Takes the lock. */
void recording_replace_memory(struct recording *recording, const struct touch *from, const struct touch *to);

/* The command that ends its last execution, unless that is complete. */
static inline struct node *recording_end(const struct recording *recording)
{
    return recording->lane ? LIST_ITEM(recording->lane->lane.leaves.last, struct node, in_lane) : NULL;
}

/* Gives the command all that an execution may write of host memory. */
void recording_add_host_writes(struct recording *recording, struct command *command);

/* The command that executes an item on the recording's lane, as a part of `outer`. Its edges are left to the caller. */
struct command *recording_make_command(const struct recording *recording, const struct recorded *item,
                                       const struct origin *outer);

#endif
