/* The objects of one call must all belong to one context. */
#include "tracer/checks/describe.h"
#include "tracer/checks/lifetime/checks.h"

/* An object and its context, which may be the same. */
struct member {
    struct object *object, *context;
};

static void add_creations(struct finding *finding, struct member member)
{
    if (member.object != member.context)
        finding_add_creation(finding, member.object);
    finding_add_creation(finding, member.context);
}

static void report(struct call *call, struct member own, struct member other, const char *parameter,
                   struct place stored)
{
    struct finding *finding =
        finding_at_call(call, KIND_CROSS_CONTEXT, SEVERITY_ERROR, place_of_stack(own.object->site->stack), "used");
    if (!finding)
        return;
    finding_rule(finding, "other-context", FACT("parameter", parameter),
                 OBJECT_FACT("object", own.object != own.context ? own.object : NULL),
                 OBJECT_FACT("context", own.context),
                 OBJECT_FACT("anchor", other.object != other.context ? other.object : NULL),
                 OBJECT_FACT("other_context", other.context),
                 FACT("platforms_differ", platforms_differ(own.object->context, other.object->context)),
                 FACT("hint", own.object->type->context_hint));
    if (stored.bits)
        finding_part(finding, "stored", stored, RECORD_NO_THREAD);
    add_creations(finding, own);
    add_creations(finding, other);
    finding_end(finding);
}

void report_cross_context(struct call *call, struct object *object, const char *parameter, struct place stored)
{
    report(call, (struct member){object, object->context}, (struct member){call->anchor, call->anchor->context},
           parameter, stored);
}

void check_same_parent(struct call *call, struct object *object, struct object *anchor, const char *parameter)
{
    struct object *other = anchor->type == object->parent->type ? anchor : anchor->parent;
    if (unlikely(object->parent != other))
        report(call, (struct member){object, object->parent}, (struct member){anchor, other}, parameter, NOWHERE);
}

/* To another driver it is plain host memory. */
void check_foreign_host_block(struct call *call, struct object *block, const char *parameter)
{
    struct object *own = block->context, *other = call->anchor->context;
    if (!own || block->type->api != call->api || platforms_differ(own, other))
        return;
    struct finding *finding =
        finding_at_call(call, KIND_CROSS_CONTEXT, SEVERITY_WARNING, place_of_stack(block->site->stack), "used");
    if (!finding)
        return;
    finding_rule(finding, "foreign-host-block", FACT("parameter", parameter), OBJECT_FACT("object", block),
                 OBJECT_FACT("context", own), OBJECT_FACT("other_context", other));
    add_creations(finding, (struct member){block, own});
    finding_add_creation(finding, other);
    finding_end(finding);
}
