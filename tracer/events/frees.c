#include "tracer/checks/describe.h"
#include "tracer/deep/destination.h"
#include "tracer/deep/fences.h"
#include "tracer/events/events.h"
#include "tracer/model/memory/memory.h"
#include "tracer/os/other_tools.h"

struct object *on_allocate(struct call *call, struct object_type *type, const void *pointer, uint64_t bytes,
                           struct object *context, enum allocation_kind kind)
{
    struct object *block = on_create(call, type, pointer, context, bytes);
    if (block) {
        allocation_attach(block, kind);
        block->as_memory.allocation->is_announced = tools_announce_block(pointer, bytes);
    }
    return block;
}

struct object *on_import(struct call *call, struct object_type *type, const void *pointer, uint64_t bytes,
                         struct object *context, enum allocation_kind kind)
{
    struct object *block = on_create(call, type, pointer, context, bytes);
    if (block)
        allocation_attach(block, kind);
    on_unseen_writes(block);
    return block;
}

static void announce_free(struct object *block, enum tool_request request)
{
    fences_remove(range_run(&block->as_memory.allocation->range));
    if (block->as_memory.allocation->is_announced)
        tell_valgrind(request, block->handle, block->bytes);
    block->as_memory.allocation->is_announced = false;
}

/* The allocation that this call may free, or NULL. */
static struct object *freeable(struct call *call, const struct object_type *type, const void *pointer)
{
    if (!pointer)
        return NULL;
    struct object *block = object_find(call->thread, type, pointer);
    struct object *around = allocation_find(call->thread, pointer, true);
    if (!block || (around && !around->dead))
        block = around;
    if (!check_deallocator(call, type, block, pointer))
        return NULL;
    if (!LOAD(block->references) || LOAD(block->as_memory.allocation->is_being_freed)) {
        report_double_release(call, block);
        return NULL;
    }
    on_use_object(call, block, "the pointer", NOWHERE);
    return block;
}

static void release(struct call *call, struct object *block, bool waits)
{
    check_allocation_free(call, block, waits);
    destinations_give_up((struct run){(uintptr_t)block->handle, (uintptr_t)block->handle + block->bytes});
    object_release(block, call_place(call), call->thread->number);
}

void on_free(struct call *call, const struct object_type *type, const void *pointer, bool waits)
{
    struct object *block = freeable(call, type, pointer);
    if (!block)
        return;
    call->thread->being_freed = allocation_block(block->as_memory.allocation);
    announce_free(block, waits ? TOOL_TO_BE_FREED : TOOL_FREED);
    release(call, block, waits);
}

void on_free_by_command(struct call *call, const struct object_type *type, const void *pointer)
{
    struct object *block = freeable(call, type, pointer);
    if (!block || !call->command || call->refusal)
        return;
    announce_free(block, TOOL_TO_BE_FREED);
    if (on_access(call, block, region_linear(0, block->bytes), ACCESS_FREES, "the pointer") &&
        !call->command->is_recorded)
        STORE(block->as_memory.allocation->is_being_freed, true);
    else
        release(call, block, false);
}

static bool begin_host_call(struct call *call, const char *function, const void *caller)
{
    static struct api libc = {.name = "libc"};
    if (!LOAD(process.checking) || interrupts_own_work() || thread_has_ended() || thread_self()->in_driver)
        return false;
    *call = (struct call){.api = &libc, .function = function, .caller = caller, .thread = current_thread};
    return true;
}

bool on_host_free_pointer(const char *function, const void *caller, void *pointer)
{
    struct call call;
    struct object *block =
        begin_host_call(&call, function, caller) ? allocation_find(call.thread, pointer, false) : NULL;
    if (!block || (block->as_memory.allocation->is_programs_own && block->handle != pointer))
        return true;
    if (block->as_memory.allocation->is_programs_own) {
        check_allocation_free(&call, block, false);
        object_forget(block);
        allocations_forget_freed(pointer, 1);
        return true;
    }
    call.api = block->type->api;
    check_deallocator(&call, NULL, block, pointer);
    if (call.refusal && block->handle == pointer && object_release(block, call_place(&call), call.thread->number))
        allocation_keep(pointer, NULL);
    return !call.refusal;
}

void on_host_free_range(const char *function, const void *caller, struct run run, bool may_stay)
{
    struct call call;
    if (!begin_host_call(&call, function, caller))
        return;
    destinations_give_up(run);
    check_host_free(&call, run, may_stay);
    /* Programs register whole pages, which hold other blocks too. */
    struct object *around = allocation_find(call.thread, (const void *)run.begin, false);
    if (around && LOAD(around->references) && around->as_memory.allocation->is_programs_own)
        check_part_freed(&call, around, run);
}
