/* Programs and kernels. */
#include "runtime/opencl/opencl.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static xgraph_status explain_failure(cl_program program, cl_device_id device, cl_int error)
{
    size_t bytes = 0;
    cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(1, bytes + 1);
    REQUIRE_MEMORY(log);
    cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    for (char *end = log; (end = strchr(end, '\n'));)
        *end = ' ';
    error_set("clBuildProgram gave OpenCL error %d: %s", error, log);
    free(log);
    return XGRAPH_DEVICE_ERROR;
}

xgraph_status opencl_build_module(void *device, const struct code *code, void **module)
{
    const struct opencl_device *own = device;
    if (code->is_compiled)
        CL_CREATE(*module, clCreateProgramWithBinary, own->context, 1, &own->id, &code->bytes,
                  &(const unsigned char *){code->data}, NULL);
    else
        CL_CREATE(*module, clCreateProgramWithSource, own->context, 1, &(const char *){code->data}, &code->bytes);
    /* Argument information tells tools what a kernel only reads. Without -w, some drivers print their warnings. */
    char options[128];
    int length = snprintf(options, sizeof options, "-cl-std=CL1.2 -cl-kernel-arg-info -w%s",
                          own->has_async_copies ? " -DPTX_ASYNC_COPIES" : "");
    if (own->is_nvidia && code->registers)
        snprintf(options + length, sizeof options - length, " -DLIMITS_REGISTERS -cl-nv-maxrregcount=%d",
                 code->registers);
    cl_int error = cl.clBuildProgram(*module, 1, &own->id, options, NULL, NULL);
    return error ? explain_failure(*module, own->id, error) : XGRAPH_OK;
}

void *opencl_export_module(void *module, size_t *bytes)
{
    if (cl.clGetProgramInfo(module, CL_PROGRAM_BINARY_SIZES, sizeof *bytes, bytes, NULL) || !*bytes)
        return NULL;
    void *binary = malloc(*bytes);
    if (binary && !cl.clGetProgramInfo(module, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL))
        return binary;
    free(binary);
    return NULL;
}

void opencl_destroy_module(void *module)
{
    cl.clReleaseProgram(module);
}

xgraph_status opencl_create_kernel(void *module, const char *entry, uint32_t items, void **kernel)
{
    (void)items;
    CL_CREATE(*kernel, clCreateKernel, module, entry);
    return XGRAPH_OK;
}

void opencl_destroy_kernel(void *kernel)
{
    cl.clReleaseKernel(kernel);
}

xgraph_status opencl_set_arguments(const struct launch *launch)
{
    for (int i = 0; i < launch->pointer_count; i++)
        TRY(CL_CALL(clSetKernelArgSVMPointer, launch->kernel, i, launch->pointers[i]));
    return CL_CALL(clSetKernelArg, launch->kernel, launch->pointer_count, launch->parameter_bytes, launch->parameters);
}
