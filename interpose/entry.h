/* The entry points that we wrap, and the real functions behind them. Any thread may call this, under no lock of ours.
 *
 * The program reaches a wrapper through an exported symbol, or through an address that dlsym or an API's getter gave
 * it. Such an address may stand for another real function than the symbol does, one for each driver. It is then a
 * thunk, which tells the wrapper which. */
#ifndef INTERPOSE_ENTRY_H
#define INTERPOSE_ENTRY_H
#include "tracer/events/events.h"

struct entry {
    struct api *api;
    const char *name;
    void *wrapper; /* NULL for a function that needs no checks */
    void *real;
    bool is_exported;
};

/* Defines entry_NAME and lists it. */
#define DEFINE_ENTRY(api, name, wrapper, is_exported) \
    static struct entry entry_##name                  \
        __attribute__((used, section("entries"), aligned(8))) = {&(api), #name, (void *)(wrapper), NULL, is_exported}

/* thunks.S knows the layout. */
struct binding {
    void *wrapper;
    void *real;
    const struct entry *entry;
};

extern THREAD_LOCAL const struct binding *entered_through;

void *entry_resolve_or_exit(struct entry *entry, const void *caller);

/* A wrapper calls this once, first. */
ALWAYS_INLINE void *entry_real(struct entry *entry, const void *caller)
{
    const struct binding *binding = entered_through;
    if (unlikely(binding) && binding->entry == entry) {
        entered_through = NULL;
        return binding->real;
    }
    void *real = LOAD(entry->real);
    return likely(real) ? real : entry_resolve_or_exit(entry, caller);
}

/* The same for a library of which a process may have two versions: each caller gets the one that it is linked to. */
void *entry_real_for_caller(struct entry *entry, const void *caller);

/* For a short cut: the same if that takes no more than a look, or else NULL. */
ALWAYS_INLINE void *entry_real_at_hand(const struct entry *entry)
{
    return likely(!entered_through) ? LOAD(entry->real) : NULL;
}

/* `api` may be NULL for any. */
struct entry *entry_find(const struct api *api, const char *name);

/* What the symbol would be bound to without us, or NULL. `caller` is in the module that refers to it. */
void *entry_resolve(struct entry *entry, const void *caller);

/* For our own calls: a function of an API that the program has called already. Where the library is too old
 * to have it, this is a function that returns the status -1. */
void *api_function(const struct api *api, const char *name);

/* The address to give the program instead of `real`. */
void *entry_bind(struct entry *entry, void *real);

/* The same by name. Calls of a function that we do not know are passed through and noted as unchecked. */
void *entry_bind_name(struct api *api, const char *name, void *real, bool may_create_or_wait);

#endif
