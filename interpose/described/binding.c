/* Puts thunks in the place of a library's described functions.
 *
 * Their entries in its symbol table are changed, so all that is bound from then on gets the thunks: lazy calls, dlsym,
 * and modules that are loaded later. The addresses that relocations have stored already are replaced. */
#include "interpose/described/described.h"
#include "interpose/dynamic.h"
#include "interpose/entry.h"
#include "tracer/os/module.h"
#include "tracer/os/roomy_stack.h"

#include <libiberty/demangle.h>
#include <string.h>
#include <sys/auxv.h>

enum { LONGEST_DEMANGLED_NAME = 1 << 14 };

extern const ElfW(Ehdr) __ehdr_start HIDDEN;

struct hook hooks[DESCRIBED_THUNK_COUNT];
static unsigned hook_count;

struct candidate {
    const ElfW(Sym) * symbol;
    const char *name;
    size_t match; /* as first_name_for gives it */
    void *real, *thunk;
};

struct binder {
    const struct described_library *library;
    const struct dl_phdr_info *module;
    struct family *family;
    const char **names; /* of the library's described functions */
    ARRAY(struct candidate) candidates;
    struct map by_real;
    const char *failure;
};

static void overwrite(struct binder *binder, const struct dl_phdr_info *module, const void *place, uintptr_t word)
{
    if (!module_overwrite(module, place, word))
        binder->failure = "the system does not let its tables be changed";
}

static bool is_function(const ElfW(Sym) * symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_value && (type == STT_FUNC || type == STT_GNU_IFUNC);
}

/* Our own hook on it would be handed the thunk for the real function. */
static bool is_hooked_already(const char *name)
{
    struct dynamic own = read_dynamic((uintptr_t)&__ehdr_start, _DYNAMIC);
    for (size_t i = 0, count = dynamic_symbol_count(&own); i < count; i++)
        if (is_function(&own.symbols[i]) && strcmp(own.names + own.symbols[i].st_name, name) == 0)
            return true;
    return entry_find(NULL, name) != NULL;
}

struct demangled {
    size_t length;
    char text[LONGEST_DEMANGLED_NAME + 1];
};

static void append(const char *part, size_t length, void *argument)
{
    struct demangled *name = argument;
    length = smaller(length, LONGEST_DEMANGLED_NAME - name->length);
    memcpy(name->text + name->length, part, length);
    name->text[name->length += length] = '\0';
}

/* This demangler allocates nothing. c++filt spells std::string out and nm does not, so both are tried. */
static size_t match_of(const struct binder *binder, const char *symbol, bool has_cxx_names)
{
    size_t count = binder->library->function_count, match = first_name_for(symbol, binder->names, count);
    for (int verbose = 0; has_cxx_names && !match && verbose <= 1; verbose++) {
        struct demangled name;
        name.length = 0;
        int style = DMGL_PARAMS | DMGL_ANSI | (verbose ? DMGL_VERBOSE : 0);
        if (!cplus_demangle_v3_callback(symbol, style, append, &name) || !name.length)
            break;
        match = first_name_for(name.text, binder->names, count);
        if (!strstr(name.text, "std::"))
            break;
    }
    return match;
}

static void find_candidates(void *argument)
{
    struct binder *binder = argument;
    struct dynamic dynamic = dynamic_of(binder->module);
    bool has_cxx_names = false;
    binder->failure = NULL;
    for (size_t i = 0; i < binder->library->function_count; i++)
        has_cxx_names |= strpbrk(binder->names[i], ":(") != NULL;
    for (size_t i = 0, count = dynamic_symbol_count(&dynamic); i < count; i++) {
        const char *name = dynamic.names + dynamic.symbols[i].st_name;
        if (is_function(&dynamic.symbols[i]))
            *ARRAY_NEXT(binder->candidates) =
                (struct candidate){&dynamic.symbols[i], name, .match = match_of(binder, name, has_cxx_names)};
    }
}

static bool only_uses(const struct described_function *function, const struct effect *effects)
{
    for (const struct effect *effect = effects; effect < effects + function->effect_count; effect++)
        if (effect->verb != VERB_USES || effect->object.source != FROM_PARAMETER ||
            effect->object.index >= REGISTER_PARAMETERS || function->returns_struct)
            return false;
    return true;
}

static const char *shown_name(const char *described_as, const char *symbol)
{
    int length = (int)strcspn(described_as, "(");
    bool is_pattern = memchr(described_as, '*', length);
    return arena_copy_string(is_pattern ? symbol : name_printf("%.*s", length, described_as).text);
}

/* A library that is loaded again at its old place gets its old hooks. */
static struct hook *hook_for(struct binder *binder, const struct candidate *candidate)
{
    const struct descriptions *all = described.all;
    const struct described_function *function = &all->functions[binder->library->first_function + candidate->match - 1];
    struct dl_find_object found = {0};
    for (struct hook *hook = hooks; hook < hooks + hook_count; hook++)
        if (hook->real == candidate->real && hook->function == function)
            return hook;
    if (hook_count == DESCRIBED_THUNK_COUNT)
        return NULL;
    _dl_find_object(candidate->real, &found);
    const struct effect *effects = &all->effects[function->first_effect];
    hooks[hook_count] = (struct hook){candidate->real,
                                      function,
                                      effects,
                                      binder->family,
                                      shown_name(all->text + function->name, candidate->name),
                                      (uintptr_t)found.dlfo_map_start,
                                      (uintptr_t)found.dlfo_map_end,
                                      only_uses(function, effects)};
    return &hooks[hook_count++];
}

static void bind_symbol(struct binder *binder, struct candidate *candidate)
{
    uintptr_t base = binder->module->dlpi_addr;
    ElfW(Sym) changed = *candidate->symbol;
    candidate->real = (void *)(base + changed.st_value);
    if (module_is_ours((uintptr_t)candidate->real) || is_hooked_already(candidate->name)) {
        note_unchecked(NOWHERE, NOWHERE, "%s is checked already, so its line in a description was ignored",
                       candidate->name);
        return;
    }
    if (ELF64_ST_TYPE(changed.st_info) == STT_GNU_IFUNC)
        candidate->real = ((void *(*)(unsigned long))candidate->real)(getauxval(AT_HWCAP));
    const struct hook *hook = hook_for(binder, candidate);
    if (!hook) {
        binder->failure = "too many functions are described";
        return;
    }
    candidate->thunk = described_thunks + (hook - hooks) * THUNK_BYTES;
    map_add(&binder->by_real, (uintptr_t)candidate->real, candidate);
    uintptr_t with_type;
    changed.st_info = ELF64_ST_INFO(ELF64_ST_BIND(changed.st_info), STT_FUNC);
    memcpy(&with_type, &changed, sizeof with_type);
    if (changed.st_info != candidate->symbol->st_info)
        overwrite(binder, binder->module, candidate->symbol, with_type);
    overwrite(binder, binder->module, &candidate->symbol->st_value, (uintptr_t)candidate->thunk - base);
}

/* Functions with the same code may share an address, so the name counts too where there is one. */
static void rebind(struct binder *binder, const struct dl_phdr_info *module, const uintptr_t *slot, const char *name)
{
    const struct candidate *candidate;
    if ((uintptr_t)slot % sizeof *slot)
        return;
    MAP_EACH_WITH (candidate, binder->by_real, LOAD(*slot))
        if (!name || strcmp(name, candidate->name) == 0)
            break;
    if (candidate)
        overwrite(binder, module, slot, (uintptr_t)candidate->thunk);
}

static int rebind_module(struct dl_phdr_info *module, size_t size, void *binder)
{
    (void)size;
    if (module_is_ours((uintptr_t)module->dlpi_phdr) || !is_relocated(module))
        return 0;
    struct dynamic dynamic = dynamic_of(module);
    RELOCATIONS_EACH (row, dynamic) {
        const ElfW(Sym) *symbol = &dynamic.symbols[ELF64_R_SYM(row->r_info)];
        const uintptr_t *slot = (const uintptr_t *)(module->dlpi_addr + row->r_offset);
        unsigned type = ELF64_R_TYPE(row->r_info);
        if (relocation_binds_symbol(type) || relocation_stores_address(type))
            rebind(binder, module, slot, dynamic.names + symbol->st_name);
        for (size_t word = 0; relocation_copies(type) && word < symbol->st_size / sizeof *slot; word++)
            rebind(binder, module, slot + word, NULL);
    }
    return 0;
}

static void note_missing(struct binder *binder)
{
    const struct described_function *functions = &described.all->functions[binder->library->first_function];
    bool is_found[MOST_DESCRIBED_FUNCTIONS + 1] = {false};
    ARRAY_EACH (candidate, binder->candidates)
        is_found[candidate->match] = true;
    for (size_t i = 0; i < binder->library->function_count; i++)
        if (!is_found[i + 1] && !functions[i].is_optional)
            note_unchecked(NOWHERE, NOWHERE, "%s is described, but %s exports no such function", binder->names[i],
                           binder->module->dlpi_name);
}

static bool may_try_a_lock(const char *name)
{
    return strcasestr(name, "try") || strcasestr(name, "test") || strcasestr(name, "timed");
}

const ElfW(Addr) * bind_library(const struct described_library *library, const struct dl_phdr_info *module)
{
    const struct descriptions *all = described.all;
    const ElfW(Addr) *witness = NULL;
    size_t names_bytes = (library->function_count + 1) * sizeof(char *);
    struct binder binder = {library, module, &described.families[library->first_of_file],
                            .names = arena_alloc(names_bytes)};
    for (size_t i = 0; i < library->function_count; i++)
        binder.names[i] = all->text + all->functions[library->first_function + i].name;
    binder.failure = "there is no memory to read its symbols";
    run_on_roomy_stack(find_candidates, &binder);
    ARRAY_EACH (candidate, binder.candidates) {
        if (candidate->match && !binder.failure)
            bind_symbol(&binder, candidate);
        else if (may_try_a_lock(candidate->name))
            STORE(binder.family->may_lock_unseen, true);
        witness = candidate->thunk ? &candidate->symbol->st_value : witness;
    }
    if (witness)
        dl_iterate_phdr(rebind_module, &binder);
    if (binder.failure) {
        STORE(binder.family->is_off, true);
        STORE(binder.family->api.keeps_until_exit, true);
        note_unchecked(NOWHERE, NOWHERE, "%s is not checked: %s", module->dlpi_name, binder.failure);
    } else {
        note_missing(&binder);
    }
    map_clear(&binder.by_real);
    ARRAY_FREE(binder.candidates);
    arena_free(binder.names, names_bytes);
    return witness;
}
