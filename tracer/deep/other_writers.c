/* Marks the samples that something other than their launch may write while it runs. */
#include "tracer/deep/inspection.h"
#include "tracer/model/memory/mapping.h"
#include "tracer/os/map.h"

/* The undisturbed samples of one range whose launches are on one chain, oldest first. A writer looks only at the
 * ranges that it overlaps, and in each stops at the first launch that is ordered before it. */
struct sample_track {
    struct range range; /* in the storage */
    struct storage *storage;
    const struct chain *chain; /* NULL for the one sample of a launch that is not pending yet */
    struct list samples;
};

static FORK_RESET struct shared_map tracks_by_key;

static uint64_t key_of(const struct sample_track *track)
{
    uint64_t range = hash_word(hash_word(track->range.begin) ^ track->range.end);
    return hash_word(range ^ (uintptr_t)track->storage) ^ (uintptr_t)track->chain;
}

static bool is_same_track(const struct sample_track *a, const struct sample_track *b)
{
    return a->storage == b->storage && a->chain == b->chain && a->range.begin == b->range.begin &&
           a->range.end == b->range.end;
}

static void add_to_track(struct sample *sample, const struct chain *chain)
{
    struct sample_track wanted = {
        .range = {.begin = sample->run.begin, .end = sample->run.end}, .storage = sample->storage, .chain = chain};
    struct sample_track *track = shared_map_lock(&tracks_by_key, key_of(&wanted));
    if (!track || !chain || !is_same_track(track, &wanted)) {
        track = arena_alloc(sizeof *track);
        *track = wanted;
        range_map_add(&track->storage->samples, &track->range, sample->run);
    }
    shared_map_unlock(&tracks_by_key, key_of(&wanted), track);
    sample->track = track;
    list_append(&track->samples, &sample->in_track);
}

static void remove_from_track(struct sample *sample)
{
    struct sample_track *track = sample->track;
    if (!track)
        return;
    sample->track = NULL;
    list_remove(&track->samples, &sample->in_track);
    if (track->samples.first)
        return;
    struct sample_track *listed = shared_map_lock(&tracks_by_key, key_of(track));
    shared_map_unlock(&tracks_by_key, key_of(track), listed == track ? NULL : listed);
    range_map_remove(&track->storage->samples, &track->range);
    arena_free(track, sizeof *track);
}

void sample_begin(struct sample *sample)
{
    storage_hold(sample->storage);
    add_to_track(sample, NULL);
}

void sample_end(struct sample *sample)
{
    sample->is_disturbed |= LOAD(sample->storage->unjudged_writers) != 0;
    remove_from_track(sample);
    storage_drop(sample->storage);
}

/* Through a pointer into an allocation, a kernel may go backwards too. */
static struct run reach_of(const struct touch *touch)
{
    return (struct run){touch_is_exact(touch) ? touch->region.begin : touch->object_begin, touch->region.end};
}

/* `writer` is NULL for one that has ended. A launch that becomes pending later finds the pending writers itself. */
static void disturb_track(struct sample_track *track, const struct node *writer)
{
    for (struct link *link = track->samples.last; link;) {
        struct sample *sample = CONTAINER_OF(link, struct sample, in_track);
        const struct node *launch = &sample->inspection->command->node;
        link = link->previous;
        if (launch == writer)
            continue;
        bool is_blocked = launch->serial && launch->state == NODE_BLOCKED;
        if (launch->serial && !is_blocked &&
            (!writer || launch->state == NODE_COMPLETE || order_precedes(launch, writer)))
            return;
        sample->is_disturbed |= !is_blocked;
        remove_from_track(sample);
    }
}

static void disturb_others(const struct access *access, const struct node *writer)
{
    if (access->touch.mode == ACCESS_READS)
        return;
    struct run reach = reach_of(&access->touch);
    const struct range_map *samples = &access->storage->samples;
    for (struct range *next = range_map_next(samples, reach, NULL), *range; (range = next);) {
        next = range_map_next(samples, reach, range);
        disturb_track(CONTAINER_OF(range, struct sample_track, range), writer);
    }
}

static bool only_reads(const struct access *earlier, void *compared)
{
    return earlier->touch.mode == ACCESS_READS && ++*(unsigned *)compared < MOST_UNORDERED_ACCESSES;
}

/* A sample may lie beside the access's own range. */
static void find_earlier_writers(const struct access *own, struct sample *sample)
{
    sample->is_disturbed |= !access_each_unordered(own, sample->run, only_reads, &(unsigned){0});
    RANGE_EACH (const struct mapping, mapping, own->storage->mappings, sample->run, in_storage)
        sample->is_disturbed |= mapping->is_active && mapping->side.touch.mode != ACCESS_READS;
}

static void see_launch_pending(const struct access *own)
{
    LIST_EACH (struct sample, sample, own->command->inspection->samples, in_inspection) {
        if (sample->kind == SAMPLE_GUARD || sample->storage != own->storage)
            continue;
        remove_from_track(sample);
        add_to_track(sample, own->command->node.own.chain);
        find_earlier_writers(own, sample);
    }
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

void inspections_see_judged(struct access *access)
{
    stop_expecting(access);
    if (access->command->inspection)
        see_launch_pending(access);
    disturb_others(access, &access->command->node);
}

/* A launch whose call is under way will not find this writer among the pending ones. */
void inspections_see_ended(struct access *access)
{
    stop_expecting(access);
    disturb_others(access, NULL);
}
