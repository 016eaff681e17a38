/* What a command may do to host memory from the moment at which its call is forwarded. */
#include "tracer/deep/allowance.h"
#include "tracer/deep/destination.h"
#include "tracer/deep/fences.h"
#include "tracer/deep/inspection.h"
#include "tracer/events/events.h"
#include "tracer/limits.h"
#include "tracer/model/memory/mapping.h"
#include "tracer/os/other_tools.h"

/* The allocation that its bytes are in, if the host may always touch that. */
static const struct allocation *shared_allocation(const struct access *access)
{
    const struct allocation *allocation = access->storage->allocation;
    return allocation && allocation->kind >= ALLOCATION_SHARED ? allocation : NULL;
}

/* Any shared memory could hold a flag. Only what is made for that, or is as small as one, is taken for it. */
static bool may_be_flag(const struct access *access)
{
    const struct origin *origin = &access->command->origin;
    const struct allocation *allocation = shared_allocation(access);
    enum access_mode mode = touch_mode(origin, &access->touch);
    if (!allocation || !origin->api->is_driver)
        return false;
    if (!origin->signature)
        return mode == ACCESS_WRITES && access->touch.region.end - access->touch.region.begin <= LARGEST_FLAG_BYTES;
    return mode != ACCESS_READS &&
           (allocation->is_coherent || allocation->range.end - allocation->range.begin <= LARGEST_FLAG_BLOCK_BYTES);
}

static void count_flag(struct access *access)
{
    struct command *command = access->command;
    access->may_be_flag = may_be_flag(access);
    command->flag_count = smaller(command->flag_count + access->may_be_flag, 2);
    command->has_atomic_flag |= access->may_be_flag && shared_allocation(access)->has_atomics;
}

/* The specification's way to refresh a buffer is to write it from the array that it is made over. */
static bool is_written_from_itself(const struct access *access)
{
    LIST_EACH (const struct access, other, access->command->accesses, in_command)
        if (other->storage->is_plain && region_equals(&other->touch.region, &access->touch.region))
            return true;
    return false;
}

static bool is_mapped(const struct access *access)
{
    RANGE_EACH (const struct mapping, mapping, access->storage->mappings, access_run(access), in_storage)
        if (mapping->is_active && !mapping->is_ending && region_covers(&mapping->side.touch.region, access_run(access)))
            return true;
    return false;
}

static bool is_source(const struct access *access)
{
    return access->touch.mode == ACCESS_READS && touch_is_exact(&access->touch) && kind_is_enabled(KIND_HOST_RACE) &&
           !access->storage->has_forgotten_writer &&
           (access->storage->is_plain || shared_allocation(access) ||
            (access->storage->is_on_host && !access->storage->is_wrapped && is_mapped(access)));
}

static RARELY_CALLED void note_hidden_frees(void)
{
    note_unchecked(NOWHERE, NOWHERE,
                   "calls of free are not seen, so host memory that is freed too early goes unnoticed. %s",
                   other_tools.valgrind ? "Give Valgrind --soname-synonyms=somalloc=nouserintercepts"
                                        : "The allocator is linked into the program, or preloaded before xpusan");
}

void access_expect_on_host(struct access *access)
{
    const struct storage *storage = access->storage;
    bool changes = access_may_change(access) || access->ends_mapping;
    /* A kernel can reach any allocation of its context, so those count kernels instead. */
    if (storage->accesses != &address_space.accesses && (!storage->is_on_host || !access->touch.parameter))
        return;
    if (!changes && (access->command->blocks || access->touch.mode == ACCESS_KEEPS)) {
        access->arrival = LOAD(address_space.last_arrival);
        return;
    }
    if (unlikely(other_tools.hide_frees) && (storage->is_plain || storage->is_wrapped) && !access->fills_view &&
        kind_is_enabled(KIND_FREE_IN_FLIGHT))
        note_hidden_frees();
    if (storage->is_wrapped && changes)
        access->keeps_host_bytes = access->ends_mapping || is_written_from_itself(access);
    access_expect(access);
    if (changes && unlikely(process.options.deep))
        destinations_give_up(access_run(access));
    if (changes && !access->keeps_host_bytes)
        check_sources_before_write(access);
    else if (is_source(access))
        access_add_source(access);
    if (unlikely(process.options.deep) && access->source)
        access->source->is_summed_whole =
            allowance_take(access->command->origin.place, "all bytes of a large upload are checked", 0,
                           region_bytes(&access->touch.region));
}

static RARELY_CALLED void prepare_deep_checks(struct command *command)
{
    if (command->origin.signature && command->accesses.first && !command->was_offered_for_inspection)
        note_unchecked(NOWHERE, NOWHERE, "kernels launched with %s are not checked for stray writes",
                       command->origin.api->hides_stray_writes ? command->origin.api->name : command->origin.function);
    inspections_expect_writers(command);
    fences_open_for(command);
    /* The driver must find the pages open that this command gives it. */
    if (command->touches_any_memory)
        destinations_give_up(ALL_BYTES);
    LIST_EACH (const struct access, access, command->accesses, in_command)
        if (access->storage->accesses == &address_space.accesses)
            destinations_give_up(access_run(access));
}

void command_count_activity(struct command *command)
{
    if (unlikely(process.options.deep))
        prepare_deep_checks(command);
    if (command->origin.signature)
        ADD(command->domain->kernels.begun, 1);
    if (likely(!command->touches_any_memory))
        return;
    ADD(command->domain->host_functions.begun, 1);
    command->flag_count = command->kernel.object || command->runs ? 1 : 0;
}

void command_expect_on_host(struct command *command)
{
    LIST_EACH (struct access, access, command->accesses, in_command) {
        count_flag(access);
        access_expect_on_host(access);
    }
}
