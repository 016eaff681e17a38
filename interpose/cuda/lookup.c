/* cuGetProcAddress, and functions that have no row. */
#include "interpose/cuda/cuda.h"
#include "interpose/imports.h"

#include <dlfcn.h>
#include <string.h>

static bool is_unknown(const char *name)
{
    return name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z' && !cuda_is_harmless(name) &&
           !entry_find(&cuda, name);
}

static bool may_create_or_wait(const char *name)
{
    return strstr(name, "Address") || strstr(name, "Graph") || !(strstr(name, "Get") || strstr(name, "Attribute"));
}

void *cuda_bind_unknown(const char *name, void *real)
{
    return is_unknown(name) ? entry_bind_name(&cuda, name, real, may_create_or_wait(name)) : real;
}

void cuda_note_unknown_imports(void)
{
    static struct imports imports = {&cuda, is_unknown, may_create_or_wait, .shares_prefix = true};
    imports_note_unknown(&imports);
}

/* The version and the flags choose among a function's symbols. The address tells which one the driver chose. */
static void bind(const char *asked, void **address)
{
    Dl_info found;
    if (!asked || !address || !*address)
        return;
    if (!dladdr(*address, &found) || found.dli_saddr != *address || !found.dli_sname) {
        if (!cuda_is_harmless(asked))
            *address = entry_bind_name(&cuda, name_printf("an unexported version of %s", asked).text, *address, true);
        return;
    }
    struct entry *entry = entry_find(&cuda, found.dli_sname);
    if (entry) /* then it needs no thunk */
        entry_resolve(entry, *address);
    *address = entry ? entry_bind(entry, *address) : cuda_bind_unknown(found.dli_sname, *address);
}

/* To ask is no use of the driver: a process may still fork. */
#define GETTER(name, parameters)                                           \
    WRAPPER(cuda, NEWER, int, name, parameters)                            \
    {                                                                      \
        __typeof__(wrap_##name) *real = entry_real(&entry_##name, CALLER); \
        int result = real(PASSED parameters);                              \
        if (result == 0)                                                   \
            bind(symbol, pfn);                                             \
        return result;                                                     \
    }

/* clang-format off */
#define QUESTION (const char *) symbol, (void **) pfn, (int) cudaVersion, (uint64_t) flags
GETTER(cuGetProcAddress, (QUESTION))
GETTER(cuGetProcAddress_v2, (QUESTION, (void *) symbolStatus))
/* clang-format on */
