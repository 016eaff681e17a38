#include "tracer/model/order/domain.h"

#include "tracer/model/order/command.h"

static FORK_RESET struct {
    struct lock lock;
    struct domain *unused, *newest;
} domains;

void context_attach(struct object *object, const void *platform, const struct observer *observer)
{
    lock_take(&domains.lock);
    struct domain *domain = domains.unused;
    if (domain) {
        domains.unused = domain->next_unused;
    } else {
        domain = arena_alloc(sizeof *domain);
        domain->order.client = &command_order_client;
        domain->observer = observer;
        domain->host = storage_new_plain(domain);
        domain->older = domains.newest;
        STORE(domains.newest, domain);
    }
    lock_drop(&domains.lock);
    STORE(domain->api, object->type->api);
    domain->context = object->handle;
    object->context = object;
    object->as_context.domain = domain;
    object->as_context.platform = platform;
    object_number(object);
}

void context_died(struct object *object)
{
    struct domain *domain = object->as_context.domain;
    domain_lock(domain);
    domain->context = NULL;
    domain_forget_pending(domain);
    bool is_empty = domain->order.blocked_count == 0;
    domain->is_lost_for_good &= !is_empty;
    domain->has_failed_event &= !is_empty;
    domain_unlock(domain);
    if (!is_empty)
        return;
    lock_take(&domains.lock);
    domain->next_unused = domains.unused;
    domains.unused = domain;
    lock_drop(&domains.lock);
}

void domain_lose_sight(struct domain *domain, bool for_good)
{
    STORE(domain->is_lost, true);
    domain->is_lost_for_good |= for_good;
}

void domains_lose_sight(const struct api *api)
{
    for (struct domain *domain = LOAD(domains.newest); domain; domain = domain->older) {
        if (LOAD(domain->api) != api)
            continue;
        domain_lock(domain);
        domain_lose_sight(domain, false);
        domain_unlock(domain);
    }
}

bool domains_have_blocked_commands(void)
{
    const struct domain *domain = LOAD(domains.newest);
    while (domain && !LOAD(domain->order.blocked_count))
        domain = domain->older;
    return domain;
}

uint64_t domains_count_host_functions(bool when_idle)
{
    uint64_t count = 0;
    for (const struct domain *domain = LOAD(domains.newest); domain; domain = domain->older)
        count += activity_count(&domain->host_functions, when_idle);
    return count;
}

static RARELY_CALLED void try_to_regain_sight(struct domain *domain)
{
    if (domain->is_lost_for_good || domain->order.blocked_count)
        return;
    domain_forget_pending(domain);
    domain->lost_at = ADD(sight_losses, 1);
    STORE(domain->is_lost, false);
}

void domain_forget_pending(struct domain *domain)
{
    domain->is_forgetting = true;
    order_complete_all_pending(&domain->order);
    domain->is_forgetting = false;
}

struct deferred *domain_defer(struct domain *domain, void (*run)(const struct deferred *), const struct side *earlier,
                              const struct access *later, struct run overlap)
{
    struct deferred *deferred = arena_alloc(sizeof *deferred);
    deferred->run = run;
    if (earlier)
        deferred->earlier = *earlier;
    deferred->later = access_side(later);
    deferred->domain = domain;
    deferred->overlap = overlap;
    signature_hold(deferred->earlier.origin.signature);
    signature_hold(deferred->later.origin.signature);
    list_append(&domain->deferred, &deferred->link);
    return deferred;
}

void domain_defer_data(struct domain *domain, void (*run)(const struct deferred *), void *data)
{
    struct deferred *deferred = arena_alloc(sizeof *deferred);
    deferred->run = run;
    deferred->context = domain->context;
    deferred->data = data;
    list_append(&domain->deferred, &deferred->link);
}

static RARELY_CALLED void unlock_and_run_deferred(struct domain *domain)
{
    struct link *link = domain->deferred.first;
    domain->deferred = (struct list){0};
    lock_drop(&domain->lock);
    while (link) {
        struct deferred *deferred = CONTAINER_OF(link, struct deferred, link);
        link = link->next;
        deferred->run(deferred);
        signature_drop(deferred->earlier.origin.signature);
        signature_drop(deferred->later.origin.signature);
        arena_free(deferred, sizeof *deferred);
    }
}

void domain_unlock(struct domain *domain)
{
    if (unlikely(domain->is_lost))
        try_to_regain_sight(domain);
    if (unlikely(!(domain->order.load | domain->order.blocked_count))) {
        STORE(domain->backlog.queue, NULL);
        domain->kernels.begun_when_idle = LOAD(domain->kernels.begun);
        domain->host_functions.begun_when_idle = LOAD(domain->host_functions.begun);
    }
    if (unlikely(domain->deferred.first))
        unlock_and_run_deferred(domain);
    else
        lock_drop(&domain->lock);
}
