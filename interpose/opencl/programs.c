/* Programs and their builds. */
#include "interpose/opencl/twins.h"

static const struct callback_kind build_kind = {"a build callback", TRIGGER_WORK, .must_not_block = false};

static void CL_CALLBACK build_trampoline(cl_program program, void *data)
{
    struct callback *callback = data;
    RUN_CALLBACK(callback, program_notify, program, callback->user_data);
}

/* A link's callback may get the new program before the call has returned it. Whoever comes first records it. */
static struct object *create_linked(struct call *call, struct callback *callback, cl_program handle)
{
    if (callback && __atomic_exchange_n(&callback->has_created, true, __ATOMIC_ACQ_REL))
        return live_object(call, &cl_programs, handle);
    return on_create(call, &cl_programs, handle, call->anchor, 0);
}

static const struct callback_kind link_kind = {"a link callback", TRIGGER_WORK, .must_not_block = false};

static void CL_CALLBACK link_trampoline(cl_program program, void *data)
{
    struct callback *callback = data;
    struct call link = {.api = &opencl,
                        .function = callback->registered_with,
                        .thread = callback_thread(),
                        .stack = place_stack(callback->registered),
                        .anchor = object_if_alive(callback->object)};
    create_linked(&link, callback, program);
    build_trampoline(program, data);
}

/* A link that fails may still give a program, to hold the log. */
static void end_link(struct call *call, struct callback *callback, cl_program handle, const cl_program *inputs,
                     cl_uint count)
{
    struct object *program = handle ? create_linked(call, callback, handle) : NULL;
    if (program)
        cl_code_link(call, program, inputs, count);
}

#define CREATES_PROGRAM SUBJECT(cl_contexts, context), CREATES(cl_programs)
#define CREATES_FROM(device, bytes, length) \
    CREATES_PROGRAM, ON_SUCCESS(cl_code_give(OBJECT(cl_programs, result), device, bytes, length))
#define BUILDS_WITH(kind)                                                                                        \
    USES_EACH(cl_devices, device_list, num_devices), BEFORE_CALL(pfn_notify ? (void)0 : check_may_block(&call)), \
        CALLS_BACK(kind, pfn_notify, user_data, scratch.subject), BEFORE_CALL(callback_hold(scratch.callback))
/* A driver may call back about a failed build, even after the call has returned. */
#define ENDS_BUILD ON_SUCCESS(callback_drop(scratch.callback)), ON_FAILURE(callback_give_up(scratch.callback))
#define REBUILDS                                                                                                 \
    SUBJECT(cl_programs, program), BUILDS_WITH(build), ON_SUCCESS(cl_code_forget(OBJECT(cl_programs, program))), \
        ENDS_BUILD

/* clang-format off */
#define FOR_DEVICES (cl_uint) num_devices, (const cl_device_id *) device_list
#define IL_PARAMETERS ((cl_context) context, (const void *) il, (size_t) length, (cl_int *) errcode_ret)

CL_MAKE(EXPORT, cl_program, clCreateProgramWithSource,
        ((cl_context) context, (cl_uint) count, (const char **) strings, (const size_t *) lengths, (cl_int *) errcode_ret),
        CREATES_PROGRAM)
CL_MAKE(EXPORT, cl_program, clCreateProgramWithBinary,
        ((cl_context) context, FOR_DEVICES, (const size_t *) lengths, (const unsigned char **) binaries,
         (cl_int *) binary_status, (cl_int *) errcode_ret),
        USES_EACH(cl_devices, device_list, num_devices), CREATES_FROM(device_list[0], binaries[0], lengths[0]))
CL_MAKE(EXPORT, cl_program, clCreateProgramWithBuiltInKernels,
        ((cl_context) context, FOR_DEVICES, (const char *) kernel_names, (cl_int *) errcode_ret),
        USES_EACH(cl_devices, device_list, num_devices), CREATES_PROGRAM)
CL_MAKE(EXPORT, cl_program, clCreateProgramWithIL, IL_PARAMETERS, CREATES_FROM(NULL, il, length))
CL_MAKE(BY_ADDRESS, cl_program, clCreateProgramWithILKHR, IL_PARAMETERS, CREATES_FROM(NULL, il, length))
CL_RETAIN(clRetainProgram, cl_program, program, cl_programs)
CL_RELEASE(clReleaseProgram, cl_program, program, cl_programs)

CL_CALL(EXPORT, clBuildProgram,
        ((cl_program) program, FOR_DEVICES, (const char *) options, (program_notify) pfn_notify, (void *) user_data),
        REBUILDS, ON_SUCCESS(pfn_notify ? (void) 0 : IF_TWINS(cl_prepare_twins(OBJECT(cl_programs, program)))))
CL_CALL(EXPORT, clCompileProgram,
        ((cl_program) program, FOR_DEVICES, (const char *) options, (cl_uint) num_input_headers,
         (const cl_program *) input_headers, (const char **) header_include_names, (program_notify) pfn_notify,
         (void *) user_data),
        REBUILDS, USES_EACH(cl_programs, input_headers, num_input_headers),
        ON_SUCCESS(IF_TWINS(cl_code_add_headers(OBJECT(cl_programs, program), input_headers, header_include_names,
                                                num_input_headers))))
CL_MAKE(EXPORT, cl_program, clLinkProgram,
        ((cl_context) context, FOR_DEVICES, (const char *) options, (cl_uint) num_input_programs,
         (const cl_program *) input_programs, (program_notify) pfn_notify, (void *) user_data, (cl_int *) errcode_ret),
        SUBJECT(cl_contexts, context), USES_EACH(cl_programs, input_programs, num_input_programs), BUILDS_WITH(link),
        ON_SUCCESS(end_link(&call, scratch.callback, result, input_programs, num_input_programs)),
        ON_FAILURE(end_link(&call, scratch.callback, result, NULL, 0)), ENDS_BUILD)

CL_CALL(EXPORT, clSetProgramReleaseCallback, ((cl_program) program, (program_notify) pfn_notify, (void *) user_data),
        SETS_DESTRUCTOR(cl_programs, program))
CL_CALL(EXPORT, clSetProgramSpecializationConstant,
        ((cl_program) program, (cl_uint) spec_id, (size_t) spec_size, (const void *) spec_value),
        SUBJECT(cl_programs, program), ON_SUCCESS(IF_TWINS(cl_code_specialize(scratch.subject, spec_id, spec_size, spec_value))))
CL_CALL(EXPORT, clGetProgramInfo, ((cl_program) program, (cl_program_info) param_name, INFO_PARAMETERS),
        SUBJECT(cl_programs, program),
        ON_SUCCESS(param_name == CL_PROGRAM_BINARIES ? IF_TWINS(cl_remember_source(scratch.subject, param_value, param_value_size))
                                                     : (void) 0))
CL_CALL(EXPORT, clGetProgramBuildInfo,
        ((cl_program) program, (cl_device_id) device, (cl_program_build_info) param_name, INFO_PARAMETERS),
        USES(cl_programs, program), USES(cl_devices, device))
/* clang-format on */
