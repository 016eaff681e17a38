#include "tracer/checks/lifetime/checkpoint.h"

#include "tracer/log/log.h"
#include "tracer/model/objects/site.h"
#include "tracer/os/system.h"

void checkpoint_record(struct call *call)
{
    const struct site *newest = site_newest();
    size_t capacity = sizeof(struct record_checkpoint);
    for (const struct site *site = newest; site; site = site->older)
        capacity += sizeof(struct record_site_count);

    struct record_checkpoint *record = arena_alloc(capacity);
    record->record.type = RECORD_CHECKPOINT;
    record->time = system_time();
    record->stack = place_record(call_place(call));
    for (const struct site *site = newest; site; site = site->older) {
        const struct record_site *counters = site->counters;
        uint64_t released = LOAD(counters->released), live = LOAD(counters->created) - released;
        if (live)
            record->sites[record->site_count++] = (struct record_site_count){counters->id, live, LOAD(counters->bytes)};
    }
    log_append(record, sizeof *record + record->site_count * sizeof *record->sites, NULL);
    arena_free(record, capacity);
}
