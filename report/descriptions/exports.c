#include "report/descriptions/exports.h"

#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/symbols/dwarf_file.h"
#include "report/symbols/symbolizer.h"

#include <dwarf.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEEPEST_TYPE = 32, LARGEST_RESULT_IN_REGISTERS = 16 };

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct exported *)a)->name, ((const struct exported *)b)->name);
}

static void add_symbol(struct exports *exports, const GElf_Sym *symbol, const char *name)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    if (!name || !*name || symbol->st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC))
        return;
    char *demangled = cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI | DMGL_VERBOSE);
    *list_add(&exports->functions) =
        (struct exported){intern(demangled ? demangled : name), .address = symbol->st_value};
    free(demangled);
}

static void read_sections(Elf *elf, struct exports *exports)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        GElf_Dyn entry;
        if (!gelf_getshdr(section, &header) || (header.sh_type != SHT_DYNSYM && header.sh_type != SHT_DYNAMIC))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; header.sh_type == SHT_DYNSYM && gelf_getsym(data, i, &symbol); i++)
            add_symbol(exports, &symbol, elf_strptr(elf, header.sh_link, symbol.st_name));
        for (int i = 0; header.sh_type == SHT_DYNAMIC && gelf_getdyn(data, i, &entry); i++)
            if (entry.d_tag == DT_SONAME && elf_strptr(elf, header.sh_link, entry.d_un.d_val))
                exports->soname = intern(elf_strptr(elf, header.sh_link, entry.d_un.d_val));
    }
    list_sort(&exports->functions, by_name);
    size_t kept = 0;
    foreach (function, &exports->functions)
        if (!kept || exports->functions.items[kept - 1].name != function->name)
            exports->functions.items[kept++] = *function;
    exports->functions.count = kept;
}

static struct value_type type_of(Dwarf_Die die)
{
    struct value_type type = {0};
    const char *alias = NULL;
    Dwarf_Attribute attribute;
    Dwarf_Word encoding = 0;
    for (int depth = 0;
         depth < DEEPEST_TYPE && dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &die); depth++) {
        int tag = dwarf_tag(&die);
        type.pointers +=
            tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
        alias = tag == DW_TAG_typedef ? dwarf_diename(&die) : alias;
        if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type) {
            const char *name = dwarf_diename(&die) ? dwarf_diename(&die) : alias;
            type.record = name && type.pointers ? intern(name) : NULL;
            type.is_aggregate = !type.pointers;
            type.is_large = type.is_aggregate && dwarf_bytesize(&die) > LARGEST_RESULT_IN_REGISTERS;
        } else if (tag == DW_TAG_subroutine_type) {
            break;
        } else if (!type.pointers && (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type)) {
            dwarf_formudata(dwarf_attr(&die, DW_AT_encoding, &attribute), &encoding);
            type.is_float = encoding == DW_ATE_float || encoding == DW_ATE_complex_float;
            type.is_bool = encoding == DW_ATE_boolean;
            type.is_integer = !type.is_float;
        }
    }
    return type;
}

static int read_types(Dwarf_Die *die, void *by_address)
{
    Dwarf_Addr entry, base, end;
    if (dwarf_entrypc(die, &entry) != 0 && dwarf_ranges(die, 0, &base, &entry, &end) <= 0)
        return DWARF_CB_OK;
    struct exported *function = table_get(by_address, entry);
    if (!function || function->has_types)
        return DWARF_CB_OK;
    function->has_types = true;
    function->result = type_of(*die);
    Dwarf_Die child;
    for (int missing = dwarf_child(die, &child); !missing; missing = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        struct value_type type = type_of(child);
        if (type.is_aggregate)
            break;
        if (!type.is_float)
            *list_add(&function->parameters) = type;
    }
    return DWARF_CB_OK;
}

static void read_debug_information(Dwfl_Module *module, struct exports *exports)
{
    struct table by_address = {0};
    Dwarf_Addr bias;
    Dwarf *dwarf = open_dwarf(module, &bias);
    Dwarf_Die unit;
    foreach (function, &exports->functions)
        table_put(&by_address, function->address, function);
    for (Dwarf_CU *at = NULL; dwarf && dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
        dwarf_getfuncs(&unit, read_types, &by_address, 0);
    table_free(&by_address);
}

/* The loader is not asked, as that would run the library's code. */
static const char *find_library(const char *name)
{
    const char *own = getenv("LD_LIBRARY_PATH");
    const char *folders = format(
        "%s:/usr/local/lib:/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/lib64:/usr/lib", own ? own : "");
    while (*folders && !strchr(name, '/') && access(name, F_OK) != 0) {
        int length = (int)strcspn(folders, ":");
        if (length && is_regular_file(format("%.*s/%s", length, folders, name)))
            return format("%.*s/%s", length, folders, name);
        folders += length + (folders[length] != '\0');
    }
    return name;
}

bool read_exports(const char *name, struct exports *exports)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    const char *path = find_library(name);
    if (access(path, R_OK) != 0)
        return complain("cannot read %s: %m", path);
    symbolizer_configure(false);
    Dwfl *session = is_regular_file(path) ? dwfl_begin(&callbacks) : NULL;
    Dwfl_Module *module = session ? dwfl_report_elf(session, path, path, -1, 0, true) : NULL;
    GElf_Addr bias;
    if (module)
        dwfl_report_end(session, NULL, NULL);
    Elf *elf = module ? dwfl_module_getelf(module, &bias) : NULL;
    *exports = (struct exports){.soname = base_name(path)};
    if (elf)
        read_sections(elf, exports);
    if (exports->functions.count)
        read_debug_information(module, exports);
    dwfl_end(session);
    return exports->functions.count || complain("%s is no shared library that exports functions", path);
}
