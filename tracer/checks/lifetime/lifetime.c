/* A handle may be used until it is released, and released once for each reference, by its own deallocator. */
#include "tracer/checks/describe.h"
#include "tracer/checks/lifetime/checks.h"
#include "tracer/model/memory/allocation.h"
#include "tracer/model/memory/memory.h"

#include <inttypes.h>

/* With the kind switched off, the program gets what the driver makes of the call. */
static void refuse(struct call *call, enum finding_kind kind, int status)
{
    if (kind_is_enabled(kind))
        call->refusal = status;
}

static void add_stored(struct finding *finding, struct place stored)
{
    if (stored.bits) {
        finding_part(finding, "stored", stored, RECORD_NO_THREAD, "stored, which took no reference,");
        finding_help(finding, "storing a handle does not keep it alive: release it only after this call.");
    } else {
        finding_help(finding, "release it after its last use, or take a reference for this user.");
    }
}

static void report_dead_use(struct call *call, struct object *object, const char *parameter, struct place stored)
{
    refuse(call, KIND_USE_AFTER_RELEASE, object->type->invalid);
    struct finding *finding = finding_at_call(call, KIND_USE_AFTER_RELEASE, SEVERITY_ERROR, object->released, "used");
    if (!finding)
        return;
    bool by_pointer = object_is_allocation(object);
    finding_message(finding, "%s %s %s, which has been %s", parameter, by_pointer ? "points into" : "is",
                    object_name(object).text, by_pointer ? "freed" : "released");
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
    finding_message(finding, "%s is %s, which the program has released. Only other objects keep it alive", parameter,
                    object_name(object).text);
    finding_add_release(finding, object);
    finding_add_creation(finding, object);
    finding_help(finding, "what such a call does is up to the driver: keep a reference while you use the handle.");
    finding_end(finding);
}

bool check_unreferenced_use(struct call *call, struct object *object, const char *parameter, struct place stored)
{
    if (!LOAD(object->dead) && !object->type->api->children_need_parent && !object->type->api->release_is_final) {
        if (!call->thread->callback_depth) /* a callback is handed its object */
            report_kept_use(call, object, parameter);
        return true;
    }
    if (!LOAD(object->type->api->blind) || stored.bits)
        report_dead_use(call, object, parameter, stored);
    return false;
}

void report_forgotten_use(struct call *call, const char *parameter, struct place stored, int refusal)
{
    refuse(call, KIND_USE_AFTER_RELEASE, refusal);
    struct finding *finding = finding_at_call(call, KIND_USE_AFTER_RELEASE, SEVERITY_ERROR, stored, "used");
    if (!finding)
        return;
    finding_message(finding, "%s was released long ago", parameter);
    add_stored(finding, stored);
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
    finding_message(finding, "%s is %s, which belongs to %s, and that has been destroyed", parameter,
                    object_name(object).text, object_name(parent).text);
    finding_add_release(finding, parent);
    finding_add_creation(finding, object);
    finding_help(finding, "destroy children before their parent: nothing keeps a parent alive for them.");
    finding_end(finding);
}

void report_double_release(struct call *call, struct object *object)
{
    if (LOAD(object->type->api->blind))
        return;
    refuse(call, KIND_DOUBLE_RELEASE, object->type->invalid);
    struct finding *finding = finding_at_call(call, KIND_DOUBLE_RELEASE, SEVERITY_ERROR, object->released, "released");
    if (!finding)
        return;
    finding_message(finding, "the program holds no reference to %s any more", object_name(object).text);
    finding_add_release(finding, object);
    finding_add_history(finding, object);
    finding_add_creation(finding, object);
    finding_help(finding, "one of these releases is too many. Queries and copies of a handle add no reference.");
    finding_end(finding);
}

void check_wrapped_memory_exists(struct call *call, struct object *object, const char *parameter)
{
    const struct storage *storage = memory_storage(object);
    struct place freed = {object_is_allocation(object) ? 0 : LOAD(storage->wrapped_freed.bits)};
    struct finding *finding =
        freed.bits ? finding_at_call(call, KIND_USE_AFTER_RELEASE, SEVERITY_ERROR, freed, "used") : NULL;
    if (!finding)
        return;
    finding_message(finding, "%s is %s, which is made over host memory that has been freed", parameter,
                    object_name(object).text);
    finding_part(finding, "released", freed, storage->wrapped_freed_by, "the host memory was freed");
    finding_add_creation(finding, object);
    finding_help(finding, "keep the host memory until the object is destroyed, or let the driver copy it.");
    finding_end(finding);
}

bool check_deallocator(struct call *call, const struct object_type *type, struct object *block, const void *pointer)
{
    if (block && block->type == type && block->handle == pointer)
        return true;
    /* A forked child, or a call that we do not know, has allocations that we did not see. */
    if (!block && (process.generation > 1 || LOAD(call->api->blind)))
        return false;
    refuse(call, KIND_INVALID_FREE, type ? type->invalid : -1);
    struct finding *finding = finding_at_call(call, KIND_INVALID_FREE, SEVERITY_ERROR, NOWHERE, "freed");
    if (!finding)
        return false;
    if (!block) {
        finding_message(finding, "%p is not a live allocation of this API", pointer);
        finding_help(finding, "free memory once, with the deallocator that matches its allocator.");
    } else if (block->handle != pointer) {
        finding_message(finding, "%p is %" PRIu64 " bytes into %s", pointer, allocation_offset(block, pointer),
                        object_name(block).text);
        finding_help(finding, "give %s the pointer that %s returned.", block->type->destroyer, block->site->function);
    } else {
        finding_message(finding, "%p is %s, which comes from %s", pointer, object_name(block).text,
                        block->site->function);
        finding_help(finding, "free it with %s.", block->type->destroyer);
    }
    finding_add_creation(finding, block);
    finding_end(finding);
    return false;
}
