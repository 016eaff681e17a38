/* With --deep: a kernel's writes outside its memory, or to memory that is read-only. */
#include "deep.h"

#include <CL/cl_ext.h>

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
