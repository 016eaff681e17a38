#include "tracer/model/order/queue.h"

#include "tracer/model/order/domain.h"

uint64_t sight_losses;

struct queue *queue_new(bool in_order, bool needs_flush)
{
    struct queue *queue = arena_alloc(sizeof *queue);
    *queue = (struct queue){.holders = 1, .in_order = in_order, .flushed = needs_flush ? 0 : UINT64_MAX};
    queue->known_since = LOAD(sight_losses);
    return queue;
}

void queue_attach(struct object *object, bool in_order, bool needs_flush)
{
    object->as_queue = queue_new(in_order, needs_flush);
    object_number(object);
}

/* Nothing more will come after its last command. If that is its only one, no call that adds another is under way. */
static void let_go_of_last(struct queue *queue, struct domain *domain)
{
    domain_lock(domain);
    if (LOAD(queue->holders) == 2 && !queue->is_tied)
        order_close_lane(&domain->order, &queue->lane);
    domain_unlock(domain);
}

void queue_died(struct object *object)
{
    if (object->as_queue && domain_of(object))
        let_go_of_last(object->as_queue, domain_of(object));
    queue_drop(object->as_queue);
    object->as_queue = NULL;
}
