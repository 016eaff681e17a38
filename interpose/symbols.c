/* The dlsym and dlclose hooks. */
#include "interpose/symbols.h"

#include "interpose/entry.h"
#include "tracer/base/module.h"
#include "tracer/base/unwind.h"

#include <errno.h>

typedef void *dlsym_function(void *, const char *);

static dlsym_function *next_dlsym(void)
{
    static dlsym_function *next;
    if (!LOAD(next))
        STORE(next, (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"));
    return LOAD(next);
}

void *real_dlsym(void *handle, const char *name)
{
    void *symbol = next_dlsym()(handle, name);
    __asm__ volatile("" ::: "memory"); /* no tail call: RTLD_NEXT is to mean after us */
    return symbol;
}

void *next_definition(const char *name)
{
    int saved_errno = errno;
    void *symbol = real_dlsym(RTLD_NEXT, name);
    errno = saved_errno;
    return symbol;
}

int real_dlclose(void *handle)
{
    return NEXT(dlclose)(handle);
}

EXPORTED int dlclose(void *handle)
{
    int result = real_dlclose(handle);
    unwind_forget_rules();
    return result;
}

struct answer {
    void *symbol;
    dlsym_function *ask_instead;
};

/* A probe for an absent loader must not find our wrapper. Failing to find it after us also sets dlerror. */
static void *unless_absent(struct entry *entry, const void *caller)
{
    return entry_resolve(entry, caller) ? entry->wrapper : real_dlsym(RTLD_NEXT, entry->name);
}

static struct answer answer_for_scope(void *handle, struct entry *entry, const void *caller)
{
    bool finds_ours = entry->is_exported && (handle == RTLD_DEFAULT || !module_file_name(caller)[0]);
    if (finds_ours && !entry_resolve(entry, caller))
        return (struct answer){.symbol = unless_absent(entry, caller)};
    return (struct answer){.ask_instead = next_dlsym()};
}

/* Not strncmp: other sanitizers hook that, and call dlsym before their hooks work. */
static bool has_prefix(const char *name, const char *prefix)
{
    while (*prefix && *name == *prefix)
        name++, prefix++;
    return !*prefix;
}

static struct answer answer_for_unknown(void *handle, const char *name)
{
    for (struct api *const *api = __start_apis; name && handle != RTLD_NEXT && api < __stop_apis; api++) {
        void *symbol = (*api)->name_prefix && has_prefix(name, (*api)->name_prefix) ? real_dlsym(handle, name) : NULL;
        if (symbol && module_name_matches(module_file_name(symbol), (*api)->loaders))
            return (struct answer){.symbol = (*api)->bind_unknown(name, symbol)};
    }
    return (struct answer){.ask_instead = next_dlsym()};
}

struct answer answer_dlsym(void *handle, const char *name, const void *caller)
{
    bool is_scope = handle == RTLD_DEFAULT || handle == RTLD_NEXT;
    struct entry *entry = name ? entry_find(NULL, name) : NULL;
    if (!entry)
        return answer_for_unknown(handle, name);
    if (!entry->wrapper)
        return (struct answer){.ask_instead = next_dlsym()};
    if (is_scope)
        return answer_for_scope(handle, entry, caller);
    void *symbol = real_dlsym(handle, name);
    if (symbol == entry->wrapper)
        symbol = unless_absent(entry, caller);
    /* Loaders look up the same names in their drivers and layers. */
    else if (symbol && module_name_matches(module_file_name(symbol), entry->api->loaders))
        symbol = entry_bind(entry, symbol);
    return (struct answer){.symbol = symbol};
}
