#include "tracer/events/observer.h"

#include "tracer/checks/kernels/watch.h"
#include "tracer/deep/destination.h"
#include "tracer/deep/fences.h"
#include "tracer/deep/inspection.h"
#include "tracer/events/events.h"
#include "tracer/events/trace.h"
#include "tracer/model/threads/handover.h"
#include "tracer/os/other_tools.h"

static void entering(struct command *command)
{
    if (unlikely(trace_is_on()) && command->queue && !command->is_marker)
        trace_command(command);
    command->is_observed = command->traced || command->launch_stamp || command->inspection || command->running ||
                           command->watch || other_tools.valgrind || kind_is_enabled(KIND_MISSING_FLUSH);
    if (likely(!kind_is_enabled(KIND_UNINITIALIZED_READ)))
        return;
    LIST_EACH (const struct access, access, command->accesses, in_command)
        if (access->storage->tracks_written && !footprint_follow_writes(access))
            note_written(access);
}

static void blocked(struct command *command)
{
    if (command->watch)
        footprints_held_back(command->watch);
    LIST_EACH (const struct access, access, command->accesses, in_command) {
        if (access->source) {
            access->source->was_held_back = true;
            access->source->host_functions = domains_count_host_functions(true);
        }
        if (access->destination)
            destination_blocked(access->destination);
    }
}

static void judge(const struct access *access, bool may_be_beside_others)
{
    const struct storage *storage = access->storage;
    if (unlikely(may_be_beside_others || storage->accesses == &address_space.accesses ||
                 access->touch.mode == ACCESS_FREES))
        check_races(access);
    if (unlikely(storage->mappings.root))
        check_not_mapped(access);
    if (unlikely(storage->tracks_written) && !footprint_will_tell(access))
        check_written(access);
}

static void pending(struct command *command)
{
    const struct domain *domain = command->domain;
    bool is_judged = !command->node.cancelled && domain_is_followed(domain);
    bool may_be_beside_others = order_may_be_beside_others(&domain->order, &command->node);
    LIST_EACH (struct access, access, command->accesses, in_command) {
        if (unlikely(process.options.deep))
            inspections_see_judged(access);
        if (likely(is_judged))
            judge(access, may_be_beside_others);
        if (unlikely(access->destination) && !command->node.cancelled)
            destination_unblocked(access->destination);
    }
    /* Behind an event of such an API, the program may still be filling a source. */
    if (unlikely(command->touches_host) && domain->api->events_come_first && !order_is_adrift(&command->node))
        take_source_checksums(command);
}

static void access_ends(struct access *access)
{
    if (process.options.deep) {
        inspections_see_ended(access);
        fences_see_access_ended(access);
    }
    if (access->destination)
        destination_ended(access->destination, !access->command->domain->is_forgetting);
    if (access->source)
        check_source_unchanged(access);
}

static RARELY_CALLED void end_deep_checks(struct command *command)
{
    if (command->inspection)
        inspection_command_ended(command);
    fences_see_command_ended(command);
}

static void completed(struct command *command)
{
    if (unlikely(process.options.deep))
        end_deep_checks(command);
    if (unlikely(command->watch))
        watch_command_ended(command, !command->domain->is_forgetting);
    /* To Helgrind, the domain stands for the host's clock. */
    tell_valgrind(TOOL_ACQUIRE, command, 0);
    tell_valgrind(TOOL_RELEASE, command->domain, 0);
    if (command->traced && !command->domain->is_forgetting)
        trace_seen_complete(command);
    if (command->launch_stamp)
        handover_seen_complete(command->launch_stamp);
}

static void freed(struct command *command)
{
    if (unlikely(process.options.deep))
        end_deep_checks(command);
    if (unlikely(command->watch))
        watch_command_ended(command, false);
    tell_valgrind(TOOL_FORGET, command, 0);
}

static void gate_abandoned(void)
{
    check_deadlock(NULL);
}

const struct observer *checking_observer(void)
{
    static const struct observer usual = {blocked, pending, access_ends, .gate_abandoned = gate_abandoned};
    static const struct observer thorough = {blocked,       pending,   access_ends, trace_edge,
                                             entering,      completed, freed,       destinations_give_up_exposed,
                                             gate_abandoned};
    bool follows_each_command = trace_is_on() || process.options.deep || process.options.kernels ||
                                other_tools.valgrind || kind_is_enabled(KIND_MISSING_FLUSH) ||
                                kind_is_enabled(KIND_UNINITIALIZED_READ);
    return follows_each_command ? &thorough : &usual;
}
