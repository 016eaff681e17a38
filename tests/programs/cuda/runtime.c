/* Stands in for a static cudart: it has the same kinds of frame, and finds the driver with dlopen, dlsym and
 * cuGetProcAddress. It is built with no debug information. */
#include "runtime.h"

#include <dlfcn.h>

typedef CUresult any_function(void *, ...);

static void *find(const char *name, cuuint64_t flags)
{
    __typeof__(cuGetProcAddress) *getter = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    void *function = NULL;
    getter("cuGetProcAddress", (void **)&getter, CUDA_VERSION, 0, NULL);
    getter(name, &function, CUDA_VERSION, flags, NULL);
    return function;
}

void *driver_function(const char *name)
{
    return find(name, CU_GET_PROC_ADDRESS_LEGACY_STREAM);
}

static CUresult libcudart_static_0a1b(void *function, void *first, void *second, size_t third, void *fourth)
{
    return ((any_function *)function)(first, second, third, fourth);
}

#define FORWARD(name, first, second, third, fourth) \
    libcudart_static_0a1b(driver_function(name), (void *)(first), (void *)(second), third, fourth)

CUresult cudaMalloc(void **pointer, size_t bytes)
{
    return FORWARD("cuMemAlloc", pointer, bytes, 0, NULL);
}

CUresult cudaMallocHost(void **pointer, size_t bytes)
{
    return FORWARD("cuMemAllocHost", pointer, bytes, 0, NULL);
}

CUresult cudaFree(void *pointer)
{
    return FORWARD("cuMemFree", pointer, 0, 0, NULL);
}

CUresult cudaMemcpyAsync(void *to, const void *from, size_t bytes, CUstream stream)
{
    return FORWARD("cuMemcpyAsync", to, from, bytes, stream);
}

CUresult cudaMemcpyToSymbolAsync(void *to, const void *from, size_t bytes, CUstream stream)
{
    return FORWARD("cuMemcpyAsync", to, from, bytes, stream);
}

CUresult cudaMemsetAsync_ptsz(void *to, size_t count)
{
    return libcudart_static_0a1b(find("cuMemsetD32Async", CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM), to, 0, count,
                                 NULL);
}

CUresult cudaLaunchKernel(CUfunction kernel, unsigned threads, void **arguments, CUstream stream)
{
    CUlaunchConfig config = {1, 1, 1, threads, 1, 1, .hStream = stream};
    return FORWARD("cuLaunchKernelEx", &config, kernel, (size_t)arguments, NULL);
}
