/* A wait is endless if it leads back to its own thread, if its lock's holder or its event is gone, or if it needs an
 * event and no thread can move. Time decides only when we look. */
#include "tracer/checks/locks/checks.h"
#include "tracer/checks/locks/lock_checks.h"
#include "tracer/checks/locks/waiting.h"
#include "tracer/model/threads/wait_graph.h"
#include "tracer/os/signals.h"
#include "tracer/os/system.h"

#include <errno.h>

/* Guarded by the thread list's lock. Other stuck threads find the same, while the first is ending the process. */
static FORK_RESET bool was_reported;

static void add_member(struct finding *finding, struct thread *thread)
{
    const struct endless_wait *wait = wait_of(thread);
    const void *asked = wait_of(model_of(thread)->awaited_by)->wanted.lock;
    const struct hold *held = asked ? held_find(thread, asked) : NULL,
                      *wanted = wait->wanted.lock ? &wait->wanted : NULL;
    finding_item(finding, "member", FACT("thread", thread->number), LOCK_FACT("held", held),
                 LOCK_FACT("wanted", wanted));
    if (held && wanted) {
        finding_add_lock_step(finding, thread->number, held, wanted);
        return;
    }
    finding_part(finding, "waiting", wait->place, thread->number, FACT("function", wait->function));
    if (held)
        finding_part(finding, "held/taking", held->place, thread->number, LOCK_FACT("lock", held));
}

static struct finding *describe_cycle(struct thread *start)
{
    const struct endless_wait *wait = wait_of(start);
    struct thread *thread = start;
    unsigned length = 0;
    bool has_join = false;
    do {
        length++;
        has_join |= !wait_of(thread)->wanted.lock;
    } while ((thread = model_of(thread)->awaited_by) != start);
    struct finding *finding = finding_begin(has_join ? KIND_DEADLOCK : KIND_LOCK_ORDER, SEVERITY_ERROR,
                                            wait->wanted.type->api, wait->place, NOWHERE);
    if (!finding)
        return NULL;
    finding_rule(finding, "deadlocked-threads", FACT("function", wait->function), FACT("threads", length),
                 FACT("has_more", length > MOST_SHOWN_THREADS), FACT("has_join", has_join));
    for (unsigned i = 0; i < smaller(length, MOST_SHOWN_THREADS); i++, thread = model_of(thread)->awaited_by)
        add_member(finding, thread);
    finding_add_callbacks(finding);
    return finding;
}

static bool owner_is_gone(const struct hold *wanted)
{
    int owner = lock_owner(wanted);
    long pid = SYSTEM(getpid);
    return owner > 0 && !wanted->type->outlives_owner && !wanted->type->between_processes &&
           SYSTEM(tgkill, pid, owner, 0) == -ESRCH && lock_owner(wanted) == owner;
}

static struct finding *describe_abandoned(const struct thread *waiter)
{
    const struct endless_wait *wait = wait_of(waiter);
    struct holder holder = lock_holder(&wait->wanted);
    bool has_ended = holder.number != RECORD_NO_THREAD;
    if (holder.thread || (!has_ended && (process.generation == 1 || forked_with_unlisted_locks)))
        return NULL;
    struct finding *finding =
        finding_begin(KIND_DEADLOCK, SEVERITY_ERROR, wait->wanted.type->api, wait->place, NOWHERE);
    if (!finding)
        return NULL;
    finding_rule(finding, has_ended ? "holder-ended" : "held-at-fork", FACT("function", wait->function),
                 LOCK_FACT("lock", &wait->wanted), FACT("holder", holder.number));
    finding_part(finding, "waiting", wait->place, waiter->number);
    finding_add_callbacks(finding);
    if (has_ended)
        finding_part(finding, "held/taking", holder.place, holder.number);
    return finding;
}

static struct finding *describe_obstacle(const struct thread *waiter, enum obstacle obstacle, const struct origin *made,
                                         enum severity severity)
{
    const struct endless_wait *wait = wait_of(waiter);
    struct finding *finding =
        finding_begin(KIND_DEADLOCK, severity, wait->command->origin.api->name, wait->place, NOWHERE);
    if (!finding)
        return NULL;
    struct object *event = obstacle == COMMAND_CYCLE ? NULL : object_recall(made->event);
    finding_rule(finding, obstacle == COMMAND_CYCLE ? "command-cycle" : "unset-event", FACT("function", wait->function),
                 OBJECT_FACT("event", event), FACT("was_released", obstacle == RELEASED_EVENT));
    finding_part(finding, "waiting", wait->place, waiter->number);
    finding_add_release(finding, event);
    if (obstacle != COMMAND_CYCLE)
        finding_part(finding, "created", made->place, made->thread, FACT("creator", made->function));
    LIST_EACH (const struct thread, thread, thread_list.live, link) {
        const struct endless_wait *other = wait_of(thread);
        if (other->wanted.lock)
            finding_part(finding, "waiting/stuck-lock", other->place, thread->number,
                         LOCK_FACT("lock", &other->wanted));
        else if (thread != waiter && other->function)
            finding_part(finding, "waiting/stuck-call", other->place, thread->number,
                         FACT("function", other->function));
    }
    return finding;
}

static struct finding *find_unset_event(const struct thread *ending, bool *is_certain)
{
    struct finding *finding = NULL;
    if (!LOAD(threads_awaiting_commands) || !kind_is_enabled(KIND_DEADLOCK))
        return NULL;
    bool is_stuck = wait_graph_is_stuck(ending);
    LIST_EACH (const struct thread, thread, thread_list.live, link) {
        struct origin event;
        enum obstacle obstacle = finding ? NO_OBSTACLE : wait_graph_obstacle(thread, &event);
        if (obstacle == RELEASED_EVENT || (obstacle != NO_OBSTACLE && is_stuck)) {
            *is_certain = obstacle != UNSET_EVENT || !program_handles_signals();
            finding = describe_obstacle(thread, obstacle, &event, *is_certain ? SEVERITY_ERROR : SEVERITY_WARNING);
        }
    }
    return finding;
}

static void check(struct thread *lock_waiter, bool has_lasted, const struct thread *ending)
{
    struct finding *finding = NULL;
    bool is_certain = true;
    lock_take(&thread_list.lock);
    if (!was_reported && lock_waiter && wait_graph_has_cycle(lock_waiter, has_lasted))
        finding = describe_cycle(lock_waiter);
    else if (!was_reported && lock_waiter && has_lasted && owner_is_gone(&wait_of(lock_waiter)->wanted))
        finding = describe_abandoned(lock_waiter);
    if (!was_reported && !finding)
        finding = find_unset_event(ending, &is_certain);
    was_reported |= finding && is_certain;
    lock_drop(&thread_list.lock);
    if (finding)
        finding_end(finding);
    if (finding && is_certain)
        finding_end_process();
}

void check_lock_wait(struct thread *thread, bool has_lasted)
{
    check(wait_of(thread)->wanted.lock ? thread : NULL, has_lasted, NULL); /* a signal handler may have ended it */
}

void check_deadlock(const struct thread *ending)
{
    if (LOAD(threads_awaiting_commands))
        check(NULL, false, ending);
}

void endless_wait_begin(struct thread *thread, const struct endless_wait *wait)
{
    wait_graph_set(thread, wait);
    if (wait->command)
        waiting_name_unset_events(thread);
    check_deadlock(NULL);
}

void endless_wait_end(struct thread *thread)
{
    if (wait_of(thread)->function)
        wait_graph_set(thread, &(struct endless_wait){0});
}
