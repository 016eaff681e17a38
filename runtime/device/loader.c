#include "runtime/device/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

void load_functions(const char *library, const char *names, void *functions, char problem[NAME_BYTES])
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL), *address = handle;
    for (char *slot = functions; address && *names; names += strlen(names) + 1, slot += sizeof address) {
        address = dlsym(handle, names);
        memcpy(slot, &address, sizeof address);
    }
    if (!address)
        snprintf(problem, NAME_BYTES, "%s", dlerror());
}
