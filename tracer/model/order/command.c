#include "tracer/model/order/command.h"

#include "tracer/limits.h"
#include "tracer/log/finding.h"
#include "tracer/model/memory/mapping.h"
#include "tracer/model/order/draft.h"
#include "tracer/model/order/event.h"

#include <string.h>

struct command *command_new(struct domain *domain, struct queue *queue, const struct origin *origin)
{
    struct command *command = command_new_blank(domain, queue);
    command->origin = *origin;
    signature_hold(origin->signature);
    return command;
}

struct command *command_new_marker(const struct command *part_of, struct queue *queue)
{
    struct command *marker = command_new(part_of->domain, queue, &part_of->origin);
    marker->origin.event = object_ref(NULL);
    marker->is_marker = true;
    return marker;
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
    command_stop_drafting(command);
    struct touch *added = command_add_touch(command, storage);
    *added = *touch;
    return CONTAINER_OF(added, struct access, touch);
}

struct access *command_new_access(struct command *command, struct storage *storage)
{
    struct access *access = arena_alloc(sizeof *access);
    access->command = command;
    access->storage = storage;
    list_append(&command->accesses, &access->in_command);
    return access;
}

/* In a loop, each new access ends an equal one, and to count holders takes an atomic instruction each time. So a thread
 * keeps the old one's hold for the next. That is only for device memory, whose end nothing waits for. */
ALWAYS_INLINE struct storage *swap_spare_hold(const struct storage *like, struct storage *spare)
{
    struct thread *thread = current_thread;
    if (!like->allocation || like->is_on_host || unlikely(!thread))
        return spare;
    section_begin();
    struct storage **slot = &thread->spare_holds[hash_word((uintptr_t)like) % THREAD_SPARE_HOLDS], *old = *slot;
    *slot = spare;
    section_end();
    return old;
}

struct touch *command_add_touch(struct command *command, struct storage *storage)
{
    if (unlikely(command->is_recorded))
        return draft_add_touch(command, NULL);
    command->touches_host |= storage->is_on_host;
    if (command->is_draft)
        return draft_add_touch(command, storage_hold(storage));
    struct storage *spare = swap_spare_hold(storage, NULL);
    if (spare != storage) {
        storage_hold(storage);
        storage_drop(spare);
    }
    return &command_new_access(command, storage)->touch;
}

static void end_access(struct access *access)
{
    if (unlikely(access->command->domain->is_forgetting) && !access->storage->is_plain && access_may_change(access))
        access->storage->has_forgotten_writer = true;
    if (unlikely(access->source || process.options.deep))
        access->command->domain->observer->access_ends(access);
    if (unlikely(access->mapping)) {
        access->mapping->is_ending &= !access->ends_mapping;
        mapping_drop(access->mapping);
    }
    access_remove(access);
    storage_drop(swap_spare_hold(access->storage, access->storage));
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
    return command->accesses.first || command->is_observed || command->waits_for_unknown;
}

void command_drop_access(struct access *access)
{
    struct command *command = access->command;
    end_access(access);
    if (!needed_until_complete(command))
        let_go_of_itself(command);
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
    if (unlikely(command->domain->observer->freed))
        command->domain->observer->freed(command);
    if (unlikely(command->wait_capacity))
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

/* Once the driver may have freed them, the addresses can be another's. */
static void free_addresses(struct access *access)
{
    struct access_map *map = access->storage->accesses;
    if (!access->storage->is_plain)
        domain_defer(access->command->domain, release_freed, NULL, access, (struct run){0});
    if (map != &address_space.accesses)
        return;
    accesses_lock(map);
    accesses_forget(map, access_run(access));
    accesses_unlock(map);
}

/* This is the moment at which, as far as we can tell, it runs. */
ALWAYS_INLINE void take_effect(struct command *command)
{
    command->domain->observer->pending(command);
    LIST_EACH (struct access, access, command->accesses, in_command) {
        if (unlikely(access->mapping))
            mapping_change(access);
        if (unlikely(access->touch.mode == ACCESS_FREES))
            free_addresses(access);
    }
}

static bool stop_checking(struct node *node)
{
    struct command *command = command_of(node);
    if (command->is_unchecked)
        return false;
    command_drop_accesses(command);
    return command->is_unchecked = true;
}

/* Takes it for complete with all before it, or with all that is pending if the program has seen it complete. Behind an
 * unknown wait they stay pending: later commands are behind that wait too, and would not know. So they do for
 * a command that may write any memory, since no source is safe until it has really ended. */
static void forget_later(const struct deferred *deferred)
{
    struct command *command = deferred->data;
    struct domain *domain = command->domain;
    domain_lock(domain);
    if (command->waits_for_unknown && command->node.state == NODE_COMPLETE)
        domain_forget_pending(domain);
    domain->is_forgetting = true;
    bool may_yet_write = command->touches_any_memory && !domain->api->events_come_first;
    if (command->node.state == NODE_PENDING && (order_is_adrift(&command->node) || may_yet_write))
        order_each_up_to(&command->node, stop_checking);
    else
        order_seen_complete(&domain->order, &command->node);
    domain->is_forgetting = false;
    command_drop(command);
    domain_unlock(domain);
}

static void defer_forgetting(struct command *command)
{
    domain_defer_data(command->domain, forget_later, command_of(order_hold(&command->node)));
}

void command_tell(struct command *command)
{
    if (command->flag_count)
        order_expose(&command->node);
    if (command->flag_count && command->domain->observer->exposed)
        command->domain->observer->exposed();
    if (command->tells_unseen)
        defer_forgetting(command);
}

static void unblocked(struct node *node)
{
    struct command *command = command_of(node);
    take_effect(command);
    if (unlikely(command->flag_count || command->tells_unseen))
        command_tell(command);
    if (unlikely(command->origin.signals_in_vain))
        event_doubt_vain_signal(command);
    if (unlikely(node->cancelled))
        command_drop_accesses(command);
    LIST_EACH (struct access, access, command->accesses, in_command) {
        struct access *redundant = access_make_pending(access);
        if (redundant)
            command_drop_access(redundant);
    }
}

static void completed(struct node *node)
{
    struct command *command = command_of(node);
    command_drop_accesses(command);
    if (unlikely(command->domain->observer->completed))
        command->domain->observer->completed(command);
    if (unlikely(command->waits_for_unknown) && !command->domain->is_forgetting)
        defer_forgetting(command);
    if (unlikely(command->held_by &&
                 command->held_by->as_event.state == EVENT_UNSIGNALLED)) { /* a gate was forced open */
        command->held_by->as_event.state = EVENT_SIGNALLED;
        command->held_by->as_event.is_doubtful = true;
    }
    event_let_go(command);
    let_go_of_itself(command);
}

const struct order_client command_order_client = {unblocked, completed, free_unused};

static RARELY_CALLED void make_room(struct domain *domain)
{
    note_unchecked(NOWHERE, NOWHERE,
                   "over %d commands were pending in one context: the older ones were not checked against later ones "
                   "or against frees",
                   MOST_PENDING_COMMANDS);
    domain_forget_pending(domain);
}

static void wait_for_command(struct command *command, struct command *earlier)
{
    order_wait_for(&command->domain->order, &command->node, &earlier->node);
    if (unlikely(command->traced))
        command->domain->observer->ordered(earlier, command);
}

static void wait_for_event(struct command *command, struct object *event)
{
    if (unlikely(event->as_event.reset || event->as_event.is_doubtful) && event->as_event.kind != EVENT_FOREIGN)
        event_wait_for_reset(event, command);
    if (unlikely(event->as_event.kind == EVENT_FOREIGN))
        command->waits_for_unknown = true;
    else if (event_command(event))
        wait_for_command(command, event_command(event));
}

static __attribute__((noinline)) void wait_as(struct command *command, const struct command *like)
{
    struct order *order = &command->domain->order;
    struct queue *queue = like->queue;
    order_begin(order, &command->node, queue ? &queue->lane : NULL);
    if (queue && (queue->in_order || like->waits_for_queue))
        order_wait_for_lane(order, &command->node);
    if (queue && unlikely(LOAD(queue->is_tied)))
        queue_wait_for_ties(queue, order, &command->node);
    for (uint32_t i = 0; i < like->wait_count; i++) {
        struct object *event = object_if_alive(like->waits[i]);
        if (event)
            wait_for_event(command, event);
    }
    for (uint32_t i = 0; i < like->after_count; i++)
        wait_for_command(command, like->after[i]);
    if (unlikely(like->resets_event))
        event_reset_follows_signal(object_if_alive(like->origin.event), command);
    if (likely(!command->waits_for_unknown))
        return;
    command->node.follows_unknown = true;
    note_unchecked(command->origin.place, NOWHERE,
                   "%s waits for something that xpusan does not follow: what comes after it was not checked against "
                   "the commands that were pending beside it",
                   command->origin.function);
}

/* What may have been put into its queue unseen holds back all that follows there. */
static RARELY_CALLED void enter_unseen_commands(const struct command *next)
{
    next->queue->known_since = next->domain->lost_at;
    struct command *unseen = command_new_marker(next, next->queue);
    unseen->holds_back_queue = unseen->node.follows_unknown = true;
    command_enter(unseen, false);
    command_drop(unseen);
}

/* Most commands are of this sort. */
static bool only_follows_its_queue(const struct command *command)
{
    const struct queue *queue = command->queue;
    bool has_other_ties = command->wait_count | command->after_count | command->resets_event |
                          command->holds_back_queue | command->waits_for_unknown;
    return likely(queue) && likely(queue->in_order) && likely(!has_other_ties) && order_can_append(&queue->lane) &&
           queue_is_in_step(queue);
}

static RARELY_CALLED void begin_blocked(struct command *command)
{
    LIST_EACH (struct access, access, command->accesses, in_command)
        if (!command->node.is_probe)
            access_expect(access);
    command->domain->observer->blocked(command);
}

/* Two barriers that may be in either order both hold back what follows. */
static __attribute__((noinline)) void submit_in_order(struct command *command)
{
    struct node *barrier = command->holds_back_queue && !command->after_count ? command->queue->lane.barrier : NULL;
    struct command *overtaken = barrier && order_may_overtake(&command->node, barrier) && !command->queue->in_order
                                    ? command_of(order_hold(barrier))
                                    : NULL;
    order_submit(&command->domain->order, &command->node, command->holds_back_queue);
    if (likely(!overtaken))
        return;
    struct command *both = command_new_marker(command, command->queue);
    both->holds_back_queue = true;
    command_enter_after(both, (struct command *[]){overtaken, command}, 2);
    command_drop(overtaken);
    command_drop(both);
}

void command_enter(struct command *command, bool as_probe)
{
    struct domain *domain = command->domain;
    if (command->origin.signature)
        activity_count_again_if_idle(&domain->kernels);
    if (unlikely(command->touches_any_memory || command->may_poll_host))
        activity_count_again_if_idle(&domain->host_functions);
    if (unlikely(domain->order.load > MOST_PENDING_COMMANDS))
        make_room(domain);
    if (unlikely(domain->lost_at) && command->queue && command->queue->known_since < domain->lost_at)
        enter_unseen_commands(command);
    struct object *event = object_if_alive(command->origin.event);
    if (event) /* it may have become foreign since the command was recorded */
        event_given_to(event, command);
    if (unlikely(domain->observer->entering))
        domain->observer->entering(command);
    command->node.is_probe = as_probe;
    bool appends = likely(!as_probe) && only_follows_its_queue(command);
    if (unlikely(!appends))
        wait_as(command, command);
    if (unlikely(command->node.blocked_by))
        begin_blocked(command);
    command->holds_itself = !as_probe && needed_until_complete(command);
    command->node.references += command->holds_itself;
    if (likely(appends))
        order_append(&domain->order, &command->node, &command->queue->lane);
    else
        submit_in_order(command);
    if (event && unlikely(command->resets_event))
        event_reset_by_command(event, command);
    else if (event && !as_probe)
        event_signal_by_command(event, command);
}

void command_finish_probe(struct command *command)
{
    struct order *order = &command->domain->order;
    order_force(order, &command->node);
    if (command->node.state == NODE_PENDING)
        take_effect(command);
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

void command_tell_early(const struct command *command, bool tells_unseen)
{
    struct command *probe = command_enter_probe_like(command);
    probe->flag_count = command->flag_count;
    probe->tells_unseen = tells_unseen;
    if (probe->node.state == NODE_PENDING)
        command_tell(probe);
    command_drop(probe);
}
