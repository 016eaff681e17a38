#include "tracer/model/memory/memory.h"

#include "tracer/deep/destination.h"
#include "tracer/deep/inspection.h"
#include "tracer/events/events.h"
#include "tracer/log/finding.h"
#include "tracer/model/memory/host_span.h"
#include "tracer/model/order/recording.h"

struct access *on_access(struct call *call, struct object *memory, struct region region, enum access_mode mode,
                         const char *parameter)
{
    struct storage *storage = memory ? memory_storage(memory) : NULL;
    if (!storage || region_is_empty(&region) || !check_bounds(call, memory, &region, parameter))
        return NULL;
    if (unlikely(LOAD(storage->wrapped_freed.bits)))
        check_wrapped_memory_exists(call, memory, parameter);
    if (!call->command || storage->domain != call->command->domain)
        return NULL;
    region_shift(&region, memory->as_memory.offset);
    struct touch touch = {region, memory->as_memory.offset, object_ref(memory), parameter, .mode = mode};
    return command_add_access(call->command, storage, &touch);
}

struct access *on_image_access(struct call *call, struct object *image, const uint64_t origin[3],
                               const uint64_t size[3], enum access_mode mode, const char *parameter)
{
    const struct image_layout *layout = image ? image->as_memory.layout : NULL;
    if (!layout || !size[0] || !size[1] || !size[2] || !check_image_bounds(call, image, origin, size, parameter))
        return NULL;
    const uint64_t first[3] = {origin[0] * layout->element_bytes, origin[1], origin[2]};
    const uint64_t bytes[3] = {size[0] * layout->element_bytes, size[1], size[2]};
    return on_access(call, image, region_box(first, bytes, layout->row_pitch, layout->slice_pitch), mode, parameter);
}

static struct object *use_block(struct call *call, struct object *block, enum pointer_rule rule, const char *parameter)
{
    if (rule == POINTER_ALLOCATED || block->dead ||
        (rule == POINTER_ANY && block->as_memory.allocation->kind != ALLOCATION_HOST))
        return on_use_object(call, block, parameter, NOWHERE);
    return block;
}

struct object *on_use_pointer(struct call *call, const void *pointer, enum pointer_rule rule, const char *parameter)
{
    struct object *block = allocation_find(call->thread, pointer, rule == POINTER_ALLOCATED);
    return block ? use_block(call, block, rule, parameter) : NULL;
}

struct access *on_pointer_access(struct call *call, const void *pointer, struct region region, enum access_mode mode,
                                 enum pointer_rule rule, const char *parameter)
{
    struct object *block = allocation_find(call->thread, pointer, rule == POINTER_ALLOCATED);
    if (!pointer || region_is_empty(&region))
        return NULL;
    if (block) {
        if (!use_block(call, block, rule, parameter))
            return NULL;
        if (!call->command || (block->context && domain_of(block) == call->command->domain)) {
            region_shift(&region, allocation_offset(block, pointer));
            return on_access(call, block, region, mode, parameter);
        }
    }
    region_shift(&region, (uintptr_t)pointer);
    if (!call->command || region.end == UINT64_MAX)
        return NULL;
    struct touch touch = {.region = region, .parameter = parameter, .mode = mode};
    return command_add_access(call->command, call->command->domain->host, &touch);
}

void on_pointer_bytes(struct call *call, const void *pointer, uint64_t bytes, enum access_mode mode,
                      const char *parameter)
{
    struct object *block = call->command ? allocation_find(call->thread, pointer, false) : NULL;
    uint64_t offset = block ? allocation_offset(block, pointer) : 0;
    bool is_plain = block && LOAD(block->references) && block->context && domain_of(block) == call->command->domain &&
                    bytes && capped_sum(offset, bytes) <= block->bytes;
    if (likely(is_plain) && call->command->is_recorded)
        touch_set_run(draft_add_touch(call->command), block, offset, bytes, mode, parameter, 0);
    else if (likely(is_plain) && object_is_plainly_usable(call, block))
        touch_set_run(command_add_touch(call->command, memory_storage(block)), block, offset, bytes, mode, parameter,
                      0);
    else
        on_pointer_access(call, pointer, region_linear(0, bytes), mode, POINTER_ANY, parameter);
}

void on_unseen_writes(struct object *memory)
{
    struct storage *storage = memory && kind_is_enabled(KIND_UNINITIALIZED_READ) ? memory_storage(memory) : NULL;
    if (!storage)
        return;
    domain_lock(storage->domain);
    storage->tracks_written = false;
    domain_unlock(storage->domain);
}

static void claim(struct access *access)
{
    const struct command *command = access->command;
    const struct touch *touch = &access->touch;
    const struct object *object = object_recall(touch->object);
    bool is_written = touch->mode > ACCESS_READS;
    if (!touch_is_exact(touch) || touch->mode == ACCESS_KEEPS || (command->blocks && !is_written))
        return;
    struct region addresses = touch->region;
    if (touch->object.object) {
        if (!object || !object_is_allocation(object) || object->as_memory.allocation->kind < ALLOCATION_SHARED)
            return;
        region_shift(&addresses, (uintptr_t)object->handle);
    }
    if (is_written)
        check_sources_before_write(&addresses);
    access->span = host_span_add(&command->origin, touch->parameter, &addresses, is_written, !object);
}

/* The driver must find the pages open that this command gives it. */
static void make_way(struct command *command)
{
    if (command->touches_any_memory)
        destinations_give_up((struct run){0, UINT64_MAX});
    LIST_EACH (const struct access, access, command->accesses, in_command)
        if (!access->touch.object.object)
            destinations_give_up((struct run){access->touch.region.begin, access->touch.region.end});
}

static RARELY_CALLED void prepare_deep_checks(struct command *command)
{
    if (command->origin.signature && command->accesses.first && !command->was_offered_for_inspection)
        note_unchecked(NOWHERE, NOWHERE, "kernels launched with %s are not checked for stray writes",
                       command->origin.function);
    inspections_expect_writers(command);
    make_way(command);
}

void command_claim_host_memory(struct command *command)
{
    if (unlikely(process.options.deep))
        prepare_deep_checks(command);
    if (command->origin.signature)
        ADD(command->domain->kernels.begun, 1);
    if (command->touches_any_memory)
        ADD(command->domain->host_functions.begun, 1);
    LIST_EACH (struct access, access, command->accesses, in_command)
        claim(access);
}

/* Maps that start at one byte give one pointer, so an unmap may mean any. Ending the widest raises no false alarm. */
static struct mapping *find_unclaimed(const struct storage *storage, const struct object *memory, const void *pointer)
{
    struct mapping *widest = NULL;
    LIST_EACH_BACKWARDS (struct mapping, mapping, storage->mappings, link) {
        if (mapping->is_claimed || mapping->pointer != pointer || object_recall(mapping->side.touch.object) != memory)
            continue;
        if (!widest || mapping->bytes > widest->bytes)
            widest = mapping;
        if (mapping->side.touch.mode != ACCESS_READS) /* no other may overlap it */
            break;
    }
    return widest;
}

void on_mapped(struct call *call, struct object *memory, const void *pointer, uint64_t bytes)
{
    struct command *command = call->command;
    struct storage *storage = memory ? memory_storage(memory) : NULL;
    if (!storage)
        return;
    struct access *access = command ? LIST_ITEM(command->accesses.first, struct access, in_command) : NULL;
    if (access && !access->span) { /* the driver fills the view */
        struct region view = region_linear((uintptr_t)pointer, bytes);
        access->span = host_span_add(&command->origin, access->touch.parameter, &view, true, false);
    }
    domain_lock(storage->domain);
    if (!access || (object_is_allocation(memory) && find_unclaimed(storage, memory, pointer))) {
        storage->spare_unmaps++;
    } else {
        access->mapping = arena_alloc(sizeof *access->mapping);
        *access->mapping = (struct mapping){access_side(access), pointer, bytes, .users = 2};
        list_append(&storage->mappings, &access->mapping->link);
    }
    domain_unlock(storage->domain);
}

void on_unmap(struct call *call, struct object *memory, const void *pointer)
{
    struct command *command = call->command;
    if (!command || domain_of(memory) != command->domain)
        return;
    struct storage *storage = memory_storage(memory);
    domain_lock(command->domain);
    struct mapping *mapping = find_unclaimed(storage, memory, pointer);
    if (mapping) {
        struct touch touch = mapping->side.touch;
        touch.mode = touch.mode == ACCESS_READS ? ACCESS_KEEPS : ACCESS_WRITES;
        struct access *access = command_add_access(command, storage, &touch);
        access->mapping = mapping;
        access->ends_mapping = mapping->is_claimed = true;
        mapping->users++;
        host_spans_disturb((struct run){(uintptr_t)pointer, capped_sum((uintptr_t)pointer, mapping->bytes)});
    } else if (storage->spare_unmaps) {
        storage->spare_unmaps--;
    } else {
        report_unmap_of_unmapped(call, memory, pointer);
    }
    domain_unlock(command->domain);
}
