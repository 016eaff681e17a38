/* Rules about a call as a whole: where it may be made, and what it returned. */
#include "tracer/checks/describe.h"
#include "tracer/checks/lifetime/checks.h"
#include "tracer/model/threads/callback.h"
#include "tracer/options/libraries.h"

void check_use_after_fork(struct call *call)
{
    unsigned used_in = LOAD(call->api->used_in);
    if (!call->api->is_driver || !used_in || used_in == process.generation)
        return;
    struct finding *finding = finding_at_call(call, KIND_USE_AFTER_FORK, SEVERITY_WARNING, NOWHERE, "called");
    if (!finding)
        return;
    finding_rule(finding, "after-fork");
    finding_end(finding);
}

static const struct callback_kind *callback_around(struct call *call)
{
    struct thread *thread = call->thread;
    if (!thread->callback_depth || !call->api->is_driver || !callback_depth_exactly(thread, call->caller))
        return NULL;
    return thread->callbacks[thread->callback_depth - 1].callback->kind;
}

static void report_in_callback(struct call *call, const struct callback_kind *kind, const char *rule)
{
    struct finding *finding = finding_at_call(call, KIND_BLOCKING_IN_CALLBACK, SEVERITY_ERROR, NOWHERE, "called");
    if (!finding)
        return;
    finding_rule(finding, rule, FACT("callback", kind->description));
    finding_end(finding);
}

void check_may_block(struct call *call)
{
    const struct callback_kind *kind = callback_around(call);
    if (kind && kind->must_not_block)
        report_in_callback(call, kind, "may-block");
}

void report_call_in_callback(struct call *call, const struct callback_kind *kind)
{
    report_in_callback(call, kind, "any-call");
}

void check_may_call(struct call *call)
{
    const struct callback_kind *kind = callback_around(call);
    if (kind && kind->must_not_call)
        report_call_in_callback(call, kind);
}

bool call_is_made_by_driver(struct call *call)
{
    return !call->thread->callback_depth && stack_passes_through(call_stack(call), LIBRARY_DRIVER);
}

void report_api_error(struct call *call, int status)
{
    const char *name =
        kind_is_enabled(KIND_API_ERROR) && call->api->status_name ? call->api->status_name(status) : NULL;
    struct finding *finding = finding_at_call(call, KIND_API_ERROR, SEVERITY_WARNING, NOWHERE, "called");
    if (!finding)
        return;
    finding_rule(finding, "call-failed", FACT("status_name", name), FACT("status", status));
    finding_end(finding);
}

void note_unknown_function(const char *function, struct place place, const char *why, bool may_create_or_wait)
{
    note_unchecked(place, NOWHERE, "%s %s%s", function, why,
                   may_create_or_wait
                       ? ". It may create handles or order commands, so the commands that were under way "
                         "went unchecked, and so did uses of released handles, unmaps, sources of "
                         "transfers and deadlocks from then on"
                       : "");
}
