/* What happens to a call's command just before the call is forwarded, and once it has returned. */
#include "tracer/checks/locks/callback_locks.h"
#include "tracer/checks/locks/waiting.h"
#include "tracer/events/recordings.h"
#include "tracer/model/order/event.h"
#include "tracer/model/threads/wait_graph.h"
#include "tracer/os/other_tools.h"

static void flush_for_wait(struct command *command)
{
    const struct order *order = &command->domain->order;
    if (command->queue) {
        queue_flush(command->queue, order);
        return;
    }
    for (uint32_t i = 0; i < command->wait_count; i++) {
        const struct object *event = object_if_alive(command->waits[i]);
        if (event && event->as_event.command && event->as_event.command->queue)
            queue_flush(event->as_event.command->queue, order);
    }
}

static __attribute__((noinline)) void begin_wait(struct call *call, struct command *command)
{
    check_may_block(call);
    domain_lock_beside_backlog(command->domain);
    command->node.overlaps_from = 0; /* what has been entered by now has reached the driver before it */
    backlog_begin_wait(command);
    flush_for_wait(command);
    check_flushed(call, command, "waited");
    bool blocked = command->node.state == NODE_BLOCKED;
    domain_unlock(command->domain);
    if (command->may_time_out)
        return;
    callback_locks_wait(call, command);
    waiting_begin(call->thread, call_place(call), "in", call->function, NULL);
    if (blocked)
        endless_wait_begin(call->thread, &(struct endless_wait){call->function, call_place(call), .command = command});
}

/* Under the domain's lock. */
ALWAYS_INLINE void submit(struct command *command)
{
    if (unlikely(command->replays.first))
        replay_enter(command);
    else
        command_submit(command);
    backlog_open_behind(command);
}

static void set_under_way(struct command *command, bool is_under_way)
{
    command->node.is_under_way = is_under_way;
    if (unlikely(command->prologue))
        command->prologue->node.is_under_way = is_under_way;
}

/* The command is entered as any other, since other threads may wait for its event before this call returns. */
static __attribute__((noinline)) void await_synchronous_queue(struct call *call, struct command *command)
{
    struct command *wait = call->command = command_new_marker(command, command->queue);
    wait->blocks = wait->waits_for_queue = true;
    wait->awaited = command;
    wait->after = &wait->awaited;
    wait->after_count = 1;
    begin_wait(call, wait);
}

static RARELY_CALLED void undo(struct command *command)
{
    LIST_EACH (const struct access, access, command->accesses, in_command)
        if (access->touch.mode == ACCESS_FREES && access->touch.object.object)
            STORE(access->touch.object.object->as_memory.allocation->is_being_freed, false);
    command_drop_accesses(command);
    if (command->node.serial && !command->blocks)
        command_take_back(command);
}

ALWAYS_INLINE void end_call_of(struct command *command, bool succeeded)
{
    set_under_way(command, false);
    if (unlikely(!succeeded))
        undo(command);
    if (unlikely(command->replays.first))
        replay_discard(command);
    command_drop(command);
}

/* A command is entered after its call has succeeded. Where another thread can wait for its event and see it complete
 * before the call returns, that would be too late. */
static __attribute__((noinline)) void prepare(struct command *command, bool enters)
{
    domain_lock_beside_backlog(command->domain);
    if (command->touches_host)
        command_expect_on_host(command);
    if (enters || command->runs || command->flag_count || command->tells_unseen)
        backlog_enter(command->domain);
    if (command->runs)
        STORE(command->runs->after, command_enter_probe_like(command));
    if (command->runs && command->runs->kind->holds_up_queue)
        command->runs->command = command_of(order_hold(&command->node));
    if (enters) {
        submit(command);
        set_under_way(command, true);
    } else if (command->flag_count || command->tells_unseen) {
        command_tell_early(command, command->tells_unseen);
    }
    domain_unlock(command->domain);
}

/* Whether it does no more than to wait for events, to touch the device's memory, and to signal. */
static bool is_plain_work(const struct command *command)
{
    return !(command->blocks | command->waits_for_unknown | command->tells_unseen | command->touches_host |
             command->touches_any_memory | command->resets_event) &&
           !command->runs && !command->replays.first;
}

static __attribute__((noinline)) void begin_command(struct call *call, struct command *command)
{
    command_stop_drafting(command);
    tell_valgrind(TOOL_RELEASE, command, 0);
    command_count_activity(command);
    bool enters = call->api->events_come_first && !command->blocks;
    if (unlikely(enters | command->touches_host | command->flag_count | command->tells_unseen || command->runs))
        prepare(command, enters);
    if (unlikely(command->blocks))
        begin_wait(call, command);
    else if (unlikely(enters && command->queue->is_synchronous))
        await_synchronous_queue(call, command);
}

void command_before_forward(struct call *call)
{
    struct command *command = call->command;
    if (unlikely(command->is_recorded))
        return;
    if (!command->is_draft || unlikely(!is_plain_work(command)) ||
        (call->api->events_come_first && unlikely(!backlog_add(command))))
        begin_command(call, command);
    else if (command->origin.signature)
        ADD(command->domain->kernels.begun, 1);
}

static RARELY_CALLED void take_back_from_backlog(struct command *draft)
{
    struct command *command;
    domain_lock(draft->domain);
    struct object *event = object_if_alive(draft->origin.event);
    if (event)
        event->as_event.is_doubtful = true;
    if (!backlog_find(draft, &command))
        give_up_order(draft->domain, &draft->origin, "failed after it had been taken into the order of commands",
                      false);
    else if (command)
        end_call_of(command_of(order_hold(&command->node)), false);
    domain_unlock(draft->domain);
}

static __attribute__((noinline)) void end_command(struct call *call, struct command *command, bool succeeded)
{
    struct domain *domain = command->domain;
    command_stop_drafting(command);
    bool entered = command->node.serial != 0;
    if (unlikely(entered && command->blocks)) {
        waiting_end(call->thread);
        endless_wait_end(call->thread);
    }
    if (unlikely(succeeded && !entered && command->touches_host))
        take_source_checksums(command);
    bool wait_has_ended = command->blocks && (succeeded || command->ended_anyway);
    domain_lock_beside_backlog(domain);
    if (unlikely(domain->backlog.awaited_by == command))
        backlog_end_wait(command, wait_has_ended);
    else
        backlog_enter(domain);
    if (succeeded && !entered)
        submit(command);
    if (unlikely(wait_has_ended)) {
        command_finish_probe(command);
        tell_valgrind(TOOL_ACQUIRE, domain, 0);
    }
    if (unlikely(command->awaited))
        end_call_of(command->awaited, succeeded);
    end_call_of(command, succeeded);
    domain_unlock(domain);
}

void command_after_return(struct call *call, bool succeeded)
{
    struct command *command = call->command;
    if (unlikely(command->is_recorded)) { /* on_recorded would have taken it, had the call succeeded */
        draft_discard(command);
    } else if (command->backlog_ticket || (command->is_draft && likely(succeeded) && backlog_add(command))) {
        if (unlikely(!succeeded))
            take_back_from_backlog(command);
        draft_end(command);
    } else {
        end_command(call, command, succeeded);
    }
    call->command = NULL;
}
