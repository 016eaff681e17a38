/* The ways to the driver other than linking, a runtime above it, and a driver that is newer than xpusan. */
#include "runtime.h"
#include "scenario.h"

#include <dlfcn.h>

static void *new_block(void)
{
    void *pointer;
    OK(cudaMalloc(&pointer, BYTES));
    return pointer;
}

/* NOLINTBEGIN: what nvcc writes for a kernel `ns::scale(int *)` */
static CUresult __device_stub__ZN2ns5scaleEPi(void *data, unsigned threads)
{
    return cudaLaunchKernel(fill_kernel, threads, (void *[]){&data}, first);
}
/* NOLINTEND */

static CUresult scale(void *data, unsigned threads)
{
    return __device_stub__ZN2ns5scaleEPi(data, threads);
}

CORRECT(two_copies)
{
    void *data = new_block();
    OK(cudaMemcpyToSymbolAsync(data, new_block(), BYTES, first));
    OK(cudaMemcpyAsync(new_block(), data, BYTES, NULL)); /* two_copies */
}

CORRECT(per_thread_build)
{
    void *data = new_block();
    OK(cudaMemcpyAsync(data, new_block(), BYTES, new_stream(0)));
    OK(cudaMemsetAsync_ptsz(data, N));
}

CORRECT(refused_launch)
{
    scale(new_block(), 4096); /* refused_launch */
}

CORRECT(leaked_blocks)
{
    for (int step = 0; step < 10; step++)
        OK(scale(new_block(), N));
}

CORRECT(wrong_free)
{
    void *pinned;
    OK(cudaMallocHost(&pinned, BYTES));
    cudaFree(pinned);
}

CORRECT(through_dlsym)
{
    __typeof__(cuMemsetD32Async) *fill_words = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemsetD32Async");
    CUdeviceptr data = new_buffer();
    OK(fill_words(data, 0, N, first));
    OK(fill_words(data, 0, N, second));
}

static void wait_with(CUresult (*wait)(void *), bool takes_event)
{
    CUdeviceptr data = new_buffer();
    CUevent done = new_event();
    int *staging = new_pinned(BYTES);
    OK(copy(first, data, at(staging)));
    OK(cuEventRecord(done, first));
    OK(wait(takes_event ? (void *)done : first));
    staging[0] = 1;
    OK(set(first, new_buffer()));
    OK(set(second, data));
    OK(cuCtxSynchronize());
    OK(set(first, data));
    if (bug)
        OK(set(second, data)); /* after_the_unknown */
}

CORRECT(unknown_function)
{
    wait_with(driver_function("cuStreamDrain"), false);
}

CORRECT(unknown_symbol)
{
    wait_with(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamDrain"), false);
}

CORRECT(unknown_version)
{
    wait_with(driver_function("cuEventSynchronize"), true);
}

#ifdef LINKS_TO_UNKNOWN
CUresult cuStreamDrain(void *stream);

CORRECT(unknown_import)
{
    wait_with(cuStreamDrain, false);
}
#else
/* Other libraries' names begin as the driver's do. */
__attribute__((weak)) int cuFileRead(void);

CORRECT(other_import)
{
    EXPECT(!cuFileRead);
}
#endif
