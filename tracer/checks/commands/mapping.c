/* While a region is mapped for writing no command may touch it, and while it is mapped for reading none may write it.
 * Each unmap needs a map. */
#include "tracer/model/memory/mapping.h"
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/commands/conflict.h"
#include "tracer/model/memory/allocation.h"

static void report(const struct deferred *pair)
{
    const struct side *map = &pair->earlier, *user = &pair->later;
    enum severity severity;
    if (!conflict_weigh(pair, &severity))
        return;
    struct finding *finding =
        finding_begin(KIND_MAP_MISUSE, severity, user->origin.api->name, user->origin.place, map->origin.place);
    if (!finding)
        return;
    finding_rule(finding, "still-mapped", SIDE_FACTS("later", user),
                 FACT("for_reading", map->touch.mode == ACCESS_READS));
    finding_add_bytes(finding, &user->touch, pair->overlap);
    finding_add_command(finding, "enqueued", &user->origin);
    finding_add_command(finding, "mapped", &map->origin);
    finding_add_creation(finding, object_recall(user->touch.object));
    finding_end(finding);
}

void check_not_mapped(const struct access *access)
{
    const struct object *object = object_recall(access->touch.object);
    /* A mapped allocation is host memory to a transfer, and may be mapped again. */
    bool exempt = touch_is_exact(&access->touch) && (!object || object_is_allocation(object));
    if (exempt || access->ends_mapping || order_is_adrift(&access->command->node) || !kind_is_enabled(KIND_MAP_MISUSE))
        return;
    RANGE_EACH (const struct mapping, mapping, access->storage->mappings, access_run(access), in_storage) {
        struct run overlap;
        if (mapping->is_active && region_overlap(&mapping->side.touch.region, &access->touch.region, &overlap))
            domain_defer(access->command->domain, report, &mapping->side, access, overlap)->later.may_be_over = false;
    }
}

/* A driver may free a view at its unmap, and the heap may then give the addresses out again. So this is a warning. */
void check_view_exists(struct call *call, struct run run, const char *parameter)
{
    struct ended_view ended = {0};
    lock_take(&address_space.lock);
    RANGE_EACH (const struct ended_view, view, address_space.ended_views, run, range)
        if (view->range.begin <= run.begin && run.end <= view->range.end && object_if_alive(view->memory) &&
            !range_map_next(&address_space.views, run, NULL))
            ended = *view;
    lock_drop(&address_space.lock);
    if (!ended.memory.object || LOAD(call->api->has_unknown_calls))
        return;
    struct finding *finding = finding_at_call(call, KIND_MAP_MISUSE, SEVERITY_WARNING, ended.unmap.place, "used");
    if (!finding)
        return;
    finding_rule(finding, "view-ended", FACT("parameter", parameter), OBJECT_FACT("object", ended.memory.object));
    finding_add_command(finding, "unmapped", &ended.unmap);
    finding_end(finding);
}

void report_unmap_of_unmapped(struct call *call, struct object *object, const void *pointer)
{
    if (LOAD(call->api->has_unknown_calls))
        return;
    struct finding *finding = finding_at_call(call, KIND_MAP_MISUSE, SEVERITY_ERROR, NOWHERE, "unmapped");
    if (!finding)
        return;
    finding_rule(finding, "not-mapped", OBJECT_FACT("object", object), FACT("pointer", pointer));
    finding_add_creation(finding, object);
    finding_end(finding);
}
