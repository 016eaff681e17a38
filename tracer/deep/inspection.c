#include "tracer/deep/inspection.h"

#include "tracer/checks/describe.h"
#include "tracer/deep/stray_writes.h"
#include "tracer/model/order/event.h"
#include "tracer/os/system.h"

#include <sys/mman.h>

unsigned char guard_pattern[GUARD_BYTES];

static FORK_RESET struct {
    struct lock lock;
    struct list unreported, postponed;
    uint32_t postponed_count; /* atomic, as is the next */
    uint64_t copied_bytes;
} inspections;

/* No byte is one that small numbers or text have, and as floats the bytes are finite. */
static void make_guard_pattern(void)
{
    for (unsigned i = 0; !LOAD(guard_pattern[GUARD_BYTES - 1]); i++)
        STORE(guard_pattern[i], 0x91 + hash_word(i) % 0x29);
}

static uint64_t copy_bytes(const struct sample *sample)
{
    return sample->kind == SAMPLE_GUARD ? sample->bytes : 2 * sample->bytes;
}

struct inspection *inspection_new(struct command *command, struct object *context, const struct inspector *inspector)
{
    make_guard_pattern();
    struct inspection *inspection = arena_alloc(sizeof *inspection);
    *inspection = (struct inspection){.inspector = inspector,
                                      .origin = command->origin,
                                      .context = object_ref(context),
                                      .command = command,
                                      .host_functions = LOAD(command->domain->host_functions.begun_when_idle),
                                      .holders = 2};
    return inspection;
}

/* Faulting a large copy in page by page would cost more than making it. */
static unsigned char *new_copies(uint64_t bytes)
{
    enum { HUGE_PAGE_BYTES = 2 << 20 };
    unsigned char *copies = arena_try_alloc(bytes);
    if (copies && bytes >= HUGE_PAGE_BYTES)
        SYSTEM(madvise, copies, bytes, MADV_HUGEPAGE);
    return copies;
}

bool inspection_add(struct inspection *inspection, const struct sample *wanted)
{
    uint64_t bytes = copy_bytes(wanted);
    struct loan loan = {0};
    unsigned char *copies = NULL;
    if (ADD(inspections.copied_bytes, bytes) <= MOST_COPIED_BYTES) {
        loan = inspection->inspector->lend(inspection->context.object, bytes);
        copies = loan.memory ? loan.memory : new_copies(bytes);
    }
    if (!copies) {
        ADD(inspections.copied_bytes, -bytes);
        return false;
    }
    struct sample *sample = arena_alloc(sizeof *sample);
    *sample = *wanted;
    sample->inspection = inspection;
    sample->loan = loan;
    sample->after = copies;
    sample->before = sample->kind == SAMPLE_GUARD ? NULL : copies + sample->bytes;
    mark_as_not_copied(sample);
    list_append(&inspection->samples, &sample->in_inspection);
    return true;
}

struct inspection *inspection_begin(struct inspection *inspection)
{
    struct command *command = inspection->command;
    if (!inspection->samples.first) {
        arena_free(inspection, sizeof *inspection);
        return NULL;
    }
    signature_hold(inspection->origin.signature);
    for (uint32_t i = 0; i < command->wait_count; i++)
        inspection->is_blocked |= event_is_blocked(object_if_alive(command->waits[i]));
    domain_lock(command->domain);
    command->inspection = inspection;
    LIST_EACH (struct sample, sample, inspection->samples, in_inspection)
        if (sample->kind != SAMPLE_GUARD)
            sample_begin(sample);
    domain_unlock(command->domain);
    return inspection;
}

void on_copy_refused(struct sample *sample)
{
    const struct origin *origin = &sample->inspection->origin;
    sample->is_taken = false;
    note_unchecked(origin->place, NOWHERE,
                   "%s: the driver refused to copy an argument, so it is not checked for stray writes",
                   command_name(origin).text);
}

bool inspection_may_wait(const struct inspection *inspection)
{
    return !LOAD(inspection->command->domain->order.blocked_count) && !current_thread->callback_depth;
}

static void set_listed(struct inspection *inspection, bool is_listed)
{
    if (inspection->is_listed == is_listed)
        return;
    inspection->is_listed = is_listed;
    lock_take(&inspections.lock);
    (is_listed ? list_append : list_remove)(&inspections.unreported, &inspection->link);
    lock_drop(&inspections.lock);
}

static void drop(struct inspection *inspection)
{
    if (ADD(inspection->holders, -1))
        return;
    inspection->inspector->end(inspection->data);
    for (struct sample *sample; (sample = LIST_ITEM(inspection->samples.first, struct sample, in_inspection));) {
        list_remove(&inspection->samples, &sample->in_inspection);
        arena_free(sample, sizeof *sample);
    }
    signature_drop(inspection->origin.signature);
    arena_free(inspection, sizeof *inspection);
}

/* Frees the copies at once, as a program may launch much more before it waits. */
static void compare(struct inspection *inspection, bool succeeded)
{
    if (inspection->is_compared)
        return;
    STORE(inspection->is_compared, true);
    LIST_EACH (struct sample, sample, inspection->samples, in_inspection) {
        if (succeeded && sample->is_taken && find_stray_write(sample))
            set_listed(inspection, true);
        if (sample->loan.memory)
            inspection->inspector->take_back(sample->loan);
        else
            arena_free(sample->after, copy_bytes(sample));
        ADD(inspections.copied_bytes, -copy_bytes(sample));
    }
}

static void report(const struct inspection *inspection)
{
    const struct object *context = driver_is_calling_back() ? NULL : object_if_alive(inspection->context);
    report_stray_writes(inspection, context ? context->handle : NULL);
}

/* Finding out what the kernel declares may take a build. */
static void report_or_postpone(struct inspection *inspection)
{
    if (!driver_is_calling_back() || LOAD(inspection->origin.signature->known) ||
        LOAD(inspections.postponed_count) >= MOST_POSTPONED_REPORTS) {
        report(inspection);
        return;
    }
    ADD(inspection->holders, 1);
    lock_take(&inspections.lock);
    list_append(&inspections.postponed, &inspection->link);
    ADD(inspections.postponed_count, 1);
    lock_drop(&inspections.lock);
}

void inspections_report_postponed(void)
{
    while (LOAD(inspections.postponed_count) && !driver_is_calling_back()) {
        lock_take(&inspections.lock);
        struct inspection *inspection = LIST_ITEM(inspections.postponed.first, struct inspection, link);
        if (inspection) {
            list_remove(&inspections.postponed, &inspection->link);
            ADD(inspections.postponed_count, -1);
        }
        lock_drop(&inspections.lock);
        if (inspection) {
            report(inspection);
            drop(inspection);
        }
    }
}

/* The verdict needs both the copies and the end of the command, which come in either order. Returns whether the copies
 * have come. */
static bool advance(struct inspection *inspection, bool has_ended, bool succeeded, bool is_over)
{
    lock_take(&inspection->lock);
    if (has_ended)
        compare(inspection, succeeded);
    /* A destructor callback can tell the program of the launch's end before the copies are taken. */
    bool is_compared = inspection->is_compared;
    if (!is_compared)
        LIST_EACH (struct sample, sample, inspection->samples, in_inspection)
            sample->is_disturbed = true;
    inspection->is_over |= is_over;
    bool must_report = inspection->is_over && inspection->is_listed;
    if (must_report)
        set_listed(inspection, false);
    lock_drop(&inspection->lock);
    if (must_report)
        report_or_postpone(inspection);
    return is_compared;
}

void on_inspection_arrived(struct inspection *inspection, bool succeeded)
{
    advance(inspection, true, succeeded, false);
    drop(inspection);
}

static void conclude(const struct deferred *deferred)
{
    struct inspection *inspection = deferred->data;
    bool has_arrived = !driver_is_calling_back() && !LOAD(inspection->is_compared) &&
                       inspection->inspector->has_arrived(inspection->data);
    has_arrived = advance(inspection, has_arrived, has_arrived, true);
    inspection->inspector->let_go(inspection->data, has_arrived);
    drop(inspection);
}

void inspection_command_ended(struct command *command)
{
    struct inspection *inspection = command->inspection;
    struct domain *domain = command->domain;
    bool knows_all_writers = !domain->is_forgetting && domain_is_followed(domain) &&
                             !LOAD(domain->api->has_unknown_calls) &&
                             inspection->host_functions == LOAD(domain->host_functions.begun);
    STORE(inspection->is_cancelled, command->node.cancelled);
    command->inspection = NULL;
    inspection->command = NULL;
    LIST_EACH (struct sample, sample, inspection->samples, in_inspection) {
        if (sample->kind == SAMPLE_GUARD)
            continue;
        sample->is_disturbed |= !knows_all_writers;
        sample_end(sample);
    }
    domain_defer_data(domain, conclude, inspection);
}

void inspections_at_exit(void)
{
    lock_take(&inspections.lock);
    LIST_EACH (struct inspection, inspection, inspections.unreported, link)
        report_stray_writes(inspection, NULL);
    LIST_EACH (struct inspection, inspection, inspections.postponed, link)
        report_stray_writes(inspection, NULL);
    lock_drop(&inspections.lock);
}
