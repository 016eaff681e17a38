#include "tracer/model/threads/wait_graph.h"

#include "tracer/model/threads/callback.h"
#include "tracer/os/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { STATUS_BYTES = 4096, EXIT_NAPS = 200, NAP_NANOSECONDS = 1000000 };

FORK_RESET unsigned threads_awaiting_commands;

void wait_graph_set(struct thread *thread, const struct endless_wait *wait)
{
    lock_take(&thread_list.lock);
    ADD(threads_awaiting_commands, (wait->command != NULL) - (wait_of(thread)->command != NULL));
    *wait_of(thread) = *wait;
    lock_drop(&thread_list.lock);
}

static bool waits_for(const struct thread *waiter, struct thread *other)
{
    const struct endless_wait *wait = wait_of(waiter);
    if (waiter == other || !LOAD(other->system_id))
        return false;
    /* One that waits for the same lock does not hold it, although in a condition wait it has it listed. */
    if (wait->wanted.lock && wait_of(other)->wanted.lock == wait->wanted.lock)
        return wait->wanted.is_shared && wait->wanted.type->writers_first && !wait_of(other)->wanted.is_shared;
    if (wait->wanted.lock)
        return held_against(other, &wait->wanted) || lock_owner(&wait->wanted) == other->system_id;
    return wait->joined && !model_of(waiter)->may_be_cancelled && pthread_equal(wait->joined, other->id);
}

bool wait_graph_has_cycle(struct thread *start, bool follow_joins)
{
    LIST_EACH (struct thread, thread, thread_list.live, link)
        model_of(thread)->awaited_by = model_of(thread)->next_to_search = NULL;
    struct thread *tail = start;
    for (struct thread *waiter = start; waiter; waiter = model_of(waiter)->next_to_search) {
        LIST_EACH (struct thread, other, thread_list.live, link) {
            bool stands_still = wait_of(other)->wanted.lock || (follow_joins && wait_of(other)->joined);
            if (!stands_still || model_of(other)->awaited_by || !waits_for(waiter, other))
                continue;
            model_of(other)->awaited_by = waiter;
            if (other == start)
                return true;
            tail = model_of(tail)->next_to_search = other;
        }
    }
    return false;
}

enum obstacle wait_graph_obstacle(const struct thread *thread, struct origin *event)
{
    struct command *command = wait_of(thread)->command;
    enum obstacle obstacle = NO_OBSTACLE;
    if (!command)
        return obstacle;
    domain_lock(command->domain);
    if (command->node.state == NODE_BLOCKED && domain_is_followed(command->domain) &&
        !command->domain->has_failed_event && !LOAD(command->origin.api->has_unknown_calls)) {
        const struct command *unset = command_of(order_blocking_gate(&command->domain->order, &command->node));
        if (!unset) {
            obstacle = COMMAND_CYCLE;
        } else if (!unset->may_open_unseen) {
            obstacle = unset->held_by ? UNSET_EVENT : RELEASED_EVENT;
            *event = unset->origin;
        }
    }
    domain_unlock(command->domain);
    return obstacle;
}

static bool is_held_up(const struct thread *thread, const struct thread *ending)
{
    struct origin event;
    if (wait_of(thread)->command)
        return !model_of(thread)->may_be_cancelled && wait_graph_obstacle(thread, &event) != NO_OBSTACLE;
    LIST_EACH (struct thread, other, thread_list.live, link)
        if (other != ending && !other->born_in_driver && waits_for(thread, other))
            return true;
    return false;
}

static bool leads_to_qemu(const char *link, char *buffer)
{
    long length = SYSTEM(readlinkat, AT_FDCWD, link, buffer, STATUS_BYTES - 1);
    buffer[length > 0 ? length : 0] = '\0';
    return !strncmp(basename(buffer), "qemu-", strlen("qemu-"));
}

/* qemu-user has one of its own. It says that the first link leads to the program, but lets the second be. */
static unsigned threads_of_emulator(char *buffer)
{
    return !leads_to_qemu("/proc/self/exe", buffer) && leads_to_qemu("/proc/thread-self/exe", buffer);
}

/* The C library starts threads that we do not see. One that has just ended is still counted for a moment. */
static bool all_threads_are_known(void)
{
    bool all = false;
    char *status = arena_alloc(STATUS_BYTES);
    for (unsigned naps = 0; !all && naps < EXIT_NAPS; naps++) {
        unsigned known = threads_of_emulator(status); /* a new thread is counted by the system before it has run */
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

bool wait_graph_is_stuck(const struct thread *ending)
{
    lock_take(&callback_list.lock);
    bool is_stuck = !callback_any_can_run();
    LIST_EACH (const struct thread, thread, thread_list.live, link)
        is_stuck = is_stuck && (thread == ending || thread->born_in_driver || is_held_up(thread, ending));
    lock_drop(&callback_list.lock);
    return is_stuck && all_threads_are_known();
}

static uint64_t sleeps_of(const struct thread *thread, char *status)
{
    static const char name[] = "\nvoluntary_ctxt_switches:";
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/status", LOAD(thread->system_id));
    const char *field = system_read_file(path, status, STATUS_BYTES) ? strstr(status, name) : NULL;
    return field ? strtoull(field + strlen(name), NULL, 10) : 0;
}

/* A callback that waits for a lock wakes now and then, but only to look. A driver's wait may also cover commands that
 * came later, so any that is held back may be what it waits for. */
uint64_t wait_graph_driver_standstill(struct thread *holder)
{
    if (!LOAD(holder->forwarded) || !LOAD(holder->in_driver) || domains_have_blocked_commands())
        return 0;
    uint64_t state = 1;
    char *status = arena_alloc(STATUS_BYTES);
    LIST_EACH (const struct thread, thread, thread_list.live, link) {
        if (!state || (wait_of(thread)->wanted.lock && waits_for(thread, holder)))
            continue;
        enum system_state now = system_state_of(LOAD(thread->system_id));
        if (thread->born_in_driver || LOAD(thread->forwarded) || LOAD(thread->callback_depth))
            state = now == SYSTEM_IS_PARKED && !LOAD(thread->callback_depth) ? state + sleeps_of(thread, status) : 0;
        else if (now == SYSTEM_RUNS) /* a driver may share the program's pool of threads */
            state = 0;
    }
    arena_free(status, STATUS_BYTES);
    return state && all_threads_are_known() ? state : 0;
}
