#include "tracer/events/locks.h"

#include "tracer/checks/locks/callback_locks.h"
#include "tracer/checks/locks/waiting.h"
#include "tracer/model/threads/handover.h"

#include <errno.h>
#include <sys/single_threaded.h>

/* A return address alone says little under std::lock_guard at -O0, and a few whole stacks cost next to nothing. */
enum { WHOLE_STACKS_PER_THREAD = 128 };

enum { FIRST_LOOK_MS = 50, SECOND_LOOK_MS = 450, LATER_LOOKS_MS = 1000 };

/* While a check runs, a lock taken on this thread is a signal handler's or an allocator's, and must not come back. */
#define UNOBSERVED(thread, statement) \
    do {                              \
        int saved_errno = errno;      \
        (thread)->in_driver = true;   \
        statement;                    \
        (thread)->in_driver = false;  \
        errno = saved_errno;          \
    } while (0)

static void unlist(struct thread *thread, const void *lock)
{
    for (struct hold *hold; (hold = held_find(thread, lock));)
        held_remove(thread, hold);
}

void on_lock_create_slowly(const void *lock, bool has_life_word)
{
    if (!has_life_word)
        lock_begin_life(lock);
    if (current_thread)
        unlist(current_thread, lock);
}

void on_lock_destroy(struct lock_call *call)
{
    UNOBSERVED(call->thread, check_not_held(call); lock_graph_forget(call->hold.lock));
}

static RARELY_CALLED bool make_room(struct thread *thread)
{
    uint64_t overflows = thread->locks.overflows;
    if (overflows & (overflows - 1)) { /* looking takes system calls, so it gets rarer */
        thread->locks.overflows++;
        return false;
    }
    for (unsigned i = thread->locks.count; i-- > 0;)
        if (!hold_is_still_true(thread, &thread->locks.held[i]))
            held_remove(thread, &thread->locks.held[i]);
    if (thread->locks.count < MOST_HELD_LOCKS)
        return true;
    thread->locks.overflows++;
    note_unchecked(NOWHERE, NOWHERE,
                   "a thread held over %d locks at once: the order of the further ones went unchecked",
                   MOST_HELD_LOCKS);
    return false;
}

static void check_chain(struct lock_call *call)
{
    uint64_t chain = chain_start();
    unsigned others = 0;
    HELD_EACH (hold, call->thread) {
        if (hold->lock != call->hold.lock) {
            chain = chain_extend(chain, hold);
            others++;
        }
    }
    chain = chain_extend(chain, &call->hold);
    if (others && !chain_is_known(chain)) {
        check_lock_order(call);
        chain_remember(chain);
    }
}

static bool is_repeat(const struct hold *listed, const struct hold *hold)
{
    bool can_repeat = hold->type->relock == RELOCK_COUNTS || hold->is_shared;
    return can_repeat && listed->life == hold->life && listed->is_shared == hold->is_shared;
}

static void note_acquisition(struct lock_call *call)
{
    struct thread *thread = call->thread;
    if (unlikely(process.options.deep))
        handover_lock_taken(thread, &call->hold);
    struct hold *listed = held_find(thread, call->hold.lock);
    if (listed && is_repeat(listed, &call->hold)) {
        if (call->hold.type->writers_first)
            check_relock(call);
        listed->repeats++;
        return;
    }
    if (listed) /* we missed its release */
        held_remove(thread, listed);
    unlist(thread, NULL);
    if (unlikely(thread->locks.count == MOST_HELD_LOCKS) && !make_room(thread))
        return;
    if (unlikely(!thread->locks.is_brief)) {
        lock_call_place(call);
        thread->locks.is_brief = !process.options.deep && ++thread->locks.stacks_taken >= WHOLE_STACKS_PER_THREAD;
    }
    if (!call->may_give_up && !call->hold.type->is_once) {
        check_chain(call);
        if (thread->callback_depth)
            check_lock_in_callback(call);
    }
    held_push(thread, &call->hold);
}

void on_locked_slowly(struct lock_call *call)
{
    struct thread *thread = call->thread;
    struct hold *listed = held_find(thread, call->hold.lock);
    if (!locking_is_routine(thread) || call->hold.type->writers_first)
        UNOBSERVED(thread, note_acquisition(call));
    else if (listed && is_repeat(listed, &call->hold))
        listed->repeats++;
    else if (!listed &&
             (call->may_give_up ? thread->locks.count < MOST_HELD_LOCKS : nesting_is_routine(thread, &call->hold)))
        held_push(thread, &call->hold);
    else
        UNOBSERVED(thread, note_acquisition(call));
}

void on_unlock(struct lock_call *call)
{
    struct thread *thread = call->thread;
    struct hold *listed = held_find(thread, call->hold.lock);
    if (unlikely(process.options.deep))
        handover_lock_released(thread, listed ? listed : &call->hold);
    if (!listed)
        UNOBSERVED(thread, check_unlisted_unlock(call));
    else if (listed->repeats)
        listed->repeats--;
    else
        held_remove(thread, listed);
}

/* Returns whether the thread is about to wait for itself. */
static bool check_before_wait(struct lock_call *call)
{
    if (check_relock(call))
        return true;
    if (call->thread->callback_depth && !held_find(call->thread, call->hold.lock))
        check_lock_in_callback(call);
    return false;
}

static void publish_wait(struct lock_call *call)
{
    struct thread *thread = call->thread;
    lock_call_place(call);
    lock_take(&thread_list.lock);
    thread->locks.wanted = call->hold;
    thread->locks.wanted_in = call->function;
    struct holder holder = lock_holder(&call->hold);
    lock_drop(&thread_list.lock);
    waiting_begin(thread, call->hold.place, "for", lock_name(&call->hold).text);
    if (holder.number != RECORD_NO_THREAD && holder.thread != thread)
        waiting_add_holder(thread, &call->hold, holder.number, holder.place);
}

void on_lock_blocks(struct lock_call *call)
{
    UNOBSERVED(call->thread, {
        if (check_before_wait(call))
            finding_end_process();
        publish_wait(call);
        check_stall(call, false);
    });
}

void on_lock_wait_ends(struct lock_call *call)
{
    struct thread *thread = call->thread;
    if (!thread->locks.wanted.lock)
        return;
    waiting_end(thread);
    UNOBSERVED(thread, {
        lock_take(&thread_list.lock);
        thread->locks.wanted.lock = NULL;
        lock_drop(&thread_list.lock);
    });
}

static int attempt_for(const struct lock_call *call, int (*attempt)(void *, const struct timespec *), long milliseconds)
{
    enum { NANOSECONDS_PER_MS = 1000000, NANOSECONDS_PER_SECOND = 1000000000 };
    struct timespec deadline;
    UNOBSERVED(call->thread, clock_gettime(CLOCK_REALTIME, &deadline)); /* a tool that fakes time takes locks */
    long nanoseconds = deadline.tv_nsec + milliseconds * NANOSECONDS_PER_MS;
    deadline.tv_sec += nanoseconds / NANOSECONDS_PER_SECOND;
    deadline.tv_nsec = nanoseconds % NANOSECONDS_PER_SECOND;
    return attempt((void *)call->hold.lock, &deadline);
}

int on_lock_wait(struct lock_call *call, int (*attempt)(void *lock, const struct timespec *deadline))
{
    struct thread *thread = call->thread;
    bool waits_for_itself;
    UNOBSERVED(thread, waits_for_itself = check_before_wait(call));
    if (waits_for_itself && __libc_single_threaded && !call->hold.type->between_processes)
        finding_end_process();
    int result = attempt_for(call, attempt, FIRST_LOOK_MS);
    if (result != ETIMEDOUT)
        return result;
    UNOBSERVED(thread, publish_wait(call));
    for (long patience = SECOND_LOOK_MS; (result = attempt_for(call, attempt, patience)) == ETIMEDOUT;) {
        if (waits_for_itself) /* not before now: a program that misuses its lock as a signal gets to go on */
            finding_end_process();
        if (process.checking)
            UNOBSERVED(thread, check_lock_in_callback(call); check_stall(call, true));
        patience = LATER_LOOKS_MS;
    }
    on_lock_wait_ends(call);
    return result;
}

void on_lock_timed_wait(struct lock_call *call)
{
    call->may_give_up = true;
    UNOBSERVED(call->thread, check_relock(call));
}

/* The lock stays listed, which is right if the thread is cancelled. Meanwhile the lock itself tells the truth. */
static void begin_condition_wait(struct lock_call *call, bool is_timed)
{
    struct thread *thread = call->thread;
    if (!held_find(thread, call->hold.lock))
        check_unlisted_unlock(call);
    else if (thread->locks.count > 1)
        check_chain(call);
    if (process.options.deep)
        handover_lock_released(thread, &call->hold);
    if (!is_timed)
        waiting_begin_without(thread, lock_call_place(call), "in", call->function, call->hold.lock);
}

void on_condition_wait(struct lock_call *call, bool is_timed)
{
    UNOBSERVED(call->thread, begin_condition_wait(call, is_timed));
}

void on_condition_wait_ends(struct lock_call *call)
{
    waiting_end(call->thread);
    if (process.options.deep)
        handover_lock_taken(call->thread, &call->hold);
}
