/* The symbols and relocations of a loaded module. Any thread may call this. */
#ifndef INTERPOSE_DYNAMIC_H
#define INTERPOSE_DYNAMIC_H
#include <link.h>
#include <stdint.h>

/* What the module lacks is NULL. */
struct dynamic {
    const Elf64_Sym *symbols;
    const char *names;
    const uint32_t *hash, *gnu_hash;
    const Elf64_Rela *relocations[2];
    size_t bytes[2];
};

struct dynamic read_dynamic(uintptr_t base, const Elf64_Dyn *entry);
struct dynamic dynamic_of(const struct dl_phdr_info *module);
size_t dynamic_symbol_count(const struct dynamic *dynamic);

#endif
