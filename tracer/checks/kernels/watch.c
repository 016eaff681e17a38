#include "tracer/checks/kernels/watch.h"

#include <string.h>

/* Two commands that may race, until both have told what they touch. */
struct postponed {
    struct deferred pair;
    struct watch *watches[2];
    struct link link;
};

static FORK_RESET struct {
    struct lock lock;
    struct list unjudged;
    uint64_t unjudged_count; /* atomic */
    struct map waiting;      /* every postponed race, by its address */
} watches;

static bool name_matches(const char *pattern, const char *end, const char *name)
{
    for (; pattern < end && *pattern != '*'; pattern++, name++)
        if (!*name || (*pattern != *name && *pattern != '?'))
            return false;
    if (pattern == end)
        return !*name;
    while (!name_matches(pattern + 1, end, name))
        if (!*name++)
            return false;
    return true;
}

bool kernel_is_wanted(const char *name)
{
    const char *list = process.options.kernel_filter;
    for (const char *at = list; *(at += strspn(at, ", ")); at += strcspn(at, ", "))
        if (name_matches(at, at + strcspn(at, ", "), name))
            return true;
    return !*list;
}

static size_t bytes_for(uint32_t parameter_count)
{
    return sizeof(struct watch) + parameter_count * sizeof(struct watched);
}

struct watch *watch_new(const struct command *command, const struct twin_reply *reply, const struct twin_kernel *twin)
{
    struct watch *watch = arena_alloc(bytes_for(twin->parameter_count));
    *watch = (struct watch){.origin = command->origin, .reply = reply, .twin = twin, .count = twin->parameter_count};
    for (uint32_t i = 0; i < watch->count; i++)
        watch->arguments[i].watch = watch;
    return watch;
}

void watch_discard(struct watch *watch)
{
    arena_free(watch, bytes_for(watch->count));
}

void watch_begin(struct watch *watch, struct command *command)
{
    signature_hold(watch->origin.signature);
    watch->users = 1 + (command != NULL);
    watch->is_overdue = !command;
    if (command)
        command->watch = watch;
    lock_take(&watches.lock);
    list_append(&watches.unjudged, &watch->link);
    ADD(watches.unjudged_count, 1);
    lock_drop(&watches.lock);
}

static void drop_user(struct watch *watch)
{
    if (!watch || ADD(watch->users, -1))
        return;
    signature_drop(watch->origin.signature);
    watch->let_go(watch->data);
    watch_discard(watch);
}

static void decide(struct postponed *race)
{
    if (footprints_conflict(&race->pair, race->watches[0], race->watches[1]))
        race->pair.run(&race->pair);
    signature_drop(race->pair.earlier.origin.signature);
    signature_drop(race->pair.later.origin.signature);
    drop_user(race->watches[0]);
    drop_user(race->watches[1]);
    arena_free(race, sizeof *race);
}

static void decide_or_wait(struct postponed *race)
{
    struct watch *awaited = NULL;
    lock_take(&watches.lock);
    for (int i = 0; i < 2; i++)
        awaited = race->watches[i] && !race->watches[i]->is_judged ? race->watches[i] : awaited;
    map_remove(&watches.waiting, (uintptr_t)race, race);
    if (awaited) {
        list_append(&awaited->postponed, &race->link);
        map_add(&watches.waiting, (uintptr_t)race, race);
    }
    lock_drop(&watches.lock);
    if (!awaited)
        decide(race);
}

static void judge(struct watch *watch)
{
    if (__atomic_exchange_n(&watch->is_taken, true, __ATOMIC_ACQ_REL))
        return;
    if (LOAD(watch->has_arrived))
        watch_report_faults(watch);
    lock_take(&watches.lock);
    watch->is_judged = true;
    list_remove(&watches.unjudged, &watch->link);
    ADD(watches.unjudged_count, -1);
    struct link *link = watch->postponed.first;
    lock_drop(&watches.lock);
    while (link) {
        struct postponed *race = CONTAINER_OF(link, struct postponed, link);
        link = link->next;
        decide_or_wait(race);
    }
    drop_user(watch);
}

static void postpone(const struct deferred *pair)
{
    struct postponed *race = pair->data;
    void (*run)(const struct deferred *) = race->pair.run;
    race->pair = *pair;
    race->pair.run = run;
    signature_hold(pair->earlier.origin.signature);
    signature_hold(pair->later.origin.signature);
    decide_or_wait(race);
}

static struct watch *use_if_followed(const struct command *command, const struct touch *touch)
{
    struct watch *watch = command->watch;
    if (!watched_of(command, touch))
        return NULL;
    ADD(watch->users, 1);
    return watch;
}

void watch_postpone(struct deferred *pair, const struct command *earlier, const struct command *later)
{
    if (pair->earlier.touch.mode == ACCESS_FREES || pair->later.touch.mode == ACCESS_FREES)
        return;
    struct postponed race = {
        .pair.run = pair->run,
        .watches = {use_if_followed(earlier, &pair->earlier.touch), use_if_followed(later, &pair->later.touch)}};
    if (!race.watches[0] && !race.watches[1])
        return;
    pair->data = memcpy(arena_alloc(sizeof race), &race, sizeof race);
    pair->run = postpone;
}

/* A driver might run the flag's read though that of the results has failed. */
static void note_end(struct watch *watch)
{
    STORE(watch->has_arrived, !watch->results->is_missing);
}

/* Drops the caller's use of it. Returns whether it has ended. */
static bool settle(struct watch *watch)
{
    bool has_ended = !LOAD(*watch->is_running) || (LOAD(watch->is_overdue) && watch->ask_if_ended(watch->data));
    if (!LOAD(*watch->is_running))
        note_end(watch);
    if (has_ended)
        judge(watch);
    drop_user(watch);
    return has_ended;
}

static void after_command(const struct deferred *deferred)
{
    settle(deferred->data);
}

void watch_command_ended(struct command *command, bool is_seen_complete)
{
    struct watch *watch = command->watch;
    command->watch = NULL;
    if (!LOAD(*watch->is_running))
        note_end(watch);
    STORE(watch->is_overdue, is_seen_complete || command->node.cancelled);
    footprints_end(watch);
    domain_defer_data(command->domain, after_command, watch);
}

/* They take turns, so that one behind a user event holds up no other. */
static bool settle_next(void)
{
    lock_take(&watches.lock);
    struct watch *watch = LIST_ITEM(watches.unjudged.first, struct watch, link);
    if (watch) {
        ADD(watch->users, 1);
        list_remove(&watches.unjudged, &watch->link);
        list_append(&watches.unjudged, &watch->link);
    }
    lock_drop(&watches.lock);
    return watch && settle(watch);
}

void watches_settle_some(void)
{
    uint64_t left = LOAD(watches.unjudged_count);
    while (left && settle_next())
        left--;
}

void watches_settle_all(void)
{
    for (uint64_t left = LOAD(watches.unjudged_count); left; left--)
        settle_next();
}

void watches_at_exit(void)
{
    if (LOAD(watches.unjudged_count))
        note_unchecked(NOWHERE, NOWHERE, "kernels that were not seen to end before the exit were not checked inside");
    for (size_t index = 0;;) { /* what their kernels declare is all that will be known */
        lock_take(&watches.lock);
        const struct postponed *race = map_next_of_all(&watches.waiting, &index);
        struct deferred pair = race ? race->pair : (struct deferred){0};
        signature_hold(pair.earlier.origin.signature);
        signature_hold(pair.later.origin.signature);
        lock_drop(&watches.lock);
        if (!race)
            return;
        pair.run(&pair);
    }
}
