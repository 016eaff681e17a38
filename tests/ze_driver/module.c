#include "tests/ze_driver/module.h"

#include <stdlib.h>
#include <string.h>

#include "tests/ze_driver/context.h"
#include "tests/ze_driver/device.h"

struct build_log {
    struct object object;
    char *text;
};

static void finalize_module(void *object)
{
    struct module *module = object;
    if (module->program)
        opencl_release_program(module->program);
    free(module->spirv.words);
}

static void finalize_build_log(void *object)
{
    free(((struct build_log *)object)->text);
}

struct object_type module_type = {.size = sizeof(struct module), .finalize = finalize_module};
static struct object_type build_log_type = {.size = sizeof(struct build_log), .finalize = finalize_build_log};

ze_result_t copy_out(size_t *size, void *out, const void *bytes, size_t available)
{
    REQUIRE(size, INVALID_NULL_POINTER);
    if (!out || *size == 0 || *size > available)
        *size = available;
    if (out)
        memcpy(out, bytes, *size);
    return ZE_RESULT_SUCCESS;
}

/* Takes over `text`. */
static void hand_out_log(char *text, ze_module_build_log_handle_t *out)
{
    struct build_log *log = out ? object_new(&build_log_type) : NULL;
    if (log)
        log->text = text;
    else
        free(text);
    if (out)
        *out = (ze_module_build_log_handle_t)log;
}

/* The native format is SPIR-V too, with its constants already specialized. */
static ze_result_t build(struct module *module, const ze_module_desc_t *desc, char **log)
{
    module->spirv = (struct spirv){malloc(desc->inputSize), desc->inputSize / sizeof(uint32_t)};
    REQUIRE(module->spirv.words, OUT_OF_HOST_MEMORY);
    memcpy(module->spirv.words, desc->pInputModule, desc->inputSize);
    if (desc->inputSize % sizeof(uint32_t) || !spirv_well_formed(module->spirv)) {
        *log = strdup("the input is not a whole SPIR-V module");
        return desc->format == ZE_MODULE_FORMAT_NATIVE ? ZE_RESULT_ERROR_INVALID_NATIVE_BINARY
                                                       : ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    }
    if (desc->pConstants)
        spirv_specialize(module->spirv, desc->pConstants);
    module->program = opencl_build(module->spirv, log);
    return module->program ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
}

ze_result_t zeModuleCreate(ze_context_handle_t context, ze_device_handle_t device, const ze_module_desc_t *desc,
                           ze_module_handle_t *out, ze_module_build_log_handle_t *log_out)
{
    LOCK_SCOPE();
    TRY(check_handle(context, &context_type));
    TRY(check_device(device));
    REQUIRE(desc && out, INVALID_NULL_POINTER);
    REQUIRE(!find_extension(desc->pNext, ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC), UNSUPPORTED_FEATURE);
    REQUIRE(desc->pInputModule, INVALID_NULL_POINTER);
    REQUIRE(desc->inputSize, INVALID_SIZE);
    struct module *module = object_new(&module_type);
    REQUIRE(module, OUT_OF_HOST_MEMORY);
    char *log = NULL;
    driver_unlock();
    ze_result_t result = build(module, desc, &log);
    driver_lock();
    hand_out_log(log, log_out);
    if (result == ZE_RESULT_SUCCESS)
        *out = (ze_module_handle_t)module;
    else
        release(module);
    return result;
}

ze_result_t zeModuleDestroy(ze_module_handle_t handle)
{
    LOCK_SCOPE();
    return object_destroy(handle, &module_type);
}

/* A module with imports does not build, so there is never anything left to link. */
ze_result_t zeModuleDynamicLink(uint32_t count, ze_module_handle_t *modules, ze_module_build_log_handle_t *log)
{
    LOCK_SCOPE();
    REQUIRE(modules, INVALID_NULL_POINTER);
    for (uint32_t i = 0; i < count; i++)
        TRY(check_handle(modules[i], &module_type));
    hand_out_log(NULL, log);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleGetProperties(ze_module_handle_t handle, ze_module_properties_t *out)
{
    LOCK_SCOPE();
    TRY(check_handle(handle, &module_type));
    REQUIRE(out, INVALID_NULL_POINTER);
    out->flags = 0;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleGetNativeBinary(ze_module_handle_t handle, size_t *size, uint8_t *out)
{
    LOCK_SCOPE();
    RESOLVE(module, handle);
    return copy_out(size, out, module->spirv.words, module->spirv.count * sizeof(uint32_t));
}

ze_result_t zeModuleGetKernelNames(ze_module_handle_t handle, uint32_t *count, const char **names)
{
    LOCK_SCOPE();
    RESOLVE(module, handle);
    REQUIRE(count, INVALID_NULL_POINTER);
    uint32_t available = spirv_kernel_names(module->spirv, NULL, 0);
    spirv_kernel_names(module->spirv, names, enumerate(count, names, available));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleBuildLogGetString(ze_module_build_log_handle_t handle, size_t *size, char *out)
{
    LOCK_SCOPE();
    RESOLVE(build_log, handle);
    const char *text = build_log->text ? build_log->text : "";
    TRY(copy_out(size, out, text, strlen(text) + 1));
    if (out)
        out[*size - 1] = '\0';
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleBuildLogDestroy(ze_module_build_log_handle_t handle)
{
    LOCK_SCOPE();
    return object_destroy(handle, &build_log_type);
}
