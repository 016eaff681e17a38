/* The commands of one context, and the lock that guards them, their queues, events and storages. */
#ifndef TRACER_MODEL_ORDER_DOMAIN_H
#define TRACER_MODEL_ORDER_DOMAIN_H
#include "tracer/model/memory/storage.h"

/* Work that was found under the lock but may call the driver or end an object. */
struct deferred {
    void (*run)(const struct deferred *deferred);
    const void *context; /* the handle */
    struct side earlier, later;
    struct run overlap;
    void *data;
    struct link link;
};

/* Counts commands that may change memory which they do not name. */
struct activity {
    uint64_t begun; /* atomic */
    uint64_t begun_when_idle;
};

/* Reused but never freed: a thread may return from a wait after a callback has released the context. */
struct domain {
    struct lock lock;
    bool is_forgetting; /* commands complete although the program has not seen them do so */
    struct order order;
    const void *context;
    struct storage *host; /* all plain host memory, by address */
    struct list deferred;
    struct activity kernels, host_functions;
    struct domain *next_unused;
};

/* `platform` tells contexts of different drivers apart. */
void context_attach(struct object *object, const void *platform);
void context_died(struct object *object);

static inline struct domain *domain_of(const struct object *object)
{
    return object && object->context ? object->context->as_context.domain : NULL;
}

static inline void domain_lock(struct domain *domain)
{
    lock_take(&domain->lock);
}

/* Also runs what was deferred. */
void domain_unlock(struct domain *domain);

/* The rest is called under the lock. `earlier` may be NULL. */
void domain_defer(struct domain *domain, void (*run)(const struct deferred *), const struct side *earlier,
                  const struct access *later, struct run overlap);
void domain_defer_data(struct domain *domain, void (*run)(const struct deferred *), void *data);

/* Takes every pending command for complete, when we cannot know better. That hides faults, and invents none. */
void domain_forget_pending(struct domain *domain);

#endif
