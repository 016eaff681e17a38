/* A library that leaves handles to the end of the process, in harmless ways and in ways that grow. */
#include "case.h"

static env e;
static cl_kernel kernel;
static cl_mem buffer;

cl_context library_open(void)
{
    e = env_open();
    kernel = new_kernel(&e, "fill");
    buffer = new_buffer(&e, 0);
    arg_mem(kernel, 0, buffer);
    arg_int(kernel, 1, 7);
    return e.ctx;
}

static cl_event work(void)
{
    cl_event done;
    launch(e.q, kernel, N, NULL, &done);
    CK(clWaitForEvents(1, &done));
    return done;
}

static void build(int variant)
{
    char source[64];
    snprintf(source, sizeof source, "kernel void add(global int *p) { *p += %d; }", variant);
    cl_program program = clCreateProgramWithSource(e.ctx, 1, &(const char *){source}, NULL, NULL);
    CK(clBuildProgram(program, 1, &e.dev, "", NULL, NULL));
    NEED(clCreateKernel(program, "add", NULL));
}

static void allocate(size_t count, size_t bytes)
{
    while (count--)
        NEED(clCreateBuffer(e.ctx, CL_MEM_READ_WRITE, bytes, NULL, NULL));
}

void library_step(const char *habit, int step, int steps)
{
    static cl_event ring[16];
    cl_event done = work(), *kept = strcmp(habit, "ring") == 0 ? &ring[step % 16] : &ring[0];
    if (*kept && strcmp(habit, "event-per-step") != 0)
        CK(clReleaseEvent(*kept));
    *kept = done;
    if (strcmp(habit, "buffer-per-size") == 0)
        allocate(1, step + 1);
    if (strcmp(habit, "buffer-per-step") == 0 || (strcmp(habit, "warming-pool") == 0 && step < steps / 4))
        allocate(1, BYTES);
    if (strcmp(habit, "late-pool") == 0 && step == steps - 1)
        allocate(100, BYTES);
    if (strcmp(habit, "program-per-variant") == 0 || strcmp(habit, "program-per-step") == 0)
        build(strcmp(habit, "program-per-step") == 0 ? 0 : step);
}
