// expect: use-after-release
// options: --describe clfft
// build: gcc -g -O1 -Wall -Wextra -I$CASES $SRC -lclFFT -lOpenCL
// clfftDestroyPlan clears the handle that it is given, but not a copy of it.
#define CL_TARGET_OPENCL_VERSION 120
#include <clFFT.h>
#include <string.h>

int main(int argc, char **argv)
{
    cl_platform_id platform;
    cl_device_id device;
    clfftSetupData setup;
    clfftPlanHandle plan, copy, second;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    int failed = clfftInitSetupData(&setup) || clfftSetup(&setup) ||
                 clfftCreateDefaultPlan(&plan, context, CLFFT_1D, (size_t[]){16}) ||
                 clfftCopyPlan(&second, context, plan) || clfftSetPlanPrecision(plan, CLFFT_SINGLE);
    if (failed)
        return 1;
    copy = plan;
    clfftDestroyPlan(&plan);
    if (argc > 1 && !strcmp(argv[1], "bug"))
        clfftSetPlanBatchSize(copy, 2); /* HERE */
    return clfftDestroyPlan(&second) || clfftTeardown() || clReleaseContext(context);
}
