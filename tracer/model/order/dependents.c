#include "tracer/model/order/dependents.h"

enum { LATEST_COMPARED = 4 };

/* One that is complete, or that the new one comes after, tells nothing that the new one does not. */
static bool is_redundant(const struct command *old, const struct command *added)
{
    return old->node.state == NODE_COMPLETE ||
           (old->node.state == NODE_PENDING && old->node.own.chain == added->node.own.chain);
}

static void drop_redundant(struct dependents *dependents, uint32_t from, const struct command *added)
{
    uint32_t kept = from;
    for (uint32_t i = from; i < dependents->commands.count; i++) {
        struct command *old = dependents->commands.at[i];
        if (is_redundant(old, added))
            command_drop(old);
        else
            dependents->commands.at[kept++] = old;
    }
    dependents->commands.count = kept;
}

void dependents_add(struct object *object, struct command *command)
{
    if (!object || domain_of(object) != command->domain)
        return;
    if (!object->dependents)
        STORE(object->dependents, arena_alloc(sizeof *object->dependents));
    struct dependents *dependents = object->dependents;
    order_hold(&command->node);
    uint32_t count = dependents->commands.count;
    bool looks_at_all = count <= LATEST_COMPARED || count >= dependents->next_sweep;
    drop_redundant(dependents, looks_at_all ? 0 : count - LATEST_COMPARED, command);
    if (looks_at_all)
        dependents->next_sweep = 2 * dependents->commands.count;
    *ARRAY_NEXT(dependents->commands) = command;
}

struct command *dependents_next(const struct object *object, enum node_state state, uint32_t *index)
{
    while (object->dependents && *index < object->dependents->commands.count) {
        struct command *command = object->dependents->commands.at[(*index)++];
        if (command->node.state == state && !command->was_rejected)
            return command;
    }
    return NULL;
}

void dependents_forget(struct object *object)
{
    struct domain *domain = domain_of(object);
    domain_lock(domain);
    struct dependents *dependents = object->dependents;
    object->dependents = NULL;
    ARRAY_EACH (command, dependents->commands)
        command_drop(*command);
    domain_unlock(domain);
    ARRAY_FREE(dependents->commands);
    arena_free(dependents, sizeof *dependents);
}
