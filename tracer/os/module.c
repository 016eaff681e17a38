#include "tracer/os/module.h"

#include "tracer/options/libraries.h"
#include "tracer/os/arena.h"
#include "tracer/os/map.h"
#include "tracer/os/process.h"
#include "tracer/os/system.h"
#include "tracer/os/unwind.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

enum { MOST_MODULES = SOURCE_LINE_MODULE - 1 };

static struct map modules_by_id, modules_by_name;
static FORK_RESET struct lock modules_lock;

static void find_build_id_note(const char *notes, size_t bytes, char *hex)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= bytes;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t content = at + sizeof *note + round_up(note->n_namesz, 4);
        at = content + round_up(note->n_descsz, 4);
        if (at > bytes || note->n_type != NT_GNU_BUILD_ID || note->n_descsz > LONGEST_BUILD_ID ||
            note->n_namesz != sizeof ELF_NOTE_GNU || memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0)
            continue;
        for (size_t i = 0; i < note->n_descsz; i++) {
            unsigned char byte = notes[content + i];
            hex[2 * i] = "0123456789abcdef"[byte >> 4];
            hex[2 * i + 1] = "0123456789abcdef"[byte & 15];
        }
        return;
    }
}

static void read_build_id(const struct dl_find_object *found, char *hex)
{
    const ElfW(Ehdr) *elf = found->dlfo_map_start;
    if (!system_can_read(elf, sizeof *elf) || memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0)
        return;
    const ElfW(Phdr) *segments = (const void *)((const char *)elf + elf->e_phoff);
    if (!system_can_read(segments, elf->e_phnum * sizeof *segments))
        return;
    for (unsigned i = 0; i < elf->e_phnum && !hex[0]; i++) {
        const char *notes = (const char *)found->dlfo_link_map->l_addr + segments[i].p_vaddr;
        if (segments[i].p_type == PT_NOTE && system_can_read(notes, segments[i].p_memsz))
            find_build_id_note(notes, segments[i].p_memsz, hex);
    }
}

static const char *absolute_path(const char *name)
{
    char *path = arena_alloc(2 * PATH_MAX);
    /* Where the dynamic loader was run as a command, the system takes it for the program. */
    if (name[0] || !getauxval(AT_BASE) || SYSTEM(readlinkat, AT_FDCWD, "/proc/self/exe", path, PATH_MAX) < 0) {
        const char *folder = name[0] ? "" : process.start_folder;
        name = name[0] ? name : (const char *)getauxval(AT_EXECFN);
        if (name[0] != '/' && (strncat(path, folder, PATH_MAX - 2)[0] || SYSTEM(getcwd, path, PATH_MAX - 1) > 0))
            path[strlen(path)] = '/';
        strncat(path, name, PATH_MAX - 1);
    }
    const char *copy = arena_copy_string(path);
    arena_free(path, 2 * PATH_MAX);
    return copy;
}

static struct module *find_or_add(const struct dl_find_object *found, uint64_t key)
{
    struct module wanted = {.loader_name = found->dlfo_link_map->l_name};
    read_build_id(found, wanted.build_id);
    struct module *module;
    MAP_EACH_WITH (module, modules_by_name, key)
        if (!strcmp(module->loader_name, wanted.loader_name) && !strcmp(module->build_id, wanted.build_id))
            return module;
    if (modules_by_id.count == MOST_MODULES)
        return NULL;
    wanted.id = modules_by_id.count + 1;
    wanted.path = absolute_path(wanted.loader_name);
    wanted.traits = known_library(wanted.path)->traits; /* the executable has no name, and may be an interpreter */
    wanted.loader_name = arena_copy_string(wanted.loader_name);
    module = memcpy(arena_alloc(sizeof wanted), &wanted, sizeof wanted);
    map_publish(&modules_by_id, module->id, module);
    map_publish(&modules_by_name, key, module);
    return module;
}

/* Reading a build id takes system calls, so it is done again only after a library has been closed. */
static unsigned intern(const struct dl_find_object *found)
{
    uint64_t key = hash_text(found->dlfo_link_map->l_name);
    uintptr_t epoch = LOAD(unwind_epoch);
    struct module *module;
    MAP_EACH_WITH (module, modules_by_name, key)
        if (module->seen_at == found->dlfo_map_start && module->seen_in == epoch)
            return module->id;
    if (!(module = find_or_add(found, key)))
        return 0;
    STORE(module->seen_at, found->dlfo_map_start);
    module->seen_in = epoch;
    return module->id;
}

struct record_frame module_frame(uintptr_t address)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)(address - 1), &found) != 0)
        return (struct record_frame){0};
    lock_take(&modules_lock);
    unsigned id = intern(&found);
    lock_drop(&modules_lock);
    return (struct record_frame){.module = id, .offset = address - found.dlfo_link_map->l_addr};
}

struct module *module_with_id(unsigned id)
{
    return map_find(&modules_by_id, id);
}

bool module_is_ours(uintptr_t address)
{
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));
    extern const char __etext[] __attribute__((visibility("hidden")));
    return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext;
}

const char *module_own_path(void)
{
    unsigned id = module_frame((uintptr_t)module_own_path + 1).module;
    return id ? module_with_id(id)->path : "";
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *module_file_name(const void *address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? last_part(found.dlfo_link_map->l_name) : "";
}

bool module_frame_is(struct record_frame frame, unsigned traits)
{
    const struct module *module = module_with_id(frame.module);
    return module && module->traits & traits;
}

bool module_at_is(const void *address, unsigned traits)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    const struct module *module = map_find(&modules_by_name, hash_text(found.dlfo_link_map->l_name));
    return module ? module->traits & traits : module_frame_is(module_frame((uintptr_t)address + 1), traits);
}

const char *module_frame_function(struct record_frame frame)
{
    const struct module *module = module_with_id(frame.module);
    Dl_info info;
    return module && dladdr((const char *)LOAD(module->seen_at) + frame.offset - 1, &info) && info.dli_sname
               ? info.dli_sname
               : "";
}

const char *module_frame_path(struct record_frame frame)
{
    return frame.module && frame.module != SOURCE_LINE_MODULE ? module_with_id(frame.module)->loader_name : "";
}
