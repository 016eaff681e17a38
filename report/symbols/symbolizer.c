#include "report/symbols/symbolizer.h"

#include "report/base/files.h"
#include "report/symbols/debug_info.h"
#include "report/symbols/dwarf_file.h"
#include "report/symbols/names.h"
#include "report/symbols/ownership.h"
#include "tracer/options/libraries.h"

#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

struct module {
    const char *path, *build_id, *fault;
    bool opened, installed;
    Dwfl_Module *elf;
    struct debug_info *info;
    Dwarf_Addr bias;
    struct table places; /* offset to struct backtrace */
};

void symbolizer_configure(bool use_debuginfod)
{
    /* libdw would wait up to 90 s for each server. */
    if (!use_debuginfod)
        unsetenv("DEBUGINFOD_URLS");
    /* Each module keeps a descriptor, and a test suite may have thousands of programs. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

struct module *symbolizer_module(const char *path, const char *build_id)
{
    static struct table modules;
    uint64_t key = hash_text(hash_text(0, path), build_id);
    struct module *module = table_get(&modules, key);
    if (!module) {
        module = allocate(sizeof *module);
        *module = (struct module){.path = intern(path), .build_id = intern(build_id)};
        table_put(&modules, key, module);
    }
    return module;
}

static bool has_build_id(Dwfl_Module *elf, const char *wanted)
{
    const unsigned char *bits;
    GElf_Addr address;
    int length = dwfl_module_build_id(elf, &bits, &address);
    if (length <= 0 || strlen(wanted) != 2 * (size_t)length)
        return false;
    for (int i = 0; i < length; i++)
        if (strncasecmp(wanted + 2 * i, format("%02x", bits[i]), 2) != 0)
            return false;
    return true;
}

static Dwfl_Module *open_elf(const char *path, const char *build_id)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    Dwfl *session = is_regular_file(path) ? dwfl_begin(&callbacks) : NULL;
    if (!session)
        return NULL;
    Dwfl_Module *elf = dwfl_report_elf(session, path, path, -1, 0, true);
    dwfl_report_end(session, NULL, NULL);
    if (elf && (!*build_id || has_build_id(elf, build_id)))
        return elf;
    dwfl_end(session);
    return NULL;
}

static void open_module(struct module *module)
{
    const char *id = module->build_id;
    module->opened = true;
    module->installed = *module->path != '/' || is_installed(module->path);
    module->elf = open_elf(module->path, id);
    if (!module->elf && strlen(id) > 2 && !strchr(id, '/'))
        module->elf = open_elf(format("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2), id);
    /* JNA deletes its library as soon as it is loaded. */
    if (!module->elf && *module->path == '/' && !library_is(module->path, LIBRARY_PLUMBING))
        module->fault = format("%s %s, so its frames have no names or lines", module->path,
                               is_regular_file(module->path) ? "is not the build that ran" : "is gone");
    /* libc is at the bottom of every stack. Unpacking its lines takes 50 ms, and they help nobody. */
    if (!module->elf || library_is(module->path, LIBRARY_STARTS_UP))
        return;
    Dwarf *dwarf = open_dwarf(module->elf, &module->bias);
    module->info = dwarf ? debug_info_index(dwarf) : NULL;
    if (module->info && !module->installed && debug_info_lacks_split_units(module->info))
        module->fault = format("%s has split debug information that libdw %s cannot find, so inlined frames are "
                               "missing. Keep its .dwo files, or build without -gsplit-dwarf",
                               module->path, dwfl_version(NULL));
}

/* In a stripped library the nearest symbol is usually another function's, so the address must be inside it. */
static const char *symbol_at(struct module *module, uint64_t address)
{
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name =
        module->elf ? dwfl_module_addrinfo(module->elf, address, &offset, &symbol, NULL, NULL, NULL) : NULL;
    return name && *name && offset < symbol.st_size ? demangled_name(name) : NULL;
}

static struct backtrace *look_up(struct module *module, uint64_t offset)
{
    struct backtrace *place = allocate(sizeof *place);
    bool named = module->info && debug_info_frames(module->info, offset - 1 - module->bias, place);
    struct frame *outermost =
        place->frames.count ? &place->frames.items[place->frames.count - 1] : list_add(&place->frames);
    const char *symbol = named ? NULL : symbol_at(module, offset - 1);
    if (symbol)
        outermost->function = symbol;
    foreach (frame, &place->frames) {
        frame->module = module->path;
        frame->offset = offset;
        frame->line = frame->file && frame->line > 0 ? frame->line : 0;
        classify_frame(frame, module->installed);
    }
    return place;
}

void symbolize(struct module *module, uint64_t offset, struct backtrace *trace)
{
    if (!module) {
        *list_add(&trace->frames) = (struct frame){.offset = offset, .system = true};
        return;
    }
    if (!module->opened)
        open_module(module);
    struct backtrace *place = table_get(&module->places, offset);
    if (!place) {
        place = look_up(module, offset);
        table_put(&module->places, offset, place);
    }
    foreach (frame, &place->frames)
        *list_add(&trace->frames) = *frame;
}

const char *module_fault(const struct module *module)
{
    return module ? module->fault : NULL;
}

bool has_debug_information(const char *path)
{
    Dwfl_Module *elf = open_elf(path, "");
    Dwarf_Addr bias;
    return elf && open_dwarf(elf, &bias);
}
