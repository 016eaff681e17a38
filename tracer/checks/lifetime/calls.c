/* Rules about a call as a whole: where it may be made, and what it returned. */
#include "tracer/checks/describe.h"
#include "tracer/checks/lifetime/checks.h"
#include "tracer/model/threads/callback.h"

void check_use_after_fork(struct call *call)
{
    unsigned used_in = LOAD(call->api->used_in);
    if (!call->api->is_driver || !used_in || used_in == process.generation)
        return;
    struct finding *finding = finding_at_call(call, KIND_USE_AFTER_FORK, SEVERITY_WARNING, NOWHERE, "called");
    if (!finding)
        return;
    finding_message(finding, "this process was forked after its parent had started the driver, whose threads and "
                             "device state did not come along. It is likely to hang or crash next");
    finding_help(finding, "fork before the first call into the driver, or exec after the fork. With Python's "
                          "multiprocessing, choose the \"spawn\" start method.");
    finding_end(finding);
}

void check_may_block(struct call *call)
{
    struct thread *thread = call->thread;
    if (!thread->callback_depth || !call->api->is_driver || !callback_depth_exactly(thread, call->caller))
        return;
    const struct callback_kind *kind = thread->callbacks[thread->callback_depth - 1].callback->kind;
    struct finding *finding = kind->must_not_block
                                  ? finding_at_call(call, KIND_BLOCKING_IN_CALLBACK, SEVERITY_ERROR, NOWHERE, "called")
                                  : NULL;
    if (!finding)
        return;
    finding_message(finding, "this call may block, which %s must not do", kind->description);
    finding_help(finding, "leave this call to a thread of the program. A callback may enqueue without blocking, "
                          "flush, and wake that thread.");
    finding_end(finding);
}

void report_api_error(struct call *call, int status)
{
    struct finding *finding = finding_at_call(call, KIND_API_ERROR, SEVERITY_WARNING, NOWHERE, "called");
    if (!finding)
        return;
    const char *name = call->api->status_name ? call->api->status_name(status) : NULL;
    finding_message(finding, "failed with %s (%d)", name ? name : "an error", status);
    finding_help(finding, "check this call's arguments, and that the program handles its failure.");
    finding_end(finding);
}

void give_up_ordering(const struct origin *origin, const char *why)
{
    if (!__atomic_exchange_n(&origin->api->blind, true, __ATOMIC_ACQ_REL))
        note_unchecked(origin->place, NOWHERE,
                       "%s %s, so races, frees in flight and uses of released handles went unchecked from then on",
                       origin->function, why);
}

void note_unknown_entry_point(struct api *api, const char *function, const void *caller, bool may_create_or_wait)
{
    if (may_create_or_wait)
        STORE(api->blind, true);
    note_unchecked(place_of_stack(stack_capture(caller)), NOWHERE, "%s is unknown to xpusan and was passed through%s",
                   function,
                   may_create_or_wait ? ". It may create handles or order commands, so races, frees in flight and uses "
                                        "of released handles went unchecked from then on"
                                      : "");
}
