#include "tracer/model/objects/object.h"

#include "tracer/limits.h"
#include "tracer/model/order/dependents.h"
#include "tracer/os/map.h"

enum { REMEMBERED_DEAD = REMEMBERED_DEAD_HANDLES / MAP_SHARDS };

static FORK_RESET struct shard {
    _Alignas(CACHE_LINE_BYTES) struct lock lock;
    struct map by_handle;
    struct object *unused;
    /* The second is for commands' events. They come and go so fast that they would push out all others. */
    struct graveyard {
        struct object **graves;
        uint32_t next;
    } yards[2];
} shards[MAP_SHARDS];

_Alignas(CACHE_LINE_BYTES) uint32_t launches_so_far;

static struct shard *shard_of(const void *handle)
{
    return &shards[hash_word((uintptr_t)handle) % MAP_SHARDS];
}

/* A driver gives one address to objects of several types in turn. A search need not read those of the others. */
static uint64_t key_of(const struct object_type *type, const void *handle)
{
    return (uintptr_t)handle + ((uintptr_t)type << 44);
}

ALWAYS_INLINE struct object *find(const struct shard *shard, const struct object_type *type, const void *handle)
{
    struct object *object;
    MAP_EACH_WITH (object, shard->by_handle, key_of(type, handle))
        if (likely(object->type == type))
            break;
    return object;
}

static void unlink_from(struct shard *shard, struct object *object)
{
    if (object->in_table)
        map_remove(&shard->by_handle, key_of(object->type, object->handle), object);
    object->in_table = false;
}

static size_t history_bytes(unsigned capacity)
{
    return sizeof(struct history) + capacity * sizeof(struct history_entry);
}

ALWAYS_INLINE void end_generation(struct object *object)
{
    STORE(object->generation, object->generation + 1);
    if (unlikely(object->history))
        arena_free(object->history, history_bytes(object->history->capacity));
}

static void recycle(struct shard *shard, struct object *object)
{
    unlink_from(shard, object);
    end_generation(object);
    object->next_unused = shard->unused;
    shard->unused = object;
}

/* The oldest, unless its record has been reused and has died again. That one keeps it for another round. */
static struct object **next_grave(struct graveyard *yard)
{
    for (;;) {
        struct object **grave = &yard->graves[yard->next++ % REMEMBERED_DEAD];
        if (!*grave || !LOAD((*grave)->has_died_again))
            return grave;
        STORE((*grave)->has_died_again, false);
    }
}

/* A record that is alive again when its grave is taken needs another when it dies. */
static __attribute__((noinline)) void dig_grave(struct object *object)
{
    struct shard *shard = shard_of(object->handle);
    lock_take(&shard->lock);
    struct graveyard *yard = &shard->yards[object->type->sort == SORT_COMMAND_EVENT];
    if (unlikely(!yard->graves))
        yard->graves = arena_alloc(REMEMBERED_DEAD * sizeof *yard->graves);
    struct object **grave = next_grave(yard), *former = *grave;
    if (former)
        STORE(former->has_grave, false);
    if (former && LOAD(former->is_buried))
        recycle(shard, former);
    *grave = object;
    object->has_grave = true;
    STORE(object->is_buried, true);
    lock_drop(&shard->lock);
}

static __attribute__((noinline)) void bury(struct object *object)
{
    struct object *parent = object->parent;
    if (unlikely(object->dependents))
        dependents_forget(object);
    if (object->type->died)
        object->type->died(object);
    if (LOAD(object->has_grave)) {
        STORE(object->has_died_again, true);
        STORE(object->is_buried, true);
    } else {
        dig_grave(object);
    }
    if (parent)
        object_unpin(parent);
}

ALWAYS_INLINE void count_held(const struct object *object, int change)
{
    if (unlikely(object->is_borrowed))
        return;
    ADD(object->site->counters->released, -(int64_t)change);
    if (object->bytes)
        site_add_bytes(object->site, change * (int64_t)object->bytes);
}

/* Drops the object's lock. */
ALWAYS_INLINE void die_if_unused(struct object *object)
{
    bool dies = !(object->references | object->pins | object->dead);
    if (dies)
        STORE(object->dead, true);
    lock_drop(&object->lock);
    if (dies)
        bury(object);
}

static void drop_all_references(struct object *object)
{
    lock_take(&object->lock);
    if (object->references)
        count_held(object, -1);
    STORE(object->references, 0);
    die_if_unused(object);
}

/* It is `displaced` itself if that need not be remembered. Either way it is in the table. */
ALWAYS_INLINE struct object *record_for(struct shard *shard, const void *handle, struct object *displaced,
                                        const struct object_type *type)
{
    if (displaced && type->forget_on_reuse && LOAD(displaced->is_buried) && !LOAD(displaced->is_named_elsewhere)) {
        end_generation(displaced);
        return displaced;
    }
    struct object *object = shard->unused;
    if (object)
        shard->unused = object->next_unused;
    else
        object = arena_alloc(sizeof *object);
    if (displaced) {
        map_replace(&shard->by_handle, key_of(type, handle), displaced, object);
        displaced->in_table = false;
    } else {
        map_add(&shard->by_handle, key_of(type, handle), object);
    }
    return object;
}

ALWAYS_INLINE struct object *cache(struct thread *thread, struct object *object, const void *handle)
{
    thread->cached_handles[object_cache_index(handle)] = handle;
    return thread->cached_objects[object_cache_index(handle)] = object;
}

struct object *object_create(struct call *call, struct object_type *type, const void *handle, struct object *parent,
                             uint64_t bytes)
{
    struct site *site = site_of(call, type);
    ADD(site->counters->created, 1);
    if (bytes)
        site_add_bytes(site, (int64_t)bytes);
    if (parent && unlikely(!object_pin(parent)))
        parent = NULL;

    raise_to(&type->highest_handle, (uintptr_t)handle);
    raise_to(&type->lowest_handle_inverted, ~(uintptr_t)handle);

    struct shard *shard = shard_of(handle);
    lock_take(&shard->lock);
    size_t slot = object_cache_index(handle);
    struct object *displaced = call->thread->cached_handles[slot] == handle ? call->thread->cached_objects[slot] : NULL;
    if (!displaced || displaced->handle != handle || displaced->type != type || !displaced->in_table)
        displaced = find(shard, type, handle);
    bool missed_release = displaced && LOAD(displaced->references);
    struct object *object = record_for(shard, handle, displaced, type);
    bool has_grave = object->has_grave;
    object->number = 0;
    zero_record((char *)object + offsetof(struct object, handle), sizeof *object - offsetof(struct object, handle));
    object->handle = handle;
    object->type = type;
    object->parent = parent;
    object->context = parent ? parent->context : NULL;
    object->site = site;
    object->created_by = call->thread->number;
    object->in_table = true;
    object->has_grave = has_grave;
    object->bytes = bytes;
    object->created_in_round = LOAD(launches_so_far);
    STORE(object->references, 1);
    lock_drop(&shard->lock);

    if (unlikely(missed_release))
        drop_all_references(displaced);
    return cache(call->thread, object, handle);
}

struct object *object_look_up(struct thread *thread, const struct object_type *type, const void *handle)
{
    if (!may_be_handle(type, handle))
        return NULL;
    struct shard *shard = shard_of(handle);
    lock_take(&shard->lock);
    struct object *object = find(shard, type, handle);
    lock_drop(&shard->lock);
    return object ? cache(thread, object, handle) : NULL;
}

static __attribute__((noinline)) void remember(struct object *object, struct place place, bool is_retain)
{
    struct history *history = object->history;
    if (unlikely(!history)) {
        unsigned capacity = process.options.deep ? DEEP_HISTORY_PLACES : HISTORY_PLACES;
        history = arena_alloc(history_bytes(capacity));
        history->capacity = capacity;
        STORE(object->history, history);
    }
    struct history_entry *entry = history_find(history, place, is_retain);
    if (entry)
        entry->times++;
    else if (history->count < history->capacity)
        history->entries[history->count++] = (struct history_entry){place, is_retain, 1};
    else
        history->overflowed = true;
}

bool object_retain(struct object *object, struct place place)
{
    lock_take(&object->lock);
    bool alive = !object->dead;
    if (likely(alive)) {
        if (unlikely(!object->references)) {
            count_held(object, 1);
            remember(object, object->released, false);
        }
        STORE(object->references, object->references + 1);
        remember(object, place, true);
    }
    lock_drop(&object->lock);
    return alive;
}

bool object_release(struct object *object, struct place place, int thread)
{
    lock_take(&object->lock);
    uint32_t references = object->references;
    if (likely(references == 1)) {
        object->released = place;
        object->released_by = thread;
        STORE(object->references, 0);
        count_held(object, -1);
        die_if_unused(object);
        return true;
    }
    if (references) {
        STORE(object->references, references - 1);
        remember(object, place, false);
    }
    lock_drop(&object->lock);
    return references != 0;
}

bool object_pin(struct object *object)
{
    lock_take(&object->lock);
    bool alive = !object->dead;
    object->pins += alive;
    lock_drop(&object->lock);
    return alive;
}

void object_unpin(struct object *object)
{
    lock_take(&object->lock);
    object->pins--;
    die_if_unused(object);
}

void object_borrow(struct object *object)
{
    object->is_borrowed = true;
    ADD(object->site->counters->created, -1);
}

void object_forget(struct object *object)
{
    struct shard *shard = shard_of(object->handle);
    lock_take(&shard->lock);
    unlink_from(shard, object);
    lock_drop(&shard->lock);
    drop_all_references(object);
}

void object_each_held(void (*visit)(struct object *, void *), void *argument)
{
    for (struct shard *shard = shards; shard < shards + MAP_SHARDS; shard++) {
        lock_take(&shard->lock);
        struct object *object;
        MAP_EACH (object, shard->by_handle)
            if (LOAD(object->references) && !object->is_borrowed)
                visit(object, argument);
        lock_drop(&shard->lock);
    }
}

uint32_t object_number(struct object *object)
{
    uint32_t none = 0;
    if (!LOAD(object->number))
        __atomic_compare_exchange_n(&object->number, &none, ADD(object->type->last_number, 1), false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE);
    return LOAD(object->number);
}
