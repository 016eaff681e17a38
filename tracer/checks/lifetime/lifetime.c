/* A handle may be used until it is released, and released once for each reference, by its own deallocator. */
#include "tracer/checks/describe.h"
#include "tracer/checks/lifetime/checks.h"
#include "tracer/model/memory/allocation.h"
#include "tracer/model/memory/memory.h"
#include "tracer/model/objects/kernel.h"

/* With the kind switched off, the program gets what the driver makes of the call. */
static void refuse(struct call *call, enum finding_kind kind, int status)
{
    if (kind_is_enabled(kind))
        call->refusal = status;
}

static void add_stored(struct finding *finding, struct place stored)
{
    finding_facts(finding, FACT("is_stored", stored.bits != 0));
    if (stored.bits)
        finding_part(finding, "stored/storing", stored, RECORD_NO_THREAD);
}

/* `object` is NULL once it has been forgotten. */
static void report_use(struct call *call, struct object *object, const char *parameter, struct place stored,
                       enum severity severity)
{
    struct finding *finding =
        finding_at_call(call, KIND_USE_AFTER_RELEASE, severity, object ? object->released : stored, "used");
    if (!finding)
        return;
    finding_rule(finding, object ? "dead-object" : "forgotten-object", FACT("parameter", parameter),
                 OBJECT_FACT("object", object), FACT("is_memory", object && object_is_allocation(object)));
    finding_add_release(finding, object);
    add_stored(finding, stored);
    finding_add_history(finding, object);
    finding_add_creation(finding, object);
    finding_end(finding);
}

static void report_kept_use(struct call *call, struct object *object, const char *parameter)
{
    struct finding *finding = finding_at_call(call, KIND_API_ERROR, SEVERITY_WARNING, object->released, "used");
    if (!finding)
        return;
    finding_rule(finding, "kept-object", FACT("parameter", parameter), OBJECT_FACT("object", object));
    finding_add_release(finding, object);
    finding_add_creation(finding, object);
    finding_end(finding);
}

bool check_unreferenced_use(struct call *call, struct object *object, const char *parameter, struct place stored)
{
    if (!LOAD(object->dead) && !object->type->api->children_need_parent && !object->type->api->release_is_final) {
        if (!call->thread->callback_depth) /* a callback is handed its object */
            report_kept_use(call, object, parameter);
        return true;
    }
    if (LOAD(object->type->api->has_unknown_calls) && !stored.bits)
        return false;
    refuse(call, KIND_USE_AFTER_RELEASE, object->type->invalid);
    report_use(call, object, parameter, stored, SEVERITY_ERROR);
    return false;
}

void report_forgotten_use(struct call *call, const char *parameter, struct place stored, int refusal)
{
    refuse(call, KIND_USE_AFTER_RELEASE, refusal);
    report_use(call, NULL, parameter, stored, SEVERITY_ERROR);
}

void report_doubtful_use(struct call *call, struct object *object, const char *parameter, struct place stored)
{
    report_use(call, object, parameter, stored, SEVERITY_WARNING);
}

/* The kernel need not follow the pointer, and a new block at the same address makes it good again. */
void check_freed_indirect(struct call *call, const struct object *kernel, struct object_ref block)
{
    struct object *freed = object_recall(block);
    const struct object *heir = freed ? allocation_find(call->thread, freed->handle, true) : NULL;
    if (!freed || (heir && !LOAD(heir->dead)))
        return;
    struct finding *finding = finding_at_call(call, KIND_USE_AFTER_RELEASE, SEVERITY_WARNING, freed->released, "used");
    if (!finding)
        return;
    finding_rule(finding, "dead-indirect", FACT("kernel", kernel->as_kernel->signature->name),
                 OBJECT_FACT("object", freed));
    finding_add_release(finding, freed);
    add_stored(finding, kernel->as_kernel->indirect_set);
    finding_add_creation(finding, freed);
    finding_end(finding);
}

void report_orphan_use(struct call *call, struct object *object, const char *parameter)
{
    struct object *parent = object->parent;
    while (LOAD(parent->references))
        parent = parent->parent;
    refuse(call, KIND_USE_AFTER_RELEASE, object->type->invalid);
    struct finding *finding = finding_at_call(call, KIND_USE_AFTER_RELEASE, SEVERITY_ERROR, parent->released, "used");
    if (!finding)
        return;
    finding_rule(finding, "dead-parent", FACT("parameter", parameter), OBJECT_FACT("object", object),
                 OBJECT_FACT("parent", parent));
    finding_add_release(finding, parent);
    finding_add_creation(finding, object);
    finding_end(finding);
}

void report_double_release(struct call *call, struct object *object)
{
    if (LOAD(object->type->api->has_unknown_calls))
        return;
    refuse(call, KIND_DOUBLE_RELEASE, object->type->invalid);
    struct finding *finding = finding_at_call(call, KIND_DOUBLE_RELEASE, SEVERITY_ERROR, object->released, "released");
    if (!finding)
        return;
    finding_rule(finding, "no-reference", OBJECT_FACT("object", object));
    finding_add_release(finding, object);
    finding_add_history(finding, object);
    finding_add_creation(finding, object);
    finding_end(finding);
}

void check_wrapped_memory_exists(struct call *call, struct object *object, const struct storage *storage,
                                 const char *parameter)
{
    struct place freed = {object_is_allocation(object) ? 0 : LOAD(storage->wrapped_freed.bits)};
    struct finding *finding =
        freed.bits ? finding_at_call(call, KIND_USE_AFTER_RELEASE, SEVERITY_ERROR, freed, "used") : NULL;
    if (!finding)
        return;
    finding_rule(finding, "dead-host-memory", FACT("parameter", parameter), OBJECT_FACT("object", object));
    finding_part(finding, "released", freed, storage->wrapped_freed_by);
    finding_add_creation(finding, object);
    finding_end(finding);
}

/* A driver that shuts down may free what the program has left. That stays a leak, and its address is the heap's again. */
static bool driver_may_have_freed(struct call *call)
{
    static bool has_shut_down;
    if (!call_is_made_by_driver(call))
        return LOAD(has_shut_down);
    STORE(has_shut_down, LOAD(process.is_exiting));
    return true;
}

bool check_deallocator(struct call *call, const struct object_type *type, struct object *block, const void *pointer)
{
    if (block && block->type == type && block->handle == pointer)
        return true;
    if (!type && driver_may_have_freed(call))
        return true;
    /* A forked child, or a call that we do not know, has allocations that we did not see. */
    if (!block && (process.generation > 1 || LOAD(call->api->has_unknown_calls)))
        return false;
    refuse(call, KIND_INVALID_FREE, type ? type->invalid : -1);
    struct finding *finding = finding_at_call(call, KIND_INVALID_FREE, SEVERITY_ERROR, NOWHERE, "freed");
    if (!finding)
        return false;
    finding_rule(finding,
                 !block                     ? "unknown-pointer"
                 : block->handle != pointer ? "inner-pointer"
                                            : "other-allocator",
                 FACT("pointer", pointer));
    if (block)
        finding_facts(finding, OBJECT_FACT("object", block), FACT("offset", allocation_offset(block, pointer)),
                      FACT("creator", block->site->function), FACT("destroyer", block->type->destroyer));
    finding_add_creation(finding, block);
    finding_end(finding);
    return false;
}
