/* OpenCL as data: its libraries, its kinds of object and its statuses. */
#include "interpose/opencl/deep.h"

#define STATUS(name) [-(name)] = #name

static const char *status_name(int status)
{
    static const char *const names[] = {
        STATUS(CL_DEVICE_NOT_FOUND),
        STATUS(CL_DEVICE_NOT_AVAILABLE),
        STATUS(CL_COMPILER_NOT_AVAILABLE),
        STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE),
        STATUS(CL_OUT_OF_RESOURCES),
        STATUS(CL_OUT_OF_HOST_MEMORY),
        STATUS(CL_PROFILING_INFO_NOT_AVAILABLE),
        STATUS(CL_MEM_COPY_OVERLAP),
        STATUS(CL_IMAGE_FORMAT_MISMATCH),
        STATUS(CL_IMAGE_FORMAT_NOT_SUPPORTED),
        STATUS(CL_BUILD_PROGRAM_FAILURE),
        STATUS(CL_MAP_FAILURE),
        STATUS(CL_MISALIGNED_SUB_BUFFER_OFFSET),
        STATUS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
        STATUS(CL_COMPILE_PROGRAM_FAILURE),
        STATUS(CL_LINKER_NOT_AVAILABLE),
        STATUS(CL_LINK_PROGRAM_FAILURE),
        STATUS(CL_DEVICE_PARTITION_FAILED),
        STATUS(CL_KERNEL_ARG_INFO_NOT_AVAILABLE),
        STATUS(CL_INVALID_VALUE),
        STATUS(CL_INVALID_DEVICE_TYPE),
        STATUS(CL_INVALID_PLATFORM),
        STATUS(CL_INVALID_DEVICE),
        STATUS(CL_INVALID_CONTEXT),
        STATUS(CL_INVALID_QUEUE_PROPERTIES),
        STATUS(CL_INVALID_COMMAND_QUEUE),
        STATUS(CL_INVALID_HOST_PTR),
        STATUS(CL_INVALID_MEM_OBJECT),
        STATUS(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
        STATUS(CL_INVALID_IMAGE_SIZE),
        STATUS(CL_INVALID_SAMPLER),
        STATUS(CL_INVALID_BINARY),
        STATUS(CL_INVALID_BUILD_OPTIONS),
        STATUS(CL_INVALID_PROGRAM),
        STATUS(CL_INVALID_PROGRAM_EXECUTABLE),
        STATUS(CL_INVALID_KERNEL_NAME),
        STATUS(CL_INVALID_KERNEL_DEFINITION),
        STATUS(CL_INVALID_KERNEL),
        STATUS(CL_INVALID_ARG_INDEX),
        STATUS(CL_INVALID_ARG_VALUE),
        STATUS(CL_INVALID_ARG_SIZE),
        STATUS(CL_INVALID_KERNEL_ARGS),
        STATUS(CL_INVALID_WORK_DIMENSION),
        STATUS(CL_INVALID_WORK_GROUP_SIZE),
        STATUS(CL_INVALID_WORK_ITEM_SIZE),
        STATUS(CL_INVALID_GLOBAL_OFFSET),
        STATUS(CL_INVALID_EVENT_WAIT_LIST),
        STATUS(CL_INVALID_EVENT),
        STATUS(CL_INVALID_OPERATION),
        STATUS(CL_INVALID_GL_OBJECT),
        STATUS(CL_INVALID_BUFFER_SIZE),
        STATUS(CL_INVALID_MIP_LEVEL),
        STATUS(CL_INVALID_GLOBAL_WORK_SIZE),
        STATUS(CL_INVALID_PROPERTY),
        STATUS(CL_INVALID_IMAGE_DESCRIPTOR),
        STATUS(CL_INVALID_COMPILER_OPTIONS),
        STATUS(CL_INVALID_LINKER_OPTIONS),
        STATUS(CL_INVALID_DEVICE_PARTITION_COUNT),
        STATUS(CL_INVALID_PIPE_SIZE),
        STATUS(CL_INVALID_DEVICE_QUEUE),
        STATUS(CL_INVALID_SPEC_ID),
        STATUS(CL_MAX_SIZE_RESTRICTION_EXCEEDED),
    };
    return status < 0 && status > -(int)COUNT_OF(names) ? names[-status] : NULL;
}

struct api opencl = {
    .name = "opencl",
    .soname = "libOpenCL.so.1",
    .status_name = status_name,
    .await_queue = cl_await_queue,
    .is_driver = true,
    .puts_work_off = true,
    .has_twins = true,
};
LIST_API(opencl);

static void program_died(struct object *program)
{
    code_drop(program->as_program);
    program->as_program = NULL;
}

enum { INVALID_SEMAPHORE = -1142, INVALID_ACCELERATOR = -1094 };

#define TYPE(...)                                     \
    {                                                 \
        .api = &opencl, __VA_ARGS__, .last_number = 0 \
    }

/* clang-format off */
struct object_type
    cl_devices = TYPE("cl_device_id", "sub-device", "D", "clReleaseDevice", CL_INVALID_DEVICE),
    cl_contexts = TYPE("cl_context", "context", "C", "clReleaseContext", CL_INVALID_CONTEXT, cl_context_died),
    cl_queues = TYPE("cl_command_queue", "queue", "Q", "clReleaseCommandQueue", CL_INVALID_COMMAND_QUEUE, queue_died,
                     .forget_on_reuse = true, .sort = SORT_QUEUE),
    cl_mems = TYPE("cl_mem", "memory object", "B", "clReleaseMemObject", CL_INVALID_MEM_OBJECT, memory_died, .forget_on_reuse = true),
    cl_samplers = TYPE("cl_sampler", "sampler", "S", "clReleaseSampler", CL_INVALID_SAMPLER),
    cl_programs = TYPE("cl_program", "program", "P", "clReleaseProgram", CL_INVALID_PROGRAM, program_died, .sort = SORT_CODE),
    cl_kernels = TYPE("cl_kernel", "kernel", "K", "clReleaseKernel", CL_INVALID_KERNEL, kernel_died),
    cl_events = TYPE("cl_event", "event", "E", "clReleaseEvent", CL_INVALID_EVENT, cl_event_died, .forget_on_reuse = true,
                     .sort = SORT_COMMAND_EVENT),
    cl_svm = TYPE("svm", "SVM allocation", "A", "clSVMFree", CL_INVALID_VALUE, allocation_died,
                  "The C++ bindings' SVMAllocator maps through the default queue: call "
                  "cl::CommandQueue::setDefault() with yours first."),
    cl_usm = TYPE("usm", "USM allocation", "U", "clMemFreeINTEL", CL_INVALID_VALUE, allocation_died),
    cl_semaphores = TYPE("cl_semaphore_khr", "semaphore", "F", "clReleaseSemaphoreKHR", INVALID_SEMAPHORE),
    cl_accelerators = TYPE("cl_accelerator_intel", "accelerator", "X", "clReleaseAcceleratorINTEL", INVALID_ACCELERATOR);
/* clang-format on */

const struct callback_kind destructor_kind = {"a destructor callback", TRIGGER_DESTRUCTION, .must_not_block = true};

void CL_CALLBACK destructor_trampoline(void *handle, void *data)
{
    struct callback *callback = data;
    RUN_CALLBACK(callback, void (*)(void *, void *), handle, callback->user_data);
}
