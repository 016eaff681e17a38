/* What only --deep finds, and what it must leave as it was. */
#include "scenario.h"

#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <CL/cl_ext.h>

enum { PAGE = 4096, LARGE = 64 * N, LARGE_BYTES = LARGE * sizeof(int) };

static cl_kernel kernel_named(const char *name)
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

static cl_mem buffer_with(cl_mem_flags flags, size_t bytes, void *host)
{
    cl_mem buffer = clCreateBuffer(e.ctx, flags, bytes, host, &err);
    CK(err);
    return buffer;
}

static cl_kernel aimed(const char *name, cl_mem in, cl_mem out, int at)
{
    cl_kernel kernel = kernel_named(name);
    arg_mem(kernel, 0, in);
    arg_mem(kernel, 1, out);
    arg_int(kernel, 2, at);
    return kernel;
}

static void run_once(cl_kernel kernel)
{
    launch(e.q, kernel, 1, NULL, NULL);
    CK(clFinish(e.q));
    CK(clReleaseKernel(kernel));
}

static void poke_and_release(cl_mem buffer, int at)
{
    run_once(aimed("poke", NULL, buffer, at));
    CK(clReleaseMemObject(buffer));
}

static void poke_pointer(int *pointer, int at)
{
    cl_kernel kernel = aimed("poke", NULL, NULL, at);
    CK(clSetKernelArgSVMPointer(kernel, 1, pointer));
    run_once(kernel);
}

SCENARIO(past_buffer)
{
    poke_and_release(new_buffer(&e, 1), N - 1 + bug); /* past_buffer */
}

SCENARIO(before_buffer)
{
    poke_and_release(buffer_with(CL_MEM_ALLOC_HOST_PTR, BYTES, NULL), -2 * bug); /* before_buffer */
}

SCENARIO(past_odd_size_hidden_from_host)
{
    cl_mem buffer = buffer_with(CL_MEM_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS, 8 - bug, NULL);
    poke_and_release(buffer, 1); /* past_odd_size_hidden_from_host */
}

SCENARIO(past_sub_buffer)
{
    cl_mem parent = new_buffer(&e, 1);
    poke_and_release(new_sub_buffer(parent, 512, 64), 15 + bug); /* past_sub_buffer */
    CK(clReleaseMemObject(parent));
}

SCENARIO(past_last_sub_buffer)
{
    cl_mem parent = new_buffer(&e, 1), part = new_sub_buffer(parent, 512, 512);
    CK(clReleaseMemObject(parent));
    poke_and_release(part, 127 + bug); /* past_last_sub_buffer */
}

SCENARIO(past_buffer_given_twice)
{
    cl_mem buffer = new_buffer(&e, 1);
    run_once(aimed("poke", buffer, buffer, bug * N)); /* past_buffer_given_twice */
    CK(clReleaseMemObject(buffer));
}

SCENARIO(past_released_buffer_in_task)
{
    cl_mem buffer = new_buffer(&e, 1);
    cl_kernel kernel = aimed("poke", NULL, buffer, bug * N);
    CK(clEnqueueTask(e.q, kernel, 0, NULL, NULL)); /* past_released_buffer_in_task */
    CK(clReleaseMemObject(buffer));
    CK(clReleaseKernel(kernel));
}

/* Only the middle one of three launches is to blame. */
static void launch_three(cl_command_queue queue, cl_event gate)
{
    cl_mem buffer = new_buffer(&e, 1);
    cl_kernel kernel = aimed("poke", NULL, buffer, 0);
    cl_event done[3];
    launch(queue, kernel, 1, gate, &done[0]);
    arg_int(kernel, 2, bug * N);
    cl_event waits[] = {done[0], gate};
    CK(clEnqueueTask(queue, kernel, gate ? 2 : 1, waits, &done[1])); /* launch_three */
    arg_int(kernel, 2, 1);
    launch(queue, kernel, 1, done[1], &done[2]);
    if (gate)
        open_gate(gate);
    CK(clWaitForEvents(1, &done[2]));
    for (int i = 0; i < 3; i++)
        CK(clReleaseEvent(done[i]));
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(buffer));
}

SCENARIO(past_buffer_among_others)
{
    launch_three(e.q, NULL);
}

SCENARIO(past_buffer_out_of_order_behind_gate)
{
    cl_command_queue queue = new_queue(&e, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    launch_three(queue, new_gate(&e));
    CK(clReleaseCommandQueue(queue));
}

/* The copies of each round take 10 MB, and the later rounds use the same memory again. */
SCENARIO(past_buffer_after_many_copies)
{
    static int zeros[1 << 16];
    cl_mem in = buffer_with(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros), out = new_buffer(&e, 1);
    cl_kernel kernel = aimed("poke", in, out, 0);
    for (int round = 0; round < 5; round++) {
        cl_event gate = new_gate(&e);
        launch(e.q, kernel, 1, gate, NULL);
        for (int i = 1; i < 20; i++) {
            arg_int(kernel, 2, bug && round == 3 && i == 9 ? N : 0);
            CK(clEnqueueTask(e.q, kernel, 0, NULL, NULL)); /* past_buffer_after_many_copies */
        }
        open_gate(gate);
        CK(clFinish(e.q));
    }
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(in));
    CK(clReleaseMemObject(out));
}

SCENARIO(past_svm)
{
    int *block = new_svm(&e, BYTES);
    poke_pointer(block + 16, N - 17 + bug); /* past_svm */
    clSVMFree(e.ctx, block);
}

SCENARIO(before_fine_svm)
{
    int *block = clSVMAlloc(e.ctx, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, BYTES, 128);
    NEED(block && (uintptr_t)block % 128 == 0);
    poke_pointer(block + 1, -1 - bug); /* before_fine_svm */
    EXPECT(bug || block[0] == 7);
    clSVMFree(e.ctx, block);
}

SCENARIO(past_buffer_over_svm)
{
    int *block = new_svm(&e, BYTES);
    poke_and_release(buffer_with(CL_MEM_USE_HOST_PTR, BYTES, block), N - 1 + bug); /* past_buffer_over_svm */
    clSVMFree(e.ctx, block);
}

static int *new_fine_svm(void)
{
    int *block = clSVMAlloc(e.ctx, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, BYTES, 0);
    NEED(block);
    set_all(block, N, 0);
    return block;
}

/* The host's own overrun comes before the kernel can start. */
SCENARIO(past_fine_svm_behind_gate)
{
    int *block = new_fine_svm();
    cl_kernel kernel = aimed("poke", NULL, NULL, bug * N);
    cl_event gate = new_gate(&e);
    CK(clSetKernelArgSVMPointer(kernel, 1, block));
    launch(e.q, kernel, 1, gate, NULL); /* past_fine_svm_behind_gate */
    CK(clFlush(e.q));
    nap(20);
    block[N + 8] = 1;
    open_gate(gate);
    CK(clFinish(e.q));
    CK(clReleaseKernel(kernel));
    clSVMFree(e.ctx, block);
}

/* Each launch has the later ones for neighbours, and they are all pending at once. */
SCENARIO(past_one_of_many_slices)
{
    enum { SLICES = 100 };
    cl_mem parent = buffer_with(0, (size_t)SLICES * BYTES, NULL);
    cl_kernel kernel = kernel_named("poke");
    fill(e.q, parent, 0, (size_t)SLICES * BYTES, NULL, NULL);
    arg_mem(kernel, 0, NULL);
    for (int i = 0; i < 3 * SLICES; i++) {
        cl_mem slice = new_sub_buffer(parent, (size_t)i % SLICES * BYTES, BYTES);
        arg_mem(kernel, 1, slice);
        arg_int(kernel, 2, bug && i == 150 ? N + 1 : 0);
        launch(e.q, kernel, 1, NULL, NULL); /* past_one_of_many_slices */
        CK(clReleaseMemObject(slice));
    }
    CK(clFinish(e.q));
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(parent));
}

static void CL_CALLBACK post(cl_event event, cl_int status, void *semaphore)
{
    (void)event, (void)status;
    sem_post(semaphore);
}

SCENARIO(past_buffer_seen_by_callback)
{
    cl_mem buffer = new_buffer(&e, 1);
    cl_kernel kernel = aimed("poke", NULL, buffer, bug * N);
    cl_event done;
    sem_t seen;
    sem_init(&seen, 0, 0);
    launch(e.q, kernel, 1, NULL, &done); /* past_buffer_seen_by_callback */
    CK(clSetEventCallback(done, CL_COMPLETE, post, &seen));
    CK(clFlush(e.q));
    await(&seen);
    CK(clFinish(e.q));
    CK(clReleaseEvent(done));
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(buffer));
}

SCENARIO(past_indirect_svm)
{
    int *block = new_svm(&e, BYTES);
    cl_mem list = buffer_with(CL_MEM_COPY_HOST_PTR, sizeof block, &block);
    cl_kernel kernel = aimed("follow", list, NULL, bug * N);
    CK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof block, &block));
    run_once(kernel); /* past_indirect_svm */
    CK(clReleaseMemObject(list));
    clSVMFree(e.ctx, block);
}

SCENARIO(past_usm)
{
    int *block = EXTENSION(clDeviceMemAllocINTEL)(e.ctx, e.dev, NULL, BYTES, 0, &err), *base = NULL;
    size_t bytes = 0;
    CK(err);
    CK(EXTENSION(clGetMemAllocInfoINTEL)(e.ctx, block + 1, CL_MEM_ALLOC_BASE_PTR_INTEL, sizeof base, &base, NULL));
    CK(EXTENSION(clGetMemAllocInfoINTEL)(e.ctx, block, CL_MEM_ALLOC_SIZE_INTEL, sizeof bytes, &bytes, NULL));
    EXPECT(base == block && bytes == BYTES);
    cl_kernel kernel = aimed("poke", NULL, NULL, bug * N);
    CK(EXTENSION(clSetKernelArgMemPointerINTEL)(kernel, 1, block));
    run_once(kernel); /* past_usm */
    CK(EXTENSION(clMemBlockingFreeINTEL)(e.ctx, block));
}

SCENARIO(read_only_with_const_cast_away)
{
    cl_mem buffer = buffer_with(CL_MEM_READ_ONLY, BYTES, NULL);
    fill(e.q, buffer, 0, BYTES, NULL, NULL);
    run_once(aimed("cheat", buffer, NULL, 5 * bug)); /* read_only_with_const_cast_away */
    CK(clReleaseMemObject(buffer));
}

SCENARIO(read_only_over_host_memory)
{
    static _Alignas(PAGE) int values[N];
    cl_mem_flags flags = CL_MEM_USE_HOST_PTR | (bug ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE);
    poke_and_release(buffer_with(flags, BYTES, values), 3); /* read_only_over_host_memory */
}

SCENARIO(read_only_svm)
{
    int *block = clSVMAlloc(e.ctx, bug ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE, BYTES, 0);
    CK(clEnqueueSVMMemFill(e.q, block, &(int){0}, sizeof(int), BYTES, 0, NULL, NULL));
    poke_pointer(block, 2); /* read_only_svm */
    clSVMFree(e.ctx, block);
}

SCENARIO(read_only_between_uploads)
{
    cl_command_queue other = new_queue(&e, 0);
    cl_mem in = buffer_with(CL_MEM_READ_ONLY, BYTES, NULL), out = new_buffer(&e, 0);
    cl_kernel kernel = aimed("cheat", in, out, 0);
    cl_event gate = new_gate(&e), filled, used = gate;
    CK(clRetainEvent(gate));
    for (int round = 0; round < 8; round++) {
        CK(clEnqueueFillBuffer(other, in, &round, sizeof round, 0, BYTES, 1, &used, &filled));
        CK(clReleaseEvent(used));
        arg_int(kernel, 2, bug && round == 3);
        launch(e.q, kernel, 1, filled, &used); /* read_only_between_uploads */
        CK(clReleaseEvent(filled));
    }
    open_gate(gate);
    CK(clFlush(other));
    CK(clWaitForEvents(1, &used));
    CK(clReleaseEvent(used));
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(in));
    CK(clReleaseMemObject(out));
    CK(clReleaseCommandQueue(other));
}

static cl_mem eights(void)
{
    cl_mem buffer = buffer_with(0, LARGE_BYTES, NULL);
    CK(clEnqueueFillBuffer(e.q, buffer, &(int){8}, sizeof(int), 0, LARGE_BYTES, 0, NULL, NULL));
    return buffer;
}

static void download(int *into, size_t bytes, cl_event after)
{
    cl_mem buffer = eights();
    CK(clEnqueueReadBuffer(e.q, buffer, CL_FALSE, 0, bytes, into, after != NULL, after ? &after : NULL, NULL));
    CK(clReleaseMemObject(buffer));
}

static int peek(const volatile int *result)
{
    if (!bug)
        CK(clFinish(e.q));
    int value = result[LARGE / 2];
    CK(clFinish(e.q));
    return value;
}

static int result[LARGE];

SCENARIO(read_at_once)
{
    download(result, LARGE_BYTES, NULL);
    EXPECT(peek(result) == 8 && all_are(result, LARGE, 8)); /* read_at_once */
}

SCENARIO(read_after_gate_has_opened)
{
    cl_event gate = new_gate(&e);
    download(result, LARGE_BYTES, gate);
    open_gate(gate);
    EXPECT(peek(result) == 8); /* read_after_gate_has_opened */
}

SCENARIO(read_on_stack)
{
    int own[LARGE];
    download(own, LARGE_BYTES, NULL);
    EXPECT(peek(own) == 8); /* read_on_stack */
}

SCENARIO(read_of_svm_copy)
{
    int *block = new_svm(&e, LARGE_BYTES);
    CK(clEnqueueSVMMemFill(e.q, block, &(int){8}, sizeof(int), LARGE_BYTES, 0, NULL, NULL));
    CK(clEnqueueSVMMemcpy(e.q, CL_FALSE, result, block, LARGE_BYTES, 0, NULL, NULL));
    EXPECT(peek(result) == 8); /* read_of_svm_copy */
    clSVMFree(e.ctx, block);
}

SCENARIO(read_of_row_but_not_of_gap)
{
    enum { ROW = LARGE_BYTES / 4 };
    const size_t origin[3] = {0}, size[3] = {ROW, 2, 1};
    const volatile int *view = result;
    cl_mem buffer = eights();
    CK(clEnqueueReadBufferRect(e.q, buffer, CL_FALSE, origin, origin, size, 0, 0, 2 * (size_t)ROW, 0, result, 0, NULL,
                               NULL));
    EXPECT(view[LARGE / 8 * (bug ? 5 : 3)] == 8 * bug); /* read_of_row_but_not_of_gap */
    CK(clFinish(e.q));
    CK(clReleaseMemObject(buffer));
}

SCENARIO(write_to_large_destination)
{
    cl_event gate = new_gate(&e);
    download(result, LARGE_BYTES, gate);
    if (bug)
        *(volatile int *)&result[LARGE / 2] = 1; /* write_to_large_destination */
    open_gate(gate);
    CK(clFinish(e.q));
    EXPECT(all_are(result, LARGE, 8));
}

SCENARIO(write_to_small_destination)
{
    download(result, 64, NULL); /* write_to_small_destination */
    result[16 - bug] = 1;
    CK(clFinish(e.q));
}

SCENARIO(write_to_small_destination_behind_gate)
{
    cl_event gate = new_gate(&e);
    download(result, 64, gate); /* write_to_small_destination_behind_gate */
    result[16 - bug] = 1;
    open_gate(gate);
    CK(clFinish(e.q));
}

/* The rest are correct in both variants. */

SCENARIO(limits_met_in_two_places)
{
    static _Alignas(PAGE) int values[N];
    poke_and_release(buffer_with(CL_MEM_USE_HOST_PTR, BYTES, values), 3);
    poke_and_release(buffer_with(CL_MEM_USE_HOST_PTR, BYTES, values), 4);
    download(result, 64, NULL);
    download(result + 16, 64, NULL);
    CK(clFinish(e.q));
}

static void CL_CALLBACK look_in_callback(cl_event event, cl_int status, void *seen)
{
    (void)event, (void)status;
    EXPECT(all_are(result, LARGE, 8));
    sem_post(seen);
}

static void CL_CALLBACK look_in_native_kernel(void *unused)
{
    (void)unused;
    EXPECT(all_are(result, LARGE, 8));
    set_all(result, LARGE, 9);
}

SCENARIO(download_is_used_by_later_commands)
{
    cl_mem copy = buffer_with(0, LARGE_BYTES, NULL);
    cl_event gate = new_gate(&e), marker;
    download(result, LARGE_BYTES, gate);
    CK(clEnqueueWriteBuffer(e.q, copy, CL_FALSE, 0, LARGE_BYTES, result, 0, NULL, NULL));
    download(result, LARGE_BYTES, NULL);
    download(result + LARGE / 2, LARGE_BYTES / 2, NULL);
    open_gate(gate);
    CK(clEnqueueWriteBuffer(e.q, copy, CL_TRUE, BYTES, LARGE_BYTES - BYTES, result, 0, NULL, NULL));
    EXPECT(buffer_is(e.q, copy, N, 8));

    sem_t seen;
    sem_init(&seen, 0, 0);
    download(result, LARGE_BYTES, NULL);
    CK(clEnqueueMarkerWithWaitList(e.q, 0, NULL, &marker));
    CK(clSetEventCallback(marker, CL_COMPLETE, look_in_callback, &seen));
    CK(clFlush(e.q));
    await(&seen);
    CK(clReleaseEvent(marker));

    download(result, LARGE_BYTES, NULL);
    CK(clEnqueueNativeKernel(e.q, look_in_native_kernel, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
    CK(clFinish(e.q));
    EXPECT(all_are(result, LARGE, 9));
    CK(clReleaseMemObject(copy));
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

SCENARIO(own_faults_and_forks_work_beside_a_download)
{
    const volatile char *shut = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, recover);
    download(result, LARGE_BYTES, NULL);
    if (!sigsetjmp(recovery, 1))
        EXPECT(*shut && !"reached");
    download(result, LARGE_BYTES, NULL);
    if (!sigsetjmp(recovery, 1))
        EXPECT(raise(SIGSEGV) && !"reached");
    download(result, LARGE_BYTES, NULL);
    int status = -1;
    if (fork() == 0)
        _exit(result[LARGE / 2] == 9);
    EXPECT(wait(&status) > 0 && status == 0);
    CK(clFinish(e.q));
    EXPECT(signal(SIGSEGV, SIG_DFL) == recover);
}

SCENARIO(neighbours_are_written_by_others)
{
    cl_command_queue other = new_queue(&e, 0);
    cl_mem parent = new_buffer(&e, 1), low = new_sub_buffer(parent, 0, 512), high = new_sub_buffer(parent, 512, 512);
    cl_kernel add = new_kernel(&e, "add");
    arg_int(add, 1, 1);
    for (int round = 0; round < 200; round++) {
        arg_mem(add, 0, round % 2 ? low : high);
        launch(round % 2 ? e.q : other, add, N / 2, NULL, NULL);
    }
    CK(clFinish(other));
    EXPECT(buffer_is(e.q, low, N / 2, 101) && buffer_is(e.q, high, N / 2, 101));
    int *view = clEnqueueMapBuffer(e.q, high, CL_TRUE, CL_MAP_WRITE, 0, 512, 0, NULL, NULL, &err);
    for (int round = 0; round < 50; round++) {
        launch(e.q, add, N / 2, NULL, NULL);
        view[0] = round;
    }
    CK(clEnqueueUnmapMemObject(e.q, high, view, 0, NULL, NULL));
    run_once(aimed("poke", low, high, 0));
    CK(clReleaseKernel(add));
    CK(clReleaseMemObject(low));
    CK(clReleaseMemObject(high));
    CK(clReleaseMemObject(parent));
    CK(clReleaseCommandQueue(other));
}

static void write_while_kernel_reads(cl_mem in, volatile int *word)
{
    int *block = new_fine_svm();
    volatile int *flags = block;
    cl_kernel kernel = aimed("linger", in, NULL, 0);
    CK(clSetKernelArgSVMPointer(kernel, 1, block));
    launch(e.q, kernel, 1, NULL, NULL);
    CK(clFlush(e.q));
    while (!flags[0])
        nap(1);
    ++*word;
    flags[1] = 1;
    CK(clFinish(e.q));
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(in));
    clSVMFree(e.ctx, block);
}

SCENARIO(host_writes_fine_svm_under_a_buffer)
{
    int *block = new_fine_svm();
    write_while_kernel_reads(buffer_with(CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, BYTES, block), block + 5);
    write_while_kernel_reads(buffer_with(CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, 512, block + 128), block + 130);
    write_while_kernel_reads(buffer_with(CL_MEM_USE_HOST_PTR, 512, block), block + 130);
    cl_mem parent = buffer_with(CL_MEM_USE_HOST_PTR, BYTES, block);
    write_while_kernel_reads(new_sub_buffer(parent, 0, 512), block + 130);
    CK(clReleaseMemObject(parent));
    EXPECT(block[5] == 1 && block[130] == 3 && block[129] == 0);
    clSVMFree(e.ctx, block);
}

static long megabytes_of_addresses(void)
{
    char pages[32] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    NEED(file && fgets(pages, sizeof pages, file));
    fclose(file);
    return strtol(pages, NULL, 10) * PAGE >> 20;
}

SCENARIO(tiny_buffers_take_few_addresses)
{
    static cl_mem buffers[30000];
    const size_t count = sizeof buffers / sizeof(cl_mem);
    poke_and_release(new_buffer(&e, 0), 0);
    long before = megabytes_of_addresses();
    for (size_t i = 0; i < count; i++)
        buffers[i] = buffer_with(0, sizeof(int), NULL);
    EXPECT(megabytes_of_addresses() - before < 800);
    for (size_t i = 1; i < count; i++)
        CK(clReleaseMemObject(buffers[i - 1]));
    poke_and_release(buffers[count - 1], bug); /* tiny_buffers_take_few_addresses */
}

SCENARIO(refused_launch_holds_nothing_up)
{
    cl_mem buffer = new_buffer(&e, 1);
    cl_kernel kernel = aimed("poke", NULL, buffer, 0);
    cl_event gate = new_gate(&e), done = NULL;
    EXPECT(clEnqueueNDRangeKernel(e.q, kernel, 4, NULL, &(size_t){1}, NULL, 1, &gate, &done) ==
           CL_INVALID_WORK_DIMENSION);
    EXPECT(clEnqueueNDRangeKernel(e.q, kernel, 1, NULL, &(size_t){3}, &(size_t){0x40000000}, 0, NULL, &done) !=
               CL_SUCCESS &&
           !done);
    CK(clFinish(e.q));
    open_gate(gate);
    int *block = new_svm(&e, 64 << 20);
    CK(clSetKernelArgSVMPointer(kernel, 1, block));
    EXPECT(clEnqueueNDRangeKernel(e.q, kernel, 4, NULL, &(size_t){1}, NULL, 0, NULL, NULL) != CL_SUCCESS);
    clSVMFree(e.ctx, block);
    arg_mem(kernel, 1, buffer);
    run_once(kernel);
    CK(clReleaseMemObject(buffer));
}

SCENARIO(failed_gate_cancels_launch_and_download)
{
    cl_mem in = buffer_with(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, BYTES, (int[N]){1}), out = new_buffer(&e, 1);
    cl_kernel kernel = aimed("poke", in, out, N);
    cl_event gate = new_gate(&e), done, copied;
    launch(e.q, kernel, 1, gate, &done);
    CK(clEnqueueReadBuffer(e.q, out, CL_FALSE, 0, BYTES, result, 1, &done, &copied));
    CK(clSetUserEventStatus(gate, -1));
    EXPECT(clWaitForEvents(1, &done) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    clWaitForEvents(1, &copied); /* drivers differ in how far a failure spreads */
    result[0] = 1;
    CK(clReleaseEvent(gate));
    CK(clReleaseEvent(done));
    CK(clReleaseEvent(copied));
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(in));
    CK(clReleaseMemObject(out));
}

SCENARIO(svm_is_freed_by_command)
{
    void *blocks[] = {new_svm(&e, BYTES), new_svm(&e, 1)};
    poke_pointer(blocks[0], 0);
    CK(clEnqueueSVMFree(e.q, 2, blocks, NULL, NULL, 0, NULL, NULL));
}

/* The rest print what they learn, which must be the same without xpusan. */

static void print_memory(cl_mem memory, cl_mem parent)
{
    static const cl_mem_info queries[] = {
        CL_MEM_TYPE,           CL_MEM_FLAGS,  CL_MEM_SIZE,       CL_MEM_HOST_PTR,
        CL_MEM_MAP_COUNT,      CL_MEM_OFFSET, CL_MEM_PROPERTIES, CL_MEM_ASSOCIATED_MEMOBJECT,
        CL_MEM_REFERENCE_COUNT};
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
        uint64_t value = 0;
        size_t bytes = 0;
        err = clGetMemObjectInfo(memory, queries[i], sizeof value, &value, &bytes);
        printf("%x: %d %zu %ld, ", queries[i], err, bytes, parent && value == (uintptr_t)parent ? -1 : (long)value);
    }
    puts("");
}

static void print_sub_buffer(cl_mem parent, cl_mem_flags flags, size_t offset, size_t bytes)
{
    cl_mem part =
        clCreateSubBuffer(parent, flags, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){offset, bytes}, &err);
    printf("sub-buffer %d\n", err);
    if (!part)
        return;
    print_memory(part, parent);
    print_memory(parent, NULL);
    printf("nested %d\n", !clCreateSubBuffer(part, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 4}, &err));
    CK(clReleaseMemObject(part));
}

static sem_t destroyed;

static void CL_CALLBACK note_destruction(cl_mem memory, void *expected)
{
    EXPECT(memory == expected);
    sem_post(&destroyed);
}

SCENARIO(print_queries)
{
    static const cl_mem_flags flags[] = {0, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                         CL_MEM_READ_WRITE | CL_MEM_HOST_READ_ONLY,
                                         CL_MEM_WRITE_ONLY | CL_MEM_ALLOC_HOST_PTR | CL_MEM_HOST_NO_ACCESS};
    sem_init(&destroyed, 0, 0);
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        cl_uint references = 0;
        cl_mem buffer = buffer_with(flags[i], 1000, flags[i] & CL_MEM_COPY_HOST_PTR ? result : NULL);
        CK(clGetContextInfo(e.ctx, CL_CONTEXT_REFERENCE_COUNT, sizeof references, &references, NULL));
        printf("context %u\n", i ? 0 : references); /* a driver may take its time to destroy the earlier ones */
        print_memory(buffer, NULL);
        CK(clSetMemObjectDestructorCallback(buffer, note_destruction, buffer));
        print_sub_buffer(buffer, 0, 512, 488);
        print_sub_buffer(buffer, CL_MEM_READ_WRITE, 0, 4);
        print_sub_buffer(buffer, CL_MEM_HOST_WRITE_ONLY, 0, 4);
        print_sub_buffer(buffer, 0, 512, 489);
        print_sub_buffer(buffer, 0, 1, 4);
        print_sub_buffer(buffer, 0, 0, 0);
        EXPECT(sem_trywait(&destroyed) != 0);
        CK(clReleaseMemObject(buffer));
        await(&destroyed);
    }
    clCreateBuffer(e.ctx, 0, 0, NULL, &err);
    printf("empty %d %d\n", err, !clSVMAlloc(e.ctx, 0, 0, 0));
    clCreateBuffer(e.ctx, 0, SIZE_MAX - PAGE, NULL, &err);
    printf("huge %d\n", err);
}

static void print_svm_use(cl_mem memory, const int *block)
{
    cl_bool is_svm = CL_FALSE;
    cl_mem_flags flags = 0;
    const int *host = NULL;
    size_t offset = 0;
    CK(clGetMemObjectInfo(memory, CL_MEM_USES_SVM_POINTER, sizeof is_svm, &is_svm, NULL));
    CK(clGetMemObjectInfo(memory, CL_MEM_FLAGS, sizeof flags, &flags, NULL));
    CK(clGetMemObjectInfo(memory, CL_MEM_HOST_PTR, sizeof host, &host, NULL));
    CK(clGetMemObjectInfo(memory, CL_MEM_OFFSET, sizeof offset, &offset, NULL));
    printf("svm %u, flags %lx, at %td, offset %zu\n", is_svm, flags, host ? host - block : -1, offset);
}

SCENARIO(print_buffers_over_svm)
{
    int *block = new_fine_svm();
    for (size_t bytes = BYTES; bytes >= 512; bytes /= 2) {
        cl_mem buffer = buffer_with(CL_MEM_USE_HOST_PTR, bytes, block), part = new_sub_buffer(buffer, 256, 256);
        print_svm_use(buffer, block);
        print_svm_use(part, block);
        poke_and_release(part, 1);
        poke_and_release(buffer, 2);
        printf("written %d %d, beyond %d\n", block[65], block[2], all_are(block + N / 2, N / 2, 0));
    }
    EXPECT(!clCreateBuffer(e.ctx, CL_MEM_USE_HOST_PTR, BYTES + 1, block, &err));
    printf("too large %d\n", err);
    clSVMFree(e.ctx, block);
}

static void CL_CALLBACK print_first(void *arguments)
{
    printf("native %d\n", **(int **)arguments);
}

SCENARIO(print_results)
{
    cl_command_queue queue = new_queue(&e, CL_QUEUE_PROFILING_ENABLE);
    cl_mem buffer = new_buffer(&e, 5), out = new_buffer(&e, 0), image = new_image(CL_MEM_OBJECT_IMAGE1D_BUFFER, buffer);
    cl_kernel kernel = aimed("pixel", image, out, 0);
    cl_event done, earlier;
    cl_command_type type;
    cl_ulong earlier_end, start, end;
    fill(queue, out, 0, BYTES, NULL, &earlier);
    launch(queue, kernel, 1, NULL, &done);
    CK(clWaitForEvents(1, &done));
    CK(clGetEventInfo(done, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    CK(clGetEventProfilingInfo(earlier, CL_PROFILING_COMMAND_END, sizeof end, &earlier_end, NULL));
    CK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    CK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    printf("event %x %d, pixel %d\n", type, earlier_end <= start && start <= end, buffer_is(e.q, out, 1, 5));

    int *view = clEnqueueMapBuffer(e.q, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL, &err);
    printf("view %d %d\n", all_are(view, N, 5), (uintptr_t)view % 128 == 0);
    view[0] = 6;
    CK(clEnqueueUnmapMemObject(e.q, buffer, view, 0, NULL, NULL));
    CK(clEnqueueCopyBufferRect(e.q, buffer, out, (size_t[3]){0}, (size_t[3]){0}, (size_t[]){4, 1, 1}, 0, 0, 0, 0, 0,
                               NULL, NULL));
    void *argument = out;
    CK(clEnqueueNativeKernel(e.q, print_first, &argument, sizeof argument, 1, &out, (const void *[]){&argument}, 0,
                             NULL, NULL));
    CK(clFinish(e.q));
    CK(clReleaseEvent(done));
    CK(clReleaseEvent(earlier));
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(image));
    CK(clReleaseMemObject(buffer));
    CK(clReleaseMemObject(out));
    CK(clReleaseCommandQueue(queue));
}
