/* Locks that are nested in orders that form a cycle can deadlock, although this run did not. */
#include "tracer/checks/locks/lock_checks.h"
#include "tracer/model/threads/lock_graph.h"
#include "tracer/options/libraries.h"
#include "tracer/os/module.h"

#include <string.h>

/* With a new lock for each request, every chain is new. */
enum { CHAINS_WITH_WHOLE_STACKS = 4096 };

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
            if (cycle->steps[i].thread == cycle->steps[k].thread)
                return false;
    return true;
}

static const char *library_of(const struct hold *hold)
{
    const struct stack *stack = place_stack(hold->place);
    if (!stack)
        return module_frame_path(module_frame(hold->place.bits));
    return stack->depth ? module_frame_path(stack->frames[0]) : "";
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
        if (step->thread != 0)
            return false;
    return !LOAD(thread_list.program_has_threads);
}

/* A user cannot change the locks of others' libraries, so those count only where they can hurt this program. */
static bool is_not_users_concern(const struct lock_cycle *cycle)
{
    return is_wholly_in(cycle, is_runtime) || (is_of_only_thread(cycle) && is_wholly_in(cycle, is_installed));
}

static void report(const struct lock_cycle *cycle)
{
    const struct lock_step *steps = cycle->steps;
    if (is_not_users_concern(cycle))
        return;
    struct finding *finding = finding_begin(KIND_LOCK_ORDER, SEVERITY_WARNING, steps[0].wanted.type->api,
                                            steps[0].wanted.place, steps[1].wanted.place);
    if (!finding)
        return;
    finding_rule(finding, "lock-cycle", FACT("locks", cycle->length), FACT("threads_differ", threads_differ(cycle)));
    for (unsigned i = 0; i < cycle->length; i++) {
        finding_item(finding, "step", FACT("thread", steps[i].thread), FACT("letter", name_printf("%c", 'A' + i).text),
                     LOCK_FACT("held", &steps[i].held), LOCK_FACT("wanted", &steps[i].wanted));
        finding_add_lock_step(finding, steps[i].thread, &steps[i].held, &steps[i].wanted);
    }
    finding_add_callbacks(finding);
    finding_end(finding);
}

void check_lock_order(struct lock_call *call)
{
    struct thread *thread = call->thread;
    if (!kind_is_enabled(KIND_LOCK_ORDER))
        return;
    if (thread->locks.new_chains++ < CHAINS_WITH_WHOLE_STACKS)
        lock_call_place(call);
    HELD_EACH (held, thread) {
        if (!held->lock || held->lock == call->hold.lock || held->type->is_once)
            continue;
        struct lock_cycle *cycle = lock_graph_add(thread, held, &call->hold);
        if (cycle && hold_is_still_true(thread, held)) {
            cycle->steps[0].wanted.place = lock_call_place(call);
            report(cycle);
        }
        arena_free(cycle, sizeof *cycle);
    }
}
