#include "tracer/checks/kernels/watch.h"
#include "tracer/events/deep.h"
#include "tracer/events/process.h"
#include "tracer/events/trace.h"
#include "tracer/log/finding.h"
#include "tracer/options/libraries.h"
#include "tracer/os/module.h"
#include "tracer/os/signals.h"
#include "tracer/os/system.h"

#include <string.h>

static bool is_driver_or_loader(const char *module)
{
    for (struct api *const *api = __start_apis; api < __stop_apis; api++)
        if ((*api)->is_driver && library_serves(module, (*api)->name, LIBRARY_DRIVER | LIBRARY_LOADER))
            return true;
    return false;
}

/* For a call on a thread that counts as the driver's: whether it is the program's all the same, and can be checked. */
static bool is_program_in_driver(const struct call *call)
{
    const struct thread *thread = call->thread;
    const char *module = module_file_name(call->caller);
    if (is_driver_or_loader(module))
        return false;
    /* A fork handler. In the child, our own has yet to run. */
    if (thread->paused_for_fork)
        return SYSTEM(getpid) == process.pid;
    /* A driver may start the threads of a pool that the program uses too, such as TBB's. */
    if (thread->born_in_driver && !thread->forwarded && !thread->asking_driver)
        return strcmp(module, module_file_name(thread->start)) != 0;
    /* The model is in the middle of the other call, and may stay there. */
    if (!unwind_is_under_own_call(call->caller))
        process_stop_checking(
            "an API call came from a signal handler during another, or after another was cancelled or thrown out of");
    return false;
}

bool call_begin_slowly(struct call *call)
{
    process_start();
    if (interrupts_own_work())
        process_stop_checking("a signal handler made an API call while xpusan was busy with another");
    if (!LOAD(process.checking))
        return false;
    struct thread *thread = call->thread = thread_self();
    if (thread->in_driver) {
        if (!is_program_in_driver(call))
            return false;
        thread->in_driver = false;
        call->unusual = call->on_driver_thread = true;
    }
    callback_depth(thread);
    if (process.options.deep)
        inspections_report_postponed();
    if (process.options.kernels)
        watches_settle_some();
    if (LOAD(call->api->used_in) != process.generation) {
        check_use_after_fork(call);
        program_handles_signals();
        if (process.options.kernels && call->api->is_driver && !call->api->has_twins)
            note_unchecked(NOWHERE, NOWHERE, "kernels that are launched through %s were not checked inside",
                           call->api->soname);
        STORE(call->api->used_in, process.generation);
    }
    if (trace_is_on()) {
        call->unusual = true;
        call->begin_time = system_time();
    }
    return true;
}

/* In a child that a callback forked during the call, the command is the parent's. */
static bool has_own_command(const struct call *call)
{
    return call->command && LOAD(call->api->used_in) == process.generation;
}

static RARELY_CALLED void end_deeply(struct call *call, bool succeeded)
{
    bool has_command = has_own_command(call), was_awaited = has_command && fences_await_command(call, succeeded);
    if (has_command)
        command_after_return(call, succeeded);
    destinations_await(call->thread);
    if (has_command)
        fences_shut(call, was_awaited);
}

void call_end_slowly(struct call *call, bool succeeded, int error)
{
    STORE(model_of(call->thread)->launching, NULL);
    if (unlikely(process.options.kernels) && succeeded && has_own_command(call) && call->command->blocks)
        watches_look();
    if (unlikely(process.options.deep))
        end_deeply(call, succeeded);
    else if (has_own_command(call))
        command_after_return(call, succeeded);
    if (error && !call->refusal && !call->is_probe)
        report_api_error(call, error);
    if (call->begin_time)
        trace_call(call);
    if (call->on_driver_thread)
        call->thread->in_driver = true;
}

struct asking asking_begin(void)
{
    struct thread *thread = thread_self();
    struct asking before = {thread->in_driver, thread->asking_driver};
    thread->in_driver = thread->asking_driver = true;
    return before;
}

void asking_end(struct asking before)
{
    current_thread->in_driver = before.was_in_driver;
    current_thread->asking_driver = before.was_asking;
}
