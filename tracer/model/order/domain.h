/* The commands of one context, and the lock that guards them, their queues, events and storages. */
#ifndef TRACER_MODEL_ORDER_DOMAIN_H
#define TRACER_MODEL_ORDER_DOMAIN_H
#include "tracer/model/memory/storage.h"
#include "tracer/model/order/backlog.h"
#include "tracer/model/order/observer.h"

/* Work that was found under the lock but may call the driver or end an object. */
struct deferred {
    void (*run)(const struct deferred *deferred);
    const void *context;   /* the handle, with `data` */
    struct domain *domain; /* of `later` */
    struct side earlier, later;
    struct run overlap;
    void *data;
    struct link link;
};

/* Counts commands that may change memory which they do not name. */
struct activity {
    uint64_t begun; /* atomic */
    uint64_t begun_when_idle;
    bool may_outlast_waits; /* one may be under way at any time from now on. Atomic */
};

/* None has been under way between two counts that are equal, if the first is taken `when_idle` and none
 * `may_outlast_waits`. */
static inline uint64_t activity_count(const struct activity *activity, bool when_idle)
{
    return when_idle ? LOAD(activity->begun_when_idle) : LOAD(activity->begun);
}

/* For a command that is entered: the domain may have been idle since its call began. */
static inline void activity_count_again_if_idle(struct activity *activity)
{
    if (activity->begun_when_idle == LOAD(activity->begun))
        ADD(activity->begun, 1);
}

/* Reused but never freed: a thread may return from a wait after a callback has released the context. */
struct domain {
    struct lock lock;
    bool is_forgetting; /* commands complete although the program has not seen them do so */
    bool is_lost;       /* its order is not known, until no command is blocked any more */
    bool is_lost_for_good;
    bool has_failed_event; /* what depends on that ends with it, whatever else it waits for */
    uint64_t lost_at;      /* the count of sight_losses when it was last not known */
    struct order order;
    struct backlog backlog;
    const struct api *api;
    const struct observer *observer;
    const void *context;
    struct storage *host;
    struct list deferred;
    struct activity kernels, host_functions;
    struct domain *next_unused, *older;
};

/* `platform` tells contexts of different drivers apart. */
void context_attach(struct object *object, const void *platform, const struct observer *observer);
void context_died(struct object *object);

static inline struct domain *domain_of(const struct object *object)
{
    return likely(object) && likely(object->context) ? object->context->as_context.domain : NULL;
}

/* Only for what the commands in the backlog make no difference to. */
static inline void domain_lock_beside_backlog(struct domain *domain)
{
    lock_take(&domain->lock);
}

static inline void backlog_enter(struct domain *domain)
{
    if (unlikely(domain->backlog.commands.count))
        backlog_enter_slowly(domain);
}

static inline void domain_lock(struct domain *domain)
{
    domain_lock_beside_backlog(domain);
    backlog_enter(domain);
}

/* Also runs what was deferred. */
void domain_unlock(struct domain *domain);

/* The rest is called under the lock. `earlier` may be NULL. */
struct deferred *domain_defer(struct domain *domain, void (*run)(const struct deferred *), const struct side *earlier,
                              const struct access *later, struct run overlap);
void domain_defer_data(struct domain *domain, void (*run)(const struct deferred *), void *data);

/* Takes every pending command for complete, when we cannot know better. That hides faults, and invents none. */
void domain_forget_pending(struct domain *domain);

/* Something may have been ordered, awaited or enqueued unseen. What is pending is forgotten, what is blocked goes
 * unchecked, and the next command of each queue counts as waiting for something unknown. */
void domain_lose_sight(struct domain *domain, bool for_good);
void domains_lose_sight(const struct api *api); /* takes the locks */

/* These three need no lock. */
bool domains_have_blocked_commands(void);
uint64_t domains_count_host_functions(bool when_idle);
static inline bool domain_is_followed(const struct domain *domain)
{
    return likely(!LOAD(domain->is_lost)) && likely(!LOAD(domain->api->has_hidden_calls));
}

#endif
