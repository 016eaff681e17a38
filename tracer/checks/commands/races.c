/* Two commands race if they share bytes, one may write them, and neither is ordered before the other. */
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/commands/conflict.h"

static void report(const struct deferred *pair)
{
    const struct side *earlier = &pair->earlier, *later = &pair->later;
    bool frees = earlier->touch.mode == ACCESS_FREES || later->touch.mode == ACCESS_FREES;
    enum finding_kind kind = frees ? KIND_FREE_IN_FLIGHT : KIND_QUEUE_RACE;
    enum severity severity;
    if (!kind_is_enabled(kind) || !conflict_weigh(pair, &severity))
        return;
    struct finding *finding =
        finding_begin(kind, severity, later->origin.api->name, later->origin.place, earlier->origin.place);
    if (!finding)
        return;
    struct object *memory = object_recall(later->touch.object), *alias = object_recall(earlier->touch.object);
    finding_rule(finding, "unordered", SIDE_FACTS("later", later), SIDE_FACTS("earlier", earlier),
                 FACT("later_command", command_name(&later->origin).text),
                 FACT("later_queue", queue_name(&later->origin).text),
                 FACT("earlier_command", command_name(&earlier->origin).text),
                 FACT("earlier_queue", queue_name(&earlier->origin).text),
                 OBJECT_FACT("event", object_recall(earlier->origin.event)),
                 FACT("signals_in_vain", (bool)earlier->origin.signals_in_vain),
                 OBJECT_FACT("alias", alias != memory ? alias : NULL));
    finding_add_bytes(finding, &later->touch, pair->overlap);
    finding_add_command(finding, "enqueued", &later->origin);
    finding_add_command(finding, "previous", &earlier->origin);
    finding_add_creation(finding, memory);
    finding_add_creation(finding, alias != memory ? alias : NULL);
    finding_end(finding);
}

static void compare(const struct access *earlier, const struct access *later)
{
    struct run overlap;
    if (!region_overlap(&earlier->touch.region, &later->touch.region, &overlap))
        return;
    /* A command behind a gate is judged late, but the advice follows the order of the program's calls. */
    bool swapped = earlier->command->node.serial > later->command->node.serial;
    struct side side = access_side(swapped ? later : earlier);
    domain_defer(later->command->domain, report, &side, swapped ? earlier : later, overlap);
}

void check_races(const struct access *access)
{
    const struct origin *origin = &access->command->origin;
    if (access->touch.mode == ACCESS_KEEPS || LOAD(origin->api->blind) || storage_each_unordered(access, compare))
        return;
    note_unchecked(origin->place, NOWHERE,
                   "%s shares its memory with too many pending commands, and was checked against the latest only",
                   command_name(origin).text);
}
