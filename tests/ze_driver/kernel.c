/* Kernels: their arguments and group sizes, and the commands that launch them. */
#include <stdlib.h>
#include <string.h>

#include "tests/ze_driver/device.h"
#include "tests/ze_driver/list.h"
#include "tests/ze_driver/memory.h"
#include "tests/ze_driver/module.h"

enum { SUGGESTED_GROUP_SIZE = 64 };

struct kernel {
    struct object object;
    struct module *module;
    struct signature signature;
    struct opencl_kernel compiled;
    size_t static_local_bytes;
    size_t offset[3], group_size[3];
    ze_kernel_indirect_access_flags_t indirect_access;
    struct argument arguments[MAX_ARGUMENTS];
};

static enum passing passing_of(const struct kernel *kernel, uint32_t index)
{
    return kernel->signature.parameters[index].passing;
}

static void finalize_kernel(void *object)
{
    struct kernel *kernel = object;
    for (uint32_t i = 0; i < kernel->signature.argument_count; i++)
        if (passing_of(kernel, i) == PASS_VALUE)
            free(kernel->arguments[i].value);
    opencl_release_kernel(&kernel->compiled);
    release(kernel->module);
}

static struct object_type kernel_type = {.size = sizeof(struct kernel), .finalize = finalize_kernel};

ze_result_t zeKernelCreate(ze_module_handle_t handle, const ze_kernel_desc_t *desc, ze_kernel_handle_t *out)
{
    LOCK_SCOPE();
    RESOLVE(module, handle);
    REQUIRE(desc && desc->pKernelName && out, INVALID_NULL_POINTER);
    struct kernel *kernel = object_new(&kernel_type);
    REQUIRE(kernel, OUT_OF_HOST_MEMORY);
    kernel->module = retain(module);
    if (!spirv_signature(module->spirv, desc->pKernelName, &kernel->signature) ||
        !opencl_create_kernel(module->program, desc->pKernelName, &kernel->compiled)) {
        release(kernel);
        return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    }
    kernel->static_local_bytes = opencl_local_bytes(&kernel->compiled);
    for (int axis = 0; axis < 3; axis++)
        kernel->group_size[axis] = kernel->signature.group_size[axis] ? kernel->signature.group_size[axis] : 1;
    *out = (ze_kernel_handle_t)kernel;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelDestroy(ze_kernel_handle_t handle)
{
    LOCK_SCOPE();
    return object_destroy(handle, &kernel_type);
}

ze_result_t zeKernelSetGroupSize(ze_kernel_handle_t handle, uint32_t x, uint32_t y, uint32_t z)
{
    LOCK_SCOPE();
    RESOLVE(kernel, handle);
    const uint32_t size[3] = {x, y, z}, *required = kernel->signature.group_size;
    REQUIRE(x && y && z && (uint64_t)x * y <= MAX_GROUP_SIZE / z, INVALID_GROUP_SIZE_DIMENSION);
    REQUIRE(!required[0] || !memcmp(size, required, sizeof size), INVALID_GROUP_SIZE_DIMENSION);
    for (int axis = 0; axis < 3; axis++)
        kernel->group_size[axis] = size[axis];
    return ZE_RESULT_SUCCESS;
}

static uint32_t largest_divisor(uint32_t number, uint32_t limit)
{
    while (number % limit)
        limit--;
    return limit;
}

ze_result_t zeKernelSuggestGroupSize(ze_kernel_handle_t handle, uint32_t global_x, uint32_t global_y, uint32_t global_z,
                                     uint32_t *x, uint32_t *y, uint32_t *z)
{
    LOCK_SCOPE();
    RESOLVE(kernel, handle);
    REQUIRE(x && y && z, INVALID_NULL_POINTER);
    REQUIRE(global_x && global_y && global_z, INVALID_GLOBAL_WIDTH_DIMENSION);
    const uint32_t *required = kernel->signature.group_size;
    bool fixed = required[0] && required[1] && required[2];
    *x = fixed ? required[0] : largest_divisor(global_x, SUGGESTED_GROUP_SIZE);
    *y = fixed ? required[1] : largest_divisor(global_y, SUGGESTED_GROUP_SIZE / *x);
    *z = fixed ? required[2] : largest_divisor(global_z, SUGGESTED_GROUP_SIZE / *x / *y);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetGlobalOffsetExp(ze_kernel_handle_t handle, uint32_t x, uint32_t y, uint32_t z)
{
    LOCK_SCOPE();
    RESOLVE(kernel, handle);
    memcpy(kernel->offset, (size_t[]){x, y, z}, sizeof kernel->offset);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t set_value(struct argument *argument, size_t expected_size, size_t size, const void *value)
{
    REQUIRE(expected_size ? size == expected_size : size && size <= MAX_ARGUMENT_BYTES, INVALID_KERNEL_ARGUMENT_SIZE);
    void *bytes = realloc(argument->value, size);
    REQUIRE(bytes, OUT_OF_HOST_MEMORY);
    *argument = (struct argument){size, value ? memcpy(bytes, value, size) : memset(bytes, 0, size)};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetArgumentValue(ze_kernel_handle_t handle, uint32_t index, size_t size, const void *value)
{
    LOCK_SCOPE();
    RESOLVE(kernel, handle);
    REQUIRE(index < kernel->signature.argument_count, INVALID_KERNEL_ARGUMENT_INDEX);
    struct argument *argument = &kernel->arguments[index];
    if (passing_of(kernel, index) == PASS_VALUE)
        return set_value(argument, kernel->signature.parameters[index].size, size, value);
    if (passing_of(kernel, index) == PASS_LOCAL) {
        REQUIRE(size <= MAX_LOCAL_BYTES, INVALID_KERNEL_ARGUMENT_SIZE);
        argument->size = size ? size : 1; /* OpenCL refuses 0 */
        return ZE_RESULT_SUCCESS;
    }
    REQUIRE(!value || size == sizeof(void *), INVALID_KERNEL_ARGUMENT_SIZE);
    *argument = (struct argument){.size = sizeof(void *)};
    if (value)
        memcpy(&argument->value, value, size);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetIndirectAccess(ze_kernel_handle_t handle, ze_kernel_indirect_access_flags_t flags)
{
    LOCK_SCOPE();
    RESOLVE(kernel, handle);
    kernel->indirect_access = flags;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelGetIndirectAccess(ze_kernel_handle_t handle, ze_kernel_indirect_access_flags_t *flags)
{
    LOCK_SCOPE();
    RESOLVE(kernel, handle);
    REQUIRE(flags, INVALID_NULL_POINTER);
    *flags = kernel->indirect_access;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetCacheConfig(ze_kernel_handle_t handle, ze_cache_config_flags_t hint)
{
    (void)hint;
    LOCK_SCOPE();
    return check_handle(handle, &kernel_type);
}

ze_result_t zeKernelGetProperties(ze_kernel_handle_t handle, ze_kernel_properties_t *out)
{
    LOCK_SCOPE();
    RESOLVE(kernel, handle);
    REQUIRE(out, INVALID_NULL_POINTER);
    const uint32_t *required = kernel->signature.group_size;
    SET_PROPERTIES(out, .numKernelArgs = kernel->signature.argument_count, .requiredGroupSizeX = required[0],
                   .requiredGroupSizeY = required[1], .requiredGroupSizeZ = required[2],
                   .maxSubgroupSize = MAX_SUBGROUP_SIZE, .maxNumSubgroups = MAX_GROUP_SIZE / MAX_SUBGROUP_SIZE,
                   .localMemSize = kernel->static_local_bytes);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelGetName(ze_kernel_handle_t handle, size_t *size, char *name)
{
    LOCK_SCOPE();
    RESOLVE(kernel, handle);
    return copy_out(size, name, kernel->signature.name, strlen(kernel->signature.name) + 1);
}

/* A launch's parameters: the kernel's state when it was appended. The bytes of value arguments follow. */
struct snapshot {
    struct launch launch;
    ze_group_count_t groups;
    struct argument arguments[];
};

static ze_result_t measure_snapshot(const struct kernel *kernel, size_t *bytes)
{
    size_t local_bytes = kernel->static_local_bytes;
    *bytes = sizeof(struct snapshot);
    for (uint32_t i = 0; i < kernel->signature.argument_count; i++) {
        size_t size = kernel->arguments[i].size;
        REQUIRE(size, INVALID_ARGUMENT);
        *bytes += sizeof(struct argument) + (passing_of(kernel, i) == PASS_VALUE ? size : 0);
        local_bytes += passing_of(kernel, i) == PASS_LOCAL ? size : 0;
    }
    REQUIRE(local_bytes <= MAX_LOCAL_BYTES, OUT_OF_DEVICE_MEMORY);
    return ZE_RESULT_SUCCESS;
}

static void take_snapshot(struct kernel *kernel, struct command *command)
{
    struct snapshot *snapshot = command->parameters;
    struct launch *launch = &snapshot->launch;
    *launch =
        (struct launch){.kernel = &kernel->compiled, .signature = &kernel->signature, .arguments = snapshot->arguments};
    memcpy(launch->offset, kernel->offset, sizeof launch->offset);
    memcpy(launch->group_size, kernel->group_size, sizeof launch->group_size);
    command_hold(command, kernel);
    char *values = (char *)&snapshot->arguments[kernel->signature.argument_count];
    for (uint32_t i = 0; i < kernel->signature.argument_count; i++) {
        struct argument argument = kernel->arguments[i];
        if (passing_of(kernel, i) == PASS_POINTER)
            command_hold(command, block_at(argument.value));
        if (passing_of(kernel, i) == PASS_VALUE) {
            argument.value = memcpy(values, argument.value, argument.size);
            values += argument.size;
        }
        snapshot->arguments[i] = argument;
    }
}

static bool run_launch(const void *parameters)
{
    return opencl_run(&((const struct snapshot *)parameters)->launch);
}

/* An indirect launch reads `groups` when it runs. */
static ze_result_t append_launch(ze_command_list_handle_t list, ze_kernel_handle_t handle,
                                 const ze_group_count_t *groups, bool indirect, struct ordering ordering)
{
    LOCK_SCOPE();
    RESOLVE(kernel, handle);
    REQUIRE(groups, INVALID_NULL_POINTER);
    size_t bytes;
    TRY(measure_snapshot(kernel, &bytes));
    NEW_COMMAND(ordering, bytes, kernel->signature.argument_count + 2);
    take_snapshot(kernel, command);
    struct snapshot *snapshot = command->parameters;
    snapshot->launch.groups = indirect ? groups : &snapshot->groups;
    if (indirect)
        TRY(command_use(command, groups, sizeof *groups));
    else
        snapshot->groups = *groups;
    return list_append(list, command, run_launch);
}

ze_result_t zeCommandListAppendLaunchKernel(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                            const ze_group_count_t *groups, ze_event_handle_t signal,
                                            uint32_t wait_count, ze_event_handle_t *waits)
{
    return append_launch(list, kernel, groups, false, (struct ordering){signal, wait_count, waits});
}

ze_result_t zeCommandListAppendLaunchKernelIndirect(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                                    const ze_group_count_t *groups, ze_event_handle_t signal,
                                                    uint32_t wait_count, ze_event_handle_t *waits)
{
    return append_launch(list, kernel, groups, true, (struct ordering){signal, wait_count, waits});
}
