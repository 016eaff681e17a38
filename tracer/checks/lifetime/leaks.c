/* What the program still holds at exit is a leak. An object that only its children keep alive is none. */
#include "tracer/checks/describe.h"
#include "tracer/checks/lifetime/checks.h"
#include "tracer/checks/lifetime/growth.h"
#include "tracer/checks/lifetime/running_threads.h"
#include "tracer/model/threads/callback.h"
#include "tracer/os/map.h"
#include "tracer/os/system.h"

#include <time.h>

enum { DEEPEST = 8, CALLBACK_NAPS = 500, NAP_NANOSECONDS = 1000000 };

/* The leaks of one place. */
struct leak {
    struct leak *next; /* of the same depth, from a later place */
    unsigned depth;
    struct object_ref example;
    bool is_certain;           /* the threads that still run do not account for all of them */
    bool has_piled_up;         /* an idle one has made many of them */
    int holder;                /* one of those threads */
    struct map by_idle_holder; /* counts */
    struct pile pile;
};

static unsigned depth_of(const struct object *object)
{
    unsigned depth = 0;
    while ((object = object->parent) && depth < DEEPEST)
        depth++;
    return depth;
}

static bool may_yet_be_released(struct leak *leak, const struct object *object)
{
    struct releaser releaser = possible_releaser(object);
    leak->holder = releaser.thread;
    if (releaser.state != RELEASER_IDLE)
        return releaser.state == RELEASER_AT_WORK;
    uint64_t *count = map_find(&leak->by_idle_holder, releaser.thread);
    if (!count)
        map_add(&leak->by_idle_holder, releaser.thread, count = arena_alloc(sizeof *count));
    leak->has_piled_up |= ++*count >= SURELY_LEAKING_ROUNDS;
    return true;
}

static void gather(struct object *object, void *unused)
{
    (void)unused;
    if (object->type->api->keeps_until_exit)
        return;
    struct site *site = object->site->first_of_place;
    if (!site->leak) {
        site->leak = arena_alloc(sizeof *site->leak);
        *site->leak = (struct leak){.depth = depth_of(object), .example = object_ref(object)};
    }
    pile_add(&site->leak->pile, object);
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

static void report(struct leak *leak)
{
    struct object *example = object_recall(leak->example);
    uint64_t count = leak->pile.handles.count, bytes = leak->pile.bytes;
    if (!example || (process.options.leaks == LEAKS_REPEATED && count < 2))
        return;
    const struct site *site = example->site->first_of_place;
    struct place place = place_of_stack(example->site->stack);
    uint64_t created = created_at(site);
    bool grows = (leak->is_certain || leak->has_piled_up) && pile_growth(&leak->pile, created) == GROWTH_CERTAIN;
    leak->is_certain |= grows;
    enum severity severity = leak->is_certain ? SEVERITY_ERROR : SEVERITY_WARNING;
    struct finding *finding =
        finding_begin(KIND_HANDLE_LEAK, severity, site->type->api->name, place, place_of_address(site));
    if (!finding)
        return;
    finding_rule(finding, "leak", FACT("count", count), FACT("created", created > count ? created : 0),
                 FACT("bytes", bytes), FACT("type", site->type->name), FACT("creator", site->function),
                 FACT("destroyer", site->type->destroyer), FACT("was_retained", example->history != NULL));
    finding_facts(finding, FACT("grows", grows));
    if (!leak->is_certain)
        finding_facts(finding, FACT("holder", leak->holder));
    add_what_it_keeps(finding, example);
    finding_set_amount(finding, count, bytes);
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
    *(bool *)any |= !object->type->api->keeps_until_exit;
}

void check_leaks(void)
{
    bool any = false;
    check_growth(NULL);
    if (process.options.leaks != LEAKS_OFF)
        object_each_held(notice, &any);
    if (!any)
        return;
    callback_depth_exactly(thread_self(), NULL);
    let_callbacks_finish();
    running_threads_list();
    struct leak *by_depth[DEEPEST + 1] = {0};
    object_each_held(gather, NULL);
    for (const struct site *site = site_newest(); site; site = site->older) {
        if (site->leak) {
            site->leak->next = by_depth[site->leak->depth];
            by_depth[site->leak->depth] = site->leak;
        }
    }
    /* Children come first: a leaked one is often why its parent could not be destroyed. */
    for (int depth = DEEPEST; depth >= 0; depth--)
        for (struct leak *leak = by_depth[depth]; leak; leak = leak->next)
            if (!is_part_of_another(leak, by_depth))
                report(leak);
}
