#include "tracer/deep/claims.h"

#include "tracer/checks/describe.h"
#include "tracer/deep/allowance.h"
#include "tracer/limits.h"
#include "tracer/model/memory/allocation.h"

#include <string.h>

enum { WIDEST_ELEMENT_BYTES = 128 };

struct claim {
    const struct access *access;
    struct run block, copied, changed;
    unsigned char *before; /* the bytes of `copied` */
    unsigned element_bytes;
    bool covers; /* there is a work-item for each element from the argument on */
    bool is_compared;
};

static const struct parameter *parameter_of(const struct access *access)
{
    const struct signature *signature = access->command->origin.signature;
    return !access->touch.parameter && signature_is_known(signature) ? &signature->parameters[access->touch.argument]
                                                                     : NULL;
}

bool kernel_may_talk_to_host(const struct command *command)
{
    LIST_EACH (const struct access, access, command->accesses, in_command) {
        const struct allocation *allocation = access->storage->allocation;
        const struct parameter *parameter = parameter_of(access);
        if (allocation && allocation->kind >= ALLOCATION_SHARED &&
            (allocation->has_atomics || (parameter && parameter->is_volatile)))
            return true;
    }
    return false;
}

struct claim *claim_new(const struct access *access, struct run block, uint64_t work_items)
{
    const struct command *command = access->command;
    const struct parameter *parameter = parameter_of(access);
    enum access_mode mode = touch_mode(&command->origin, &access->touch);
    struct run own = access_run(access);
    uint64_t bytes = mode > ACCESS_READS ? smaller(own.end - own.begin, (uint64_t)LARGEST_SAMPLE_MEGABYTES << 20) : 0;
    if (mode == ACCESS_KEEPS || access->storage->allocation->is_pool ||
        !allowance_take(command->origin.place, "what a kernel writes to shared memory is found", access->touch.argument,
                        2 * bytes))
        return NULL;
    struct claim claim = {
        access, block, {own.begin, own.begin + bytes}, .before = bytes ? arena_try_alloc(bytes) : NULL};
    if (bytes && !claim.before)
        return NULL;
    if (bytes)
        memcpy(claim.before, (const void *)own.begin, bytes);
    claim.element_bytes = smaller(larger(parameter ? parameter_element_bytes(parameter) : 0, 1), WIDEST_ELEMENT_BYTES);
    claim.covers = capped_product(work_items, claim.element_bytes) >= own.end - own.begin &&
                   (work_items == 1 || own.end - own.begin > LARGEST_FLAG_BLOCK_BYTES ||
                    work_items * claim.element_bytes == own.end - own.begin);
    return memcpy(arena_alloc(sizeof claim), &claim, sizeof claim);
}

void claim_free(struct claim *claim)
{
    arena_free(claim->before, claim->copied.end - claim->copied.begin);
    arena_free(claim, sizeof *claim);
}

bool claim_is_of(const struct claim *claim, const struct access *access)
{
    return claim->access == access;
}

static bool has_changed(const struct claim *claim, uint64_t address, uint64_t bytes)
{
    return address >= claim->copied.begin && address < claim->copied.end &&
           memcmp(claim->before + (address - claim->copied.begin), (const void *)address,
                  smaller(bytes, claim->copied.end - address)) != 0;
}

/* The longest run of stretches that differ. Where the kernel covers its argument, equal ones in between are its own too. */
static struct run changed_run(const struct claim *claim)
{
    enum { STEP = WIDEST_ELEMENT_BYTES };
    struct run longest = {0}, last = {0};
    for (uint64_t address = claim->copied.begin; address < claim->copied.end; address += STEP) {
        if (!has_changed(claim, address, STEP))
            continue;
        bool goes_on = last.end == address || (last.end && claim->covers);
        last = (struct run){goes_on ? last.begin : address, address + STEP};
        if (last.end - last.begin > longest.end - longest.begin)
            longest = last;
    }
    return longest;
}

/* A system call fails on a shut page, so a page that holds another part of the block stays open. */
struct run claim_pages(struct claim *claim, bool *may_read)
{
    if (!claim->is_compared)
        claim->changed = changed_run(claim);
    claim->is_compared = true;
    *may_read = claim->changed.begin == claim->changed.end;
    if (*may_read && !claim->covers)
        return (struct run){0};
    struct run block = claim->block;
    bool is_small = block.end - block.begin <= system_page_bytes();
    struct run run = *may_read || (is_small && claim->covers) ? access_run(claim->access) : claim->changed;
    return (struct run){
        run.begin <= block.begin ? block.begin & -system_page_bytes() : round_up(run.begin, system_page_bytes()),
        run.end >= block.end ? round_up(block.end, system_page_bytes()) : run.end & -system_page_bytes()};
}

void claim_judge(const struct claim *claim, const struct fault *fault, struct place here)
{
    const struct access *access = claim->access;
    const struct origin *origin = &access->command->origin;
    uint64_t begin = access->touch.region.begin;
    if (fault->address < begin)
        return;
    /* Another thread may have changed its own part while the kernel ran. */
    bool is_alone = !LOAD(thread_list.program_has_threads);
    bool was_written =
        (is_alone || claim->covers) &&
        has_changed(claim, fault->address - (fault->address - begin) % claim->element_bytes, claim->element_bytes);
    if (!was_written && !(fault->is_write && claim->covers))
        return;
    bool may_be_over = access_may_be_over(access),
         is_sure = was_written && is_alone && !may_be_over && !access->may_be_flag;
    struct finding *finding = finding_begin(KIND_HOST_RACE, is_sure ? SEVERITY_ERROR : SEVERITY_WARNING,
                                            origin->api->name, origin->place, here);
    if (!finding)
        return;
    finding_rule(finding, "shared-memory-touched", FACT("command", command_name(origin).text),
                 FACT("memory", memory_name(&access->touch).text), FACT("access", fault->is_write ? "wrote" : "read"),
                 FACT("offset", fault->address - claim->block.begin), FACT("was_written", was_written),
                 FACT("may_be_over", may_be_over));
    finding_part(finding, fault->is_write ? "written" : "read", here, current_thread->number);
    finding_add_command(finding, "enqueued", origin);
    finding_add_creation(finding, object_recall(access->touch.object));
    finding_end(finding);
}
