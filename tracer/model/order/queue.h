/* A queue, or a list that executes at once. It outlives its object while it has commands. Guarded by its domain. */
#ifndef TRACER_MODEL_ORDER_QUEUE_H
#define TRACER_MODEL_ORDER_QUEUE_H
#include "tracer/model/objects/object.h"
#include "tracer/model/order/order.h"

struct tie {
    struct queue *queue, *hub;
    bool is_ahead; /* the queue has had a command since the hub's last one, and the hub's list holds it */
    struct link link;
};

struct queue {
    struct lane lane;
    uint32_t holders; /* atomic */
    bool in_order;
    bool starts_in_order;      /* even if they end in any order */
    bool is_synchronous;       /* a call that submits returns when the queue is empty */
    bool runs_alone;           /* a recording's lane, beside which the queue that executes it runs nothing */
    struct recording *capture; /* takes its commands for now, so that they do not run */
    uint64_t flushed;          /* the serial up to which its commands have been sent to the device */
    uint64_t known_since;      /* the count of sight_losses when it was made, or last got a command */
    uint64_t awaited; /* atomic: the serial of the last wait for all of them, while any callback was outstanding */
    bool is_tied;
    struct tie ties[2];
    struct list ahead; /* of a hub */
};

extern uint64_t sight_losses __attribute__((visibility("hidden"))); /* of all domains. Atomic */

/* These need no lock. */
void queue_attach(struct object *object, bool in_order, bool needs_flush);
void queue_died(struct object *object);
struct queue *queue_new(bool in_order, bool needs_flush);

static inline void queue_drop(struct queue *queue)
{
    if (likely(queue) && unlikely(ADD(queue->holders, -1) == 0))
        arena_free(queue, sizeof *queue);
}

static inline struct queue *queue_hold(struct queue *queue)
{
    if (queue)
        ADD(queue->holders, 1);
    return queue;
}

/* From now on, a command of either queue waits for all earlier ones of the other. For a new in-order queue, which may
 * have two hubs. A hub is in order too, and is never freed. Needs no lock. */
void queue_tie(struct queue *queue, struct queue *hub);
void queue_wait_for_ties(struct queue *queue, struct order *order, struct node *node);

/* Whether its next command has nothing to wait for on other queues that its last one did not. */
static inline bool queue_is_in_step(const struct queue *queue)
{
    return likely(!LOAD(queue->is_tied)) || (!queue->ahead.first && (!queue->ties[0].hub || queue->ties[0].is_ahead) &&
                                             (!queue->ties[1].hub || queue->ties[1].is_ahead));
}

static inline void queue_flush(struct queue *queue, const struct order *order)
{
    queue->flushed = larger(queue->flushed, order->last_serial);
}

#endif
