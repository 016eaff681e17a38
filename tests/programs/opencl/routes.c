/* Reaches OpenCL without linking to it, and leaks something on the way that its argument names. */
#include "case.h"

#include <CL/cl_ext.h>
#include <dlfcn.h>

#ifdef PLUGIN
void leak_from_plugin(void)
{
    env e = env_open();
    new_buffer(&e, 0); /* plugin */
    env_close(&e);
}
#else
static void *loader;

#define LOOK_UP(name) ((__typeof__(name) *)dlsym(loader, #name))

static void leak_through_dlsym(int by_extension)
{
    cl_platform_id platform;
    cl_device_id device;
    NEED(loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL));
    CK(LOOK_UP(clGetPlatformIDs)(1, &platform, NULL));
    CK(LOOK_UP(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = LOOK_UP(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL); /* dlsym */
    if (!by_extension)
        return;
#define EXTENSION(name) ((__typeof__(name) *)LOOK_UP(clGetExtensionFunctionAddressForPlatform)(platform, #name))
    cl_event done;
    cl_command_queue queue = LOOK_UP(clCreateCommandQueueWithProperties)(context, device, NULL, NULL);
    cl_command_buffer_khr commands = EXTENSION(clCreateCommandBufferKHR)(1, &queue, NULL, NULL);
    CK(EXTENSION(clFinalizeCommandBufferKHR)(commands));
    CK(EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, commands, 0, NULL, &done)); /* extension */
    CK(LOOK_UP(clFinish)(queue));
    CK(EXTENSION(clReleaseCommandBufferKHR)(commands));
    CK(LOOK_UP(clReleaseCommandQueue)(queue));
    CK(LOOK_UP(clReleaseContext)(context));
}

static void probe(void *scope)
{
    dlerror();
    EXPECT(!dlsym(scope, "clGetPlatformIDs") && dlerror());
    EXPECT(dlsym(scope, "puts") && !dlerror());
}

int main(int argc, char **argv)
{
    NEED(argc > 1);
    if (!strcmp(argv[1], "probe")) {
        probe(RTLD_DEFAULT);
        probe(RTLD_NEXT);
        probe(dlopen(NULL, RTLD_NOW));
    } else if (!strcmp(argv[1], "plugin") || !strcmp(argv[1], "deepbind")) {
        void *plugin = dlopen(argv[2], RTLD_LAZY | RTLD_LOCAL | (argv[1][0] == 'd' ? RTLD_DEEPBIND : 0));
        NEED(plugin);
        ((void (*)(void))dlsym(plugin, "leak_from_plugin"))();
        CK(dlclose(plugin));
    } else {
        leak_through_dlsym(!strcmp(argv[1], "extension"));
    }
    return case_status;
}
#endif
