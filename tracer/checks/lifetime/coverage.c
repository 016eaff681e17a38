/* Silence must mean checked: says at the end of a process what it was not checked for. */
#include "tracer/checks/lifetime/checks.h"
#include "tracer/log/finding.h"
#include "tracer/log/log.h"
#include "tracer/model/objects/site.h"
#include "tracer/options/libraries.h"
#include "tracer/os/module.h"

#include <link.h>

/* Modules come in the order in which their symbols are searched. */
static int note_if_driver(struct dl_phdr_info *module, size_t size, void *data)
{
    bool *is_behind_us = data;
    (void)size;
    *is_behind_us |= module_is_ours(module->dlpi_addr);
    const struct library *library = known_library(module->dlpi_name);
    if (!(library->traits & LIBRARY_DRIVER))
        return 0;
    note_unchecked(
        NOWHERE, NOWHERE, "the driver %s was loaded, but no %s call was seen. %s", module->dlpi_name, library->api,
        *is_behind_us ? "A loader that is linked statically, or opened with RTLD_DEEPBIND or dlmopen, hides the calls"
                      : "It comes before libxpusan.so in LD_PRELOAD. Let its launcher start xpusan, as in: "
                        "oclgrind xpusan PROGRAM");
    if (!*is_behind_us)
        log_mark_incomplete();
    return 1;
}

void check_coverage(void)
{
    /* A forked child may have inherited the lock of the module list, and its parent answers for the modules. */
    if (process.generation > 1)
        return;
    /* One driver may load another API's. */
    for (struct api *const *api = __start_apis; api < __stop_apis; api++)
        if ((*api)->is_driver && LOAD((*api)->used_in))
            return;
    dl_iterate_phdr(note_if_driver, &(bool){false});
}

void note_leaks_unchecked(const char *function)
{
    const struct site *site = site_newest();
    while (site && LOAD(site->counters->created) == LOAD(site->counters->released))
        site = site->older;
    if (site && kind_is_enabled(KIND_HANDLE_LEAK))
        note_unchecked(NOWHERE, NOWHERE,
                       "a process ended with %s while it held handles, so it is not checked for leaks", function);
}
