#include "tracer/model/recording.h"

#include "tracer/model/allocation.h"

struct recording *recording_new(const struct object *owner, bool in_order)
{
    if (!domain_of(owner))
        return NULL;
    struct recording *recording = arena_alloc(sizeof *recording);
    recording->domain = domain_of(owner);
    recording->in_order = in_order;
    return recording;
}

void recording_clear(struct recording *recording)
{
    if (!recording)
        return;
    domain_lock(recording->domain);
    while (recording->count)
        command_drop(recording->items[--recording->count].command);
    recording->edge_count = 0;
    recording->was_edited = false;
    domain_unlock(recording->domain);
    while (recording->kept_count)
        object_unpin(recording->kept[--recording->kept_count]);
}

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    recording_clear(recording);
    queue_drop(recording->lane);
    arena_free(recording->items, recording->capacity * sizeof *recording->items);
    arena_free(recording->edges, recording->edge_capacity * sizeof *recording->edges);
    arena_free(recording->kept, recording->kept_capacity * sizeof *recording->kept);
    arena_free(recording, sizeof *recording);
}

/* Nothing keeps an allocation alive. */
static void keep(struct recording *recording, struct object_ref ref)
{
    struct object *object = object_if_alive(ref);
    if (!object || object_is_allocation(object) || !object_pin(object))
        return;
    recording->kept =
        arena_grow(recording->kept, sizeof *recording->kept, recording->kept_count, &recording->kept_capacity);
    recording->kept[recording->kept_count++] = object;
}

void recording_add(struct recording *recording, struct command *command, uint32_t label)
{
    if (recording->count == recording->capacity)
        recording->items =
            arena_grow(recording->items, sizeof *recording->items, recording->count, &recording->capacity);
    recording->items[recording->count++] = (struct recorded){command, label, recording->edge_count, 0};
    if (command->origin.api->children_need_parent)
        return;
    keep(recording, command->kernel);
    LIST_EACH (const struct access, access, command->accesses, in_command)
        keep(recording, access->touch.object);
}

/* Drivers count their labels up, so the first guess is nearly always right. */
static uint32_t index_of(const struct recording *recording, uint32_t label, uint32_t end)
{
    uint32_t guess = end - (recording->items[end].label - label);
    if (guess < end && recording->items[guess].label == label)
        return guess;
    for (uint32_t index = end; index--;)
        if (recording->items[index].label == label)
            return index;
    return end;
}

bool recording_add_edge(struct recording *recording, uint32_t label)
{
    uint32_t last = recording->count - 1, index = index_of(recording, label, last);
    if (index == last)
        return false;
    recording->edges =
        arena_grow(recording->edges, sizeof *recording->edges, recording->edge_count, &recording->edge_capacity);
    recording->edges[recording->edge_count++] = index;
    recording->items[last].edge_count++;
    return true;
}

struct command *recording_copy_command(const struct recording *recording, const struct command *recorded,
                                       struct queue *queue)
{
    struct command *copy = command_new(recording->domain, queue, &recorded->origin);
    copy->waits_for_queue = recorded->waits_for_queue;
    copy->holds_back_queue = recorded->holds_back_queue;
    copy->waits_for_unknown = recorded->waits_for_unknown;
    copy->touches_any_memory = recorded->touches_any_memory || recording->was_edited;
    copy->resets_event = recorded->resets_event;
    copy->owner = recorded->owner;
    for (uint32_t i = 0; i < recorded->wait_count; i++)
        command_add_wait(copy, recorded->waits[i]);
    if (recording->was_edited && recorded->kernel.object)
        return copy;
    copy->kernel = recorded->kernel;
    LIST_EACH (const struct access, access, recorded->accesses, in_command)
        command_add_access(copy, access->storage, &access->touch);
    return copy;
}
