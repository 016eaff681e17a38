/* A kernel stores its arguments, so threads that share one can launch it with each other's. */
#include "tracer/checks/describe.h"
#include "tracer/checks/locks/checks.h"
#include "tracer/model/objects/kernel.h"

void note_argument_replaced(struct kernel *kernel, struct argument *argument, struct thread *thread, uint64_t value)
{
    const struct setting *old = &argument->set;
    bool loser_has_launched =
        argument->launch_since.place.bits && argument->launch_since.moment.thread == argument->lost.thread;
    if (argument->lost.thread == thread->number || loser_has_launched)
        argument->lost.place = NOWHERE;
    if (old->place.bits && old->thread != thread->number && old->launches == kernel->launches && old->value != value) {
        argument->lost = *old;
        argument->launch_since.place = NOWHERE;
    }
    if (argument->lost.place.bits)
        argument->replaced = handover_moment(thread);
}

/* A thread may prepare a launch for another. So it counts only once both have launched with the value of one of them.
 * A hand-over can be invisible, so it is an error only if both ran the same code: each meant to use its own value.
 * One by a lock is not followed, but the thread would have had to let go of one since it set its value. */
void check_own_argument(struct call *call, struct object *kernel, uint32_t index)
{
    struct argument *argument = &kernel->as_kernel->arguments[index];
    struct setting lost = argument->lost, set = argument->set;
    struct kernel_use earlier = argument->launch_since;
    bool is_loser = lost.thread == call->thread->number;
    if (!is_loser && set.thread != call->thread->number)
        return;
    bool both_launched = earlier.place.bits && (earlier.moment.thread == lost.thread) != is_loser;
    bool is_handed_over = handover_orders(is_loser ? argument->replaced : earlier.moment, call->thread);
    bool was_cleared = argument->is_memory && !lost.value;
    struct kernel_use launch = argument->launch_since =
        (struct kernel_use){handover_moment(call->thread), call_place(call)};
    if (both_launched || (is_loser && is_handed_over))
        argument->lost.place = NOWHERE;
    if (!both_launched || was_cleared || lost.value == set.value || (is_handed_over && !is_loser))
        return;
    bool is_same_code = lost.place.bits == set.place.bits && earlier.place.bits == launch.place.bits;
    bool has_unlocked = locks_of(call->thread)->unlocks != (is_loser ? lost : set).unlocks;
    bool is_certain = is_same_code && !is_handed_over && !has_unlocked;
    struct place place = is_loser ? launch.place : earlier.place;
    struct finding *finding = finding_begin(KIND_CONCURRENT_USE, is_certain ? SEVERITY_ERROR : SEVERITY_WARNING,
                                            call->api->name, place, NOWHERE);
    if (!finding)
        return;
    finding_rule(finding, "argument-replaced", FACT("function", call->function), FACT("thread", lost.thread),
                 FACT("other_thread", set.thread),
                 FACT("argument", argument_name(kernel->as_kernel->signature, index).text));
    finding_part(finding, "launched", place, lost.thread);
    if (is_loser)
        finding_add_callbacks(finding);
    finding_part(finding, "set", lost.place, lost.thread);
    finding_part(finding, "overwritten", set.place, set.thread);
    finding_add_creation(finding, kernel);
    finding_end(finding);
}

static void report_unprotected(struct call *call, struct object *kernel, bool launches, const struct kernel_use *other)
{
    struct finding *finding =
        finding_at_call(call, KIND_CONCURRENT_USE, SEVERITY_WARNING, other->place, launches ? "launched" : "set");
    if (!finding)
        return;
    bool other_launched = other == &kernel->as_kernel->last_launch;
    finding_rule(finding, "unprotected-kernel", FACT("thread", call->thread->number),
                 FACT("other_thread", other->moment.thread), OBJECT_FACT("object", kernel),
                 FACT("kernel", kernel->as_kernel->signature->name));
    finding_part(finding, other_launched ? "launched/last-launch" : "set/last-set", other->place, other->moment.thread);
    finding_add_creation(finding, kernel);
    finding_end(finding);
}

/* Launches alone do not conflict: only setting an argument is not thread-safe. */
void check_kernel_is_protected(struct call *call, struct object *object, bool launches)
{
    struct kernel *kernel = object->as_kernel;
    const struct kernel_use *rival = NULL;
    if (!launches && !handover_orders(kernel->last_launch.moment, call->thread))
        rival = &kernel->last_launch;
    else if (!handover_orders(kernel->last_set.moment, call->thread))
        rival = &kernel->last_set;
    if (rival) {
        if (!handover_was_seen_complete(kernel->last_launch.moment.stamp))
            report_unprotected(call, object, launches, rival);
        kernel->last_set = kernel->last_launch = (struct kernel_use){0}; /* either way it has changed hands */
    }
    struct kernel_use use = {handover_moment(call->thread), call_place(call)};
    *(launches ? &kernel->last_launch : &kernel->last_set) = use;
    if (launches && call->command)
        call->command->launch_stamp = use.moment.stamp;
}
