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
    finding_message(finding, "T%d ", thread->number);
    if (held)
        finding_message(finding, "holds %s and ", lock_name(held).text);
    finding_message(finding, "waits for %s", wanted->lock ? lock_name(wanted).text : "a thread to end");
    if (held && wanted->lock) {
        finding_add_lock_step(finding, thread->number, held, wanted);
        return;
    }
    finding_part(finding, "waiting", wanted->lock ? wanted->place : thread->endless_wait.place, thread->number,
                 "%s called", wanted->lock ? thread->locks.wanted_in : thread->endless_wait.function);
    if (held)
        finding_part(finding, "held", held->place, thread->number, "%s taken", lock_name(held).text);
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
    finding_message(finding, "%s: %u threads have deadlocked: ", call->function, length);
    for (unsigned i = 0; i < smaller(length, MOST_SHOWN_THREADS); i++, thread = thread->locks.reached_from) {
        finding_message(finding, "%s", i ? "; " : "");
        add_member(finding, thread);
    }
    finding_message(finding, "%s", length > MOST_SHOWN_THREADS ? "; and so on" : "");
    finding_add_callbacks(finding);
    finding_help(finding, has_join ? "unlock before joining a thread that may need the lock."
                                   : "take these locks in one order everywhere, or together with std::scoped_lock or a "
                                     "trylock.");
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
    struct name name = lock_name(&call->hold);
    finding_part(finding, "waiting", call->hold.place, call->thread->number, "waited for");
    finding_add_callbacks(finding);
    if (has_ended) {
        finding_message(finding, "%s: thread T%d ended while it held %s", call->function, holder.number, name.text);
        finding_part(finding, "held", holder.place, holder.number, "%s taken", name.text);
        finding_help(finding, "unlock on every path out of that thread, cancellation included.");
    } else {
        finding_message(finding, "%s: %s was held at the fork by a thread that did not come along", call->function,
                        name.text);
        finding_help(finding, "hold the lock across the fork with pthread_atfork, or exec right after the fork.");
    }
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
