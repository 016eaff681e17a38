/* _dl_find_object for a glibc before 2.35. dl_iterate_phdr would wait for a lock, which a thread may hold that waits
 * for us, or that a fork has left behind. So this reads the loader's list as a debugger does. */
#include "tracer/os/old_glibc.h"

#ifdef _dl_find_object
#undef _dl_find_object
#include "tracer/os/system.h"
#include "tracer/os/unwind.h"

#include <link.h>
#include <sys/auxv.h>

enum { REMEMBERED_OBJECTS = 256, REGION_SHIFT = 16, LONGEST_LIST = 1 << 16 };

int _dl_find_object(void *address, struct dl_find_object *found) __attribute__((weak, visibility("default")));

struct loaded {
    uintptr_t start, end, frames;
    struct link_map *map;
};

/* Nobody waits for an entry: whoever finds it taken searches the list. */
static FORK_RESET struct remembered {
    bool is_taken;
    uintptr_t epoch;
    struct loaded object;
} remembered[REMEMBERED_OBJECTS];

/* Another thread may be closing a library, and have freed its link. */
static struct link_map *nearest_below(uintptr_t address)
{
    struct link_map *map = _r_debug.r_map, *nearest = NULL;
    uintptr_t nearest_base = 0;
    for (unsigned i = 0; i < LONGEST_LIST && system_can_read(map, sizeof *map); i++, map = LOAD(map->l_next)) {
        uintptr_t base = map->l_addr;
        if (base <= address && (!nearest || base > nearest_base))
            nearest = map, nearest_base = base;
    }
    return nearest;
}

static const ElfW(Phdr) * segments_of(const struct link_map *map, size_t *count)
{
    const ElfW(Ehdr) *elf = (const void *)map->l_addr;
    if (map == _r_debug.r_map) {
        *count = getauxval(AT_PHNUM);
        return (const void *)getauxval(AT_PHDR);
    }
    if (!system_can_read(elf, sizeof *elf) || __builtin_memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    const ElfW(Phdr) *segments = (const void *)(map->l_addr + elf->e_phoff);
    *count = elf->e_phnum;
    return system_can_read(segments, *count * sizeof *segments) ? segments : NULL;
}

static struct loaded search(uintptr_t address)
{
    struct loaded object = {.start = UINTPTR_MAX, .map = nearest_below(address)};
    size_t count = 0;
    const ElfW(Phdr) *segments = object.map ? segments_of(object.map, &count) : NULL;
    for (size_t i = 0; segments && i < count; i++) {
        uintptr_t start = object.map->l_addr + segments[i].p_vaddr;
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            object.frames = start;
        if (segments[i].p_type != PT_LOAD)
            continue;
        object.start = smaller(object.start, start - segments[i].p_offset % PAGE_BYTES);
        object.end = larger(object.end, start + segments[i].p_memsz);
    }
    return object;
}

static bool holds(struct loaded object, uintptr_t address)
{
    return object.start <= address && address < object.end;
}

static struct loaded recall_or_search(uintptr_t address)
{
    struct remembered *entry = &remembered[hash_word(address >> REGION_SHIFT) % REMEMBERED_OBJECTS];
    uintptr_t epoch = LOAD(unwind_epoch);
    if (__atomic_exchange_n(&entry->is_taken, true, __ATOMIC_ACQUIRE))
        return search(address);
    struct loaded object = entry->object;
    if (entry->epoch != epoch || !holds(object, address))
        object = search(address);
    if (holds(object, address))
        entry->object = object, entry->epoch = epoch;
    STORE(entry->is_taken, false);
    return object;
}

int find_loaded_object(void *address, struct dl_find_object *found)
{
    if (_dl_find_object)
        return _dl_find_object(address, found);
    struct loaded object = recall_or_search((uintptr_t)address);
    *found = (struct dl_find_object){.dlfo_map_start = (void *)object.start,
                                     .dlfo_map_end = (void *)object.end,
                                     .dlfo_link_map = object.map,
                                     .dlfo_eh_frame = (void *)object.frames};
    return holds(object, (uintptr_t)address) ? 0 : -1;
}
#endif
