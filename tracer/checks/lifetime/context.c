/* The objects of one call must all belong to one context. */
#include "tracer/checks/describe.h"
#include "tracer/checks/lifetime/checks.h"

static void add_both_contexts(struct finding *finding, struct object *object, struct object *anchor)
{
    if (object != object->context)
        finding_add_creation(finding, object);
    finding_add_creation(finding, object->context);
    if (anchor != anchor->context)
        finding_add_creation(finding, anchor);
    finding_add_creation(finding, anchor->context);
}

void report_cross_context(struct call *call, struct object *object, const char *parameter, struct place stored)
{
    struct object *anchor = call->anchor, *own = object->context, *other = anchor->context;
    struct finding *finding =
        finding_at_call(call, KIND_CROSS_CONTEXT, SEVERITY_ERROR, place_of_stack(object->site->stack), "used");
    if (!finding)
        return;
    if (object == own)
        finding_message(finding, "%s is %s", parameter, object_name(own).text);
    else
        finding_message(finding, "%s (%s) belongs to %s", parameter, object_name(object).text, object_name(own).text);
    if (anchor == other)
        finding_message(finding, ", but the call is for %s", object_name(other).text);
    else
        finding_message(finding, ", but %s belongs to %s", object_name(anchor).text, object_name(other).text);
    if (platforms_differ(own, other))
        finding_message(finding, ", of another platform");
    if (stored.bits)
        finding_part(finding, "stored", stored, RECORD_NO_THREAD, "stored");
    add_both_contexts(finding, object, anchor);
    finding_help(finding, "use it only with queues and objects of %s, or make one for each context.",
                 object_name(own).text);
    if (object->type->context_hint)
        finding_help(finding, " %s", object->type->context_hint);
    finding_end(finding);
}
