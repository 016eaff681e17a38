#include "report/symbols/dwarf_file.h"

#include "report/base/files.h"
#include "report/base/memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum { COMPRESSED_BY_ZSTD = 2 };

/* Appends the section's plain content to the file, and points its header there. */
static bool unpack_section(Elf *elf, Elf_Scn *section, int copy)
{
    Elf64_Shdr *found = elf64_getshdr(section);
    Elf_Data *packed = found && found->sh_flags & SHF_COMPRESSED ? elf_rawdata(section, NULL) : NULL;
    Elf64_Chdr head;
    if (!packed || packed->d_size < sizeof head)
        return false;
    memcpy(&head, packed->d_buf, sizeof head);
    void *plain = head.ch_type == COMPRESSED_BY_ZSTD ? malloc(head.ch_size) : NULL;
    Elf64_Shdr header = *found;
    header.sh_flags &= ~SHF_COMPRESSED;
    header.sh_offset = lseek(copy, 0, SEEK_END);
    header.sh_size = head.ch_size;
    header.sh_addralign = 1;
    off_t place = (off_t)(elf64_getehdr(elf)->e_shoff + elf_ndxscn(section) * sizeof header);
    bool is_done = plain &&
                   ZSTD_decompress(plain, head.ch_size, (char *)packed->d_buf + sizeof head,
                                   packed->d_size - sizeof head) == head.ch_size &&
                   write(copy, plain, head.ch_size) == (ssize_t)head.ch_size &&
                   pwrite(copy, &header, sizeof header, place) == sizeof header;
    free(plain);
    return is_done;
}

static bool has_zstd_section(Elf *elf)
{
    GElf_Chdr head;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getchdr(section, &head) && head.ch_type == COMPRESSED_BY_ZSTD)
            return true;
    return false;
}

/* libdw reads zstd from 0.189 on, if it was built to. */
static Dwarf *open_unpacked(const char *path)
{
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    Elf *elf = file < 0 ? NULL : elf_begin(file, ELF_C_READ_MMAP, NULL);
    size_t bytes = 0;
    const char *content = elf && has_zstd_section(elf) ? elf_rawfile(elf, &bytes) : NULL;
    int copy = content ? memfd_create("unpacked", MFD_CLOEXEC) : -1;
    bool is_changed = false;
    if (copy >= 0 && write(copy, content, bytes) == (ssize_t)bytes)
        for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
            is_changed |= unpack_section(elf, section, copy);
    Dwarf *dwarf = is_changed ? dwarf_begin(copy, DWARF_C_READ) : NULL;
    elf_end(elf);
    if (file >= 0)
        close(file);
    if (copy >= 0 && !dwarf)
        close(copy);
    return dwarf;
}

static Elf_Data *section_named(Elf *elf, const char *wanted)
{
    size_t names;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && !strcmp(name, wanted))
            return elf_getdata(section, NULL);
    }
    return NULL;
}

/* `dwz -5` moves what programs share into a file that .debug_sup names, after a version and a flag. */
static void attach_supplement(Dwarf *dwarf, const char *path)
{
    enum { NAME_OFFSET = 3 };
    Elf_Data *link = section_named(dwarf_getelf(dwarf), ".debug_sup");
    if (!link || !link->d_buf || link->d_size <= NAME_OFFSET || !path)
        return;
    const char *start = (const char *)link->d_buf + NAME_OFFSET;
    const char *name = intern_part(start, strnlen(start, link->d_size - NAME_OFFSET));
    name = *name == '/' ? name : format("%s/%s", folder_of(path), name);
    int file = is_regular_file(name) ? open(name, O_RDONLY | O_CLOEXEC) : -1;
    Dwarf *supplement = file < 0 ? NULL : dwarf_begin(file, DWARF_C_READ);
    if (supplement)
        dwarf_setalt(dwarf, supplement);
}

Dwarf *open_dwarf(Dwfl_Module *module, Dwarf_Addr *bias)
{
    const char *own = NULL, *separate = NULL;
    Dwarf *dwarf = dwfl_module_getdwarf(module, bias);
    dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, &own, &separate);
    const char *path = separate ? separate : own;
    Dwarf *unpacked = dwarf && dwarf_get_units(dwarf, NULL, &(Dwarf_CU *){NULL}, NULL, NULL, NULL, NULL) == 0
                          ? NULL
                          : open_unpacked(path);
    if (unpacked && dwfl_module_getelf(module, bias))
        dwarf = unpacked;
    if (dwarf)
        attach_supplement(dwarf, path);
    return dwarf;
}
