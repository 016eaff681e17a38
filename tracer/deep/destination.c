#include "tracer/deep/destination.h"

#include "tracer/checks/commands/checks.h"
#include "tracer/checks/describe.h"
#include "tracer/deep/allowance.h"
#include "tracer/deep/page_trap.h"
#include "tracer/limits.h"
#include "tracer/os/mappings.h"
#include "tracer/os/other_tools.h"
#include "tracer/os/system.h"

#include <time.h>

enum { NAP_NANOSECONDS = 50000, LARGEST_STACK_BYTES = 64 << 20 };
enum { COST_OF_LISTING_MAPPINGS = 512 << 10 }; /* for the allowance */
#define FIRST_PATIENCE_NANOSECONDS (LONGEST_DOWNLOAD_SECONDS * UINT64_C(1000000000))

struct destination {
    struct range range;
    const struct access *access; /* until it is over, and the lock is dropped */
    struct region region;
    uint64_t checksum;
    const struct thread *awaited_by;
    struct link link; /* while it is awaited */
    uint32_t holders; /* the command, and the driver */
    bool is_shared;   /* with a transfer that was pending before it */
    bool has_arrived, is_over, is_shut, has_checksum;
};

static FORK_RESET struct {
    struct lock lock;
    struct range_map followed;
    struct list awaited;
    unsigned shut_count, time_outs;
} destinations;

static bool caught(const struct fault *fault);
static void give_up_everything(void);
static struct trap_user trap = {caught, give_up_everything, NULL, false};

static struct destination *first_in(struct run run)
{
    return RANGE_FIRST(destinations.followed, run, struct destination, range);
}

static bool has_long_runs(const struct region *region)
{
    return region->row_bytes >= system_page_bytes();
}

static void open_pages(struct destination *destination)
{
    if (!destination->is_shut)
        return;
    destination->is_shut = false;
    for (struct run run = {0}; region_next_run(&destination->region, run.end, &run);)
        pages_open(run.begin, run.end);
    if (--destinations.shut_count == 0)
        page_trap_stop(&trap);
}

static void stop_awaiting(struct destination *destination)
{
    if (destination->awaited_by)
        list_remove(&destinations.awaited, &destination->link);
    destination->awaited_by = NULL;
}

static void give_up(struct destination *destination)
{
    if (destination->is_over)
        return;
    destination->is_over = true;
    destination->has_checksum = false;
    open_pages(destination);
    stop_awaiting(destination);
    range_map_remove(&destinations.followed, &destination->range);
}

static void give_up_all(struct run run)
{
    for (struct destination *destination; (destination = first_in(run));)
        give_up(destination);
}

void destinations_give_up_exposed(void)
{
    if (likely(!LOAD(destinations.followed.root)))
        return;
    lock_take(&destinations.lock);
    RANGE_EACH (struct destination, destination, destinations.followed, ALL_BYTES, range)
        if (order_is_exposed(&destination->access->command->node))
            give_up(destination);
    lock_drop(&destinations.lock);
}

void destinations_give_up(struct run run)
{
    if (likely(!LOAD(destinations.followed.root)))
        return;
    lock_take(&destinations.lock);
    give_up_all(run);
    lock_drop(&destinations.lock);
}

/* `fault` is NULL for a change that the checksum has shown. */
static void report(const struct destination *destination, const struct fault *fault)
{
    const struct origin *origin = &destination->access->command->origin;
    const struct region *region = &destination->region;
    if (!domain_is_followed(destination->access->command->domain) || LOAD(origin->api->has_unknown_calls))
        return;
    struct place here = place_of_stack(stack_capture(NULL));
    bool may_be_over = access_may_be_over(destination->access);
    struct finding *finding = finding_begin(KIND_HOST_RACE, may_be_over ? SEVERITY_WARNING : SEVERITY_ERROR,
                                            origin->api->name, origin->place, fault ? here : NOWHERE);
    if (!finding)
        return;
    finding_rule(finding, "destination-touched", FACT("function", origin->function),
                 FACT("parameter", destination->access->touch.parameter), FACT("bytes", region->end - region->begin),
                 FACT("address", (void *)region->begin), FACT("may_be_over", may_be_over));
    if (fault) {
        finding_facts(finding, FACT("access", fault->is_write ? "wrote" : "read"),
                      FACT("offset", fault->address - region->begin));
        finding_part(finding, fault->is_write ? "written" : "read", here, thread_self()->number);
    }
    finding_add_command(finding, "enqueued", origin);
    if (!fault)
        finding_part(finding, "noticed", here, thread_self()->number);
    finding_end(finding);
}

static bool caught(const struct fault *fault)
{
    struct run byte = {fault->address, fault->address + 1};
    lock_take(&destinations.lock);
    struct destination *destination = first_in(byte);
    bool is_ours = destination && destination->is_shut && region_covers(&destination->region, byte);
    if (is_ours)
        give_up(destination);
    if (is_ours && fault_is_the_programs(fault))
        report(destination, fault);
    lock_drop(&destinations.lock);
    return is_ours;
}

static void seal(struct destination *destination)
{
    const struct region *region = &destination->region;
    open_pages(destination);
    destination->has_checksum = host_checksum(region, true, &destination->checksum);
    if (destination->has_checksum && has_long_runs(region) && tools_allow_page_traps()) {
        page_trap_start(&trap);
        for (struct run run = {0}; region_next_run(region, run.end, &run);)
            destination->is_shut |= pages_shut(run.begin, run.end, false);
        if ((destinations.shut_count += destination->is_shut) == 0)
            page_trap_stop(&trap);
    }
    /* Most programs have small downloads, in many places: one line stands for them all. */
    if (!destination->is_shut)
        note_unchecked(NOWHERE, NOWHERE, "%s: early reads of the destination go unnoticed, %s",
                       destination->access->command->origin.function,
                       tools_allow_page_traps() ? "as it holds no whole page" : "under Valgrind");
}

static void unseal(struct destination *destination, bool must_be_unchanged)
{
    uint64_t sum;
    open_pages(destination);
    if (must_be_unchanged && destination->has_checksum && host_checksum(&destination->region, true, &sum) &&
        sum != destination->checksum) {
        give_up(destination);
        report(destination, NULL);
    }
    destination->has_checksum = false;
}

static struct access *written_host_access(const struct command *command)
{
    if (!command || command->blocks || !kind_is_enabled(KIND_HOST_RACE))
        return NULL;
    LIST_EACH (struct access, access, command->accesses, in_command)
        if (access->touch.mode == ACCESS_WRITES && access->storage->accesses == &address_space.accesses &&
            access_is_beyond_other_kernels(access))
            return access;
    return NULL;
}

bool command_has_destination(const struct command *command)
{
    return written_host_access(command) != NULL;
}

/* Also before a fork: the child would inherit the shut pages, but no record of them. */
static void give_up_everything(void)
{
    destinations_give_up(ALL_BYTES);
}

static void prepare_for_traps(const struct region *region)
{
    static bool knows_of_forks;
    if (!__atomic_exchange_n(&knows_of_forks, true, __ATOMIC_ACQ_REL))
        pthread_atfork(give_up_everything, NULL, NULL);
    if (has_long_runs(region) && region->begin - (uintptr_t)__builtin_frame_address(0) < LARGEST_STACK_BYTES)
        page_trap_prepare_stack();
}

static bool has_company(const struct access *own)
{
    lock_take(&address_space.lock);
    const struct access *other = accesses_next(&address_space.accesses, access_run(own), EXPECTED_READERS, NULL);
    bool has_other = other != own || accesses_next(&address_space.accesses, access_run(own), EXPECTED_READERS, own);
    lock_drop(&address_space.lock);
    return has_other;
}

struct destination *destination_follow(struct call *call)
{
    struct access *access = written_host_access(call->command);
    if (!access)
        return NULL;
    const struct region *region = &access->touch.region;
    if (!allowance_take(call_place(call), "early use of a large download is looked for", 0,
                        region_bytes(region) + (has_long_runs(region) ? COST_OF_LISTING_MAPPINGS : 0)))
        return NULL;
    const struct activity *host_functions = &call->command->domain->host_functions;
    if (storages_wrap_any(access_run(access)) || LOAD(host_functions->begun) != LOAD(host_functions->begun_when_idle)) {
        note_unchecked(call_place(call), NOWHERE,
                       "%s: early use of the destination goes unnoticed, as a kernel may reach that memory too",
                       call->function);
        return NULL;
    }
    if (has_long_runs(region) && system_may_execute(region->begin, region->end)) { /* opening would not restore that */
        note_unchecked(call_place(call), NOWHERE,
                       "%s: early use of the destination goes unnoticed, as that memory is executable", call->function);
        return NULL;
    }
    prepare_for_traps(region);
    struct destination *destination = access->destination = arena_alloc(sizeof *destination);
    *destination =
        (struct destination){.access = access, .region = *region, .holders = 2, .is_shared = has_company(access)};
    lock_take(&destinations.lock);
    give_up_all(access_run(access));
    range_map_add(&destinations.followed, &destination->range, access_run(access));
    lock_drop(&destinations.lock);
    return destination;
}

/* Drops the lock too. */
static void drop(struct destination *destination)
{
    bool is_unused = --destination->holders == 0;
    lock_drop(&destinations.lock);
    if (is_unused)
        arena_free(destination, sizeof *destination);
}

void destination_arrived(struct destination *destination, bool succeeded)
{
    lock_take(&destinations.lock);
    destination->has_arrived = true;
    if (!succeeded)
        give_up(destination);
    if (!destination->is_over)
        seal(destination);
    stop_awaiting(destination);
    drop(destination);
}

void destination_blocked(struct destination *destination)
{
    lock_take(&destinations.lock);
    if (!destination->is_over && !destination->has_arrived && !destination->is_shared)
        seal(destination);
    lock_drop(&destinations.lock);
}

void destination_unblocked(struct destination *destination)
{
    lock_take(&destinations.lock);
    if (!destination->has_arrived)
        unseal(destination, true);
    if (!destination->has_arrived && !destination->is_over) {
        destination->awaited_by = thread_self();
        list_append(&destinations.awaited, &destination->link);
    }
    lock_drop(&destinations.lock);
}

void destination_ended(struct destination *destination, bool was_seen_complete)
{
    lock_take(&destinations.lock);
    unseal(destination, was_seen_complete);
    give_up(destination);
    drop(destination);
}

static struct destination *first_awaited_by(const struct thread *thread)
{
    LIST_EACH (struct destination, destination, destinations.awaited, link)
        if (destination->awaited_by == thread)
            return destination;
    return NULL;
}

/* The device may be waiting for the program in a way that we cannot see, so each time-out shortens the next. A
 * callback does not wait at all: its thread may be the one that does the transfer. */
void destinations_await(struct thread *thread)
{
    if (likely(!LOAD(destinations.awaited.first)))
        return;
    uint64_t start = system_time();
    lock_take(&destinations.lock);
    uint64_t patience =
        thread->callback_depth ? 0 : FIRST_PATIENCE_NANOSECONDS >> smaller(3 * destinations.time_outs, 12);
    bool timed_out = false;
    for (struct destination *destination; (destination = first_awaited_by(thread));) {
        if (system_time() - start < patience) {
            lock_drop(&destinations.lock);
            SYSTEM(nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS});
            lock_take(&destinations.lock);
            continue;
        }
        timed_out = patience != 0;
        stop_awaiting(destination);
        note_unchecked(destination->access->command->origin.place, NOWHERE,
                       "%s: use of the destination while the transfer was really under way went unnoticed",
                       destination->access->command->origin.function);
    }
    destinations.time_outs += timed_out;
    lock_drop(&destinations.lock);
}
