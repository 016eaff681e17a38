/* Loads OpenCL, finds the devices that have shared virtual memory, and opens them. */
#include "runtime/opencl/opencl.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 32, MAX_DEVICES = 128, NVIDIA_VENDOR = 0x10de, NVIDIA_COMPUTE_CAPABILITY_MAJOR = 0x4000 };

struct opencl_functions cl;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char load_problem[NAME_BYTES];
static cl_device_id devices[MAX_DEVICES];
static int device_count;

xgraph_status opencl_check(const char *function, cl_int error)
{
    REQUIRE(error != CL_MEM_OBJECT_ALLOCATION_FAILURE && error != CL_OUT_OF_HOST_MEMORY, XGRAPH_OUT_OF_MEMORY,
            "out of memory: %s gave OpenCL error %d", function, error);
    REQUIRE(error == CL_SUCCESS, XGRAPH_DEVICE_ERROR, "%s gave OpenCL error %d", function, error);
    return XGRAPH_OK;
}

/* Answers have 4 or 8 bytes, and the host is little-endian. 0 where there is no answer. */
static uint64_t number_of(cl_device_id device, cl_device_info question)
{
    uint64_t answer = 0;
    return cl.clGetDeviceInfo(device, question, sizeof answer, &answer, NULL) ? 0 : answer;
}

static void text_of(cl_device_id device, cl_device_info question, char text[NAME_BYTES])
{
    if (cl.clGetDeviceInfo(device, question, NAME_BYTES, text, NULL))
        snprintf(text, NAME_BYTES, "unknown");
}

static bool is_gpu(cl_device_id device)
{
    return number_of(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
}

static void add_devices(cl_platform_id platform, bool gpus)
{
    cl_device_id found[MAX_DEVICES];
    cl_uint count = 0;
    if (cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, found, &count))
        return;
    for (cl_uint i = 0; i < MIN(count, MAX_DEVICES) && device_count < MAX_DEVICES; i++)
        if (is_gpu(found[i]) == gpus && number_of(found[i], CL_DEVICE_SVM_CAPABILITIES))
            devices[device_count++] = found[i];
}

static void load(void)
{
#define NAME(name) #name "\0"
    load_functions("libOpenCL.so.1", OPENCL_FUNCTIONS(NAME), &cl, load_problem);
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (*load_problem || cl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &count))
        return;
    for (int gpus = 1; gpus >= 0; gpus--)
        for (cl_uint i = 0; i < MIN(count, MAX_PLATFORMS); i++)
            add_devices(platforms[i], gpus);
}

xgraph_status opencl_count_devices(int *count)
{
    pthread_once(&once, load);
    REQUIRE(!*load_problem, XGRAPH_UNSUPPORTED, "the OpenCL loader cannot be used: %s", load_problem);
    REQUIRE(device_count, XGRAPH_UNSUPPORTED, "no OpenCL driver offers a device with shared virtual memory");
    *count = device_count;
    return XGRAPH_OK;
}

static bool has_extension(cl_device_id device, const char *name)
{
    size_t bytes = 0;
    cl.clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, 0, NULL, &bytes);
    char *names = calloc(1, bytes + 1), *rest = names;
    bool found = false;
    if (names && !cl.clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, bytes, names, NULL))
        while (rest && !found)
            found = !strcmp(strsep(&rest, " "), name);
    free(names);
    return found;
}

/* Other drivers for NVIDIA's GPUs have neither its options nor its inline PTX. */
static bool has_nvidia_compiler(cl_device_id device)
{
    return number_of(device, CL_DEVICE_VENDOR_ID) == NVIDIA_VENDOR && has_extension(device, "cl_nv_compiler_options");
}

static bool has_async_copies(cl_device_id device)
{
    return has_nvidia_compiler(device) && number_of(device, NVIDIA_COMPUTE_CAPABILITY_MAJOR) >= 8;
}

xgraph_status opencl_describe(int number, struct device_facts *facts)
{
    cl_device_id device = devices[number];
    char version[NAME_BYTES], driver[NAME_BYTES];
    text_of(device, CL_DEVICE_NAME, facts->name);
    text_of(device, CL_DEVICE_VERSION, version);
    text_of(device, CL_DRIVER_VERSION, driver);
    snprintf(facts->compiler, sizeof facts->compiler, "%s %s %s", facts->name, version, driver);
    facts->tuning = has_async_copies(device) ? "nvidia.txt" : is_gpu(device) ? "gpu.txt" : "cpu.txt";
    facts->units = (int64_t)MAX(number_of(device, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
    facts->most_items = (int64_t)number_of(device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    facts->local_bytes = (int64_t)number_of(device, CL_DEVICE_LOCAL_MEM_SIZE);
    facts->memory_bytes = number_of(device, CL_DEVICE_GLOBAL_MEM_SIZE);
    facts->largest_block = number_of(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    return XGRAPH_OK;
}

static void find_command_buffers(struct opencl_device *device, cl_platform_id platform)
{
    const char *wanted = getenv("XGRAPH_OPENCL_COMMAND_BUFFERS");
    if ((wanted && !strcmp(wanted, "0")) || !has_extension(device->id, "cl_khr_command_buffer"))
        return;
    struct command_buffer_functions found = {
        cl.clGetExtensionFunctionAddressForPlatform(platform, "clCreateCommandBufferKHR"),
        cl.clGetExtensionFunctionAddressForPlatform(platform, "clCommandNDRangeKernelKHR"),
        cl.clGetExtensionFunctionAddressForPlatform(platform, "clFinalizeCommandBufferKHR"),
        cl.clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueCommandBufferKHR"),
        cl.clGetExtensionFunctionAddressForPlatform(platform, "clReleaseCommandBufferKHR"),
    };
    if (found.create && found.add_kernel && found.finalize && found.enqueue && found.release)
        device->buffers = found;
}

xgraph_status opencl_open(int number, void **device)
{
    struct opencl_device *made = *device = calloc(1, sizeof *made);
    REQUIRE_MEMORY(made);
    made->id = devices[number];
    made->is_nvidia = has_nvidia_compiler(made->id);
    made->has_async_copies = has_async_copies(made->id);
    cl_platform_id platform;
    TRY(CL_CALL(clGetDeviceInfo, made->id, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
    find_command_buffers(made, platform);
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    CL_CREATE(made->context, clCreateContext, properties, 1, &made->id, NULL, NULL);
    CL_CREATE(made->own_queue, clCreateCommandQueueWithProperties, made->context, made->id, NULL);
    return XGRAPH_OK;
}

void opencl_close(void *device)
{
    struct opencl_device *own = device;
    if (own->own_queue)
        cl.clReleaseCommandQueue(own->own_queue);
    if (own->context)
        cl.clReleaseContext(own->context);
    free(own);
}
