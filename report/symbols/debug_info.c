/* libdw's own look-ups need .debug_aranges, which clang leaves out, and miss functions that clang and rustc put
 * inside namespaces. So units and functions are indexed here, the functions of a unit when it is first needed. */
#include "report/symbols/debug_info.h"

#include "report/symbols/names.h"

#include <dwarf.h>
#include <stdlib.h>

enum { DEEPEST_NESTING = 256 };

struct range {
    Dwarf_Addr begin, end;
    Dwarf_Die die;
    struct unit *unit;
};

typedef LIST(struct range) range_list;

struct unit {
    Dwarf_Die lines; /* with -gsplit-dwarf, the skeleton */
    Dwarf_Die code;
    bool indexed;
    range_list functions;
};

struct debug_info {
    range_list units;
    bool lacks_split_units;
};

static void add_ranges(range_list *ranges, Dwarf_Die *die, struct unit *unit)
{
    Dwarf_Addr base, begin, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &begin, &end)) > 0;)
        if (begin > 1 && begin < end) /* the linker moves code that it discards to 0 or 1 */
            *list_add(ranges) = (struct range){begin, end, *die, unit};
}

static int by_begin(const void *a, const void *b)
{
    const struct range *left = a, *right = b;
    return (left->begin > right->begin) - (left->begin < right->begin);
}

static struct range *range_at(const range_list *ranges, Dwarf_Addr address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].begin <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < ranges->items[low - 1].end ? &ranges->items[low - 1] : NULL;
}

struct debug_info *debug_info_index(Dwarf *dwarf)
{
    struct debug_info *info = allocate(sizeof *info);
    Dwarf_Die die, split;
    uint8_t type;
    for (Dwarf_CU *cursor = NULL; dwarf_get_units(dwarf, cursor, &cursor, NULL, &type, &die, &split) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        struct unit *unit = allocate(sizeof *unit);
        *unit = (struct unit){.lines = die, .code = type == DW_UT_skeleton && split.addr ? split : die};
        info->lacks_split_units |= type == DW_UT_skeleton && !split.addr;
        add_ranges(&info->units, &die, unit);
    }
    list_sort(&info->units, by_begin);
    return info;
}

bool debug_info_lacks_split_units(const struct debug_info *info)
{
    return info->lacks_split_units;
}

static void index_functions(struct unit *unit, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    if (depth > DEEPEST_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_ranges(&unit->functions, &die, unit);
        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
            index_functions(unit, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* Not dwarf_attr_integrate, which looks for what `dwz -5` has moved in the wrong file. */
static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    enum { MOST_LINKS = 16 };
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    for (int links = 0; die && links < MOST_LINKS; links++) {
        if (dwarf_attr(die, name, &attribute))
            return dwarf_formstring(&attribute);
        if (!dwarf_attr(die, DW_AT_abstract_origin, &attribute) && !dwarf_attr(die, DW_AT_specification, &attribute))
            break;
        if (attribute.form == DW_FORM_ref_sup4)
            attribute.form = DW_FORM_GNU_ref_alt;
        die = dwarf_formref_die(&attribute, &origin);
    }
    return NULL;
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

static const char *linkage_name(Dwarf_Die *function)
{
    const char *name = text_attribute(function, DW_AT_linkage_name);
    return name ? name : text_attribute(function, DW_AT_MIPS_linkage_name);
}

static const char *function_name(Dwarf_Die *function)
{
    if (linkage_name(function))
        return demangled_name(linkage_name(function));
    const char *name = text_attribute(function, DW_AT_name);
    return name ? intern(name) : NULL;
}

static const char *whole_path(struct unit *unit, const char *file)
{
    const char *folder = text_attribute(&unit->lines, DW_AT_comp_dir);
    if (!file)
        return NULL;
    return *file == '/' || !folder || starts_with(file, folder) ? intern(file) : format("%s/%s", folder, file);
}

static struct frame call_site(struct unit *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    const char *file = NULL;
    if (dwarf_getsrcfiles(&unit->lines, &files, NULL) == 0)
        file = dwarf_filesrc(files, number_attribute(inlined, DW_AT_call_file), NULL, NULL);
    return (struct frame){.file = whole_path(unit, file), .line = (int)number_attribute(inlined, DW_AT_call_line)};
}

static struct frame line_at(struct unit *unit, Dwarf_Addr address)
{
    struct frame frame = {0};
    Dwarf_Line *line = dwarf_getsrc_die(&unit->lines, address);
    if (line && dwarf_lineno(line, &frame.line) == 0)
        frame.file = whole_path(unit, dwarf_linesrc(line, NULL, NULL));
    return frame;
}

/* Adds a frame for each call that is inlined into `scope` at the address. Returns the place in `scope` itself. */
static struct frame add_inlined(struct unit *unit, Dwarf_Die *scope, Dwarf_Addr address, struct backtrace *trace,
                                int depth)
{
    Dwarf_Die die;
    for (bool more = depth < DEEPEST_NESTING && dwarf_child(scope, &die) == 0; more;
         more = dwarf_siblingof(&die, &die) == 0) {
        int tag = dwarf_tag(&die);
        if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) || dwarf_haspc(&die, address) <= 0)
            continue;
        struct frame inner = add_inlined(unit, &die, address, trace, depth + 1);
        if (tag == DW_TAG_lexical_block)
            return inner;
        inner.function = function_name(&die);
        *list_add(&trace->frames) = inner;
        return call_site(unit, &die);
    }
    return line_at(unit, address);
}

static bool has_plain_names(struct unit *unit)
{
    int language = dwarf_srclang(&unit->code);
    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11;
}

bool debug_info_frames(struct debug_info *info, Dwarf_Addr address, struct backtrace *trace)
{
    struct range *covering = range_at(&info->units, address);
    if (!covering)
        return false;
    struct unit *unit = covering->unit;
    if (!unit->indexed) {
        index_functions(unit, &unit->code, 0);
        list_sort(&unit->functions, by_begin);
        unit->indexed = true;
    }
    struct range *function = range_at(&unit->functions, address);
    struct frame frame = function ? add_inlined(unit, &function->die, address, trace, 0) : line_at(unit, address);
    frame.function = function ? function_name(&function->die) : NULL;
    *list_add(&trace->frames) = frame;
    return frame.function && (has_plain_names(unit) || linkage_name(&function->die));
}
