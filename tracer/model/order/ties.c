/* Queues that wait for each other with no event: see queue_tie. */
#include "tracer/model/order/queue.h"

void queue_tie(struct queue *queue, struct queue *hub)
{
    queue->ties[queue->ties[0].hub != NULL] = (struct tie){.queue = queue, .hub = hub};
    queue->is_tied = true;
    STORE(hub->is_tied, true);
}

static void wait_for_queue(struct order *order, struct node *node, const struct queue *queue)
{
    LIST_EACH (struct node, leaf, queue->lane.leaves, in_lane)
        order_wait_for(order, node, leaf);
}

static void unlist(struct tie *tie)
{
    list_remove(&tie->hub->ahead, &tie->link);
    tie->is_ahead = false;
    queue_drop(tie->queue);
}

/* A hub may never get a command, while queues come and go. So each newcomer lets two that are idle leave. */
static void list(struct tie *tie)
{
    struct list *ahead = &tie->hub->ahead;
    for (int turn = 0; turn < 2 && ahead->first; turn++) {
        struct tie *first = CONTAINER_OF(ahead->first, struct tie, link);
        if (first->queue->lane.leaves.first) {
            list_remove(ahead, &first->link);
            list_append(ahead, &first->link);
        } else {
            unlist(first);
        }
    }
    queue_hold(tie->queue);
    tie->is_ahead = true;
    list_append(ahead, &tie->link);
}

void queue_wait_for_ties(struct queue *queue, struct order *order, struct node *node)
{
    for (struct link *link = queue->ahead.first, *next; link; link = next) {
        struct tie *tie = CONTAINER_OF(link, struct tie, link);
        next = link->next;
        wait_for_queue(order, node, tie->queue);
        if (!node->is_probe || !tie->queue->lane.leaves.first)
            unlist(tie);
    }
    for (struct tie *tie = queue->ties; tie < queue->ties + COUNT_OF(queue->ties); tie++) {
        if (!tie->hub || tie->is_ahead)
            continue;
        wait_for_queue(order, node, tie->hub);
        if (!node->is_probe)
            list(tie);
    }
}
