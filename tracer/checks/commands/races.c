/* Two commands race if they share bytes, one may write them, and neither is ordered before the other. */
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/commands/conflict.h"

static void suggest_event(struct finding *finding, const struct deferred *pair)
{
    struct name earlier = command_name(&pair->earlier.origin), later = command_name(&pair->later.origin);
    struct object *event = object_recall(pair->earlier.origin.event);
    if (event && pair->earlier.origin.signals_in_vain)
        finding_help(finding,
                     "%s was signalled already when %s was given it, so a wait for it passes at once: reset "
                     "it before it is used again.",
                     object_name(event).text, earlier.text);
    else if (event)
        finding_help(finding, "put %s, which %s signals, in the wait list of %s.", object_name(event).text,
                     earlier.text, later.text);
    else
        finding_help(finding, "take an event from %s and put it in the wait list of %s, or wait for %s in between.",
                     earlier.text, later.text, queue_name(&pair->earlier.origin).text);
}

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
    finding_message(finding, "%s %s on %s, and %s them on %s. Nothing orders the two", conflict_side_name(later).text,
                    bytes_name(&later->touch, pair->overlap).text, queue_name(&later->origin).text,
                    conflict_side_name(earlier).text, queue_name(&earlier->origin).text);
    finding_add_command(finding, "enqueued", &later->origin);
    finding_add_command(finding, "previous", &earlier->origin);
    struct object *memory = object_recall(later->touch.object), *alias = object_recall(earlier->touch.object);
    finding_add_creation(finding, memory);
    if (alias && alias != memory) {
        finding_message(finding, ", and %s shares these bytes", object_name(alias).text);
        finding_add_creation(finding, alias);
    }
    suggest_event(finding, pair);
    if (severity == SEVERITY_WARNING)
        finding_help(finding, " If the kernel only reads, declare the argument const.");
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
