/* A program that links to a function which we do not export calls the loader past us. Its relocations tell. */
#include "interpose/imports.h"

#include "interpose/dynamic.h"
#include "interpose/symbols.h"
#include "tracer/options/libraries.h"

#include <link.h>

struct import {
    struct name module, function;
};

struct search {
    struct imports *imports;
    unsigned long long loads_before, loads;
    ARRAY(struct import) unknown;
};

static void note_import(const struct imports *imports, const char *module, const char *name)
{
    bool hides_order = imports->may_create_or_wait(name);
    if (hides_order) {
        STORE(imports->api->has_unknown_calls, true);
        STORE(imports->api->has_hidden_calls, true);
    }
    note_unchecked(NOWHERE, NOWHERE, "%s links to %s, which is unknown to xpusan, so its calls are not seen%s",
                   module[0] ? module : "the program", name,
                   hides_order
                       ? ". It may create handles or order commands, so races, frees in flight and uses of released "
                         "handles went unchecked"
                       : "");
}

static void search_relocations(struct search *search, const char *module, const struct dynamic *dynamic)
{
    RELOCATIONS_EACH (row, *dynamic) {
        const Elf64_Sym *symbol = &dynamic->symbols[ELF64_R_SYM(row->r_info)];
        if (symbol->st_name && symbol->st_shndx == SHN_UNDEF &&
            search->imports->is_unknown(dynamic->names + symbol->st_name))
            *ARRAY_NEXT(search->unknown) =
                (struct import){name_printf("%s", module), name_printf("%s", dynamic->names + symbol->st_name)};
    }
}

static int search_module(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    const struct imports *imports = search->imports;
    if (module->dlpi_adds == search->loads_before)
        return 1;
    search->loads = module->dlpi_adds;
    if (library_serves(module->dlpi_name, imports->api->name, LIBRARY_LOADER | LIBRARY_LAYER | LIBRARY_DRIVER))
        return 0;
    struct dynamic dynamic = dynamic_of(module);
    search_relocations(search, module->dlpi_name, &dynamic);
    return 0;
}

void imports_note_unknown(struct imports *imports)
{
    /* A forked child may have inherited the lock of the module list. */
    if (process.generation > 1)
        return;
    struct search search = {imports, LOAD(imports->searched_loads), .loads = LOAD(imports->searched_loads)};
    dl_iterate_phdr(search_module, &search);
    STORE(imports->searched_loads, search.loads);
    /* The dynamic loader may be asked only now that its list is free again. */
    ARRAY_EACH (import, search.unknown)
        if (!imports->shares_prefix || definition_in(imports->api->soname, import->function.text))
            note_import(imports, import->module.text, import->function.text);
    ARRAY_FREE(search.unknown);
}
