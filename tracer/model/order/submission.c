/* What entering a command means beyond its place in the order: see command_submit. */
#include "tracer/log/finding.h"
#include "tracer/model/order/dependents.h"
#include "tracer/model/order/event.h"

/* Where commands start in order, what holds one back holds back all that follow. */
static __attribute__((noinline)) struct command *enter_its_waits(const struct command *command)
{
    struct command *waiter = command_new_marker(command, command->queue);
    waiter->holds_back_queue = true;
    waiter->waits_for_unknown = command->waits_for_unknown;
    for (uint32_t i = 0; i < command->wait_count; i++)
        command_add_wait(waiter, command->waits[i]);
    command_enter(waiter, false);
    return waiter;
}

static void use_event(struct object_ref ref, struct command *command)
{
    struct object *event = object_if_alive(ref);
    if (event && event->as_event.kind == EVENT_MANUAL)
        dependents_add(event, command);
}

static __attribute__((noinline)) void note_dependents(struct command *command, struct command *waiter)
{
    for (uint32_t i = 0; i < command->wait_count; i++)
        use_event(command->waits[i], waiter);
    use_event(command->origin.event, command);
    if (command_needs_its_list(command))
        dependents_add(object_if_alive(command->owner), command);
    struct object *kernel = object_if_alive(command->kernel);
    if (kernel) {
        dependents_add(kernel, command);
        dependents_add(kernel->parent, command);
    }
}

void command_submit(struct command *command)
{
    const struct queue *queue = command->queue;
    bool waits_apart = likely(queue) && unlikely(!queue->in_order) && queue->starts_in_order &&
                       (command->wait_count || command->waits_for_unknown) && !command->holds_back_queue;
    struct command *waiter = waits_apart ? enter_its_waits(command) : command;
    command_enter(command, false);
    if (command->origin.api->children_need_parent)
        note_dependents(command, waiter);
    if (waits_apart)
        command_drop(waiter);
}

void command_enter_after(struct command *command, struct command *const *earlier, uint32_t count)
{
    command->after = earlier;
    command->after_count = count;
    command_enter(command, false);
}

void command_take_back(struct command *command)
{
    struct object *event = object_if_alive(command->origin.event);
    command->was_rejected = true;
    if (event)
        event->as_event.is_doubtful = true;
    if (command->node.state == NODE_BLOCKED || command->replays.first)
        give_up_order(command->domain, &command->origin, "failed after it had been taken into the order of commands",
                      command->replays.first != NULL);
}

void give_up_order(struct domain *domain, const struct origin *by, const char *why, bool for_good)
{
    if (!domain->is_lost_for_good)
        note_unchecked(by->place, NOWHERE, "%s %s, so races and frees in flight went unchecked in its context %s",
                       by->function, why, for_good ? "from then on" : "for the commands that were under way");
    domain_lose_sight(domain, for_good);
}

void command_note_telling(struct command *command, const char *how)
{
    command->tells_unseen = true;
    note_unchecked(command->origin.place, NOWHERE, "%s %s: it and the commands before it were not checked any further",
                   command->origin.function, how);
}
