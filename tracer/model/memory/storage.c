#include "tracer/model/memory/storage.h"

#include "tracer/model/memory/host_span.h"
#include "tracer/model/order/command.h"

enum { TRACKS_SEARCHED = 128, EQUALS_SEARCHED = 16, MOST_COMPARISONS = 4096 };

struct storage *storage_new(struct domain *domain)
{
    struct storage *storage = arena_alloc(sizeof *storage);
    storage->domain = domain;
    storage->holders = 1;
    return storage;
}

struct storage *storage_hold(struct storage *storage)
{
    ADD(storage->holders, 1);
    return storage;
}

bool storage_try_hold(struct storage *storage)
{
    uint32_t holders = LOAD(storage->holders);
    while (holders && !__atomic_compare_exchange_n(&storage->holders, &holders, holders + 1, true, __ATOMIC_ACQ_REL,
                                                   __ATOMIC_ACQUIRE))
        continue;
    return holders != 0;
}

void mapping_drop(struct mapping *mapping)
{
    if (--mapping->users == 0)
        arena_free(mapping, sizeof *mapping);
}

void storage_drop(struct storage *storage)
{
    if (!storage || ADD(storage->holders, -1))
        return;
    for (struct mapping *mapping; (mapping = LIST_ITEM(storage->mappings.first, struct mapping, link));) {
        list_remove(&storage->mappings, &mapping->link);
        mapping_drop(mapping);
    }
    if (storage->wrapped)
        host_span_remove(storage->wrapped);
    arena_free(storage->written, storage->written_capacity * sizeof *storage->written);
    arena_free(storage, sizeof *storage);
}

void storage_add_blocked(struct access *access)
{
    access->is_listed = true;
    list_append(&access->storage->blocked, &access->in_storage);
}

void storage_remove(struct access *access)
{
    if (!access->is_listed)
        return;
    struct track *track = access->track;
    list_remove(track ? &track->accesses : &access->storage->blocked, &access->in_storage);
    access->is_listed = false;
    access->track = NULL;
    if (track && !track->accesses.first) {
        list_remove(track->owner, &track->link);
        arena_free(track, sizeof *track);
    }
}

/* A chain that is not found soon gets a second track, which is harmless. */
static struct track *track_for(struct list *tracks, const struct chain *chain)
{
    unsigned searched = 0;
    LIST_EACH_BACKWARDS (struct track, track, *tracks, link) {
        if (track->chain == chain)
            return track;
        if (++searched == TRACKS_SEARCHED)
            break;
    }
    struct track *track = arena_alloc(sizeof *track);
    track->chain = chain;
    track->owner = tracks;
    list_append(tracks, &track->link);
    return track;
}

static bool may_write(const struct access *access)
{
    return touch_mode(&access->command->origin, &access->touch) >= ACCESS_MAY_WRITE;
}

static bool does_the_same(const struct access *a, const struct access *b)
{
    return a->command != b->command && a->command->origin.signature == b->command->origin.signature &&
           a->touch.argument == b->touch.argument && a->touch.mode == b->touch.mode &&
           a->touch.object.object == b->touch.object.object && touch_is_exact(&a->touch) == touch_is_exact(&b->touch) &&
           region_equals(&a->touch.region, &b->touch.region);
}

static struct access *find_equal(const struct track *track, const struct access *access)
{
    unsigned searched = 0;
    LIST_EACH_BACKWARDS (struct access, earlier, track->accesses, in_storage) {
        if (does_the_same(earlier, access))
            return earlier;
        if (++searched == EQUALS_SEARCHED)
            break;
    }
    return NULL;
}

struct access *storage_add_pending(struct access *access)
{
    struct storage *storage = access->storage;
    if (unlikely(access->is_listed))
        storage_remove(access);
    struct list *tracks = may_write(access) ? &storage->writer_tracks : &storage->reader_tracks;
    struct track *track = access->track = track_for(tracks, access->command->node.own.chain);
    struct access *equal = find_equal(track, access);
    access->is_listed = true;
    list_append(&track->accesses, &access->in_storage);
    return equal;
}

static bool search_tracks(const struct list *tracks, const struct access *access,
                          void (*visit)(const struct access *, const struct access *))
{
    const struct node *node = &access->command->node;
    unsigned comparisons = 0;
    LIST_EACH_BACKWARDS (const struct track, track, *tracks, link) {
        if (track->chain == node->own.chain)
            continue;
        LIST_EACH_BACKWARDS (const struct access, earlier, track->accesses, in_storage) {
            if (++comparisons > MOST_COMPARISONS)
                return false;
            if (order_precedes(&earlier->command->node, node))
                break;
            /* A blocking command is judged when it returns. What came meanwhile may have been queued behind it. */
            if (!node->is_probe || earlier->command->node.serial < node->serial)
                visit(earlier, access);
        }
    }
    return true;
}

bool storage_each_unordered(const struct access *access, void (*visit)(const struct access *, const struct access *))
{
    bool whole = search_tracks(&access->storage->writer_tracks, access, visit);
    return (!may_write(access) || search_tracks(&access->storage->reader_tracks, access, visit)) && whole;
}

static struct access *find_overlap(const struct list *accesses, struct run run)
{
    LIST_EACH_BACKWARDS (struct access, access, *accesses, in_storage)
        if (access->touch.region.begin < run.end && run.begin < access->touch.region.end)
            return access;
    return NULL;
}

static struct access *find_in_tracks(const struct list *tracks, struct run run)
{
    LIST_EACH (const struct track, track, *tracks, link) {
        struct access *access = find_overlap(&track->accesses, run);
        if (access)
            return access;
    }
    return NULL;
}

struct access *storage_find_user(const struct storage *storage, struct run run)
{
    struct access *access = find_overlap(&storage->blocked, run);
    if (!access)
        access = find_in_tracks(&storage->writer_tracks, run);
    return access ? access : find_in_tracks(&storage->reader_tracks, run);
}

void storage_seen_unused(struct storage *storage)
{
    const struct run whole = {0, UINT64_MAX};
    for (struct access *user; (user = find_in_tracks(&storage->writer_tracks, whole)) ||
                              (user = find_in_tracks(&storage->reader_tracks, whole));)
        order_seen_complete(&storage->domain->order, &user->command->node);
}

static struct access *find_through(const struct list *tracks, struct object_ref view)
{
    LIST_EACH (const struct track, track, *tracks, link)
        LIST_EACH_BACKWARDS (struct access, access, track->accesses, in_storage)
            if (access->touch.object.object == view.object && access->touch.object.generation == view.generation)
                return access;
    return NULL;
}

void storage_seen_unused_through(struct storage *storage, struct object_ref view)
{
    for (struct access *user;
         (user = find_through(&storage->writer_tracks, view)) || (user = find_through(&storage->reader_tracks, view));)
        order_seen_complete(&storage->domain->order, &user->command->node);
}
