#include "tracer/model/order/dependents.h"

enum { REMEMBERED_USERS = 4 };

struct users {
    struct command *latest[REMEMBERED_USERS];
    unsigned last;
};

/* A user that is complete, or that the new one comes after, tells nothing that the new one does not. */
static bool is_redundant(const struct command *old, const struct command *added)
{
    return !old || old->node.state == NODE_COMPLETE ||
           (old->node.state == NODE_PENDING && old->node.own.chain == added->node.own.chain);
}

void users_add(struct object *object, struct command *command)
{
    if (!object || domain_of(object) != command->domain)
        return;
    if (!object->users)
        object->users = arena_alloc(sizeof *object->users);
    struct users *users = object->users;
    for (unsigned tries = 0; tries <= REMEMBERED_USERS && !is_redundant(users->latest[users->last], command); tries++)
        users->last = (users->last + 1) % REMEMBERED_USERS;
    struct command *old = users->latest[users->last];
    users->latest[users->last] = command_of(order_hold(&command->node));
    if (old)
        command_drop(old);
}

struct command *users_find(const struct object *object, enum node_state state)
{
    for (unsigned i = 0; object->users && i < REMEMBERED_USERS; i++) {
        struct command *user = object->users->latest[i];
        if (user && user->node.state == state && !user->was_rejected)
            return user;
    }
    return NULL;
}

void users_forget(struct object *object)
{
    struct domain *domain = domain_of(object);
    domain_lock(domain);
    struct users *users = object->users;
    object->users = NULL;
    for (unsigned i = 0; i < REMEMBERED_USERS; i++)
        if (users->latest[i])
            command_drop(users->latest[i]);
    domain_unlock(domain);
    arena_free(users, sizeof *users);
}
