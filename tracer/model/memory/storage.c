#include "tracer/model/memory/storage.h"

#include "tracer/model/memory/mapping.h"
#include "tracer/model/order/command.h"

FORK_RESET struct address_space address_space;

struct storage *storage_new(struct domain *domain)
{
    struct storage *storage = arena_alloc(sizeof *storage);
    storage->domain = domain;
    storage->holders = 1;
    storage->accesses = &storage->own_accesses;
    storage->extent.end = UINT64_MAX;
    return storage;
}

struct storage *storage_new_plain(struct domain *domain)
{
    struct storage *storage = storage_new(domain);
    storage->accesses = &address_space.accesses;
    storage->is_plain = storage->is_on_host = true;
    return storage;
}

void storage_wrap(struct storage *storage, struct run array)
{
    storage->accesses = &address_space.accesses;
    storage->is_wrapped = storage->is_lent = storage->is_on_host = true;
    lock_take(&address_space.lock);
    range_map_add(&address_space.wrapped, &storage->extent, array);
    address_space_count_lent(array, 1);
    lock_drop(&address_space.lock);
}

static void take_back(struct storage *storage)
{
    if (!storage->is_lent)
        return;
    storage->is_lent = false;
    range_map_remove(&address_space.wrapped, &storage->extent);
    address_space_count_lent(range_run(&storage->extent), -1);
}

bool storages_wrap_any(struct run run)
{
    if (!LOAD(address_space.wrapped.root))
        return false;
    lock_take(&address_space.lock);
    bool any = range_map_next(&address_space.wrapped, run, NULL);
    lock_drop(&address_space.lock);
    return any;
}

void storages_unwrap(struct run run, struct place freed, int thread)
{
    lock_take(&address_space.lock);
    RANGE_EACH (struct storage, storage, address_space.wrapped, run, extent) {
        take_back(storage);
        storage->wrapped_freed_by = thread;
        STORE(storage->wrapped_freed.bits, freed.bits);
    }
    lock_drop(&address_space.lock);
}

void storage_end(struct storage *storage)
{
    while (storage->mappings.root)
        mapping_end(CONTAINER_OF(storage->mappings.root, struct mapping, in_storage), storage);
    mapping_forget_ended(storage);
    if (storage->is_wrapped) {
        lock_take(&address_space.lock);
        take_back(storage);
        lock_drop(&address_space.lock);
    }
    map_clear(&storage->own_accesses.unsorted);
    ARRAY_FREE(storage->written);
    arena_free(storage, sizeof *storage);
}

void storage_abandon(struct storage *storage)
{
    if (LOAD(storage->holders) == 1 || storage->is_on_host || storage->allocation || process.options.deep)
        return;
    struct domain *domain = storage->domain;
    domain_lock(domain);
    const struct range_map *readers = &storage->own_accesses.lists[PENDING_READERS],
                           *writers = &storage->own_accesses.lists[PENDING_WRITERS];
    if (1 + range_map_count(readers) + range_map_count(writers) == LOAD(storage->holders))
        for (struct range *range; (range = readers->root ? readers->root : writers->root);)
            command_drop_access(CONTAINER_OF(range, struct access, range));
    domain_unlock(domain);
}

void storage_share(struct storage *storage)
{
    if (!storage || LOAD(storage->accesses) == &address_space.accesses)
        return;
    domain_lock(storage->domain);
    lock_take(&address_space.lock);
    accesses_move(&address_space.accesses, &storage->own_accesses);
    STORE(storage->accesses, &address_space.accesses);
    lock_drop(&address_space.lock);
    storage->tracks_written = false; /* the other context's writes are not counted */
    domain_unlock(storage->domain);
}

/* An object keeps those that it is made over. One that is no longer remembered may have been any. */
static bool goes_through(const struct access *access, struct object_ref view)
{
    const struct object *object = object_recall(access->touch.object);
    while (object && object != view.object && object != object->context)
        object = object->parent;
    return !view.object || !object || object == view.object;
}

void storage_seen_unused(struct storage *storage, struct object_ref view)
{
    const struct run extent = range_run(&storage->extent);
    struct access last, *user = NULL;
    accesses_lock(storage->accesses);
    while ((user = accesses_next(storage->accesses, extent, PENDING_READERS, user))) {
        if (user->storage != storage || user->list == EXPECTED_WRITERS || !goes_through(user, view))
            continue;
        last = *user;
        user = &last;
        accesses_unlock(storage->accesses);
        order_seen_complete(&storage->domain->order, &last.command->node);
        accesses_lock(storage->accesses);
    }
    accesses_unlock(storage->accesses);
}
