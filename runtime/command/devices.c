/* `xgraph devices`: one line for each device, or for each back end that has none. */
#include "runtime/command/command.h"

#include <stdio.h>

static void print_device(int device, const char *name, void *backend)
{
    printf("%-10s %2d  ", (const char *)backend, device);
    print_name(name);
    putchar('\n');
}

xgraph_status print_devices(const struct options *options)
{
    static const char *const backends[] = {"cpu", "opencl", "level-zero"};
    if (options->backend)
        return adopt_error(xgraph_list_devices(options->backend, print_device, (void *)options->backend));
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (xgraph_list_devices(backends[i], print_device, (void *)backends[i]))
            printf("%-10s  -  %s\n", backends[i], xgraph_last_error());
    return XGRAPH_OK;
}
