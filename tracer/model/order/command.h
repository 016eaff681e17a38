/* Something that a queue executes, or that the host waits like one. One thread builds it; from command_enter on it is
 * guarded by its domain's lock. */
#ifndef TRACER_MODEL_ORDER_COMMAND_H
#define TRACER_MODEL_ORDER_COMMAND_H
#include "tracer/model/order/domain.h"
#include "tracer/model/order/queue.h"

enum { COMMAND_INLINE_WAITS = 2 };

/* Whether the driver may be at work on it, and whether that may need the host's help to end. */
enum running { RUNNING_NO, RUNNING_MAYBE, RUNNING_FOR_HOST };

struct command {
    struct node node;
    struct origin origin; /* `event` is the one that it signals */
    struct domain *domain;
    struct queue *queue; /* NULL for a gate, and for a wait on events alone */
    struct list accesses;
    struct object *held_by;           /* the event that leads to it */
    ARRAY(struct held_touch) touches; /* of a draft */
    struct object_ref *waits, inline_waits[COMMAND_INLINE_WAITS];

    /* A draft is reused by zeroing all from here on. */
    uint32_t wait_count, wait_capacity;
    struct command *const *after; /* others that it waits for; valid until it is entered */
    uint32_t after_count;
    struct object_ref owner, kernel; /* the queue or list that it was given to, and what it launches */
    struct list replays;             /* the recordings that it executes */
    struct command *prologue;        /* the marker before those, until its call returns */
    uint64_t ran_from;               /* it ran during its call, at some time since this serial was given out; or 0 */
    struct command *awaited;         /* for the wait of a synchronous queue: what its call has submitted */
    uint64_t backlog_ticket;         /* of a draft that the backlog has taken, and of its command; or 0 */

    bool blocks;             /* its call returns once it is complete */
    bool may_time_out;       /* ... or before that, with a failure */
    bool ended_anyway;       /* ... or with a failure, though it is complete */
    bool waits_for_queue;    /* for all that came before it, also on an out-of-order queue */
    bool holds_back_queue;   /* all that comes after it waits for it */
    bool waits_for_unknown;  /* for something whose place in the order we do not know */
    bool tells_unseen;       /* others may learn of its end, and tell the program, in a way that we do not see */
    bool touches_host;       /* it has an access to memory that the host may use too */
    bool is_observed;        /* the observer needs to see it complete */
    uint8_t flag_count;      /* of the things that it may write, and the host may poll; at most 2 */
    bool has_atomic_flag;    /* one of them is made for that */
    bool touches_any_memory; /* host code, or a kernel with plain host pointers */
    bool may_poll_host;      /* a kernel that counts among the host functions */
    bool holds_itself;       /* while it has accesses, or something else needs to see it complete */
    bool resets_event;       /* instead of signalling it */
    bool is_draft;           /* see draft.h */
    bool is_recorded;        /* ... for a recording */
    bool is_marker;          /* it is ours, and only carries order */
    bool was_rejected;       /* its call failed after it had been entered */
    bool is_unchecked;       /* it may be complete without our knowing, and stays only for the order that it carries */
    bool may_open_unseen;    /* a gate that may be open without our knowing */
    struct callback *runs;   /* the function that the command consists of */
    struct record_trace_command *traced;
    struct inspection *inspection; /* with --deep */
    struct watch *watch;           /* with --kernels */
    bool was_offered_for_inspection;
    uint8_t running;       /* with --deep: enum running */
    uint64_t launch_stamp; /* with --deep: see handover.h */
};

extern const struct order_client command_order_client;

/* With no origin yet. `queue` may be NULL. */
ALWAYS_INLINE struct command *command_new_blank(struct domain *domain, struct queue *queue)
{
    queue_hold(queue);
    struct command *command = arena_alloc(sizeof *command);
    command->node.references = 1;
    command->domain = domain;
    command->queue = queue;
    command->waits = command->inline_waits;
    return command;
}

struct command *command_new(struct domain *domain, struct queue *queue, const struct origin *origin);
struct command *command_new_marker(const struct command *part_of, struct queue *queue);
void command_add_wait(struct command *command, struct object_ref event);
struct touch *command_add_touch(struct command *command, struct storage *storage); /* for the caller to fill in */

/* Neither is for a recording's draft. The first turns another into a command, and the second takes over a hold. */
struct access *command_add_access(struct command *command, struct storage *storage, const struct touch *touch);
struct access *command_new_access(struct command *command, struct storage *storage);

/* The rest is called under the lock, and command_drop is also how to discard one that was never entered. */

/* Puts it into the order. A probe only waits: its accesses are judged by command_finish_probe. */
void command_enter(struct command *command, bool as_probe);
void command_finish_probe(struct command *command);

/* For one that is pending: the program may learn unseen what its flags and `tells_unseen` allow. */
void command_tell(struct command *command);

/* The same for one that has yet to be entered: it may run, and tell another thread so, before its call returns. */
void command_tell_early(const struct command *command, bool tells_unseen);

/* submission.c. The first enters a command that a queue executes, with what its start holds back and the objects that
 * it needs. The last is for one whose call has failed since. */
void command_submit(struct command *command);
void command_enter_after(struct command *command, struct command *const *earlier, uint32_t count);
void command_take_back(struct command *command);

/* The order of the domain is not known for a while, or for good. Says so. `why` follows the name of the function. */
void give_up_order(struct domain *domain, const struct origin *by, const char *why, bool for_good);

/* Sets `tells_unseen`, and says so. Needs no lock before the command is entered. */
void command_note_telling(struct command *command, const char *how);

/* Programs destroy a list once its work is done, and do not wait for a mere signal or reset at its end. */
static inline bool command_needs_its_list(const struct command *command)
{
    return command->origin.api->children_need_parent &&
           (command->accesses.first || command->kernel.object || command->node.state == NODE_BLOCKED);
}

/* A probe, entered, that waits for what this command would. */
struct command *command_enter_probe_like(const struct command *command);

/* For a command that will not run after all. */
void command_drop_accesses(struct command *command);

/* For a pending access that no later check needs. Its command may be freed. */
void command_drop_access(struct access *access);

static inline void command_drop(struct command *command)
{
    order_drop(&command->domain->order, &command->node);
}

static inline struct command *command_of(const struct node *node)
{
    return LIST_ITEM(node, struct command, node);
}

/* A kernel's own flag can vouch for its other accesses to memory that the host sees at once, and an atomic one for all.
 * Needs no lock. */
static inline bool access_may_be_over(const struct access *access)
{
    const struct command *command = access->command;
    return order_is_exposed(&command->node) || command->runs ||
           (command->origin.signature &&
            (command->has_atomic_flag || (access->storage->is_on_host && command->flag_count > access->may_be_flag)));
}

static inline struct side access_side(const struct access *access)
{
    return (struct side){access->command->origin,
                         access->touch,
                         access->command->domain->context,
                         {LOAD(access->command->node.own.chain), LOAD(access->command->node.own.position)},
                         access_may_be_over(access)};
}

#endif
