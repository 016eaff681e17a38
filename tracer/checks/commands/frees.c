/* Memory belongs to a command until the program has seen that complete: the host may not free it. */
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/describe.h"
#include "tracer/model/memory/allocation.h"

#include <inttypes.h>

/* The specification has it use the memory, but there is nothing to write back. */
static bool ends_read_mapping(const struct access *access)
{
    return access->ends_mapping && access->touch.mode == ACCESS_KEEPS;
}

/* Of several commands, the report names the surest: a transfer before a kernel, and a writer before a reader. */
static unsigned rank_of(const struct access *access)
{
    const struct storage *storage = access->storage;
    bool is_held_back = access->list == EXPECTED_READERS || access->list == EXPECTED_WRITERS;
    if (access->fills_view || (storage->is_plain && access->touch.mode == ACCESS_KEEPS && access->touch.parameter) ||
        !domain_is_followed(storage->domain))
        return 0;
    return 1 + 2 * (access->list >= EXPECTED_WRITERS) + 4 * (is_held_back && !storage->is_plain) +
           8 * !storage->is_wrapped + 16 * !(access_may_be_over(access) || ends_read_mapping(access));
}

/* The run may lie between two rows. Of a part of an allocation, a kernel surely needs only what it points to. */
static bool has_bytes_in(const struct access *access, struct run run)
{
    struct run next;
    if (access->storage->allocation && !touch_is_exact(&access->touch))
        return run.begin <= access->touch.region.begin;
    return region_next_run(&access->touch.region, run.begin, &next) && next.begin < run.end;
}

struct culprit {
    struct side side;
    bool is_wrapped, ends_read_mapping;
};

/* Finds a command that still needs these bytes, and then forgets them all: each would be found again. */
static bool take_culprit(struct access_map *map, struct run run, struct culprit *culprit)
{
    const struct access *best = NULL;
    unsigned best_rank = 0;
    bool may_be_gone = false;
    accesses_lock(map);
    ACCESSES_EACH (access, map, run, EXPECTED_READERS) {
        unsigned rank = has_bytes_in(access, run) ? rank_of(access) : 0;
        may_be_gone |= access->touch.mode == ACCESS_FREES; /* and this is a new block at the same address */
        if (rank > best_rank || (rank && rank == best_rank && !access->storage->is_plain &&
                                 access->command->node.serial > best->command->node.serial)) {
            best = access;
            best_rank = rank;
        }
    }
    bool is_found = best && !may_be_gone;
    if (is_found) {
        *culprit = (struct culprit){access_side(best), best->storage->is_wrapped, ends_read_mapping(best)};
        signature_hold(culprit->side.origin.signature);
    }
    accesses_forget(map, run);
    accesses_unlock(map);
    return is_found;
}

/* A number that equals a buffer's handle is no use of that buffer. */
static bool is_a_number(const struct culprit *culprit)
{
    const struct side *side = &culprit->side;
    const struct object *memory = object_recall(side->touch.object);
    return !side->touch.parameter && !(memory && object_is_allocation(memory)) &&
           signature_resolve(side->origin.signature, side->context) &&
           side->origin.signature->parameters[side->touch.argument].use == PARAMETER_VALUE;
}

bool argument_may_be_an_end(struct signature *signature, uint32_t index, const struct object *block, uint64_t offset)
{
    if (!signature || signature->is_scanned || index >= signature->count || offset || !block ||
        !object_is_allocation(block))
        return false;
    const struct object *before = allocation_find(current_thread, (const char *)block->handle - 1, false);
    if (!before || !LOAD(before->references) || !before->context || before->context != block->context)
        return false;
    return !signature_resolve(signature, before->context->handle) || !signature_plainly_needs(signature, index);
}

static void report(struct call *call, const char *what, const struct culprit *culprit)
{
    const struct origin *user = &culprit->side.origin;
    const struct touch *touch = &culprit->side.touch;
    struct name use = touch->parameter ? name_printf("%s of %s", touch->parameter, command_name(user).text)
                                       : argument_name(user->signature, touch->argument);
    if (!touch->parameter && user->signature->is_scanned)
        signature_resolve(user->signature, culprit->side.context);
    bool may_be_an_end =
        !touch->parameter && argument_may_be_an_end(user->signature, touch->argument, object_recall(touch->object),
                                                    touch->region.begin - touch->object_begin);
    enum certainty need = may_be_an_end ? CERTAINTY_DECLARED : touch_need(user->signature, touch);
    bool is_sure = need == CERTAINTY_KNOWN && !culprit->side.may_be_over && !culprit->ends_read_mapping;
    enum severity severity = is_sure ? SEVERITY_ERROR : SEVERITY_WARNING;
    call->api = user->api;
    struct finding *finding = need == CERTAINTY_UNKNOWN || is_a_number(culprit)
                                  ? NULL
                                  : finding_at_call(call, KIND_FREE_IN_FLIGHT, severity, user->place, "freed");
    if (finding) {
        finding_rule(finding, "memory-in-use",
                     FACT("memory", culprit->is_wrapped
                                        ? name_printf("%s, which a memory object is made over,", what).text
                                        : what),
                     FACT("use", use.text), FACT("may_be_over", culprit->side.may_be_over));
        finding_add_command(finding, "enqueued", user);
        finding_end(finding);
    }
    signature_drop(user->signature);
}

void check_allocation_free(struct call *call, struct object *block, bool waits)
{
    struct storage *storage = LOAD(block->as_memory.storage);
    struct culprit culprit;
    if (!storage)
        return;
    domain_lock(storage->domain);
    if (waits)
        storage_seen_unused(storage, object_ref(NULL));
    bool is_in_use = take_culprit(storage->accesses, range_run(&storage->extent), &culprit);
    storage->wrapped_freed_by = call->thread->number; /* a buffer may be made over it */
    STORE(storage->wrapped_freed.bits, call_place(call).bits);
    domain_unlock(storage->domain);
    struct api *own = call->api;
    if (is_in_use && !waits)
        report(call, object_name(block).text, &culprit);
    else if (is_in_use)
        signature_drop(culprit.side.origin.signature);
    call->api = own;
}

void check_part_freed(struct call *call, struct object *block, struct run run)
{
    struct storage *storage = LOAD(block->as_memory.storage);
    struct culprit culprit;
    if (!storage)
        return;
    domain_lock(storage->domain);
    bool is_in_use = take_culprit(storage->accesses, run, &culprit);
    domain_unlock(storage->domain);
    if (is_in_use)
        report(call, name_printf("a part of %s", object_name(block).text).text, &culprit);
}

void check_host_free(struct call *call, struct run run, bool may_stay)
{
    struct culprit culprit;
    bool is_in_use = take_culprit(&address_space.accesses, run, &culprit);
    if (is_in_use)
        report(call, name_printf("the memory at %#" PRIx64, run.begin).text, &culprit);
    if (storages_wrap_any(run))
        storages_unwrap(run, is_in_use || may_stay ? NOWHERE : call_place(call), call->thread->number);
}
