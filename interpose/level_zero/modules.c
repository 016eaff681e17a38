/* Modules, kernels, their arguments and their launches. */
#include "interpose/level_zero/bad_launches.h"
#include "interpose/level_zero/twins.h"

#include <string.h>

static void nothing_more_to_learn(struct code *code, const void *context)
{
    (void)code, (void)context;
}

struct spirv_part {
    void *bytes;
    size_t size;
};

struct module_code {
    struct code code;
    ze_device_handle_t device;
    ARRAY(struct run) variables; /* those that the program has asked for. Guarded by the module's lock */
    ARRAY(struct spirv_part) parts;
    struct ze_twins *twins;
};

static void destroy_code(struct code *base)
{
    struct module_code *code = (struct module_code *)base;
    ARRAY_EACH (part, code->parts)
        arena_free(part->bytes, part->size);
    ARRAY_FREE(code->parts);
    ARRAY_FREE(code->variables);
    arena_free(code, sizeof *code);
}

static bool shows_need(const struct signature *kernel, uint32_t index)
{
    ARRAY_EACH (part, ((struct module_code *)kernel->code)->parts)
        if (spirv_shows_need(part->bytes, part->size, kernel, index))
            return true;
    return false;
}

/* The program may free its SPIR-V once the module is made. */
static void add_part(struct module_code *code, const void *bytes, size_t size)
{
    void *copy = spirv_is_module(bytes, size) ? arena_try_alloc(size) : NULL;
    if (copy)
        *ARRAY_NEXT(code->parts) = (struct spirv_part){memcpy(copy, bytes, size), size};
    spirv_describe(&code->code, bytes, size);
}

ze_device_handle_t ze_device_of(const struct object *kernel)
{
    return ((const struct module_code *)kernel->as_kernel->signature->code)->device;
}

static void add_variable(struct call *call, struct object *module, const void *pointer, size_t bytes)
{
    on_plain_range(call, pointer, bytes);
    if (!module)
        return;
    struct module_code *code = (struct module_code *)module->as_program;
    bool is_new = true;
    lock_take(&module->lock);
    ARRAY_EACH (variable, code->variables)
        is_new &= variable->begin != (uintptr_t)pointer;
    if (is_new)
        *ARRAY_NEXT(code->variables) = (struct run){(uintptr_t)pointer, (uintptr_t)pointer + bytes};
    lock_drop(&module->lock);
}

struct ze_twins *ze_twins_of(const struct signature *signature)
{
    return ((struct module_code *)signature->code)->twins;
}

static void end_twins(const struct object *module)
{
    if (module && module->as_program)
        ze_end_twins(__atomic_exchange_n(&((struct module_code *)module->as_program)->twins, NULL, __ATOMIC_ACQ_REL));
}

static void end_variables(struct call *call, const struct object *module)
{
    if (module && module->as_program)
        ARRAY_EACH (variable, ((struct module_code *)module->as_program)->variables)
            ze_range_ends(call, (const void *)variable->begin, variable->end - variable->begin);
}

static void create_module(struct call *call, ze_module_handle_t handle, struct object *context,
                          ze_device_handle_t device, const ze_module_desc_t *desc)
{
    struct object *module = on_create(call, &ze_modules, handle, context, 0);
    if (!module)
        return;
    struct module_code *code = arena_alloc(sizeof *code);
    code->code = (struct code){
        .describe = nothing_more_to_learn, .shows_need = shows_need, .destroy = destroy_code, .references = 1};
    code->device = device;
    module->as_program = &code->code;
    if (process.options.kernels && context)
        code->twins = ze_new_twins((ze_context_handle_t)context->handle, device, desc);
    const ze_module_program_exp_desc_t *parts = ze_find_extension(desc->pNext, ZE_EXTENSION_MODULE_PROGRAM);
    for (uint32_t i = 0; parts && i < parts->count; i++)
        add_part(code, parts->pInputModules[i], parts->inputSizes[i]);
    if (!parts)
        add_part(code, desc->pInputModule, desc->inputSize);
}

void ze_module_died(struct object *module)
{
    code_drop(module->as_program);
    module->as_program = NULL;
}

/* A native binary tells no more than how many arguments a kernel has. */
static struct signature *signature_of(struct code *code, ze_kernel_handle_t kernel, const char *name)
{
    struct signature *signature = code_find_signature(code, name);
    if (signature)
        return signature;
    ze_kernel_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
    bool is_told = ASK_DRIVER(zeKernelGetProperties, kernel, &properties) == ZE_RESULT_SUCCESS;
    return is_told ? code_signature(code, name, properties.numKernelArgs) : NULL;
}

static void create_kernel(struct call *call, ze_kernel_handle_t handle, struct object *module,
                          const ze_kernel_desc_t *desc)
{
    struct object *kernel = on_create(call, &ze_kernels, handle, module, 0);
    if (module)
        kernel_attach(kernel, signature_of(module->as_program, handle, desc->pKernelName));
}

static const struct parameter *declared(const struct object *kernel, uint32_t index)
{
    const struct signature *signature = kernel && kernel->as_kernel ? kernel->as_kernel->signature : NULL;
    return signature && index < signature->count && LOAD(signature->known) ? &signature->parameters[index] : NULL;
}

/* Eight bytes may be a pointer, an image, a sampler or a number. */
static struct new_argument new_argument(struct call *call, struct object *kernel, uint32_t index, const void *bytes,
                                        size_t size)
{
    static const struct object_type *const handle_types[] = {&ze_images, &ze_samplers, NULL};
    const struct parameter *parameter = declared(kernel, index);
    const void *pointer = NULL;
    if ((!parameter || parameter->use != PARAMETER_VALUE) && argument_is_word(kernel, index, bytes, size))
        memcpy(&pointer, bytes, sizeof pointer);
    struct object *block = pointer ? allocation_find(call->thread, pointer, false) : NULL;
    if (block && (parameter || LOAD(block->references))) {
        struct new_argument value = on_argument_pointer(call, kernel, index, pointer, POINTER_ANY, "pArgValue");
        value.word_size = sizeof pointer;
        return value;
    }
    struct new_argument value = on_argument_bytes(call, kernel, index, bytes, size, handle_types);
    value.is_memory = value.object != NULL;
    value.is_host_pointer = pointer && !value.object;
    return value;
}

/* The call tells no sizes, so only what is declared as a pointer or handle is read. */
static void set_arguments(struct call *call, struct object *kernel, void *const *arguments)
{
    uint32_t count = kernel && kernel->as_kernel ? kernel->as_kernel->signature->count : 0;
    bool is_readable = array_is_readable(arguments, count, sizeof *arguments);
    for (uint32_t i = 0; i < count; i++) {
        const struct parameter *parameter = declared(kernel, i);
        struct new_argument value = {.is_host_pointer = !parameter};
        if (is_readable && parameter && parameter->use != PARAMETER_VALUE)
            value = new_argument(call, kernel, i, arguments[i], sizeof(void *));
        on_argument_set(call, kernel, i, &value);
        on_argument_members(call, kernel, i, is_readable ? arguments[i] : NULL, SIZE_MAX);
    }
}

static void set_unknown_argument(struct call *call, struct object *kernel, uint32_t index)
{
    on_argument_set(call, kernel, index, &(struct new_argument){.is_host_pointer = true});
    on_argument_members(call, kernel, index, NULL, 0);
    note_unchecked(call_place(call), NOWHERE, "the memory of an argument that %s sets went unchecked", call->function);
}

static void note_many_launches(struct call *call)
{
    note_unchecked(call_place(call), NOWHERE, "the memory of the kernels that %s launches went unchecked",
                   call->function);
}

/* A build that fails gives a log too. After any other failure, the variable may hold a log or anything else. */
static void take_log(struct call *call, ze_module_build_log_handle_t log, ze_result_t result)
{
    if (!result || result == ZE_RESULT_ERROR_MODULE_BUILD_FAILURE || result == ZE_RESULT_ERROR_MODULE_LINK_FAILURE)
        on_create(call, &ze_build_logs, log, NULL, 0);
    else
        on_reveal(call, &ze_build_logs, log);
}

/* `groups` is NULL where the device reads them. */
ALWAYS_INLINE unsigned odd_shapes(const ze_group_count_t *groups)
{
    return groups && array_is_readable(groups, 1, sizeof *groups) && groups->groupCountX && groups->groupCountY &&
                   groups->groupCountZ
               ? 0
               : SHAPE_MAY_BE_EMPTY;
}

#define ON_MODULE SUBJECT(ze_modules, hModule)
#define ON_KERNEL SUBJECT(ze_kernels, hKernel)
#define LAUNCHES(groups)                                                                          \
    BEFORE_CALL(on_launch(&call, scratch.kernel = on_use(&call, &ze_kernels, hKernel, "hKernel"), \
                          ZE_RESULT_ERROR_INVALID_ARGUMENT)),                                     \
        BEFORE_CALL(on_launch_shape(scratch.kernel, odd_shapes(groups))),                         \
        BEFORE_CALL(unlikely(kernel_doubts(scratch.kernel)) &&                                    \
                    (scratch.is_explained = ze_vet_launch(&call, scratch.kernel, groups))),       \
        ON_FAILURE(scratch.is_explained ? (void)0 : ze_explain_launch(&call, scratch.kernel, groups, result))
#define LAUNCHES_GROUPS LAUNCHES(pLaunchArgumentsBuffer)

#define GIVES_LOG(log) (phase != BEFORE && (log) ? take_log(&call, *(log), result) : (void)0)

/* clang-format off */
#define MODULE (ze_module_handle_t) hModule
#define MODULES (uint32_t) numModules, (ze_module_handle_t *) phModules
#define KERNEL (ze_kernel_handle_t) hKernel
#define NEW_LOG (ze_module_build_log_handle_t *) phLog

ZE_CALL(EXPORT, zeModuleCreate,
        (CONTEXT, DEVICE, (const ze_module_desc_t *) desc, (ze_module_handle_t *) phModule, NEW_LOG),
        IN_CONTEXT, DESCRIBED_BY(desc), ON_SUCCESS(create_module(&call, *phModule, scratch.subject, hDevice, desc)),
        GIVES_LOG(phLog))
ZE_CALL(EXPORT, zeModuleDestroy, ((ze_module_handle_t) hModule),
        BEFORE_CALL(end_variables(&call, OBJECT(ze_modules, hModule))),
        BEFORE_CALL(IF_TWINS(end_twins(OBJECT(ze_modules, hModule)))), DESTROYS(ze_modules, hModule))
ZE_CALL(EXPORT, zeModuleDynamicLink, (MODULES, NEW_LOG), USES_EACH(ze_modules, phModules, numModules), GIVES_LOG(phLog))
ZE_CALL(EXPORT, zeModuleInspectLinkageExt, ((ze_linkage_inspection_ext_desc_t *) pInspectDesc, MODULES, NEW_LOG),
        USES_EACH(ze_modules, phModules, numModules), GIVES_LOG(phLog))
ZE_CALL(EXPORT, zeModuleBuildLogDestroy, ((ze_module_build_log_handle_t) hModuleBuildLog),
        DESTROYS(ze_build_logs, hModuleBuildLog))
ZE_CALL(EXPORT, zeModuleBuildLogGetString,
        ((ze_module_build_log_handle_t) hModuleBuildLog, (size_t *) pSize, (char *) pBuildLog),
        USES(ze_build_logs, hModuleBuildLog))
ZE_CALL(EXPORT, zeModuleGetNativeBinary, (MODULE, (size_t *) pSize, (uint8_t *) pModuleNativeBinary), ON_MODULE)
ZE_CALL(EXPORT, zeModuleGetGlobalPointer, (MODULE, (const char *) pGlobalName, (size_t *) pSize, (void **) pptr),
        ON_MODULE, BEFORE_CALL(pptr && !pSize && (pSize = &scratch.bytes)),
        ON_SUCCESS(pptr ? add_variable(&call, scratch.subject, *pptr, *pSize) : (void) 0))
ZE_CALL(EXPORT, zeModuleGetFunctionPointer, (MODULE, (const char *) pFunctionName, (void **) pfnFunction), ON_MODULE)
ZE_CALL(EXPORT, zeModuleGetKernelNames, (MODULE, (uint32_t *) pCount, (const char **) pNames), ON_MODULE)
ZE_CALL(EXPORT, zeModuleGetProperties, (MODULE, (ze_module_properties_t *) pModuleProperties), ON_MODULE)
ZE_NEEDS_NO_CHECK(zeModuleGetDeviceHandle);
ZE_NEEDS_NO_CHECK(zeModuleGetDeviceHandleExt);

ZE_CALL(EXPORT, zeKernelCreate, (MODULE, (const ze_kernel_desc_t *) desc, (ze_kernel_handle_t *) phKernel),
        ON_MODULE, DESCRIBED_BY(desc), ON_SUCCESS(create_kernel(&call, *phKernel, scratch.subject, desc)))
ZE_CALL(EXPORT, zeKernelDestroy, ((ze_kernel_handle_t) hKernel), DESTROYS(ze_kernels, hKernel))

#define ARGUMENT_PARAMETERS (KERNEL, (uint32_t) argIndex, (size_t) argSize, (const void *) pArgValue)
WRAPPER(level_zero, EXPORT, ze_result_t, zeKernelSetArgumentValue, ARGUMENT_PARAMETERS)
STATUS_WRAPPER_BODY(level_zero, ze_result_t, zeKernelSetArgumentValue, ARGUMENT_PARAMETERS,
        struct { struct object *subject; struct new_argument argument; }, true,
        ON_KERNEL, BEFORE_CALL(scratch.argument = new_argument(&call, scratch.subject, argIndex, pArgValue, argSize)),
        ON_SUCCESS(on_argument_set(&call, scratch.subject, argIndex, &scratch.argument)),
        ON_SUCCESS(on_argument_members(&call, scratch.subject, argIndex, pArgValue, argSize)),
        ON_SUCCESS(IF_TWINS(kernel_keep(scratch.subject, (struct kept){argIndex, false, argSize, pArgValue, NULL}))),
        ON_FAILURE(on_argument_rejected(&call, scratch.argument.object)),
        ON_FAILURE(report_refused_argument(&call, scratch.subject, result, argIndex, argSize, pArgValue != NULL)))
/* A variable of Intel's mutable lists, which gets its values later. */
ZE_CALL(BY_ADDRESS, zexKernelSetArgumentVariable, (KERNEL, (uint32_t) argIndex, (void *) hVariable),
        ON_KERNEL, ON_SUCCESS(set_unknown_argument(&call, scratch.subject, argIndex)), ON_SUCCESS(ze_stop_twins()))

ZE_CALL(EXPORT, zeKernelSetIndirectAccess, (KERNEL, (ze_kernel_indirect_access_flags_t) flags),
        ON_KERNEL, ON_SUCCESS(flags ? on_indirect_access(&call) : (void) 0), KEEPS_SETTING(ZE_KEPT_INDIRECT_ACCESS, flags))
ZE_CALL(EXPORT, zeKernelGetIndirectAccess, (KERNEL, (ze_kernel_indirect_access_flags_t *) pFlags), ON_KERNEL)
ZE_CALL(EXPORT, zeKernelSetGroupSize, (KERNEL, (uint32_t) x, (uint32_t) y, (uint32_t) z),
        ON_KERNEL, ON_FAILURE(ze_explain_group(&call, scratch.subject, (uint32_t[]){x, y, z}, result)),
        KEEPS_SETTING(ZE_KEPT_GROUP_SIZE, x, y, z))
ZE_CALL(EXPORT, zeKernelSetGlobalOffsetExp, (KERNEL, (uint32_t) x, (uint32_t) y, (uint32_t) z), ON_KERNEL,
        ON_SUCCESS(on_launch_shape(scratch.subject, x || y || z ? SHAPE_HAS_OFFSET : 0)), KEEPS_SETTING(ZE_KEPT_OFFSET, x, y, z))
ZE_CALL(EXPORT, zeKernelSuggestGroupSize,
        (KERNEL, (uint32_t) x, (uint32_t) y, (uint32_t) z, (uint32_t *) groupSizeX, (uint32_t *) groupSizeY,
         (uint32_t *) groupSizeZ), ON_KERNEL)
ZE_CALL(EXPORT, zeKernelSuggestMaxCooperativeGroupCount, (KERNEL, (uint32_t *) totalGroupCount), ON_KERNEL)
ZE_CALL(EXPORT, zeKernelGetSourceAttributes, (KERNEL, (uint32_t *) pSize, (char **) pString), ON_KERNEL)
ZE_CALL(EXPORT, zeKernelSetCacheConfig, (KERNEL, (ze_cache_config_flags_t) flags), ON_KERNEL)
ZE_CALL(EXPORT, zeKernelGetProperties, (KERNEL, (ze_kernel_properties_t *) pKernelProperties), ON_KERNEL)
ZE_CALL(EXPORT, zeKernelGetName, (KERNEL, (size_t *) pSize, (char *) pName), ON_KERNEL)
ZE_CALL(EXPORT, zeKernelSchedulingHintExp, (KERNEL, (ze_scheduling_hint_exp_desc_t *) pHint), ON_KERNEL)
ZE_CALL(NEWER, zeKernelGetBinaryExp, (KERNEL, (size_t *) pSize, (uint8_t *) pKernelBinary), ON_KERNEL)
ZE_CALL(NEWER, zeKernelGetAllocationPropertiesExp, (KERNEL, (uint32_t *) pCount, (void *) pAllocationProperties), ON_KERNEL)
ZE_NEEDS_NO_CHECK(zeKernelGetModuleHandle);
ZE_NEEDS_NO_CHECK(zeKernelGetModuleHandleExt);
ZE_NEEDS_NO_CHECK(zeIntelKernelGetBinaryExp);
ZE_NEEDS_NO_CHECK(zexKernelGetBaseAddress);
ZE_NEEDS_NO_CHECK(zexKernelGetArgumentSize);
ZE_NEEDS_NO_CHECK(zexKernelGetArgumentType);

#define GROUPS (const ze_group_count_t *) pLaunchArgumentsBuffer
ZE_CALL(EXPORT, zeCommandListAppendLaunchKernel, (LIST, KERNEL, GROUPS, EVENT_PARAMETERS), APPENDS, LAUNCHES_GROUPS, EVENTS,
        RUNS_TWIN(pLaunchArgumentsBuffer))
ZE_CALL(EXPORT, zeCommandListAppendLaunchCooperativeKernel, (LIST, KERNEL, GROUPS, EVENT_PARAMETERS),
        APPENDS, LAUNCHES_GROUPS, EVENTS, RUNS_TWIN(NULL))
ZE_CALL(EXPORT, zeCommandListAppendLaunchKernelIndirect, (LIST, KERNEL, GROUPS, EVENT_PARAMETERS), APPENDS, LAUNCHES(NULL),
        BEFORE_CALL(on_pointer_access(&call, pLaunchArgumentsBuffer, region_linear(0, sizeof(ze_group_count_t)),
                                      ACCESS_KEEPS, POINTER_ANY, "pLaunchArgumentsBuffer")),
        EVENTS, RUNS_TWIN(NULL))
ZE_CALL(NEWER, zeCommandListAppendLaunchKernelWithParameters,
        (LIST, KERNEL, GROUPS, (const void *) pNext, EVENT_PARAMETERS), APPENDS, LAUNCHES_GROUPS, EVENTS, EXTENDED_BY(pNext),
        RUNS_TWIN(pNext ? NULL : pLaunchArgumentsBuffer))
/* A group's size is three numbers, as a count of groups is. */
ZE_CALL(NEWER, zeCommandListAppendLaunchKernelWithArguments,
        (LIST, KERNEL, (ze_group_count_t) groupCounts, (ze_group_count_t) groupSizes, (void **) pArguments,
         (const void *) pNext, EVENT_PARAMETERS),
        APPENDS, BEFORE_CALL(set_arguments(&call, OBJECT(ze_kernels, hKernel), pArguments)), LAUNCHES(&groupCounts),
        EVENTS, EXTENDED_BY(pNext), BEFORE_CALL(IF_TWINS(ze_stop_twins())), RUNS_TWIN(NULL))
ZE_CALL(EXPORT, zeCommandListAppendLaunchMultipleKernelsIndirect,
        (LIST, (uint32_t) numKernels, (ze_kernel_handle_t *) phKernels, (const uint32_t *) pCountBuffer, GROUPS,
         EVENT_PARAMETERS),
        APPENDS, USES_EACH(ze_kernels, phKernels, numKernels), COMMAND_HAS(touches_any_memory, true), EVENTS,
        ON_SUCCESS(note_many_launches(&call)))
/* clang-format on */
