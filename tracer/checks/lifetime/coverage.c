/* Silence must mean checked: says so when a driver was loaded, but none of its API's calls came our way. */
#include "tracer/checks/lifetime/checks.h"
#include "tracer/log/finding.h"
#include "tracer/options/libraries.h"

#include <link.h>

static int note_if_unwatched(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (struct api *const *api = __start_apis; api < __stop_apis; api++) {
        if (!library_serves(module->dlpi_name, (*api)->name, LIBRARY_DRIVER))
            continue;
        note_unchecked(NOWHERE, NOWHERE,
                       "the driver %s was loaded, but no %s call was seen. A loader that is linked statically, "
                       "or opened with RTLD_DEEPBIND or dlmopen, hides the calls",
                       module->dlpi_name, (*api)->name);
        return 1;
    }
    return 0;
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
    dl_iterate_phdr(note_if_unwatched, NULL);
}
