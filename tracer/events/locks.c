#include "tracer/events/locks.h"

#include "tracer/checks/locks/callback_locks.h"
#include "tracer/checks/locks/checks.h"
#include "tracer/checks/locks/waiting.h"
#include "tracer/events/threads.h"
#include "tracer/model/threads/wait_graph.h"
#include "tracer/os/old_glibc.h"

enum { FIRST_LOOK_MS = 50, SECOND_LOOK_MS = 450, LATER_LOOKS_MS = 1000 };
enum { MS_FOR_EACH_WAITER = 5 }; /* a look goes through all threads, so thousands of them must look more rarely */

static FORK_RESET unsigned long_waiters;

void on_lock_memory_freed_slowly(uintptr_t begin, uintptr_t end)
{
    if (current_thread && unlikely(locks_of(current_thread)->count))
        held_remove_within(current_thread, begin, end);
    if (begin < end)
        lock_graph_forget(begin, end);
}

void on_lock_create_slowly(const void *lock)
{
    on_lock_memory_freed((uintptr_t)lock, (uintptr_t)lock + 1);
    if (!locking_thread() || !process.checking || interrupts_own_work())
        return;
    held_note_new_lock(current_thread, lock);
    if (is_on_stack_of(current_thread, lock))
        lock_graph_initialized(lock);
}

struct self_ordering_code self_ordering_code;

void on_code_orders_own_locks(uintptr_t begin, size_t bytes)
{
    unsigned count = self_ordering_code.count;
    if (count == MOST_SELF_ORDERING_LIBRARIES)
        return;
    self_ordering_code.ranges[count] = (struct code_range){begin, bytes};
    STORE(self_ordering_code.count, count + 1);
}

void on_library_closed(void)
{
    if (!interrupts_own_work())
        lock_graph_forget_unloaded();
}

void on_lock_wanted(const struct hold *hold)
{
    if (unlikely(held_find(current_thread, hold->lock)) && lock_owner(hold) == LOCK_IS_FREE)
        on_lock_memory_freed((uintptr_t)hold->lock, (uintptr_t)hold->lock + 1);
}

void on_lock_destroy(struct lock_call *call)
{
    UNOBSERVED(call->thread, check_not_held(call));
    lock_graph_forget((uintptr_t)call->hold.lock, (uintptr_t)call->hold.lock + 1);
}

static RARELY_CALLED bool make_room(struct thread *thread)
{
    uint64_t overflows = locks_of(thread)->overflows;
    if (overflows & (overflows - 1)) { /* looking takes system calls, so it gets rarer */
        locks_of(thread)->overflows++;
        return false;
    }
    for (unsigned i = locks_of(thread)->count; i-- > 0;)
        if (!hold_is_still_true(thread, &locks_of(thread)->held[i]))
            held_remove(thread, &locks_of(thread)->held[i]);
    if (locks_of(thread)->count < MOST_HELD_LOCKS)
        return true;
    locks_of(thread)->overflows++;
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
    return can_repeat && listed->is_shared == hold->is_shared;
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
    held_remove_within(thread, 0, 1); /* those that others have released */
    if (unlikely(locks_of(thread)->count == MOST_HELD_LOCKS) && !make_room(thread))
        return;
    if (unlikely(!locks_of(thread)->is_brief)) { /* a return address alone says little under std::lock_guard at -O0 */
        lock_call_place(call);
        locks_of(thread)->is_brief =
            ++locks_of(thread)->stacks_taken >= LOCKS_WITH_WHOLE_STACKS && !process.options.deep;
    }
    bool is_new = held_takes_new_lock(thread, call->hold.lock);
    if (!call->may_give_up && !call->hold.type->is_once && !is_new) {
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
             (call->may_give_up ? locks_of(thread)->count < MOST_HELD_LOCKS : nesting_is_routine(thread, &call->hold)))
        held_push(thread, &call->hold);
    else
        UNOBSERVED(thread, note_acquisition(call));
}

/* Shared memory may be mapped twice, and a lock in it be taken through one mapping and let go through the other. */
static struct hold *held_through_other_mapping(struct thread *thread, const struct hold *lock)
{
    HELD_EACH (hold, thread)
        if (hold->lock && hold->type == lock->type && lock->type->between_processes &&
            ((uintptr_t)hold->lock - (uintptr_t)lock->lock) % PAGE_BYTES == 0 && hold_is_confirmed(thread, lock))
            return hold;
    return NULL;
}

void on_unlock(struct lock_call *call)
{
    struct thread *thread = call->thread;
    struct hold *listed = held_find(thread, call->hold.lock);
    listed = listed ? listed : held_through_other_mapping(thread, &call->hold);
    locks_of(thread)->unlocks++;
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
    wait_graph_set(thread, &(struct endless_wait){call->function, call->hold.place, .wanted = call->hold});
    lock_take(&thread_list.lock);
    struct holder holder = lock_holder(&call->hold);
    lock_drop(&thread_list.lock);
    waiting_begin(thread, call->hold.place, "for", lock_name(&call->hold).text, NULL);
    if (holder.number != RECORD_NO_THREAD && holder.thread != thread)
        waiting_add_holder(thread, &call->hold, holder.number, holder.place);
}

void on_lock_blocks(struct lock_call *call)
{
    UNOBSERVED(call->thread, {
        if (check_before_wait(call))
            finding_end_process();
        publish_wait(call);
        check_lock_wait(call->thread, false);
    });
}

void on_lock_wait_ends(struct lock_call *call)
{
    struct thread *thread = call->thread;
    if (!wait_of(thread)->wanted.lock)
        return;
    waiting_end(thread);
    UNOBSERVED(thread, endless_wait_end(thread));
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
    if (waits_for_itself && IS_SINGLE_THREADED && !call->hold.type->between_processes)
        finding_end_process();
    int result = attempt_for(call, attempt, FIRST_LOOK_MS);
    if (result != ETIMEDOUT)
        return result;
    UNOBSERVED(thread, publish_wait(call));
    uint64_t standstill = 0;
    /* Each look lets in the readers that a waiting writer should keep out, so it must come to outlast their holds. */
    bool holds_back_readers = call->hold.type->writers_first && !call->hold.is_shared;
    ADD(long_waiters, 1);
    for (long patience = SECOND_LOOK_MS;
         (result = attempt_for(call, attempt, patience + (long)LOAD(long_waiters) * MS_FOR_EACH_WAITER)) ==
         ETIMEDOUT;) {
        if (waits_for_itself) /* not before now: a program that misuses its lock as a signal gets to go on */
            finding_end_process();
        if (process.checking)
            UNOBSERVED(thread, check_lock_in_callback(call); check_lock_wait(call->thread, true);
                       check_callback_hang(call, &standstill));
        patience = holds_back_readers ? 4 * patience : LATER_LOOKS_MS;
    }
    ADD(long_waiters, -1);
    on_lock_wait_ends(call);
    return result;
}

void on_lock_timed_wait(struct lock_call *call)
{
    call->may_give_up = true;
    if (call->thread)
        UNOBSERVED(call->thread, check_relock(call));
}

/* The lock stays listed, which is right if the thread is cancelled. Meanwhile the lock itself tells the truth. */
static void begin_condition_wait(struct lock_call *call, bool is_timed)
{
    struct thread *thread = call->thread;
    locks_of(thread)->unlocks++;
    if (!held_find(thread, call->hold.lock)) {
        check_unlisted_unlock(call);
    } else if (locks_of(thread)->count > 1) { /* however the wait ends, it needs the lock again */
        check_chain(call);
        lock_call_place(call);
        wait_graph_set(thread, &(struct endless_wait){call->function, call->hold.place, .wanted = call->hold});
    }
    if (process.options.deep)
        handover_lock_released(thread, &call->hold);
    if (!is_timed)
        waiting_begin(thread, lock_call_place(call), "in", call->function, call->hold.lock);
}

void on_condition_wait(struct lock_call *call, const void *condition, bool is_timed)
{
    STORE(model_of(call->thread)->waits_on, condition);
    UNOBSERVED(call->thread, begin_condition_wait(call, is_timed));
}

void on_condition_wait_ends(void *argument)
{
    struct lock_call *call = argument;
    if (!call->thread)
        return;
    on_wait_ends(call->thread);
    if (process.options.deep)
        handover_lock_taken(call->thread, &call->hold);
}

void on_initialized(struct lock_call *call)
{
    handover_announce(call->thread);
}
