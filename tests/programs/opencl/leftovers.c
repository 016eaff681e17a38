/* Leaves allocations to the driver, which may free them when it shuts down.
 * usage: leftovers svm|usm keep|release */
#include "case.h"

#include <CL/cl_ext.h>

int main(int argc, char **argv)
{
    NEED(argc == 3);
    env e = env_open();
    cl_platform_id platform;
    CK(clGetPlatformIDs(1, &platform, NULL));
    clHostMemAllocINTEL_fn host_alloc = clGetExtensionFunctionAddressForPlatform(platform, "clHostMemAllocINTEL");
    for (int i = 0; i < 16; i++)
        NEED(strcmp(argv[1], "usm") == 0 ? host_alloc(e.ctx, NULL, BYTES, 0, NULL) : new_svm(&e, BYTES));
    if (strcmp(argv[2], "release") == 0)
        env_close(&e);
    return 0;
}
