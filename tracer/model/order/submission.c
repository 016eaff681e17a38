/* What entering a command means beyond its place in the order: see command_submit. */
#include "tracer/checks/lifetime/checks.h"
#include "tracer/model/order/dependents.h"
#include "tracer/model/order/event.h"

/* Where commands start in order, what holds one back holds back all that follow. */
static struct command *enter_its_waits(const struct command *command)
{
    struct command *waiter = command_new(command->domain, command->queue, &command->origin);
    waiter->origin.event = object_ref(NULL);
    waiter->is_marker = waiter->holds_back_queue = true;
    for (uint32_t i = 0; i < command->wait_count; i++)
        command_add_wait(waiter, command->waits[i]);
    command_enter(waiter, false);
    return waiter;
}

static void use_event(struct object_ref ref, struct command *command)
{
    struct object *event = object_if_alive(ref);
    if (event && event->as_event.kind == EVENT_MANUAL)
        users_add(event, command);
}

static void note_users(struct command *command, struct command *waiter)
{
    for (uint32_t i = 0; i < command->wait_count; i++)
        use_event(command->waits[i], waiter);
    use_event(command->origin.event, command);
    if (command_is_a_user(command))
        users_add(object_if_alive(command->owner), command);
    struct object *kernel = object_if_alive(command->kernel);
    if (kernel) {
        users_add(kernel, command);
        users_add(kernel->parent, command);
    }
}

void command_submit(struct command *command)
{
    const struct queue *queue = command->queue;
    bool waits_apart =
        command->wait_count && queue && queue->starts_in_order && !queue->in_order && !command->holds_back_queue;
    struct command *waiter = waits_apart ? enter_its_waits(command) : command;
    command_enter(command, false);
    if (command->origin.api->children_need_parent)
        note_users(command, waiter);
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
        give_up_ordering(&command->origin, "failed after it had been taken into the order of commands");
}
