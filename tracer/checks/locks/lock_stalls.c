/* A wait for a lock is endless if its holder waits, by way of locks and joins, for the waiter, or no longer exists.
 * Time decides only when we look. */
#include "tracer/checks/locks/checks.h"
#include "tracer/checks/locks/lock_checks.h"
#include "tracer/os/system.h"

#include <errno.h>

enum { MOST_SHOWN_THREADS = 14 };

/* Guarded by the thread list's lock. The other threads of a cycle find it too, while the first is ending the process. */
static FORK_RESET bool was_reported;

static bool is_joining(const struct thread *thread)
{
    return thread->endless_wait.function && !thread->endless_wait.command;
}

static bool waits_for(const struct thread *waiter, struct thread *other)
{
    if (waiter->locks.wanted.lock)
        return waiter != other && held_against(other, &waiter->locks.wanted);
    return waiter != other && pthread_equal(waiter->endless_wait.joined, other->id);
}

/* If there is a cycle through `start`, each thread in it ends up with its waiter in reached_from. */
static bool find_cycle(struct thread *start, bool follow_joins)
{
    LIST_EACH (struct thread, thread, thread_list.live, link)
        thread->locks.reached_from = thread->locks.next_to_search = NULL;
    struct thread *tail = start;
    for (struct thread *waiter = start; waiter; waiter = waiter->locks.next_to_search) {
        LIST_EACH (struct thread, other, thread_list.live, link) {
            bool stands_still = other->locks.wanted.lock || (follow_joins && is_joining(other));
            if (!stands_still || other->locks.reached_from || !waits_for(waiter, other))
                continue;
            other->locks.reached_from = waiter;
            if (other == start)
                return true;
            tail = tail->locks.next_to_search = other;
        }
    }
    return false;
}

static void add_member(struct finding *finding, struct thread *thread)
{
    const struct hold *wanted = &thread->locks.wanted, *asked = &thread->locks.reached_from->locks.wanted;
    const struct hold *held = asked->lock ? held_find(thread, asked->lock) : NULL;
    finding_item(finding, "member", FACT("thread", thread->number), LOCK_FACT("held", held),
                 LOCK_FACT("wanted", wanted->lock ? wanted : NULL));
    if (held && wanted->lock) {
        finding_add_lock_step(finding, thread->number, held, wanted);
        return;
    }
    finding_part(finding, "waiting", wanted->lock ? wanted->place : thread->endless_wait.place, thread->number,
                 FACT("function", wanted->lock ? thread->locks.wanted_in : thread->endless_wait.function));
    if (held)
        finding_part(finding, "held/taking", held->place, thread->number, LOCK_FACT("lock", held));
}

static struct finding *describe_cycle(struct lock_call *call)
{
    struct thread *start = call->thread, *thread = start;
    unsigned length = 0;
    bool has_join = false;
    do {
        length++;
        has_join |= !thread->locks.wanted.lock;
    } while ((thread = thread->locks.reached_from) != start);
    struct finding *finding = finding_begin(has_join ? KIND_DEADLOCK : KIND_LOCK_ORDER, SEVERITY_ERROR,
                                            call->hold.type->api, call->hold.place, NOWHERE);
    if (!finding)
        return NULL;
    finding_rule(finding, "deadlocked-threads", FACT("function", call->function), FACT("threads", length),
                 FACT("has_more", length > MOST_SHOWN_THREADS), FACT("has_join", has_join));
    for (unsigned i = 0; i < smaller(length, MOST_SHOWN_THREADS); i++, thread = thread->locks.reached_from)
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

static struct finding *describe_abandoned(struct lock_call *call)
{
    struct holder holder = lock_holder(&call->hold);
    bool has_ended = holder.number != RECORD_NO_THREAD;
    if (holder.thread || (!has_ended && process.generation == 1))
        return NULL;
    struct finding *finding =
        finding_begin(KIND_DEADLOCK, SEVERITY_ERROR, call->hold.type->api, call->hold.place, NOWHERE);
    if (!finding)
        return NULL;
    finding_rule(finding, has_ended ? "holder-ended" : "held-at-fork", FACT("function", call->function),
                 LOCK_FACT("lock", &call->hold), FACT("holder", holder.number));
    finding_part(finding, "waiting", call->hold.place, call->thread->number);
    finding_add_callbacks(finding);
    if (has_ended)
        finding_part(finding, "held/taking", holder.place, holder.number);
    return finding;
}

void check_stall(struct lock_call *call, bool has_lasted)
{
    struct finding *finding = NULL;
    lock_take(&thread_list.lock);
    if (!was_reported && find_cycle(call->thread, has_lasted))
        finding = describe_cycle(call);
    else if (!was_reported && has_lasted && owner_is_gone(&call->hold))
        finding = describe_abandoned(call);
    was_reported |= finding != NULL;
    lock_drop(&thread_list.lock);
    if (finding) {
        finding_end(finding);
        finding_end_process();
    }
    check_deadlock(NULL);
}

bool waits_for_program_lock(const struct thread *thread)
{
    if (!thread->locks.wanted.lock || thread->locks.wanted.type->outlives_owner)
        return false;
    const struct thread *holder = lock_holder(&thread->locks.wanted).thread;
    return holder && holder != thread && !holder->born_in_driver;
}
