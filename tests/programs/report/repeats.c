/* Many faults of one kind in one function, and a race on an out-of-order queue between kernels with mangled names. */
#include "case.h"

#include <xpusan.h>

static char objects[200], *next = objects;

#define LEAK() xpusan_created("plan", next++)

static void leak_thrice(void)
{
    LEAK(); /* FIRST */
    LEAK(); /* SECOND */
    LEAK();
}

static void leak_once(void)
{
    LEAK(); /* HELPER */
}

static void race(void)
{
    const char *source = "kernel void _ZTSN5image4BlurIfEE(global int *p) { p[0] = 1; }";
    env e = env_open();
    cl_command_queue queue = new_queue(&e, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_program program = clCreateProgramWithSource(e.ctx, 1, &source, NULL, NULL);
    CK(clBuildProgram(program, 1, &e.dev, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "_ZTSN5image4BlurIfEE", NULL);
    cl_mem buffer = new_buffer(&e, 0);
    arg_mem(kernel, 0, buffer);
    CK(clEnqueueFillBuffer(queue, buffer, "", 1, 0, BYTES, 0, NULL, NULL));
    launch(queue, kernel, 1, NULL, NULL);
    CK(clFinish(queue));
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "race") == 0) {
        race();
        return 0;
    }
    leak_thrice();
    leak_once();
    leak_once(); /* CALLER */
    return 0;
}
