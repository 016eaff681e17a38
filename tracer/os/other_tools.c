#include "tracer/os/other_tools.h"

#include "tracer/options/options.h"
#include "tracer/os/system.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <valgrind/helgrind.h>
#include <valgrind/memcheck.h>

#define WEAK __attribute__((weak, visibility("default")))
WEAK size_t __sanitizer_get_allocated_size(const void *block);
WEAK int __sanitizer_get_ownership(const void *block);
WEAK int __sanitizer_install_malloc_and_free_hooks(void (*allocated)(const void *, size_t),
                                                   void (*freed)(const void *));
WEAK void __lsan_register_root_region(const void *memory, size_t bytes);
WEAK void __lsan_unregister_root_region(const void *memory, size_t bytes);

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

struct other_tools other_tools;

/* gcc's ASan aborts unless it is the first library. A program's own definition of this comes before ours. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return ASAN_LINK_ORDER;
}

static bool starts_with(const char *text, const char *start)
{
    while (*start && *start == *text)
        start++, text++;
    return !*start;
}

/* Those that only read and write the memory they are given. */
static bool works_on_our_memory(const char *name)
{
    static const char *const starts[] = {"memc", "memm",     "mems",      "memr",  "bcmp",         "str",
                                         "stpc", "snprintf", "vsnprintf", "qsort", "clock_gettime"};
    name += starts_with(name, "__") ? 2 : 0; /* the fortified ones */
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (starts_with(name, starts[i]))
            return !starts_with(name, "strdup") && !starts_with(name, "strndup");
    return false;
}

static const ElfW(Phdr) * own_segment(ElfW(Word) type, ElfW(Word) flags)
{
    const ElfW(Phdr) *segments = (const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff);
    for (unsigned i = 0; i < __ehdr_start.e_phnum; i++)
        if (segments[i].p_type == type && (segments[i].p_flags & flags) == flags)
            return &segments[i];
    return NULL;
}

/* The loader has made the addresses in it absolute. */
static uintptr_t dynamic_entry(ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = _DYNAMIC;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

static void rebind(void *libc, uintptr_t table, size_t table_bytes)
{
    const ElfW(Sym) *symbols = (const void *)dynamic_entry(DT_SYMTAB);
    const char *names = (const char *)dynamic_entry(DT_STRTAB);
    if (!table || !symbols || !names)
        return;
    for (const ElfW(Rela) *row = (const void *)table; (uintptr_t)row < table + table_bytes; row++) {
        const char *name = names + symbols[ELF64_R_SYM(row->r_info)].st_name;
        bool is_call = relocation_binds_symbol(ELF64_R_TYPE(row->r_info));
        void *plain = is_call && works_on_our_memory(name) ? dlsym(libc, name) : NULL;
        if (plain)
            *(void **)((uintptr_t)&__ehdr_start + row->r_offset) = plain;
    }
}

/* A sanitizer's memcpy, strlen and snprintf would see our memory but not our locks, and report races on it. So our
 * own calls of those go straight to the C library. */
static void bypass_interceptors(void)
{
    const ElfW(Phdr) *fixed = own_segment(PT_GNU_RELRO, 0);
    void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    uintptr_t begin = fixed ? ((uintptr_t)&__ehdr_start + fixed->p_vaddr) & -system_page_bytes() : 0;
    uintptr_t end = fixed ? ((uintptr_t)&__ehdr_start + fixed->p_vaddr + fixed->p_memsz) & -system_page_bytes() : 0;
    if (!libc || SYSTEM(mprotect, begin, end - begin, PROT_READ | PROT_WRITE) != 0)
        return;
    rebind(libc, dynamic_entry(DT_RELA), dynamic_entry(DT_RELASZ));
    rebind(libc, dynamic_entry(DT_JMPREL), dynamic_entry(DT_PLTRELSZ));
    SYSTEM(mprotect, begin, end - begin, PROT_READ);
}

void tools_start(void)
{
    other_tools.valgrind = RUNNING_ON_VALGRIND != 0;
    other_tools.sanitizer = __sanitizer_get_allocated_size != NULL;
    if (other_tools.sanitizer)
        bypass_interceptors();
    const ElfW(Phdr) *data = own_segment(PT_LOAD, PF_W);
    if (data)
        tell_valgrind(TOOL_OWN_MEMORY, (const char *)&__ehdr_start + data->p_vaddr, data->p_memsz);
}

/* Memcheck cannot see a device write. So the bytes count as unset only if the driver took them from the heap, which
 * a driver does whose kernels run on the CPU. */
bool tools_announce_block(const void *memory, size_t bytes)
{
    enum { ADDRESSABLE = 1 };
    unsigned char unset_bits = 0, unused = 0;
    if (likely(!other_tools.valgrind) || !system_can_read(memory, 1))
        return false;
    (void)VALGRIND_GET_VBITS(memory, &unset_bits, 1);
    if (unset_bits && VALGRIND_GET_VBITS((const char *)memory - 1, &unused, 1) != ADDRESSABLE)
        return false;
    VALGRIND_MALLOCLIKE_BLOCK(memory, bytes, 0, unset_bits == 0);
    return true;
}

void valgrind_request(enum tool_request request, const void *memory, size_t bytes)
{
    switch (request) {
    case TOOL_OWN_MEMORY:
        VALGRIND_HG_DISABLE_CHECKING(memory, bytes);
        break;
    case TOOL_IGNORE_UNDEFINED:
        (void)VALGRIND_MAKE_MEM_DEFINED(memory, bytes);
        break;
    case TOOL_TO_BE_FREED:
        VALGRIND_FREELIKE_BLOCK(memory, 0);
        (void)VALGRIND_MAKE_MEM_DEFINED(memory, bytes);
        break;
    case TOOL_FREED:
        VALGRIND_FREELIKE_BLOCK(memory, 0);
        break;
    case TOOL_RELEASE:
        ANNOTATE_HAPPENS_BEFORE(memory);
        break;
    case TOOL_ACQUIRE:
        ANNOTATE_HAPPENS_AFTER(memory);
        break;
    case TOOL_FORGET:
        ANNOTATE_HAPPENS_BEFORE_FORGET_ALL(memory);
        break;
    case TOOL_BE_QUIET:
        VALGRIND_DISABLE_ERROR_REPORTING;
        break;
    case TOOL_SPEAK:
        VALGRIND_ENABLE_ERROR_REPORTING;
        break;
    }
}

static void ignore_allocation(const void *block, size_t bytes)
{
    (void)block, (void)bytes;
}

bool tools_hook_frees(void (*hook)(const void *))
{
    return __sanitizer_get_ownership && __sanitizer_get_allocated_size && __sanitizer_install_malloc_and_free_hooks &&
           __sanitizer_install_malloc_and_free_hooks(ignore_allocation, hook);
}

size_t tools_heap_block_bytes(const void *block)
{
    return __sanitizer_get_ownership(block) ? __sanitizer_get_allocated_size(block) : 0;
}

void tools_add_root(void *const *place)
{
    if (unlikely(__lsan_register_root_region) && *place)
        __lsan_register_root_region(place, sizeof *place);
}

void tools_remove_root(void *const *place)
{
    if (unlikely(__lsan_unregister_root_region) && *place)
        __lsan_unregister_root_region(place, sizeof *place);
}
