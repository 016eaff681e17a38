#include "tracer/deep/fences.h"

#include "tracer/checks/describe.h"
#include "tracer/deep/allowance.h"
#include "tracer/deep/claims.h"
#include "tracer/limits.h"
#include "tracer/model/memory/allocation.h"
#include "tracer/model/order/event.h"
#include "tracer/options/libraries.h"
#include "tracer/os/other_tools.h"

/* What shutting and opening cost, for the allowance. */
enum { COST_OF_A_ROUND = 32 << 10, COST_OF_A_FENCE = 8 << 10, BYTES_FOR_EACH_COUNTED = 64 };

struct fence {
    struct range pages;
    struct run bytes;
    struct run shut; /* the pages that are shut now */
    struct object *memory;
    const struct domain *domain;
    enum fence_kind kind;
    uint32_t mappings;
    bool is_mapped_for_writing; /* by any since there was none */
    struct place unmapped;
    int unmapped_by;
    struct claim *claim;
};

static FORK_RESET struct {
    struct lock lock;
    struct range_map all;
    uint32_t count, shut_count;
    uint32_t running;   /* atomic: the commands that may be */
    unsigned time_outs; /* atomic */
} fences;

#define FENCES_EACH(fence) RANGE_EACH (struct fence, fence, fences.all, ALL_BYTES, pages)

static bool caught(const struct fault *fault);
static void open_all_now(void);
static struct trap_user trap = {caught, open_all_now, NULL, false};

static struct fence *fence_at(uintptr_t address)
{
    const struct run byte = {address, address + 1};
    return RANGE_FIRST(fences.all, byte, struct fence, pages);
}

static void open_pages(struct fence *fence)
{
    if (!fence->shut.end)
        return;
    pages_open(fence->shut.begin, fence->shut.end);
    fence->shut = (struct run){0};
    if (--fences.shut_count == 0)
        page_trap_stop(&trap);
}

static void open_all(void)
{
    if (fences.shut_count)
        FENCES_EACH (fence)
            open_pages(fence);
}

static void open_all_now(void)
{
    lock_take(&fences.lock);
    open_all();
    lock_drop(&fences.lock);
}

static bool is_due_to_be_shut(const struct fence *fence)
{
    return !fence->shut.end && (fence->kind == FENCE_SHARED ? fence->claim != NULL : !fence->is_mapped_for_writing) &&
           domain_is_followed(fence->domain);
}

static void shut_pages(struct fence *fence)
{
    bool may_read = fence->mappings != 0;
    struct run pages = fence->claim ? claim_pages(fence->claim, &may_read) : range_run(&fence->pages);
    if (pages.begin >= pages.end)
        return;
    if (fences.shut_count++ == 0)
        page_trap_start(&trap);
    fence->shut = pages;
    pages_shut(pages.begin, pages.end, may_read);
}

static void drop_claim(struct fence *fence)
{
    if (!fence->claim)
        return;
    open_pages(fence);
    claim_free(fence->claim);
    fence->claim = NULL;
}

static void remove_fence(struct fence *fence)
{
    drop_claim(fence);
    open_pages(fence);
    range_map_remove(&fences.all, &fence->pages);
    STORE(fences.count, fences.count - 1);
    arena_free(fence, sizeof *fence);
}

/* In a task of SYCL's, the code may be that of a library which is linked in, and knows that the device is the host.
 * And SYCL unmaps a buffer for a kernel that reads it, while a host_accessor may go on reading too. */
static void report(const struct fence *fence, const struct fault *fault, struct stack *stack)
{
    const struct stack *unmap = fence->kind == FENCE_MAPPED && !fault->is_write ? place_stack(fence->unmapped) : NULL;
    bool is_sure = fence->kind != FENCE_PINNED && !stack_passes_through(stack, LIBRARY_OWNS_LOCKS) &&
                   !(unmap && stack_passes_through(unmap, LIBRARY_MANAGES_BUFFERS));
    struct finding *finding =
        finding_begin(KIND_HOST_ACCESS, is_sure ? SEVERITY_ERROR : SEVERITY_WARNING, fence->domain->api->name,
                      place_of_stack(stack), place_of_stack(fence->memory->site->stack));
    if (!finding)
        return;
    finding_rule(finding,
                 fence->kind == FENCE_DEVICE ? "device-memory-touched"
                 : fence->mappings           ? "read-mapping-written"
                                             : "unmapped-memory-touched",
                 OBJECT_FACT("object", fence->memory), FACT("access", fault->is_write ? "wrote" : "read"),
                 FACT("offset", fault->address - fence->bytes.begin), FACT("was_mapped", fence->unmapped.bits != 0));
    finding_part(finding, fault->is_write ? "written" : "read", place_of_stack(stack), current_thread->number);
    if (fence->unmapped.bits && !fence->mappings)
        finding_part(finding, "unmapped", fence->unmapped, fence->unmapped_by);
    finding_add_creation(finding, fence->memory);
    finding_end(finding);
}

static void judge(struct fence *fence, const struct fault *fault)
{
    struct stack *stack = stack_capture(NULL);
    if (stack_passes_through(stack, LIBRARY_RUNS_ON_HOST)) {
        note_unchecked(
            NOWHERE, NOWHERE,
            "a library works in place on the memory of a CPU device, so the host's use of that is not checked");
        remove_fence(fence);
    } else if (fence->claim) {
        claim_judge(fence->claim, fault, place_of_stack(stack));
    } else {
        report(fence, fault, stack);
    }
}

static bool caught(const struct fault *fault)
{
    lock_take(&fences.lock);
    struct fence *fence = fence_at(fault->address);
    bool is_ours = fence && fault->address >= fence->shut.begin && fault->address < fence->shut.end;
    if (is_ours) {
        open_pages(fence);
        if (fault_is_the_programs(fault) && fault->address >= fence->bytes.begin && fault->address < fence->bytes.end &&
            domain_is_followed(fence->domain) && !LOAD(fence->domain->api->has_unknown_calls) &&
            !LOAD(process.is_exiting))
            judge(fence, fault);
        if ((fence = fence_at(fault->address))) /* from now on a change there may be the host's own */
            drop_claim(fence);
    }
    lock_drop(&fences.lock);
    return is_ours;
}

/* The child would inherit the shut pages, but no record of them. */
static void begin_running(void)
{
    ADD(fences.running, 1);
    open_all_now();
}

static void end_running(void)
{
    ADD(fences.running, -1);
}

/* A sanitizer's search for leaks reads the whole heap. */
void fence_add(struct call *call, struct object *memory, struct run bytes, enum fence_kind kind)
{
    static bool knows_of_forks;
    if (!kind_is_enabled(kind == FENCE_SHARED ? KIND_HOST_RACE : KIND_HOST_ACCESS))
        return;
    if (tools_track_the_heap() || LOAD(fences.count) >= MOST_FENCES) {
        note_unchecked(NOWHERE, NOWHERE, "the host's use of the device's memory is not checked %s",
                       tools_track_the_heap() ? "beside Valgrind or a sanitizer" : "for each of so many blocks");
        return;
    }
    if (!__atomic_exchange_n(&knows_of_forks, true, __ATOMIC_ACQ_REL))
        pthread_atfork(begin_running, end_running, NULL);
    struct fence *fence = arena_alloc(sizeof *fence);
    *fence = (struct fence){.bytes = bytes, .memory = memory, .domain = domain_of(memory), .kind = kind};
    lock_take(&fences.lock);
    range_map_add(&fences.all, &fence->pages,
                  (struct run){bytes.begin & -system_page_bytes(), round_up(bytes.end, system_page_bytes())});
    STORE(fences.count, fences.count + 1);
    if (!call->command && !LOAD(fences.running) && is_due_to_be_shut(fence))
        shut_pages(fence);
    lock_drop(&fences.lock);
}

void fence_mapped(const void *pointer, bool for_writing)
{
    lock_take(&fences.lock);
    struct fence *fence = fence_at((uintptr_t)pointer);
    if (fence && fence->kind != FENCE_SHARED) {
        open_pages(fence);
        fence->mappings++;
        fence->is_mapped_for_writing |= for_writing;
    }
    lock_drop(&fences.lock);
}

static void add_running(struct command *command)
{
    if (command->running == RUNNING_NO) {
        command->running = RUNNING_MAYBE;
        begin_running();
    }
}

void fence_unmapped(struct call *call, const void *pointer)
{
    if (!call->command)
        return;
    add_running(call->command);
    lock_take(&fences.lock);
    struct fence *fence = fence_at((uintptr_t)pointer);
    if (fence && fence->mappings) {
        fence->is_mapped_for_writing &= --fence->mappings != 0;
        fence->unmapped = call_place(call);
        fence->unmapped_by = call->thread->number;
    }
    lock_drop(&fences.lock);
}

void fences_remove(struct run run)
{
    if (likely(!LOAD(fences.count)))
        return;
    lock_take(&fences.lock);
    for (struct fence *fence; (fence = RANGE_FIRST(fences.all, run, struct fence, pages));)
        remove_fence(fence);
    lock_drop(&fences.lock);
}

void fences_remove_all_of(const struct domain *domain)
{
    if (!LOAD(fences.count))
        return;
    lock_take(&fences.lock);
    for (struct fence *next = RANGE_FIRST(fences.all, ALL_BYTES, struct fence, pages), *fence; (fence = next);) {
        next = RANGE_AFTER(fences.all, ALL_BYTES, &fence->pages, struct fence, pages);
        if (fence->domain == domain)
            remove_fence(fence);
    }
    lock_drop(&fences.lock);
}

static struct fence *fence_of(const struct access *access)
{
    return access->storage->is_plain || access->storage->allocation ? fence_at(access->touch.region.begin) : NULL;
}

void fences_open_for(struct command *command)
{
    bool does_work =
        command->accesses.first || command->kernel.object || command->touches_any_memory || command->replays.first;
    if (command->running != RUNNING_NO || !does_work || !(command->origin.api->await_queue || command->touches_host))
        return;
    add_running(command);
    lock_take(&fences.lock);
    LIST_EACH (const struct access, access, command->accesses, in_command)
        if (fence_of(access) && touch_mode(&command->origin, &access->touch) > ACCESS_READS)
            drop_claim(fence_of(access));
    lock_drop(&fences.lock);
}

static bool has_shared_argument(const struct command *command)
{
    LIST_EACH (const struct access, access, command->accesses, in_command)
        if (access->storage->allocation && access->storage->allocation->kind >= ALLOCATION_SHARED)
            return true;
    return false;
}

void fences_open_for_launch(struct command *command, uint64_t work_items)
{
    bool shares = LOAD(fences.count) && has_shared_argument(command);
    if (shares)
        signature_resolve(command->origin.signature, command->domain->context);
    fences_open_for(command);
    if (!shares)
        return;
    if (kernel_may_talk_to_host(command)) {
        command->running = RUNNING_FOR_HOST;
        return;
    }
    lock_take(&fences.lock);
    LIST_EACH (const struct access, access, command->accesses, in_command) {
        struct fence *fence = LOAD(fences.running) == 1 ? fence_of(access) : NULL;
        if (!fence || fence->kind != FENCE_SHARED ||
            (fence->claim && touch_mode(&command->origin, &access->touch) <= ACCESS_READS))
            continue;
        drop_claim(fence);
        fence->claim = claim_new(access, fence->bytes, work_items);
    }
    lock_drop(&fences.lock);
}

static bool take_allowance(struct call *call)
{
    uint64_t cost = 0;
    lock_take(&fences.lock);
    FENCES_EACH (fence)
        if (is_due_to_be_shut(fence))
            cost += COST_OF_A_FENCE + (fence->pages.end - fence->pages.begin) / BYTES_FOR_EACH_COUNTED;
    lock_drop(&fences.lock);
    return cost && allowance_take(call_place(call), "the host's use of the device's memory is checked", 0,
                                  COST_OF_A_ROUND + cost);
}

/* Host code, a gate or a kernel may be waiting for the thread that would wait here. */
static bool may_await(const struct call *call, const struct command *command)
{
    for (uint32_t i = 0; i < command->wait_count; i++)
        if (event_is_blocked(object_if_alive(command->waits[i])))
            return false;
    return command->running == RUNNING_MAYBE && call->api->await_queue && !call->thread->callback_depth &&
           !command->runs && !command->waits_for_unknown && (command->kernel.object || !command->touches_any_memory) &&
           !LOAD(command->domain->order.blocked_count) && LOAD(fences.running) == 1;
}

static void stop_running(struct command *command)
{
    if (__atomic_exchange_n(&command->running, RUNNING_NO, __ATOMIC_ACQ_REL) != RUNNING_NO)
        end_running();
}

/* The device may be waiting for the program in a way that we cannot see, so each time-out shortens the next. */
bool fences_await_command(struct call *call, bool succeeded)
{
    struct command *command = call->command;
    const struct object *queue = command && succeeded ? object_if_alive(command->owner) : NULL;
    if (!queue || command->blocks || !LOAD(fences.count) || !may_await(call, command) || !take_allowance(call))
        return false;
    uint64_t patience =
        LONGEST_AWAITED_COMMAND_SECONDS * UINT64_C(1000000000) >> smaller(3 * LOAD(fences.time_outs), 12);
    if (call->api->await_queue(queue->handle, patience)) {
        stop_running(command);
        return true;
    }
    ADD(fences.time_outs, 1);
    note_unchecked(NOWHERE, NOWHERE, "the host's use of the device's memory is not checked while a long command runs");
    return false;
}

void fences_shut(struct call *call, bool was_awaited)
{
    if (!LOAD(fences.count) || LOAD(fences.running) || (!was_awaited && !take_allowance(call)))
        return;
    lock_take(&fences.lock);
    FENCES_EACH (fence)
        if (!LOAD(fences.running) && is_due_to_be_shut(fence))
            shut_pages(fence);
    lock_drop(&fences.lock);
}

void fences_see_access_ended(const struct access *access)
{
    if (!LOAD(fences.count) || !access->command->origin.signature)
        return;
    lock_take(&fences.lock);
    struct fence *fence = fence_of(access);
    if (fence && fence->claim && claim_is_of(fence->claim, access))
        drop_claim(fence);
    lock_drop(&fences.lock);
}

/* One that we have lost sight of may still be running, and one that was cancelled may be an unmap. */
void fences_see_command_ended(struct command *command)
{
    if (command->domain->is_forgetting || command->node.cancelled)
        fences_remove_all_of(command->domain);
    stop_running(command);
}
