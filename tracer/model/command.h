/* Something that a queue executes, or that the host waits like one. One thread builds it; from command_enter on it is
 * guarded by its domain's lock. */
#ifndef TRACER_MODEL_COMMAND_H
#define TRACER_MODEL_COMMAND_H
#include "tracer/model/domain.h"
#include "tracer/model/queue.h"

enum { COMMAND_INLINE_WAITS = 2 };

struct command {
    struct node node;
    struct origin origin; /* `event` is the one that it signals */
    struct domain *domain;
    struct queue *queue; /* NULL for a gate, and for a wait on events alone */
    struct list accesses;
    struct object *held_by; /* the event that leads to it */
    struct object_ref *waits, inline_waits[COMMAND_INLINE_WAITS];
    uint32_t wait_count, wait_capacity;

    bool blocks;             /* its call returns once it is complete */
    bool may_time_out;       /* ... or before that, with a failure */
    bool ended_anyway;       /* ... or with a failure, though it is complete */
    bool waits_for_queue;    /* for all that came before it, also on an out-of-order queue */
    bool holds_back_queue;   /* all that comes after it waits for it */
    bool waits_for_unknown;  /* for something whose place in the order we do not know */
    bool touches_any_memory; /* host code, or a kernel with plain host pointers */
    bool holds_itself;       /* while it has accesses, or something else needs to see it complete */
    struct callback *runs;   /* the function that the command consists of */
    struct record_trace_command *traced;
    uint64_t launch_stamp; /* with --deep: see handover.h */
};

extern const struct order_client command_order_client;

/* `queue` may be NULL. */
struct command *command_new(struct domain *domain, struct queue *queue, const struct origin *origin);
void command_add_wait(struct command *command, struct object_ref event);
struct access *command_add_access(struct command *command, struct storage *storage, const struct touch *touch);

/* The rest is called under the lock, and command_drop is also how to discard one that was never entered. */

/* Puts it into the order. A probe only waits: its accesses are judged by command_finish_probe. */
void command_enter(struct command *command, bool as_probe);
void command_finish_probe(struct command *command);

/* A probe, entered, that waits for what this command would. */
struct command *command_enter_probe_like(const struct command *command);

/* For a command that will not run after all. */
void command_drop_accesses(struct command *command);

static inline void command_drop(struct command *command)
{
    order_drop(&command->domain->order, &command->node);
}

static inline struct command *command_of(const struct node *node)
{
    return LIST_ITEM(node, struct command, node);
}

static inline struct side access_side(const struct access *access)
{
    return (struct side){access->command->origin, access->touch};
}

#endif
