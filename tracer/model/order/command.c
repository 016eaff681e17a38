#include "tracer/model/order/command.h"

#include "tracer/checks/commands/checks.h"
#include "tracer/deep/destination.h"
#include "tracer/deep/inspection.h"
#include "tracer/events/trace.h"
#include "tracer/log/finding.h"
#include "tracer/model/memory/host_span.h"
#include "tracer/model/order/event.h"
#include "tracer/model/order/recording.h"
#include "tracer/model/threads/handover.h"
#include "tracer/os/other_tools.h"

#include <string.h>

enum { MOST_PENDING = 1 << 16 };

struct command *command_new(struct domain *domain, struct queue *queue, const struct origin *origin)
{
    struct command *command = command_new_blank(domain, queue);
    command->origin = *origin;
    signature_hold(origin->signature);
    return command;
}

void command_add_wait(struct command *command, struct object_ref event)
{
    if (command->wait_count >= COMMAND_INLINE_WAITS) {
        bool moves_out = command->waits == command->inline_waits;
        command->waits =
            arena_grow(moves_out ? NULL : command->waits, sizeof event, command->wait_count, &command->wait_capacity);
        if (moves_out)
            memcpy(command->waits, command->inline_waits, sizeof command->inline_waits);
    }
    command->waits[command->wait_count++] = event;
}

struct access *command_add_access(struct command *command, struct storage *storage, const struct touch *touch)
{
    struct touch *added = command_add_touch(command, storage);
    *added = *touch;
    return command->is_recorded ? NULL : CONTAINER_OF(added, struct access, touch);
}

struct touch *command_add_touch(struct command *command, struct storage *storage)
{
    if (command->is_recorded)
        return draft_add_touch(command);
    storage_hold(storage);
    struct access *access = arena_alloc(sizeof *access);
    access->command = command;
    access->storage = storage;
    list_append(&command->accesses, &access->in_command);
    return &access->touch;
}

static void end_access(struct access *access)
{
    if (unlikely(process.options.deep))
        inspections_see_ended(access);
    if (unlikely(access->destination))
        destination_ended(access->destination, !access->command->domain->is_forgetting);
    if (access->span) {
        check_source_unchanged(access);
        host_span_remove(access->span);
    }
    if (access->mapping) {
        access->mapping->is_claimed &= !access->ends_mapping;
        mapping_drop(access->mapping);
    }
    storage_remove(access);
    storage_drop(access->storage);
    list_remove(&access->command->accesses, &access->in_command);
    arena_free(access, sizeof *access);
}

static void let_go_of_itself(struct command *command)
{
    if (command->holds_itself) {
        command->holds_itself = false;
        command_drop(command);
    }
}

/* Otherwise it is freed as soon as later commands stand for it, so a long run of them takes no memory. */
static bool needed_until_complete(const struct command *command)
{
    return command->accesses.first || command->traced || command->launch_stamp || command->inspection ||
           other_tools.valgrind || kind_is_enabled(KIND_MISSING_FLUSH);
}

void command_drop_accesses(struct command *command)
{
    while (command->accesses.first)
        end_access(CONTAINER_OF(command->accesses.first, struct access, in_command));
}

static void free_unused(struct node *node)
{
    struct command *command = command_of(node);
    command_drop_accesses(command);
    if (unlikely(command->inspection))
        inspection_command_ended(command);
    tell_valgrind(TOOL_FORGET, command, 0);
    if (command->wait_capacity)
        arena_free(command->waits, command->wait_capacity * sizeof *command->waits);
    signature_drop(command->origin.signature);
    queue_drop(command->queue);
    arena_free(command, sizeof *command);
}

static void release_freed(const struct deferred *deferred)
{
    struct object *object = object_if_alive(deferred->later.touch.object);
    if (object)
        object_release(object, deferred->later.origin.place, deferred->later.origin.thread);
}

static void change_mapping(struct access *access)
{
    struct mapping *mapping = access->mapping;
    mapping->is_active = !access->ends_mapping;
    if (access->ends_mapping) {
        list_remove(&access->storage->mappings, &mapping->link);
        mapping->users--;
    }
    mapping_drop(mapping);
    access->mapping = NULL;
}

/* All that the command comes after is known now, so this is the moment at which, as far as we can tell, it runs. */
static void judge(struct command *command)
{
    LIST_EACH (struct access, access, command->accesses, in_command) {
        if (unlikely(process.options.deep))
            inspections_see_judged(access);
        if (!command->node.cancelled) {
            if (order_may_be_beside_others(&command->domain->order, &command->node))
                check_races(access);
            if (unlikely(access->storage->mappings.first))
                check_not_mapped(access);
            if (unlikely(access->storage->tracks_written))
                check_written(access);
        }
        if (unlikely(access->mapping))
            change_mapping(access);
        if (unlikely(access->touch.mode == ACCESS_FREES))
            domain_defer(command->domain, release_freed, NULL, access, (struct run){0});
    }
}

static void unblocked(struct node *node)
{
    struct command *command = command_of(node);
    judge(command);
    if (node->cancelled)
        command_drop_accesses(command);
    LIST_EACH (struct access, access, command->accesses, in_command) {
        if (unlikely(access->destination))
            destination_unblocked(access->destination);
        struct access *redundant = storage_add_pending(access);
        if (!redundant)
            continue;
        struct command *earlier = redundant->command;
        end_access(redundant);
        if (!needed_until_complete(earlier))
            let_go_of_itself(earlier);
    }
}

static void completed(struct node *node)
{
    struct command *command = command_of(node);
    command_drop_accesses(command);
    if (unlikely(command->inspection))
        inspection_command_ended(command);
    /* To Helgrind, the domain stands for the host's clock. */
    tell_valgrind(TOOL_ACQUIRE, command, 0);
    tell_valgrind(TOOL_RELEASE, command->domain, 0);
    if (command->traced && !command->domain->is_forgetting)
        trace_seen_complete(command);
    if (command->launch_stamp)
        handover_seen_complete(command->launch_stamp);
    if (command->held_by && command->held_by->as_event.state == EVENT_UNSIGNALLED) { /* a gate was forced open */
        command->held_by->as_event.state = EVENT_SIGNALLED;
        command->held_by->as_event.is_doubtful = true;
    }
    event_let_go(command);
    let_go_of_itself(command);
}

const struct order_client command_order_client = {unblocked, completed, free_unused};

static void make_room(struct command *command)
{
    if (command->domain->order.load > MOST_PENDING)
        note_unchecked(NOWHERE, NOWHERE,
                       "over %d commands were pending in one context: the older ones were not checked against later "
                       "ones or against frees",
                       MOST_PENDING);
    else if (command->waits_for_unknown)
        note_unchecked(command->origin.place, NOWHERE,
                       "%s waits for something that xpusan does not follow: the commands that were pending then were "
                       "not checked against later ones",
                       command->origin.function);
    else
        return;
    domain_forget_pending(command->domain);
}

static void wait_as(struct command *command, const struct command *like)
{
    struct order *order = &command->domain->order;
    struct queue *queue = like->queue;
    order_begin(order, &command->node, queue ? &queue->lane : NULL);
    if (queue && (queue->in_order || like->waits_for_queue))
        order_wait_for_lane(order, &command->node);
    for (uint32_t i = 0; i < like->wait_count; i++) {
        struct object *event = object_if_alive(like->waits[i]);
        struct command *earlier = event ? event_command(event) : NULL;
        if (event && unlikely(event->as_event.reset || event->as_event.is_doubtful))
            event_wait_for_reset(event, command);
        if (!earlier)
            continue;
        order_wait_for(order, &command->node, &earlier->node);
        if (command->traced)
            trace_edge(earlier, command);
    }
    for (uint32_t i = 0; i < like->after_count; i++) {
        order_wait_for(order, &command->node, &like->after[i]->node);
        if (command->traced)
            trace_edge(like->after[i], command);
    }
    if (unlikely(like->resets_event))
        event_reset_follows_signal(object_if_alive(like->origin.event), command);
}

/* Most commands are of this sort. */
static bool only_follows_its_queue(const struct command *command)
{
    const struct queue *queue = command->queue;
    return queue && queue->in_order && !command->wait_count && !command->after_count && !command->resets_event &&
           !command->holds_back_queue && order_can_append(&queue->lane);
}

void command_enter(struct command *command, bool as_probe)
{
    make_room(command);
    if (unlikely(trace_is_on()) && command->queue && !command->is_marker)
        trace_command(command);
    command->node.is_probe = as_probe;
    bool appends = !as_probe && only_follows_its_queue(command);
    if (unlikely(!appends))
        wait_as(command, command);
    LIST_EACH (struct access, access, command->accesses, in_command) {
        if (unlikely(access->storage->tracks_written))
            note_written(access);
        if (!as_probe && command->node.blocked_by)
            storage_add_blocked(access);
        if (unlikely(access->destination) && command->node.blocked_by)
            destination_blocked(access->destination);
    }
    command->holds_itself = !as_probe && needed_until_complete(command);
    command->node.references += command->holds_itself;
    if (likely(appends))
        order_append(&command->domain->order, &command->node, &command->queue->lane);
    else
        order_submit(&command->domain->order, &command->node, command->holds_back_queue);
    struct object *event = object_if_alive(command->origin.event);
    if (event && command->resets_event)
        event_reset_by_command(event, command);
    else if (event && !as_probe)
        event_signal_by_command(event, command);
}

void command_finish_probe(struct command *command)
{
    struct order *order = &command->domain->order;
    order_force(order, &command->node);
    if (command->node.state == NODE_PENDING)
        judge(command);
    order_seen_complete(order, &command->node);
    struct object *event = object_if_alive(command->origin.event);
    if (event)
        event_signal_by_host(event, false);
}

struct command *command_enter_probe_like(const struct command *command)
{
    struct command *probe = command_new(command->domain, command->queue, &command->origin);
    probe->node.is_probe = true;
    wait_as(probe, command);
    order_submit(&probe->domain->order, &probe->node, false);
    return probe;
}
