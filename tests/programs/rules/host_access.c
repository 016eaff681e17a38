/* With --deep: memory that is not the host's to touch, and uses that only look so. */
#include "../opencl/scenario.h"
#include "own_kernel.h"

#include <signal.h>

enum { COUNT = 16 * N, SIZE = COUNT * sizeof(int), HALF = COUNT / 2 };

static volatile int seen;

static volatile int *map(cl_mem buffer, cl_map_flags flags, size_t first, size_t count)
{
    void *view =
        clEnqueueMapBuffer(e.q, buffer, CL_TRUE, flags, first * sizeof(int), count * sizeof(int), 0, NULL, NULL, &err);
    CK(err);
    return view;
}

static void unmap(cl_mem buffer, volatile int *view)
{
    CK(clEnqueueUnmapMemObject(e.q, buffer, (void *)view, 0, NULL, NULL));
}

static void release(cl_mem buffer)
{
    CK(clFinish(e.q) | clReleaseMemObject(buffer));
}

static int *new_shared(size_t count)
{
    int *block = clSVMAlloc(e.ctx, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, count * sizeof(int), 0);
    NEED(block);
    return memset(block, 0, count * sizeof(int));
}

static void fill_by_kernel(void *block, size_t count, int value)
{
    cl_kernel kernel = new_kernel(&e, "fill");
    CK(clSetKernelArgSVMPointer(kernel, 0, block));
    arg_int(kernel, 1, value);
    launch(e.q, kernel, count, NULL, NULL);
    CK(clReleaseKernel(kernel));
}

static void free_svm(void *block)
{
    CK(clFinish(e.q));
    clSVMFree(e.ctx, block);
}

SCENARIO(read_right_after_unmap)
{
    cl_mem buffer = sized_buffer(&e, 8, NULL);
    volatile int *view = map(buffer, CL_MAP_READ, 0, 2);
    seen = view[1];
    unmap(buffer, view);
    seen = bug ? view[1] : 0; /* read_right_after_unmap */
    release(buffer);
}

SCENARIO(write_through_read_mapping)
{
    cl_mem buffer = sized_buffer(&e, SIZE, NULL), part = new_sub_buffer(buffer, SIZE / 2, SIZE / 2);
    unmap(part, map(part, CL_MAP_WRITE, 0, HALF));
    volatile int *view = map(part, bug ? CL_MAP_READ : CL_MAP_READ | CL_MAP_WRITE, 0, HALF);
    seen = view[0];
    view[3] = 1; /* write_through_read_mapping */
    unmap(part, view);
    release(part), release(buffer);
}

SCENARIO(coarse_svm_with_no_mapping)
{
    volatile int *block = new_svm(&e, SIZE);
    fill_by_kernel((void *)block, COUNT, 3);
    if (!bug)
        CK(clEnqueueSVMMap(e.q, CL_TRUE, CL_MAP_READ, (void *)block, SIZE, 0, NULL, NULL));
    EXPECT(block[5] == 3); /* coarse_svm_with_no_mapping */
    if (!bug)
        CK(clEnqueueSVMUnmap(e.q, (void *)block, 0, NULL, NULL));
    free_svm((void *)block);
}

SCENARIO(pinned_memory_after_unmap)
{
    cl_mem buffer = clCreateBuffer(e.ctx, CL_MEM_ALLOC_HOST_PTR, SIZE, NULL, &err);
    volatile int *view = map(buffer, CL_MAP_WRITE, 0, COUNT);
    unmap(buffer, view);
    if (bug)
        view[0] = 1; /* pinned_memory_after_unmap */
    release(buffer);
}

SCENARIO(result_read_under_its_kernel)
{
    int *block = new_shared(COUNT);
    fill_by_kernel(block, HALF, 3);
    if (!bug)
        CK(clFinish(e.q));
    seen = ((volatile int *)block)[HALF / 2]; /* result_read_under_its_kernel */
    free_svm(block);
}

SCENARIO(input_changed_under_its_kernel)
{
    int *in = new_shared(COUNT), *out = new_shared(COUNT);
    cl_kernel kernel = new_kernel(&e, "twice");
    CK(clSetKernelArgSVMPointer(kernel, 0, in) | clSetKernelArgSVMPointer(kernel, 1, out));
    launch(e.q, kernel, COUNT, NULL, NULL);
    seen = ((volatile int *)in)[HALF];
    if (!bug)
        CK(clFinish(e.q));
    ((volatile int *)in)[HALF] = 1; /* input_changed_under_its_kernel */
    CK(clReleaseKernel(kernel));
    free_svm(in), free_svm(out);
}

static void read_zeros_into(volatile int *memory, size_t bytes)
{
    FILE *zeros = fopen("/dev/zero", "r");
    EXPECT(read(fileno(zeros), (void *)memory, bytes) == (ssize_t)bytes);
    fclose(zeros);
}

SCENARIO(host_and_kernel_take_a_half_each)
{
    int *block = new_shared(COUNT);
    for (int turn = 0; turn < 4; turn++) {
        volatile int *own = block + (turn % 2 ? 0 : HALF);
        fill_by_kernel(block + (turn % 2 ? HALF : 0), HALF, turn + 1);
        read_zeros_into(own, SIZE / 2);
        for (int i = 0; i < HALF; i++)
            own[i] += 10;
        CK(clFinish(e.q));
    }
    free_svm(block);
}

SCENARIO(file_is_read_beside_a_kernel_in_a_small_block)
{
    int *block = new_shared(2 * N);
    fill_by_kernel(block, N, 1);
    read_zeros_into(block + N, BYTES);
    free_svm(block);
}

SCENARIO(file_is_read_between_a_kernels_two_parts)
{
    int *block = new_shared(COUNT);
    cl_kernel kernel = own_kernel(&e, "kernel void ends(global int *p, int last) { p[0] = p[last] = 1; }", "", "ends");
    CK(clSetKernelArgSVMPointer(kernel, 0, block));
    arg_int(kernel, 1, COUNT - 1);
    launch(e.q, kernel, 1, NULL, NULL);
    read_zeros_into(block + HALF, BYTES);
    CK(clReleaseKernel(kernel));
    free_svm(block);
}

SCENARIO(host_and_kernel_take_a_field_each)
{
    volatile int *fields = new_shared(4);
    fill_by_kernel((void *)fields, 1, 5);
    fields[2] = 1;
    EXPECT(fields[2] == 1);
    free_svm((void *)fields);
}

SCENARIO(kernel_and_host_pass_flags)
{
    volatile int *flags = new_shared(2);
    cl_kernel kernel =
        own_kernel(&e, "kernel void answer(global volatile int *f) { while (!f[0]); f[1] = 1; }", "", "answer");
    CK(clSetKernelArgSVMPointer(kernel, 0, (void *)flags));
    launch(e.q, kernel, 1, NULL, NULL);
    CK(clFlush(e.q));
    for (flags[0] = 1; !flags[1];)
        nap(1);
    CK(clReleaseKernel(kernel));
    free_svm((void *)flags);
}

SCENARIO(kernel_is_let_go_once_it_runs)
{
    volatile int *flag = new_shared(1);
    cl_kernel kernel = own_kernel(&e, "kernel void spin(global volatile int *f) { while (!f[0]); }", "", "spin");
    cl_event done;
    CK(clSetKernelArgSVMPointer(kernel, 0, (void *)flag));
    launch(e.q, kernel, 1, NULL, &done);
    CK(clFlush(e.q));
    cl_int status = CL_QUEUED;
    for (int naps = 0; status != CL_RUNNING && naps < 20000; naps++) {
        nap(1);
        CK(clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    }
    *flag = 1;
    EXPECT(status == CL_RUNNING);
    CK(clReleaseEvent(done) | clReleaseKernel(kernel));
    free_svm((void *)flag);
}

SCENARIO(unmap_waits_for_a_gate)
{
    cl_mem buffer = sized_buffer(&e, SIZE, NULL);
    volatile int *view = map(buffer, CL_MAP_WRITE, 0, COUNT);
    cl_event gate = new_gate(&e);
    CK(clEnqueueUnmapMemObject(e.q, buffer, (void *)view, 1, &gate, NULL));
    set_all((int *)view, COUNT, 4);
    open_gate(gate);
    EXPECT(buffer_is(e.q, buffer, N, 4));
    release(buffer);
}

SCENARIO(mappings_overlap_in_time)
{
    cl_mem buffer = sized_buffer(&e, SIZE, NULL);
    volatile int *reader = map(buffer, CL_MAP_READ, 0, 4), *writer = map(buffer, CL_MAP_WRITE, 4, 4);
    volatile int *again = map(buffer, CL_MAP_READ, 0, 4);
    unmap(buffer, reader);
    CK(clFinish(e.q));
    read_zeros_into(writer, 4);
    unmap(buffer, writer);
    CK(clFinish(e.q));
    seen = again[0];
    unmap(buffer, again);
    release(buffer);
}

SCENARIO(buffer_over_own_array_is_unmapped)
{
    int *array = aligned_alloc(4096, SIZE);
    cl_mem buffer = clCreateBuffer(e.ctx, CL_MEM_USE_HOST_PTR, SIZE, array, &err);
    unmap(buffer, map(buffer, CL_MAP_READ, 0, COUNT));
    release(buffer);
    read_zeros_into(array, SIZE);
    free(array);
}

SCENARIO(svm_is_mapped_through_a_buffer)
{
    int *block = new_svm(&e, SIZE);
    cl_mem buffer = clCreateBuffer(e.ctx, CL_MEM_USE_HOST_PTR, SIZE, block, &err);
    volatile int *view = map(buffer, CL_MAP_WRITE, 0, COUNT);
    read_zeros_into(view, SIZE);
    unmap(buffer, view);
    release(buffer), free_svm(block);
}

SCENARIO(kernel_follows_a_pointer_in_memory)
{
    int *target = new_svm(&e, SIZE), **table = (int **)new_shared(2);
    cl_kernel kernel = own_kernel(&e, "kernel void follow(global ulong *p) { *(global int *)*p = 9; }", "", "follow");
    *table = target;
    CK(clSetKernelArgSVMPointer(kernel, 0, table));
    CK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof target, &target));
    launch(e.q, kernel, 1, NULL, NULL);
    EXPECT(svm_is(e.q, target, 1, 9));
    CK(clReleaseKernel(kernel));
    free_svm(target), free_svm(table);
}

SCENARIO(freed_blocks_go_back_to_the_heap)
{
    for (int i = 0; i < 2000; i++) {
        free_svm(new_svm(&e, 64));
        free(memset(malloc(3 * 4096), 1, 3 * 4096));
    }
}

static struct sigaction earlier;

static void pass_fault_on(int number)
{
    sigaction(number, &earlier, NULL);
}

/* A handler that came while ours was in place gives the fault back to ours. */
SCENARIO(own_crash_stays_a_crash)
{
    int *block = new_svm(&e, SIZE);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = pass_fault_on}, &earlier);
    fill_by_kernel(block, COUNT, 1);
    CK(clFinish(e.q));
    *(volatile int *)(intptr_t)seen = 1;
}
