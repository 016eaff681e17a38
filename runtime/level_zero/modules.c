/* Modules and kernels. */
#include "runtime/level_zero/level_zero.h"

#include <stdlib.h>
#include <string.h>

static xgraph_status explain_failure(ze_module_build_log_handle_t log, ze_result_t result)
{
    size_t bytes = 0;
    if (log)
        ze.zeModuleBuildLogGetString(log, &bytes, NULL);
    char *text = calloc(1, bytes + 1);
    REQUIRE_MEMORY(text);
    if (bytes)
        ze.zeModuleBuildLogGetString(log, &bytes, text);
    for (char *end = text; (end = strchr(end, '\n'));)
        *end = ' ';
    error_set("zeModuleCreate gave Level Zero error %#x: %s", result, text);
    free(text);
    return XGRAPH_DEVICE_ERROR;
}

xgraph_status level_zero_build_module(void *device, const struct code *code, void **module)
{
    const struct level_zero_device *own = device;
    ze_module_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                             .format = code->is_compiled ? ZE_MODULE_FORMAT_NATIVE : ZE_MODULE_FORMAT_IL_SPIRV,
                             .inputSize = code->bytes,
                             .pInputModule = code->data};
    ze_module_handle_t made;
    ze_module_build_log_handle_t log = NULL;
    ze_result_t result = ze.zeModuleCreate(own->context, own->handle, &desc, &made, &log);
    xgraph_status status = result ? explain_failure(log, result) : XGRAPH_OK;
    if (log)
        ze.zeModuleBuildLogDestroy(log);
    if (!result)
        *module = made;
    return status;
}

void *level_zero_export_module(void *module, size_t *bytes)
{
    *bytes = 0;
    if (ze.zeModuleGetNativeBinary(module, bytes, NULL) || !*bytes)
        return NULL;
    void *binary = malloc(*bytes);
    if (binary && !ze.zeModuleGetNativeBinary(module, bytes, binary))
        return binary;
    free(binary);
    return NULL;
}

void level_zero_destroy_module(void *module)
{
    ze.zeModuleDestroy(module);
}

xgraph_status level_zero_create_kernel(void *module, const char *entry, uint32_t items, void **kernel)
{
    ze_kernel_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = entry};
    ze_kernel_handle_t made;
    TRY(ZE_CALL(zeKernelCreate, module, &desc, &made));
    xgraph_status status = ZE_CALL(zeKernelSetGroupSize, made, items, 1, 1);
    if (status)
        ze.zeKernelDestroy(made);
    else
        *kernel = made;
    return status;
}

void level_zero_destroy_kernel(void *kernel)
{
    ze.zeKernelDestroy(kernel);
}

xgraph_status level_zero_set_arguments(const struct launch *launch)
{
    for (int i = 0; i < launch->pointer_count; i++)
        TRY(ZE_CALL(zeKernelSetArgumentValue, launch->kernel, i, sizeof launch->pointers[i], &launch->pointers[i]));
    return ZE_CALL(zeKernelSetArgumentValue, launch->kernel, launch->pointer_count, launch->parameter_bytes,
                   launch->parameters);
}
