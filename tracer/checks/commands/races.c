/* Two commands race if they share bytes, one may write them, and neither is ordered before the other. */
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/commands/conflict.h"
#include "tracer/checks/kernels/watch.h"
#include "tracer/limits.h"

struct recent_commands {
    const struct node *nodes[2 * SEARCHED_FOR_WAITING_KERNELS];
    unsigned count;
};

/* Returns the side's own command, if that is among them. */
static const struct node *gather_recent(const struct side *side, struct recent_commands *recent)
{
    const struct node *own = NULL;
    const struct link *link = side->tick.chain ? side->tick.chain->pending.last : NULL;
    for (unsigned left = SEARCHED_FOR_WAITING_KERNELS; link && left; left--, link = link->previous) {
        const struct node *node = recent->nodes[recent->count++] = CONTAINER_OF(link, struct node, in_chain);
        own = node->own.position == side->tick.position ? node : own;
    }
    return own;
}

/* As a barrier between devices does. One that is given host memory waits for the host, whose knowledge we follow, and
 * one that is before both commands does not order them. */
static bool may_be_behind_waiting_kernel(const struct deferred *pair)
{
    struct recent_commands recent = {.count = 0};
    struct signature *kernels[COUNT_OF(recent.nodes)];
    unsigned count = 0;
    bool is_found = false;
    if (pair->earlier.context != pair->later.context)
        return false;
    domain_lock_beside_backlog(pair->domain);
    const struct node *a = gather_recent(&pair->earlier, &recent), *b = gather_recent(&pair->later, &recent);
    for (unsigned i = 0; i < recent.count; i++) {
        const struct command *command = command_of(recent.nodes[i]);
        if (command->origin.signature && command->origin.signature->is_scanned && !command->touches_host &&
            !(a && b && order_precedes(&command->node, a) && order_precedes(&command->node, b)))
            kernels[count++] = signature_hold(command->origin.signature);
    }
    lock_drop(&pair->domain->lock);
    while (count--) {
        is_found = is_found || (signature_resolve(kernels[count], pair->later.context) && kernels[count]->waits);
        signature_drop(kernels[count]);
    }
    return is_found;
}

static void report(const struct deferred *pair)
{
    const struct side *earlier = &pair->earlier, *later = &pair->later;
    bool frees = earlier->touch.mode == ACCESS_FREES || later->touch.mode == ACCESS_FREES;
    enum finding_kind kind = frees ? KIND_FREE_IN_FLIGHT : KIND_QUEUE_RACE;
    enum severity severity;
    if (!kind_is_enabled(kind) || !conflict_weigh(pair, &severity))
        return;
    bool may_wait = severity == SEVERITY_ERROR && may_be_behind_waiting_kernel(pair);
    struct finding *finding = finding_begin(kind, may_wait ? SEVERITY_WARNING : severity, later->origin.api->name,
                                            later->origin.place, earlier->origin.place);
    if (!finding)
        return;
    struct object *memory = object_recall(later->touch.object), *alias = object_recall(earlier->touch.object);
    finding_rule(
        finding, "unordered", SIDE_FACTS("later", later), SIDE_FACTS("earlier", earlier),
        FACT("later_command", command_name(&later->origin).text), FACT("later_queue", queue_name(&later->origin).text),
        FACT("earlier_command", command_name(&earlier->origin).text),
        FACT("earlier_queue", queue_name(&earlier->origin).text),
        OBJECT_FACT("event", object_recall(earlier->origin.event)),
        FACT("signals_in_vain", (bool)earlier->origin.signals_in_vain), FACT("may_be_over", conflict_may_be_over(pair)),
        FACT("may_wait", may_wait), FACT("contexts_differ", earlier->context != later->context),
        OBJECT_FACT("alias", alias != memory ? alias : NULL));
    finding_add_bytes(finding, &later->touch, pair->overlap);
    finding_add_command(finding, "enqueued", &later->origin);
    finding_add_command(finding, "previous", &earlier->origin);
    finding_add_creation(finding, memory);
    finding_add_creation(finding, alias != memory ? alias : NULL);
    finding_end(finding);
}

struct comparison {
    const struct access *later;
    unsigned compared, raced;
};

/* A blocking command is judged when it returns. What came meanwhile may have been queued behind it. And what came after
 * a free began may use a new block at the same address. */
static bool came_during(const struct access *other, const struct access *own)
{
    const struct command *command = own->command;
    if (unlikely(command->ran_from))
        return other->command->domain != command->domain ||
               (other->command->node.serial >= command->ran_from && other->command->queue != command->queue);
    if (command->node.is_probe && other->command->domain == command->domain)
        return other->command->node.serial > command->node.serial;
    return (command->node.is_probe || own->touch.mode == ACCESS_FREES) && other->arrival > own->arrival;
}

/* The driver orders these, even if two threads enqueue them at once. */
static bool never_run_together(const struct command *a, const struct command *b)
{
    if (a->queue == b->queue)
        return a->queue->in_order;
    return (a->queue->runs_alone || b->queue->runs_alone) && share_a_queue(&a->origin, &b->origin);
}

static bool may_be_ordered_unseen(const struct command *a, const struct command *b)
{
    if (a->domain != b->domain)
        return !domain_is_followed(a->domain) || order_is_adrift(&a->node) || order_is_adrift(&b->node);
    return never_run_together(a, b) || order_may_follow_unseen(&a->node, &b->node) ||
           order_may_follow_unseen(&b->node, &a->node);
}

/* Bringing a buffer up to date leaves its array as it is, but reads it. */
static bool leaves_alone(const struct access *refresh, const struct access *other)
{
    return refresh->keeps_host_bytes && refresh->storage != other->storage &&
           !(other->storage->is_plain && other->touch.mode >= ACCESS_WRITES);
}

static bool are_to_be_compared(const struct access *earlier, const struct access *later)
{
    return !earlier->is_silent && !came_during(earlier, later) && !leaves_alone(earlier, later) &&
           !leaves_alone(later, earlier) && !may_be_ordered_unseen(earlier->command, later->command);
}

static bool compare(const struct access *earlier, void *argument)
{
    struct comparison *comparison = argument;
    const struct access *later = comparison->later;
    struct domain *domain = later->command->domain;
    struct run overlap;
    if (++comparison->compared > MOST_UNORDERED_ACCESSES)
        return false;
    if (!are_to_be_compared(earlier, later) || !region_overlap(&earlier->touch.region, &later->touch.region, &overlap))
        return true;
    if (++comparison->raced > MOST_RACES)
        return false;
    /* A command behind a gate is judged late, but the advice follows the order of the program's calls. */
    bool swapped = earlier->command->domain == domain && earlier->command->node.serial > later->command->node.serial;
    struct side side = access_side(swapped ? later : earlier);
    struct deferred *pair = domain_defer(domain, report, &side, swapped ? earlier : later, overlap);
    (swapped ? &pair->earlier : &pair->later)->may_be_over = false; /* it is about to run */
    if (unlikely(process.options.kernels))
        watch_postpone(pair, (swapped ? later : earlier)->command, (swapped ? earlier : later)->command);
    return true;
}

void check_races(const struct access *access)
{
    const struct origin *origin = &access->command->origin;
    /* A view's addresses were another's until the driver took them. */
    if (access->touch.mode == ACCESS_KEEPS || access->is_silent || access->fills_view || access->is_forgotten ||
        access_each_unordered(access, access_run(access), compare, &(struct comparison){.later = access}))
        return;
    note_unchecked(origin->place, NOWHERE,
                   "%s shares its memory with too many pending commands, and was checked against some of them only",
                   command_name(origin).text);
}
