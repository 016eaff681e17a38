/* Drivers tell argument qualifiers only after a build with -cl-kernel-arg-info, and adding that to the program's own
 * build would show in its options, binaries and queries. So the source is built once more, in a program of ours. */
#include "interpose/opencl/code.h"

#include "interpose/opencl/kernel_text.h"
#include "tracer/os/array.h"
#include "tracer/os/roomy_stack.h"

#include <string.h>

#define EXTRA_OPTIONS " -cl-kernel-arg-info -w"

struct blob blob_new(size_t length)
{
    char *bytes = arena_try_alloc(length + sizeof EXTRA_OPTIONS);
    return bytes ? (struct blob){bytes, length, length + sizeof EXTRA_OPTIONS} : (struct blob){0};
}

static struct blob blob_copy(struct blob original)
{
    struct blob copy = blob_new(original.length);
    if (copy.length)
        memcpy(copy.bytes, original.bytes, copy.length);
    return copy;
}

void blob_free(struct blob blob)
{
    arena_free(blob.bytes, blob.capacity);
}

static cl_kernel_arg_type_qualifier type_qualifiers(cl_kernel kernel, cl_uint index)
{
    cl_kernel_arg_type_qualifier qualifiers = 0;
    DRIVER(clGetKernelArgInfo)(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers, &qualifiers, NULL);
    return qualifiers;
}

static enum parameter_use parameter_use(cl_kernel kernel, cl_uint index, cl_kernel_arg_address_qualifier space,
                                        const char *type)
{
    cl_kernel_arg_access_qualifier access = CL_KERNEL_ARG_ACCESS_NONE;
    if (space == CL_KERNEL_ARG_ADDRESS_CONSTANT)
        return PARAMETER_READ;
    DRIVER(clGetKernelArgInfo)(kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access, &access, NULL);
    if (access != CL_KERNEL_ARG_ACCESS_NONE)
        return access == CL_KERNEL_ARG_ACCESS_READ_ONLY    ? PARAMETER_READ
               : access == CL_KERNEL_ARG_ACCESS_WRITE_ONLY ? PARAMETER_WRITE
                                                           : PARAMETER_MAY_WRITE;
    if (space != CL_KERNEL_ARG_ADDRESS_GLOBAL)
        return strcmp(type, "sampler_t") ? PARAMETER_VALUE : PARAMETER_HANDLE;
    return type_qualifiers(kernel, index) & CL_KERNEL_ARG_TYPE_CONST ? PARAMETER_READ : PARAMETER_MAY_WRITE;
}

static void read_parameters(cl_kernel kernel, struct signature *signature)
{
    for (cl_uint i = 0; i < signature->count; i++) {
        struct parameter *parameter = &signature->parameters[i];
        cl_kernel_arg_address_qualifier space;
        if (DRIVER(clGetKernelArgInfo)(kernel, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, NULL))
            return;
        DRIVER(clGetKernelArgInfo)
        (kernel, i, CL_KERNEL_ARG_TYPE_NAME, sizeof parameter->type - 1, parameter->type, NULL);
        parameter->use = parameter_use(kernel, i, space, parameter->type);
        parameter->is_volatile =
            type_qualifiers(kernel, i) & CL_KERNEL_ARG_TYPE_VOLATILE || strcasestr(parameter->type, "atomic");
        parameter->is_local = space == CL_KERNEL_ARG_ADDRESS_LOCAL;
        DRIVER(clGetKernelArgInfo)(kernel, i, CL_KERNEL_ARG_NAME, sizeof parameter->name - 1, parameter->name, NULL);
    }
    STORE(signature->known, true);
}

static struct signature *read_signature(struct code *code, cl_kernel kernel)
{
    cl_uint count;
    struct signature *signature = NULL;
    struct blob name = ASK_BLOB(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
    if (name.length && DRIVER(clGetKernelInfo)(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL) == CL_SUCCESS)
        signature = code_signature(code, name.bytes, count);
    blob_free(name);
    if (signature && !LOAD(signature->known))
        read_parameters(kernel, signature);
    return signature;
}

/* For a kernel of our own, of which the driver tells nothing. Only a number takes a zero but not NULL. */
static void try_parameters(cl_kernel kernel, struct signature *signature)
{
    const void *const zero = NULL;
    for (cl_uint i = 0; i < signature->count; i++) {
        bool is_number = DRIVER(clSetKernelArg)(kernel, i, sizeof zero, NULL) == CL_INVALID_ARG_VALUE &&
                         DRIVER(clSetKernelArg)(kernel, i, sizeof zero, &zero) == CL_SUCCESS;
        signature->parameters[i].use = is_number ? PARAMETER_VALUE : PARAMETER_POINTER;
    }
    STORE(signature->known, true);
}

static void read_all_signatures(struct code *code, cl_program program)
{
    cl_uint count = 0;
    DRIVER(clCreateKernelsInProgram)(program, 0, NULL, &count);
    cl_kernel *kernels = arena_alloc(count * sizeof *kernels);
    if (count && DRIVER(clCreateKernelsInProgram)(program, count, kernels, NULL) == CL_SUCCESS) {
        for (cl_uint i = 0; i < count; i++) {
            struct signature *signature = read_signature(code, kernels[i]);
            if (signature && !signature_is_known(signature))
                try_parameters(kernels[i], signature);
            DRIVER(clReleaseKernel)(kernels[i]);
        }
    }
    arena_free(kernels, count * sizeof *kernels);
}

/* A unit that is linked with others may need their functions, so it is compiled, and all are linked. */
static cl_program build_unit(const struct cl_code *code, struct unit *unit, cl_context context, bool compile_only)
{
    if (!unit->options.bytes || !unit->source.length || !unit->source.bytes[0])
        return NULL;
    const char *source = unit->source.bytes;
    char *options = unit->options.bytes;
    memcpy(options + strlen(options), EXTRA_OPTIONS, sizeof EXTRA_OPTIONS);
    cl_program program = DRIVER(clCreateProgramWithSource)(context, 1, &source, NULL, NULL);
    if (!program ||
        (compile_only ? DRIVER(clCompileProgram)(program, 1, &code->device, options, 0, NULL, NULL, NULL, NULL)
                      : DRIVER(clBuildProgram)(program, 1, &code->device, options, NULL, NULL)) == CL_SUCCESS)
        return program;
    DRIVER(clReleaseProgram)(program);
    return NULL;
}

static cl_program build_binary(const struct cl_code *code, cl_context context)
{
    const struct blob *binary = &code->units->binary;
    const unsigned char *bytes = (unsigned char *)binary->bytes;
    cl_program program =
        DRIVER(clCreateProgramWithBinary)(context, 1, &code->device, &binary->length, &bytes, NULL, NULL);
    if (program)
        DRIVER(clBuildProgram)(program, 1, &code->device, EXTRA_OPTIONS, NULL, NULL);
    return program;
}

static cl_program build_linked(const struct cl_code *code, cl_context context)
{
    ARRAY(cl_program) parts = {0};
    for (struct unit *unit = code->units; unit; unit = unit->next) {
        cl_program part = build_unit(code, unit, context, true);
        if (part)
            *ARRAY_NEXT(parts) = part;
    }
    cl_program linked = NULL;
    if (parts.count)
        linked = DRIVER(clLinkProgram)(context, 1, &code->device, NULL, parts.count, parts.at, NULL, NULL, NULL);
    ARRAY_EACH (part, parts)
        DRIVER(clReleaseProgram)(*part);
    ARRAY_FREE(parts);
    return linked;
}

struct second_build {
    struct cl_code *code;
    cl_context context;
};

static void build_again(void *argument)
{
    const struct second_build *build = argument;
    struct cl_code *code = build->code;
    cl_program program = code->is_given      ? build_binary(code, build->context)
                         : code->units->next ? build_linked(code, build->context)
                                             : build_unit(code, code->units, build->context, false);
    if (program) {
        read_all_signatures(&code->code, program);
        DRIVER(clReleaseProgram)(program);
    }
}

static void describe(struct code *base, const void *context)
{
    struct cl_code *code = CONTAINER_OF(base, struct cl_code, code);
    for (const struct unit *unit = code->units; unit; unit = unit->next)
        spirv_describe(base, unit->binary.bytes, unit->binary.length);
    if (!code->units || !code->device ||
        LOAD(process.is_exiting)) /* PoCL still launches then, but its compiler is gone */
        return;
    struct asking asking = asking_begin();
    run_on_roomy_stack(build_again, &(struct second_build){code, (cl_context)context});
    asking_end(asking);
}

struct inquiry {
    const struct signature *kernel;
    uint32_t index;
    bool is_shown;
};

static void ask_units(void *argument)
{
    struct inquiry *inquiry = argument;
    const struct unit *unit = CONTAINER_OF(inquiry->kernel->code, struct cl_code, code)->units;
    for (; unit && !inquiry->is_shown; unit = unit->next)
        inquiry->is_shown =
            spirv_shows_need(unit->binary.bytes, unit->binary.length, inquiry->kernel, inquiry->index) ||
            (unit->source.length && unit->options.bytes &&
             text_shows_need(unit->source.bytes, unit->options.bytes, inquiry->kernel, inquiry->index));
}

static bool shows_need(const struct signature *kernel, uint32_t index)
{
    struct inquiry inquiry = {kernel, index, false};
    run_on_roomy_stack(ask_units, &inquiry);
    return inquiry.is_shown;
}

/* A binary cannot be read. But a kernel that takes only its input and its output has nothing to choose by. */
static bool takes_no_choice(const struct signature *kernel, uint32_t index)
{
    return kernel->count == 1 || (kernel->count == 2 && kernel->parameters[!index].use >= PARAMETER_MAY_WRITE);
}

static void destroy(struct code *base)
{
    struct cl_code *code = CONTAINER_OF(base, struct cl_code, code);
    for (struct unit *unit; (unit = code->units);) {
        code->units = unit->next;
        blob_free(unit->source);
        blob_free(unit->binary);
        blob_free(unit->options);
        blob_free(unit->headers);
        blob_free(unit->constants);
        arena_free(unit, sizeof *unit);
    }
    cl_end_twins(code->twins);
    arena_free(code, sizeof *code);
}

static void add_unit(struct cl_code *code, struct unit unit)
{
    unit.next = code->units;
    code->units = memcpy(arena_alloc(sizeof unit), &unit, sizeof unit);
}

static cl_device_id built_device(cl_program program)
{
    struct blob list = ASK_BLOB(clGetProgramInfo, program, CL_PROGRAM_DEVICES);
    cl_device_id device = NULL;
    cl_build_status status = CL_BUILD_NONE;
    for (size_t at = 0; status != CL_BUILD_SUCCESS && at + sizeof device <= list.length; at += sizeof device) {
        memcpy(&device, list.bytes + at, sizeof device);
        DRIVER(clGetProgramBuildInfo)(program, device, CL_PROGRAM_BUILD_STATUS, sizeof status, &status, NULL);
    }
    blob_free(list);
    return device;
}

static uint64_t digest(const struct code *code)
{
    const struct cl_code *built = CONTAINER_OF(code, struct cl_code, code);
    uint64_t hash = (uintptr_t)built->device;
    for (const struct unit *unit = built->units; unit; unit = unit->next) {
        if (!unit->source.length && !unit->binary.length)
            return (uintptr_t)code;
        hash = hash_bytes(hash, unit->source.bytes, unit->source.length);
        hash = hash_bytes(hash, unit->binary.bytes, unit->binary.length);
        hash = hash_bytes(hash, unit->options.bytes, unit->options.length);
    }
    return hash;
}

static struct cl_code *new_code(cl_program program)
{
    struct cl_code *code = arena_alloc(sizeof *code);
    code->code = (struct code){
        .describe = describe, .shows_need = shows_need, .destroy = destroy, .digest = digest, .references = 1};
    code->device = built_device(program);
    return code;
}

/* Threads may create kernels of one program at once. */
struct cl_code *cl_code_of(struct object *object)
{
    struct code *known = LOAD(object->as_program);
    if (!known) {
        cl_program program = (cl_program)object->handle;
        struct cl_code *code = new_code(program);
        add_unit(code, (struct unit){
                           .source = ASK_BLOB(clGetProgramInfo, program, CL_PROGRAM_SOURCE),
                           .options = ASK_BLOB(clGetProgramBuildInfo, program, code->device, CL_PROGRAM_BUILD_OPTIONS),
                       });
        if (__atomic_compare_exchange_n(&object->as_program, &known, &code->code, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
            return code;
        destroy(&code->code);
    }
    return CONTAINER_OF(known, struct cl_code, code);
}

struct signature *cl_signature_of(cl_kernel kernel, struct object *program)
{
    if (!program)
        return NULL;
    struct asking asking = asking_begin();
    struct signature *signature = read_signature(&cl_code_of(program)->code, kernel);
    asking_end(asking);
    return signature;
}

void cl_code_link(struct call *call, struct object *program, const cl_program *inputs, cl_uint count)
{
    struct asking asking = asking_begin();
    struct cl_code *code = new_code((cl_program)program->handle);
    for (cl_uint i = 0; i < count; i++) {
        struct object *input = live_object(call, &cl_programs, inputs[i]);
        for (const struct unit *unit = input ? cl_code_of(input)->units : NULL; unit; unit = unit->next)
            add_unit(code,
                     (struct unit){NULL, blob_copy(unit->source), blob_copy(unit->binary), blob_copy(unit->options),
                                   blob_copy(unit->headers), blob_copy(unit->constants)});
    }
    asking_end(asking);
    code_drop(__atomic_exchange_n(&program->as_program, &code->code, __ATOMIC_ACQ_REL));
}

void cl_code_give(struct object *program, cl_device_id device, const void *bytes, size_t length)
{
    bool is_spirv = spirv_is_module(bytes, length);
    if (!program || !(is_spirv || device))
        return;
    struct cl_code *code = arena_alloc(sizeof *code);
    *code = (struct cl_code){.code = {.describe = describe,
                                      .shows_need = is_spirv ? shows_need : takes_no_choice,
                                      .destroy = destroy,
                                      .digest = digest,
                                      .references = 1},
                             .is_given = true};
    code->device = is_spirv ? NULL : device;
    add_unit(code, (struct unit){.binary = blob_copy((struct blob){(char *)bytes, length, length})});
    spirv_describe(&code->code, bytes, length); /* before the driver is asked, which takes a lost const for none */
    program->as_program = &code->code;
}

void cl_code_forget(struct object *program)
{
    struct code *code = program ? LOAD(program->as_program) : NULL;
    struct cl_code *own = code ? CONTAINER_OF(code, struct cl_code, code) : NULL;
    if (own && !own->is_given)
        code_drop(__atomic_exchange_n(&program->as_program, NULL, __ATOMIC_ACQ_REL));
    else if (own && own->twins) /* its constants may differ now. It has no kernels, or the build would have failed */
        cl_outdate_twins(own->twins);
}

static void blob_append(struct blob *blob, const void *bytes, size_t length)
{
    struct blob longer = blob_new(blob->length + length);
    if (longer.length && blob->length)
        memcpy(longer.bytes, blob->bytes, blob->length);
    if (longer.length)
        memcpy(longer.bytes + blob->length, bytes, length);
    blob_free(*blob);
    *blob = longer;
}

void cl_code_add_headers(struct object *program, const cl_program *headers, const char *const *names, cl_uint count)
{
    struct asking asking = asking_begin();
    for (cl_uint i = 0; program && i < count; i++) {
        struct blob text = ASK_BLOB(clGetProgramInfo, headers[i], CL_PROGRAM_SOURCE),
                    *all = &cl_code_of(program)->units->headers;
        blob_append(all, names[i], strlen(names[i]) + 1);
        blob_append(all, text.length ? text.bytes : "", text.length ? strlen(text.bytes) + 1 : 1);
        blob_free(text);
    }
    asking_end(asking);
}

void cl_code_specialize(struct object *program, cl_uint id, size_t size, const void *value)
{
    struct code *code = program ? LOAD(program->as_program) : NULL;
    uint64_t pair[2] = {id};
    if (!code || size > sizeof *pair)
        return;
    memcpy(&pair[1], value, size);
    blob_append(&CONTAINER_OF(code, struct cl_code, code)->units->constants, pair, sizeof pair);
}
