/* The symbols and relocations of a loaded module. Any thread may call this. */
#ifndef INTERPOSE_DYNAMIC_H
#define INTERPOSE_DYNAMIC_H
#include <link.h>
#include <stdbool.h>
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

const Elf64_Rela *next_relocation(const struct dynamic *dynamic, const Elf64_Rela *row, size_t *table);
#define RELOCATIONS_EACH(row, dynamic)                                       \
    for (size_t row##_table = 0, row##_once = 1; row##_once; row##_once = 0) \
        for (const Elf64_Rela *row = NULL; ((row) = next_relocation(&(dynamic), row, &row##_table));) /* NOLINT */

/* Another thread's dlopen lists a module before that. */
bool is_relocated(const struct dl_phdr_info *module);

/* Before glibc 2.35 only this tells: the dynamic loader has yet to make the word read-only. */
bool is_still_unprotected(const struct dl_phdr_info *module, const void *place);

/* Changes a word of its tables, also of read-only ones. False if the system refuses. */
bool module_overwrite(const struct dl_phdr_info *module, const void *place, uintptr_t word);

#endif
