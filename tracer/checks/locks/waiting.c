#include "tracer/checks/locks/waiting.h"

#include "tracer/checks/locks/lock_checks.h"
#include "tracer/log/log.h"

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
    record->stack = place_record(place);
    char *end = stpcpy(stpcpy(record->what, how), " ");
    strncat(end, what, record->what + sizeof record->what - 1 - end);
    record->lock_count = 0;
    HELD_EACH (hold, thread) /* one entry stays free for the holder */
        if (hold->lock && hold->lock != released && record->lock_count < RECORD_WAIT_LOCKS - 1)
            waiting_add_holder(thread, hold, thread->number, hold->place);
    STORE(record->waiting, 1);
}
