/* Launches every kernel of a program once, and prints a hash of what each leaves in its buffers.
 *
 * usage: launch_all FILE [OPTIONS]      FILE is OpenCL C, or SPIR-V if it ends in .spv
 *
 * All kernels take (global const int *in, global int *out, global int *more, local int *shared, int n). The buffers have
 * n = 256 ints and `shared` has 64. in[i] is i, and the others are zero. There are 4 groups of 64 work-items, or for a
 * kernel whose name ends in _2d, 2 x 2 of 8 x 8. */
#include "case.h"

#include <stdbool.h>

enum { GROUP = 64, MOST_KERNELS = 256, LARGEST_FILE = 1 << 22 };

static cl_program build(const env *e, const char *path, const char *options)
{
    static char content[LARGEST_FILE], log[LARGEST_FILE];
    bool is_spirv = strstr(path, ".spv") != NULL;
    size_t size = is_spirv ? 0 : (size_t)sprintf(content, "#line 1 \"%s\"\n", path);
    FILE *file = fopen(path, "r");
    NEED(file);
    size += fread(content + size, 1, sizeof content - size - 1, file);
    fclose(file);
    cl_int status;
    cl_program program = is_spirv ? clCreateProgramWithIL(e->ctx, content, size, &status)
                                  : clCreateProgramWithSource(e->ctx, 1, &(const char *){content}, NULL, &status);
    CK(status);
    status = clBuildProgram(program, 1, &e->dev, options, NULL, NULL);
    if (status && !clGetProgramBuildInfo(program, e->dev, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL))
        puts(log);
    CK(status);
    return program;
}

static void launch_one(const env *e, cl_kernel kernel)
{
    char name[256];
    int values[N];
    cl_mem buffers[] = {new_buffer(e, 0), new_buffer(e, 0), new_buffer(e, 0)};
    for (int i = 0; i < N; i++)
        values[i] = i;
    CK(clEnqueueWriteBuffer(e->q, buffers[0], CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    for (cl_uint i = 0; i < 3; i++)
        arg_mem(kernel, i, buffers[i]);
    CK(clSetKernelArg(kernel, 3, GROUP * sizeof(int), NULL));
    arg_int(kernel, 4, N);
    CK(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
    bool is_square = strstr(name, "_2d") != NULL;
    size_t size[] = {is_square ? 16 : N, 16}, group[] = {is_square ? 8 : GROUP, 8};
    CK(clEnqueueNDRangeKernel(e->q, kernel, 1 + is_square, NULL, size, group, 0, NULL, NULL));
    unsigned hash = 0;
    for (int k = 1; k < 3; k++) {
        CK(clEnqueueReadBuffer(e->q, buffers[k], CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
        for (int i = 0; i < N; i++)
            hash = hash * 16777619 + values[i];
    }
    printf("%s %08x\n", name, hash);
    fflush(stdout);
    for (int i = 0; i < 3; i++)
        CK(clReleaseMemObject(buffers[i]));
    CK(clReleaseKernel(kernel));
}

int main(int argc, char **argv)
{
    NEED(argc > 1);
    env e = env_open();
    cl_program program = build(&e, argv[1], argc > 2 ? argv[2] : "");
    cl_kernel kernels[MOST_KERNELS];
    cl_uint count;
    CK(clCreateKernelsInProgram(program, MOST_KERNELS, kernels, &count));
    for (cl_uint i = 0; i < count; i++)
        launch_one(&e, kernels[i]);
    CK(clReleaseProgram(program));
    env_close(&e);
    return case_status;
}
