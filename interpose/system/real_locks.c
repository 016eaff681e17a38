#include "interpose/system/real_locks.h"

#include "interpose/symbols.h"

#include <string.h>

struct real_locks real_locks;

/* Before glibc 2.36, RTLD_NEXT finds the oldest version, and for conditions that has another layout. */
static void *next_current_definition(const char *name)
{
    void *symbol = next_definition(name);
    bool has_two_layouts = strstr(name, "_cond_") && !strstr(name, "clock");
    if (has_two_layouts && symbol == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
        return dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
    return symbol;
}

/* All at once and early: later, dlsym could wait for a thread in dlopen that waits for a lock of the caller's. */
__attribute__((constructor)) void real_locks_resolve(void)
{
#define RESOLVE(function)           \
    if (!LOAD(real_locks.function)) \
        STORE(real_locks.function, (__typeof__(function) *)next_current_definition(#function));
    LOCK_FUNCTIONS(RESOLVE)
}
