/* ThreadSanitizer hooks memcpy and its kin, but cannot see our own locks, so it would report our memory as raced on.
 * In a program that has it, our calls to those functions are bound to the C library's instead. */
#include "interpose/symbols.h"
#include "tracer/os/system.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>

extern void __tsan_init(void) __attribute__((weak, visibility("default")));
extern char __ehdr_start[] __attribute__((visibility("hidden")));

static bool works_on_memory(const char *name)
{
    return !strncmp(name, "mem", 3) || !strncmp(name, "str", 3) || !strncmp(name, "stp", 3) || strstr(name, "snprintf");
}

/* glibc has made the addresses among these absolute. */
static uintptr_t dynamic_value(ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = _DYNAMIC;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_un.d_val;
}

/* We are linked with -z now and -z relro, so the slot is in a page that is read-only by now. */
static void rebind(void **slot, void *function)
{
    uintptr_t page = (uintptr_t)slot & -(uintptr_t)PAGE_BYTES;
    if (!function || SYSTEM(mprotect, page, PAGE_BYTES, PROT_READ | PROT_WRITE) != 0)
        return;
    STORE(*slot, function);
    SYSTEM(mprotect, page, PAGE_BYTES, PROT_READ);
}

__attribute__((constructor)) static void pass_by_thread_sanitizer(void)
{
    void *libc = __tsan_init ? dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD) : NULL;
    if (!libc)
        return;
    const ElfW(Sym) *symbols = (const void *)dynamic_value(DT_SYMTAB);
    const char *names = (const char *)dynamic_value(DT_STRTAB);
    const ElfW(Sxword) tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    for (size_t table = 0; table < COUNT_OF(tables); table++) {
        const ElfW(Rela) *relocations = (const void *)dynamic_value(tables[table][0]);
        for (size_t i = 0; i < dynamic_value(tables[table][1]) / sizeof *relocations; i++) {
            unsigned type = ELF64_R_TYPE(relocations[i].r_info);
            const char *name = names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;
            if ((type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT) && works_on_memory(name))
                rebind((void **)(__ehdr_start + relocations[i].r_offset), real_dlsym(libc, name));
        }
    }
}
