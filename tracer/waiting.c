#include "tracer/waiting.h"

#include "tracer/log.h"

#include <string.h>

void waiting_begin(struct thread *thread, struct place place, const char *how, const char *what)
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
    STORE(record->waiting, 1);
}
