/* What the scenarios for --deep share. */
#ifndef OPENCL_DEEP_H
#define OPENCL_DEEP_H
#include "scenario.h"

#include <stdint.h>

enum { PAGE = 4096, LARGE = 64 * N, LARGE_BYTES = LARGE * sizeof(int) };

static inline cl_kernel kernel_named(const char *name)
{
    cl_program program =
        new_program("kernel void poke(global const int *in, global int *out, int at) { out[at] = in ? in[0] : 7; }\n"
                    "kernel void cheat(global const int *in, global int *out, int at)\n"
                    "{ if (at) ((global int *)in)[at] = 7; }\n"
                    "kernel void follow(global ulong *list, global int *out, int at)\n"
                    "{ ((global int *)list[0])[at] = 7; }\n"
                    "kernel void linger(global const int *in, global volatile int *flags, int at)\n"
                    "{ flags[0] = 1; while (!flags[1]); }\n"
                    "kernel void pixel(read_only image1d_buffer_t in, global int *out, int at)\n"
                    "{ out[at] = read_imageui(in, 0).x; }\n");
    CK(clBuildProgram(program, 1, &e.dev, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, name, &err);
    CK(err);
    CK(clReleaseProgram(program));
    return kernel;
}

static inline cl_mem buffer_with(cl_mem_flags flags, size_t bytes, void *host)
{
    cl_mem buffer = clCreateBuffer(e.ctx, flags, bytes, host, &err);
    CK(err);
    return buffer;
}

static inline cl_kernel aimed(const char *name, cl_mem in, cl_mem out, int at)
{
    cl_kernel kernel = kernel_named(name);
    arg_mem(kernel, 0, in);
    arg_mem(kernel, 1, out);
    arg_int(kernel, 2, at);
    return kernel;
}

static inline void run_once(cl_kernel kernel)
{
    launch(e.q, kernel, 1, NULL, NULL);
    CK(clFinish(e.q));
    CK(clReleaseKernel(kernel));
}

static inline void poke_and_release(cl_mem buffer, int at)
{
    run_once(aimed("poke", NULL, buffer, at));
    CK(clReleaseMemObject(buffer));
}

static inline void poke_pointer(int *pointer, int at)
{
    cl_kernel kernel = aimed("poke", NULL, NULL, at);
    CK(clSetKernelArgSVMPointer(kernel, 1, pointer));
    run_once(kernel);
}

static inline int *new_fine_svm(void)
{
    int *block = clSVMAlloc(e.ctx, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, BYTES, 0);
    NEED(block);
    set_all(block, N, 0);
    return block;
}

static int result[LARGE] __attribute__((unused));

#endif
