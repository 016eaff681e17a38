#include "tracer/checks/lifetime/running_threads.h"

#include "tracer/model/objects/site.h"
#include "tracer/model/threads/callback.h"
#include "tracer/model/threads/handover.h"
#include "tracer/os/array.h"
#include "tracer/os/map.h"
#include "tracer/os/system.h"

#include <time.h>

enum { SETTLING_NAPS = 30, NAP_NANOSECONDS = 1000000 };

struct running {
    const struct thread *thread;
    bool is_busy; /* else it waits for another thread of the program, as those of a pool do between jobs */
    bool has_used_handles;
};

bool interpreter_has_started_threads;

static ARRAY(struct running) threads;     /* other than the caller, and the idle ones of drivers */
static struct map by_number, awaited;     /* threads: all, and by the condition or semaphore that they wait on */
static struct map by_maker, by_place;     /* those of the array: by number, and by the sites that they serve */
static struct map due;                    /* callbacks, by their event and their user data */
static const struct running *in_callback; /* it may have been handed anything */

static bool is_in_call_or_callback(const struct thread *thread)
{
    return LOAD(thread->forwarded) || LOAD(thread->callback_depth);
}

/* The system knows of the waits that we do not hook, such as OpenMP's. Its threads spin for a while before they wait.
 * A thread whose wait has a time limit goes on by itself. */
static bool is_parked(const struct thread *thread, unsigned *naps)
{
    while (!is_in_call_or_callback(thread)) {
        enum system_state state = system_state_of(LOAD(thread->system_id));
        if (state != SYSTEM_RUNS)
            return state == SYSTEM_IS_PARKED;
        if (++*naps > SETTLING_NAPS)
            break;
        SYSTEM(nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS});
    }
    return false;
}

static void add_once(struct map *map, uintptr_t key, const void *item)
{
    if (key && !map_find(map, key))
        map_add(map, key, (void *)item);
}

static bool has_taken_from(const struct thread *thread, const struct object *object)
{
    return object->created_by != thread->number && LOAD(object->site->counters->released);
}

static void look_at(struct running *running, unsigned *naps)
{
    const struct thread *thread = running->thread;
    running->is_busy = running->is_busy || due.count || !is_parked(thread, naps); /* a callback may wake it */
    if (LOAD(thread->callback_depth) && thread->born_in_driver)
        in_callback = running;
    add_once(&by_maker, thread->number + 1, running);
    add_once(&awaited, (uintptr_t)LOAD(model_of(thread)->waits_on), thread);
    for (unsigned i = 0; i < THREAD_CACHED_OBJECTS; i++) {
        const struct object *object = LOAD(thread->cached_objects[i]);
        const struct site *site = object ? LOAD(object->site) : NULL;
        if (!site)
            continue;
        running->has_used_handles = true;
        if (has_taken_from(thread, object))
            add_once(&by_place, (uintptr_t)site->first_of_place, running);
    }
}

void running_threads_list(void)
{
    lock_take(&thread_list.lock);
    LIST_EACH (struct thread, thread, thread_list.live, link) {
        map_add(&by_number, thread->number, thread);
        if (thread != current_thread && (!thread->born_in_driver || is_in_call_or_callback(thread)))
            *ARRAY_NEXT(threads) = (struct running){thread, .is_busy = is_in_call_or_callback(thread)};
    }
    lock_drop(&thread_list.lock);

    lock_take(&callback_list.lock);
    LIST_EACH (const struct callback, callback, callback_list.outstanding, link) {
        const struct object *event = object_if_alive(callback->object);
        if (event && callback->kind->trigger == TRIGGER_EVENT && !callback->was_left && callback_can_run(callback)) {
            add_once(&due, (uintptr_t)event->handle, callback);
            add_once(&due, (uintptr_t)callback->user_data, callback);
        }
    }
    lock_drop(&callback_list.lock);

    unsigned naps = 0;
    ARRAY_EACH (running, threads)
        look_at(running, &naps);
    for (unsigned i = 0; i < THREAD_CACHED_OBJECTS; i++) { /* it may have been the worker of a thread that goes on */
        const struct object *object = current_thread->cached_objects[i];
        if (object && object->site && has_taken_from(current_thread, object) &&
            map_find(&by_maker, object->created_by + 1))
            add_once(&by_place, (uintptr_t)object->site->first_of_place, map_find(&by_maker, object->created_by + 1));
    }
}

/* The threads of an unrelated library, such as a BLAS, get no handles. */
static bool may_work_for(const struct running *running, const struct stack *creation)
{
    for (unsigned i = 0; i < creation->depth; i++)
        if (creation->frames[i].module == model_of(running->thread)->started_by.module)
            return true;
    return running->has_used_handles;
}

/* A queue of work is out of sight, and one made of atomics or a pipe gives no sign at all. So any busy thread may have a
 * backlog. An idle one has none unless it has yet to hear the creator's last signal, or has taken handles of the place. */
static const struct running *worker_for(const struct object *object)
{
    const struct thread *creator = map_find(&by_number, object->created_by);
    const void *signal = handover_last_signalled(creator);
    bool is_unheard = signal && !map_find(&awaited, (uintptr_t)signal);
    const struct running *taker = map_find(&by_place, (uintptr_t)object->site->first_of_place);
    if (taker)
        return taker;
    ARRAY_EACH (running, threads)
        if (running->thread != creator && (is_unheard || running->is_busy) &&
            may_work_for(running, object->site->stack->native))
            return running;
    return NULL;
}

struct releaser possible_releaser(const struct object *object)
{
    if (map_find(&due, (uintptr_t)object->handle))
        return (struct releaser){RELEASER_AT_WORK, RECORD_NO_THREAD};
    const struct running *maker = map_find(&by_maker, object->created_by + 1);
    const struct running *worker = maker && maker->is_busy ? maker : in_callback ? in_callback : worker_for(object);
    if (worker)
        return (struct releaser){RELEASER_AT_WORK, worker->thread->number};
    return maker ? (struct releaser){RELEASER_IDLE, maker->thread->number} : (struct releaser){0};
}
