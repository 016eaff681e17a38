// expect: handle-leak
// A host USM block is never freed. Intel's CPU runtime frees it with free() in its own
// library destructor. That is the driver's business: the finding must be this leak, not invalid-free.
// env: OCL_ICD_VENDORS=$SYCL_PREFIX/etc/OpenCL/vendors LD_LIBRARY_PATH=$SYCL_PREFIX/lib
#include "case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    env e = env_open();
    cl_platform_id platform;
    CK(clGetPlatformIDs(1, &platform, NULL));
    void *(*host_alloc)(cl_context, const void *, size_t, cl_uint, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clHostMemAllocINTEL");
    cl_int (*usm_free)(cl_context, void *) = clGetExtensionFunctionAddressForPlatform(platform, "clMemFreeINTEL");
    NEED(host_alloc && usm_free);

    int *block = host_alloc(e.ctx, NULL, BYTES, 0, NULL); /* HERE */
    NEED(block);
    if (bug)
        return case_status; /* leaves the block and its context to the end of the process */
    CK(usm_free(e.ctx, block));
    env_close(&e);
    return case_status;
}
