#include "tracer/model/memory/mapping.h"

#include "tracer/model/order/command.h"

struct mapping *mapping_begin(struct access *map, struct run view)
{
    struct mapping *mapping = map->mapping = arena_alloc(sizeof *mapping);
    *mapping = (struct mapping){.side = access_side(map), .holders = 2};
    mapping->side.may_be_over = false; /* only an unmap ends it */
    range_map_add(&map->storage->mappings, &mapping->in_storage, access_run(map));
    lock_take(&address_space.lock);
    RANGE_EACH (struct mapping, other, address_space.views, view, view)
        other->shares_view = mapping->shares_view = true;
    /* Earlier maps and unmaps there no longer tell when these addresses may be used. */
    ACCESSES_EACH (other, &address_space.accesses, view, EXPECTED_WRITERS)
        if (other->fills_view || (other->touch.mode == ACCESS_FREES && other->storage->is_plain))
            STORE(other->is_silent, true);
    range_map_add(&address_space.views, &mapping->view, view);
    mapping->arrival = ++address_space.last_arrival;
    lock_drop(&address_space.lock);
    return mapping;
}

/* Maps that start at one byte give one pointer, so an unmap may mean any. Ending the widest raises no false alarm.
 * Of equal ones it is the latest. */
struct mapping *mapping_find(const struct object *memory, const void *pointer)
{
    const struct run first_byte = {(uintptr_t)pointer, (uintptr_t)pointer + 1};
    struct mapping *widest = NULL;
    lock_take(&address_space.lock);
    RANGE_EACH (struct mapping, mapping, address_space.views, first_byte, view) {
        if (mapping->view.begin != first_byte.begin || object_recall(mapping->side.touch.object) != memory ||
            mapping->is_ending)
            continue;
        if (!widest || mapping->view.end > widest->view.end ||
            (mapping->view.end == widest->view.end && mapping->arrival > widest->arrival))
            widest = mapping;
    }
    lock_drop(&address_space.lock);
    return widest;
}

void mapping_drop(struct mapping *mapping)
{
    if (--mapping->holders == 0)
        arena_free(mapping, sizeof *mapping);
}

void mapping_end(struct mapping *mapping, struct storage *storage)
{
    range_map_remove(&storage->mappings, &mapping->in_storage);
    lock_take(&address_space.lock);
    range_map_remove(&address_space.views, &mapping->view);
    lock_drop(&address_space.lock);
    mapping_drop(mapping);
}

void mapping_forget_ended(struct storage *storage)
{
    if (!storage->ended_view)
        return;
    lock_take(&address_space.lock);
    range_map_remove(&address_space.ended_views, &storage->ended_view->range);
    lock_drop(&address_space.lock);
    arena_free(storage->ended_view, sizeof *storage->ended_view);
}

static void remember_ended(const struct mapping *mapping, const struct access *unmap)
{
    mapping_forget_ended(unmap->storage);
    struct ended_view *view = unmap->storage->ended_view = arena_alloc(sizeof *view);
    *view = (struct ended_view){.memory = unmap->touch.object, .unmap = unmap->command->origin};
    lock_take(&address_space.lock);
    range_map_add(&address_space.ended_views, &view->range, range_run(&mapping->view));
    lock_drop(&address_space.lock);
}

/* An unmap that runs before the map which it was taken to end must have meant another with the same pointer. */
static void deactivate_those_like(const struct mapping *mapping, const struct storage *storage)
{
    RANGE_EACH (struct mapping, other, storage->mappings, range_run(&mapping->in_storage), in_storage) {
        other->is_active &= other->view.begin != mapping->view.begin;
    }
}

void mapping_change(struct access *access)
{
    struct mapping *mapping = access->mapping;
    const struct node *node = &access->command->node;
    if (access->ends_mapping && !mapping->is_active)
        deactivate_those_like(mapping, access->storage);
    mapping->is_active = !access->ends_mapping && !node->cancelled && !order_is_adrift(node);
    access->storage->spare_unmaps += access->ends_mapping && node->cancelled;
    if (access->ends_mapping && !node->cancelled && !access->storage->is_on_host && !access->storage->allocation)
        remember_ended(mapping, access);
    if (access->ends_mapping)
        mapping_end(mapping, access->storage);
    mapping_drop(mapping);
    access->mapping = NULL;
}
