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
    finding_rule(finding, "other-context", FACT("parameter", parameter),
                 OBJECT_FACT("object", object != own ? object : NULL), OBJECT_FACT("context", own),
                 OBJECT_FACT("anchor", anchor != other ? anchor : NULL), OBJECT_FACT("other_context", other),
                 FACT("platforms_differ", platforms_differ(own, other)), FACT("hint", object->type->context_hint));
    if (stored.bits)
        finding_part(finding, "stored", stored, RECORD_NO_THREAD);
    add_both_contexts(finding, object, anchor);
    finding_end(finding);
}
