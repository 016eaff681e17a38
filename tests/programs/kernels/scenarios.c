/* How programs build and launch kernels. usage: scenarios NAME [ARGUMENT] */
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "own_kernel.h"

#include <CL/cl_ext.h>
#include <CL/cl_icd.h>

/* One kernel for most of them, as each twin takes a build. */
static const char source[] = "kernel void poke(global int *out, global const int *in, int first, int step)\n"
                             "{\n"
                             "    int i = get_global_id(0);\n"
                             "    out[first + step * i] = in[i] + 1;\n"
                             "}\n";

static env e;
static cl_kernel poke;
static const char *argument = "";

static void aim(cl_mem out, cl_mem in, int first, int step)
{
    arg_mem(poke, 0, out);
    arg_mem(poke, 1, in);
    arg_int(poke, 2, first);
    arg_int(poke, 3, step);
}

static void run_poke(cl_mem out, cl_mem in, int first, int step, size_t count)
{
    aim(out, in, first, step);
    launch(e.q, poke, count, NULL, NULL);
    CK(clFinish(e.q));
}

static void overrun(cl_mem a, cl_mem b)
{
    run_poke(a, b, 1, 1, N);
    EXPECT(buffer_is(e.q, a, 1, 0));
}

static void sub_buffer(cl_mem a, cl_mem b)
{
    int after;
    cl_mem half = clCreateSubBuffer(a, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, BYTES / 2}, NULL);
    run_poke(half, b, 1, 1, N / 2);
    CK(clEnqueueReadBuffer(e.q, a, CL_TRUE, BYTES / 2, sizeof after, &after, 0, NULL, NULL));
    EXPECT(after == 0);
    CK(clReleaseMemObject(half));
}

static void null_buffer(cl_mem a, cl_mem b)
{
    (void)b;
    run_poke(a, NULL, 0, 1, N);
}

/* The bytes before a pointer are the kernel's too, as far as its block goes. */
static void svm(cl_mem a, cl_mem b)
{
    int *block = new_svm(&e, BYTES);
    aim(a, b, -16, 1);
    CK(clSetKernelArgSVMPointer(poke, 0, block + 16));
    launch(e.q, poke, N, NULL, NULL);
    arg_int(poke, 2, -17);
    launch(e.q, poke, N, NULL, NULL);
    CK(clFinish(e.q));
    clSVMFree(e.ctx, block);
}

static void usm(cl_mem a, cl_mem b)
{
    cl_platform_id platform;
    CK(clGetPlatformIDs(1, &platform, NULL));
#define EXTENSION(name) ((__typeof__(name) *)clGetExtensionFunctionAddressForPlatform(platform, #name))
    int *block = EXTENSION(clDeviceMemAllocINTEL)(e.ctx, e.dev, NULL, BYTES, 0, NULL);
    aim(a, b, 0, 1);
    CK(EXTENSION(clSetKernelArgMemPointerINTEL)(poke, 0, block + 1));
    launch(e.q, poke, N, NULL, NULL);
    CK(clFinish(e.q));
    CK(EXTENSION(clMemFreeINTEL)(e.ctx, block));
}

static void in_place(cl_mem a, cl_mem b)
{
    (void)b;
    run_poke(a, a, atoi(argument), 1, N - 1);
}

static void on_two_queues(cl_mem a, cl_mem b, int step, const int firsts[3])
{
    cl_command_queue other = new_queue(&e, 0);
    for (int i = 0; i < 3; i++) {
        aim(a, b, firsts[i], step);
        launch(i == 2 ? other : e.q, poke, N / 4, NULL, NULL);
    }
    CK(clFinish(e.q));
    CK(clFinish(other));
    CK(clReleaseCommandQueue(other));
}

static void stripes(cl_mem a, cl_mem b)
{
    on_two_queues(a, b, 3, (int[]){0, 1, 2});
}

/* The launch that races is not its queue's last. */
static void stripes_that_meet(cl_mem a, cl_mem b)
{
    on_two_queues(a, b, 3, (int[]){0, 1, 3});
}

static void beside_a_read(cl_mem a, cl_mem b)
{
    int value;
    cl_command_queue other = new_queue(&e, 0);
    aim(a, b, 0, 1);
    launch(e.q, poke, N / 2, NULL, NULL);
    CK(clEnqueueReadBuffer(other, a, CL_TRUE, atoi(argument) * sizeof value, sizeof value, &value, 0, NULL, NULL));
    CK(clFinish(e.q));
    CK(clReleaseCommandQueue(other));
}

/* The first launch writes half of a new buffer. The second reads as many ints as the argument says. */
static void half_written(cl_mem a, cl_mem b)
{
    cl_mem fresh = sized_buffer(&e, BYTES, NULL);
    aim(fresh, b, 0, 1);
    launch(e.q, poke, N / 2, NULL, NULL);
    run_poke(a, fresh, 0, 1, atoi(argument));
    CK(clReleaseMemObject(fresh));
}

static void half_written_and_read_back(cl_mem a, cl_mem b)
{
    (void)a;
    cl_mem fresh = sized_buffer(&e, BYTES, NULL);
    run_poke(fresh, b, 0, 1, N / 2);
    (void)buffer_is(e.q, fresh, atoi(argument), 1);
    CK(clReleaseMemObject(fresh));
}

static void padded(cl_mem a, cl_mem b)
{
    (void)a, (void)b;
    static const char text[] = "typedef struct { char tag; int count; short small; float3 where; } item;"
                               "kernel void make(global item *items) { global item *it = items + get_global_id(0);"
                               "it->tag = 1; it->count = 2; it->small = 3; it->where = 4; }";
    cl_kernel make = own_kernel(&e, text, "", "make");
    cl_mem fresh = sized_buffer(&e, BYTES, NULL);
    char bytes[64];
    arg_mem(make, 0, fresh);
    launch(e.q, make, atoi(argument), NULL, NULL);
    CK(clFinish(e.q));
    CK(clEnqueueReadBuffer(e.q, fresh, CL_TRUE, 0, 64, bytes, 0, NULL, NULL));
    CK(clReleaseMemObject(fresh));
    CK(clReleaseKernel(make));
}

static void write_only(cl_mem a, cl_mem b)
{
    (void)b;
    cl_mem closed = clCreateBuffer(e.ctx, CL_MEM_WRITE_ONLY, BYTES, NULL, NULL);
    run_poke(a, closed, 0, 1, N);
    CK(clReleaseMemObject(closed));
}

static void CL_CALLBACK post(cl_event event, cl_int status, void *semaphore)
{
    (void)event, (void)status;
    sem_post(semaphore);
}

/* No call waits for the gate, and the event is the launch's in every way. */
static void gated(cl_mem a, cl_mem b)
{
    cl_command_queue queue = new_queue(&e, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    cl_event gate = clCreateUserEvent(e.ctx, NULL), first, second, beside;
    cl_mem c = new_buffer(&e, 0), d = new_buffer(&e, 0);
    cl_command_type type;
    cl_ulong start, end;
    sem_t ended;
    sem_init(&ended, 0, 0);
    aim(a, b, 0, 1);
    launch(queue, poke, N, gate, &first);
    aim(c, a, 0, 1);
    launch(queue, poke, N, first, &second);
    aim(d, b, 0, 1);
    launch(e.q, poke, N, NULL, &beside);
    CK(clWaitForEvents(1, &beside));
    CK(clSetEventCallback(second, CL_COMPLETE, post, &ended));
    CK(clSetUserEventStatus(gate, CL_COMPLETE));
    CK(clFlush(queue));
    await(&ended);
    EXPECT(buffer_is(e.q, c, N, 2));
    CK(clGetEventInfo(second, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    CK(clGetEventProfilingInfo(second, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    CK(clGetEventProfilingInfo(second, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    EXPECT(type == CL_COMMAND_NDRANGE_KERNEL && start <= end);
    CK(clFinish(queue));
    for (cl_event *event = (cl_event[]){gate, first, second, beside, NULL}; *event; event++)
        CK(clReleaseEvent(*event));
    CK(clReleaseMemObject(c));
    CK(clReleaseMemObject(d));
    CK(clReleaseCommandQueue(queue));
}

/* An overrun whose end no preload sees, after a launch that never starts. The argument says what comes next. */
static void unseen(cl_mem a, cl_mem b)
{
    aim(new_buffer(&e, 0), b, 0, 1);
    launch(new_queue(&e, 0), poke, N, clCreateUserEvent(e.ctx, NULL), NULL);
    aim(a, b, 1, 1);
    launch(e.q, poke, N, NULL, NULL);
    CK((*(cl_icd_dispatch **)e.q)->clFinish(e.q));
    if (!strcmp(argument, "exit"))
        exit(0);
    if (!strcmp(argument, "_exit"))
        _exit(0);
    CK(clReleaseMemObject(new_buffer(&e, 0)));
    abort();
}

static pthread_mutex_t launching = PTHREAD_MUTEX_INITIALIZER;

static void CL_CALLBACK post_and_lock(cl_event event, cl_int status, void *semaphore)
{
    post(event, status, semaphore);
    pthread_mutex_lock(&launching);
    pthread_mutex_unlock(&launching);
}

static void *open_later(void *gate)
{
    CK(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}

/* A launch's callback waits for a lock, under which the program launches on another queue. The argument is its status. */
static void held_callback(cl_mem a, cl_mem b)
{
    static sem_t called;
    cl_command_queue queue = new_queue(&e, 0);
    cl_mem c = new_buffer(&e, 0);
    cl_event gate = clCreateUserEvent(e.ctx, NULL), event;
    pthread_t opener;
    sem_init(&called, 0, 0);
    aim(a, b, 0, 1);
    launch(e.q, poke, N, gate, &event);
    CK(clSetEventCallback(event, atoi(argument), post_and_lock, &called));
    CK(clFlush(e.q));
    pthread_mutex_lock(&launching);
    CK(pthread_create(&opener, NULL, open_later, gate));
    await(&called);
    aim(c, b, 0, 1);
    launch(queue, poke, N, NULL, NULL);
    pthread_mutex_unlock(&launching);
    CK(pthread_join(opener, NULL));
    CK(clFinish(queue));
    CK(clFinish(e.q));
    CK(clReleaseEvent(event));
    CK(clReleaseEvent(gate));
    CK(clReleaseMemObject(c));
    CK(clReleaseCommandQueue(queue));
}

static void *launch_often(void *input)
{
    cl_command_queue queue = new_queue(&e, 0);
    cl_kernel own = input;
    cl_mem counts[] = {new_buffer(&e, 0), new_buffer(&e, 0)};
    for (int turn = 0; turn < 100; turn++) {
        arg_mem(own, 0, counts[turn % 2]);
        arg_mem(own, 1, counts[1 - turn % 2]);
        launch(queue, own, N, NULL, NULL);
    }
    EXPECT(buffer_is(queue, counts[1], N, 100));
    CK(clReleaseMemObject(counts[0]));
    CK(clReleaseMemObject(counts[1]));
    CK(clReleaseKernel(own));
    CK(clReleaseCommandQueue(queue));
    return NULL;
}

/* Clones keep the numbers that were set before. */
static void threads(cl_mem a, cl_mem b)
{
    pthread_t workers[4];
    run_poke(a, b, 0, 1, N);
    for (int i = 0; i < 4; i++)
        NEED(pthread_create(&workers[i], NULL, launch_often, clCloneKernel(poke, NULL)) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(workers[i], NULL);
}

static void refused(cl_mem a, cl_mem b)
{
    size_t size = N, group = 7;
    EXPECT(clEnqueueNDRangeKernel(e.q, poke, 1, NULL, &size, NULL, 0, NULL, NULL) == CL_INVALID_KERNEL_ARGS);
    aim(a, b, 0, 1);
    EXPECT(clEnqueueNDRangeKernel(e.q, poke, 1, NULL, &size, &group, 0, NULL, NULL) == CL_INVALID_WORK_GROUP_SIZE);
    EXPECT(clEnqueueNDRangeKernel(e.q, poke, 4, NULL, &size, NULL, 0, NULL, NULL) == CL_INVALID_WORK_DIMENSION);
    CK(clEnqueueTask(e.q, poke, 0, NULL, NULL));
    EXPECT(buffer_is(e.q, a, 1, 1));
}

static void overrun_with(cl_program program, cl_mem a, cl_mem b)
{
    CK(clReleaseKernel(poke));
    NEED(poke = clCreateKernel(program, "poke", NULL));
    CK(clReleaseProgram(program));
    run_poke(a, b, atoi(argument), 1, N);
}

static cl_program from_source(const char *text)
{
    return clCreateProgramWithSource(e.ctx, 1, &text, NULL, NULL);
}

static void linked(cl_mem a, cl_mem b)
{
    cl_program header = from_source("void put(global int *to, int at);\n");
    cl_program parts[] = {
        from_source(
            "#include \"lib/put.h\"\nkernel void poke(global int *out, global const int *in, int first, int step)\n"
            "{ put(out, first + get_global_id(0)); }\n"),
        from_source("#line 40 \"put.cl\"\nvoid put(global int *to, int at) { to[at] = VALUE; }\n")};
    CK(clCompileProgram(parts[0], 0, NULL, "", 1, &header, &(const char *){"lib/put.h"}, NULL, NULL));
    CK(clCompileProgram(parts[1], 0, NULL, "-D VALUE=5", 0, NULL, NULL, NULL, NULL));
    cl_program whole = clLinkProgram(e.ctx, 0, NULL, "", 2, parts, NULL, NULL, NULL);
    CK(clReleaseProgram(header));
    CK(clReleaseProgram(parts[0]));
    CK(clReleaseProgram(parts[1]));
    overrun_with(whole, a, b);
}

/* Keeps the binary in the working folder, for the next run. */
static void cached(cl_mem a, cl_mem b)
{
    static unsigned char binary[1 << 22];
    unsigned char *start = binary;
    size_t size;
    cl_program program;
    FILE *file = fopen("binary", "r");
    if (file) {
        size = fread(binary, 1, sizeof binary, file);
    } else {
        CK(clGetKernelInfo(poke, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, NULL));
        CK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
        CK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, &start, NULL));
        NEED((file = fopen("binary", "w")) && fwrite(binary, 1, size, file) == size);
    }
    fclose(file);
    program = clCreateProgramWithBinary(e.ctx, 1, &e.dev, &size, (const unsigned char **)&start, NULL, NULL);
    CK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    overrun_with(program, a, b);
}

static void CL_CALLBACK context_ends(cl_context context, void *semaphore)
{
    (void)context;
    sem_post(semaphore);
}

/* clang-format off */
#define SCENARIO(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(cl_mem, cl_mem);
} scenarios[] = {
    SCENARIO(overrun), SCENARIO(sub_buffer), SCENARIO(null_buffer), SCENARIO(svm), SCENARIO(usm), SCENARIO(in_place),
    SCENARIO(stripes), SCENARIO(stripes_that_meet), SCENARIO(beside_a_read), SCENARIO(half_written),
    SCENARIO(half_written_and_read_back), SCENARIO(write_only), SCENARIO(gated), SCENARIO(threads), SCENARIO(refused),
    SCENARIO(linked), SCENARIO(cached), SCENARIO(padded), SCENARIO(unseen), SCENARIO(held_callback), {0},
};
/* clang-format on */

int main(int argc, char **argv)
{
    NEED(argc > 1);
    argument = argc > 2 ? argv[2] : "0";
    e = env_open();
    poke = own_kernel(&e, source, "", "poke");
    cl_mem a = new_buffer(&e, 0), b = new_buffer(&e, 0);
    size_t chosen = 0;
    while (scenarios[chosen].name && strcmp(scenarios[chosen].name, argv[1]) != 0)
        chosen++;
    NEED(scenarios[chosen].name);
    scenarios[chosen].run(a, b);

    static sem_t ended; /* nothing of xpusan's may keep the context alive */
    sem_init(&ended, 0, 0);
    CK(clSetContextDestructorCallback(e.ctx, context_ends, &ended));
    CK(clReleaseMemObject(a));
    CK(clReleaseMemObject(b));
    CK(clReleaseKernel(poke));
    env_close(&e);
    if (getenv("AWAIT_CONTEXT"))
        await(&ended);
    return case_status;
}
