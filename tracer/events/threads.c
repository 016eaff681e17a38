#include "tracer/events/threads.h"

#include "tracer/checks/lifetime/running_threads.h"
#include "tracer/checks/locks/checks.h"
#include "tracer/checks/locks/waiting.h"
#include "tracer/model/threads/handover.h"
#include "tracer/options/libraries.h"
#include "tracer/os/module.h"

static struct record_frame starter_in(const struct stack *stack)
{
    for (unsigned i = 0; i < stack->depth; i++)
        if (!module_frame_is(stack->frames[i], LIBRARY_WRAPS_THREADS))
            return stack->frames[i];
    return (struct record_frame){0};
}

struct thread *on_thread_create(size_t stack_bytes, const void *caller)
{
    struct thread *thread = thread_prepare();
    model_of(thread)->stack_bytes = stack_bytes;
    if (locking_thread())
        UNOBSERVED(current_thread, model_of(thread)->started_by = starter_in(stack_capture(caller)->native));
    if (library_is(module_file_name(caller), LIBRARY_PLUMBING))
        STORE(interpreter_has_started_threads, true);
    handover_to_new_thread(current_thread, thread);
    return thread;
}

/* Its wait can end now, so joining it is no deadlock. One that has yet to run has no id to go by. */
void on_thread_cancel(pthread_t id)
{
    if (interrupts_own_work())
        return;
    lock_take(&thread_list.lock);
    LIST_EACH (struct thread, thread, thread_list.live, link)
        model_of(thread)->may_be_cancelled |= !LOAD(thread->system_id) || pthread_equal(thread->id, id);
    lock_drop(&thread_list.lock);
}

void on_thread_ending(struct thread *thread)
{
    on_wait_ends(thread); /* it may have been cancelled in one */
    held_locks_thread_ending(thread);
    handover_thread_ending(thread);
    if (LOAD(known_locks.count) && model_of(thread)->stack_bytes) /* its variables and its thread-local ones */
        lock_graph_forget(thread->id - model_of(thread)->stack_bytes, thread->id);
}

struct thread *on_wait_begins(pthread_t joined, const void *channel, const char *function, const void *caller)
{
    struct thread *thread = locking_thread();
    if (!thread || !LOAD(process.checking) || interrupts_own_work())
        return NULL;
    STORE(model_of(thread)->waits_on, channel);
    UNOBSERVED(thread, {
        struct place place = place_of_stack(stack_capture(caller));
        waiting_begin(thread, place, "in", function, NULL);
        if (joined)
            endless_wait_begin(thread, &(struct endless_wait){function, place, .joined = joined});
    });
    return thread;
}

void on_wait_ends(void *thread)
{
    if (!thread)
        return;
    STORE(model_of(thread)->waits_on, NULL);
    waiting_end(thread);
    endless_wait_end(thread);
}

void on_send(uintptr_t channel, bool is_signal)
{
    if (!locking_thread())
        return;
    handover_send(current_thread, channel);
    if (is_signal)
        STORE(model_of(current_thread)->last_signalled, (const void *)channel);
}

void on_receive(uintptr_t channel)
{
    if (locking_thread())
        handover_receive(current_thread, channel);
}

void on_condition_signal(const void *condition)
{
    STORE(model_of(current_thread)->last_signalled, condition);
    if (!process.options.deep) /* there its mutex says more */
        handover_announce(current_thread);
}
