/* What the program still holds at exit is a leak. An object that only its children keep alive is none. */
#include "tracer/checks/describe.h"
#include "tracer/checks/lifetime/checks.h"
#include "tracer/checks/lifetime/survivors.h"
#include "tracer/model/threads/callback.h"
#include "tracer/os/system.h"

#include <time.h>

enum { DEEPEST = 8, MOST_IN_WORK = 256, CALLBACK_NAPS = 500, NAP_NANOSECONDS = 1000000 };

/* How many handles of one place a thread that still runs has. */
struct share {
    struct share *next;
    const struct survivor *holder;
    uint64_t count;
};

/* The leaks of one place. */
struct leak {
    struct leak *next;
    struct object_ref example;
    uint64_t count, bytes;
    bool is_certain; /* the threads that still run do not account for all of them */
    struct share *shares;
};

static unsigned depth_of(const struct object *object)
{
    unsigned depth = 0;
    while ((object = object->parent) && depth < DEEPEST)
        depth++;
    return depth;
}

/* A thread that is parked with one handle may be in the middle of a job. With more from one place, they pile up. */
static bool may_yet_be_released(struct leak *leak, const struct object *object)
{
    const struct survivor *holder = survivor_with(object);
    if (!holder)
        return false;
    struct share *share = leak->shares;
    while (share && share->holder != holder)
        share = share->next;
    if (!share) {
        share = arena_alloc(sizeof *share);
        *share = (struct share){leak->shares, holder, 0};
        leak->shares = share;
    }
    return holder->number == RECORD_NO_THREAD || ++share->count <= (holder->is_busy ? MOST_IN_WORK : 1);
}

static void gather(struct object *object, void *argument)
{
    struct leak **by_depth = argument;
    struct site *site = object->site->first_of_place;
    if (!site->leak) {
        struct leak **list = &by_depth[depth_of(object)];
        site->leak = arena_alloc(sizeof *site->leak);
        *site->leak = (struct leak){.next = *list, .example = object_ref(object)};
        *list = site->leak;
    }
    site->leak->count++;
    site->leak->bytes += object->bytes;
    bool is_first_certain = !site->leak->is_certain && !may_yet_be_released(site->leak, object);
    site->leak->is_certain |= is_first_certain;
    if (is_first_certain || (object->history && !site->leak->example.object->history))
        site->leak->example = object_ref(object);
}

static uint64_t created_at(const struct site *first)
{
    uint64_t created = 0;
    for (const struct site *site = first; site; site = LOAD(site->next_of_place))
        created += LOAD(site->counters->created);
    return created;
}

static void add_what_it_keeps(struct finding *finding, const struct object *example)
{
    for (struct object *parent = example->parent; parent; parent = parent->parent)
        if (!example->type->api->children_need_parent && !LOAD(parent->references))
            finding_item(finding, "kept", OBJECT_FACT("object", parent));
}

static void report(const struct leak *leak)
{
    struct object *example = object_recall(leak->example);
    if (!example || (process.options.leaks == LEAKS_REPEATED && leak->count < 2))
        return;
    const struct site *site = example->site->first_of_place;
    struct place place = place_of_stack(example->site->stack);
    enum severity severity = leak->is_certain ? SEVERITY_ERROR : SEVERITY_WARNING;
    struct finding *finding =
        finding_begin(KIND_HANDLE_LEAK, severity, site->type->api->name, place, place_of_address(site));
    if (!finding)
        return;
    uint64_t created = created_at(site);
    finding_rule(finding, "leak", FACT("count", leak->count), FACT("created", created > leak->count ? created : 0),
                 FACT("bytes", leak->bytes), FACT("type", site->type->name), FACT("creator", site->function),
                 FACT("destroyer", site->type->destroyer), FACT("was_retained", example->history != NULL));
    if (!leak->is_certain)
        finding_facts(finding, FACT("holder", leak->shares->holder->number));
    add_what_it_keeps(finding, example);
    finding_set_amount(finding, leak->count, leak->bytes);
    finding_part(finding, "created", place, example->created_by);
    finding_add_history(finding, example);
    finding_end_quietly(finding);
}

static bool is_part_of_another(const struct leak *leak, struct leak *const *by_depth)
{
    const struct object_type *type = leak->example.object->type;
    for (int depth = 0; type->is_part && depth <= DEEPEST; depth++)
        for (const struct leak *other = by_depth[depth]; other; other = other->next)
            if (other->example.object->type->api == type->api && !other->example.object->type->is_part)
                return true;
    return false;
}

/* A wait can return before the callback that releases the event has run. */
static void let_callbacks_finish(void)
{
    for (unsigned naps = 0; naps < CALLBACK_NAPS && !callback_depth(thread_self()); naps++) {
        lock_take(&callback_list.lock);
        bool busy = callback_any_can_run();
        lock_drop(&callback_list.lock);
        if (!busy)
            return;
        SYSTEM(nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS});
    }
}

static void notice(struct object *object, void *any)
{
    (void)object;
    *(bool *)any = true;
}

void check_leaks(void)
{
    bool any = false;
    if (process.options.leaks != LEAKS_OFF)
        object_each_held(notice, &any);
    if (!any)
        return;
    callback_depth_exactly(thread_self(), NULL);
    let_callbacks_finish();
    survivors_list();
    struct leak *by_depth[DEEPEST + 1] = {0};
    object_each_held(gather, by_depth);
    /* Children come first: a leaked one is often why its parent could not be destroyed. */
    for (int depth = DEEPEST; depth >= 0; depth--)
        for (const struct leak *leak = by_depth[depth]; leak; leak = leak->next)
            if (!is_part_of_another(leak, by_depth))
                report(leak);
}
