/* Where a pending command keeps nothing alive, what it needs may be neither destroyed nor reset. */
#include "tracer/checks/checks.h"
#include "tracer/checks/describe.h"
#include "tracer/model/users.h"

static void report_object_in_use(struct call *call, struct object *object, const struct command *user, const char *how)
{
    struct finding *finding = LOAD(call->api->blind)
                                  ? NULL
                                  : finding_at_call(call, KIND_FREE_IN_FLIGHT, SEVERITY_ERROR, user->origin.place, how);
    if (!finding)
        return;
    finding_message(finding, "%s is %s while %s still needs it, which the program has not seen complete",
                    object_name(object).text, how, command_name(&user->origin).text);
    finding_add_command(finding, "enqueued", &user->origin);
    finding_add_creation(finding, object);
    finding_help(finding, "wait for the command first, through its event, a fence or its queue.");
    finding_end(finding);
}

void check_unused(struct call *call, struct object *object, const char *how, bool also_by_blocked)
{
    struct command *user = users_find(object, NODE_PENDING);
    if (!user && also_by_blocked)
        user = users_find(object, NODE_BLOCKED);
    if (user)
        report_object_in_use(call, object, user, how);
    /* The same missing wait would be found again for all else that these commands use. */
    while ((user = users_find(object, NODE_PENDING)))
        order_seen_complete(&user->domain->order, &user->node);
}
