/* Chooses the bytes to look at around a launch. */
#include "tracer/checks/describe.h"
#include "tracer/deep/allowance.h"
#include "tracer/deep/inspection.h"
#include "tracer/model/memory/allocation.h"
#include "tracer/model/objects/call.h"
#include "tracer/options/libraries.h"

struct plan {
    struct call *call;
    struct inspection *inspection;
    unsigned sample_count;
    const struct access *access;
    struct object *object, *root;
};

/* Correct programs meet these limits all the time, so a kernel gets one line, wherever it is launched. */
static void note(const struct plan *plan, const char *what)
{
    note_unchecked(NOWHERE, NOWHERE, "%s: %s", command_name(&plan->call->command->origin).text, what);
}

static uint64_t view_offset(const struct plan *plan)
{
    return plan->object->as_memory.offset - plan->root->as_memory.offset;
}

/* Through a pointer into an allocation, a kernel may go backwards too. */
static bool may_write_through_another(const struct access *own, struct run run)
{
    LIST_EACH (const struct access, other, own->command->accesses, in_command) {
        if (other == own || other->touch.mode == ACCESS_READS)
            continue;
        if (other->storage->accesses == own->storage->accesses && other->touch.object_begin < run.end &&
            run.begin < other->touch.region.end)
            return true;
    }
    return false;
}

static bool host_may_write(const struct object *root)
{
    return object_is_allocation(root) ? root->as_memory.allocation->kind >= ALLOCATION_SHARED
                                      : root->as_memory.wraps_shared_block;
}

static void add(struct plan *plan, enum sample_kind kind, int64_t offset, uint64_t bytes)
{
    struct sample wanted = {.kind = kind,
                            .root = plan->root,
                            .offset = offset,
                            .bytes = bytes,
                            .host_may_write = host_may_write(plan->root),
                            .storage = plan->access->storage,
                            .touch = plan->access->touch,
                            .from_start = offset - (int64_t)view_offset(plan),
                            .object_bytes = plan->object->bytes,
                            .is_host_memory = plan->access->storage->is_wrapped};
    if (kind != SAMPLE_GUARD && wanted.host_may_write) {
        note(plan, kind == SAMPLE_READ_ONLY
                       ? "the host may write a read-only argument at any time, so it is not checked for changes"
                       : "the host may write beside an argument at any time, so a stray write there goes unnoticed");
        return;
    }
    if (kind != SAMPLE_GUARD) {
        uint64_t begin = plan->root->as_memory.offset + offset;
        wanted.run = (struct run){begin, begin + bytes};
        if (may_write_through_another(plan->access, wanted.run)) {
            note(plan, "its arguments adjoin or overlap, so a stray write from one into another goes unnoticed");
            return;
        }
    }
    if (plan->sample_count++ >= MOST_SAMPLES || !inspection_add(plan->inspection, &wanted))
        note(plan, "too many copies were pending to check all of its arguments for stray writes");
}

static bool has_guards(const struct object *root)
{
    const struct padding *padding = root->as_memory.padding;
    return object_is_allocation(root) ? root->as_memory.allocation->is_padded : padding && padding->has_guards;
}

static void add_surroundings(struct plan *plan)
{
    uint64_t begin = view_offset(plan), end = begin + plan->object->bytes, size = plan->root->bytes;
    if (!has_guards(plan->root)) {
        note(plan, "an argument has no guard bytes, as its memory is the program's own, imported, or could not be "
                   "padded. A write outside it goes unnoticed");
        return;
    }
    uint64_t in_front = smaller(begin, GUARD_BYTES), behind = smaller(size - end, GUARD_BYTES);
    if (in_front)
        add(plan, SAMPLE_NEIGHBOUR, (int64_t)(begin - in_front), in_front);
    if (behind)
        add(plan, SAMPLE_NEIGHBOUR, (int64_t)end, behind);
    if (in_front < GUARD_BYTES)
        add(plan, SAMPLE_GUARD, -GUARD_BYTES, GUARD_BYTES);
    if (behind < GUARD_BYTES)
        add(plan, SAMPLE_GUARD, (int64_t)size, GUARD_BYTES);
}

static void add_contents(struct plan *plan)
{
    uint64_t bytes = smaller(plan->object->bytes, (uint64_t)LARGEST_SAMPLE_MEGABYTES << 20);
    if (bytes < plan->object->bytes && !host_may_write(plan->root))
        note(plan, name_printf("only the first %d MB of a read-only argument are checked for changes",
                               LARGEST_SAMPLE_MEGABYTES)
                       .text);
    if (allowance_take(call_place(plan->call), "a large read-only argument is checked for changes",
                       plan->access->touch.argument, 2 * bytes))
        add(plan, SAMPLE_READ_ONLY, (int64_t)view_offset(plan), bytes);
}

static void add_argument(struct plan *plan, const struct access *access, bool may_read_roots)
{
    struct object *object = object_if_alive(access->touch.object), *root = object;
    /* The device itself keeps accesses to images and pipes in bounds. */
    if (!object || object->as_memory.kernel_mode == ACCESS_KEEPS ||
        (!object_is_allocation(object) && object->as_memory.layout))
        return;
    while (root->parent && root->parent->type == object->type)
        root = root->parent;
    plan->access = access;
    plan->object = object;
    plan->root = root;
    if (root != object && !may_read_roots) {
        note(plan, "with several devices, a part of a buffer is not checked for stray writes");
        return;
    }
    if (kind_is_enabled(KIND_OUT_OF_BOUNDS))
        add_surroundings(plan);
    /* SYCL takes the flag for a buffer that starts as a copy of const data. */
    if (kind_is_enabled(KIND_EXTERNAL_MUTATION) && object->as_memory.kernel_mode == ACCESS_READS &&
        !stack_passes_through(object->site->stack, LIBRARY_MANAGES_BUFFERS))
        add_contents(plan);
}

struct inspection *on_inspect(struct call *call, const struct inspector *inspector, bool may_read_roots)
{
    struct command *command = call->command;
    if (!command || call->refusal || !command->origin.signature || !command->accesses.first)
        return NULL;
    command->was_offered_for_inspection = true;
    struct plan plan = {.call = call, .inspection = inspection_new(command, call->anchor->context, inspector)};
    LIST_EACH (const struct access, access, command->accesses, in_command)
        add_argument(&plan, access, may_read_roots);
    return inspection_begin(plan.inspection);
}
