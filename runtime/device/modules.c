/* Builds each kernel file once for a device, when an executable first needs it. */
#include "kernels/device/files.h"
#include "runtime/device/cache.h"
#include "runtime/device/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct device_file *find_device_file(const char *name)
{
    for (const struct device_file *file = device_files; file->name; file++)
        if (!strcmp(file->name, name))
            return file;
    return NULL;
}

static xgraph_status build_through_cache(struct device *device, const struct code *code, void **module)
{
    const struct driver *driver = device->driver;
    uint64_t key = cache_hash(0, device->facts.compiler, strlen(device->facts.compiler));
    key = cache_hash(key, &code->registers, sizeof code->registers);
    key = cache_hash(key, code->data, code->bytes);
    size_t bytes;
    void *compiled = cache_read(key, &bytes);
    if (compiled) {
        xgraph_status status =
            driver->build_module(device->native, &(struct code){compiled, bytes, true, code->registers}, module);
        free(compiled);
        if (!status)
            return XGRAPH_OK;
        if (*module)
            driver->destroy_module(*module);
        *module = NULL;
    }
    TRY(driver->build_module(device->native, code, module));
    compiled = cache_is_on() ? driver->export_module(*module, &bytes) : NULL;
    if (compiled)
        cache_write(key, compiled, bytes);
    free(compiled);
    return XGRAPH_OK;
}

static xgraph_status build(struct device *device, const struct module_name *name, void **module)
{
    char file_name[NAME_BYTES], *source;
    if (device->driver->takes_spirv) {
        snprintf(file_name, sizeof file_name, "%s-%s.spv", name->file, name->variant);
        const struct device_file *spirv = find_device_file(file_name);
        REQUIRE(spirv, XGRAPH_UNSUPPORTED, "its SPIR-V was not built: add the tile to kernels/device/tuning/gpu.txt");
        return build_through_cache(device, &(struct code){.data = spirv->start, .bytes = spirv->end - spirv->start},
                                   module);
    }
    snprintf(file_name, sizeof file_name, "%s.cl", name->file);
    int length = asprintf(&source, "#define VARIANT %s\n%s%s%s#line 1 \"%s\"\n%s", name->variant,
                          find_device_file("functions.h")->start, find_device_file("parameters.h")->start,
                          find_device_file("common.cl")->start, file_name, find_device_file(file_name)->start);
    REQUIRE_MEMORY(length > 0);
    xgraph_status status = build_through_cache(device, &(struct code){source, length, false, name->registers}, module);
    free(source);
    return status;
}

static void destroy(struct device *device, struct kernel *kernel)
{
    if (kernel->owns_module && kernel->module)
        device->driver->destroy_module(kernel->module);
    free(kernel);
}

static xgraph_status find_or_add(struct device *device, struct kernel wanted, const struct kernel **kernel)
{
    for (struct kernel *known = device->kernels; known; known = known->older) {
        if (strcmp(known->name.file, wanted.name.file) != 0 || strcmp(known->name.variant, wanted.name.variant) != 0)
            continue;
        wanted.module = known->module;
        *kernel = known;
        if (!strcmp(known->entry, wanted.entry))
            return XGRAPH_OK;
    }
    struct kernel *made = malloc(sizeof *made);
    REQUIRE_MEMORY(made);
    *made = wanted;
    made->owns_module = !made->module;
    xgraph_status status = made->module ? XGRAPH_OK : build(device, &made->name, &made->module);
    if (status) {
        destroy(device, made);
        return status;
    }
    made->older = device->kernels;
    *kernel = device->kernels = made;
    return XGRAPH_OK;
}

xgraph_status device_find_kernel(struct device *device, const struct module_name *name, const char *entry,
                                 uint32_t items, const struct kernel **kernel)
{
    pthread_mutex_lock(&device->kernel_lock);
    xgraph_status status = find_or_add(device, (struct kernel){.name = *name, .entry = entry, .items = items}, kernel);
    pthread_mutex_unlock(&device->kernel_lock);
    if (status)
        error_prefix("cannot build %s.cl (%s) for %s", name->file, name->variant, device->facts.name);
    return status;
}

void device_drop_kernels(struct device *device)
{
    while (device->kernels) {
        struct kernel *kernel = device->kernels;
        device->kernels = kernel->older;
        destroy(device, kernel);
    }
}
