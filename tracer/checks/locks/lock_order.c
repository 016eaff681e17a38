/* Locks that are nested in orders that form a cycle can deadlock, although this run did not. */
#include "tracer/checks/locks/lock_checks.h"
#include "tracer/options/libraries.h"
#include "tracer/os/module.h"
#include "tracer/os/other_tools.h"

#include <string.h>

static void add_hold(struct finding *finding, const char *role, int thread, const struct hold *hold)
{
    finding_part(finding, role, hold->place, thread, LOCK_FACT("subject", hold),
                 FACT("actor", name_printf("T%d", thread).text), FACT("is_shared", (bool)hold->is_shared));
}

void finding_add_lock_step(struct finding *finding, int thread, const struct hold *held, const struct hold *wanted)
{
    add_hold(finding, "wanted/step-wanted", thread, wanted);
    add_hold(finding, "held/step-held", thread, held);
}

static bool threads_differ(const struct lock_cycle *cycle)
{
    for (unsigned i = 0; i < cycle->length; i++)
        for (unsigned k = 0; k < i; k++)
            if (cycle->steps[i].moment.thread == cycle->steps[k].moment.thread)
                return false;
    return true;
}

static const char *library_of(const struct hold *hold)
{
    const struct stack *stack = place_stack(hold->place);
    if (!stack)
        return module_frame_path(module_frame(hold->place.bits));
    return stack->native->depth ? module_frame_path(stack->native->frames[0]) : "";
}

/* Such a runtime has rules about which calls may overlap that we cannot see. */
static bool is_runtime(const char *library)
{
    return library_is(library, LIBRARY_OWNS_LOCKS);
}

static bool is_installed(const char *library)
{
    return !strncmp(library, "/usr/lib", strlen("/usr/lib")) || !strncmp(library, "/lib", strlen("/lib"));
}

static bool is_wholly_in(const struct lock_cycle *cycle, bool (*is_of_kind)(const char *library))
{
    for (const struct lock_step *step = cycle->steps; step < cycle->steps + cycle->length; step++)
        if (!is_of_kind(library_of(&step->held)) || !is_of_kind(library_of(&step->wanted)))
            return false;
    return true;
}

static bool is_of_only_thread(const struct lock_cycle *cycle)
{
    for (const struct lock_step *step = cycle->steps; step < cycle->steps + cycle->length; step++)
        if (step->moment.thread != 0)
            return false;
    return !LOAD(thread_list.program_has_threads);
}

/* A user cannot change the locks of others' libraries, so those count only where they can hurt this program. */
static bool is_private_to_libraries(const struct lock_cycle *cycle)
{
    return is_wholly_in(cycle, is_runtime) || (is_of_only_thread(cycle) && is_wholly_in(cycle, is_installed));
}

static void report(const struct lock_cycle *cycle)
{
    const struct lock_step *steps = cycle->steps;
    struct finding *finding = finding_begin(KIND_LOCK_ORDER, SEVERITY_WARNING, steps[0].wanted.type->api,
                                            steps[0].wanted.place, steps[1].wanted.place);
    if (!finding)
        return;
    finding_rule(finding, "lock-cycle", FACT("locks", cycle->length), FACT("threads_differ", threads_differ(cycle)));
    for (unsigned i = 0; i < cycle->length; i++) {
        finding_item(finding, "step", FACT("thread", steps[i].moment.thread),
                     FACT("letter", name_printf("%c", 'A' + i).text), LOCK_FACT("held", &steps[i].held),
                     LOCK_FACT("wanted", &steps[i].wanted));
        finding_add_lock_step(finding, steps[i].moment.thread, &steps[i].held, &steps[i].wanted);
    }
    finding_add_callbacks(finding);
    finding_end(finding);
}

static bool is_on_a_stack(const void *lock)
{
    bool is_found = false;
    lock_take(&thread_list.lock);
    LIST_EACH (const struct thread, thread, thread_list.live, link)
        is_found |= is_on_stack_of(thread, lock);
    lock_drop(&thread_list.lock);
    return is_found;
}

/* OpenMP and TBB hand over by atomics. */
static bool is_of_runtimes_pool(int number)
{
    bool is_found = false;
    lock_take(&thread_list.lock);
    LIST_EACH (const struct thread, thread, thread_list.live, link)
        is_found |= thread->number == number && module_frame_is(model_of(thread)->started_by, LIBRARY_RUNTIME);
    lock_drop(&thread_list.lock);
    return is_found;
}

static void forget_held(const struct lock_step *step)
{
    lock_graph_forget((uintptr_t)step->held.lock, (uintptr_t)step->held.lock + 1);
}

/* Many locks come and go with no call, as std::mutex does, so a cycle may join an old lock to a new one at its address.
 * Where that is as likely as a fault, this forgets the old one and returns true. A lock cannot have been replaced
 * between steps that nothing orders. */
static bool forget_if_replaced(const struct lock_cycle *cycle, const struct thread *thread)
{
    const struct lock_step *steps = cycle->steps, *end = steps + cycle->length;
    bool is_one_loop = true, is_ordered = is_of_runtimes_pool(thread->number), is_doubtful = false;
    for (const struct lock_step *step = steps + 1; step < end; step++) {
        is_one_loop &= step->moment.thread == thread->number && step->wanted.place.bits == steps->wanted.place.bits;
        is_ordered |= handover_orders(step->moment, thread) || is_of_runtimes_pool(step->moment.thread);
    }
    if (is_one_loop) {
        forget_held(steps);
        return true;
    }
    for (const struct lock_step *step = steps; is_ordered && step < end; step++) {
        if (!step->held_was_initialized &&
            ((step->held_is_freeable && other_tools.hide_frees) || is_on_a_stack(step->held.lock))) {
            forget_held(step);
            is_doubtful = true;
        }
    }
    if (is_doubtful)
        note_unchecked(steps[0].wanted.place, steps[1].wanted.place,
                       "locks were taken in orders that form a cycle, but one may be a new lock at an old one's "
                       "address, as local variables are, so lock-order did not judge it");
    return is_doubtful;
}

static bool is_drivers(const struct hold *hold)
{
    const struct stack *stack = place_stack(hold->place);
    if (!stack)
        return module_at_is((const void *)hold->place.bits, LIBRARY_LOCKS_AS_DRIVER);
    return stack->native->depth && module_frame_is(stack->native->frames[0], LIBRARY_LOCKS_AS_DRIVER);
}

/* A lock that was held when its library's calls were bound past the hooks is released unseen. A library that came
 * later still calls the hooks, and its unlock must find the lock listed. Returns whether any was a driver's. */
static bool drop_stale_holds(struct thread *thread)
{
    bool has_drivers = false;
    for (unsigned i = locks_of(thread)->count; i-- > 0;) {
        struct hold *hold = &locks_of(thread)->held[i];
        if (hold->type->is_once || !is_drivers(hold))
            continue;
        has_drivers = true;
        if (!hold_is_still_true(thread, hold))
            held_remove(thread, hold);
    }
    return has_drivers;
}

void check_lock_order(struct lock_call *call)
{
    struct thread *thread = call->thread;
    bool has_drivers = drop_stale_holds(thread);
    if (!kind_is_enabled(KIND_LOCK_ORDER) || is_drivers(&call->hold))
        return;
    lock_call_place(call);
    HELD_EACH (held, thread) {
        bool adds =
            held->lock && held->lock != call->hold.lock && !held->type->is_once && !(has_drivers && is_drivers(held));
        while (adds) {
            struct lock_cycle *cycle = lock_graph_add(thread, held, &call->hold);
            bool counts = cycle && hold_is_still_true(thread, held) && !is_private_to_libraries(cycle);
            adds = counts && forget_if_replaced(cycle, thread);
            if (counts && !adds)
                report(cycle);
            arena_free(cycle, sizeof *cycle);
        }
    }
}
