#include "interpose/system/drivers.h"

#include "interpose/dynamic.h"
#include "interpose/symbols.h"
#include "interpose/system/heap.h"
#include "tracer/options/libraries.h"
#include "tracer/os/arch.h"
#include "tracer/os/module.h"
#include "tracer/os/process.h"

#include <string.h>

static bool is_about_locks(const char *name)
{
    static const char *const families[] = {"pthread_mutex_", "pthread_rwlock_", "pthread_cond_", "pthread_once"};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (strncmp(name, families[i], strlen(families[i])) == 0)
            return true;
    return false;
}

/* A slot that is bound lazily points into its own module until its first call. */
static bool leads_to_us(void *const *slot)
{
    return module_is_ours((uintptr_t)LOAD(*slot)) || module_file_name(LOAD(*slot)) == module_file_name(slot);
}

/* NULL where the slot is to stay. Another tool's free may come before ours, which only a bound slot tells. */
static void *shorter_way(const char *module, const char *name, void *const *slot)
{
    if (is_about_locks(name))
        return leads_to_us(slot) ? hooked_by(name) : NULL;
    bool is_our_free = strcmp(name, "free") == 0 && module_is_ours((uintptr_t)LOAD(*slot));
    return is_our_free && library_is(module, LIBRARY_DRIVER) ? heap_free_by_driver : NULL;
}

static int unhook_module(struct dl_phdr_info *module, size_t size, void *is_searching)
{
    (void)size;
    static unsigned long long loads_before; /* guarded by the lock of the module list */
    if (module->dlpi_adds == loads_before && !*(bool *)is_searching)
        return 1;
    loads_before = module->dlpi_adds;
    *(bool *)is_searching = true;
    if (!library_is(module->dlpi_name, LIBRARY_DRIVER | LIBRARY_LOCKS_AS_DRIVER) || !is_relocated(module))
        return 0;
    struct dynamic dynamic = dynamic_of(module);
    RELOCATIONS_EACH (row, dynamic) {
        const char *name = dynamic.names + dynamic.symbols[ELF64_R_SYM(row->r_info)].st_name;
        void *const *slot = (void *const *)(module->dlpi_addr + row->r_offset);
        void *function =
            relocation_binds_symbol(ELF64_R_TYPE(row->r_info)) ? shorter_way(module->dlpi_name, name, slot) : NULL;
        if (function && !is_still_unprotected(module, slot))
            module_overwrite(module, slot, (uintptr_t)function);
    }
    return 0;
}

/* It is looked up only once, as a look-up waits for a dlopen, whose constructors may wait for this thread. */
static bool hooks_come_first(void)
{
    static const void *programs_lock;
    if (!LOAD(programs_lock))
        STORE(programs_lock, first_definition("pthread_mutex_lock"));
    return module_is_ours((uintptr_t)LOAD(programs_lock));
}

void drivers_unhook(void)
{
    /* A forked child may have inherited the lock of the module list. A tool ahead of us must go on seeing the locks. */
    if (process.generation == 1 && hooks_come_first())
        dl_iterate_phdr(unhook_module, &(bool){false});
}
