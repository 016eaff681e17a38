#include "interpose/dynamic.h"

#include "tracer/os/system.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/mman.h>

struct dynamic read_dynamic(uintptr_t base, const Elf64_Dyn *entry)
{
    struct dynamic dynamic = {0};
    for (; entry->d_tag != DT_NULL; entry++) {
        /* The dynamic loader has made them absolute, unless the section is read-only. */
        const void *address = (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0));
        if (entry->d_tag == DT_SYMTAB)
            dynamic.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            dynamic.names = address;
        else if (entry->d_tag == DT_HASH)
            dynamic.hash = address;
        else if (entry->d_tag == DT_GNU_HASH)
            dynamic.gnu_hash = address;
        else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL)
            dynamic.relocations[entry->d_tag == DT_JMPREL] = address;
        else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
            dynamic.bytes[entry->d_tag == DT_PLTRELSZ] = entry->d_un.d_val;
    }
    return dynamic;
}

struct dynamic dynamic_of(const struct dl_phdr_info *module)
{
    for (const Elf64_Phdr *header = module->dlpi_phdr; header < module->dlpi_phdr + module->dlpi_phnum; header++)
        if (header->p_type == PT_DYNAMIC)
            return read_dynamic(module->dlpi_addr, (const Elf64_Dyn *)(module->dlpi_addr + header->p_vaddr));
    return (struct dynamic){0};
}

/* GNU's table does not say: the last symbol ends the chain that starts last. */
size_t dynamic_symbol_count(const struct dynamic *dynamic)
{
    if (!dynamic->symbols || !dynamic->names || !dynamic->gnu_hash)
        return dynamic->symbols && dynamic->names && dynamic->hash ? dynamic->hash[1] : 0;
    uint32_t bucket_count = dynamic->gnu_hash[0], first = dynamic->gnu_hash[1], last = 0;
    const uint32_t *buckets = dynamic->gnu_hash + 4 + 2 * (size_t)dynamic->gnu_hash[2];
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last < first)
        return first;
    while (!(buckets[bucket_count + last - first] & 1))
        last++;
    return last + 1;
}

const Elf64_Rela *next_relocation(const struct dynamic *dynamic, const Elf64_Rela *row, size_t *table)
{
    for (; dynamic->symbols && dynamic->names && *table < COUNT_OF(dynamic->relocations); ++*table, row = NULL) {
        const Elf64_Rela *first = dynamic->relocations[*table], *next = row ? row + 1 : first;
        if (first && next < first + dynamic->bytes[*table] / sizeof *first)
            return next;
    }
    return NULL;
}

bool is_relocated(const struct dl_phdr_info *module)
{
    struct dl_find_object found;
    return _dl_find_object((void *)module->dlpi_phdr, &found) == 0;
}

static int protection_at(const struct dl_phdr_info *module, uintptr_t address)
{
    uintptr_t page_mask = -system_page_bytes();
    int protection = PROT_NONE;
    for (const ElfW(Phdr) *header = module->dlpi_phdr; header < module->dlpi_phdr + module->dlpi_phnum; header++) {
        uintptr_t begin = module->dlpi_addr + header->p_vaddr, end = begin + header->p_memsz;
        if (header->p_type == PT_GNU_RELRO && address >= (begin & page_mask) && address < (end & page_mask))
            return PROT_READ;
        if (header->p_type == PT_LOAD && address >= begin && address < end)
            protection =
                PROT_READ | (header->p_flags & PF_W ? PROT_WRITE : 0) | (header->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

/* The system adds 0 to the word, or fails. */
bool is_still_unprotected(const struct dl_phdr_info *module, const void *place)
{
    return !(protection_at(module, (uintptr_t)place) & PROT_WRITE) &&
           SYSTEM(futex, place, FUTEX_WAKE_OP_PRIVATE, 0, 0, place, FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

bool module_overwrite(const struct dl_phdr_info *module, const void *place, uintptr_t word)
{
    int protection = protection_at(module, (uintptr_t)place);
    uintptr_t page = (uintptr_t)place & -system_page_bytes();
    if (!(protection & PROT_WRITE) && SYSTEM(mprotect, page, system_page_bytes(), protection | PROT_WRITE) != 0)
        return false;
    STORE(*(uintptr_t *)place, word);
    if (!(protection & PROT_WRITE))
        SYSTEM(mprotect, page, system_page_bytes(), protection);
    return true;
}
