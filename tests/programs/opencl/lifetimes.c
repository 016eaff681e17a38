/* Leaks, dead handles, wrong frees and wrong contexts. */
#include "scenario.h"

#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>

static const char source[] = "kernel void first(global int *p) { *p = 1; } kernel void second(ulong n) {}";

static cl_program built_program(void)
{
    cl_program program = new_program(source);
    CK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    return program;
}

static cl_sampler new_sampler(void)
{
    return clCreateSampler(e.ctx, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, NULL);
}

SCENARIO(leak_queue_keeps_context)
{
    env other = env_open(); /* leak_queue_keeps_context */
    CK(clReleaseContext(other.ctx));
    if (!bug)
        CK(clReleaseCommandQueue(other.q));
}

SCENARIO(leak_context)
{
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL); /* leak_context */
    if (!bug)
        CK(clReleaseContext(context));
}

SCENARIO(leak_sampler)
{
    cl_sampler sampler = new_sampler(); /* leak_sampler */
    if (!bug)
        CK(clReleaseSampler(sampler));
}

SCENARIO(leak_sub_device)
{
    const cl_device_partition_property one_unit[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 0, 0};
    cl_device_id part;
    CK(clCreateSubDevices(e.dev, one_unit, 1, &part, NULL)); /* leak_sub_device */
    CK(clReleaseDevice(e.dev));                              /* does nothing to a root device */
    if (!bug)
        CK(clReleaseDevice(part));
}

SCENARIO(leak_one_of_all_kernels)
{
    cl_program program = built_program();
    cl_kernel kernels[8];
    CK(clCreateKernelsInProgram(program, 8, kernels, NULL)); /* leak_one_of_all_kernels */
    CK(clReleaseProgram(program));
    for (int i = bug; i < 2; i++)
        CK(clReleaseKernel(kernels[i]));
}

static void CL_CALLBACK keep_program(cl_program program, void *linked)
{
    CK(clRetainProgram(program));
    sem_post(linked);
}

SCENARIO(leak_retained_in_link_callback)
{
    sem_t linked;
    sem_init(&linked, 0, 0);
    cl_program part = new_program(source);
    CK(clCompileProgram(part, 0, NULL, "", 0, NULL, NULL, NULL, NULL));
    cl_program whole =
        clLinkProgram(e.ctx, 0, NULL, "", 1, &part, keep_program, &linked, &err); /* leak_retained_in_link_callback */
    await(&linked);
    CK(clReleaseProgram(part));
    for (int i = bug; i < 2; i++)
        CK(clReleaseProgram(whole));
}

static void CL_CALLBACK release_late(cl_event event, cl_int status, void *unused)
{
    (void)status, (void)unused;
    nap(50);
    if (!bug)
        CK(clReleaseEvent(event));
}

SCENARIO(leak_unless_late_callback_releases)
{
    cl_event gate = new_gate(&e), done;
    cl_mem buffer = new_buffer(&e, 0);
    fill(e.q, buffer, 0, BYTES, gate, &done); /* leak_unless_late_callback_releases */
    CK(clSetEventCallback(done, CL_COMPLETE, release_late, NULL));
    open_gate(gate);
    CK(clReleaseMemObject(buffer));
}

SCENARIO(leak_once_and_often)
{
    new_sampler();
    for (int i = 0; i < 3; i++)
        clCreateBuffer(e.ctx, 0, 100, NULL, NULL); /* leak_once_and_often */
}

SCENARIO(leak_by_retain)
{
    cl_mem buffer = new_buffer(&e, 0);
    CK(clRetainMemObject(buffer));
    CK(clReleaseMemObject(buffer));
    if (bug)
        CK(clRetainMemObject(buffer)); /* leak_by_retain */
    CK(clReleaseMemObject(buffer));
}

/* A faulty one leaves a buffer behind for each job. The other keeps one set for all of them. */
static void *work_and_idle(void *done)
{
    enum { JOBS = 10 };
    cl_kernel kernel = new_kernel(&e, "fill");
    arg_int(kernel, 1, 0);
    for (int i = 0; i < JOBS; i++) {
        arg_mem(kernel, 0, new_buffer(&e, 0));
        if (bug || i == JOBS - 1)
            launch(e.q, kernel, N, NULL, NULL);
    }
    CK(clFinish(e.q));
    CK(clReleaseKernel(kernel));
    pthread_barrier_wait(done);
    pthread_barrier_wait(done);
    return NULL;
}

SCENARIO(leak_by_idle_worker)
{
    static pthread_barrier_t done;
    pthread_t worker;
    CK(pthread_barrier_init(&done, NULL, 2));
    CK(pthread_create(&worker, NULL, work_and_idle, &done));
    pthread_barrier_wait(&done);
    nap(100);
}

SCENARIO(leak_in_forked_child)
{
    fflush(NULL);
    if (fork() == 0)
        exit(0); /* what it inherited is no leak */
    NEED(wait(NULL) > 0);
    cl_sampler sampler = new_sampler(); /* leak_in_forked_child */
    if (!bug)
        CK(clReleaseSampler(sampler));
}

SCENARIO(dead_queue)
{
    cl_command_queue queue = new_queue(&e, 0);
    cl_event done;
    CK(clEnqueueMarker(queue, &done));
    if (bug)
        CK(clReleaseCommandQueue(queue));
    REFUSED(clFinish(queue), CL_INVALID_COMMAND_QUEUE); /* dead_queue */
    CK(clReleaseEvent(done));
    if (!bug)
        CK(clReleaseCommandQueue(queue));
}

SCENARIO(finish_queue_from_event)
{
    cl_command_queue queue = new_queue(&e, 0);
    cl_mem buffer = new_buffer(&e, 0);
    void *array = calloc(1, BYTES);
    cl_event done;
    CK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, BYTES, array, 0, NULL, &done));
    CK(clReleaseCommandQueue(queue));
    CK(clGetEventInfo(done, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL));
    CK(clFinish(queue));
    free(array);
    CK(clReleaseEvent(done));
    CK(clReleaseMemObject(buffer));
}

SCENARIO(dead_buffer_after_many_events)
{
    static cl_event events[1000];
    cl_mem buffer = new_buffer(&e, 0);
    size_t bytes;
    if (bug)
        CK(clReleaseMemObject(buffer));
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < 1000; i++)
            events[i] = new_gate(&e);
        for (int i = 0; i < 1000; i++)
            CK(clSetUserEventStatus(events[i], CL_COMPLETE) | clReleaseEvent(events[i]));
    }
    cl_int status = clGetMemObjectInfo(buffer, CL_MEM_SIZE, 0, NULL, &bytes); /* dead_buffer_after_many_events */
    REFUSED(status, CL_INVALID_MEM_OBJECT);
    if (!bug)
        CK(clReleaseMemObject(buffer));
}

/* Its record has served an earlier buffer, whose death is by now too long ago to be remembered. */
SCENARIO(dead_buffer_at_an_old_address)
{
    enum { DEATHS_BEFORE = 28000, DEATHS_AFTER = 8000 };
    static cl_sampler samplers[DEATHS_BEFORE + DEATHS_AFTER];
    for (int i = 0; i < DEATHS_BEFORE + DEATHS_AFTER; i++)
        NEED(samplers[i] = clCreateSampler(e.ctx, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, NULL));
    cl_mem buffer = NULL;
    for (int i = 0; i < 100; i++) {
        if (buffer)
            CK(clReleaseMemObject(buffer));
        buffer = clCreateBuffer(e.ctx, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
    }
    for (int i = 0; i < DEATHS_BEFORE + DEATHS_AFTER; i++) {
        if (bug && i == DEATHS_BEFORE)
            CK(clReleaseMemObject(buffer));
        CK(clReleaseSampler(samplers[i]));
    }
    REFUSED(clReleaseMemObject(buffer), CL_INVALID_MEM_OBJECT); /* dead_buffer_at_an_old_address */
}

SCENARIO(dead_event_in_wait_list)
{
    cl_event first;
    CK(clEnqueueMarker(e.q, &first));
    if (bug)
        CK(clReleaseEvent(first));
    REFUSED(clEnqueueBarrierWithWaitList(e.q, 1, &first, NULL), CL_INVALID_EVENT); /* dead_event_in_wait_list */
    if (!bug)
        CK(clReleaseEvent(first));
}

SCENARIO(dead_buffer_as_argument)
{
    cl_program program = built_program();
    cl_kernel takes_buffer = clCreateKernel(program, "first", NULL),
              takes_number = clCreateKernel(program, "second", NULL);
    cl_mem buffer = new_buffer(&e, 0);
    CK(clReleaseMemObject(buffer));
    cl_kernel kernel = bug ? takes_buffer : takes_number;
    REFUSED(clSetKernelArg(kernel, 0, sizeof buffer, &buffer), CL_INVALID_MEM_OBJECT); /* dead_buffer_as_argument */
    CK(clReleaseKernel(takes_buffer));
    CK(clReleaseKernel(takes_number));
    CK(clReleaseProgram(program));
}

/* Setting an argument again takes a short cut, which must store the new buffer, and only if the driver took it. */
SCENARIO(dead_argument_set_again)
{
    cl_kernel kernel = new_kernel(&e, "fill");
    cl_mem earlier = new_buffer(&e, 0), later = new_buffer(&e, 0);
    const char too_short = 0;
    arg_int(kernel, 1, 1);
    CK(clSetKernelArg(kernel, 0, sizeof earlier, &earlier));
    CK(clSetKernelArg(kernel, 0, sizeof later, &later)); /* dead_argument_set_again */
    EXPECT(clSetKernelArg(kernel, 0, sizeof too_short, &too_short) == CL_INVALID_ARG_SIZE);
    CK(clReleaseMemObject(bug ? later : earlier));
    REFUSED(clEnqueueTask(e.q, kernel, 0, NULL, NULL), CL_INVALID_MEM_OBJECT);
    CK(clFinish(e.q));
    CK(clReleaseMemObject(bug ? earlier : later));
    CK(clReleaseKernel(kernel));
}

/* The driver refuses a wrong size without reading the value. */
SCENARIO(argument_shorter_than_its_size)
{
    enum { PAGE = 4096 };
    char *end = (char *)mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
    EXPECT(mprotect(end, PAGE, PROT_NONE) == 0);
    cl_program program = new_program("kernel void narrow(char c) {}");
    CK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "narrow", NULL);
    for (int round = 0; round < 2; round++) {
        for (size_t size = 2; size <= 16; size *= 2) {
            printf("%d\n", clSetKernelArg(kernel, 0, size, end - 1));
            printf("%d\n", clSetKernelArg(kernel, 0, size, end));
        }
        CK(clSetKernelArg(kernel, 0, 1, end - 1));
    }
    CK(clReleaseKernel(kernel));
    CK(clReleaseProgram(program));
}

SCENARIO(dead_argument_at_reused_address)
{
    size_t items = N;
    cl_kernel kernel = new_kernel(&e, "fill");
    cl_mem buffer = new_buffer(&e, 0);
    arg_mem(kernel, 0, buffer);
    arg_int(kernel, 1, 1);
    CK(clReleaseMemObject(buffer));
    buffer = new_buffer(&e, 0);
    if (!bug)
        arg_mem(kernel, 0, buffer);
    cl_kernel clone = clCloneKernel(kernel, NULL);
    REFUSED(clEnqueueNDRangeKernel(e.q, clone, 1, NULL, &items, NULL, 0, NULL, NULL),
            CL_INVALID_MEM_OBJECT); /* dead_argument_at_reused_address */
    CK(clReleaseKernel(clone));
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(buffer));
}

static jmp_buf way_out;
static pthread_mutex_t around_release = PTHREAD_MUTEX_INITIALIZER;

static void CL_CALLBACK jump_out(cl_mem memory, void *unused)
{
    (void)memory, (void)unused;
    longjmp(way_out, 1);
}

static __attribute__((noinline)) void retain_and_release(cl_mem memory)
{
    CK(clRetainMemObject(memory));
    CK(clReleaseMemObject(memory));
}

static __attribute__((noinline)) void lock_deep_in_stack(void)
{
    volatile char depth[64 << 10];
    depth[0] = 0;
    pthread_mutex_lock(&around_release);
    pthread_mutex_unlock(&around_release);
    (void)depth[0];
}

/* Only short cuts come between the jump and the lock, which is taken deeper in the stack than the callback ran. */
SCENARIO(lock_after_leaving_callback)
{
    cl_mem buffer = new_buffer(&e, 0), other = new_buffer(&e, 0);
    CK(clSetMemObjectDestructorCallback(buffer, jump_out, NULL));
    retain_and_release(other);
    pthread_mutex_lock(&around_release);
    if (!setjmp(way_out))
        clReleaseMemObject(buffer);
    pthread_mutex_unlock(&around_release);
    retain_and_release(other);
    lock_deep_in_stack();
    CK(clReleaseMemObject(other));
}

SCENARIO(dead_svm_as_source)
{
    int host[N], *block = new_svm(&e, BYTES);
    if (bug)
        clSVMFree(e.ctx, block);
    REFUSED(clEnqueueSVMMemcpy(e.q, CL_TRUE, host, block + 4, 16, 0, NULL, NULL),
            CL_INVALID_VALUE); /* dead_svm_as_source */
    if (!bug)
        clSVMFree(e.ctx, block);
}

SCENARIO(dead_svm_after_enqueued_free)
{
    void *block = new_svm(&e, BYTES);
    if (bug)
        CK(clEnqueueSVMFree(e.q, 1, &block, NULL, NULL, 0, NULL, NULL));
    REFUSED(clEnqueueSVMMemFill(e.q, block, &bug, 4, BYTES, 0, NULL, NULL),
            CL_INVALID_VALUE); /* dead_svm_after_enqueued_free */
    if (!bug)
        CK(clEnqueueSVMFree(e.q, 1, &block, NULL, NULL, 0, NULL, NULL));
}

SCENARIO(dead_host_array_of_buffer)
{
    void *array = aligned_alloc(4096, 4096);
    int copy[N];
    cl_mem buffer = clCreateBuffer(e.ctx, CL_MEM_USE_HOST_PTR, BYTES, array, &err);
    if (bug)
        free(array);
    CK(clEnqueueReadBuffer(e.q, buffer, CL_TRUE, 0, BYTES, copy, 0, NULL, NULL)); /* dead_host_array_of_buffer */
    if (!bug)
        free(array);
    CK(clReleaseMemObject(buffer));
}

static void CL_CALLBACK release_twice(cl_event event, cl_int status, void *ran)
{
    (void)status;
    CK(clReleaseEvent(event));
    if (bug)
        REFUSED(clReleaseEvent(event), CL_INVALID_EVENT);
    sem_post(ran);
}

SCENARIO(double_release_in_callback)
{
    sem_t ran;
    sem_init(&ran, 0, 0);
    cl_event gate = new_gate(&e), done;
    CK(clEnqueueMarkerWithWaitList(e.q, 1, &gate, &done));
    CK(clSetEventCallback(done, CL_COMPLETE, release_twice, &ran)); /* double_release_in_callback */
    open_gate(gate);
    await(&ran);
}

SCENARIO(double_svm_free)
{
    int *block = new_svm(&e, BYTES);
    clSVMFree(e.ctx, block);
    clSVMFree(e.ctx, bug ? block : NULL); /* double_svm_free */
}

SCENARIO(free_interior_pointer)
{
    int *block = new_svm(&e, BYTES);
    if (bug)
        clSVMFree(e.ctx, block + 1); /* free_interior_pointer */
    clSVMFree(e.ctx, block);
}

SCENARIO(free_heap_block_as_svm)
{
    void *block = malloc(BYTES);
    if (bug)
        clSVMFree(e.ctx, block); /* free_heap_block_as_svm */
    free(block);
}

SCENARIO(foreign_buffer_as_argument)
{
    size_t items = N;
    env other = env_open();
    cl_kernel kernel = new_kernel(&e, "fill");
    cl_mem buffer = new_buffer(bug ? &other : &e, 0);
    arg_int(kernel, 1, 1);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer); /* foreign_buffer_as_argument */
    clEnqueueNDRangeKernel(e.q, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
    CK(clFinish(e.q));
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(buffer));
    env_close(&other);
}

SCENARIO(foreign_event_in_wait_list)
{
    env other = env_open();
    cl_event done;
    CK(clEnqueueMarker(bug ? other.q : e.q, &done));
    clEnqueueMarkerWithWaitList(e.q, 1, &done, NULL); /* foreign_event_in_wait_list */
    CK(clReleaseEvent(done));
    env_close(&other);
}

SCENARIO(foreign_platform)
{
    cl_platform_id platforms[2];
    cl_uint count;
    CK(clGetPlatformIDs(2, platforms, &count));
    NEED(count == 2);
    env other;
    CK(clGetDeviceIDs(platforms[1], CL_DEVICE_TYPE_ALL, 1, &other.dev, NULL));
    other.ctx = clCreateContext(NULL, 1, &other.dev, NULL, NULL, NULL);
    other.q = new_queue(&other, 0);
    int *block = new_svm(&other, BYTES);
    clEnqueueSVMMemFill(bug ? e.q : other.q, block, &bug, 4, BYTES, 0, NULL, NULL); /* foreign_platform */
    CK(clFinish(e.q));
    CK(clFinish(other.q));
    clSVMFree(other.ctx, block);
    env_close(&other);
}

SCENARIO(failed_call)
{
    cl_mem buffer = clCreateBuffer(e.ctx, 0, bug ? 0 : 1, NULL, NULL); /* failed_call */
    if (buffer)
        CK(clReleaseMemObject(buffer));
}

/* Prints what the driver makes of each, for comparison with a run without xpusan. */
SCENARIO(garbage)
{
    static void *zeroes[64];
    cl_mem buffer = new_buffer(&e, 0);
    cl_kernel kernel = new_kernel(&e, "fill");
    cl_event no_event = NULL, *unmapped = (cl_event *)8;
    const size_t huge[3] = {SIZE_MAX, SIZE_MAX, SIZE_MAX};
    int host[N];
    errno = EDOM;
    const cl_int statuses[] = {
        clRetainMemObject(NULL),
        clReleaseEvent(NULL),
        clFinish(NULL),
        clWaitForEvents(0, unmapped),
        clWaitForEvents(UINT32_MAX, NULL),
        clWaitForEvents(UINT32_MAX, &no_event),
        clEnqueueReadBuffer(NULL, buffer, CL_TRUE, 0, BYTES, host, UINT32_MAX, unmapped, NULL),
        clEnqueueReadBuffer(e.q, (cl_mem)zeroes, CL_TRUE, 0, BYTES, host, 0, NULL, NULL),
        clEnqueueReadBuffer(e.q, (cl_mem)kernel, CL_TRUE, 0, BYTES, host, 0, NULL, NULL) < 0, /* PoCL's error varies */
        clEnqueueWriteBuffer(e.q, buffer, CL_FALSE, 0, BYTES, NULL, 0, NULL, NULL),
        clEnqueueReadBufferRect(e.q, buffer, CL_TRUE, NULL, NULL, NULL, 0, 0, 0, 0, host, 0, NULL, NULL),
        clEnqueueReadImage(e.q, buffer, CL_TRUE, huge, huge, 0, 0, host, 0, NULL, NULL),
        clEnqueueNativeKernel(e.q, NULL, unmapped, SIZE_MAX, 0, NULL, NULL, 0, NULL, NULL),
        clSetKernelArg(kernel, UINT32_MAX, sizeof buffer, unmapped),
        clSetKernelArg(kernel, 1, SIZE_MAX, host),
        clSetEventCallback(NULL, CL_COMPLETE, release_twice, NULL),
        clSetMemObjectDestructorCallback(buffer, NULL, NULL),
    };
    EXPECT(errno == EDOM);
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        printf("%d\n", statuses[i]);
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(buffer));
}

/* The environment says how the program ends after its fault. */
SCENARIO(fault_then_end)
{
    new_buffer(&e, 0);
    cl_sampler sampler = new_sampler();
    CK(clReleaseSampler(sampler));
    clReleaseSampler(sampler); /* fault_then_end */
    const char *number = getenv("END_WITH_SIGNAL");
    if (number) {
        signal(atoi(number), SIG_DFL);
        raise(atoi(number));
    }
    _exit(0);
}

SCENARIO(dead_svm_under_buffer)
{
    int *block = new_svm(&e, BYTES), copy[N];
    cl_mem buffer = clCreateBuffer(e.ctx, CL_MEM_USE_HOST_PTR, BYTES, block, NULL);
    if (bug)
        clSVMFree(e.ctx, block);
    CK(clEnqueueReadBuffer(e.q, buffer, CL_TRUE, 0, BYTES, copy, 0, NULL, NULL)); /* dead_svm_under_buffer */
    CK(clReleaseMemObject(buffer));
    if (!bug)
        clSVMFree(e.ctx, block);
}

SCENARIO(foreign_indirect_pointer)
{
    env other = env_open(), *owner = bug ? &other : &e;
    cl_kernel kernel = new_kernel(&e, "fill");
    void *block = new_svm(owner, BYTES);
    clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof block, &block); /* foreign_indirect_pointer */
    CK(clReleaseKernel(kernel));
    clSVMFree(owner->ctx, block);
    env_close(&other);
}

SCENARIO(free_after_rejected_free)
{
    void *block = new_svm(&e, BYTES);
    EXPECT(clEnqueueSVMFree(NULL, 1, &block, NULL, NULL, 0, NULL, NULL) == CL_INVALID_COMMAND_QUEUE);
    EXPECT(clEnqueueSVMFree(e.q, 1, &block, NULL, NULL, 1, NULL, NULL) == CL_INVALID_EVENT_WAIT_LIST);
    clSVMFree(e.ctx, block);
}

static sem_t staging_freed;

static void CL_CALLBACK free_staging(cl_mem gone, void *staging)
{
    (void)gone;
    free(staging);
    sem_post(&staging_freed);
}

SCENARIO(free_in_destructor_of_sub_buffer)
{
    cl_mem all = new_buffer(&e, 0), part = new_sub_buffer(all, 0, BYTES / 2);
    void *staging = calloc(1, BYTES / 2);
    sem_init(&staging_freed, 0, 0);
    CK(clSetMemObjectDestructorCallback(part, free_staging, staging));
    CK(clEnqueueWriteBuffer(e.q, part, CL_FALSE, 0, BYTES / 2, staging, 0, NULL, NULL));
    CK(clReleaseMemObject(part));
    CK(clFlush(e.q));
    await(&staging_freed);
    CK(clReleaseMemObject(all));
}

SCENARIO(map_twice_from_one_byte)
{
    cl_mem buffer = new_buffer(&e, 0);
    void *all = clEnqueueMapBuffer(e.q, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL);
    void *half = clEnqueueMapBuffer(e.q, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES / 2, 0, NULL, NULL, NULL);
    CK(clEnqueueUnmapMemObject(e.q, buffer, all, 0, NULL, NULL));
    fill(e.q, buffer, BYTES / 2 - bug, BYTES / 2, NULL, NULL); /* map_twice_from_one_byte */
    CK(clEnqueueUnmapMemObject(e.q, buffer, half, 0, NULL, NULL));
    CK(clReleaseMemObject(buffer));
}

SCENARIO(kernels_share_atomic_svm)
{
    cl_command_queue second = new_queue(&e, 0);
    cl_kernel kernel = new_kernel(&e, "fill");
    void *block = clSVMAlloc(e.ctx, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, BYTES, 0);
    CK(clSetKernelArgSVMPointer(kernel, 0, block));
    arg_int(kernel, 1, 1);
    launch(e.q, kernel, N, NULL, NULL);
    launch(second, kernel, N, NULL, NULL);
    CK(clFinish(e.q));
    CK(clFinish(second));
    clSVMFree(e.ctx, block);
    CK(clReleaseKernel(kernel));
    CK(clReleaseCommandQueue(second));
}
