/* Notes on a process as it is at one moment: what its threads wait for, and which places hold more than before. */
#include "report/log/log.h"
#include "tracer/log/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_GROWING_PLACES = 20 };

/* The latest, as the system reuses ids. */
static struct record_wait wait_of(const struct log *log, int system_id)
{
    struct record_wait found = {.thread = system_id == log->origin.pid ? 0 : RECORD_NO_THREAD}, wait;
    foreach (offset, &log->waits) {
        memcpy(&wait, log->data + *offset, sizeof wait);
        if (wait.system_id == system_id)
            found = wait;
    }
    return found;
}

int log_thread_number(const struct log *log, int system_id)
{
    return wait_of(log, system_id).thread;
}

bool log_thread_waits(const struct log *log, int system_id)
{
    return wait_of(log, system_id).waiting;
}

void log_note_waits(struct log *log)
{
    foreach (offset, &log->waits) {
        struct record_wait wait;
        memcpy(&wait, log->data + *offset, sizeof wait);
        if (!wait.waiting)
            continue;
        struct note draft = {.message = format("T%d waits %.*s, in %s", wait.thread, (int)sizeof wait.what, wait.what,
                                               log_process_name(log))};
        *list_add(&draft.stacks) = log_stack(log, wait.stack, "waiting", "at");
        if (wait.event.stack) {
            const char *name =
                *wait.event.name ? format("%.*s", (int)sizeof wait.event.name, wait.event.name) : "an event";
            const char *heading =
                format("it needs %s, which is not set, and was created by thread T%d at", name, wait.event.thread);
            *list_add(&draft.stacks) = log_stack(log, wait.event.stack, "created", heading);
        }
        for (uint32_t i = 0; i < wait.lock_count && i < RECORD_WAIT_LOCKS; i++) {
            const struct record_held_lock *lock = &wait.locks[i];
            const char *heading = format("T%d holds %.*s, taken at", lock->thread, (int)sizeof lock->name, lock->name);
            *list_add(&draft.stacks) = log_stack(log, lock->stack, "held", heading);
        }
        report_note(log->report, NOTE_WAIT, &draft)->count = 1;
    }
}

struct growth {
    const struct log_site *site;
    int64_t live, more, more_bytes;
};

typedef LIST(struct growth) growth_list;

static int by_place(const void *a, const void *b)
{
    const struct log_site *left = ((const struct growth *)a)->site, *right = ((const struct growth *)b)->site;
    if (left->stack != right->stack)
        return left->stack < right->stack ? -1 : 1;
    return strcmp(left->row->type, right->row->type);
}

static int by_growth(const void *a, const void *b)
{
    const struct growth *left = a, *right = b;
    return left->more != right->more ? (left->more < right->more ? 1 : -1) : by_place(a, b);
}

static void add_up(int64_t *sum, int64_t part)
{
    *sum = (int64_t)((uint64_t)*sum + (uint64_t)part);
}

/* Several sites may describe one place, so they are added up before they are compared. */
static growth_list growing_places(struct log *log)
{
    growth_list sites = {0}, places = {0}, growing = {0};
    foreach (entry, &log->sites) {
        struct log_site *site = *entry;
        *list_add(&sites) = (struct growth){site, (int64_t)site->live, (int64_t)(site->live - site->checked_live),
                                            (int64_t)(site->bytes - site->checked_bytes)};
        site->checked_live = site->live;
        site->checked_bytes = site->bytes;
    }
    list_sort(&sites, by_place);
    struct growth *place = NULL;
    foreach (site, &sites) {
        if (!place || by_place(place, site) != 0) {
            place = list_add(&places);
            place->site = site->site;
        }
        add_up(&place->live, site->live);
        add_up(&place->more, site->more);
        add_up(&place->more_bytes, site->more_bytes);
    }
    foreach (sum, &places)
        if (sum->more > 0)
            *list_add(&growing) = *sum;
    free(sites.items);
    free(places.items);
    list_sort(&growing, by_growth);
    return growing;
}

void log_note_growth(struct log *log, uint32_t trigger)
{
    growth_list places = growing_places(log);
    struct note draft = {0};
    uint64_t handles = 0;
    foreach (place, &places) {
        handles += place->more;
        if (draft.stacks.count == MOST_GROWING_PLACES)
            continue;
        const char *bytes = place->more_bytes > 0 ? format(", +%" PRId64 " bytes", place->more_bytes) : "";
        const char *heading = format("+%" PRId64 " %s (%" PRId64 " live%s), created by %s at", place->more,
                                     place->site->row->type, place->live, bytes, place->site->row->creator);
        *list_add(&draft.stacks) = log_stack(log, place->site->stack, "created", heading);
    }
    if (trigger)
        *list_add(&draft.stacks) = log_stack(log, trigger, "checked", "checked at");
    const char *growth = places.count
                             ? format("%s more from %s", counted(handles, "handle"), counted(places.count, "place"))
                             : "nothing has grown";
    log->leak_checks++;
    draft.message = format("leak check %u of %s: %s since %s", log->leak_checks, log_process_name(log), growth,
                           log->leak_checks > 1 ? "the last one" : "the start");
    report_note(log->report, NOTE_GROWTH, &draft)->count = handles;
    free(places.items);
}
