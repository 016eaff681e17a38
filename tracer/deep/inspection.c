#include "tracer/deep/inspection.h"

#include "tracer/deep/stray_writes.h"

enum { MOST_COPIED_BYTES = 512 << 20 };

unsigned char guard_pattern[GUARD_BYTES];

static FORK_RESET struct {
    struct lock lock;
    struct list unreported;
    uint64_t copied_bytes; /* atomic */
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

struct inspection *inspection_new(struct command *command, const struct inspector *inspector)
{
    make_guard_pattern();
    struct inspection *inspection = arena_alloc(sizeof *inspection);
    *inspection = (struct inspection){.inspector = inspector,
                                      .origin = command->origin,
                                      .command = command,
                                      .host_functions = LOAD(command->domain->host_functions.begun_when_idle),
                                      .holders = 2};
    return inspection;
}

bool inspection_add(struct inspection *inspection, const struct object *context, const struct sample *wanted)
{
    uint64_t bytes = copy_bytes(wanted);
    struct loan loan = {0};
    unsigned char *copies = NULL;
    if (ADD(inspections.copied_bytes, bytes) <= MOST_COPIED_BYTES) {
        loan = inspection->inspector->lend(context, bytes);
        copies = loan.memory ? loan.memory : arena_try_alloc(bytes);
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
    domain_lock(command->domain);
    command->inspection = inspection;
    LIST_EACH (struct sample, sample, inspection->samples, in_inspection)
        if (sample->kind != SAMPLE_GUARD)
            list_append(&storage_hold(sample->storage)->samples, &sample->in_storage);
    domain_unlock(command->domain);
    return inspection;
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
    inspection->is_compared = true;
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

/* The verdict needs both the copies and the end of the command, which come in either order. */
static void advance(struct inspection *inspection, bool has_ended, bool succeeded, bool is_over, const void *context)
{
    lock_take(&inspection->lock);
    if (has_ended)
        compare(inspection, succeeded);
    /* A destructor callback can tell the program of the launch's end before the copies are taken. */
    if (!inspection->is_compared)
        LIST_EACH (struct sample, sample, inspection->samples, in_inspection)
            sample->is_disturbed = true;
    inspection->is_over |= is_over;
    bool must_report = inspection->is_over && inspection->is_listed;
    if (must_report)
        set_listed(inspection, false);
    lock_drop(&inspection->lock);
    if (must_report)
        report_stray_writes(inspection, context);
    drop(inspection);
}

void on_inspection_arrived(struct inspection *inspection, bool succeeded)
{
    advance(inspection, true, succeeded, false, NULL);
}

static void conclude(const struct deferred *deferred)
{
    struct inspection *inspection = deferred->data;
    bool has_arrived = inspection->inspector->has_arrived(inspection->data);
    advance(inspection, has_arrived, has_arrived, true, deferred->context);
}

void inspection_command_ended(struct command *command)
{
    struct inspection *inspection = command->inspection;
    struct domain *domain = command->domain;
    bool knows_all_writers = !domain->is_forgetting && !LOAD(inspection->origin.api->blind) &&
                             inspection->host_functions == LOAD(domain->host_functions.begun);
    STORE(inspection->is_cancelled, command->node.cancelled);
    command->inspection = NULL;
    inspection->command = NULL;
    LIST_EACH (struct sample, sample, inspection->samples, in_inspection) {
        if (sample->kind == SAMPLE_GUARD)
            continue;
        sample->is_disturbed |= !knows_all_writers || LOAD(sample->storage->unjudged_writers);
        list_remove(&sample->storage->samples, &sample->in_storage);
        storage_drop(sample->storage);
    }
    domain_defer_data(domain, conclude, inspection);
}

void inspections_expect_writers(struct command *command)
{
    LIST_EACH (struct access, access, command->accesses, in_command)
        if ((access->is_unjudged_writer = access->touch.mode != ACCESS_READS))
            ADD(access->storage->unjudged_writers, 1);
}

static void stop_expecting(struct access *access)
{
    if (access->is_unjudged_writer)
        ADD(access->storage->unjudged_writers, -1);
    access->is_unjudged_writer = false;
}

static bool may_write(const struct touch *touch, const struct sample *sample)
{
    uint64_t begin = touch_is_exact(touch) ? touch->region.begin : touch->object_begin;
    return touch->mode != ACCESS_READS && begin < sample->run.end && sample->run.begin < touch->region.end;
}

static void disturb_own(const struct touch *writer, const struct access *own)
{
    LIST_EACH (struct sample, sample, own->command->inspection->samples, in_inspection)
        sample->is_disturbed |= sample->storage == own->storage && may_write(writer, sample);
}

static void disturb_by_earlier(const struct access *earlier, const struct access *own)
{
    if (earlier->command != own->command)
        disturb_own(&earlier->touch, own);
}

static void find_earlier_writers(const struct access *own)
{
    const struct touch anything = {.region = region_linear(0, UINT64_MAX), .mode = ACCESS_WRITES};
    if (!storage_each_unordered(own, disturb_by_earlier))
        disturb_own(&anything, own);
    LIST_EACH (const struct mapping, mapping, own->storage->mappings, link)
        if (mapping->is_active)
            disturb_own(&mapping->side.touch, own);
}

void inspections_see_judged(struct access *access)
{
    const struct command *command = access->command;
    stop_expecting(access);
    if (command->inspection && access->storage->samples.first)
        find_earlier_writers(access);
    if (access->touch.mode == ACCESS_READS)
        return;
    LIST_EACH (struct sample, sample, access->storage->samples, in_storage) {
        const struct node *launch = &sample->inspection->command->node;
        if (launch != &command->node && may_write(&access->touch, sample))
            sample->is_disturbed |=
                !launch->serial || (launch->state == NODE_PENDING && !order_precedes(launch, &command->node));
    }
}

/* A launch whose call is under way will not find this writer among the pending ones. */
void inspections_see_ended(struct access *access)
{
    stop_expecting(access);
    if (access->touch.mode == ACCESS_READS)
        return;
    LIST_EACH (struct sample, sample, access->storage->samples, in_storage)
        sample->is_disturbed |= !sample->inspection->command->node.serial && may_write(&access->touch, sample);
}

void inspections_at_exit(void)
{
    lock_take(&inspections.lock);
    LIST_EACH (struct inspection, inspection, inspections.unreported, link)
        report_stray_writes(inspection, NULL);
    lock_drop(&inspections.lock);
}
