#include "tracer/model/objects/site.h"

#include "tracer/log/log.h"
#include "tracer/model/objects/object.h"

enum { THREAD_GROUPS = 16 };

static FORK_RESET struct lock adding_lock;
static FORK_RESET struct site *newest;
static FORK_RESET struct map places; /* to the first site of each */
static uint32_t last_id;

static bool same_place(const struct site *site, const struct call *call, const struct object_type *type)
{
    return site->type == type && site->function == call->function && site->generation == process.generation;
}

ALWAYS_INLINE struct site *find(struct call *call, const struct object_type *type, unsigned group)
{
    struct site *site = LOAD(call_stack(call)->sites);
    while (likely(site) && unlikely(!(site->group == group && same_place(site, call, type))))
        site = site->next;
    return site;
}

static struct site *add(struct call *call, const struct object_type *type, unsigned group)
{
    struct stack *stack = call_stack(call);
    struct record_site record = {.record.type = RECORD_SITE, .id = ++last_id, .stack = place_record(call_place(call))};
    struct site *site = arena_alloc(sizeof *site);
    *site = (struct site){
        .next = stack->sites,
        .older = newest,
        .stack = stack,
        .type = type,
        .function = call->function,
        .group = group,
        .generation = process.generation,
        .counters = log_append(&record, sizeof record,
                               LOG_STRINGS(type->api->name, type->name, call->function, type->destroyer)),
        .first_of_place = site,
    };
    struct site *first;
    MAP_EACH_WITH (first, places, stack->path_hash)
        if (same_place(first, call, type))
            break;
    if (first) {
        site->first_of_place = first;
        site->next_of_place = first->next_of_place;
        STORE(first->next_of_place, site);
    } else {
        map_add(&places, stack->path_hash, site);
    }
    STORE(stack->sites, site);
    STORE(newest, site);
    return site;
}

struct site *site_newest(void)
{
    return LOAD(newest);
}

static RARELY_CALLED struct site *find_or_add(struct call *call, const struct object_type *type, unsigned group)
{
    lock_take(&adding_lock);
    struct site *site = find(call, type, group);
    if (!site)
        site = add(call, type, group);
    lock_drop(&adding_lock);
    return site;
}

struct site *site_of(struct call *call, const struct object_type *type)
{
    unsigned group = (unsigned)call->thread->number % THREAD_GROUPS;
    struct site *site = find(call, type, group);
    return likely(site) ? site : find_or_add(call, type, group);
}

static void follow_peaks(struct site *place, int64_t bytes)
{
    static FORK_RESET struct {
        struct lock lock;
        uint64_t bytes, peak;
        struct site *changed;
    } all;
    lock_take(&all.lock);
    place->bytes_of_place += bytes;
    STORE(place->counters->peak_bytes, larger(place->counters->peak_bytes, place->bytes_of_place));
    if (!place->has_changed) {
        place->has_changed = true;
        place->next_changed = all.changed;
        all.changed = place;
    }
    all.bytes += bytes;
    for (; all.bytes > all.peak && all.changed; all.changed = all.changed->next_changed) {
        STORE(all.changed->counters->bytes_at_process_peak, all.changed->bytes_of_place);
        all.changed->has_changed = false;
    }
    all.peak = larger(all.peak, all.bytes);
    lock_drop(&all.lock);
}

void site_add_bytes(struct site *site, int64_t bytes)
{
    ADD(site->counters->bytes, bytes);
    if (unlikely(process.options.balance || *process.options.html || *process.options.save))
        follow_peaks(site->first_of_place, bytes);
}
