/* A wait is endless if it depends on an event that nobody can set: the event is gone, or every thread of the
 * program waits like that, or for another of them to end or to unlock. Time plays no part. */
#include "tracer/checks/locks/checks.h"
#include "tracer/checks/locks/lock_checks.h"
#include "tracer/model/threads/callback.h"
#include "tracer/os/system.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { STATUS_BYTES = 4096, EXIT_NAPS = 200, NAP_NANOSECONDS = 1000000 };

static FORK_RESET unsigned command_waiters;

enum obstacle { NO_OBSTACLE, UNSET_EVENT, RELEASED_EVENT, CYCLE };

static enum obstacle obstacle_of(struct command *command, struct origin *gate_origin)
{
    enum obstacle obstacle = NO_OBSTACLE;
    domain_lock(command->domain);
    if (command->node.state == NODE_BLOCKED && !LOAD(command->origin.api->blind)) {
        const struct command *gate = command_of(order_blocking_gate(&command->domain->order, &command->node));
        obstacle = !gate ? CYCLE : gate->may_open_unseen ? NO_OBSTACLE : gate->held_by ? UNSET_EVENT : RELEASED_EVENT;
        if (gate)
            *gate_origin = gate->origin;
    }
    domain_unlock(command->domain);
    return obstacle;
}

static bool is_program_thread(pthread_t id, const struct thread *ending)
{
    LIST_EACH (const struct thread, thread, thread_list.live, link)
        if (thread != ending && !thread->born_in_driver && LOAD(thread->system_id) && pthread_equal(thread->id, id))
            return true;
    return false;
}

static bool is_stuck(const struct thread *thread, const struct thread *ending)
{
    const struct endless_wait *wait = &thread->endless_wait;
    struct origin gate;
    if (!wait->function)
        return waits_for_program_lock(thread);
    if (thread->may_be_cancelled)
        return false;
    return wait->command ? obstacle_of(wait->command, &gate) != NO_OBSTACLE : is_program_thread(wait->joined, ending);
}

/* The C library starts threads that we do not see. One that has just ended is still counted for a moment. */
static bool all_threads_are_known(void)
{
    bool all = false;
    char *status = arena_alloc(STATUS_BYTES);
    for (unsigned naps = 0; !all && naps < EXIT_NAPS; naps++) {
        unsigned known = 0; /* a new thread is counted by the system before it has run */
        LIST_EACH (const struct thread, thread, thread_list.live, link)
            known += LOAD(thread->system_id) != 0;
        system_read_file("/proc/self/status", status, STATUS_BYTES);
        const char *field = strstr(status, "\nThreads:");
        all = field && strtoul(field + strlen("\nThreads:"), NULL, 10) <= known;
        if (!all)
            SYSTEM(nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS});
    }
    arena_free(status, STATUS_BYTES);
    return all;
}

static bool nobody_can_act(const struct thread *ending)
{
    lock_take(&callback_list.lock);
    bool nobody = !callback_any_can_run();
    LIST_EACH (const struct thread, thread, thread_list.live, link)
        nobody = nobody && (thread == ending || thread->born_in_driver || is_stuck(thread, ending));
    lock_drop(&callback_list.lock);
    return nobody && all_threads_are_known();
}

static void report(const struct thread *waiter, enum obstacle obstacle, const struct origin *gate)
{
    const struct endless_wait *wait = &waiter->endless_wait;
    struct finding *finding =
        finding_begin(KIND_DEADLOCK, SEVERITY_ERROR, wait->command->origin.api->name, wait->place, NOWHERE);
    if (!finding)
        return;
    struct object *event = obstacle == CYCLE ? NULL : object_recall(gate->event);
    finding_rule(finding, obstacle == CYCLE ? "command-cycle" : "unset-event", FACT("function", wait->function),
                 OBJECT_FACT("event", event), FACT("was_released", obstacle == RELEASED_EVENT));
    finding_part(finding, "waiting", wait->place, waiter->number);
    finding_add_release(finding, event);
    if (obstacle != CYCLE)
        finding_part(finding, "created", gate->place, gate->thread, FACT("creator", gate->function));
    LIST_EACH (const struct thread, thread, thread_list.live, link)
        if (thread != waiter && thread->endless_wait.function)
            finding_part(finding, "waiting/stuck-call", thread->endless_wait.place, thread->number,
                         FACT("function", thread->endless_wait.function));
        else if (thread->locks.wanted.lock)
            finding_part(finding, "waiting/stuck-lock", thread->locks.wanted.place, thread->number,
                         LOCK_FACT("lock", &thread->locks.wanted));
    lock_drop(&thread_list.lock);
    finding_end(finding);
    finding_end_process();
}

void check_deadlock(const struct thread *ending)
{
    if (!LOAD(command_waiters) || !kind_is_enabled(KIND_DEADLOCK))
        return;
    lock_take(&thread_list.lock);
    bool nobody = nobody_can_act(ending);
    LIST_EACH (const struct thread, thread, thread_list.live, link) {
        struct origin gate;
        struct command *command = thread->endless_wait.command;
        enum obstacle obstacle = command ? obstacle_of(command, &gate) : NO_OBSTACLE;
        if (obstacle == RELEASED_EVENT || (obstacle != NO_OBSTACLE && nobody))
            report(thread, obstacle, &gate);
    }
    lock_drop(&thread_list.lock);
}

void endless_wait_begin(struct thread *thread, const struct endless_wait *wait)
{
    lock_take(&thread_list.lock);
    ADD(command_waiters, (wait->command != NULL) - (thread->endless_wait.command != NULL));
    thread->endless_wait = *wait;
    lock_drop(&thread_list.lock);
    if (wait->function)
        check_deadlock(NULL);
}

void endless_wait_end(struct thread *thread)
{
    if (thread->endless_wait.function)
        endless_wait_begin(thread, &(struct endless_wait){0});
}
