#include "tracer/checks/lifetime/survivors.h"

#include "tracer/model/threads/callback.h"
#include "tracer/os/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { USE_BUCKETS = 1 << 10, SETTLING_NAPS = 30, NAP_NANOSECONDS = 1000000 };

struct use {
    struct use *next;
    const void *handle;
    struct survivor *user;
};

static struct known {
    struct survivor survivor;
    const struct thread *thread;
} * survivors; /* by number */
static uint32_t count, capacity;
static struct use **uses;
static struct survivor due_callback = {RECORD_NO_THREAD, true};
static const struct survivor *in_callback; /* it may have been handed anything */

static bool is_in_call_or_callback(const struct thread *thread)
{
    return LOAD(thread->forwarded) || LOAD(thread->callback_depth);
}

/* The system knows of the waits that we do not hook, such as OpenMP's. Its threads spin for a while before they wait. */
static bool is_parked(const struct thread *thread, unsigned *naps)
{
    char path[64], state[32];
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", LOAD(thread->system_id));
    while (!is_in_call_or_callback(thread) && system_read_file(path, state, sizeof state)) {
        long call = strtol(state, NULL, 10);
        if (state[0] != 'r' && call != SYS_sched_yield) /* "running" */
            return call == SYS_futex || call == SYS_pause;
        if (++*naps > SETTLING_NAPS)
            break;
        SYSTEM(nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS});
    }
    return false;
}

static void add_use(const void *handle, struct survivor *user)
{
    if (!handle)
        return;
    struct use **bucket = &uses[hash_word((uintptr_t)handle) % USE_BUCKETS], *use = arena_alloc(sizeof *use);
    *use = (struct use){*bucket, handle, user};
    *bucket = use;
}

static void add_survivor(const struct thread *thread)
{
    survivors = arena_grow(survivors, sizeof *survivors, count, &capacity);
    uint32_t at = count++;
    for (; at && survivors[at - 1].survivor.number > thread->number; at--)
        survivors[at] = survivors[at - 1];
    survivors[at] = (struct known){{thread->number, is_in_call_or_callback(thread)}, thread};
}

void survivors_list(void)
{
    uses = arena_alloc(USE_BUCKETS * sizeof *uses);
    lock_take(&thread_list.lock);
    LIST_EACH (const struct thread, thread, thread_list.live, link)
        if (thread != current_thread && (!thread->born_in_driver || is_in_call_or_callback(thread)))
            add_survivor(thread);
    lock_drop(&thread_list.lock);

    unsigned naps = 0;
    for (struct known *known = survivors; known < survivors + count; known++) {
        known->survivor.is_busy = known->survivor.is_busy || !is_parked(known->thread, &naps);
        if (LOAD(known->thread->callback_depth) && known->thread->born_in_driver)
            in_callback = &known->survivor;
        for (unsigned i = 0; known->survivor.is_busy && i < THREAD_CACHED_OBJECTS; i++) {
            const struct object *object = LOAD(known->thread->cached_objects[i]);
            if (object && LOAD(object->references)) /* a released one's handle may be another's by now */
                add_use(object->handle, &known->survivor);
        }
    }

    lock_take(&callback_list.lock);
    LIST_EACH (const struct callback, callback, callback_list.outstanding, link) {
        const struct object *event = object_if_alive(callback->object);
        if (event && callback->kind->trigger == TRIGGER_EVENT && !callback->was_left && callback_can_run(callback)) {
            add_use(event->handle, &due_callback);
            add_use(callback->user_data, &due_callback);
        }
    }
    lock_drop(&callback_list.lock);
}

static int compare_number(const void *number, const void *known)
{
    return *(const int *)number - ((const struct known *)known)->survivor.number;
}

const struct survivor *survivor_with(const struct object *object)
{
    for (const struct use *use = uses[hash_word((uintptr_t)object->handle) % USE_BUCKETS]; use; use = use->next)
        if (use->handle == object->handle)
            return use->user;
    const struct known *creator =
        count ? bsearch(&object->created_by, survivors, count, sizeof *survivors, compare_number) : NULL;
    return creator ? &creator->survivor : in_callback;
}
