/* Prints the nanoseconds that the kernel of CLBlast's SGEMM takes at best, by the driver's clock.
 * usage: gemm SIZE REPEATS */
#include "tests/cases/case.h"

#include <clblast_c.h>

int main(int argc, char **argv)
{
    NEED(argc == 3);
    size_t size = strtoul(argv[1], NULL, 10), bytes = size * size * sizeof(float);
    env e = env_open();
    cl_command_queue queue = new_queue(&e, CL_QUEUE_PROFILING_ENABLE);
    float *values = malloc(bytes);
    cl_mem matrices[3];
    NEED(values);
    for (size_t i = 0; i < size * size; i++)
        values[i] = (float)(i % 7);
    for (int i = 0; i < 3; i++)
        NEED(matrices[i] = clCreateBuffer(e.ctx, CL_MEM_COPY_HOST_PTR, bytes, values, NULL));
    /* The main kernel at any size. With this layout it needs no other before or after it. */
    CK(CLBlastOverrideParameters(e.dev, "GemmRoutine", CLBlastPrecisionSingle, 1,
                                 (const char *[]){"XGEMM_MIN_INDIRECT_SIZE"}, (size_t[]){0}));
    cl_ulong best = CL_ULONG_MAX;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        cl_event done;
        cl_ulong start, end;
        CK(CLBlastSgemm(CLBlastLayoutColMajor, CLBlastTransposeNo, CLBlastTransposeYes, size, size, size, 1,
                        matrices[0], 0, size, matrices[1], 0, size, 0, matrices[2], 0, size, &queue, &done));
        CK(clWaitForEvents(1, &done));
        CK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
        CK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        CK(clReleaseEvent(done));
        best = end - start < best ? end - start : best;
    }
    CK(clEnqueueReadBuffer(queue, matrices[2], CL_TRUE, 0, bytes, values, 0, NULL, NULL));
    float expected = 0;
    for (size_t k = 0; k < size; k++)
        expected += (float)((k * size + 1) % 7 * ((k * size + 2) % 7));
    EXPECT(values[2 * size + 1] == expected);
    printf("%llu\n", (unsigned long long)best);
    for (int i = 0; i < 3; i++)
        CK(clReleaseMemObject(matrices[i]));
    CK(CLBlastClearCache());
    CK(clReleaseCommandQueue(queue));
    env_close(&e);
    free(values);
    return case_status;
}
