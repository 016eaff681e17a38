/* Where a pending command keeps nothing alive, what it needs may be neither destroyed nor reset. */
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/describe.h"
#include "tracer/limits.h"
#include "tracer/model/order/dependents.h"

static void report_object_in_use(struct call *call, struct object *object, const struct command *user, const char *how)
{
    bool may_be_over = order_is_exposed(&user->node);
    struct finding *finding = finding_at_call(call, KIND_FREE_IN_FLIGHT,
                                              may_be_over ? SEVERITY_WARNING : SEVERITY_ERROR, user->origin.place, how);
    if (!finding)
        return;
    finding_rule(finding, "object-in-use", OBJECT_FACT("object", object), FACT("action", how),
                 FACT("command", command_name(&user->origin).text), FACT("may_be_over", may_be_over));
    finding_add_command(finding, "enqueued", &user->origin);
    finding_add_creation(finding, object);
    finding_end(finding);
}

static bool does_work(const struct command *command)
{
    return command->accesses.first || command->kernel.object;
}

/* Runtimes end a graph with signals and resets that nobody waits for, and destroy its events once the work is done. */
static bool only_follows_finished_work(const struct command *user)
{
    unsigned searched = 0;
    bool is_idle = !does_work(user);
    LIST_EACH (const struct node, node, user->node.own.chain->pending, in_chain) {
        is_idle = is_idle && !does_work(command_of(node));
        if (++searched == IDLE_COMMANDS_SEARCHED)
            break;
    }
    return is_idle;
}

void check_unused(struct call *call, struct object *object, const char *how, bool is_destroyed)
{
    struct command *user;
    uint32_t index = 0;
    while ((user = dependents_next(object, NODE_PENDING, &index))) {
        if (user->is_unchecked)
            continue;
        if (!is_destroyed || !only_follows_finished_work(user))
            break;
        note_unchecked(NOWHERE, NOWHERE,
                       "%s comes while barriers, signals or resets that use its object may be pending. Runtimes do "
                       "that at exit, so it was not judged",
                       call->function);
    }
    if (!user && is_destroyed)
        user = dependents_find(object, NODE_BLOCKED);
    if (user && domain_is_followed(user->domain))
        report_object_in_use(call, object, user, how);
    /* The same missing wait would be found again for all else that these commands use. */
    for (index = 0; (user = dependents_next(object, NODE_PENDING, &index));)
        order_seen_complete(&user->domain->order, &user->node);
}

static const struct command *working_user(const struct object *list, enum node_state state)
{
    const struct command *user;
    for (uint32_t index = 0; (user = dependents_next(list, state, &index));)
        if (!user->is_unchecked && does_work(user) && !order_is_exposed(&user->node))
            break;
    return user;
}

void check_not_executing(struct call *call, struct object *list)
{
    struct domain *domain = domain_of(list);
    domain_lock(domain);
    const struct command *user = working_user(list, NODE_PENDING);
    user = user ? user : working_user(list, NODE_BLOCKED);
    struct finding *finding = user && domain_is_followed(domain)
                                  ? finding_at_call(call, KIND_API_ERROR, SEVERITY_WARNING, NOWHERE, "called")
                                  : NULL;
    if (finding) {
        finding_rule(finding, "still-executing", OBJECT_FACT("object", list));
        finding_add_command(finding, "enqueued", &user->origin);
        finding_end(finding);
    }
    domain_unlock(domain);
}

void report_shared_slot(struct call *call, struct object *holder, uint32_t index)
{
    struct finding *finding = finding_at_call(call, KIND_API_ERROR, SEVERITY_WARNING, NOWHERE, "called");
    if (!finding)
        return;
    finding_rule(finding, "shared-slot", OBJECT_FACT("object", holder), OBJECT_FACT("pool", holder->parent),
                 FACT("index", index));
    finding_add_creation(finding, holder);
    finding_end(finding);
}
