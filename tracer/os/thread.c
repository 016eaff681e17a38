#include "tracer/os/thread.h"

#include "tracer/os/system.h"

#include <limits.h>
#include <string.h>

THREAD_LOCAL struct thread *current_thread;
FORK_RESET struct thread_list thread_list;

static FORK_RESET struct list unused;
static int last_number;
static pthread_key_t end_key;
static void (*on_ending)(struct thread *);
static THREAD_LOCAL unsigned destructor_rounds;

static struct thread *new_thread(int number)
{
    lock_take(&thread_list.lock);
    struct thread *thread = LIST_ITEM(unused.last, struct thread, link);
    if (thread)
        list_remove(&unused, &thread->link);
    else
        thread = arena_alloc(sizeof *thread);
    struct record_wait *wait_record = thread->wait_record;
    memset(thread, 0, offsetof(struct thread, arena));
    for (unsigned i = 0; i < THREAD_CACHED_WALKS; i++)
        thread->walks[i].sp = 0;
    thread->wait_record = wait_record;
    thread->number = number;
    list_append(&thread_list.live, &thread->link);
    lock_drop(&thread_list.lock);
    return thread;
}

struct thread *thread_prepare(void)
{
    bool in_driver = thread_self()->in_driver && !current_thread->paused_for_fork;
    struct thread *thread = new_thread(ADD(last_number, 1));
    thread->in_driver = thread->born_in_driver = in_driver;
    if (!in_driver)
        STORE(thread_list.program_has_threads, true);
    return thread;
}

void thread_attach(struct thread *thread)
{
    thread->id = pthread_self();
    STORE(thread->system_id, SYSTEM(gettid));
    own_arena_cache = &thread->arena;
    current_thread = thread;
    if (on_ending)
        pthread_setspecific(end_key, thread);
}

void thread_discard(struct thread *thread)
{
    lock_take(&thread_list.lock);
    list_remove(&thread_list.live, &thread->link);
    list_append(&unused, &thread->link);
    lock_drop(&thread_list.lock);
}

struct thread *thread_adopt(void)
{
    struct thread *thread = new_thread(SYSTEM(gettid) == SYSTEM(getpid) ? 0 : ADD(last_number, 1));
    thread->was_seen_late = thread->number != 0;
    thread_attach(thread);
    return thread;
}

/* The program's own key destructors may still release handles and locks, so stay for the last round. */
static void end_thread(void *thread)
{
    if (++destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) { /* TSan ends its thread in the very last */
        pthread_setspecific(end_key, thread);
        return;
    }
    on_ending(thread);
    current_thread = NULL;
    own_arena_cache = NULL;
    thread_discard(thread);
}

bool thread_has_ended(void)
{
    return !current_thread && destructor_rounds;
}

void threads_start(void (*ending)(struct thread *))
{
    if (pthread_key_create(&end_key, end_thread) == 0)
        on_ending = ending;
    thread_attach(thread_self());
}

void threads_after_fork(void)
{
    struct thread *thread = current_thread;
    if (!thread)
        return;
    memset(thread->cached_objects, 0, sizeof thread->cached_objects);
    memset(thread->cached_allocations, 0, sizeof thread->cached_allocations);
    memset(thread->nearby_allocations, 0, sizeof thread->nearby_allocations);
    memset(thread->spare_holds, 0, sizeof thread->spare_holds);
    thread->wait_record = NULL;
    thread->system_id = SYSTEM(gettid);
    list_append(&thread_list.live, &thread->link);
}
