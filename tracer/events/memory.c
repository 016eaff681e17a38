#include "tracer/model/memory/memory.h"

#include "tracer/events/deep.h"
#include "tracer/events/locks.h"
#include "tracer/model/memory/mapping.h"
#include "tracer/model/order/recording.h"

void on_wrap(struct call *call, struct object *memory, const void *host, uint64_t bytes)
{
    memory_wrap(call->thread, memory, host, bytes);
    fences_remove((struct run){(uintptr_t)host, capped_sum((uintptr_t)host, bytes)});
    if (unlikely(process.options.deep) && !allocation_find(call->thread, host, false))
        check_heap_block(call, (struct run){(uintptr_t)host, capped_sum((uintptr_t)host, bytes)}, "the host memory",
                         NULL);
    destinations_give_up((struct run){(uintptr_t)host, capped_sum((uintptr_t)host, bytes)});
}

void on_copy_by_call(struct call *call, const void *host, uint64_t bytes, const char *parameter)
{
    const struct run run = {(uintptr_t)host, capped_sum((uintptr_t)host, bytes)};
    if (unlikely(process.options.deep) && host && !allocation_find(call->thread, host, false))
        check_heap_block(call, run, parameter, NULL);
    if (!host || !addresses_may_be_known(run))
        return;
    destinations_give_up(run);
    check_copy_by_call(call, run, parameter);
}

struct touch *on_access(struct call *call, struct object *memory, struct region region, enum access_mode mode,
                        const char *parameter)
{
    struct storage *storage = memory ? memory_storage(memory) : NULL;
    if (!storage || region_is_empty(&region) || !check_bounds(call, memory, &region, parameter))
        return NULL;
    if (unlikely(LOAD(storage->wrapped_freed.bits)))
        check_wrapped_memory_exists(call, memory, storage, parameter);
    if (unlikely(memory == LOAD(buffer_left_out)) && mode != ACCESS_KEEPS)
        check_result_was_made(call, memory, mode);
    if (!call->command || storage->domain != call->command->domain)
        return NULL;
    region_shift(&region, memory->as_memory.offset);
    struct touch *touch = command_add_touch(call->command, storage);
    *touch = (struct touch){region, memory->as_memory.offset, object_ref(memory), parameter, .mode = mode};
    return touch;
}

void on_access_bytes(struct call *call, struct object *memory, uint64_t offset, uint64_t bytes, enum access_mode mode,
                     const char *parameter)
{
    struct storage *storage = memory ? memory_storage(memory) : NULL;
    if (likely(storage && bytes && capped_sum(offset, bytes) <= memory->bytes && !LOAD(storage->wrapped_freed.bits) &&
               memory != LOAD(buffer_left_out) && call->command && storage->domain == call->command->domain))
        touch_set_run(command_add_touch(call->command, storage), memory, offset, bytes, mode, parameter, 0);
    else
        on_access(call, memory, region_linear(offset, bytes), mode, parameter);
}

void on_access_somewhere(struct call *call, struct object *memory, enum access_mode mode, enum certainty extent,
                         const char *parameter)
{
    if (memory && memory->as_memory.kernel_mode == ACCESS_KEEPS) /* its bytes are not followed */
        mode = ACCESS_KEEPS;
    struct touch *touch = memory ? on_access(call, memory, region_linear(0, memory->bytes), mode, parameter) : NULL;
    if (touch)
        touch->extent = extent;
}

struct touch *on_image_access(struct call *call, struct object *image, const uint64_t origin[3], const uint64_t size[3],
                              enum access_mode mode, const char *parameter)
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
    if (rule == POINTER_ANY && call->anchor && unlikely(call->anchor->context != block->context))
        check_foreign_host_block(call, block, parameter);
    return block;
}

struct object *on_use_pointer(struct call *call, const void *pointer, enum pointer_rule rule, const char *parameter)
{
    struct object *block = allocation_find(call->thread, pointer, rule == POINTER_ALLOCATED);
    return block ? use_block(call, block, rule, parameter) : NULL;
}

struct touch *on_pointer_access(struct call *call, const void *pointer, struct region region, enum access_mode mode,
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
        storage_share(memory_storage(block));
    }
    region_shift(&region, (uintptr_t)pointer);
    if (!call->command || region.end == UINT64_MAX)
        return NULL;
    if (unlikely(process.options.deep) && !block && mode != ACCESS_KEEPS)
        check_heap_block(call, (struct run){region.begin, region.end}, parameter, NULL);
    if (unlikely(LOAD(address_space.ended_views.root)) && !block && mode != ACCESS_KEEPS)
        check_view_exists(call, (struct run){region.begin, region.end}, parameter);
    struct touch *touch = command_add_touch(call->command, call->command->domain->host);
    *touch = (struct touch){.region = region, .parameter = parameter, .mode = mode};
    if (call->command->is_recorded) /* it must still exist when the recording is executed */
        touch->object = object_ref(block);
    return touch;
}

static __attribute__((noinline)) void access_linear(struct call *call, const void *pointer, uint64_t bytes,
                                                    enum access_mode mode, const char *parameter)
{
    on_pointer_access(call, pointer, region_linear(0, bytes), mode, POINTER_ANY, parameter);
}

void on_pointer_bytes(struct call *call, const void *pointer, uint64_t bytes, enum access_mode mode,
                      const char *parameter)
{
    struct command *command = call->command;
    struct object *block = command ? allocation_find(call->thread, pointer, false) : NULL;
    uint64_t offset = block ? allocation_offset(block, pointer) : 0;
    if (likely(object_is_plainly_usable(call, block) && bytes && capped_sum(offset, bytes) <= block->bytes))
        touch_set_run(command->is_recorded ? draft_add_touch(command, NULL)
                                           : command_add_touch(command, memory_storage(block)),
                      block, offset, bytes, mode, parameter, 0);
    else
        access_linear(call, pointer, bytes, mode, parameter);
}

void on_need(struct call *call, struct object *object, const char *parameter)
{
    if (!object || !call->command)
        return;
    struct storage *storage = memory_storage_in(object, call->command->domain);
    if (call->command->is_recorded || storage->domain == call->command->domain)
        touch_set_run(command_add_touch(call->command, storage), object, 0, 1, ACCESS_KEEPS, parameter, 0);
    if (storage->domain != call->command->domain && !object->context)
        note_unchecked(call_place(call), NOWHERE,
                       "%s uses %s in a second context, where frees in flight went unchecked", call->function,
                       object_name(object).text);
}

void on_plain_range(struct call *call, const void *pointer, uint64_t bytes)
{
    allocations_forget_freed(pointer, bytes);
    STORE(call->api->has_plain_ranges, true);
    note_unchecked(call_place(call), NOWHERE,
                   "%s gives memory that is no allocation. Copies and fills there are checked by address, but not its "
                   "bounds, what kernels do with it, or its use through another address",
                   call->function);
}

void on_indirect_access(struct call *call)
{
    note_unchecked(NOWHERE, NOWHERE,
                   "kernels may use memory that is not among their arguments (%s): that use went unchecked",
                   call->function);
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

/* A view in the program's own array, or one that another mapping keeps too, exists before and after. */
static void add_view_access(struct command *command, const struct mapping *mapping, const struct storage *storage,
                            enum access_mode mode)
{
    struct touch touch = {region_linear(mapping->view.begin, mapping->view.end - mapping->view.begin),
                          .parameter = "the mapped pointer", .mode = mode};
    struct access *access = command_add_access(command, command->domain->host, &touch);
    access->fills_view = mode == ACCESS_WRITES;
    access->is_silent = storage->is_on_host || LOAD(mapping->shares_view);
    access_expect_on_host(access);
}

void on_mapped(struct call *call, struct object *memory, const void *pointer, uint64_t bytes)
{
    struct command *command = call->command;
    struct storage *storage = memory ? memory_storage(memory) : NULL;
    if (!storage)
        return;
    if (command)
        command_stop_drafting(command);
    struct access *access = command ? LIST_ITEM(command->accesses.first, struct access, in_command) : NULL;
    domain_lock(storage->domain);
    if (access && access->source) { /* the host may go on writing through an earlier mapping */
        accesses_lock(storage->accesses);
        accesses_disturb(storage->accesses, access->source);
        accesses_unlock(storage->accesses);
    }
    if (!access || (object_is_allocation(memory) && mapping_find(memory, pointer))) {
        storage->spare_unmaps++;
    } else {
        struct run view = {(uintptr_t)pointer, capped_sum((uintptr_t)pointer, larger(bytes, 1))};
        struct mapping *mapping = mapping_begin(access, view);
        if (!storage->is_on_host || storage->is_wrapped)
            add_view_access(command, mapping, storage, ACCESS_WRITES);
    }
    domain_unlock(storage->domain);
}

/* The driver may give its addresses to another buffer, by a free that we do not see. */
static void forget_locks_in(struct run view)
{
    if (view.end && locks_may_be_freed())
        lock_graph_forget(view.begin, view.end);
}

void on_unmap(struct call *call, struct object *memory, const void *pointer)
{
    struct command *command = call->command;
    if (!command || !domain_of(memory) || domain_of(memory) != command->domain)
        return;
    struct storage *storage = memory_storage(memory);
    domain_lock(command->domain);
    struct mapping *mapping = mapping_find(memory, pointer);
    struct run drivers_view = mapping && !storage->is_on_host ? range_run(&mapping->view) : (struct run){0};
    if (mapping) {
        struct touch touch = mapping->side.touch;
        touch.mode = touch.mode == ACCESS_READS ? ACCESS_KEEPS : ACCESS_WRITES;
        struct access *access = command_add_access(command, storage, &touch);
        access->mapping = mapping;
        access->ends_mapping = mapping->is_ending = true;
        mapping->holders++;
        if (!storage->is_on_host)
            add_view_access(command, mapping, storage, ACCESS_FREES);
    } else if (storage->spare_unmaps) {
        storage->spare_unmaps--;
    } else {
        report_unmap_of_unmapped(call, memory, pointer);
    }
    domain_unlock(command->domain);
    forget_locks_in(drivers_view);
}

/* Its views go with it, unless a command or another object keeps it. Then nobody else can be changing them either. */
void on_release_memory(struct call *call, struct object *memory)
{
    struct storage *storage = memory && LOAD(memory->references) == 1 ? LOAD(memory->as_memory.storage) : NULL;
    if (!storage || storage->is_on_host || LOAD(storage->holders) > 1)
        return;
    RANGE_EACH (const struct mapping, mapping, storage->mappings, ALL_BYTES, in_storage) {
        if (!mapping->is_active)
            continue;
        destinations_give_up(range_run(&mapping->view));
        check_host_free(call, range_run(&mapping->view), true);
        forget_locks_in(range_run(&mapping->view));
    }
}
