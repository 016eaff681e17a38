#include "interpose/entry.h"

#include "interpose/symbols.h"
#include "interpose/thunks.h"
#include "tracer/options/libraries.h"
#include "tracer/os/map.h"
#include "tracer/os/module.h"
#include "tracer/os/signals.h"
#include "tracer/os/system.h"

#include <link.h>
#include <string.h>

#define HIDDEN __attribute__((visibility("hidden")))
extern struct entry __start_entries[] HIDDEN, __stop_entries[] HIDDEN;
extern char thunks[] HIDDEN, pass_unknown_through[] HIDDEN;

enum { EXIT_NO_SYMBOL = 127 };
_Static_assert(sizeof(struct binding) == BINDING_BYTES, "thunks.S indexes the bindings");

struct unknown_entry {
    struct entry entry;
    bool may_create_or_wait;
    unsigned noted_in; /* process.generation */
};

THREAD_LOCAL const struct binding *entered_through;
struct binding bindings[THUNK_COUNT];
static struct map bindings_by_real;
static FORK_RESET struct lock binding_lock;

/* Not strcmp: other sanitizers hook that, and call dlsym before their hooks work. */
static bool same_name(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

struct entry *entry_find(const struct api *api, const char *name)
{
    for (struct entry *entry = __start_entries; entry < __stop_entries; entry++)
        if ((!api || entry->api == api) && same_name(entry->name, name))
            return entry;
    return NULL;
}

static const char *library_at(const void *address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map->l_name : NULL;
}

/* For an address that we keep for good. */
static void keep_loaded(const void *function)
{
    const char *library = library_at(function);
    if (library && library[0])
        dlopen(library, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/* A library that was opened RTLD_LOCAL brings the loader in a scope that RTLD_NEXT does not search. */
static void *search(const struct api *api, const char *name, const void *caller)
{
    struct error_state saved = errors_set_aside();
    void *real = real_dlsym(RTLD_NEXT, name);
    if (!real)
        real = definition_in(library_at(caller), name);
    if (!real)
        real = definition_in(api->soname, name);
    for (const struct entry *other = __start_entries; !real && other < __stop_entries; other++)
        if (other->api == api && LOAD(other->real))
            real = definition_in(library_at(other->real), name);
    keep_loaded(real);
    errors_put_back(saved);
    return real;
}

void *entry_resolve(struct entry *entry, const void *caller)
{
    if (!LOAD(entry->real))
        STORE(entry->real, search(entry->api, entry->name, caller));
    return LOAD(entry->real);
}

void *entry_resolve_or_exit(struct entry *entry, const void *caller)
{
    void *real = entry_resolve(entry, caller);
    program_handles_signals(); /* the first call of any function may start a driver */
    if (!real) {
        system_complain("the program calls %s, but no library that it has loaded defines it", entry->name);
        process_end_now(EXIT_NO_SYMBOL);
    }
    return real;
}

void *entry_real_for_caller(struct entry *entry, const void *caller)
{
    static struct map reals;
    const char *library = entered_through ? NULL : library_at(caller);
    void *usual = entry_real(entry, caller);
    if (!library)
        return usual;
    uint64_t key = hash_bytes((uintptr_t)entry, library, strlen(library));
    void *real = map_find(&reals, key);
    if (real)
        return real;
    struct error_state saved = errors_set_aside();
    /* Another preloaded tool keeps its place. */
    real = library_serves(library_at(usual), entry->api->name, LIBRARY_LOADER) ? definition_in(library, entry->name)
                                                                               : NULL;
    keep_loaded(real);
    errors_put_back(saved);
    lock_take(&binding_lock);
    map_publish(&reals, key, real ? real : usual);
    lock_drop(&binding_lock);
    return real ? real : usual;
}

static int unsupported(void)
{
    return -1;
}

void *api_function(const struct api *api, const char *name)
{
    /* With no export of ours ever called, the program got its functions through dlsym. */
    const void *loader = NULL;
    for (unsigned i = 0; !loader && i < THUNK_COUNT && LOAD(bindings[i].entry); i++)
        if (bindings[i].entry->api == api &&
            library_serves(module_file_name(bindings[i].real), api->name, LIBRARY_LOADER))
            loader = bindings[i].real;
    void *function = search(api, name, loader);
    return function ? function : (void *)unsupported;
}

static void *existing_thunk(const char *name, void *real)
{
    const struct binding *binding;
    MAP_EACH_WITH (binding, bindings_by_real, (uintptr_t)real)
        if (same_name(binding->entry->name, name))
            return thunks + (binding - bindings) * THUNK_BYTES;
    return NULL;
}

static void *thunk_for(const struct entry *entry, void *real)
{
    lock_take(&binding_lock);
    if (!existing_thunk(entry->name, real) && bindings_by_real.count < THUNK_COUNT) {
        struct binding *binding = &bindings[bindings_by_real.count];
        *binding = (struct binding){entry->wrapper, real, NULL};
        STORE(binding->entry, entry);
        map_publish(&bindings_by_real, (uintptr_t)real, binding);
    }
    lock_drop(&binding_lock);
    void *thunk = existing_thunk(entry->name, real);
    if (!thunk)
        note_unchecked(NOWHERE, NOWHERE, "the program asked for over %d function addresses: calls of %s go unseen",
                       THUNK_COUNT, entry->name);
    return thunk ? thunk : real;
}

void *entry_bind(struct entry *entry, void *real)
{
    if (!real || !entry->wrapper || module_is_ours((uintptr_t)real))
        return real;
    return real == LOAD(entry->real) ? entry->wrapper : thunk_for(entry, real);
}

void *entry_bind_name(struct api *api, const char *name, void *real, bool may_create_or_wait)
{
    if (!real || module_is_ours((uintptr_t)real))
        return real;
    struct entry *entry = entry_find(api, name);
    if (entry)
        return entry_bind(entry, real);
    void *thunk = existing_thunk(name, real);
    if (thunk)
        return thunk;
    struct unknown_entry *unknown = arena_alloc(sizeof *unknown);
    unknown->entry = (struct entry){.api = api, .name = arena_copy_string(name), .wrapper = pass_unknown_through};
    unknown->may_create_or_wait = may_create_or_wait;
    return thunk_for(&unknown->entry, real);
}

/* Called by pass_unknown_through, which then jumps to the result. */
void *note_unknown_call(const void *caller)
{
    const struct binding *binding = entered_through;
    struct unknown_entry *unknown = CONTAINER_OF(binding->entry, struct unknown_entry, entry);
    entered_through = NULL;
    if (!LOAD(process.checking) || interrupts_own_work() || thread_self()->in_driver)
        return binding->real;
    if (LOAD(unknown->noted_in) != process.generation) {
        STORE(unknown->noted_in, process.generation);
        note_unknown_function(unknown->entry.name, place_of_stack(stack_capture(caller)),
                              "is unknown to xpusan and was passed through", unknown->may_create_or_wait);
    }
    if (unknown->may_create_or_wait)
        on_unknown_call(unknown->entry.api);
    return binding->real;
}
