#include "tracer/model/order/queue.h"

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

void queue_died(struct object *object)
{
    queue_drop(object->as_queue);
    object->as_queue = NULL;
}
