/* Gets the descriptions, and finds the libraries that they are for. */
#include "interpose/described/described.h"
#include "interpose/described/hooks.h"
#include "tracer/events/process.h"
#include "tracer/os/helper.h"
#include "tracer/os/module.h"
#include "tracer/os/system.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct described described;

/* These are guarded by dl_iterate_phdr's lock. */
static ARRAY(struct bound_module {
    uintptr_t base;
    uint64_t path_hash;
    const ElfW(Addr) * witness;
}) bound;
static unsigned long long searched_loads;
static bool was_loaded[MOST_DESCRIBED_LIBRARIES];

static bool is_from_launcher;

static bool read_from_launcher(struct descriptions *all)
{
    char path[PATH_MAX];
    if (!process.run_folder)
        return false;
    snprintf(path, sizeof path, "%s/" DESCRIPTIONS_FILE, process.run_folder);
    return system_read_file(path, (char *)all, sizeof *all + 1) == sizeof *all &&
           strcmp(all->sources, process.options.describe) == 0;
}

static bool go_to_start(void)
{
    SYSTEM(chdir, process.start_folder);
    return true;
}

static void ask_for(struct descriptions *all)
{
    const char *words[] = {"xpusan", DESCRIPTIONS_FLAG, process.options.describe, NULL, NULL};
    if (ask_command(words, &(struct question){.answer = all, .answer_bytes = sizeof *all}))
        return;
    words[3] = "check"; /* an answer comes without the complaints */
    if (helper_run(&(struct helper_run){"bin/xpusan", words, .prepare = go_to_start}) != EXIT_OWN_FAILURE)
        system_complain("could not ask the xpusan command for the descriptions: start the program with it");
    process_end_now(EXIT_OWN_FAILURE);
}

static const char *without_parameters(const char *name)
{
    return arena_copy_string(name_printf("%.*s", (int)strcspn(name, "("), name).text);
}

static void make_type(struct handle_type *type, const struct descriptions *all, const struct described_type *said)
{
    struct api *api = &described.families[said->library].api;
    const char *name = all->text + said->name;
    type->said = said;
    type->prefix[0] = (char)((*name | ' ') >= 'a' && (*name | ' ') <= 'z' ? *name & ~' ' : 'H');
    type->object = (struct object_type){api, name, name, type->prefix,
                                        .destroyer = said->destroyer ? without_parameters(all->text + said->destroyer)
                                                                     : "its destroy function"};
    type->lock = (struct lock_type){api->name, name, type->prefix, .relock = RELOCK_HANGS};
}

static void read_descriptions(void)
{
    struct descriptions *all = arena_alloc(sizeof *all + 1);
    is_from_launcher = read_from_launcher(all);
    if (!is_from_launcher)
        ask_for(all);
    described.families = arena_alloc(all->library_count * sizeof *described.families);
    described.types = arena_alloc((all->type_count + 1) * sizeof *described.types);
    for (unsigned i = 0; i < all->library_count; i++)
        described.families[i].api.name = all->text + all->libraries[i].api;
    for (unsigned i = 0; i < all->type_count; i++)
        make_type(&described.types[i], all, &all->types[i]);
    described.has_wide_vectors = wide_vectors_exist();
    unwind_call_through = (uintptr_t)described_thunks_returns;
    STORE(described.all, all);
}

static void mark_as_loaded(unsigned library)
{
    char path[PATH_MAX];
    was_loaded[library] = true;
    if (!is_from_launcher)
        return;
    snprintf(path, sizeof path, LOADED_MARK, process.run_folder, library);
    long file = SYSTEM(openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (file >= 0)
        SYSTEM(close, file);
}

/* The record of this module. One that was unloaded and has come back to its old place has lost our changes. */
static struct bound_module *unless_bound(const struct dl_phdr_info *module)
{
    struct bound_module key = {module->dlpi_addr, hash_text(module->dlpi_name), NULL};
    ARRAY_EACH (known, bound) {
        if (known->base != key.base || known->path_hash != key.path_hash)
            continue;
        bool is_new = known->witness && (!system_can_read(known->witness, sizeof *known->witness) ||
                                         !module_is_ours(known->base + *known->witness));
        return is_new ? known : NULL;
    }
    return memcpy(ARRAY_NEXT(bound), &key, sizeof key);
}

static void bind_module(const struct dl_phdr_info *module)
{
    const struct descriptions *all = described.all;
    struct bound_module *record = NULL;
    for (unsigned i = 0; i < all->library_count; i++) {
        if (!library_fits(all->text + all->libraries[i].patterns, module->dlpi_name))
            continue;
        if (!record && !(record = unless_bound(module)))
            return;
        mark_as_loaded(i);
        const ElfW(Addr) *witness = bind_library(&all->libraries[i], module);
        record->witness = witness ? witness : record->witness;
    }
}

static int search_module(struct dl_phdr_info *module, size_t size, void *has_begun)
{
    (void)size;
    struct dl_find_object found;
    if (!*(bool *)has_begun) {
        if (module->dlpi_adds == searched_loads)
            return 1;
        searched_loads = module->dlpi_adds;
    }
    *(bool *)has_begun = true;
    if (_dl_find_object((void *)module->dlpi_phdr, &found) != 0) /* another thread is still relocating it */
        searched_loads = 0;
    else if (module->dlpi_name[0] && !module_is_ours((uintptr_t)module->dlpi_phdr))
        bind_module(module);
    return 0;
}

static void search(void)
{
    int saved_errno = errno;
    if (LOAD(process.checking) && !interrupts_own_work())
        dl_iterate_phdr(search_module, &(bool){false});
    errno = saved_errno;
}

void described_look_again(void)
{
    /* A forked child may have inherited the lock of the module list. */
    if (unlikely(LOAD(described.all)) && process.generation == 1)
        search();
}

/* Not strncmp: another sanitizer's hook on that may not work yet. */
static bool has_prefix(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

static bool may_be_wanted(void)
{
    for (char **setting = environ; setting && *setting; setting++)
        if (has_prefix(*setting, OPTIONS_VARIABLE "="))
            for (const char *at = *setting; *at; at++)
                if (has_prefix(at, "describe="))
                    return true;
    return false;
}

__attribute__((constructor)) static void start(void)
{
    static bool started;
    if (__atomic_exchange_n(&started, true, __ATOMIC_ACQ_REL) || !may_be_wanted())
        return;
    process_start();
    if (!process.options.describe[0])
        return;
    read_descriptions();
    search();
}

/* Each module's start-up code calls this if it exists, after relocation and before the constructors. A hook on dlopen
 * would come too late for those, and would change whose search path dlopen uses. */
EXPORTED void __gmon_start__(void);
void __gmon_start__(void)
{
    if (LOAD(described.all))
        search();
    else if (environ)
        start();
}

/* The launcher answers for a whole run, in which most processes may have no use for the library. */
__attribute__((destructor)) static void note_unloaded(void)
{
    const struct descriptions *all = described.all;
    if (!all || is_from_launcher || process.generation > 1 || interrupts_own_work())
        return;
    for (unsigned i = 0; i < all->library_count; i++)
        if (library_was_missed(all, i, was_loaded))
            note_unchecked(NOWHERE, NOWHERE, NEVER_LOADED, all->text + all->libraries[i].patterns);
}
