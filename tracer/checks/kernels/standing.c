#include "tracer/checks/kernels/watch.h"

static FORK_RESET struct {
    struct lock lock;
    struct list watches;
} standing;

void watch_stand(struct watch *watch)
{
    signature_hold(watch->origin.signature);
    lock_take(&standing.lock);
    list_append(&standing.watches, &watch->link);
    lock_drop(&standing.lock);
}

/* The twin may be running. It writes a fault's tag last. */
static void look_at(struct watch *watch)
{
    unsigned count = 0;
    for (int i = 0; i < XS_FAULTS; i++)
        count += LOAD(watch->results->faults[i].tag) != 0;
    if (count > watch->faults_told)
        watch_report_faults(watch);
    watch->faults_told = count;
}

void watches_look(void)
{
    if (!LOAD(standing.watches.first))
        return;
    lock_take(&standing.lock);
    LIST_EACH (struct watch, watch, standing.watches, link)
        look_at(watch);
    lock_drop(&standing.lock);
}

void watch_retire(struct watch *watch)
{
    lock_take(&standing.lock);
    look_at(watch);
    list_remove(&standing.watches, &watch->link);
    lock_drop(&standing.lock);
    signature_drop(watch->origin.signature);
    watch_discard(watch);
}
