/* Programs of the driver API that run on the test driver and on a GPU. Each is run as PROGRAM SCENARIO bug|fixed.
 *
 * FAULTY(name, kind) has a `bug` variant that gives one kind of finding, at the line with its name in a comment. Its
 * `fixed` variant gives none, and nor does a CORRECT one. ONLY_HERE marks what needs the test driver,
 * and DEEP a fault that needs --deep. */
#ifndef SCENARIO_H
#define SCENARIO_H
#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { N = 256, BYTES = N * sizeof(int) };

static bool bug;
static CUcontext context;
static CUmodule module;
static CUfunction fill_kernel, twice_kernel;
static CUstream first, second; /* neither waits for the legacy stream */

struct scenario {
    const char *name;
    void (*run)(void);
};
#define CORRECT(name)                                                                                       \
    static void name(void);                                                                                 \
    static const struct scenario listed_##name __attribute__((used, section("scenarios"))) = {#name, name}; \
    static void name(void)
#define FAULTY(name, kind) CORRECT(name)
#define ONLY_HERE
#define DEEP

static inline void expect(bool holds, const char *what, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: failed: %s\n", line, what);
    exit(1);
}
#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) expect((call) == CUDA_SUCCESS, #call, __LINE__)
#define OK_IF_FIXED(call) expect((call) == CUDA_SUCCESS || bug, #call, __LINE__)

static const char kernels[] = ".version 7.0\n.target sm_52\n.address_size 64\n"
                              ".visible .global .align 4 .b8 variable[1024];\n"
                              ".visible .entry fill(.param .u64 out)\n{\n"
                              ".reg .b32 %r<2>;\n.reg .b64 %rd<5>;\n"
                              "ld.param.u64 %rd1, [out];\ncvta.to.global.u64 %rd2, %rd1;\nmov.u32 %r1, %tid.x;\n"
                              "mul.wide.u32 %rd3, %r1, 4;\nadd.s64 %rd4, %rd2, %rd3;\nst.global.u32 [%rd4], %r1;\n"
                              "ret;\n}\n"
                              ".visible .entry twice(.param .u64 in, .param .u64 out)\n{\n"
                              ".reg .b32 %r<4>;\n.reg .b64 %rd<8>;\n"
                              "ld.param.u64 %rd1, [in];\nld.param.u64 %rd2, [out];\n"
                              "cvta.to.global.u64 %rd3, %rd1;\ncvta.to.global.u64 %rd4, %rd2;\nmov.u32 %r1, %tid.x;\n"
                              "mul.wide.u32 %rd5, %r1, 4;\nadd.s64 %rd6, %rd3, %rd5;\nld.global.u32 %r2, [%rd6];\n"
                              "shl.b32 %r3, %r2, 1;\nadd.s64 %rd7, %rd4, %rd5;\nst.global.u32 [%rd7], %r3;\n"
                              "ret;\n}\n";

static inline void load_kernels(void)
{
    OK(cuModuleLoadData(&module, kernels));
    OK(cuModuleGetFunction(&fill_kernel, module, "fill"));
    OK(cuModuleGetFunction(&twice_kernel, module, "twice"));
}

static inline CUresult fill(CUstream stream, CUdeviceptr out)
{
    return cuLaunchKernel(fill_kernel, 1, 1, 1, N, 1, 1, 0, stream, (void *[]){&out}, NULL);
}

static inline CUresult twice(CUstream stream, CUdeviceptr in, CUdeviceptr out)
{
    return cuLaunchKernel(twice_kernel, 1, 1, 1, N, 1, 1, 0, stream, (void *[]){&in, &out}, NULL);
}

static inline CUresult set(CUstream stream, CUdeviceptr out)
{
    return cuMemsetD32Async(out, 7, N, stream);
}

static inline CUresult copy(CUstream stream, CUdeviceptr to, CUdeviceptr from)
{
    return cuMemcpyAsync(to, from, BYTES, stream);
}

static inline CUstream new_stream(unsigned flags)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

static inline CUevent new_event(void)
{
    CUevent event;
    OK(cuEventCreate(&event, 0));
    return event;
}

static inline CUdeviceptr new_bytes(size_t bytes)
{
    CUdeviceptr pointer;
    OK(cuMemAlloc(&pointer, bytes));
    return pointer;
}

static inline CUdeviceptr new_buffer(void)
{
    return new_bytes(BYTES);
}

static inline int *new_pinned(size_t bytes)
{
    void *pointer;
    OK(cuMemAllocHost(&pointer, bytes));
    return memset(pointer, 0, bytes);
}

static inline CUdeviceptr at(const void *host)
{
    return (CUdeviceptr)host;
}

static inline void order(CUstream earlier, CUstream later)
{
    CUevent event = new_event();
    OK(cuEventRecord(event, earlier));
    OK(cuStreamWaitEvent(later, event, 0));
    OK(cuEventDestroy(event));
}

int main(int argc, char **argv)
{
    extern const struct scenario __start_scenarios[], __stop_scenarios[]; /* NOLINT: the linker's names */
    const struct scenario *scenario = __start_scenarios;
    EXPECT(argc == 3);
    bug = strcmp(argv[2], "bug") == 0;
    while (scenario < __stop_scenarios && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    EXPECT(scenario < __stop_scenarios);
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    load_kernels();
    first = new_stream(CU_STREAM_NON_BLOCKING);
    second = new_stream(CU_STREAM_NON_BLOCKING);
    scenario->run();
    OK_IF_FIXED(cuCtxSynchronize());
    return 0;
}

#endif
