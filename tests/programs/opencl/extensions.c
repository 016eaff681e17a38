/* Command buffers in both ABIs, Intel's USM, and kernels from SPIR-V, which the variable SPIRV names. */
#include "scenario.h"

#include <CL/cl_ext.h>

static int takes_properties(void)
{
    cl_name_version extensions[256];
    size_t bytes;
    CK(clGetDeviceInfo(e.dev, CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof extensions, extensions, &bytes));
    for (size_t i = 0; i < bytes / sizeof *extensions; i++)
        if (!strcmp(extensions[i].name, "cl_khr_command_buffer"))
            return extensions[i].version >= CL_MAKE_VERSION(0, 9, 5);
    exit(2);
}

typedef cl_command_buffer_khr commands_t;

static commands_t new_commands(cl_command_queue queue)
{
    commands_t commands = EXTENSION(clCreateCommandBufferKHR)(1, &queue, NULL, &err);
    CK(err);
    return commands;
}

static cl_uint record_copy(commands_t commands, cl_mem to, cl_mem from, const cl_uint *after)
{
#define COPY_TYPES cl_mem, cl_mem, size_t, size_t, size_t, cl_uint, const cl_uint *, cl_uint *, void *
    cl_int (*early)(commands_t, void *, COPY_TYPES) = extension("clCommandCopyBufferKHR");
    cl_int (*late)(commands_t, void *, void *, COPY_TYPES) = extension("clCommandCopyBufferKHR");
    cl_uint point;
    CK(takes_properties() ? late(commands, NULL, NULL, from, to, 0, 0, BYTES, !!after, after, &point, NULL)
                          : early(commands, NULL, from, to, 0, 0, BYTES, !!after, after, &point, NULL));
    return point;
}

static cl_int enqueue(commands_t commands, cl_event *done)
{
    return EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, commands, 0, NULL, done);
}

SCENARIO(commands_leak)
{
    commands_t commands = new_commands(e.q); /* commands_leak */
    if (!bug)
        CK(EXTENSION(clReleaseCommandBufferKHR)(commands));
}

SCENARIO(commands_lack_a_sync_point)
{
    cl_command_queue queue = new_queue(&e, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem first = new_buffer(&e, 1), second = new_buffer(&e, 2), third = new_buffer(&e, 3);
    commands_t commands = new_commands(queue);
    cl_uint copied = record_copy(commands, second, first, NULL);
    record_copy(commands, third, second, bug ? NULL : &copied); /* commands_lack_a_sync_point */
    CK(EXTENSION(clFinalizeCommandBufferKHR)(commands));
    for (int round = 0; round < 3; round++) {
        CK(enqueue(commands, NULL));
        CK(clFinish(queue));
    }
    CK(EXTENSION(clReleaseCommandBufferKHR)(commands));
    CK(clReleaseMemObject(first) | clReleaseMemObject(second) | clReleaseMemObject(third));
    CK(clReleaseCommandQueue(queue));
}

/* The first replay is fine. The command buffer keeps its source alive. */
SCENARIO(commands_race_at_second_replay)
{
    cl_command_queue other = new_queue(&e, 0);
    cl_mem from = new_buffer(&e, 1), to = new_buffer(&e, 2);
    commands_t commands = new_commands(e.q);
    record_copy(commands, to, from, NULL);
    CK(EXTENSION(clFinalizeCommandBufferKHR)(commands));
    CK(clReleaseMemObject(from));
    CK(enqueue(commands, NULL));
    CK(clFinish(e.q));
    cl_event done;
    CK(enqueue(commands, &done)); /* commands_race_at_second_replay */
    CK(clFlush(e.q));
    fill(other, to, 0, 4, bug ? NULL : done, NULL);
    CK(clFinish(other) | clFinish(e.q));
    CK(EXTENSION(clReleaseCommandBufferKHR)(commands));
    CK(clReleaseEvent(done) | clReleaseMemObject(to) | clReleaseCommandQueue(other));
}

SCENARIO(commands_hold_freed_svm)
{
    int *block = new_svm(&e, BYTES);
    cl_kernel kernel = new_kernel(&e, "fill");
    CK(clSetKernelArgSVMPointer(kernel, 0, block));
    arg_int(kernel, 1, 7);
    commands_t commands = new_commands(e.q);
    CK(EXTENSION(clCommandNDRangeKernelKHR)(commands, NULL, NULL, kernel, 1, NULL, &(size_t){N}, NULL, 0, NULL, NULL,
                                            NULL));
    CK(EXTENSION(clFinalizeCommandBufferKHR)(commands));
    if (bug)
        clSVMFree(e.ctx, block);
    REFUSED(enqueue(commands, NULL), CL_INVALID_VALUE); /* commands_hold_freed_svm */
    CK(clFinish(e.q));
    CK(EXTENSION(clReleaseCommandBufferKHR)(commands) | clReleaseKernel(kernel));
    if (!bug)
        clSVMFree(e.ctx, block);
}

/* Two launches read one buffer, and with `bug` write one too. */
static void launch_twice_from(cl_program program)
{
    CK(err);
    CK(clBuildProgram(program, 1, &e.dev, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "twice", &err);
    CK(err);
    cl_command_queue other = new_queue(&e, 0);
    cl_mem in = new_buffer(&e, 1), first = new_buffer(&e, 0), second = new_buffer(&e, 0);
    arg_mem(kernel, 0, in);
    arg_mem(kernel, 1, first);
    launch(e.q, kernel, N, NULL, NULL);
    arg_mem(kernel, 1, bug ? first : second);
    launch(other, kernel, N, NULL, NULL);
    CK(clFinish(other) | clFinish(e.q));
    CK(clReleaseMemObject(in) | clReleaseMemObject(first) | clReleaseMemObject(second));
    CK(clReleaseKernel(kernel) | clReleaseProgram(program) | clReleaseCommandQueue(other));
}

static const unsigned char *read_spirv(size_t *size)
{
    static unsigned char spirv[1 << 16];
    const char *path = getenv("SPIRV");
    FILE *file = path ? fopen(path, "rb") : NULL;
    NEED(file);
    *size = fread(spirv, 1, sizeof spirv, file);
    fclose(file);
    return spirv;
}

SCENARIO(spirv_as_il)
{
    size_t size;
    const unsigned char *spirv = read_spirv(&size);
    launch_twice_from(clCreateProgramWithIL(e.ctx, spirv, size, &err)); /* spirv_as_il */
}

SCENARIO(spirv_as_binary)
{
    size_t size;
    const unsigned char *spirv = read_spirv(&size);
    launch_twice_from(clCreateProgramWithBinary(e.ctx, 1, &e.dev, &size, &spirv, NULL, &err)); /* spirv_as_binary */
}

static int *new_usm(cl_context context)
{
    int *block = EXTENSION(clDeviceMemAllocINTEL)(context, e.dev, NULL, BYTES, 0, &err);
    CK(err);
    return block;
}

static cl_int fill_usm(cl_command_queue queue, int *block, cl_event *done)
{
    return EXTENSION(clEnqueueMemFillINTEL)(queue, block, &(int){5}, sizeof(int), BYTES, 0, NULL, done);
}

static cl_int free_usm(cl_context context, void *block)
{
    return EXTENSION(clMemBlockingFreeINTEL)(context, block);
}

SCENARIO(usm_leak)
{
    int *block = EXTENSION(clSharedMemAllocINTEL)(e.ctx, e.dev, NULL, BYTES, 0, &err); /* usm_leak */
    if (!bug)
        CK(free_usm(e.ctx, block));
}

SCENARIO(usm_freed_twice)
{
    int *block = new_usm(e.ctx);
    if (bug)
        CK(free_usm(e.ctx, block));
    REFUSED(free_usm(e.ctx, block), CL_INVALID_VALUE); /* usm_freed_twice */
}

SCENARIO(usm_freed_as_svm)
{
    int *block = new_usm(e.ctx);
    if (bug)
        clSVMFree(e.ctx, block); /* usm_freed_as_svm */
    CK(free_usm(e.ctx, block));
}

SCENARIO(usm_freed_in_flight)
{
    int *block = new_usm(e.ctx);
    cl_event done;
    CK(fill_usm(e.q, block, &done));
    nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);                  /* so that the fault does no harm */
    CK(bug ? EXTENSION(clMemFreeINTEL)(e.ctx, block) : free_usm(e.ctx, block)); /* usm_freed_in_flight */
    CK(clReleaseEvent(done));
}

SCENARIO(usm_argument_freed)
{
    int *block = new_usm(e.ctx);
    cl_kernel kernel = new_kernel(&e, "fill");
    CK(EXTENSION(clSetKernelArgMemPointerINTEL)(kernel, 0, block));
    arg_int(kernel, 1, 7);
    if (bug)
        CK(free_usm(e.ctx, block)); /* usm_argument_freed */
    REFUSED(clEnqueueNDRangeKernel(e.q, kernel, 1, NULL, &(size_t){N}, NULL, 0, NULL, NULL), CL_INVALID_VALUE);
    if (!bug)
        CK(free_usm(e.ctx, block));
    CK(clReleaseKernel(kernel));
}

SCENARIO(usm_race)
{
    cl_command_queue other = new_queue(&e, 0);
    int *block = new_usm(e.ctx), got[N];
    cl_event filled;
    CK(fill_usm(e.q, block, &filled)); /* usm_race */
    CK(clFlush(e.q));
    CK(EXTENSION(clEnqueueMemcpyINTEL)(other, CL_TRUE, got, block, BYTES, !bug, bug ? NULL : &filled, NULL));
    CK(free_usm(e.ctx, block) | clReleaseEvent(filled) | clReleaseCommandQueue(other));
}

SCENARIO(usm_range_too_long)
{
    int *block = new_usm(e.ctx);
    (void)fill_usm(e.q, block + bug, NULL); /* usm_range_too_long */
    CK(clFinish(e.q) | free_usm(e.ctx, block));
}

SCENARIO(usm_of_another_context)
{
    env other = env_open();
    int *block = new_usm(other.ctx);
    (void)fill_usm(bug ? e.q : other.q, block, NULL); /* usm_of_another_context */
    CK(clFinish(e.q) | free_usm(other.ctx, block));
    env_close(&other);
}

SCENARIO(usm_source_changed)
{
    int *block = new_usm(e.ctx), *host = EXTENSION(clHostMemAllocINTEL)(e.ctx, NULL, BYTES, 0, &err);
    set_all(host, N, 1);
    CK(EXTENSION(clEnqueueMemcpyINTEL)(e.q, !bug, block, host, BYTES, 0, NULL, NULL)); /* usm_source_changed */
    host[0] = 2;
    CK(clFinish(e.q) | free_usm(e.ctx, block) | free_usm(e.ctx, host));
}

SCENARIO(device_address_replaces_argument)
{
    enum { PRIVATE_ADDRESS = 0x5000, DEVICE_ADDRESS = 0x5001 };
    cl_int (*set_address)(cl_kernel, cl_uint, cl_ulong) = extension("clSetKernelArgDevicePointerEXT");
    cl_mem old = new_buffer(&e, 0);
    cl_mem out =
        clCreateBufferWithProperties(e.ctx, (cl_mem_properties[]){PRIVATE_ADDRESS, 1, 0}, 0, BYTES, NULL, NULL);
    cl_kernel kernel = new_kernel(&e, "fill");
    cl_ulong address;
    CK(clGetMemObjectInfo(out, DEVICE_ADDRESS, sizeof address, &address, NULL));
    arg_mem(kernel, 0, old);
    arg_int(kernel, 1, 3);
    CK(clReleaseMemObject(old));
    CK(set_address(kernel, 0, address));
    launch(e.q, kernel, N, NULL, NULL);
    EXPECT(buffer_is(e.q, out, N, 3));
    CK(clReleaseKernel(kernel));
    CK(clReleaseMemObject(out));
}
