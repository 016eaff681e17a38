#include "tracer/checks/locks/waiting.h"

#include "tracer/checks/locks/lock_checks.h"
#include "tracer/log/log.h"
#include "tracer/model/threads/wait_graph.h"

#include <string.h>

void waiting_add_holder(struct thread *thread, const struct hold *lock, int holder, struct place taken)
{
    struct record_wait *record = thread->wait_record;
    struct record_held_lock *entry = &record->locks[record->lock_count];
    *entry = (struct record_held_lock){.thread = holder, .stack = place_record(taken)};
    struct name name = lock_name(lock);
    memcpy(entry->name, name.text, strnlen(name.text, sizeof entry->name - 1));
    STORE(record->lock_count, record->lock_count + 1);
}

void waiting_begin(struct thread *thread, struct place place, const char *how, const char *what, const void *released)
{
    if (!thread->wait_record) {
        static const struct record_wait blank = {.record.type = RECORD_WAIT};
        thread->wait_record = log_append(&blank, sizeof blank, NULL);
    }
    struct record_wait *record = thread->wait_record;
    record->thread = thread->number;
    model_of(thread)->waits_at = place;
    record->system_id = thread->system_id;
    record->stack = place_record(place);
    record->event.stack = 0;
    char *end = stpcpy(stpcpy(record->what, how), " ");
    strncat(end, what, record->what + sizeof record->what - 1 - end);
    record->lock_count = 0;
    HELD_EACH (hold, thread) /* one entry stays free for the holder */
        if (hold->lock && hold->lock != released && record->lock_count < RECORD_WAIT_LOCKS - 1)
            waiting_add_holder(thread, hold, thread->number, hold->place);
    STORE(record->waiting, 1);
}

/* The search is as long as the chain of blocked commands, so it is not repeated for every event of a long one. */
static void name_unset_event(struct thread *thread)
{
    struct origin made;
    struct record_unset_event entry = {0};
    if (wait_of(thread)->searches++ < MOST_NAMED_UNSET_EVENTS && wait_graph_obstacle(thread, &made) == UNSET_EVENT) {
        struct name name = object_name(object_recall(made.event));
        entry = (struct record_unset_event){.thread = made.thread, .stack = place_record(made.place)};
        memcpy(entry.name, name.text, strnlen(name.text, sizeof entry.name - 1));
    }
    thread->wait_record->event = entry;
}

void waiting_name_unset_events(struct thread *only)
{
    lock_take(&thread_list.lock);
    LIST_EACH (struct thread, thread, thread_list.live, link)
        if (wait_of(thread)->command && thread->wait_record && (!only || thread == only))
            name_unset_event(thread);
    lock_drop(&thread_list.lock);
}
