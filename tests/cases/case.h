/* Shared set-up for the acceptance cases.
 * Exit status: 0 all fine, 1 wrong result, 2 an API call failed.
 * CK and NEED stop at once. TRY and EXPECT note the failure and go on, so a
 * bug variant still reaches its teardown and leaks nothing as a side effect. */
#ifndef CASE_H
#define CASE_H
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { N = 256, BYTES = N * sizeof(int) };
static _Atomic int case_status; /* main returns this */

static inline void case_check(int code, int fatal, const char *what, const char *file, int line)
{
    if (code == 0)
        return;
    fprintf(stderr, "%s:%d: error %d from %s\n", file, line, code, what);
    if (fatal)
        exit(2);
    case_status = 2;
}
static inline void case_expect(int ok, const char *what, const char *file, int line)
{
    if (ok)
        return;
    fprintf(stderr, "%s:%d: wrong result: %s\n", file, line, what);
    if (case_status == 0)
        case_status = 1;
}
#define CK(call) case_check((call), 1, #call, __FILE__, __LINE__)
#define TRY(call) case_check((call), 0, #call, __FILE__, __LINE__)
#define NEED(cond) case_check(!(cond), 1, #cond, __FILE__, __LINE__)
#define EXPECT(cond) case_expect((cond), #cond, __FILE__, __LINE__)

static inline int is_bug(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "bug"))
        return 1;
    if (argc == 2 && !strcmp(argv[1], "fixed"))
        return 0;
    fprintf(stderr, "usage: %s bug|fixed\n", argv[0]);
    exit(2);
}

/* Lets other work run first WITHOUT creating any ordering. */
static inline void nap(int ms)
{
    usleep(1000u * ms);
}
static inline void await(sem_t *s)
{
    while (sem_wait(s))
        NEED(errno == EINTR);
}

typedef struct {
    cl_device_id dev;
    cl_context ctx;
    cl_command_queue q;
} env;

static inline cl_command_queue new_queue(const env *e, cl_command_queue_properties flags)
{
    cl_int err;
    cl_queue_properties props[] = {CL_QUEUE_PROPERTIES, flags, 0};
    cl_command_queue q = clCreateCommandQueueWithProperties(e->ctx, e->dev, props, &err);
    CK(err);
    return q;
}
/* A fresh context with one in-order queue, on the first device of the first platform. */
static inline env env_open(void)
{
    env e;
    cl_int err;
    cl_platform_id platform;
    CK(clGetPlatformIDs(1, &platform, NULL));
    CK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &e.dev, NULL));
    e.ctx = clCreateContext(NULL, 1, &e.dev, NULL, NULL, &err);
    CK(err);
    e.q = new_queue(&e, 0);
    return e;
}
static inline void env_close(env *e)
{
    CK(clFinish(e->q));
    CK(clReleaseCommandQueue(e->q));
    CK(clReleaseContext(e->ctx));
}

/* Built without -cl-kernel-arg-info, as most applications are. */
static inline cl_kernel new_kernel(const env *e, const char *name)
{
    const char *src = "kernel void fill(global int *p, int v) { p[get_global_id(0)] = v; }\n"
                      "kernel void fill_n(global int *p, int v, int n)\n"
                      "{ int i = get_global_id(0); if (i < n) p[i] = v; }\n"
                      "kernel void add(global int *p, int v) { p[get_global_id(0)] += v; }\n"
                      "kernel void twice(global const int *in, global int *out)\n"
                      "{ size_t i = get_global_id(0); out[i] = 2 * in[i]; }\n"
                      "kernel void thrice(constant int *in, global int *out)\n"
                      "{ size_t i = get_global_id(0); out[i] = 3 * in[i]; }\n";
    cl_int err;
    cl_program prog = clCreateProgramWithSource(e->ctx, 1, &src, NULL, &err);
    CK(err);
    CK(clBuildProgram(prog, 1, &e->dev, "", NULL, NULL));
    cl_kernel k = clCreateKernel(prog, name, &err);
    CK(err);
    CK(clReleaseProgram(prog)); /* the kernel keeps it alive */
    return k;
}
static inline void arg_mem(cl_kernel k, cl_uint i, cl_mem m)
{
    CK(clSetKernelArg(k, i, sizeof m, &m));
}
static inline void arg_int(cl_kernel k, cl_uint i, cl_int v)
{
    CK(clSetKernelArg(k, i, sizeof v, &v));
}
/* n work-items; `after` and `done` may be NULL. */
static inline void launch(cl_command_queue q, cl_kernel k, size_t n, cl_event after, cl_event *done)
{
    CK(clEnqueueNDRangeKernel(q, k, 1, NULL, &n, NULL, after ? 1 : 0, after ? &after : NULL, done));
}

static inline void set_all(int *p, size_t n, int v)
{
    for (size_t i = 0; i < n; i++)
        p[i] = v;
}
static inline int all_are(const int *p, size_t n, int v)
{
    for (size_t i = 0; i < n; i++)
        if (p[i] != v)
            return 0;
    return 1;
}
/* N ints, each equal to v. Enqueues nothing. */
static inline cl_mem new_buffer(const env *e, int v)
{
    cl_int err;
    int init[N];
    set_all(init, N, v);
    cl_mem m = clCreateBuffer(e->ctx, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, BYTES, init, &err);
    CK(err);
    return m;
}
static inline int *new_svm(const env *e, size_t bytes) /* coarse-grained */
{
    int *p = clSVMAlloc(e->ctx, CL_MEM_READ_WRITE, bytes, 0);
    NEED(p);
    return p;
}
/* Blocking read-backs: are the first n (at most N) ints all v? */
static inline int buffer_is(cl_command_queue q, cl_mem m, size_t n, int v)
{
    int got[N];
    CK(clEnqueueReadBuffer(q, m, CL_TRUE, 0, n * sizeof(int), got, 0, NULL, NULL));
    return all_are(got, n, v);
}
static inline int svm_is(cl_command_queue q, const int *p, size_t n, int v)
{
    int got[N];
    CK(clEnqueueSVMMemcpy(q, CL_TRUE, got, p, n * sizeof(int), 0, NULL, NULL));
    return all_are(got, n, v);
}

/* A gate is a user event that holds commands in flight. While one is shut the
 * specification allows releasing events only, no other object. */
static inline cl_event new_gate(const env *e)
{
    cl_int err;
    cl_event g = clCreateUserEvent(e->ctx, &err);
    CK(err);
    return g;
}
static inline void open_gate(cl_event g) /* sets and releases it */
{
    CK(clSetUserEventStatus(g, CL_COMPLETE));
    CK(clReleaseEvent(g));
}
#endif
