/* The dlsym and dlclose hooks. */
#include "interpose/symbols.h"

#include "interpose/described/hooks.h"
#include "interpose/entry.h"
#include "tracer/events/locks.h"
#include "tracer/options/libraries.h"
#include "tracer/os/arch.h"
#include "tracer/os/module.h"
#include "tracer/os/system.h"
#include "tracer/os/unwind.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

typedef void *dlsym_function(void *, const char *);

static dlsym_function *next_dlsym(void)
{
    static dlsym_function *next;
    if (!LOAD(next))
        STORE(next, (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC_VERSION));
    return LOAD(next);
}

void *real_dlsym(void *handle, const char *name)
{
    void *symbol = next_dlsym()(handle, name);
    __asm__ volatile("" ::: "memory"); /* no tail call: RTLD_NEXT is to mean after us */
    return symbol;
}

/* From errno to where glibc keeps a thread's dlerror, which is equally far on every thread. 0 if unknown. */
static ptrdiff_t loader_error_distance;

static void *swap_loader_error(void *error)
{
    ptrdiff_t distance = LOAD(loader_error_distance);
    return distance ? __atomic_exchange_n((void **)((char *)&errno + distance), error, __ATOMIC_RELAXED) : NULL;
}

struct error_state errors_set_aside(void)
{
    return (struct error_state){errno, swap_loader_error(NULL)};
}

void errors_put_back(struct error_state saved)
{
    real_dlsym(RTLD_NEXT, "dlsym"); /* a success frees our own message, and unlike dlerror allocates nothing */
    swap_loader_error(saved.loader_error);
    errno = saved.number;
}

/* Not strncmp: other sanitizers hook that, and call dlsym before their hooks work. */
static bool has_prefix(const char *name, const char *prefix)
{
    while (*prefix && *name == *prefix)
        name++, prefix++;
    return !*prefix;
}

/* Before glibc 2.36, RTLD_NEXT finds the oldest version of a function, and these have changed since. */
static void *current_version(const char *name, void *symbol)
{
    static const struct {
        const char *prefix, *oldest, *current;
    } changed[] = {CHANGED_GLIBC_FUNCTIONS};
    for (size_t i = 0; i < COUNT_OF(changed) && !has_prefix(name, "pthread_cond_clockwait"); i++)
        if (has_prefix(name, changed[i].prefix) && symbol == dlvsym(RTLD_NEXT, name, changed[i].oldest))
            return dlvsym(RTLD_NEXT, name, changed[i].current);
    return symbol;
}

void *next_definition(const char *name)
{
    struct error_state saved = errors_set_aside();
    void *symbol = real_dlsym(RTLD_NEXT, name);
    errors_put_back(saved);
    return symbol;
}

/* RTLD_DEFAULT would start with us. */
void *first_definition(const char *name)
{
    struct error_state saved = errors_set_aside();
    void *symbol = real_dlsym(dlopen(NULL, RTLD_LAZY), name);
    errors_put_back(saved);
    return symbol;
}

void *definition_in(const char *library, const char *name)
{
    struct error_state saved = errors_set_aside();
    void *handle = library && library[0] ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *symbol = handle ? real_dlsym(handle, name) : NULL;
    if (handle)
        NEXT(dlclose)(handle);
    errors_put_back(saved);
    return module_is_ours((uintptr_t)symbol) ? NULL : symbol;
}

/* The dynamic loader passes over a symbol whose value is 0. */
void stop_exporting(const void *function)
{
    Dl_info info;
    ElfW(Sym) *symbol = NULL;
    if (!dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return;
    uintptr_t page = (uintptr_t)&symbol->st_value & -system_page_bytes();
    if (SYSTEM(mprotect, page, system_page_bytes(), PROT_READ | PROT_WRITE) != 0)
        return;
    symbol->st_value = 0;
    SYSTEM(mprotect, page, system_page_bytes(), PROT_READ);
}

static int return_absence(void)
{
    return ENOSYS;
}

static int set_absence(void)
{
    errno = ENOSYS;
    return -1;
}

/* What stands in for a function that glibc 2.28 lacks, or NULL for an older function. */
static void *stand_in_for(const char *name)
{
    static const struct {
        const char *prefix;
        int (*function)(void);
    } newer[] = {{"pthread_mutex_clock", return_absence},
                 {"pthread_rwlock_clock", return_absence},
                 {"pthread_cond_clock", return_absence},
                 {"pthread_clock", return_absence},
                 {"pidfd_", return_absence},
                 {"sem_clock", set_absence},
                 {"execveat", set_absence},
                 {"_Fork", set_absence}};
    for (size_t i = 0; i < COUNT_OF(newer); i++)
        if (has_prefix(name, newer[i].prefix))
            return newer[i].function;
    return NULL;
}

/* A program that probes for an absent function must not find our hook. A weak reference is bound to it already. */
static void resolve(struct next_definition *next)
{
    void *symbol = current_version(next->name, real_dlsym(RTLD_NEXT, next->name));
    void *own = symbol ? NULL : real_dlsym(RTLD_DEFAULT, next->name);
    if (module_is_ours((uintptr_t)own))
        stop_exporting(own);
    STORE(next->symbol, symbol ? symbol : stand_in_for(next->name));
}

extern struct next_definition __start_next_definitions[] __attribute__((visibility("hidden")));
extern struct next_definition __stop_next_definitions[] __attribute__((visibility("hidden")));

void *hooked_by(const char *name)
{
    for (const struct next_definition *next = __start_next_definitions; next < __stop_next_definitions; next++)
        if (strcmp(next->name, name) == 0)
            return LOAD(next->symbol);
    return NULL;
}

/* A look-up that fails allocates, and the caller may be the allocator. So only start-up, where `asked` is NULL, looks
 * for functions that may be absent. */
void next_definitions_resolve(const struct next_definition *asked)
{
    struct error_state saved = errors_set_aside();
    for (struct next_definition *next = __start_next_definitions; next < __stop_next_definitions; next++)
        if (!LOAD(next->symbol) && (!asked || next == asked || !stand_in_for(next->name)))
            resolve(next);
    errors_put_back(saved);
}

__attribute__((constructor)) static void prepare_hooks(void)
{
    next_definitions_resolve(NULL);
    struct error_state saved = errors_set_aside();
    char *loader_error = dlvsym(RTLD_NEXT, "__libc_dlerror_result", "GLIBC_PRIVATE");
    errors_put_back(saved);
    if (loader_error)
        STORE(loader_error_distance, loader_error - (char *)&errno);
}

EXPORTED int dlclose(void *handle)
{
    int result = NEXT(dlclose)(handle);
    unwind_forget_rules();
    on_library_closed();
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

static struct answer answer_for_unknown(void *handle, const char *name)
{
    for (struct api *const *api = __start_apis; name && handle != RTLD_NEXT && api < __stop_apis; api++) {
        void *symbol = (*api)->name_prefix && has_prefix(name, (*api)->name_prefix) ? real_dlsym(handle, name) : NULL;
        if (symbol && library_serves(module_file_name(symbol), (*api)->name, LIBRARY_LOADER))
            return (struct answer){.symbol = (*api)->bind_unknown(name, symbol)};
    }
    return (struct answer){.ask_instead = next_dlsym()};
}

struct answer answer_dlsym(void *handle, const char *name, const void *caller)
{
    described_look_again();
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
    else if (symbol && library_serves(module_file_name(symbol), entry->api->name, LIBRARY_LOADER))
        symbol = entry_bind(entry, symbol);
    return (struct answer){.symbol = symbol};
}
