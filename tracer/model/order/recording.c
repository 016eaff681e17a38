#include "tracer/model/order/recording.h"

#include "tracer/model/memory/allocation.h"
#include "tracer/model/memory/memory.h"

#define COPY_ALL(to, from)                      \
    for (uint32_t i = 0; i < (from).count; i++) \
    *ARRAY_NEXT(to) = (from).at[i]

struct recording *recording_new(struct object *owner, bool in_order)
{
    if (!domain_of(owner))
        return NULL;
    struct recording *recording = arena_alloc(sizeof *recording);
    *recording = (struct recording){.domain = domain_of(owner), .owner = owner, .in_order = in_order};
    return recording;
}

void recording_clear(struct recording *recording)
{
    if (!recording)
        return;
    domain_lock(recording->domain);
    for (uint32_t i = 0; i < recording->items.count; i++)
        if (recording->items.at[i].signature)
            signature_drop(recording->items.at[i].signature);
    recording->items.count = recording->touches.count = recording->waits.count = recording->edges.count = 0;
    recording->was_edited = false;
    recording->told_of = 0;
    domain_unlock(recording->domain);
    while (recording->kept.count)
        object_unpin(recording->kept.at[--recording->kept.count]);
}

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    recording_clear(recording);
    queue_drop(recording->lane);
    ARRAY_FREE(recording->items);
    ARRAY_FREE(recording->touches);
    ARRAY_FREE(recording->waits);
    ARRAY_FREE(recording->edges);
    ARRAY_FREE(recording->kept);
    arena_free(recording, sizeof *recording);
}

/* Nothing keeps an allocation alive. */
static void keep(struct recording *recording, struct object_ref ref)
{
    struct object *object = object_if_alive(ref);
    if (object && !object_is_allocation(object) && object_pin(object))
        *ARRAY_NEXT(recording->kept) = object;
}

struct recorded *recording_add(struct recording *recording, struct command *draft, uint32_t label)
{
    struct recorded *item = ARRAY_NEXT(recording->items);
    item->function = draft->origin.function;
    item->place = draft->origin.place;
    item->signature = draft->origin.signature;
    item->event = draft->origin.event;
    item->kernel = draft->kernel;
    item->touches = (struct part){recording->touches.count, draft->touches.count};
    item->waits = (struct part){recording->waits.count, draft->wait_count};
    item->edges = (struct part){recording->edges.count, 0};
    item->label = label;
    item->waits_for_queue = draft->waits_for_queue;
    item->holds_back_queue = draft->holds_back_queue;
    item->waits_for_unknown = draft->waits_for_unknown;
    item->touches_any_memory = draft->touches_any_memory;
    item->tells_unseen = draft->tells_unseen;
    item->resets_event = draft->resets_event;
    item->may_outlive_event = false;
    if (item->tells_unseen)
        recording->told_of = recording->items.count;
    for (uint32_t i = 0; i < draft->touches.count; i++)
        *ARRAY_NEXT(recording->touches) = draft->touches.at[i].touch;
    for (uint32_t i = 0; i < draft->wait_count; i++)
        *ARRAY_NEXT(recording->waits) = draft->waits[i];
    if (!draft->origin.api->children_need_parent && !draft->origin.api->release_is_final) {
        keep(recording, draft->kernel);
        for (uint32_t i = 0; i < draft->touches.count; i++)
            keep(recording, draft->touches.at[i].touch.object);
    }
    draft_end(draft);
    return item;
}

/* Drivers count their labels up, so the first guess is nearly always right. */
static uint32_t index_of(const struct recorded *items, uint32_t label, uint32_t end)
{
    uint32_t guess = end - (items[end].label - label);
    if (guess < end && items[guess].label == label)
        return guess;
    for (uint32_t index = end; index--;)
        if (items[index].label == label)
            return index;
    return end;
}

bool recording_add_edge(struct recording *recording, uint32_t label)
{
    uint32_t last = recording->items.count - 1, index = index_of(recording->items.at, label, last);
    if (index == last)
        return false;
    *ARRAY_NEXT(recording->edges) = index;
    recording->items.at[last].edges.count++;
    return true;
}

void recording_copy(struct recording *copy, const struct recording *original)
{
    COPY_ALL(copy->items, original->items);
    COPY_ALL(copy->touches, original->touches);
    COPY_ALL(copy->waits, original->waits);
    COPY_ALL(copy->edges, original->edges);
    copy->was_edited = original->was_edited;
    copy->told_of = original->told_of;
    for (uint32_t i = 0; i < copy->items.count; i++)
        signature_hold(copy->items.at[i].signature);
}

void recording_replace_memory(struct recording *recording, const struct touch *from, const struct touch *to)
{
    domain_lock(recording->domain);
    ARRAY_EACH (touch, recording->touches) {
        if (touch->object.object != from->object.object || touch->argument != from->argument ||
            !region_equals(&touch->region, &from->region))
            continue;
        touch->region = to->region;
        touch->object_begin = to->object_begin;
        touch->object = to->object;
    }
    domain_unlock(recording->domain);
}

/* To the command, an allocation of another context is plain memory. */
static void add_access(struct command *command, struct touch touch, bool only_on_host)
{
    struct object *memory = object_if_alive(touch.object);
    struct storage *storage = memory ? memory_storage(memory) : touch.object.object ? NULL : command->domain->host;
    if (storage && storage->domain != command->domain) {
        storage = object_is_allocation(memory) ? command->domain->host : NULL;
        touch.object = object_ref(NULL);
    }
    if (storage && (storage->is_on_host || !only_on_host))
        command_add_access(command, storage, &touch);
}

void recording_add_host_writes(struct recording *recording, struct command *command)
{
    ARRAY_EACH (item, recording->items) {
        PART_EACH (i, item->touches) {
            struct touch touch = recording->touches.at[i];
            touch.mode = touch_mode(&(struct origin){.signature = item->signature}, &touch);
            touch.parameter = item->function;
            if (touch.mode >= ACCESS_MAY_WRITE)
                add_access(command, touch, true);
        }
    }
}

struct command *recording_make_command(const struct recording *recording, const struct recorded *item,
                                       const struct origin *outer)
{
    struct origin origin = *outer;
    origin.function = item->function;
    origin.place = item->place;
    origin.replayed = outer->place;
    origin.signature = item->signature;
    origin.event = item->event;
    origin.is_out_of_order = !recording->in_order;
    struct command *command = command_new(recording->domain, recording->lane, &origin);
    command->waits_for_queue = item->waits_for_queue;
    command->holds_back_queue = item->holds_back_queue;
    command->waits_for_unknown = item->waits_for_unknown;
    command->touches_any_memory = item->touches_any_memory || recording->was_edited;
    command->tells_unseen = item->tells_unseen;
    command->resets_event = item->resets_event;
    command->owner = object_ref(recording->owner);
    PART_EACH (i, item->waits)
        command_add_wait(command, recording->waits.at[i]);
    if (recording->was_edited && item->kernel.object)
        return command;
    command->kernel = item->kernel;
    PART_EACH (i, item->touches)
        add_access(command, recording->touches.at[i], false);
    return command;
}
