/* Launches that a driver refuses, or that only some drivers get right. */
#include "../opencl/scenario.h"
#include "own_kernel.h"

static const char source[] =
    "kernel void scale(global float *values, float factor, uint2 range) { values[range.x] *= factor; }\n"
    "kernel void stage(global int *out, local int *a, local int *b) { *a = 1; *b = 2; *out = *a + *b; }\n"
    "__attribute__((reqd_work_group_size(8, 2, 1))) kernel void tile(global int *out) { *out = 1; }\n"
    "kernel void span(global int *begin, global int *end) { if (begin != end) *begin = 1; }\n"
    "kernel void mix3(read_only image2d_t a, read_only image2d_t b, write_only image2d_t out)\n"
    "{ write_imageui(out, (int2)0, read_imageui(a, (int2)0) + read_imageui(b, (int2)0)); }\n";

static cl_kernel k;
static cl_mem out;

static void begin(const char *name)
{
    k = own_kernel(&e, source, "", name);
    out = new_buffer(&e, 0);
}

static void end(void)
{
    CK(clFinish(e.q));
    CK(clReleaseMemObject(out));
    CK(clReleaseKernel(k));
}

static cl_int start(cl_uint dimensions, const size_t *global, const size_t *local)
{
    return clEnqueueNDRangeKernel(e.q, k, dimensions, NULL, global, local, 0, NULL, NULL);
}

SCENARIO(unset_arguments)
{
    begin("scale");
    arg_mem(k, 0, out);
    if (!bug) {
        CK(clSetKernelArg(k, 1, sizeof(float), &(float){2}));
        CK(clSetKernelArg(k, 2, sizeof(cl_uint2), &(cl_uint2){0}));
    }
    REFUSED(clEnqueueTask(e.q, k, 0, NULL, NULL), CL_INVALID_KERNEL_ARGS); /* unset_arguments */
    end();
}

SCENARIO(double_for_float)
{
    begin("scale");
    REFUSED(clSetKernelArg(k, 1, bug ? 8 : 4, &(double){2}), CL_INVALID_ARG_SIZE); /* double_for_float */
    end();
}

SCENARIO(argument_past_the_last)
{
    begin("tile");
    REFUSED(clSetKernelArg(k, bug, sizeof out, &out), CL_INVALID_ARG_INDEX); /* argument_past_the_last */
    end();
}

SCENARIO(value_for_local_memory)
{
    begin("stage");
    REFUSED(clSetKernelArg(k, 1, 8, bug ? &out : NULL), CL_INVALID_ARG_VALUE); /* value_for_local_memory */
    end();
}

SCENARIO(group_does_not_divide)
{
    begin("span");
    arg_mem(k, 0, out), arg_mem(k, 1, out);
    err = start(2, (size_t[]){4, bug ? 10 : 12}, (size_t[]){2, 4}); /* group_does_not_divide */
    REFUSED(err, CL_INVALID_WORK_GROUP_SIZE);
    end();
}

SCENARIO(group_is_not_the_required)
{
    begin("tile");
    arg_mem(k, 0, out);
    err = start(2, (size_t[]){8, 4}, (size_t[]){8, bug ? 4 : 2}); /* group_is_not_the_required */
    REFUSED(err, CL_INVALID_WORK_GROUP_SIZE);
    end();
}

SCENARIO(four_dimensions)
{
    begin("span");
    arg_mem(k, 0, out), arg_mem(k, 1, out);
    REFUSED(start(bug ? 4 : 3, (size_t[]){1, 1, 1, 1}, NULL), CL_INVALID_WORK_DIMENSION); /* four_dimensions */
    end();
}

SCENARIO(tuner_tries_many_groups)
{
    begin("span");
    arg_mem(k, 0, out), arg_mem(k, 1, out);
    for (size_t size = bug ? 1 << 24 : 1; size && start(1, &size, &size); size /= 2) /* tuner_tries_many_groups */
        ;
    end();
}

/* The second launch is the one that passes the limit. It is never run, as PoCL would end the process. */
SCENARIO(local_memory_grows)
{
    cl_ulong most;
    CK(clGetDeviceInfo(e.dev, CL_DEVICE_LOCAL_MEM_SIZE, sizeof most, &most, NULL));
    begin("stage");
    arg_mem(k, 0, out);
    CK(clSetKernelArg(k, 1, most / 2, NULL));
    CK(clSetKernelArg(k, 2, 4, NULL));
    launch(e.q, k, 1, NULL, NULL);
    CK(clSetKernelArg(k, 2, bug ? most : most / 4, NULL));
    cl_event gate = new_gate(&e), done = NULL;
    clEnqueueTask(e.q, k, 1, &gate, &done); /* local_memory_grows */
    CK(clSetUserEventStatus(gate, bug ? -1 : CL_COMPLETE));
    CK(clReleaseEvent(gate));
    end();
    if (done)
        CK(clReleaseEvent(done));
}

/* One image may be read twice, and the images change places after the first launch. */
SCENARIO(image_in_place_later)
{
    begin("mix3");
    cl_mem first = new_image(CL_MEM_OBJECT_IMAGE2D, NULL), second = new_image(CL_MEM_OBJECT_IMAGE2D, NULL);
    arg_mem(k, 0, first), arg_mem(k, 1, first), arg_mem(k, 2, second);
    launch(e.q, k, 1, NULL, NULL);
    arg_mem(k, 0, second), arg_mem(k, 1, bug ? first : second), arg_mem(k, 2, first);
    launch(e.q, k, 1, NULL, NULL); /* image_in_place_later */
    end();
    CK(clReleaseMemObject(first) | clReleaseMemObject(second));
}

/* The end of a block is no plain pointer, though it lies outside. */
SCENARIO(plain_pointer)
{
    static int plain[N];
    cl_device_svm_capabilities sharing;
    CK(clGetDeviceInfo(e.dev, CL_DEVICE_SVM_CAPABILITIES, sizeof sharing, &sharing, NULL));
    puts(sharing & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM ? "shared" : "not shared");
    begin("span");
    int *block = new_svm(&e, BYTES);
    CK(clSetKernelArgSVMPointer(k, 0, bug ? plain : block));
    CK(clSetKernelArgSVMPointer(k, 1, block + N));
    launch(e.q, k, 1, NULL, NULL); /* plain_pointer */
    end();
    clSVMFree(e.ctx, block);
}

SCENARIO(no_work_items)
{
    begin("span");
    arg_mem(k, 0, out), arg_mem(k, 1, out);
    launch(e.q, k, 1, NULL, NULL);
    start(2, (size_t[]){4, !bug}, NULL); /* no_work_items */
    end();
}

SCENARIO(probes_and_too_little_room)
{
    enum { COMPUTE_CAPABILITY_MAJOR_NV = 0x4000 };
    char name[1024];
    cl_platform_id platform;
    CK(clGetPlatformIDs(1, &platform, NULL));
    EXPECT(clGetDeviceInfo(e.dev, COMPUTE_CAPABILITY_MAJOR_NV, sizeof name, name, NULL) == CL_INVALID_VALUE);
    EXPECT(clGetPlatformInfo(platform, COMPUTE_CAPABILITY_MAJOR_NV, sizeof name, name, NULL) == CL_INVALID_VALUE);
    EXPECT(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CUSTOM, 0, NULL, &(cl_uint){0}) == CL_DEVICE_NOT_FOUND);
    err = clGetDeviceInfo(e.dev, CL_DEVICE_NAME, bug ? 1 : sizeof name, name, NULL); /* probes_and_too_little_room */
    REFUSED(err, CL_INVALID_VALUE);
}

SCENARIO(listed_block_is_freed)
{
    begin("span");
    void *blocks[] = {new_svm(&e, BYTES), new_svm(&e, BYTES)};
    arg_mem(k, 0, out), arg_mem(k, 1, out);
    CK(clSetKernelExecInfo(k, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof blocks, blocks));
    clSVMFree(e.ctx, blocks[1]);
    if (!bug)
        CK(clSetKernelExecInfo(k, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof *blocks, blocks));
    launch(e.q, k, 1, NULL, NULL); /* listed_block_is_freed */
    end();
    clSVMFree(e.ctx, blocks[0]);
}
