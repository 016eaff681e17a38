#include "tests/ze_driver/opencl.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 16, IDLE_QUEUES = 64 };

/* clang-format off */
#define FUNCTIONS(X) \
    X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) \
    X(clCreateProgramWithIL) X(clBuildProgram) X(clGetProgramBuildInfo) X(clReleaseProgram) \
    X(clCreateKernel) X(clGetKernelWorkGroupInfo) X(clSetKernelArg) X(clSetKernelArgSVMPointer) X(clReleaseKernel) \
    X(clCreateCommandQueueWithProperties) X(clEnqueueNDRangeKernel) X(clFinish) X(clReleaseCommandQueue)
/* clang-format on */

static struct {
#define DECLARE(name) __typeof__(name) *name;
    FUNCTIONS(DECLARE)
} cl;

static cl_device_id device;
static cl_context context;
static const char *why_no_context;

/* Each running kernel has a queue to itself, so that one engine never holds up another. */
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static cl_command_queue idle_queues[IDLE_QUEUES];
static size_t idle_count;

static bool open_loader(void)
{
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    bool complete = loader;
#define LOOK_UP(name) complete = complete && (cl.name = dlsym(loader, #name));
    FUNCTIONS(LOOK_UP)
    return complete;
}

static bool is_suitable(cl_device_id candidate)
{
    char languages[1024] = "";
    cl_device_svm_capabilities sharing = 0;
    cl.clGetDeviceInfo(candidate, CL_DEVICE_IL_VERSION, sizeof languages - 1, languages, NULL);
    cl.clGetDeviceInfo(candidate, CL_DEVICE_SVM_CAPABILITIES, sizeof sharing, &sharing, NULL);
    return strstr(languages, "SPIR-V") && sharing & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM;
}

static void try_platform(cl_platform_id platform)
{
    cl_device_id devices[MAX_DEVICES];
    cl_uint count = 0;
    if (cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count && i < MAX_DEVICES && !context; i++) {
        device = devices[i];
        if (is_suitable(device))
            context = cl.clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    }
}

static void open_context(void)
{
    why_no_context = "modules need the OpenCL loader, libOpenCL.so.1, version 2.1 or later";
    if (!open_loader())
        return;
    why_no_context = "modules need an OpenCL device that takes SPIR-V and shares system memory: "
                     "point OCL_ICD_VENDORS at conda-forge's pocl-cpu or intel-opencl-rt";
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (cl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS && !context; i++)
        try_platform(platforms[i]);
}

static char *build_log(cl_program program)
{
    size_t size = 0;
    cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return log;
}

cl_program opencl_build(struct spirv module, char **log)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_context);
    if (!context) {
        *log = strdup(why_no_context);
        return NULL;
    }
    cl_program program = cl.clCreateProgramWithIL(context, module.words, module.count * sizeof *module.words, NULL);
    if (!program) {
        *log = strdup("the OpenCL driver refuses this SPIR-V");
        return NULL;
    }
    cl_int error = cl.clBuildProgram(program, 1, &device, "", NULL, NULL);
    *log = build_log(program);
    if (error == CL_SUCCESS)
        return program;
    cl.clReleaseProgram(program);
    return NULL;
}

void opencl_release_program(cl_program program)
{
    cl.clReleaseProgram(program);
}

bool opencl_create_kernel(cl_program program, const char *name, struct opencl_kernel *out)
{
    pthread_mutex_init(&out->lock, NULL);
    out->kernel = cl.clCreateKernel(program, name, NULL);
    return out->kernel;
}

void opencl_release_kernel(struct opencl_kernel *kernel)
{
    if (kernel->kernel)
        cl.clReleaseKernel(kernel->kernel);
}

size_t opencl_local_bytes(const struct opencl_kernel *kernel)
{
    cl_ulong bytes = 0;
    cl.clGetKernelWorkGroupInfo(kernel->kernel, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    return bytes;
}

static cl_command_queue take_queue(cl_int *error)
{
    pthread_mutex_lock(&idle_lock);
    cl_command_queue queue = idle_count ? idle_queues[--idle_count] : NULL;
    pthread_mutex_unlock(&idle_lock);
    return queue ? queue : cl.clCreateCommandQueueWithProperties(context, device, NULL, error);
}

static void give_back_queue(cl_command_queue queue)
{
    pthread_mutex_lock(&idle_lock);
    if (idle_count < IDLE_QUEUES)
        idle_queues[idle_count++] = queue;
    else
        cl.clReleaseCommandQueue(queue);
    pthread_mutex_unlock(&idle_lock);
}

static cl_int enqueue(cl_command_queue queue, const struct launch *launch, const size_t global_size[3])
{
    cl_kernel kernel = launch->kernel->kernel;
    cl_int error = CL_SUCCESS;
    pthread_mutex_lock(&launch->kernel->lock);
    for (cl_uint i = 0; i < launch->signature->argument_count && !error; i++) {
        struct argument argument = launch->arguments[i];
        if (launch->signature->parameters[i].passing == PASS_POINTER)
            error = cl.clSetKernelArgSVMPointer(kernel, i, argument.value);
        else
            error = cl.clSetKernelArg(kernel, i, argument.size, argument.value);
    }
    if (!error)
        error =
            cl.clEnqueueNDRangeKernel(queue, kernel, 3, launch->offset, global_size, launch->group_size, 0, NULL, NULL);
    pthread_mutex_unlock(&launch->kernel->lock);
    return error;
}

bool opencl_run(const struct launch *launch)
{
    const size_t global_size[3] = {launch->groups->groupCountX * launch->group_size[0],
                                   launch->groups->groupCountY * launch->group_size[1],
                                   launch->groups->groupCountZ * launch->group_size[2]};
    if (!global_size[0] || !global_size[1] || !global_size[2])
        return true;
    cl_int error = CL_SUCCESS;
    cl_command_queue queue = take_queue(&error);
    if (queue) {
        error = enqueue(queue, launch, global_size);
        error = error ? error : cl.clFinish(queue);
        give_back_queue(queue);
    }
    if (error)
        fprintf(stderr, "ze_test_driver: kernel %s failed with OpenCL error %d\n", launch->signature->name, error);
    return !error;
}
