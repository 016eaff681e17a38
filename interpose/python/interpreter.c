#include "interpose/python/interpreter.h"

#include "tracer/events/stacks.h"
#include "tracer/os/module.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

struct interpreter *interpreter;
static const struct link_map *examined; /* the first CPython, whether or not we can read it */

static const void *dynamic_table(const struct link_map *module, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) /* the loader relocates these only where it may write */
            return (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < module->l_addr ? module->l_addr : 0));
    return NULL;
}

/* What the module itself defines, by its GNU hash table. dlsym would wait for another thread's dlopen. */
static void *definition(const struct link_map *module, const char *name)
{
    const struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
        ElfW(Addr) filter[];
    } *table = dynamic_table(module, DT_GNU_HASH);
    if (!table || !table->bucket_count)
        return NULL;
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    uint32_t hash = 5381, link = 0;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + *letter;
    for (uint32_t index = buckets[hash % table->bucket_count]; index && !(link & 1); index++) {
        link = buckets[table->bucket_count + index - table->first_symbol];
        const ElfW(Sym) *symbol = (const ElfW(Sym) *)dynamic_table(module, DT_SYMTAB) + index;
        if ((link | 1) == (hash | 1) && symbol->st_shndx != SHN_UNDEF &&
            !strcmp((const char *)dynamic_table(module, DT_STRTAB) + symbol->st_name, name))
            return (void *)(module->l_addr + symbol->st_value);
    }
    return NULL;
}

static void *definition_of_either(const struct link_map *module, const char *name, const char *older_name)
{
    void *found = definition(module, name);
    return found ? found : definition(module, older_name);
}

void interpreter_give_up(const char *reason)
{
    char note[200];
    snprintf(note, sizeof note, "stacks have no Python frames: %s", reason);
    stacks_note(arena_copy_string(note));
    STORE(interpreter, NULL);
}

/* `version` starts as "3.12.4 ". The layout still changes between alphas and betas, and up to 3.12 a build that traces
 * references has larger objects. */
static const struct python_layout *layout_for(const struct link_map *module, const char *version)
{
    enum { LAST_WITH_LARGER_OBJECTS = 12 };
    unsigned minor = 0;
    if (strncmp(version, "3.", 2) != 0)
        return NULL;
    for (version += 2; *version >= '0' && *version <= '9'; version++)
        minor = 10 * minor + (*version - '0');
    char stage = version[strspn(version, ".0123456789")];
    if (stage == 'a' || stage == 'b' ||
        (minor <= LAST_WITH_LARGER_OBJECTS && definition(module, "_Py_ForgetReference")))
        return NULL;
    return python_layout_of(minor, definition(module, "_Py_DecRefShared") != NULL);
}

static bool look_in(const struct link_map *module)
{
    const char *(*get_version)(void) = definition(module, "Py_GetVersion");
    const struct link_map *none = NULL;
    if (!get_version ||
        !__atomic_compare_exchange_n(&examined, &none, module, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return false;
    const char *version = get_version();
    const struct python_layout *layout = layout_for(module, version);
    struct interpreter found = {
        .own_thread_state = definition(module, "PyGILState_GetThisThreadState"),
        .running_thread_state =
            definition_of_either(module, "PyThreadState_GetUnchecked", "_PyThreadState_UncheckedGet"),
        .is_finalizing = definition_of_either(module, "Py_IsFinalizing", "_Py_IsFinalizing"),
        .evaluator = (uintptr_t)definition(module, "_PyEval_EvalFrameDefault"),
        .module = module_frame((uintptr_t)get_version + 1).module,
    };
    if (!layout || !found.own_thread_state || !found.running_thread_state || !found.is_finalizing || !found.evaluator) {
        char reason[100];
        snprintf(reason, sizeof reason, "xpusan does not know this build of Python %.*s", (int)strcspn(version, " "),
                 version);
        interpreter_give_up(reason);
        return false;
    }
    found.layout = *layout;
    STORE(interpreter, memcpy(arena_alloc(sizeof found), &found, sizeof found));
    return true;
}

static const struct link_map *module_at(uintptr_t address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

bool interpreter_look_in(uintptr_t address)
{
    const struct link_map *module = LOAD(examined) ? NULL : module_at(address);
    return module && look_in(module);
}

bool interpreter_look_everywhere(void)
{
    const struct link_map *module = module_at((uintptr_t)module_at);
    while (module && module->l_prev)
        module = module->l_prev;
    while (module && !look_in(module))
        module = module->l_next;
    return module != NULL;
}

void interpreter_forget_if_unloaded(void)
{
    const struct interpreter *known = LOAD(interpreter);
    if (!known || module_frame(known->evaluator + 1).module == known->module)
        return;
    STORE(interpreter, NULL);
    STORE(examined, NULL);
}
