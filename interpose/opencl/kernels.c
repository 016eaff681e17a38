/* Kernels and their arguments. */
#include "interpose/opencl/pointers.h"
#include "interpose/opencl/twins.h"

static const struct object_type *const argument_types[] = {&cl_mems, &cl_samplers, NULL};

static void create_kernels(struct call *call, struct object *program, const cl_kernel *kernels, cl_uint count)
{
    for (cl_uint i = 0; i < count; i++)
        kernel_attach(on_create(call, &cl_kernels, kernels[i], program, 0), cl_signature_of(kernels[i], program));
}

static void clone_kernel(struct call *call, cl_kernel clone, struct object *original)
{
    kernel_attach_copy(on_create(call, &cl_kernels, clone, original ? original->parent : NULL, 0), original);
}

static bool is_pointer_list(cl_uint name)
{
    enum { SVM_POINTERS_ARM = 0x40B8, USM_POINTERS_INTEL = 0x4203 };
    return name == CL_KERNEL_EXEC_INFO_SVM_PTRS || name == SVM_POINTERS_ARM || name == USM_POINTERS_INTEL;
}

static void use_pointers(struct call *call, cl_uint name, const void *const *pointers, size_t count)
{
    if (is_pointer_list(name) && array_is_readable(pointers, count, sizeof *pointers))
        for (size_t i = 0; i < count; i++)
            on_use_pointer(call, pointers[i], POINTER_ANY, "param_value");
}

static void set_execution_info(struct call *call, struct object *kernel, cl_uint name, const void *value, size_t bytes)
{
    enum { ANY_SYSTEM_MEMORY_ARM = 0x40B9, ANY_HOST_USM_INTEL = 0x4200, ANY_SHARED_USM_INTEL = 0x4202 };
    bool is_for_system = name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM || name == ANY_SYSTEM_MEMORY_ARM;
    bool is_permission = is_for_system || (name >= ANY_HOST_USM_INTEL && name <= ANY_SHARED_USM_INTEL);
    if (value && is_pointer_list(name))
        on_indirect_pointers(call, kernel, value, bytes / sizeof(void *));
    else if (value && is_permission && bytes && *(const char *)value)
        on_indirect_access(call);
    if (value && is_for_system && bytes && kernel && kernel->as_kernel)
        STORE(kernel->as_kernel->reaches_plain_memory, *(const char *)value);
}

#define SETS_ARGUMENT(value, bytes, has_value)                                             \
    SUBJECT(cl_kernels, kernel), BEFORE_CALL(scratch.argument = (value)),                  \
        ON_SUCCESS(on_argument_set(&call, scratch.subject, arg_index, &scratch.argument)), \
        ON_FAILURE(on_argument_rejected(&call, scratch.argument.object)),                  \
        ON_FAILURE(report_refused_argument(&call, scratch.subject, result, arg_index, bytes, has_value))

/* clang-format off */
CL_MAKE(EXPORT, cl_kernel, clCreateKernel, ((cl_program) program, (const char *) kernel_name, (cl_int *) errcode_ret),
        SUBJECT(cl_programs, program), ON_SUCCESS(create_kernels(&call, scratch.subject, &result, 1)))
CL_CALL(EXPORT, clCreateKernelsInProgram,
        ((cl_program) program, (cl_uint) num_kernels, (cl_kernel *) kernels, (cl_uint *) num_kernels_ret),
        SUBJECT(cl_programs, program), COUNTED(kernels, num_kernels_ret),
        ON_SUCCESS(create_kernels(&call, scratch.subject, kernels, kernels ? smaller(num_kernels, *num_kernels_ret) : 0)))
CL_MAKE(EXPORT, cl_kernel, clCloneKernel, ((cl_kernel) source_kernel, (cl_int *) errcode_ret),
        SUBJECT(cl_kernels, source_kernel), ON_SUCCESS(clone_kernel(&call, result, scratch.subject)))
CL_RETAIN(clRetainKernel, cl_kernel, kernel, cl_kernels)
CL_RELEASE(clReleaseKernel, cl_kernel, kernel, cl_kernels)

CL_CALL_WITH_SHORT_CUT(clSetKernelArg,
        ((cl_kernel) kernel, (cl_uint) arg_index, (size_t) arg_size, (const void *) arg_value), struct routine_argument,
        argument_is_routine(&cut, thread, object_find_cached(thread, &cl_kernels, kernel), arg_index, arg_value, arg_size,
                            argument_types, CALLER),
        on_routine_argument_set(&cut, thread),
        SETS_ARGUMENT(on_argument_bytes(&call, scratch.subject, arg_index, arg_value, arg_size, argument_types),
                      arg_size, arg_value != NULL),
        ON_SUCCESS(on_argument_members(&call, scratch.subject, arg_index, arg_value, arg_size)),
        KEEPS(arg_index, false, arg_size, arg_value, NULL))
#define SETS_POINTER(linkage, name) \
    CL_CALL(linkage, name, ((cl_kernel) kernel, (cl_uint) arg_index, (const void *) arg_value), \
            SETS_ARGUMENT(on_argument_pointer(&call, scratch.subject, arg_index, arg_value, cl_svm_rule(&call), "arg_value"), sizeof arg_value, true), \
            KEEPS(arg_index, false, sizeof arg_value, &arg_value, real))
SETS_POINTER(EXPORT, clSetKernelArgSVMPointer)
SETS_POINTER(BY_ADDRESS, clSetKernelArgSVMPointerARM)
SETS_POINTER(BY_ADDRESS, clSetKernelArgMemPointerINTEL)
/* We do not know whose address it is, but the argument that it replaces is gone. */
CL_CALL(BY_ADDRESS, clSetKernelArgDevicePointerEXT, ((cl_kernel) kernel, (cl_uint) arg_index, (cl_ulong) arg_value),
        BEFORE_CALL(note_unchecked(NOWHERE, NOWHERE, "buffers that kernels get by device address are not checked")),
        SETS_ARGUMENT((struct new_argument){.value = arg_value}, sizeof arg_value, true),
        KEEPS(arg_index, false, sizeof arg_value, &arg_value, real))
#define SETS_INFO(linkage, name) \
    CL_CALL(linkage, name, \
            ((cl_kernel) kernel, (cl_uint) param_name, (size_t) param_value_size, (const void *) param_value), \
            SUBJECT(cl_kernels, kernel), \
            BEFORE_CALL(use_pointers(&call, param_name, param_value, param_value_size / sizeof(void *))), \
            ON_SUCCESS(set_execution_info(&call, scratch.subject, param_name, param_value, param_value_size)), \
            KEEPS(param_name, true, param_value_size, param_value, real))
SETS_INFO(EXPORT, clSetKernelExecInfo)
SETS_INFO(BY_ADDRESS, clSetKernelExecInfoARM)

CL_CALL(EXPORT, clGetKernelInfo, ((cl_kernel) kernel, (cl_kernel_info) param_name, INFO_PARAMETERS),
        USES(cl_kernels, kernel))
CL_CALL(EXPORT, clGetKernelArgInfo,
        ((cl_kernel) kernel, (cl_uint) arg_indx, (cl_kernel_arg_info) param_name, INFO_PARAMETERS),
        USES(cl_kernels, kernel), IS_PROBE_IF(result == CL_KERNEL_ARG_INFO_NOT_AVAILABLE))
CL_CALL(EXPORT, clGetKernelWorkGroupInfo,
        ((cl_kernel) kernel, (cl_device_id) device, (cl_kernel_work_group_info) param_name, INFO_PARAMETERS),
        USES(cl_kernels, kernel), USES(cl_devices, device))
#define SUB_GROUP_PARAMETERS \
    ((cl_kernel) kernel, (cl_device_id) device, (cl_kernel_sub_group_info) param_name, (size_t) input_value_size, \
     (const void *) input_value, INFO_PARAMETERS)
CL_CALL(EXPORT, clGetKernelSubGroupInfo, SUB_GROUP_PARAMETERS, USES(cl_kernels, kernel), USES(cl_devices, device))
CL_CALL(EXPORT, clGetKernelSubGroupInfoKHR, SUB_GROUP_PARAMETERS, USES(cl_kernels, kernel), USES(cl_devices, device))
#define SUGGESTS_SIZE(linkage, name) \
    CL_CALL(linkage, name, \
            (ON_QUEUE, (cl_kernel) kernel, (cl_uint) work_dim, (const size_t *) global_work_offset, \
             (const size_t *) global_work_size, (size_t *) suggested_local_work_size), \
            USES(cl_queues, command_queue), USES(cl_kernels, kernel))
SUGGESTS_SIZE(NEWER, clGetKernelSuggestedLocalWorkSize)
SUGGESTS_SIZE(BY_ADDRESS, clGetKernelSuggestedLocalWorkSizeKHR)
/* clang-format on */
