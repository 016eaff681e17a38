/* A kernel stores its arguments, so threads that share one can launch it with each other's. */
#include "tracer/checks/checks.h"
#include "tracer/checks/describe.h"
#include "tracer/model/kernel.h"

/* Called before a setting that changes the argument's thread, or while one is lost. */
void note_argument_replaced(struct kernel *kernel, struct argument *argument, int thread, uint64_t value)
{
    const struct setting *old = &argument->set;
    if (argument->lost.thread == thread)
        argument->lost.place = NOWHERE;
    if (old->place.bits && old->thread != thread && old->launches == kernel->launches && old->value != value)
        argument->lost = *old;
}

void check_own_argument(struct call *call, struct object *kernel, uint32_t index)
{
    struct argument *argument = &kernel->as_kernel->arguments[index];
    struct setting own = argument->lost, other = argument->set;
    if (own.thread != call->thread->number)
        return;
    argument->lost.place = NOWHERE;
    struct finding *finding = own.value == other.value
                                  ? NULL
                                  : finding_at_call(call, KIND_CONCURRENT_USE, SEVERITY_ERROR, NOWHERE, "launched");
    if (!finding)
        return;
    finding_message(finding, "thread T%d launches with a value that thread T%d put in place of its own, for %s",
                    own.thread, other.thread, argument_name(kernel->as_kernel->signature, index).text);
    finding_part(finding, "set", own.place, own.thread, "the value that was never used was set");
    finding_part(finding, "overwritten", other.place, other.thread, "and overwritten");
    finding_add_creation(finding, kernel);
    finding_help(finding,
                 "give each thread a kernel of its own, or hold one lock from the first argument to the launch.");
    finding_end(finding);
}
