/* A kernel stores its arguments, so threads that share one can launch it with each other's. */
#include "tracer/checks/describe.h"
#include "tracer/checks/locks/checks.h"
#include "tracer/model/objects/kernel.h"
#include "tracer/model/threads/callback.h"
#include "tracer/model/threads/kinship.h"

/* A driver may as well run a callback on the thread that registered it. */
static bool works_for(struct thread *thread, const struct setting *owner)
{
    unsigned depth = callback_depth(thread);
    return (depth && thread->callbacks[depth - 1].callback->thread == owner->thread) ||
           kinship_started_since(thread, owner->age);
}

void note_argument_replaced(struct kernel *kernel, struct argument *argument, struct thread *thread, uint64_t value)
{
    const struct setting *old = &argument->set;
    if (argument->lost.thread == thread->number)
        argument->lost.place = NOWHERE;
    if (old->place.bits && old->thread != thread->number && old->launches == kernel->launches && old->value != value)
        argument->lost = *old;
    if (argument->lost.place.bits) {
        argument->was_delegated = works_for(thread, &argument->lost);
        kinship_follow(thread);
    }
}

/* A thread that starts or joins another may want that one's value. If the other has ended and nothing was launched with
 * the value, it can have been set for nobody else. */
void check_own_argument(struct call *call, struct object *kernel, uint32_t index)
{
    struct argument *argument = &kernel->as_kernel->arguments[index];
    struct setting own = argument->lost, other = argument->set;
    if (own.thread != call->thread->number)
        return;
    argument->lost.place = NOWHERE;
    bool has_joined = kinship_has_joined(call->thread, other.thread);
    if (own.value == other.value || (has_joined && other.launches == kernel->as_kernel->launches))
        return;
    bool may_be_meant = has_joined || argument->was_delegated;
    struct finding *finding = finding_at_call(call, KIND_CONCURRENT_USE,
                                              may_be_meant ? SEVERITY_WARNING : SEVERITY_ERROR, NOWHERE, "launched");
    if (!finding)
        return;
    finding_rule(finding, "argument-replaced", FACT("thread", own.thread), FACT("other_thread", other.thread),
                 FACT("argument", argument_name(kernel->as_kernel->signature, index).text),
                 FACT("has_joined", has_joined));
    finding_part(finding, "set", own.place, own.thread);
    finding_part(finding, "overwritten", other.place, other.thread);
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
